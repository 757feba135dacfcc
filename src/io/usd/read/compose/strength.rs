//! The order of a graph's nodes: local, inherits, variants, references, payloads, specializes.

use std::cmp::{Ordering, Reverse};

use super::graph::{ArcKind, Graph};

impl Graph<'_> {
    /// The nodes from `top` on, which are a tree, the strongest first. Branches without any spec are left out.
    pub(super) fn by_strength(&self, top: usize) -> Vec<usize> {
        if top + 1 == self.nodes.len() {
            return vec![top];
        }
        let mut children = vec![Vec::new(); self.nodes.len()];
        let mut listed = Vec::new();
        for (index, node) in self.nodes.iter().enumerate().skip(top + 1).rev() {
            if node.spec().is_some() || node.selection.is_some() || !children[index].is_empty() {
                children[node.parent.unwrap_or(top)].push(index);
                listed.push(index);
            }
        }
        children.iter_mut().for_each(|siblings| siblings.sort_by(|&a, &b| self.compare_siblings(a, b)));

        // What is specialized is weaker than all else, however deep its arc lies. So it waits for its turn.
        let mut order = Vec::with_capacity(self.nodes.len() - top);
        let is_specialized = |node: usize| self.nodes[node].kind == ArcKind::Specialize;
        let mut waiting = Vec::from_iter(listed.into_iter().rev().filter(|&node| is_specialized(node)));
        let mut stack = vec![top];
        while let Some(node) = stack.pop() {
            order.push(node);
            stack.extend(children[node].iter().rev().filter(|&&child| !is_specialized(child)));
            if stack.is_empty() {
                let next = (0..waiting.len()).min_by(|&a, &b| self.compare_specializes(waiting[a], waiting[b]));
                stack.extend(next.map(|at| waiting.remove(at)));
            }
        }
        order
    }

    /// `Less` if the first is stronger. A prim's own arc is stronger than its ancestor's, and than an implied one.
    pub(super) fn compare_siblings(&self, a: usize, b: usize) -> Ordering {
        let [first, second] = [&self.nodes[a], &self.nodes[b]];
        let by_origin = || match (first.origin, second.origin) {
            (Some(a), Some(b)) => self.compare_in_tree(a, b),
            (a, b) => a.is_some().cmp(&b.is_some()),
        };
        let by_arc = (first.kind, Reverse(first.depth)).cmp(&(second.kind, Reverse(second.depth)));
        by_arc.then_with(by_origin).then(first.number.cmp(&second.number)).then(a.cmp(&b))
    }

    /// The order of any two nodes in a walk through the tree.
    fn compare_in_tree(&self, a: usize, b: usize) -> Ordering {
        let [first, second] = [a, b].map(|node| Vec::from_iter(self.lineage(node)));
        match first.iter().rev().zip(second.iter().rev()).find(|(a, b)| a != b) {
            Some((&a, &b)) => self.compare_siblings(a, b),
            None => first.len().cmp(&second.len()),
        }
    }

    /// Specializes go by the arcs that were authored. Of those that one implies, the nearest to the prim is strongest.
    fn compare_specializes(&self, a: usize, b: usize) -> Ordering {
        let origins = |node: usize| Vec::from_iter(std::iter::successors(Some(node), |&it| self.nodes[it].origin));
        let [first, second] = [a, b].map(origins);
        let [one, other] = [&first, &second].map(|origins| origins[origins.len() - 1]);
        // A class is weaker than the one that specializes it, however deep that arc is authored.
        let are_nested = self.lineage(one).any(|it| it == other) || self.lineage(other).any(|it| it == one);
        let by_depth = if are_nested { Ordering::Equal } else { self.nodes[b].depth.cmp(&self.nodes[a].depth) };
        let by_authored = || self.compare_in_tree(one, other);
        by_depth.then_with(by_authored).then(second.len().cmp(&first.len())).then_with(|| self.compare_in_tree(a, b))
    }
}

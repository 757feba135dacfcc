//! USD's list operations.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::io::usd::layer::Datum;

/// Applies a field's list operation to what weaker opinions have made. `items` reads one of the operation's lists.
pub fn apply<'a, T: Clone + Eq + Hash>(
    list: &mut Vec<T>,
    field: Option<&'a Datum>,
    items: impl Fn(&'a Datum) -> Vec<T>,
) {
    let Some(Datum::Edits(edits)) = field else { return };
    let edit = |name: &str| distinct(edits.get(name).map(&items).unwrap_or_default());
    if edits.contains_key("explicit") {
        *list = edit("explicit");
        return;
    }
    remove(list, &edit("delete"));
    let mut all = edit("prepend");
    all.append(list);
    all.extend(edit("add"));
    let appended = edit("append");
    remove(&mut all, &appended);
    all.extend(appended);
    *list = distinct(all);
    reorder(list, &edit("reorder"));
}

/// The strings of one list of an operation.
pub fn strings(list: &Datum) -> Vec<&str> {
    list.typed().into_iter().flat_map(|typed| typed.strings()).collect()
}

/// Keeps the first of equal items.
pub fn distinct<T: Clone + Eq + Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

fn remove<T: Eq + Hash>(list: &mut Vec<T>, unwanted: &[T]) {
    let unwanted: HashSet<&T> = unwanted.iter().collect();
    list.retain(|item| !unwanted.contains(item));
}

/// Puts the items that `order` names in that order. Each takes along the unnamed ones that follow it.
pub fn reorder<T: Eq + Hash>(list: &mut Vec<T>, order: &[T]) {
    if order.is_empty() {
        return;
    }
    let ranks: HashMap<&T, usize> = order.iter().enumerate().rev().map(|(rank, item)| (item, rank)).collect();
    let mut latest = None;
    let mut ranked = Vec::from_iter(list.drain(..).map(|item| {
        latest = ranks.get(&item).copied().or(latest);
        (latest, item)
    }));
    ranked.sort_by_key(|(rank, _)| *rank);
    list.extend(ranked.into_iter().map(|(_, item)| item));
}

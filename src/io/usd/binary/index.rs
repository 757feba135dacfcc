//! The tables that end a binary file: its tokens, strings, paths, fields and specs, each of which is listed once.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use openusd::sdf::SpecType;

use super::{Rep, integers};
use crate::error::{Result, ensure};
use crate::io::usd::layer::DEPTH;

/// Distinct items, numbered in the order in which they come.
struct Numbered<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Eq + Hash> Numbered<T> {
    fn number<K: Eq + Hash + ToOwned<Owned = T> + ?Sized>(&mut self, item: &K) -> u32
    where
        T: Borrow<K>,
    {
        self.numbers.get(item).copied().unwrap_or_else(|| {
            self.numbers.insert(item.to_owned(), self.items.len() as u32);
            self.items.push(item.to_owned());
            self.items.len() as u32 - 1
        })
    }
}

/// A path, as one step from its parent.
#[derive(Clone, Copy)]
struct Step {
    parent: usize,
    /// The token of its last element, negated for a property.
    token: i64,
}

#[derive(Default)]
pub struct Index {
    tokens: Numbered<String>,
    /// Each is a token.
    strings: Numbered<u32>,
    paths: HashMap<String, u32>,
    /// For each path. The root and the empty path are no steps.
    steps: Vec<Option<Step>>,
    /// Each is a name's token and a value.
    fields: Numbered<(u32, Rep)>,
    /// Lists of fields, each ended by -1, and where each list starts.
    field_sets: Vec<i64>,
    starts: HashMap<Vec<u32>, usize>,
    /// The path, the list of fields and the type of each.
    specs: Vec<[i64; 3]>,
}

impl Index {
    pub fn new() -> Self {
        let mut index = Self { paths: [("/".into(), 0)].into(), steps: vec![None], ..Self::default() };
        // Token 0 cannot be negated, so it must be no property's name. USD's own files start with this one.
        index.token(";-)");
        // Without the empty token, USD fails to save an edit into the file.
        index.token("");
        index
    }

    pub fn token(&mut self, token: &str) -> u32 {
        self.tokens.number(token)
    }

    pub fn string(&mut self, string: &str) -> u32 {
        let token = self.token(string);
        self.strings.number(&token)
    }

    /// Lists a path, and all above it.
    pub fn path(&mut self, path: &str) -> Result<u32> {
        if path.is_empty() {
            return Ok(self.paths.get(path).copied().unwrap_or_else(|| self.add_path(path, None)));
        }
        let mut missing = Vec::new();
        let mut above = path;
        while !self.paths.contains_key(above) {
            let (parent, element) = split(above);
            // A target inside a path, as in `/a.b[/c].d`, is an element of a kind that is not written.
            let is_plain = above.starts_with('/') && !element.is_empty() && !element.contains(['[', ']']);
            ensure!(is_plain && missing.len() <= 2 * DEPTH, Unsupported, "the path {path:?} needs a .usda");
            missing.push((above, element));
            above = parent;
        }
        let mut number = self.paths[above];
        for (path, element) in missing.into_iter().rev() {
            let token = match element.strip_prefix('.') {
                Some(property) => -i64::from(self.token(property)),
                None => self.token(element).into(),
            };
            number = self.add_path(path, Some(Step { parent: number as usize, token }));
        }
        Ok(number)
    }

    fn add_path(&mut self, path: &str, step: Option<Step>) -> u32 {
        let number = self.steps.len() as u32;
        self.paths.insert(path.into(), number);
        self.steps.push(step);
        number
    }

    pub fn field(&mut self, name: &str, value: Rep) -> u32 {
        let name = self.token(name);
        self.fields.number(&(name, value))
    }

    pub fn add_spec(&mut self, path: &str, kind: SpecType, fields: Vec<u32>) -> Result<()> {
        let path = self.path(path)?;
        let start = *self.starts.entry(fields).or_insert_with_key(|fields| {
            let start = self.field_sets.len();
            self.field_sets.extend(fields.iter().map(|&field| i64::from(field)).chain([-1]));
            start
        });
        self.specs.push([path.into(), start as i64, kind as i64]);
        Ok(())
    }

    /// Each section's name and bytes.
    pub fn sections(&self) -> [(&'static str, Vec<u8>); 6] {
        let text = Vec::from_iter(self.tokens.items.iter().flat_map(|token| token.bytes().chain([0])));
        let mut tokens = counts(&[self.tokens.items.len(), text.len()]);
        integers::block(&text, &mut tokens);

        let mut strings = counts(&[self.strings.items.len()]);
        strings.extend(self.strings.items.iter().flat_map(|token| token.to_le_bytes()));

        let mut fields = counts(&[self.fields.items.len()]);
        integers::compress(self.fields.items.iter().map(|&(name, _)| name.into()), 4, &mut fields);
        let values = Vec::from_iter(self.fields.items.iter().flat_map(|(_, value)| value.0.to_le_bytes()));
        integers::block(&values, &mut fields);

        let mut field_sets = counts(&[self.field_sets.len()]);
        integers::compress(self.field_sets.iter().copied(), 4, &mut field_sets);

        let tree = self.tree();
        let paths = with_columns(counts(&[self.steps.len(), tree.len()]), &tree);
        let specs = with_columns(counts(&[self.specs.len()]), &self.specs);
        [
            ("TOKENS", tokens),
            ("STRINGS", strings),
            ("FIELDS", fields),
            ("FIELDSETS", field_sets),
            ("PATHS", paths),
            ("SPECS", specs),
        ]
    }

    /// The paths, depth first: each one's number, its token, and a jump that says what follows it.
    fn tree(&self) -> Vec<[i64; 3]> {
        let steps = || self.steps.iter().enumerate().filter_map(|(path, step)| Some((path, (*step)?)));
        // A parent's number is lower than its children's.
        let mut sizes = vec![1; self.steps.len()];
        steps().rev().for_each(|(path, step)| sizes[step.parent] += sizes[path]);

        let mut rows = vec![[0, 0, if sizes[0] > 1 { -1 } else { -2 }]; sizes[0]];
        // For each path, the row of its next child, and the row after all that lies below it.
        let mut free = vec![1..sizes[0]; self.steps.len()];
        for (path, Step { parent, token }) in steps() {
            let row = free[parent].start;
            free[parent].start += sizes[path];
            free[path] = row + 1..row + sizes[path];
            let has_child = sizes[path] > 1;
            let has_sibling = !free[parent].is_empty();
            let jump = match (has_child, has_sibling) {
                (true, true) => sizes[path] as i64,
                (true, false) => -1,
                (false, true) => 0,
                (false, false) => -2,
            };
            rows[row] = [path as i64, token, jump];
        }
        rows
    }
}

/// A path's parent, and its last element: a name, a `.property` or a `{set=variant}`.
fn split(path: &str) -> (&str, &str) {
    let marks: &[char] = if path.ends_with('}') { &['{'] } else { &['/', '.', '}'] };
    let Some(at) = path.rfind(marks) else { return (path, "") };
    match path.as_bytes()[at] {
        b'/' => (&path[..at.max(1)], &path[at + 1..]),
        b'}' => path.split_at(at + 1),
        _ => path.split_at(at),
    }
}

pub fn counts(counts: &[usize]) -> Vec<u8> {
    counts.iter().flat_map(|&count| (count as u64).to_le_bytes()).collect()
}

fn with_columns(mut bytes: Vec<u8>, rows: &[[i64; 3]]) -> Vec<u8> {
    (0..3).for_each(|column| integers::compress(rows.iter().map(|row| row[column]), 4, &mut bytes));
    bytes
}

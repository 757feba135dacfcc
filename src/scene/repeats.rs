//! When a property stands still, as far as a source knows without reading it.

/// The stretches of time in which a property [shows](super::filled) the same. It may do so in others too.
///
/// Each list has the first and the last time of each stretch, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repeats {
    /// Those in which it has one value.
    pub values: Vec<[f64; 2]>,
    /// Those in which a vertex property has one topology.
    pub topologies: Vec<[f64; 2]>,
}

impl Repeats {
    /// For values that are made of this property's and another's.
    pub fn with(self, other: &Self) -> Self {
        let overlaps = |&[start, end]: &[f64; 2]| {
            let first = other.values.partition_point(|theirs| theirs[1] < start);
            let within = other.values[first..].iter().take_while(move |theirs| theirs[0] <= end);
            within.map(move |theirs| [start.max(theirs[0]), end.min(theirs[1])])
        };
        Self { values: self.values.iter().flat_map(overlaps).collect(), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_properties_repeat_only_where_both_do() {
        let of = |values: &[[f64; 2]]| Repeats { values: values.into(), topologies: Vec::new() };
        let both = of(&[[0.0, 5.0], [8.0, 9.0]]).with(&of(&[[f64::NEG_INFINITY, 2.0], [3.0, 7.0]]));
        assert_eq!(both, of(&[[0.0, 2.0], [3.0, 5.0]]));
    }
}

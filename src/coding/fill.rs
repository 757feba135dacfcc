//! The paper's three ways to lay a group's matrices out in one square before zlib reads it row by row.

/// The path along which values are laid down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Left to right on every row.
    Row,
    /// Left to right, then back on the next row.
    Arch,
    /// Clockwise from the top left corner, inwards.
    Spiral,
}

impl Fill {
    pub const ALL: [Self; 3] = [Self::Row, Self::Arch, Self::Spiral];

    /// The side of the smallest square that holds `count` values.
    pub fn side(count: usize) -> usize {
        count.checked_sub(1).map_or(0, |below| below.isqrt() + 1)
    }

    /// Each cell of the square, in the order in which it is filled.
    fn path(self, side: usize) -> Vec<usize> {
        let mut cells: Vec<usize> = (0..side * side).collect();
        match self {
            Self::Row => {}
            Self::Arch => cells.chunks_mut(side.max(1)).skip(1).step_by(2).for_each(<[usize]>::reverse),
            Self::Spiral => {
                cells.clear();
                for low in 0..side / 2 {
                    let high = side - 1 - low;
                    cells.extend((low..high).map(|column| low * side + column));
                    cells.extend((low..high).map(|row| row * side + high));
                    cells.extend((low + 1..=high).rev().map(|column| high * side + column));
                    cells.extend((low + 1..=high).rev().map(|row| row * side + low));
                }
                cells.extend((side % 2 == 1).then_some(side * side / 2));
            }
        }
        cells
    }

    /// The square, row by row, with zeros where the values run out.
    pub fn lay_out(self, values: &[i32]) -> Vec<i32> {
        let side = Self::side(values.len());
        let mut square = vec![0; side * side];
        self.path(side).into_iter().zip(values).for_each(|(cell, &value)| square[cell] = value);
        square
    }

    /// The first `count` values along the path.
    pub fn pick_up(self, square: &[i32], count: usize) -> Vec<i32> {
        self.path(Self::side(count)).into_iter().take(count).map(|cell| square[cell]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fill_follows_its_path() {
        let values = [1, 2, 3, 4, 5, 6, 7, 8];
        assert_eq!(Fill::Row.lay_out(&values), [1, 2, 3, 4, 5, 6, 7, 8, 0]);
        assert_eq!(Fill::Arch.lay_out(&values), [1, 2, 3, 6, 5, 4, 7, 8, 0]);
        assert_eq!(Fill::Spiral.lay_out(&values), [1, 2, 3, 8, 0, 4, 7, 6, 5]);
    }

    #[test]
    fn each_fill_inverts() {
        for fill in Fill::ALL {
            for count in 0..150 {
                let values: Vec<i32> = (1..=count).collect();
                assert_eq!(fill.pick_up(&fill.lay_out(&values), values.len()), values, "{fill:?}");
            }
        }
    }
}

use std::array::from_fn;
use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

pub type Int = Wrapping<i32>;
pub type Vector = [f64; 3];

pub trait Number: Copy + Default + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

impl Number for f32 {}
impl Number for f64 {}
impl Number for i64 {}
impl Number for Int {}

/// Serves for `length64` too.
pub fn length(n: u64) -> i32 {
    64 - n.leading_zeros() as i32
}

pub fn bits(x: f32) -> i32 {
    x.to_bits() as i32
}

pub fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// `Iterator::sum` starts from -0.
pub fn sum<T: Number>(terms: impl Iterator<Item = T>) -> T {
    terms.fold(T::default(), |sum, term| sum + term)
}

pub fn plus<T: Number, const N: usize>(a: [T; N], b: [T; N]) -> [T; N] {
    from_fn(|i| a[i] + b[i])
}

pub fn minus<T: Number, const N: usize>(a: [T; N], b: [T; N]) -> [T; N] {
    from_fn(|i| a[i] - b[i])
}

pub fn times<T: Number, const N: usize>(a: [T; N], factor: T) -> [T; N] {
    a.map(|x| x * factor)
}

pub fn dot<T: Number, const N: usize>(a: [T; N], b: [T; N]) -> T {
    (1..N).fold(a[0] * b[0], |sum, i| sum + a[i] * b[i])
}

pub fn square<T: Number, const N: usize>(a: [T; N]) -> T {
    dot(a, a)
}

pub fn cross<T: Number>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn unit<const N: usize>(v: [f64; N]) -> Option<[f64; N]> {
    let root = square(v).sqrt();
    root.is_normal().then(|| v.map(|x| x / root))
}

pub fn first_largest<const N: usize>(values: [f64; N]) -> usize {
    (1..N).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

//! The numbers of text formats: how they are read, and how many digits they are written with.

use std::io::{self, Write};

use crate::error::{Error, ErrorKind, Result};
use crate::math::rounding::{POWERS_OF_TEN, narrow, to_decimals};
use crate::metrics::spacing;

/// A message quotes this many bytes of a word at most.
const QUOTED: usize = 40;

/// A number as C, or any of Windows' libraries, prints it.
pub fn parse(word: &[u8]) -> Result<f64> {
    if let Some((number, [])) = leading_decimal(word) {
        return Ok(number);
    }
    let number = str::from_utf8(word).ok().and_then(|text| text.parse().ok().or_else(|| non_finite(text)));
    number.ok_or_else(|| invalid(word))
}

/// Appends the digits at the start of a text to a number. Gives that, and the rest. It wraps if they are too many.
#[inline]
pub fn leading_digits(mut number: u64, mut text: &[u8]) -> (u64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        text = rest;
    }
    (number, text)
}

/// The number at the start of a text and the rest, if it is one like `-12.345` with no more digits than `f64` holds.
#[inline]
pub fn leading_decimal(text: &[u8]) -> Option<(f64, &[u8])> {
    let is_negative = text.first() == Some(&b'-');
    let unsigned = &text[usize::from(is_negative)..];
    let (whole, after_whole) = leading_digits(0, unsigned);
    let fraction = after_whole.strip_prefix(b".").unwrap_or(after_whole);
    let (digits, rest) = leading_digits(whole, fraction);
    let decimals = fraction.len() - rest.len();
    let count = unsigned.len() - after_whole.len() + decimals;
    if !(1..=f64::DIGITS as usize).contains(&count) {
        return None;
    }
    // Both numbers are exact, so their quotient is the nearest to the text.
    let magnitude = digits as i64 as f64 / POWERS_OF_TEN[decimals];
    Some((f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63), rest))
}

/// The digits of a whole number, without the cost of `write!`.
pub fn write_whole(out: &mut Vec<u8>, number: u32) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The spellings of NaN and infinity that Rust does not know.
fn non_finite(text: &str) -> Option<f64> {
    let is_negative = text.starts_with('-');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).to_ascii_uppercase();
    // Visual C++ before 2015 rounds these words as if they were decimals: 1.#INF becomes 1.#IO and 1.#J.
    // So does -1.#IND, which is its usual NaN.
    let is_short_infinity = !is_negative && matches!(&*unsigned, "1.#IO" | "1.#J");
    if unsigned == "\u{221e}" || unsigned.starts_with("1.#INF") || is_short_infinity {
        return Some(if is_negative { f64::NEG_INFINITY } else { f64::INFINITY });
    }
    let has_payload = unsigned.starts_with("NAN(") && unsigned.ends_with(')');
    let is_old = ["1.#I", "1.#J", "1.#Q", "1.#R", "1.#S", "1.$"].iter().any(|start| unsigned.starts_with(start));
    (has_payload || is_old).then_some(f64::NAN)
}

/// Why a word is not the number that it should be.
pub fn invalid(word: &[u8]) -> Error {
    let is_numeric = word.iter().all(|byte| b"0123456789+-.,eE".contains(byte));
    let reason = match is_numeric && word.contains(&b',') {
        true => "has a comma; export with a point for decimals and only spaces between numbers, as the C locale does",
        false => "is not a valid number here",
    };
    ErrorKind::Corrupt.because(format_args!("{} {reason}", quoted(word)))
}

/// A word of a file, for a message.
pub fn quoted(word: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&word[..word.len().min(QUOTED)]))
}

/// Writes numbers so that the digits, read exactly, are within an allowance of them.
#[derive(Clone, Copy, Debug)]
pub struct Printer {
    allowance: f64,
    decimals: usize,
}

impl Printer {
    /// Writes the fewest digits that read back as the same `f32`.
    pub const SINGLE: Self = Self { allowance: f64::INFINITY, decimals: 0 };

    /// Writes the fewest that read back as the same `f64`.
    pub const EXACT: Self = Self { allowance: 0.0, decimals: usize::MAX };

    pub fn within(allowance: f64) -> Self {
        // Rounding moves a number by half of its last decimal. The rest is room for the arithmetic.
        let decimals = (0.51 / allowance).log10().ceil() as usize;
        Self { allowance, decimals }
    }

    pub fn write(self, out: &mut impl Write, number: f64) -> io::Result<()> {
        let single = narrow(number);
        // The shortest digits of an `f32` lie anywhere within half a spacing of it.
        let error = (number - f64::from(single)).abs() + spacing(single.abs()) / 2.0;
        if error <= self.allowance {
            write!(out, "{single}")
        } else {
            write!(out, "{}", to_decimals(number, self.decimals))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::Random;

    #[test]
    fn nan_and_infinity_are_read_as_windows_prints_them() {
        for word in ["nan", "-nan(ind)", "nan(snan)", "NAN(0x1)", "-1.#IND00", "1.#QNAN", "1.#SNAN0e+000", "-1.#J"] {
            assert!(parse(word.as_bytes()).unwrap().is_nan(), "{word}");
        }
        for word in ["inf", "Infinity", "1.#INF", "+1.#INF00", "1.#J", "\u{221e}"] {
            assert_eq!(parse(word.as_bytes()).unwrap(), f64::INFINITY, "{word}");
        }
        assert_eq!(parse(b"-1.#INF00e+000").unwrap(), f64::NEG_INFINITY);
        assert!(["nan(", "1.#", "2.#INF", ""].iter().all(|word| parse(word.as_bytes()).is_err()));
    }

    #[test]
    fn plain_decimals_are_read_to_the_same_bits_as_any_number() {
        let mut random = Random(2);
        let number = |_| format!("{:.*}", random.below(18), random.signed() * 10f64.powi(random.below(12) as i32 - 4));
        for word in (0..5000).map(number).chain(["-0", "5.", ".5", "-.5", "007"].map(String::from)) {
            assert_eq!(parse(word.as_bytes()).unwrap().to_bits(), word.parse::<f64>().unwrap().to_bits(), "{word}");
        }
        assert!(["-", ".", "-.", "1.2.3", "1-2"].iter().all(|word| parse(word.as_bytes()).is_err()));
    }

    #[test]
    fn printed_digits_are_within_the_allowance_at_any_scale() {
        let mut random = Random(1);
        for _ in 0..5000 {
            let number = random.signed() * 10f64.powi(random.below(30) as i32 - 15);
            let allowance = random.below(9) as f64 * 10f64.powi(-(random.below(25) as i32));
            let mut text = Vec::new();
            Printer::within(allowance).write(&mut text, number).unwrap();
            assert!((parse(&text).unwrap() - number).abs() <= allowance, "{number} within {allowance}");
        }
    }
}

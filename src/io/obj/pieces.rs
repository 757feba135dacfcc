//! Parsing one large OBJ on all threads, in pieces of whole lines.

use rayon::prelude::*;

use super::Mesh;
use super::read::{self, Parser};
use crate::error::Result;

/// The bytes in a piece, about.
const PIECE: usize = 1 << 17;

/// The same as [`read::parse`].
pub fn parse(bytes: &[u8]) -> Result<Mesh> {
    if rayon::current_num_threads() == 1 {
        return read::parse(bytes);
    }
    // A fault needs its line's number, and a relative index the lines before it. Both take the whole file in a row.
    parse_pieces(read::text(bytes)?, PIECE).map_or_else(|| read::parse(bytes), Ok)
}

fn parse_pieces(text: &[u8], length: usize) -> Option<Mesh> {
    let ending = read::line_ending(text);
    let parse_piece = |piece: &[u8]| {
        let mut parser = Parser::for_piece();
        parser.read(piece, ending).ok().map(|()| parser)
    };
    let pieces: Vec<Parser> = split(text, ending, length).into_par_iter().map(parse_piece).collect::<Option<_>>()?;
    Parser::join(pieces).finish().ok()
}

/// Pieces of at least this `length`, each of which ends with a line that does not go on.
fn split(mut text: &[u8], ending: u8, length: usize) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        // A line goes on if it ends with a backslash, so one that ends with a digit does not.
        let is_cut = |bytes: &[u8]| bytes[0].is_ascii_digit() && (bytes[1] == ending || bytes[1..] == *b"\r\n");
        let found = text.get(length..).and_then(|rest| rest.windows(3).position(is_cut));
        let after = found.map_or(text.len(), |at| length + at + 1);
        let end = text[after..].iter().position(|&byte| byte == ending).map_or(text.len(), |at| after + at + 1);
        pieces.extend(text.split_off(..end));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_give_what_the_whole_file_does() {
        let mut text = String::new();
        for at in 1..40 {
            let extra = ["", " 0.5", " 1 0 0.25", " 0 1 0 2", ""][at * at % 7 % 5];
            text += &format!("v {at}.5 -1 1e-3{extra}\r\nvt 0.{at} 1{}\nvn 0 0 1\n", if at == 17 { " 3" } else { "" });
            text += &format!("g part{at}\nf {at}/1 1/{at} \\\n 39/2\n\nl 1 {at}\nf 1//{at} 2//1 3//1\n");
        }
        let whole = read::parse(text.as_bytes()).unwrap();
        for length in [40, 57, 300] {
            assert!(split(text.as_bytes(), b'\n', length).len() > 5);
            assert_eq!(parse_pieces(text.as_bytes(), length).unwrap(), whole);
        }
        for faulty in ["f -1 -2 -3\n", "f 1 2 40\n", "v 1 2\n"] {
            assert!(parse_pieces(format!("{text}{faulty}").as_bytes(), 300).is_none(), "{faulty}");
        }
    }
}

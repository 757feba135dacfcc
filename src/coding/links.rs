//! Which element of the sample before each element continues, as runs. Particles and their ids are followed so.

use super::adaptive::{Coder, Numbers};
use crate::error::{Result, ensure};

/// The link of an element that continues none.
pub const NEW: u32 = u32::MAX;

/// The odds of all samples of one chunk.
#[derive(Default)]
pub struct LinkCoder {
    news: Numbers,
    jumps: Numbers,
    runs: Numbers,
}

impl LinkCoder {
    /// Codes the links of one sample, to a sample of so many elements `before` it.
    pub fn code<C: Coder>(&mut self, coder: &mut C, mut links: &mut [u32], before: usize) -> Result<()> {
        let mut cursor = 0u32;
        while !links.is_empty() {
            let news = if C::WRITES { links.iter().take_while(|&&link| link == NEW).count() } else { 0 };
            let news = coder.unsigned(&mut self.news, news as u32) as usize;
            ensure!(news <= links.len(), Corrupt, "a sample has more new elements than elements");
            links.split_off_mut(..news).unwrap_or_default().fill(NEW);
            let Some(&first) = links.first() else { break };

            let first = cursor.wrapping_add_signed(coder.signed(&mut self.jumps, 0, first.wrapping_sub(cursor) as i32));
            let follows = |&(&link, step): &(&u32, u32)| C::WRITES && link == first + step;
            let more = links[1..].iter().zip(1..).take_while(follows).count();
            let length = u64::from(coder.unsigned(&mut self.runs, more as u32)) + 1;
            let fits = length <= links.len() as u64 && u64::from(first) + length <= before as u64;
            ensure!(fits, Corrupt, "a run of elements passes the end of its sample");
            cursor = first + length as u32;
            let run = links.split_off_mut(..length as usize).unwrap_or_default();
            run.iter_mut().zip(first..cursor).for_each(|(link, index)| *link = index);
        }
        Ok(())
    }
}

/// Links each item to an equal one `before` it, where there is one. Two items may get the same link.
pub fn by_equality<T: Eq + std::hash::Hash>(before: &[T], now: &[T]) -> Vec<u32> {
    /// So many items after the latest match are compared before all are looked up.
    const NEARBY: usize = 16;
    let mut places = None;
    let mut cursor = 0;
    let link = |item: &T| {
        let nearby =
            before[cursor..].iter().take(NEARBY).position(|other| other == item).map(|skipped| cursor + skipped);
        let all = || std::collections::HashMap::<&T, usize>::from_iter(before.iter().zip(0..));
        let Some(found) = nearby.or_else(|| places.get_or_insert_with(all).get(item).copied()) else { return NEW };
        cursor = found + 1;
        found as u32
    };
    now.iter().map(link).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coding::adaptive::{Decoder, Encoder};

    #[test]
    fn deaths_births_and_moves_come_back() {
        let before = Vec::from_iter(0..100);
        let now = Vec::from_iter([200].into_iter().chain(40..99).chain([201, 202]).chain(3..9).chain([99, 203]));
        let mut links = by_equality(&before, &now);
        assert!(links.iter().zip(&now).all(|(&link, &item)| link == if item < 100 { item } else { NEW }));

        let (mut encoder, mut bytes, mut back) = (Encoder::default(), Vec::new(), vec![0; links.len()]);
        LinkCoder::default().code(&mut encoder, &mut links, before.len()).unwrap();
        encoder.finish(&mut bytes);
        LinkCoder::default().code(&mut Decoder::new(&bytes), &mut back, before.len()).unwrap();
        assert_eq!(back, links);
        assert!(LinkCoder::default().code(&mut Decoder::new(&bytes), &mut back, 99).is_err());
    }
}

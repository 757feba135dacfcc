//! Samples that keep most elements of the one before, but in other places, as the ids and widths of particles do.

use super::planes::{self, Layout};
use crate::coding::adaptive::{Decoder, Encoder};
use crate::coding::links::{self, LinkCoder, NEW};
use crate::error::{Result, ensure};
use crate::format::bytes::{Put, Reader};
use crate::scene::Kind;

/// Shorter samples lie within the reach of zlib's own matches.
const FEWEST_ELEMENTS: usize = 64;
/// Runs must be this long on average to pay.
const SHORTEST_RUNS: usize = 4;

/// Each sample's elements.
fn elements<'a>(mut bytes: &'a [u8], layout: Layout<'a>) -> impl Iterator<Item = Vec<&'a [u8]>> {
    let sample = move |&length: &usize| {
        let sample = bytes.split_off(..length * layout.width).unwrap_or_default();
        sample.chunks(layout.width * layout.channels).collect()
    };
    layout.lengths.iter().map(sample)
}

/// Whether runs of the sample before explain most of a sample.
fn pays(links: &[u32]) -> bool {
    let breaks = links.windows(2).filter(|pair| pair[0] == NEW || pair[1] != pair[0] + 1).count();
    SHORTEST_RUNS * breaks < links.len()
}

/// `None` unless the samples are several and long, and their elements move.
pub fn write(bytes: &[u8], kind: Kind, layout: Layout) -> Option<Vec<u8>> {
    let Layout { lengths, width, channels } = layout;
    let may_move = kind == Kind::Long || (kind != Kind::Text && lengths.iter().any(|&length| length != lengths[0]));
    let middle = lengths.len() / 2;
    if !may_move || middle == 0 || lengths[middle] < FEWEST_ELEMENTS * channels {
        return None;
    }
    let skipped = width * lengths[..middle - 1].iter().sum::<usize>();
    let pair = Vec::from_iter(elements(&bytes[skipped..], Layout { lengths: &lengths[middle - 1..=middle], ..layout }));
    if !pays(&links::by_equality(&pair[0], &pair[1])) {
        return None;
    }

    let (mut encoder, mut link_coder) = (Encoder::default(), LinkCoder::default());
    let mut news = Vec::new();
    let mut before = Vec::new();
    for now in elements(bytes, layout) {
        let mut links = links::by_equality(&before, &now);
        link_coder.code(&mut encoder, &mut links, before.len()).ok()?;
        news.extend(now.iter().zip(links).filter(|&(_, link)| link == NEW).flat_map(|(&element, _)| element));
        before = now;
    }
    let (mut code, mut out) = (Vec::new(), Vec::new());
    encoder.finish(&mut code);
    out.blob(&code);
    out.extend(planes::write(&planes::arrange(&news, Layout { lengths: &[news.len() / width], ..layout })));
    Some(out)
}

/// The samples' bytes.
pub fn read(mut reader: Reader, layout: Layout) -> Result<Vec<u8>> {
    let Layout { lengths, width, channels } = layout;
    ensure!(lengths.iter().all(|length| length.is_multiple_of(channels)), Corrupt, "these samples cannot be edits");
    let (mut decoder, mut link_coder) = (Decoder::new(reader.blob()?), LinkCoder::default());
    let mut links = vec![0; lengths.iter().sum::<usize>() / channels];
    let (mut rest, mut before) = (&mut links[..], 0);
    for count in lengths.iter().map(|length| length / channels) {
        link_coder.code(&mut decoder, rest.split_off_mut(..count).unwrap_or_default(), before)?;
        before = count;
    }
    decoder.finish()?;

    let numbers = channels * links.iter().filter(|&&link| link == NEW).count();
    let method = reader.below("the method of new elements", planes::METHODS)?;
    let news = planes::read(reader, method, Layout { lengths: &[numbers], ..layout })?;
    let element_bytes = width * channels;
    let mut bytes = Vec::with_capacity(links.len() * element_bytes);
    let (mut links, mut news, mut start_before) = (&links[..], &news[..], 0);
    for count in lengths.iter().map(|length| length / channels) {
        let start = bytes.len();
        let continues = |&a: &u32, &b: &u32| b == a.saturating_add(1);
        for run in links.split_off(..count).unwrap_or_default().chunk_by(continues) {
            let length = run.len() * element_bytes;
            if run[0] == NEW {
                bytes.extend_from_slice(news.split_off(..length).unwrap_or_default());
            } else {
                let first = start_before + run[0] as usize * element_bytes;
                bytes.extend_from_within(first..first + length);
            }
        }
        start_before = start;
    }
    Ok(bytes)
}

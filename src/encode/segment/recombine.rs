//! Stage 9: matrix recombination. Matrices with like histograms are grouped, and each group picks its coding.

use rayon::prelude::*;

use crate::backend::Quantised;
use crate::coding::contexts::CONTEXTS;
use crate::coding::fill::Fill;
use crate::coding::segment::section;
use crate::coding::survey::{Counts, pool};
use crate::coding::symbols::{self, Groups, Matrices};
use crate::coding::tables::{Histogram, TOKENS, Table, token_range};
use crate::encode::options::{Grouping, Settings, Zlib};
use crate::error::{Result, ensure};
use crate::math::cheapest;
use crate::math::grouping::{Spectral, cumulative, k_means};

/// The section of a segment's symbols. One of only bodies has nothing `quantised`.
pub fn write(
    matrices: &Matrices,
    quantised: Option<&mut (dyn Quantised + '_)>,
    settings: &Settings,
) -> Result<Vec<u8>> {
    let mut quantised = quantised.filter(|_| matrices.count() > 0);
    let counts = quantised.as_mut().map_or(Ok(Vec::new()), |quantised| quantised.counts())?;
    let is_sound = counts.len() == matrices.count() && counts.iter().all(|counts| counts.len() <= TOKENS);
    ensure!(is_sound, Device, "the histograms do not match the matrices");
    let mut symbols = Vec::new();
    if let Some(quantised) = quantised.as_mut().filter(|_| settings.zlib != Zlib::Never) {
        symbols = quantised.symbols()?;
        ensure!(symbols.len() == matrices.size(), Device, "the symbols do not fill their rows");
    }

    let groups = groups(matrices, &symbols, &counts, settings);
    let tables = groups.tables(&counts);
    let codes = quantised.map_or(Ok(Vec::new()), |quantised| quantised.encode(&groups, &tables))?;
    Ok(section(|out| symbols::write(&groups, &tables, &matrices.streams(&symbols, &groups), &codes, out)))
}

fn groups(matrices: &Matrices, symbols: &[i32], counts: &[Counts], settings: &Settings) -> Groups {
    let tokens = counts.iter().map(Vec::len).max().unwrap_or(0);
    let overall = |counts: &Counts| {
        Vec::from_iter((0..tokens).map(|token| counts.get(token).map_or(0, |bins| bins.iter().sum())))
    };
    let histograms: Vec<_> = counts.iter().map(|counts| cumulative(&overall(counts))).collect();
    let spectral = (settings.grouping == Grouping::Spectral).then(|| Spectral::new(&histograms));
    let labels = |groups: usize| {
        let labels = spectral.as_ref().map_or_else(|| k_means(&histograms, groups), |spectral| spectral.labels(groups));
        (labels.into_iter().map(|label| label as u8).collect::<Vec<_>>(), groups)
    };

    // Every group pays for its tables, so fewer than the paper's ceil(sqrt(matrices)) may be smaller.
    let most = Fill::side(counts.len()).clamp(1, settings.groups);
    let halvings = std::iter::successors(Some(most), |&groups| {
        (groups > 1 && settings.zlib != Zlib::Always).then_some(groups / 2)
    });
    let mut candidates: Vec<_> = halvings.collect::<Vec<_>>().into_par_iter().map(labels).collect();
    let total_bits = |(labels, groups): &(Vec<u8>, usize)| pool(counts, labels, *groups).iter().map(table_bits).sum();
    let (labels, groups) = candidates.swap_remove(cheapest(candidates.iter().map(total_bits)).unwrap_or(0));

    let fill = |(group, pooled): (usize, &[Histogram; CONTEXTS])| {
        if settings.zlib == Zlib::Never {
            return None;
        }
        let sizes = settings.fills.iter().map(|&fill| (matrices.pack(symbols, &labels, group, fill).len(), fill));
        let pays = |bytes: usize| settings.zlib == Zlib::Always || (8 * bytes) as f64 <= table_bits(pooled);
        sizes.min_by_key(|&(bytes, _)| bytes).filter(|&(bytes, _)| pays(bytes)).map(|(_, fill)| fill)
    };
    Groups { fills: pool(counts, &labels, groups).par_iter().enumerate().map(fill).collect(), labels }
}

/// The bits of a group that is coded with tables.
fn table_bits(counts: &[Histogram; CONTEXTS]) -> f64 {
    let raw =
        |(token, &count): (usize, &u32)| f64::from(count) * f64::from(token_range(token).1 + u32::from(token > 0));
    counts
        .iter()
        .map(|context| 4.0 + Table::estimate_bits(context) + context.iter().enumerate().map(raw).sum::<f64>())
        .sum()
}

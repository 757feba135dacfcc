//! What each stage earns: the clips with that stage off, against the default.

use i3d_gpu::coding::fill::Fill;
use i3d_gpu::encode::Ablation::{self, *};
use i3d_gpu::encode::Options;

use super::{Entry, Result, Run};

const TOLERANCES: [f64; 2] = [1e-3, 1e-4];
/// Few clips are cut by default, so the stages that act at cuts are also measured with segments this short.
const SHORT: usize = 30;

const STAGES: [(&str, &[Ablation]); 17] = [
    ("Clustering", &[Clustering]),
    ("MMD proposals", &[Mmd]),
    ("Cuts by bytes (plain MMD cuts instead)", &[CutSearch]),
    ("All cuts but the longest segment's", &[Mmd, CutSearch]),
    ("Regions", &[Regions]),
    ("Rigid bodies", &[Bodies]),
    ("Cloth mode", &[Cloth]),
    ("Per-axis PCA", &[PerAxis]),
    ("Prediction, and so the cloth mode", &[Prediction]),
    ("Learning weights", &[Learning]),
    ("Step offsets", &[StepOffsets]),
    ("Parameters per block", &[Parameters]),
    ("Recombination", &[Recombination]),
    ("Tables (zlib, row fill)", &[Tables(Fill::Row)]),
    ("Tables (zlib, arch fill)", &[Tables(Fill::Arch)]),
    ("Tables (zlib, spiral fill)", &[Tables(Fill::Spiral)]),
    ("Tables and recombination (zlib alone)", &[Tables(Fill::Row), Recombination]),
];
const AT_CUTS: [(&str, &[Ablation]); 2] = [("Region reuse", &[Reuse]), ("Boundary editing", &[Blending])];

pub fn print(entries: &[Entry]) -> Result<()> {
    table(entries, None, &[&STAGES[..], &AT_CUTS].concat())?;
    println!("\nWith segments of at most {SHORT} frames:\n");
    table(entries, Some(SHORT), &AT_CUTS)
}

fn table(entries: &[Entry], segment_frames: Option<usize>, stages: &[(&str, &[Ablation])]) -> Result<()> {
    println!("| Without | Bytes | Most hurt | Encode time | Decode time | Jump at cuts |\n|---|--:|---|--:|--:|--:|");
    for &(name, without) in [("Nothing", &[][..])].iter().chain(stages) {
        let mut pairs = Vec::new();
        for (entry, share) in entries.iter().flat_map(|entry| TOLERANCES.map(|share| (entry, share))) {
            // The default runs again beside each, so that a drift in the machine's speed cancels.
            let run = |without: &[Ablation]| {
                entry.run(share, Options { without: without.into(), segment_frames, ..Options::default() })
            };
            pairs.push((format!("{} at {}%", entry.name, 100.0 * share), run(without)?, run(&[])?));
        }
        let ratios = |of: fn(&Run) -> f64| pairs.iter().map(move |(_, run, usual)| of(run) / of(usual));
        let bytes = |run: &Run| run.summary.bytes as f64;
        let (most, (clip, ..)) =
            ratios(bytes).zip(&pairs).max_by(|a, b| a.0.total_cmp(&b.0)).ok_or("there are no clips")?;
        println!(
            "| {name} | {:.3} | {} | {:.2} | {:.2} | {:.2} |",
            geometric_mean(ratios(bytes)),
            if most < 1.005 { String::new() } else { format!("{most:.2}, {clip}") },
            geometric_mean(ratios(|run| run.encode_seconds)),
            geometric_mean(ratios(|run| run.decode_seconds)),
            geometric_mean(pairs.iter().flat_map(|(_, run, _)| jumps(run))),
        );
    }
    Ok(())
}

/// For each cut, the highest jitter of the three frames about it over the median of the ten either side.
fn jumps(run: &Run) -> Vec<f64> {
    let jitters = |cut: f64, reach: f64| {
        let near = run.errors.frames.iter().filter(|frame| (frame.time - cut).abs() <= reach);
        let mut jitters: Vec<f64> = near.filter_map(|frame| frame.jitter).collect();
        jitters.sort_by(f64::total_cmp);
        jitters
    };
    let jump = |&cut: &f64| {
        let (at, around) = (jitters(cut, 1.0), jitters(cut, 10.0));
        Some(at.last()? / around.get(around.len() / 2).filter(|&&usual| usual > 0.0)?)
    };
    run.summary.properties[0].cuts.iter().filter_map(jump).collect()
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value: f64| (sum + value.ln(), count + 1.0));
    (sum / count).exp()
}

//! Choosing where the kernels run.

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{AdapterKind, Gpu, Tuning, adapters};
use crate::error::{Context, Error, ErrorKind, Result};

/// From about this many vertex-frames, the stages that a device takes over last as long as its start.
const WORTH_A_DEVICE: u64 = 100_000_000;
/// A job of fewer values, such as a small object of a large scene, would spend its time waiting for the device.
const WORTH_A_JOB: usize = 1 << 20;

/// What `auto` says if it wanted a GPU and found none. In a container the card is often there, and its driver not.
const NO_DRIVER: &str = "a GPU would speed this clip up, but no driver for one was found (see `i3d-gpu adapters`)";

/// The value of `--adapter`: `auto`, `cpu`, a kind or part of a name, and after a colon which of the matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AdapterChoice {
    wanted: Wanted,
    /// It counts round, so that a worker's number on its machine will do.
    number: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Wanted {
    /// A hardware GPU for a large job, else the CPU.
    #[default]
    Auto,
    Cpu,
    Kind(AdapterKind),
    /// Part of a name, in lower case.
    Named(String),
}

impl FromStr for AdapterChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Infallible> {
        let numbered = text.rsplit_once(':').and_then(|(text, number)| Some((text, number.parse().ok()?)));
        let (text, number) = numbered.unwrap_or((text, 0));
        let wanted = match text.to_lowercase().as_str() {
            "auto" => Wanted::Auto,
            "cpu" => Wanted::Cpu,
            "discrete" => Wanted::Kind(AdapterKind::Discrete),
            "integrated" => Wanted::Kind(AdapterKind::Integrated),
            "software" => Wanted::Kind(AdapterKind::Software),
            name => Wanted::Named(name.into()),
        };
        Ok(Self { wanted, number })
    }
}

impl AdapterChoice {
    pub(super) fn is_cpu(&self) -> bool {
        self.wanted == Wanted::Cpu
    }

    /// The place of the chosen one among adapters, each given by its kind, its name and its graphics API.
    fn among(&self, all: &[(AdapterKind, &str, &str)]) -> Option<usize> {
        let fits = |&place: &usize| match &self.wanted {
            Wanted::Auto => all[place].0 != AdapterKind::Software,
            Wanted::Cpu => false,
            Wanted::Kind(kind) => all[place].0 == *kind,
            Wanted::Named(name) => all[place].1.to_lowercase().contains(name),
        };
        let (kind, _, api) = all[(0..all.len()).find(fits)?];
        // A card is listed once for each API.
        let alike = Vec::from_iter((0..all.len()).filter(|it| fits(it) && (all[*it].0, all[*it].2) == (kind, api)));
        Some(alike[self.number % alike.len()])
    }

    /// Starts the adapter, if one fits.
    pub(super) fn open(&self, tuning: Tuning) -> Option<Result<Arc<Gpu>>> {
        let all = adapters();
        let adapter = &all[self.among(&Vec::from_iter(all.iter().map(|it| (it.kind, &*it.name, &*it.api))))?];
        Some(Gpu::open(adapter, tuning).map(Arc::new).at(&adapter.name))
    }

    /// The error if there is none.
    pub(super) fn missing(&self) -> Error {
        let wanted = match &self.wanted {
            Wanted::Auto | Wanted::Cpu => "hardware adapter".into(),
            Wanted::Kind(kind) => format!("{} adapter", kind.name()),
            Wanted::Named(name) => format!("adapter named {name:?}"),
        };
        ErrorKind::Device.because(format_args!("no {wanted} was found (see `i3d-gpu adapters`)"))
    }
}

/// A choice of adapter, whose device is started on first use and shared by all jobs after it.
#[derive(Default)]
pub struct Accelerator {
    choice: AdapterChoice,
    no_fallback: bool,
    gpu: OnceLock<Option<Result<Arc<Gpu>>>>,
}

impl Accelerator {
    /// With `no_fallback`, a job fails rather than use the CPU in place of a GPU.
    pub fn new(choice: AdapterChoice, no_fallback: bool) -> Self {
        Self { choice, no_fallback, gpu: OnceLock::new() }
    }

    pub(super) fn may_fall_back(&self) -> bool {
        !self.no_fallback
    }

    /// Whether the CPU may be chosen freely.
    fn is_optional(&self) -> bool {
        self.choice.wanted == Wanted::Auto && !self.no_fallback
    }

    /// The fewest values of an encoder's job that the device is to take.
    pub(super) fn smallest_job(&self) -> usize {
        if self.is_optional() { WORTH_A_JOB } else { 0 }
    }

    /// The back end for a job of this many vertex-frames, and the reason if it is the CPU against the choice.
    pub(super) fn backend(&self, work: u64) -> Result<(Arc<dyn Backend>, Option<String>)> {
        if self.choice.is_cpu() || (self.is_optional() && work < WORTH_A_DEVICE) {
            return Ok((Arc::new(Cpu), None));
        }
        let failure = match self.gpu.get_or_init(|| self.choice.open(Tuning::default())) {
            Some(Ok(gpu)) => return Ok((gpu.clone(), None)),
            Some(Err(error)) => error.clone(),
            None if self.is_optional() => ErrorKind::Device.because(NO_DRIVER),
            None => self.choice.missing(),
        };
        if self.no_fallback { Err(failure) } else { Ok((Arc::new(Cpu), Some(failure.to_string()))) }
    }
}

#[cfg(test)]
mod tests {
    use super::AdapterKind::{Discrete, Integrated, Software};
    use super::*;

    #[test]
    fn numbers_go_round_the_cards_of_the_best_kind_and_count_each_once() {
        let all = [
            (Discrete, "Card A", "Vulkan"),
            (Discrete, "Card B", "Vulkan"),
            (Discrete, "Card A", "Dx12"),
            (Integrated, "Chip", "Vulkan"),
            (Software, "llvmpipe", "Vulkan"),
        ];
        let choices = ["auto", "auto:1", "auto:2", "discrete:3", "card b:5", "integrated:1", "cpu:1", "card:x"];
        let found = choices.map(|text| text.parse::<AdapterChoice>().unwrap().among(&all));
        assert_eq!(found, [Some(0), Some(1), Some(0), Some(1), Some(1), Some(3), None, None]);
    }
}

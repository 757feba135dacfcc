//! Choosing where the kernels run.

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Adapter, AdapterKind, Gpu, Tuning, adapters};
use crate::error::{Context, ErrorKind, Result};

/// From this many vertex-frames the CPU takes seconds, which repays starting a device.
const WORTH_A_DEVICE: u64 = 20_000_000;

/// The value of `--adapter`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum AdapterChoice {
    /// A hardware GPU for a large job, else the CPU.
    #[default]
    Auto,
    /// The CPU back end.
    Cpu,
    /// The first adapter of a kind.
    Kind(AdapterKind),
    /// The first adapter whose name contains this, in any case.
    Named(String),
}

impl FromStr for AdapterChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Infallible> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            "discrete" => Self::Kind(AdapterKind::Discrete),
            "integrated" => Self::Kind(AdapterKind::Integrated),
            "software" => Self::Kind(AdapterKind::Software),
            name => Self::Named(name.into()),
        })
    }
}

impl AdapterChoice {
    fn accepts(&self, adapter: &Adapter) -> bool {
        match self {
            Self::Auto => adapter.kind != AdapterKind::Software,
            Self::Cpu => false,
            Self::Kind(kind) => adapter.kind == *kind,
            Self::Named(name) => adapter.name.to_lowercase().contains(name),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Auto | Self::Cpu => "hardware adapter".into(),
            Self::Kind(kind) => format!("{} adapter", kind.name()),
            Self::Named(name) => format!("adapter named {name:?}"),
        }
    }
}

/// A choice of adapter, whose device is started on first use and shared by all jobs after it.
#[derive(Default)]
pub struct Accelerator {
    choice: AdapterChoice,
    strict: bool,
    gpu: OnceLock<Option<Result<Arc<Gpu>>>>,
}

impl Accelerator {
    /// If `strict`, a job fails rather than use the CPU in place of a GPU.
    pub fn new(choice: AdapterChoice, strict: bool) -> Self {
        Self { choice, strict, gpu: OnceLock::new() }
    }

    pub(super) fn may_fall_back(&self) -> bool {
        !self.strict
    }

    /// The back end for a job of this many vertex-frames, and the reason if it is the CPU against the choice.
    pub(super) fn backend(&self, work: u64) -> Result<(Arc<dyn Backend>, Option<String>)> {
        let optional = self.choice == AdapterChoice::Auto && !self.strict;
        if self.choice == AdapterChoice::Cpu || (optional && work < WORTH_A_DEVICE) {
            return Ok((Arc::new(Cpu), None));
        }
        let start = |adapter: Adapter| Gpu::open(&adapter, Tuning::default()).map(Arc::new).at(&adapter.name);
        let failure =
            match self.gpu.get_or_init(|| adapters().into_iter().find(|found| self.choice.accepts(found)).map(start)) {
                Some(Ok(gpu)) => return Ok((gpu.clone(), None)),
                Some(Err(error)) => error.clone(),
                None if optional => return Ok((Arc::new(Cpu), None)),
                None => ErrorKind::Device
                    .because(format_args!("no {} was found (see `i3d-gpu adapters`)", self.choice.describe())),
            };
        if self.strict { Err(failure) } else { Ok((Arc::new(Cpu), Some(failure.to_string()))) }
    }
}

//! Choosing where the kernels run.

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Adapter, AdapterKind, Gpu, Tuning, adapters};
use crate::error::{Context, Error, ErrorKind, Result};

/// From about this many vertex-frames, the stages that a device takes over last as long as its start.
const WORTH_A_DEVICE: u64 = 100_000_000;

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

    /// Starts the first adapter that fits, if there is one.
    pub(super) fn open(&self, tuning: Tuning) -> Option<Result<Arc<Gpu>>> {
        let adapter = adapters().into_iter().find(|found| self.accepts(found))?;
        Some(Gpu::open(&adapter, tuning).map(Arc::new).at(&adapter.name))
    }

    /// The error if there is none.
    pub(super) fn missing(&self) -> Error {
        let wanted = match self {
            Self::Auto | Self::Cpu => "hardware adapter".into(),
            Self::Kind(kind) => format!("{} adapter", kind.name()),
            Self::Named(name) => format!("adapter named {name:?}"),
        };
        ErrorKind::Device.because(format_args!("no {wanted} was found (see `i3d-gpu adapters`)"))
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
        let failure = match self.gpu.get_or_init(|| self.choice.open(Tuning::default())) {
            Some(Ok(gpu)) => return Ok((gpu.clone(), None)),
            Some(Err(error)) => error.clone(),
            None if optional => return Ok((Arc::new(Cpu), None)),
            None => self.choice.missing(),
        };
        if self.strict { Err(failure) } else { Ok((Arc::new(Cpu), Some(failure.to_string()))) }
    }
}

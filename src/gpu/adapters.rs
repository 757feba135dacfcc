//! Finding the machine's GPU adapters.

use wgpu::DeviceType;

/// The share of the memory that the system grants a device, beyond which no buffer is made.
const MEMORY_PERCENT: u8 = 95;

/// What kind of device is behind an adapter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AdapterKind {
    /// A card with its own memory.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A virtual GPU, or one that does not say.
    Other,
    /// A driver that runs shaders on the CPU.
    Software,
}

impl AdapterKind {
    /// The word that reports and `--adapter` use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Other => "other",
            Self::Software => "software",
        }
    }
}

/// A device as one graphics API sees it.
#[derive(Clone, Debug)]
pub struct Adapter {
    /// As its driver gives it.
    pub name: String,
    /// What is behind it.
    pub kind: AdapterKind,
    /// Vulkan, Dx12 or Metal.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
    pub(super) handle: wgpu::Adapter,
}

/// Every adapter that can run compute shaders, best first.
pub fn adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    // Past its budget Windows pages a card's memory over the bus. An error is better, as the CPU then takes over.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(MEMORY_PERCENT);
    // No dispatch is indirect, and this check would compile shaders of its own.
    descriptor.flags.remove(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL);
    let instance = wgpu::Instance::new(descriptor);
    let mut handles = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    handles.retain(|handle| handle.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    let describe = |handle: wgpu::Adapter| {
        let info = handle.get_info();
        let kind = match info.device_type {
            DeviceType::DiscreteGpu => AdapterKind::Discrete,
            DeviceType::IntegratedGpu => AdapterKind::Integrated,
            DeviceType::VirtualGpu | DeviceType::Other => AdapterKind::Other,
            DeviceType::Cpu => AdapterKind::Software,
        };
        let driver = format!("{} {}", info.driver, info.driver_info).trim().into();
        Adapter { name: info.name, kind, api: format!("{:?}", info.backend), driver, handle }
    };
    let mut adapters: Vec<_> = handles.into_iter().map(describe).collect();
    adapters.sort_by_key(|adapter| adapter.kind);
    adapters
}

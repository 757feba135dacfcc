//! Finding the machine's GPU adapters.

use wgpu::DeviceType;

/// What kind of device is behind an adapter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AdapterKind {
    Discrete,
    Integrated,
    /// A virtual GPU, or one that does not say.
    Other,
    /// A driver that runs shaders on the CPU.
    Software,
}

impl AdapterKind {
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
    pub name: String,
    pub kind: AdapterKind,
    pub api: String,
    pub driver: String,
    pub(super) handle: wgpu::Adapter,
}

/// Every adapter that can run compute shaders, best first.
pub fn adapters() -> Vec<Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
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

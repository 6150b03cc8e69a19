//! Vocabulary that all of rocprofv3's output formats share.

use model::{Gpu, HashMap, HostKind, MemoryChange, Profile, Record, SkipReason, TransferKind};
use serde::Deserialize;

/// An agent's properties, under the names that rocpd and the JSON output both use.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct AgentProperties {
    pub cu_count: Option<u32>,
    pub num_xcc: Option<u32>,
    pub wave_front_size: Option<u32>,
    pub max_engine_clk_fcompute: Option<u32>,
    pub device_id: Option<u32>,
}

impl AgentProperties {
    pub fn gpu(&self, arch: Option<String>, product: Option<String>) -> Gpu {
        let known = |value: Option<u32>| value.filter(|&value| value > 0);
        Gpu {
            product: product.filter(|name| !name.is_empty()),
            arch: arch.filter(|name| !name.is_empty()),
            pci_device_id: known(self.device_id),
            compute_units: known(self.cu_count),
            xcds: known(self.num_xcc),
            wave_size: known(self.wave_front_size),
            clock_mhz: known(self.max_engine_clk_fcompute),
        }
    }
}

/// Reads `MEMORY_COPY_HOST_TO_DEVICE`, `CopyHostToDevice` and their kin.
pub(crate) fn transfer_kind(name: &str) -> TransferKind {
    let name = name.to_ascii_lowercase().replace('_', "");
    [
        ("hosttodevice", TransferKind::HostToDevice),
        ("devicetohost", TransferKind::DeviceToHost),
        ("devicetodevice", TransferKind::DeviceToDevice),
        ("hosttohost", TransferKind::HostToHost),
        ("fillbuffer", TransferKind::Memset),
    ]
    .into_iter()
    .find_map(|(word, kind)| name.contains(word).then_some(kind))
    .unwrap_or(TransferKind::Unknown)
}

/// What the records of a tracing domain such as `HIP_RUNTIME_API_EXT` are.
pub(crate) fn host_kind(domain: &str) -> HostKind {
    if domain.starts_with("MARKER_CORE") { HostKind::Range } else { HostKind::ApiCall }
}

/// An allocation or release. A release states only its address reliably.
pub(crate) struct Allocation {
    pub time_ns: i64,
    pub address: i64,
    pub action: AllocationAction,
}

pub(crate) enum AllocationAction {
    /// The device is absent for host memory.
    Allocate {
        device: Option<model::DeviceId>,
        bytes: i64,
    },
    Free,
}

/// Pairs releases with allocations by address, and keeps those of GPU memory.
pub(crate) fn add_allocations(profile: &mut Profile, mut allocations: Vec<Allocation>) {
    allocations.sort_by_key(|allocation| allocation.time_ns);
    let mut live = HashMap::default();
    for Allocation { time_ns, address, action } in allocations {
        let change = match action {
            AllocationAction::Allocate { bytes, .. } if bytes < 0 => {
                profile.skip(Record::Allocation, SkipReason::Malformed, 1);
                None
            }
            AllocationAction::Allocate { device, bytes } => device.map(|device| {
                live.insert(address, (device, bytes));
                (device, bytes)
            }),
            AllocationAction::Free => live.remove(&address).map(|(device, bytes)| (device, -bytes)),
        };
        if let Some((device, bytes)) = change {
            profile.memory_changes.push(MemoryChange {
                time_ns,
                device,
                bytes,
                in_use_bytes: None,
            });
        }
    }
}

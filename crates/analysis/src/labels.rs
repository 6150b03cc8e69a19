//! What answers call devices, processes and streams.

use model::kernel_name::printable;
use model::{DeviceId, Id, ProcessId, Profile, Stream};

pub fn device(profile: &Profile, id: DeviceId) -> String {
    let device = profile.devices[id];
    let mut label = format!("GPU {}", device.number);
    if profile.processes.iter().any(|(_, process)| process.host != device.host) {
        let mut local =
            profile.ranks.iter().filter(|(id, _)| profile.processes[**id].host == device.host);
        label += &match (local.next(), local.next()) {
            (Some((_, only)), None) => format!(" of rank {}", only.rank),
            _ => format!(" of host {}", device.host),
        };
    }
    match profile.gpus.get(&id).and_then(|gpu| gpu.label()) {
        Some(product) => format!("{label} ({})", printable(product, 48)),
        None => label,
    }
}

pub fn process(profile: &Profile, id: ProcessId) -> String {
    let name = match profile.ranks.get(&id) {
        Some(rank) => format!("rank {}", rank.rank),
        None => format!("process {}", id.index()),
    };
    match profile.processes[id].pid {
        Some(pid) => format!("{name} (pid {pid})"),
        None => name,
    }
}

pub fn stream(profile: &Profile, stream: &Stream) -> String {
    let number = stream.number.map_or("unknown stream".into(), |number| format!("stream {number}"));
    let label = format!("{number} on {}", device(profile, stream.device));
    match profile.processes.len() {
        1 => label,
        _ => format!("{label} in {}", process(profile, stream.process)),
    }
}

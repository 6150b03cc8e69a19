//! The files that describe GPUs: `agent_info.csv`, `sysinfo.csv`, `roofline.csv` and rocminfo's text.

use std::collections::BTreeMap;

use model::{Gpu, MeasuredPeak};

use super::{Content, Header};
use crate::{InputFile, Result, read_text};

/// The columns of `roofline.csv`, in GB/s and GFLOP/s.
const MEASURED_PEAKS: [(&str, MeasuredPeak); 10] = [
    ("hbmbw", MeasuredPeak::Memory),
    ("fp16flops", MeasuredPeak::Vector("fp16")),
    ("fp32flops", MeasuredPeak::Vector("fp32")),
    ("fp64flops", MeasuredPeak::Vector("fp64")),
    ("mfmaf8flops", MeasuredPeak::Matrix("fp8")),
    ("mfmabf16flops", MeasuredPeak::Matrix("bf16")),
    ("mfmaf16flops", MeasuredPeak::Matrix("fp16")),
    ("mfmaf32flops", MeasuredPeak::Matrix("fp32")),
    ("mfmaf64flops", MeasuredPeak::Matrix("fp64")),
    ("mfmai8ops", MeasuredPeak::Matrix("int8")),
];

#[derive(Default)]
pub(crate) struct System {
    /// The GPUs in order of their ordinals, each with its agent number.
    agents: Vec<(i64, Gpu)>,
    /// A workload describes one model, for whichever GPU it ran on.
    model: Option<Gpu>,
}

impl System {
    pub(super) fn add_table(&mut self, file: &InputFile, header: &Header) -> Result<()> {
        let text = read_text(file)?;
        let rows = text.as_bytes().get(header.end..).unwrap_or_default();
        let mut reader = ::csv::ReaderBuilder::new();
        let mut reader = reader
            .delimiter(header.delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(::csv::Trim::All)
            .from_reader(rows);
        for record in reader.records().flatten() {
            let text = |keys: &[&str]| {
                record.get(header.column(keys)?).filter(|text| !text.is_empty()).map(String::from)
            };
            let number = |keys: &[&str]| {
                text(keys)?
                    .replace(',', ".")
                    .parse::<f64>()
                    .ok()
                    .filter(|number| number.is_finite())
            };
            let count =
                |keys: &[&str]| number(keys).map(|number| number as u32).filter(|&count| count > 0);
            let gpu = Gpu {
                product: text(&["product_name", "gpu_model"]),
                arch: text(&["gpu_arch", "name"]),
                pci_device_id: count(&["device_id", "gpu_chip_id"]),
                compute_units: count(&["cu_count", "cu_per_gpu"]),
                xcds: count(&["num_xcc", "num_xcd"]),
                wave_size: count(&["wave_front_size", "wave_size"]),
                clock_mhz: count(&["max_engine_clk_fcompute", "max_sclk"]),
                ..Gpu::default()
            };
            match header.content {
                Content::Agents
                    if text(&["agent_type"])
                        .is_some_and(|kind| kind.eq_ignore_ascii_case("gpu")) =>
                {
                    self.agents
                        .extend(number(&["logical_node_id", "node_id"]).map(|id| (id as i64, gpu)));
                }
                Content::SystemInfo if gpu.arch.is_some() => {
                    self.model = Some(Gpu {
                        measured_peaks: self.model.take().unwrap_or_default().measured_peaks,
                        ..gpu
                    });
                }
                Content::Roofline => {
                    let peaks = MEASURED_PEAKS.iter().filter_map(|(key, peak)| {
                        Some((*peak, number(&[key]).filter(|&rate| rate > 0.0)?))
                    });
                    let known = &mut self.model.get_or_insert_default().measured_peaks;
                    *known = peaks.chain(known.clone()).collect::<BTreeMap<_, _>>();
                }
                _ => {}
            }
        }
        // `rocpd convert` repeats every agent for every process.
        self.agents.sort_by_key(|agent| agent.0);
        self.agents.dedup_by_key(|agent| agent.0);
        Ok(())
    }

    /// rocprof v1 saves the output of `rocminfo` beside its results.
    pub fn add_rocminfo(&mut self, file: &InputFile) -> Result<()> {
        for agent in read_text(file)?.split("\nAgent ").skip(1) {
            let field = |name: &str| {
                agent.lines().find_map(|line| {
                    Some(line.trim().strip_prefix(name)?.strip_prefix(':')?.trim())
                })
            };
            let count = |name: &str| field(name)?.split('(').next()?.parse::<u32>().ok();
            if let (Some("GPU"), Some(node)) = (field("Device Type"), count("Node")) {
                let gpu = Gpu {
                    product: field("Marketing Name")
                        .filter(|name| !name.is_empty())
                        .map(String::from),
                    arch: field("Name").map(String::from),
                    pci_device_id: count("Chip ID"),
                    compute_units: count("Compute Unit"),
                    wave_size: count("Wavefront Size"),
                    clock_mhz: count("Max Clock Freq. (MHz)"),
                    ..Gpu::default()
                };
                self.agents.push((node.into(), gpu));
            }
        }
        Ok(())
    }

    /// The device number for an agent written as `4`, `Agent 4` or `GPU 0`.
    #[inline]
    pub fn device_number(&self, agent: &[u8]) -> Option<i64> {
        let number = agent_number(agent)?;
        Some(if agent.starts_with(b"GPU") { number } else { self.ordinal(number) })
    }

    /// An agent that is not listed keeps its number.
    #[inline]
    pub fn ordinal(&self, agent: i64) -> i64 {
        self.agents
            .iter()
            .position(|known| known.0 == agent)
            .map_or(agent, |ordinal| ordinal as i64)
    }

    pub fn is_cpu(&self, agent: &[u8]) -> bool {
        let is_listed = self.agents.iter().any(|known| Some(known.0) == agent_number(agent));
        agent.starts_with(b"CPU")
            || !(agent.starts_with(b"GPU") || self.agents.is_empty() || is_listed)
    }

    pub fn gpu(&self, device_number: i64) -> Option<Gpu> {
        let listed =
            usize::try_from(device_number).ok().and_then(|ordinal| self.agents.get(ordinal));
        listed.map(|agent| agent.1.clone()).or(self.model.clone())
    }
}

#[inline]
fn agent_number(agent: &[u8]) -> Option<i64> {
    Some(crate::decimal::parse(agent.rsplit(|&byte| byte == b' ').next()?, 0, b'.')?.value)
}

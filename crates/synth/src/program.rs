//! Simulates a training loop: one host thread per rank feeding one in-order GPU stream.
//!
//! Nothing here computes what a fault costs. Its cost is whatever the simulation with it takes
//! longer than the simulation without it.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::kernels::{operator_of, realistic_kernels};
use crate::{Call, Copy, Dispatch, EPOCH_NS, Kernel, Range, Run};

const OPERATOR_NS: i64 = 3_000;
const LAUNCH_CALL_NS: i64 = 5_000;
/// From the start of a launch call until an idle GPU starts the work.
const LAUNCH_LATENCY_NS: i64 = 8_000;
const QUEUED_GAP_NS: i64 = 1_000;
const SYNC_WAKE_NS: i64 = 6_000;
const PCIE_BYTES_PER_NS: i64 = 25;
const LINK_BYTES_PER_NS: i64 = 150;

#[derive(Clone, Debug)]
pub struct Program {
    pub seed: u64,
    pub steps: usize,
    pub kernels: Vec<Kernel>,
    pub launches_per_step: usize,
    /// The standard deviation of a duration's logarithm.
    pub jitter: f64,
    /// Whether to record step ranges and operators.
    pub annotated: bool,
    pub faults: Vec<Fault>,
    pub ranks: u32,
    /// A fault that only this rank has.
    pub late_rank: Option<(u32, Fault)>,
    pub max_clock_offset_ns: i64,
}

/// Something slow, per step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    DataLoading {
        ns: i64,
    },
    HostWork {
        ns: i64,
    },
    Allocation {
        ns: i64,
    },
    /// The host reads a value back after every launch.
    SyncAfterEachLaunch,
    /// Kernels of 2 µs ahead of the real work, launched one by one or from a graph.
    TinyKernels {
        count: usize,
        as_graph: bool,
    },
    InputCopy {
        bytes: i64,
    },
    AllReduce {
        bytes: i64,
    },
    SlowerKernels {
        factor: f64,
    },
    MoreLaunches {
        count: usize,
    },
}

impl Program {
    /// A healthy, GPU-bound program.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            steps: 12,
            kernels: realistic_kernels(seed, 15),
            launches_per_step: 60,
            jitter: 0.03,
            annotated: true,
            faults: Vec::new(),
            ranks: 1,
            late_rank: None,
            max_clock_offset_ns: 0,
        }
    }

    /// About `dispatches` launches of 200 kernels, each with its API call.
    pub fn of_size(seed: u64, dispatches: usize) -> Self {
        let launches_per_step = 500.min(dispatches.div_ceil(5));
        Self {
            steps: dispatches / launches_per_step,
            kernels: realistic_kernels(seed, 200),
            launches_per_step,
            annotated: false,
            ..Self::new(seed)
        }
    }

    pub fn with(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// The first rank.
    pub fn run(&self) -> Run {
        self.run_ranks().swap_remove(0)
    }

    /// The mean time from one step's start to the next.
    pub fn step_ns(&self) -> f64 {
        self.run().end_ns() as f64 / self.steps as f64
    }

    pub fn run_ranks(&self) -> Vec<Run> {
        let mut ranks: Vec<Process> =
            (0..self.ranks).map(|rank| Process::new(self, rank)).collect();
        for step in 0..self.steps {
            let starts: Vec<i64> = ranks.iter().map(|rank| rank.host_ns).collect();
            ranks.iter_mut().for_each(Process::compute);
            for &fault in &self.faults {
                if let Fault::AllReduce { bytes } = fault {
                    all_reduce(&mut ranks, bytes);
                }
            }
            for (rank, start_ns) in ranks.iter_mut().zip(starts) {
                rank.synchronize();
                rank.record_range(format!("ProfilerStep#{step}").into(), false, start_ns);
                rank.host_ns += 500;
            }
        }
        ranks.into_iter().map(|rank| rank.run).collect()
    }
}

/// No rank finishes before the last one has arrived and the data has moved.
fn all_reduce(ranks: &mut [Process], bytes: i64) {
    let arrivals = ranks.iter_mut().map(|rank| {
        rank.run.kernels[rank.all_reduce_kernel].collective_bytes = Some(bytes);
        rank.launch(rank.all_reduce_kernel, 0);
        rank.gpu_ns
    });
    let last_arrival_ns = arrivals.max().unwrap_or(0);
    let end_ns = last_arrival_ns + ranks[0].jittered(20_000 + bytes / LINK_BYTES_PER_NS);
    for rank in ranks {
        rank.gpu_ns = end_ns + rank.random.random_range(0..2000);
        if let Some(dispatch) = rank.run.dispatches.last_mut() {
            dispatch.end_ns = rank.gpu_ns;
        }
    }
}

struct Process<'a> {
    program: &'a Program,
    faults: Vec<Fault>,
    random: StdRng,
    run: Run,
    tiny_kernel: usize,
    all_reduce_kernel: usize,
    host_ns: i64,
    /// When the stream will have finished everything queued.
    gpu_ns: i64,
}

impl<'a> Process<'a> {
    fn new(program: &'a Program, rank: u32) -> Self {
        let mut random = StdRng::seed_from_u64(program.seed << 16 | u64::from(rank));
        let tiny = "void at::native::unrolled_elementwise_kernel<at::native::ScaleFunctor<float> >(int, float*)";
        let mut kernels = program.kernels.clone();
        kernels.push(Kernel { workgroups: [1, 1, 1], ..Kernel::named(tiny) });
        kernels.push(Kernel {
            workgroups: [64, 1, 1],
            ..Kernel::named("ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)")
        });
        let offset_ns =
            random.random_range(-program.max_clock_offset_ns..=program.max_clock_offset_ns);
        let run = Run {
            // Each seed is a run on another day.
            epoch_ns: EPOCH_NS + (program.seed % 1000) as i64 * 100_000_000_000_000 + offset_ns,
            pid: 4100 + i64::from(rank),
            machine: 1 + if program.max_clock_offset_ns > 0 { i64::from(rank) } else { 0 },
            rank: (program.ranks > 1).then_some((rank, program.ranks)),
            kernels,
            ..Run::default()
        };
        let own = program.late_rank.filter(|late| late.0 == rank).map(|late| late.1);
        Self {
            program,
            faults: program.faults.iter().copied().chain(own).collect(),
            random,
            tiny_kernel: program.kernels.len(),
            all_reduce_kernel: program.kernels.len() + 1,
            run,
            host_ns: 0,
            gpu_ns: 0,
        }
    }

    fn compute(&mut self) {
        let (mut launches, mut slowdown) = (self.program.launches_per_step, 1.0);
        for fault in self.faults.clone() {
            match fault {
                Fault::DataLoading { ns } => {
                    self.busy("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", ns)
                }
                Fault::HostWork { ns } => self.busy("update_schedule", ns),
                Fault::Allocation { ns } => {
                    self.call("hipFree", ns / 4);
                    self.call("hipMalloc", ns - ns / 4);
                }
                Fault::TinyKernels { count, as_graph: false } => {
                    (0..count).for_each(|_| self.launch(self.tiny_kernel, 2000))
                }
                Fault::TinyKernels { count, as_graph: true } => {
                    let call = self.call("hipGraphLaunch", 2 * LAUNCH_CALL_NS);
                    (0..count).for_each(|_| self.dispatch(self.tiny_kernel, 2000, call));
                }
                Fault::InputCopy { bytes } => {
                    let call = self.call("hipMemcpyAsync", LAUNCH_CALL_NS);
                    let (start_ns, end_ns) = self.occupy_gpu(bytes / PCIE_BYTES_PER_NS, call);
                    let correlation = call.correlation;
                    self.run.copies.push(Copy {
                        to_device: true,
                        bytes,
                        start_ns,
                        end_ns,
                        correlation,
                        ..Copy::default()
                    });
                }
                Fault::SlowerKernels { factor } => slowdown *= factor,
                Fault::MoreLaunches { count } => launches += count,
                Fault::SyncAfterEachLaunch | Fault::AllReduce { .. } => {}
            }
        }
        let kernels = &self.program.kernels;
        for index in 0..launches {
            // The layers repeat, and a last kernel that runs once marks the end of the step.
            let is_last = index + 1 == launches;
            let kernel =
                if is_last { kernels.len() - 1 } else { index % (kernels.len() - 1).max(1) };
            self.launch(kernel, (kernels[kernel].duration_ns as f64 * slowdown) as i64);
            if !is_last && self.faults.contains(&Fault::SyncAfterEachLaunch) {
                self.synchronize();
            }
        }
    }

    fn launch(&mut self, kernel: usize, duration_ns: i64) {
        let start_ns = self.host_ns;
        self.host_ns += self.jittered(OPERATOR_NS);
        let call = self.call("hipLaunchKernel", LAUNCH_CALL_NS);
        self.host_ns += 200;
        self.record_range(operator_of(&self.run.kernels[kernel]).into(), true, start_ns);
        self.host_ns += 300;
        self.dispatch(kernel, duration_ns, call);
    }

    fn dispatch(&mut self, kernel: usize, duration_ns: i64, call: Call) {
        let (start_ns, end_ns) = self.occupy_gpu(duration_ns, call);
        let correlation = call.correlation;
        self.run.dispatches.push(Dispatch {
            kernel,
            start_ns,
            end_ns,
            correlation,
            ..Dispatch::default()
        });
    }

    fn occupy_gpu(&mut self, duration_ns: i64, call: Call) -> (i64, i64) {
        let start_ns = (self.gpu_ns + QUEUED_GAP_NS).max(call.start_ns + LAUNCH_LATENCY_NS);
        self.gpu_ns = start_ns + self.jittered(duration_ns);
        (start_ns, self.gpu_ns)
    }

    fn synchronize(&mut self) {
        let start_ns = self.host_ns;
        let call = Call {
            name: "hipStreamSynchronize",
            start_ns: start_ns + 500,
            end_ns: self.gpu_ns.max(start_ns + 500) + self.jittered(SYNC_WAKE_NS),
            correlation: self.run.next_correlation(),
        };
        self.run.calls.push(call);
        self.host_ns = call.end_ns + 1500;
        self.record_range("aten::item".into(), true, start_ns);
        self.host_ns += 300;
    }

    fn call(&mut self, name: &'static str, duration_ns: i64) -> Call {
        let start_ns = self.host_ns;
        self.host_ns += self.jittered(duration_ns);
        let call =
            Call { name, start_ns, end_ns: self.host_ns, correlation: self.run.next_correlation() };
        self.run.calls.push(call);
        call
    }

    fn busy(&mut self, name: &'static str, duration_ns: i64) {
        self.host_ns += 100;
        let start_ns = self.host_ns;
        self.host_ns += self.jittered(duration_ns);
        self.record_range(name.into(), false, start_ns);
        self.host_ns += 100;
    }

    fn record_range(
        &mut self,
        name: std::borrow::Cow<'static, str>,
        is_operator: bool,
        start_ns: i64,
    ) {
        if self.program.annotated {
            self.run.ranges.push(Range { name, is_operator, start_ns, end_ns: self.host_ns });
        }
    }

    fn jittered(&mut self, ns: i64) -> i64 {
        let deviation: f64 = self.random.sample(StandardNormal);
        (ns as f64 * (self.program.jitter * deviation).exp()) as i64
    }
}

//! What must hold for any run, tried on seeded ones.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use synth::{Fault, Format, Program, Run};

use crate::support::*;

fn any_run(seed: u64) -> Run {
    let mut random = StdRng::seed_from_u64(seed);
    let mut faults = vec![
        Fault::DataLoading { ns: random.random_range(1..3_000_000) },
        Fault::Allocation { ns: random.random_range(4..3_000_000) },
        Fault::SyncAfterEachLaunch,
        Fault::TinyKernels { count: random.random_range(1..50), as_graph: random.random() },
        Fault::InputCopy { bytes: random.random_range(1000..1 << 26) },
        Fault::AllReduce { bytes: random.random_range(1..1 << 28) },
    ];
    faults.retain(|_| random.random());
    let mut run = Program {
        faults,
        steps: random.random_range(1..8),
        annotated: random.random(),
        ..Program::new(seed)
    }
    .run();
    for dispatch in run.dispatches.iter_mut().filter(|_| seed.is_multiple_of(2)) {
        dispatch.stream = random.random_range(1..4);
        dispatch.end_ns += random.random_range(0..50_000);
    }
    run
}

#[test]
fn row_order_and_the_clock_origin_change_nothing() {
    let session = Session::new();
    for (seed, format) in (0..24).zip(Format::ALL.into_iter().cycle()) {
        let (mut run, mut random) = (any_run(seed), StdRng::seed_from_u64(seed));
        let answers = |name: String, run: &Run| {
            let path = session.generate(format, &name, run);
            let replay = session.call(
                "profile_what_if",
                json!({ "path": path, "remove": ["host_sync", "data_loading"] }),
            );
            json!([
                session.timeline(&path),
                session.diagnose(&path),
                session.kernels(&path),
                replay
            ])
            .to_string()
            .replace(&path, "")
        };
        let plain = answers(format!("plain{seed}"), &run);
        run.dispatches.shuffle(&mut random);
        run.calls.shuffle(&mut random);
        run.ranges.shuffle(&mut random);
        run.epoch_ns += random.random_range(0..1_000_000_000_000);
        assert_eq!(answers(format!("shuffled{seed}"), &run), plain, "{format:?}, seed {seed}");
    }
}

#[test]
fn a_run_compared_with_itself_is_neutral() {
    let session = Session::new();
    for seed in 0..24 {
        let path = session.rocpd(&format!("{seed}.db"), &any_run(seed));
        let answer = session.compare(&path, &path);
        assert!(
            answer["verdict"] == "neutral"
                && answer.get("step_verdict").is_none_or(|verdict| verdict == "neutral"),
            "{answer}"
        );
    }
}

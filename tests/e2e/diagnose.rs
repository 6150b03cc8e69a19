use serde_json::json;
use synth::{Fault, Format, Program, Run};

use crate::support::*;

const SEEDS: u64 = 20;

/// A fault's true cost is how much longer the simulation takes with it than with `fixed`.
fn finds(kind: &str, fault: Fault, fixed: Option<Fault>) {
    let session = Session::new();
    for format in [Format::Rocpd, Format::Kineto] {
        let is_found = |&seed: &u64| {
            let (faulty, healthy) = (
                Program::new(seed).with(fault),
                Program { faults: Vec::from_iter(fixed), ..Program::new(seed) },
            );
            let path = session.generate(format, &format!("{format:?}{seed}"), &faulty.run());
            let answer = session.call("profile_diagnose", json!({ "path": path }));
            let steps =
                number(&answer["steps"]["count"]) - number(&answer["steps"]["warm_up_count"]);
            let (first, cost_ns) =
                (&answer["findings"][0], steps * (faulty.step_ns() - healthy.step_ns()));
            let is_found = first["kind"] == kind
                && (number(&first["recoverable_ns"]) - cost_ns).abs() <= 0.1 * cost_ns;
            if !is_found {
                println!("seed {seed}, costing {cost_ns}: {first}");
            }
            is_found
        };
        let found = (0..SEEDS).filter(is_found).count();
        assert!(found >= 19, "{kind} in {format:?}: {found} of {SEEDS}");
    }
}

#[test]
fn finds_data_loading() {
    finds("data_loading", Fault::DataLoading { ns: 4_000_000 }, None);
}

#[test]
fn finds_host_work() {
    finds("host_work", Fault::HostWork { ns: 4_000_000 }, None);
}

#[test]
fn finds_allocation() {
    finds("allocation", Fault::Allocation { ns: 4_000_000 }, None);
}

#[test]
fn finds_syncs() {
    finds("host_sync", Fault::SyncAfterEachLaunch, None);
}

#[test]
fn finds_launch_overhead() {
    let tiny = |as_graph| Fault::TinyKernels { count: 500, as_graph };
    finds("launch_overhead", tiny(false), Some(tiny(true)));
}

#[test]
fn finds_exposed_copies() {
    finds("exposed_copy", Fault::InputCopy { bytes: 100 << 20 }, None);
}

#[test]
fn finds_exposed_communication() {
    finds("exposed_communication", Fault::AllReduce { bytes: 600 << 20 }, None);
}

#[test]
fn a_healthy_program_gets_no_finding() {
    let session = Session::new();
    for (format, seed) in
        (0..SEEDS).flat_map(|seed| [(Format::Rocpd, seed), (Format::Kineto, seed)])
    {
        let answer = session.diagnose(&session.generate(
            format,
            &format!("{format:?}{seed}"),
            &Program::new(seed).run(),
        ));
        assert_eq!(answer["findings"], json!([]), "{format:?} {seed}");
    }
}

#[test]
fn a_plain_kernel_trace_still_gets_an_answer() {
    let session = Session::new();
    let run = (0..50)
        .fold(Run::default(), |run, i| run.kernel("tiny", 1000 + i * 20_000, 3000 + i * 20_000));
    let answer = session.diagnose(&session.rocpd("run.db", &run));
    assert_eq!(answer["findings"][0]["kind"], "launch_overhead");
    assert_contains(text(&answer["findings"][0]["evidence"]), "no API calls");
    assert_eq!(answer["findings"][0]["next_call"]["tool"], "capture_plan");
}

#[test]
fn a_dropped_buffer_is_not_idle_time() {
    let session = Session::new();
    let mut run = Program::new(1).run();
    run.dispatches.drain(200..400);
    let answer = session.diagnose(&session.rocpd("run.db", &run));
    assert_eq!(answer["findings"], json!([]));
    note(&answer, "steps_without_gpu_work");
}

#[test]
fn the_gaps_of_a_counter_run_mean_nothing() {
    let session = Session::new();
    let run = Run::default()
        .kernel("a", 1000, 2000)
        .counter("SQ_WAVES", &[4.0])
        .kernel("a", 9_000_000, 9_001_000)
        .counter("SQ_WAVES", &[4.0]);
    let answer = session.diagnose(&session.rocpd("run.db", &run));
    assert!(answer.get("time").is_none() && !answer["findings"].to_string().contains("idle"));
    note(&answer, "counter_run");
}

#[test]
fn a_host_regression_fails_the_gate_though_kernels_are_unchanged() {
    let session = Session::new();
    let before = session.rocpd("before.db", &Program::new(1).run());
    let after =
        session.rocpd("after.db", &Program::new(1).with(Fault::HostWork { ns: 5_000_000 }).run());
    let answer = session.compare(&before, &after);
    assert_eq!([&answer["verdict"], &answer["step_verdict"]], ["neutral", "regressed"]);
    assert_contains(text(&answer["summary"]), "host_work");
    assert_eq!(run(&["compare", &before, &after, "--gate"]).0, 1);
    assert_eq!(run(&["compare", &after, &before, "--gate"]).0, 0);
}

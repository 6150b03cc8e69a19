use serde_json::json;
use synth::{Fault, Format, Program, Run};

use crate::support::*;

#[test]
fn overlapping_work_is_counted_once() {
    let session = Session::new();
    let run = Run::default()
        .kernel("gemm", 1000, 5000)
        .kernel("ncclDevKernel_Generic", 4000, 7000)
        .on(0, 2);
    let run =
        run.kernel("__amd_rocclr_copyBuffer", 6000, 8000).on(0, 3).kernel("gemm", 9000, 10_000);
    let device = &session.timeline(&session.rocpd("run.db", &run))["devices"][0];
    let parts =
        ["compute_ns", "exposed_comm_ns", "exposed_copy_ns", "idle_ns"].map(|part| &device[part]);
    assert_eq!(parts, [5000, 2000, 1000, 1000]);
}

#[test]
fn waiting_in_a_deep_queue_is_not_launch_overhead() {
    let session = Session::new();
    let run =
        Run::default().kernel("a", 10_000, 500_000).launched_by("hipLaunchKernel", 1000, 2000);
    let run = run.kernel("b", 510_000, 900_000).launched_by("hipLaunchKernel", 3000, 4000).call(
        "hipDeviceSynchronize",
        5000,
        905_000,
    );
    let answer = session.timeline(&session.rocpd("run.db", &run));
    assert_eq!(column(&answer["idle_causes"], "cause"), json!(["queued"]));
}

#[test]
fn a_gap_is_split_among_what_the_host_did() {
    let session = Session::new();
    let run = Run::default().kernel("a", 10_000, 20_000).launched_by("hipLaunchKernel", 1000, 2000);
    let run = run.range("load_batch", 20_000, 3_020_000).call("hipMalloc", 3_020_000, 4_020_000);
    let run =
        run.kernel("b", 4_030_000, 4_040_000).launched_by("hipLaunchKernel", 4_020_000, 4_025_000);
    let causes = &session.timeline(&session.rocpd("run.db", &run))["idle_causes"];
    assert_eq!(column(causes, "name"), json!(["load_batch", "hipMalloc", "hipLaunchKernel"]));
    assert_eq!(column(causes, "cause"), json!(["data_loading", "allocation", "launch_overhead"]));
    assert_eq!(column(causes, "ns"), json!([3_000_000, 1_000_000, 10_000]));
}

#[test]
fn steps_are_found_without_markers() {
    let session = Session::new();
    let program = Program { annotated: false, ..Program::new(3) };
    let steps = &session.timeline(&session.rocpd("run.db", &program.run()))["steps"];
    assert_eq!(steps["source"], "kernel sequence");
    assert_near(&steps["median_ns"], program.step_ns(), 0.02);
}

#[test]
fn zooming_gives_a_step_or_a_window() {
    let session = Session::new();
    let program = Program::new(3).with(Fault::InputCopy { bytes: 1 << 20 });
    let path = session.generate(Format::Kineto, "run.json", &program.run());
    let step = session.call("profile_timeline", json!({ "path": path, "step": 4 }));
    assert_near(&step["devices"][0]["span_ns"], program.step_ns(), 0.05);
    assert_eq!([&step["copies"][0]["count"], &step["copies"][0]["size_bytes"]], [1, 1 << 20]);
    let window = session.call(
        "profile_timeline",
        json!({ "path": path, "window": { "start_ns": 100_000, "end_ns": 350_000 } }),
    );
    assert_eq!(
        [&window["devices"][0]["start_ns"], &window["devices"][0]["span_ns"]],
        [100_000, 250_000]
    );
    assert_contains(
        &session.fails("invalid_argument", "profile_timeline", json!({ "path": path, "step": 99 })),
        "0 to 11",
    );
}

#[test]
fn kernels_group_by_what_launched_them() {
    let session = Session::new();
    let run = Run::default()
        .range("forward", 0, 5000)
        .kernel("Cijk_Alik", 10_000, 13_000)
        .launched_by("hipLaunchKernel", 1000, 2000);
    let path = session.rocpd(
        "run.db",
        &run.kernel("layer_norm_kernel", 14_000, 15_000).launched_by("hipLaunchKernel", 6000, 7000),
    );
    let names = |by: &str| {
        column(
            &session.call("profile_kernels", json!({ "path": path, "group_by": by }))["kernels"],
            "name",
        )
    };
    assert_eq!(names("category"), json!(["gemm", "normalization"]));
    assert_eq!(names("range"), json!(["forward", "(outside any range)"]));
}

#[test]
fn a_gap_can_outlast_the_last_event_of_its_thread() {
    let session = Session::new();
    let run = Run::default().kernel("a", 10_000, 20_000).kernel("b", 930_000, 940_000).launched_by(
        "hipLaunchKernel",
        900_000,
        900_000,
    );
    assert_eq!(
        session.timeline(&session.rocpd("run.db", &run))["idle_causes"][0]["cause"],
        "host_work"
    );
}

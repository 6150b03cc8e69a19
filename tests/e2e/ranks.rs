use serde_json::{Value, json};
use synth::{Fault, Format, Program};

use crate::support::*;

const BYTES: i64 = 64 << 20;

fn job(seed: u64, ranks: u32) -> Program {
    let job = Program {
        ranks,
        max_clock_offset_ns: 50_000_000,
        launches_per_step: 20,
        ..Program::new(seed)
    };
    job.with(Fault::AllReduce { bytes: BYTES })
}

fn write(session: &Session, program: &Program, format: Format) -> String {
    for (rank, run) in program.run_ranks().iter().enumerate() {
        session.generate(
            format,
            &format!("job/rank{rank}.{}", if format == Format::Rocpd { "db" } else { "json" }),
            run,
        );
    }
    session.path("job")
}

fn ranks(program: &Program) -> Value {
    let session = Session::new();
    let answer =
        session.call("profile_ranks", json!({ "path": write(&session, program, Format::Kineto) }));
    assert!(answer.to_string().len() <= 10_000);
    answer
}

fn sizes() -> impl Iterator<Item = u32> {
    [8, 8, 8, 8, 8, 8, 16, 16, 32].into_iter().cycle().take(19).chain([256])
}

fn names_the_rank_and(cause: &str, fault: fn(i64) -> Fault) {
    let is_right = |&(seed, size): &(u64, u32)| {
        let (healthy, rank) = (job(seed, size), (seed as u32 * 7) % size);
        let tenth_ns = Program { ranks: 1, ..healthy.clone() }.step_ns() as i64 / 10;
        let stragglers =
            &ranks(&Program { late_rank: Some((rank, fault(tenth_ns))), ..healthy })["stragglers"];
        column(stragglers, "rank") == json!([rank]) && stragglers[0]["cause"] == cause
    };
    let right = (0..).zip(sizes()).filter(is_right).count();
    assert!(right >= 19, "{cause}: {right} of 20");
}

#[test]
fn names_a_rank_with_slower_kernels() {
    names_the_rank_and("slower_kernels", |_| Fault::SlowerKernels { factor: 1.12 });
}

#[test]
fn names_a_rank_with_more_work() {
    names_the_rank_and("more_work", |ns| Fault::TinyKernels {
        count: ns as usize / 3000,
        as_graph: true,
    });
}

#[test]
fn names_a_rank_that_waits_for_data() {
    names_the_rank_and("data_loading", |ns| Fault::DataLoading { ns });
}

#[test]
fn names_a_rank_whose_host_stalls() {
    names_the_rank_and("host_stall", |ns| Fault::HostWork { ns });
}

#[test]
fn jitter_makes_no_straggler() {
    let noisy = |(seed, size): (u64, u32)| Program {
        jitter: if seed % 2 == 0 { 0.03 } else { 0.2 },
        ..job(seed, size)
    };
    let programs = (100..).zip(sizes().chain([8; 30])).map(noisy);
    assert!(programs.filter(|program| ranks(program)["stragglers"] != json!([])).count() <= 1);
}

#[test]
fn offsets_waiting_and_bandwidth_are_recovered() {
    let program = Program { late_rank: Some((2, Fault::HostWork { ns: 2_000_000 })), ..job(1, 4) };
    let (answer, runs) = (ranks(&program), program.run_ranks());
    for rank in items(&answer["ranks"]).iter().filter(|rank| rank["rank"] != 0) {
        let offset_ns = runs[number(&rank["rank"]) as usize].epoch_ns - runs[0].epoch_ns;
        assert!((number(&rank["clock_offset_ns"]) - offset_ns as f64).abs() < 2000.0);
    }
    let collective = &answer["collectives"][0];
    assert_near(&collective["transfer_ns"], (20_000 + BYTES / 150) as f64, 0.05);
    assert_near(&collective["wait_ns"], 1.5e6, 0.1);
    assert_near(&collective["bus_gb_per_s"], 1.5 * number(&collective["algorithm_gb_per_s"]), 1e-4);
    assert_near(&answer["stragglers"][0]["cost_per_step_ns"], 2e6, 0.1);
}

#[test]
fn a_straggler_leads_the_diagnosis_and_its_time_is_claimed_once() {
    let session = Session::new();
    let program =
        Program { late_rank: Some((3, Fault::DataLoading { ns: 2_000_000 })), ..job(1, 8) };
    let answer = session.diagnose(&write(&session, &program, Format::Rocpd));
    assert_eq!(answer["findings"][0]["kind"], "straggler");
    let claimed_ns: f64 =
        items(&answer["findings"]).iter().map(|finding| number(&finding["recoverable_ns"])).sum();
    assert!(claimed_ns <= number(&answer["time"]["exposed_comm_ns"]));
    note(&session.call("profile_ranks", json!({ "path": session.path("job") })), "no_sizes");
}

#[test]
fn a_thousand_ranks_keep_the_budget() {
    let answer = ranks(&Program { steps: 3, launches_per_step: 2, ..job(1, 1024) });
    assert_eq!([&answer["rank_count"], &answer["omitted"]["count"]], [1024, 1008]);
}

#[test]
fn the_gpus_of_one_process_are_ranks() {
    let mut run = synth::Run::default();
    for (step, gpu) in (0..12).flat_map(|step| (0..4).map(move |gpu| (step, gpu))) {
        let (start_ns, compute_ns) =
            (1000 + step * 1_301_000, if gpu == 2 { 1_200_000 } else { 1_000_000 });
        run = run.kernel("gemm", start_ns, start_ns + compute_ns).on(gpu, 1);
        run = run
            .kernel("ncclDevKernel_Generic", start_ns + compute_ns, start_ns + 1_300_000)
            .on(gpu, 1);
    }
    let session = Session::new();
    let answer = session.call("profile_ranks", json!({ "path": session.rocpd("run.db", &run) }));
    assert_eq!(
        [&answer["stragglers"][0]["rank"], &answer["stragglers"][0]["cause"]],
        [&json!(2), &json!("slower_kernels")]
    );
    note(&answer, "ranks_numbered");
}

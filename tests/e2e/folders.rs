//! Which files make one run.

use serde_json::json;
use synth::Run;
use synth::rocpd::{Patch, write_merged};

use crate::support::*;

fn process(pid: i64, seconds_later: i64, duration_ns: i64) -> Run {
    Run::default()
        .then("k", duration_ns)
        .then("k", duration_ns)
        .on(1, 0)
        .as_process(pid, seconds_later)
}

#[test]
fn a_name_is_summed_over_symbols_gpus_and_processes() {
    let session = Session::new();
    let runs = [process(1, 0, 100), process(2, 0, 30)];
    session.rocpd("run/host/1_results.db", &runs[0]);
    session.rocpd("run/host/2_results.db", &runs[1]);
    session.rocpd("run/host/3_results.db", &Run::default().as_process(3, -60));
    write_merged(session.path("merged.db").as_ref(), &runs, Patch(1)).unwrap();
    for path in ["run", "merged.db"] {
        let answer = session.kernels(&session.path(path));
        assert_eq!(
            [
                &answer["kernels"][0]["calls"],
                &answer["kernels"][0]["total_ns"],
                &answer["device_count"]
            ],
            [4, 260, 2]
        );
    }
    assert_eq!(
        session.kernels(&session.path(""))["kernel_time_ns"],
        260,
        "a merged file repeats its inputs"
    );
}

#[test]
fn two_runs_in_one_folder_are_listed_and_not_added() {
    let session = Session::new();
    session.rocpd("host/1_results.db", &process(1, 0, 100));
    session.rocpd("host/2_results.db", &process(2, 60, 100));
    assert_contains(
        &session.refuses("several_runs", &session.path("")),
        "host/1_results.db, host/2_results.db",
    );
}

#[test]
fn ranks_join_machines_unless_one_repeats() {
    let session = Session::new();
    let rank =
        |rank, machine| Run { rank: Some((rank, 2)), machine, ..process(7, 1000 * machine, 100) };
    session.rocpd("a/7_results.db", &rank(0, 1));
    session.rocpd("b/7_results.db", &rank(1, 2));
    let answer =
        session.call("profile_kernels", json!({ "path": session.path(""), "group_by": "process" }));
    assert_eq!(column(&answer["kernels"], "name"), json!(["rank 0 (pid 7)", "rank 1 (pid 7)"]));
    assert_eq!(answer["device_count"], 4);
    session.rocpd("c/7_results.db", &rank(1, 3));
    assert_contains(&session.refuses("several_runs", &session.path("")), "same rank");
}

#[test]
fn time_is_not_added_across_counter_passes() {
    let session = Session::new();
    let passes = [
        process(1, 0, 100).counter("SQ_WAVES", &[8.0]),
        process(2, 60, 110).counter("TCC_HIT", &[5.0]),
    ];
    session.rocpd("run/pmc_1/host/1_results.db", &passes[0]);
    session.rocpd("run/pmc_2/host/2_results.db", &passes[1]);
    write_merged(session.path("merged.db").as_ref(), &passes, Patch(0)).unwrap();
    for path in [session.path("run"), session.path("merged.db")] {
        let answer = session.kernels(&path);
        assert_eq!(answer["kernel_time_ns"], 200);
        assert_contains(note(&answer, "several_passes"), "ran 2 times");
        assert_eq!(load(&path).counter_passes.len(), 2);
    }
    session.rocpd("run/3_results.db", &process(3, 120, 90));
    assert_eq!(
        session.kernels(&session.path("run"))["kernel_time_ns"],
        180,
        "a plain trace is preferred"
    );
}

#[test]
fn a_package_is_read_through_its_index() {
    let session = Session::new();
    session.rocpd("run.rpdb/1.db", &process(1, 0, 100));
    session.rocpd("run.rpdb/2.db", &process(2, 60, 30));
    let outside = session.rocpd("elsewhere/3.db", &process(3, 0, 7));
    let package = session.path("run.rpdb");
    assert_eq!(session.kernels(&package)["kernel_time_ns"], 260);
    let index = |path: &str, files: &str| {
        format!("rocprofiler-sdk:\n  rocpd:\n    path: {path}\n    files: {files}\n")
    };
    for (files, total_ns) in
        [("1.db", 200), ("'*.db'", 260), ("[2.db, ./2.db, ../else*/3.db]", 74), (&outside, 14)]
    {
        session.write("run.rpdb/index.yaml", index("ignored", files));
        assert_eq!(session.kernels(&package)["kernel_time_ns"], total_ns, "{files}");
    }
    assert_eq!(
        session.kernels(&session.write("loose.yaml", index("elsewhere", "3.db")))["kernel_time_ns"],
        14
    );
    session.write("run.rpdb/index.yaml", index(".", "[1.db, gone.db]"));
    assert_contains(&session.refuses("not_found", &package), "gone.db");
}

#[test]
fn a_broken_process_makes_the_run_incomplete() {
    let session = Session::new();
    for (folder, pid) in [("whole", 1), ("whole", 2), ("cut", 1)] {
        session.rocpd(&format!("{folder}/{pid}_results.db"), &process(pid, 0, 1_000_000));
    }
    session.write("cut/2_results.db", "");
    assert_contains(
        note(&session.kernels(&session.path("cut")), "files_skipped"),
        "2_results.db is empty",
    );
    assert_eq!(
        session.compare(&session.path("whole"), &session.path("cut"))["verdict"],
        "inconclusive"
    );
    assert_eq!(
        session.compare(&session.path("cut"), &session.path("whole"))["verdict"],
        "inconclusive"
    );
}

#[test]
fn a_folder_without_profiles_says_so() {
    let session = Session::new();
    session.write("notes.txt", "nothing");
    session.refuses("no_profile", &session.path(""));
}

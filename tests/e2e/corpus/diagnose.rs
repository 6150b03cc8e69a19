use serde_json::json;

use super::*;
use crate::support::*;

const WORKERS0: &str = "kineto/tb-resnet50-2021-workers0";
const WORKERS4: &str = "kineto/tb-resnet50-2021-workers4";

#[test]
#[ignore = "needs the corpus"]
fn span_and_busy_time_match_the_expected_ones() {
    let session = Session::new();
    let mut checked = 0;
    for row in expected() {
        let path = corpus(&row["path"]);
        session.diagnose(&path);
        let answer = session.timeline(&path);
        // Counter runs have no timeline, and the table has no figure for several GPUs.
        if let ([device], Ok(_)) = (items(&answer["devices"]), row["span_ns"].parse::<f64>()) {
            assert_time(&device["span_ns"], &row["span_ns"], &path);
            assert_time(&device["busy_ns"], &row["busy_ns"], &path);
            checked += 1;
        }
    }
    assert!(checked >= 20, "{checked}");
}

#[test]
#[ignore = "needs the corpus"]
fn a_slow_loader_is_found_and_its_fix_is_seen() {
    let session = Session::new();
    let before = session.diagnose(&corpus(WORKERS0));
    assert_eq!(before["findings"][0]["kind"], "data_loading");
    assert_eq!(before["steps"]["count"], 6);
    assert_near(&before["steps"]["median_ns"], 176e6, 0.05);
    assert_ne!(session.diagnose(&corpus(WORKERS4))["findings"][0]["kind"], "data_loading");

    let comparison = session.compare(&corpus(WORKERS0), &corpus(WORKERS4));
    assert_eq!([&comparison["step_verdict"], &comparison["verdict"]], ["improved", "neutral"]);
    assert_contains(text(&comparison["summary"]), "data_loading");
    assert!(number(&comparison["moved_ns"]) > 30e6);
}

#[test]
#[ignore = "needs the corpus"]
fn a_step_ends_when_its_gpu_work_does() {
    let answer = Session::new().diagnose(&corpus("kineto/mi300-resnet-train"));
    assert_eq!(answer["findings"][0]["kind"], "exposed_communication");
    assert_near(&answer["steps"]["median_ns"], 19e6, 0.03);
}

#[test]
#[ignore = "needs the corpus"]
fn graph_replay_is_not_host_bound_and_keeps_its_kernels() {
    let (session, path) = (Session::new(), corpus("kineto/vllm-decode-graph"));
    let answer = session.diagnose(&path);
    assert!(
        items(&answer["findings"])
            .iter()
            .all(|finding| finding["next_call"]["tool"] == "profile_kernel")
    );
    assert_contains(text(&answer["top_kernels"][0]["name"]), "_matmul_ogs");
    let by_operator =
        session.call("profile_kernels", json!({ "path": path, "group_by": "operator" }));
    assert_eq!(by_operator["kernels"][0]["name"], answer["top_kernels"][0]["name"]);
}

#[test]
#[ignore = "needs the corpus"]
fn many_launches_syncs_and_small_copies_are_blamed() {
    let answer = Session::new().diagnose(&corpus("nsys/balinski-many-launches"));
    assert_eq!(
        column(&answer["findings"], "kind"),
        json!(["host_sync", "launch_overhead", "exposed_copy"])
    );
    assert_contains(text(&answer["findings"][2]["advice"]), "tiny");
}

#[test]
#[ignore = "needs the corpus"]
fn the_time_split_agrees_with_tracelens() {
    let session = Session::new();
    for case in [
        "mi210-gpu-only",
        "normalization-layers",
        "sglang-qwen3-prefilldecode",
        "vllm-decode-graph",
    ] {
        let timeline = session.timeline(&corpus(&format!("kineto/{case}")));
        let ours = &timeline["devices"][0];
        let rows = report(&format!("kineto/{case}/reference/gpu_timeline.csv"));
        // The first row of a type is the whole trace's; a second one is of recomputation alone.
        let theirs = |kind: &str| {
            rows.iter().find(|row| row["type"] == kind).unwrap()["time ms"].parse::<f64>().unwrap()
                * 1e6
        };
        let agrees = |ours: f64, theirs: f64| {
            assert!(
                (ours - theirs).abs() <= 1e-3 * theirs.max(1e6),
                "{case}: {ours} against {theirs}"
            )
        };
        agrees(number(&ours["span_ns"]), theirs("total_time"));
        agrees(number(&ours["idle_ns"]), theirs("idle_time"));
        agrees(number(&ours["exposed_comm_ns"]), theirs("exposed_comm_time"));
        // TraceLens counts the runtime's copy kernels as computation, and fills as idle time.
        let sql = "SELECT total(duration_ns) FROM copies WHERE direction = 'memset'";
        let fills = session.call(
            "profile_query",
            json!({ "path": corpus(&format!("kineto/{case}")), "sql": sql }),
        );
        let rest_ns = number(&ours["compute_ns"]) + number(&ours["exposed_copy_ns"])
            - number(&fills["rows"][0][0]);
        agrees(rest_ns, theirs("computation_time") + theirs("exposed_memcpy_time"));
    }
}

/// TraceLens drops the kernels whose launches came before the trace, which leaves our steady steps.
/// It also reports recomputation apart, and so counts communication behind it as exposed.
#[test]
#[ignore = "needs the corpus"]
fn the_steady_steps_agree_with_tracelens_where_it_drops_unlinked_kernels() {
    let time = &Session::new().diagnose(&corpus("kineto/mi300-resnet-train"))["time"];
    let rows = report("kineto/mi300-resnet-train/reference/gpu_timeline.csv");
    let theirs = |kind: &str| {
        Vec::from_iter(
            rows.iter()
                .filter(|row| row["type"] == kind)
                .map(|row| row["time ms"].parse::<f64>().unwrap() * 1e6),
        )
    };
    let (compute, exposed_ns) = (theirs("computation_time"), theirs("exposed_comm_time")[0]);
    assert_near(&time["span_ns"], theirs("total_time")[0], 0.001);
    assert_near(&time["compute_ns"], compute[0] + compute[1], 0.02);
    assert!((exposed_ns - compute[1]..=exposed_ns).contains(&number(&time["exposed_comm_ns"])));
}

#[test]
#[ignore = "needs the corpus"]
fn operator_totals_agree_with_tracelens() {
    let session = Session::new();
    // The other references merge a graph's kernels with operators from a separate capture.
    for case in ["mi300-resnet-train", "normalization-layers", "sglang-qwen3-prefilldecode"] {
        let path = corpus(&format!("kineto/{case}"));
        let mut theirs: HashMap<String, f64> = HashMap::new();
        for row in report(&format!("kineto/{case}/reference/ops_summary.csv")) {
            *theirs.entry(row["name"].clone()).or_default() +=
                row["total_direct_kernel_time_ms"].parse::<f64>().unwrap() * 1e6;
        }
        let ours = session
            .call("profile_kernels", json!({ "path": path, "group_by": "operator", "limit": 8 }));
        // TraceLens adds an operator's copies to its kernels, and leaves out collectives.
        let sql =
            "SELECT operator, sum(duration_ns) FROM copies WHERE direction != 'memset' GROUP BY 1";
        let copies = session.call("profile_query", json!({ "path": path, "sql": sql }));
        let mut checked = 0;
        for group in
            items(&ours["kernels"]).iter().filter(|group| theirs.contains_key(text(&group["name"])))
        {
            let copied_ns = items(&copies["rows"])
                .iter()
                .find(|row| row[0] == group["name"])
                .map_or(0.0, |row| number(&row[1]));
            let (ours, theirs) =
                (number(&group["total_ns"]) + copied_ns, theirs[text(&group["name"])]);
            assert!(
                (ours - theirs).abs() <= 0.01 * theirs,
                "{case} {}: {ours} against {theirs}",
                group["name"]
            );
            checked += 1;
        }
        assert!(checked >= 5, "{case}: {checked}");
    }
}

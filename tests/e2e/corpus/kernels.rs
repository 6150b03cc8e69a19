use serde_json::json;

use super::*;
use crate::support::*;

#[test]
#[ignore = "needs the corpus"]
fn kernel_figures_match_the_expected_ones() {
    let session = Session::new();
    let rows: Vec<_> =
        expected().into_iter().filter(|row| row["path"].starts_with("rocpd/")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let path = corpus(&row["path"]);
        let answer = session.kernels(&path);
        let top = &answer["kernels"][0];
        let counts = [&answer["dispatches"], &answer["device_count"], &top["calls"]]
            .map(ToString::to_string);
        assert_eq!(
            counts.each_ref(),
            [&row["dispatches"], &row["devices"], &row["top_calls"]],
            "{path}"
        );
        assert_time(&answer["kernel_time_ns"], &row["kernel_time_ns"], &path);
        assert_time(&top["total_ns"], &row["top_total_ns"], &path);
        let named = session.call("profile_kernels", json!({ "path": path, "filter": top["id"] }));
        assert!(
            text(&named["kernels"][0]["full_name"]).starts_with(&row["top_name_starts"]),
            "{path}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_rocpd_dispatch_is_linked_to_its_call() {
    let profile = load(&corpus("rocpd/mi300x-bmm-after-1126"));
    let links = model::Links::new(&profile);
    for dispatch in &profile.dispatches {
        let call = links.launching_call(&profile, dispatch.stream, dispatch.correlation).unwrap();
        let expected = if profile.name_of(dispatch.kernel).contains("fillBuffer") {
            "hipMemset"
        } else {
            "hipLaunchKernel"
        };
        assert_eq!(&profile.names[profile.host_events[model::Id::index(call)].name], expected);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_folder_of_cases_is_refused_with_their_names() {
    assert_contains(
        &Session::new().refuses("several_runs", &corpus("rocpd")),
        "mi300x-bmm-aa-run2/171_results.db",
    );
}

//! `--root`, and files that are not regular.

#![cfg(unix)]

use std::os::unix::fs::symlink;

use serde_json::json;
use synth::Run;

use crate::support::*;

#[test]
fn nothing_outside_a_root_can_be_read_or_probed() {
    let files = Session::new();
    let run = Run::default().then("k", 100);
    let inside = files.rocpd("root/run.db", &run);
    files.rocpd("root2/there/secret.db", &run);
    let session = Session::with(&["--root", &files.path("root")]);
    assert_eq!(session.kernels(&inside)["dispatches"], 1);
    session.refuses("not_found", &files.path("root/missing.db"));

    let errors = ["there", "never"].map(|folder| {
        let target = files.path(&format!("root2/{folder}/secret.db"));
        symlink(&target, files.path(&format!("root/{folder}.db"))).unwrap();
        symlink(files.path(&format!("root2/{folder}")), files.path(&format!("root/{folder}")))
            .unwrap();
        let package = |name: &str, entry: &str| {
            files.write(
                &format!("root/{folder}-{name}.rpdb/index.yaml"),
                format!("rocprofiler-sdk: {{rocpd: {{files: '{entry}'}}}}"),
            );
            files.path(&format!("root/{folder}-{name}.rpdb"))
        };
        let paths = [
            target.clone(),
            files.path(&format!("root/../root2/{folder}/secret.db")),
            files.path(&format!("root2/{folder}/../../root/run.db")),
            files.path(&format!("root/{folder}.db")),
            files.path(&format!("root/{folder}/secret.db")),
            package("absolute", &target),
            package("glob", &format!("../../root2/{folder}/*.db")),
            package("wide", &format!("../../*/{folder}/secret.db")),
        ];
        paths.map(|path| session.refuses("outside_roots", &path).replace(folder, ""))
    });
    assert_eq!(errors[0], errors[1]);

    let listed = session.call("profile_list", json!({}));
    assert_eq!(column(&listed["profiles"], "path"), json!(["./run.db"]));
    assert_contains(note(&listed, "paths_skipped"), "4 link(s)");
    session.fails("outside_roots", "profile_list", json!({ "path": files.path("") }));
    session.fails(
        "outside_roots",
        "rrperf_compare",
        json!({ "directories": [files.path("root2"), files.path("root2")] }),
    );
}

#[test]
fn links_between_roots_and_to_a_root_work() {
    let files = Session::new();
    let target = files.rocpd("b/run.db", &Run::default().then("k", 100));
    std::fs::create_dir(files.path("a")).unwrap();
    symlink(target, files.path("a/link.db")).unwrap();
    symlink(files.path("a"), files.path("alias")).unwrap();
    let session = Session::with(&["--root", &files.path("alias"), "--root", &files.path("b")]);
    for path in [files.path("alias/link.db"), files.path("a"), "link.db".into()] {
        assert_eq!(session.kernels(&path)["dispatches"], 1);
    }
    assert_eq!(run(&["serve", "--root", &files.path("missing")]).0, 2);
}

#[test]
fn pipes_and_devices_are_refused_without_blocking() {
    let session = Session::new();
    let path = session.rocpd("run.db", &Run::default().then("k", 100));
    for name in ["pipe.db", "run.db-journal", "index.yaml"] {
        assert!(
            std::process::Command::new("mkfifo")
                .arg(session.path(name))
                .status()
                .unwrap()
                .success()
        );
    }
    session.refuses("not_a_file", &session.path("pipe.db"));
    session.refuses("not_a_file", "/dev/zero");
    assert_eq!(session.kernels(&session.path("")), session.kernels(&path));
}

use std::process::Command;

use serde_json::json;

use crate::support::*;

/// Compiles our kernels, and returns the output's path and that of the compiler's remarks.
fn compile(session: &Session, target: &str, flag: &str) -> (String, String) {
    let output = session.path(&format!("{target}{flag}"));
    let clang = std::env::var("RIDGELINE_CLANG").unwrap_or("clang".into());
    let result = Command::new(clang)
        .args([
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-O3",
            "-Rpass-analysis=kernel-resource-usage",
        ])
        .args([&format!("-mcpu={target}"), flag, "tests/data/kernels.cl", "-o", &output])
        .output()
        .unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    (output, session.write("remarks.txt", result.stderr))
}

#[test]
#[ignore = "needs clang"]
fn occupancy_equals_what_the_compiler_prints() {
    let session = Session::new();
    let mut seen = std::collections::BTreeSet::new();
    for target in ["gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        for flag in ["-c", "-S"] {
            let (output, remarks) = compile(&session, target, flag);
            let ours = session.call("kernel_resources", json!({ "path": output }));
            let printed =
                session.call("kernel_resources", json!({ "path": remarks, "gpu": target }));
            assert_eq!(items(&ours["kernels"]).len(), 9);
            for kernel in items(&ours["kernels"]) {
                let remark = row(&printed["kernels"], "name", text(&kernel["name"]));
                assert_eq!(
                    kernel["occupancy"]["compiler_waves_per_simd"],
                    remark["printed_waves_per_simd"],
                    "{target} {kernel}"
                );
                for field in ["vgprs", "sgprs", "vgpr_spills", "lds_bytes", "scratch_bytes"] {
                    assert_eq!(kernel[field], remark[field], "{target} {field} {kernel}");
                }
                seen.insert(remark["printed_waves_per_simd"].to_string());
            }
            assert!(number(&row(&ours["kernels"], "name", "spilling")["vgpr_spills"]) > 0.0);
        }
    }
    assert!(seen.len() >= 7, "{seen:?}");
}

#[test]
#[ignore = "needs clang"]
fn code_objects_are_found_inside_a_larger_file() {
    let session = Session::new();
    let object = |target| std::fs::read(compile(&session, target, "-c").0).unwrap();
    let bundle = session.write(
        "bundle",
        [b"__CLANG_OFFLOAD_BUNDLE__\0".to_vec(), object("gfx90a"), object("gfx942")].concat(),
    );
    let answer = session.call(
        "kernel_resources",
        json!({ "path": bundle, "gpu": "MI300X", "filter": "large_tile" }),
    );
    assert_eq!(column(&answer["kernels"], "target"), json!(["gfx942"]));
    assert_eq!(answer["kernels"][0]["occupancy"]["limiters"], json!(["lds"]));
}

#[test]
fn figures_give_the_limiter_and_the_next_step() {
    let session = Session::new();
    let of =
        |arguments| session.call("kernel_resources", arguments)["kernels"][0]["occupancy"].clone();
    let occupancy = of(json!({ "gpu": "gfx942", "vgprs": 36, "agprs": 32 }));
    assert_eq!(occupancy["limiters"], json!(["vgprs"]));
    assert_eq!(
        [&occupancy["waves_per_simd"], &occupancy["next_step"]["max_vgprs"]].map(number),
        [7.0, 64.0]
    );
    for (arguments, waves) in [
        (json!({ "gpu": "gfx942", "vgprs": 206, "agprs": 256 }), 1),
        (json!({ "gpu": "gfx908", "vgprs": 36, "agprs": 64 }), 4),
        (json!({ "gpu": "gfx942", "vgprs": 8, "sgprs": 106 }), 7),
        (json!({ "gpu": "gfx950", "vgprs": 8, "lds_bytes": 32768 }), 5),
        (json!({ "gpu": "gfx908", "vgprs": 8, "workgroup_size": 128 }), 8),
        (json!({ "gpu": "gfx1030", "vgprs": 97 }), 9),
    ] {
        assert_eq!(of(arguments.clone())["compiler_waves_per_simd"], waves, "{arguments}");
    }
    session.fails("invalid_argument", "kernel_resources", json!({ "vgprs": 8 }));
    let error = session.fails(
        "unsupported_format",
        "kernel_resources",
        json!({ "path": session.write("a.txt", "generated-secret") }),
    );
    assert_contains(&error, "--save-temps");
}

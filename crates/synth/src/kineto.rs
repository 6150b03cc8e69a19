//! Writes PyTorch profiler traces in Kineto's own layout: host events first, then GPU events.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::{Run, create_text};

pub fn write(path: &Path, run: &Run) -> Result<()> {
    let out = &mut create_text(path)?;
    let device = |id| json!({ "id": id, "name": run.gpu_product, "computeMajor": 9, "computeMinor": 4, "warpSize": 64, "numSms": 304 });
    let devices: Vec<_> = (0..run.gpu_count()).map(device).collect();
    write!(
        out,
        "\n{{\n  \"schemaVersion\": 1,\n  \"generated_by\": \"Ridgeline's synth\",\n  \"deviceProperties\": {},\n",
        json!(devices)
    )?;
    if let Some((rank, world_size)) = run.rank {
        writeln!(
            out,
            "  \"distributedInfo\": {},",
            json!({ "backend": "nccl", "rank": rank, "world_size": world_size })
        )?;
    }
    write!(out, "  \"traceEvents\": [")?;

    let pid = run.pid;
    let microseconds = |ns: i64| {
        format!("{}{}.{:03}", if ns < 0 { "-" } else { "" }, ns.abs() / 1000, ns.abs() % 1000)
    };
    let event = |out: &mut dyn Write,
                 category: &str,
                 name: &str,
                 (pid, tid): (i64, i64),
                 (start_ns, end_ns): (i64, i64),
                 arguments: &str| {
        write!(
            out,
            "\n  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": {}, \"pid\": {pid}, \"tid\": {tid},\n    \
             \"ts\": {}, \"dur\": {},\n    \"args\": {{\n      {arguments}\n    }}\n  }},",
            json!(name),
            microseconds(run.epoch_ns + start_ns),
            microseconds(end_ns - start_ns),
        )
    };
    let flow = |out: &mut dyn Write, phase: &str, id: i64, (pid, tid): (i64, i64), at_ns: i64| {
        let ts = microseconds(run.epoch_ns + at_ns);
        write!(
            out,
            "\n  {{\n    \"ph\": \"{phase}\", \"id\": {id}, \"pid\": {pid}, \"tid\": {tid}, \"ts\": {ts},\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"\n  }},"
        )
    };

    for (index, range) in run.ranges.iter().enumerate() {
        let (category, inputs) = match (range.is_operator, &*range.name) {
            (true, "aten::mm") => (
                "cpu_op",
                r#", "Input type": ["c10::BFloat16", "c10::BFloat16"], "Input Dims": [[4096, 4096], [4096, 2048]]"#,
            ),
            (true, _) => {
                ("cpu_op", r#", "Input type": ["c10::BFloat16"], "Input Dims": [[4096, 2048]]"#)
            }
            (false, _) => ("user_annotation", ""),
        };
        let arguments = format!(
            "\"External id\": {index}, \"Record function id\": 0{inputs}, \"Ev Idx\": {index}"
        );
        event(out, category, &range.name, (pid, pid), (range.start_ns, range.end_ns), &arguments)?;
    }
    for call in &run.calls {
        let arguments = format!("\"cid\": 107, \"correlation\": {}", call.correlation);
        event(
            out,
            "cuda_runtime",
            call.name,
            (pid, pid),
            (call.start_ns, call.end_ns),
            &arguments,
        )?;
        flow(out, "s", call.correlation, (pid, pid), call.start_ns)?;
    }
    for d in &run.dispatches {
        let kernel = &run.kernels[d.kernel];
        let mut arguments = format!(
            "\"device\": {}, \"stream\": {}, \"correlation\": {}, \"kind\": \"Dispatch Kernel\", \"shared memory\": {}, \"grid\": {:?}, \"block\": {:?}",
            d.gpu,
            d.stream,
            d.correlation,
            kernel.lds_bytes,
            kernel.workgroups,
            kernel.workgroup_size
        );
        if let Some((bytes, (_, ranks))) = kernel.collective_bytes.zip(run.rank.or(Some((0, 8)))) {
            let count = bytes / 4;
            arguments += &format!(
                ", \"Collective name\": \"allreduce\", \"In msg nelems\": {count}, \"Out msg nelems\": {count}, \
                 \"Group size\": {ranks}, \"dtype\": \"Float\", \"Process Group Name\": \"0\""
            );
        }
        event(out, "kernel", &kernel.name, (d.gpu, d.stream), (d.start_ns, d.end_ns), &arguments)?;
        flow(out, "f", d.correlation, (d.gpu, d.stream), d.start_ns)?;
    }
    for copy in &run.copies {
        let host = if copy.pageable { "Pageable" } else { "Pinned" };
        let name = if copy.to_device {
            format!("Memcpy HtoD ({host} -> Device)")
        } else {
            format!("Memcpy DtoH (Device -> {host})")
        };
        let arguments = format!(
            "\"device\": 0, \"stream\": {}, \"correlation\": {}, \"bytes\": {}",
            copy.stream, copy.correlation, copy.bytes
        );
        event(
            out,
            "gpu_memcpy",
            &name,
            (0, copy.stream),
            (copy.start_ns, copy.end_ns),
            &arguments,
        )?;
    }
    write!(
        out,
        "\n  {{\n    \"name\": \"Record Window End\", \"ph\": \"i\", \"s\": \"g\", \"pid\": \"\", \"tid\": \"\", \"ts\": 0\n  }}\n  ],\n  \"traceName\": \"generated\"\n}}"
    )?;
    Ok(out.flush()?)
}

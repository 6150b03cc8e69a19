//! Writes rocprofv3's CSV and JSON output, as of ROCm 7.0.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Dispatch, Run, create_text};

const FIRST_GPU_AGENT: i64 = 2;

/// Writes `<pid>_kernel_trace.csv` and its companions into `folder`. Like rocprofv3, it does not
/// escape the quotes in names.
pub fn write_csv(folder: &Path, run: &Run) -> Result<()> {
    let Run { pid, epoch_ns, .. } = *run;
    let table = |kind: &str, header: &str, rows: &mut dyn Iterator<Item = String>| -> Result<()> {
        let Some(first) = rows.next() else { return Ok(()) };
        let mut out = create_text(&folder.join(format!("{pid}_{kind}.csv")))?;
        writeln!(out, "\"{}\"", header.replace(' ', "\",\""))?;
        std::iter::once(first).chain(rows).try_for_each(|row| writeln!(out, "{row}"))?;
        Ok(out.flush()?)
    };
    let span =
        |start_ns: i64, end_ns: i64| format!("{},{}", epoch_ns + start_ns, epoch_ns + end_ns);
    let resources = |d: &Dispatch| {
        let k = &run.kernels[d.kernel];
        format!("{},{},{},{},{}", k.lds_bytes, k.scratch_bytes, k.vgprs, k.agprs, k.sgprs)
    };
    let resource_columns = "LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count";

    let cpus =
        (0..FIRST_GPU_AGENT).map(|id| format!("{id},{id},\"CPU\",0,1,64,3300,\"cpu\",\"cpu\""));
    let gpus = (FIRST_GPU_AGENT..FIRST_GPU_AGENT + run.gpu_count())
        .map(|id| format!("{id},{id},\"GPU\",64,8,304,2100,\"gfx942\",\"{}\"", run.gpu_product));
    let header = "Node_Id Logical_Node_Id Agent_Type Wave_Front_Size Num_Xcc Cu_Count Max_Engine_Clk_Fcompute Name Product_Name";
    table("agent_info", header, &mut cpus.chain(gpus))?;

    let header = format!(
        "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id Start_Timestamp End_Timestamp \
         {resource_columns} Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z"
    );
    table("kernel_trace", &header, &mut run.dispatches.iter().zip(1..).map(|(d, id)| {
        let kernel = &run.kernels[d.kernel];
        let ([x, y, z], [gx, gy, gz]) = (kernel.workgroup_size, kernel.grid());
        format!(
            "\"KERNEL_DISPATCH\",\"Agent {}\",1,{},{pid},{id},{},\"{}\",{},{},{},{x},{y},{z},{gx},{gy},{gz}",
            FIRST_GPU_AGENT + d.gpu, d.stream, d.kernel, kernel.name, d.correlation, span(d.start_ns, d.end_ns), resources(d)
        )
    }))?;

    let header = format!(
        "Dispatch_Id Agent_Id Grid_Size Kernel_Name Workgroup_Size {resource_columns} Counter_Name Counter_Value Start_Timestamp End_Timestamp"
    );
    table(
        "counter_collection",
        &header,
        &mut run.counters.iter().map(|counter| {
            let d = &run.dispatches[counter.dispatch];
            let kernel = &run.kernels[d.kernel];
            let [grid, workgroup] =
                [kernel.grid(), kernel.workgroup_size].map(|axes| axes.iter().product::<i64>());
            format!(
                "{},\"Agent {}\",{grid},\"{}\",{workgroup},{},\"{}\",{:.6},{}",
                counter.dispatch + 1,
                FIRST_GPU_AGENT + d.gpu,
                kernel.name,
                resources(d),
                counter.name,
                counter.instances.iter().sum::<f64>(),
                span(d.start_ns, d.end_ns)
            )
        }),
    )?;

    let header =
        "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
    table(
        "hip_api_trace",
        header,
        &mut run.calls.iter().map(|call| {
            format!(
                "\"HIP_RUNTIME_API_EXT\",\"{}\",{pid},{pid},{},{}",
                call.name,
                call.correlation,
                span(call.start_ns, call.end_ns)
            )
        }),
    )?;
    table(
        "marker_api_trace",
        header,
        &mut run.ranges.iter().map(|range| {
            format!(
                "\"MARKER_CORE_RANGE_API\",\"{}\",{pid},{pid},0,{}",
                range.name,
                span(range.start_ns, range.end_ns)
            )
        }),
    )?;
    let header = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp";
    table(
        "memory_copy_trace",
        header,
        &mut run.copies.iter().map(|copy| {
            let (direction, source, target) = copy.rocm_direction(FIRST_GPU_AGENT);
            format!(
                "\"MEMORY_COPY\",\"{direction}\",{},\"Agent {source}\",\"Agent {target}\",{},{}",
                copy.stream,
                copy.correlation,
                span(copy.start_ns, copy.end_ns)
            )
        }),
    )?;
    let header = "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp End_Timestamp";
    table("memory_allocation_trace", header, &mut run.allocations.iter().map(|a| {
        let (operation, agent) = if a.bytes > 0 { ("ALLOCATE", "Agent 2") } else { ("FREE", "") };
        format!("\"MEMORY_ALLOCATION\",\"MEMORY_ALLOCATION_{operation}\",\"{agent}\",{},\"{:#018x}\",0,{}", a.bytes, a.address, span(a.time_ns, a.time_ns))
    }))
}

pub fn write_json(path: &Path, run: &Run) -> Result<()> {
    let out = &mut create_text(path)?;
    let Run { pid, epoch_ns, .. } = *run;
    let handle = |id: i64| json!({ "handle": id });
    let agent = |number: i64| handle(37_000 + number);
    let record = |kind: usize, operation: usize, correlation: i64, start_ns: i64, end_ns: i64| {
        json!({
            "size": 184, "kind": kind, "operation": operation, "thread_id": pid,
            "correlation_id": { "internal": correlation, "external": 0 },
            "start_timestamp": epoch_ns + start_ns, "end_timestamp": epoch_ns + end_ns,
        })
    };
    let with = |mut record: Value, fields: Value| {
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| record[key] = value.clone());
        record
    };
    let dispatch = |d: &Dispatch| {
        let kernel = &run.kernels[d.kernel];
        let axes = |[x, y, z]: [i64; 3]| json!({ "x": x, "y": y, "z": z });
        let info = json!({
            "agent_id": agent(FIRST_GPU_AGENT + d.gpu), "queue_id": handle(16), "kernel_id": d.kernel + 1,
            "private_segment_size": kernel.scratch_bytes, "group_segment_size": kernel.lds_bytes,
            "workgroup_size": axes(kernel.workgroup_size), "grid_size": axes(kernel.grid()),
        });
        with(
            record(4, 2, d.correlation, d.start_ns, d.end_ns),
            json!({ "dispatch_info": info, "stream_id": handle(d.stream) }),
        )
    };
    let distinct = |names: &mut dyn Iterator<Item = &str>| -> Vec<String> {
        names.collect::<std::collections::BTreeSet<_>>().into_iter().map(String::from).collect()
    };
    let (calls, counters) = (
        distinct(&mut run.calls.iter().map(|c| c.name)),
        distinct(&mut run.counters.iter().map(|c| &*c.name)),
    );
    let position =
        |names: &[String], name: &str| names.iter().position(|known| known == name).unwrap_or(0);
    let marker_id = |index: usize| (1 << 30) + index as i64;

    let agents = (0..FIRST_GPU_AGENT + run.gpu_count()).map(|number| match number < FIRST_GPU_AGENT {
        true => json!({ "id": agent(number), "type": 1, "name": "cpu" }),
        false => json!({ "id": agent(number), "type": 2, "name": "gfx942", "product_name": run.gpu_product, "cu_count": 304, "num_xcc": 8, "wave_front_size": 64 }),
    });
    let symbols = run.kernels.iter().zip(1..).map(|(k, id)| {
        json!({ "kernel_id": id, "formatted_kernel_name": k.name, "sgpr_count": k.sgprs, "arch_vgpr_count": k.vgprs, "accum_vgpr_count": k.agprs })
    });
    let counted = run.counters.chunk_by(|a, b| a.dispatch == b.dispatch).map(|values| {
        let instances = values.iter().flat_map(|c| c.instances.iter().map(|value| (position(&counters, &c.name), value)));
        let records: Vec<Value> = instances.map(|(id, value)| json!({ "counter_id": { "handle": id }, "value": value })).collect();
        json!({ "dispatch_data": dispatch(&run.dispatches[values[0].dispatch]), "records": records })
    });
    let directions = ["MEMORY_COPY_DEVICE_TO_HOST", "MEMORY_COPY_HOST_TO_DEVICE"];
    let head = json!({
        "metadata": { "node": { "hash": run.machine }, "pid": pid, "init_time": epoch_ns - 1, "fini_time": epoch_ns + run.end_ns() + 1, "command": ["generated by Ridgeline's synth"] },
        "agents": Vec::from_iter(agents),
        "counters": Vec::from_iter(counters.iter().enumerate().map(|(id, name)| json!({ "id": { "handle": id }, "name": name }))),
        "strings": {
            "buffer_records": [
                { "kind": "HIP_RUNTIME_API_EXT", "operations": calls },
                { "kind": "MARKER_CORE_RANGE_API", "operations": ["roctxThreadRangeA"] },
                { "kind": "MEMORY_COPY", "operations": directions },
                { "kind": "MEMORY_ALLOCATION", "operations": ["MEMORY_ALLOCATION_FREE", "MEMORY_ALLOCATION_ALLOCATE"] },
            ],
            "marker_api": Vec::from_iter(run.ranges.iter().enumerate().map(|(at, range)| json!({ "key": marker_id(at), "value": range.name }))),
        },
        "kernel_symbols": Vec::from_iter(symbols),
        "callback_records": { "counter_collection": Vec::from_iter(counted) },
    })
    .to_string();
    write!(out, "{{\"rocprofiler-sdk-tool\":[{},\"buffer_records\":{{", &head[..head.len() - 1])?;

    let mut list = |name: &str, records: &mut dyn Iterator<Item = Value>| -> Result<()> {
        write!(out, "\"{name}\":[")?;
        records.enumerate().try_for_each(|(at, record)| {
            write!(out, "{}{record}", if at > 0 { "," } else { "" })
        })?;
        Ok(write!(out, "],")?)
    };
    list("kernel_dispatch", &mut run.dispatches.iter().map(dispatch))?;
    let arguments = json!({ "args": [{ "type": "size_t", "name": "a", "value": "0" }, { "type": "size_t", "name": "b", "value": "0" }] });
    list(
        "hip_api",
        &mut run.calls.iter().map(|c| {
            with(
                record(0, position(&calls, c.name), c.correlation, c.start_ns, c.end_ns),
                arguments.clone(),
            )
        }),
    )?;
    list(
        "marker_api",
        &mut run
            .ranges
            .iter()
            .enumerate()
            .map(|(at, range)| record(1, 0, marker_id(at), range.start_ns, range.end_ns)),
    )?;
    list("memory_copy", &mut run.copies.iter().map(|copy| {
        let (_, source, target) = copy.rocm_direction(FIRST_GPU_AGENT);
        let fields = json!({ "src_agent_id": agent(source), "dst_agent_id": agent(target), "bytes": copy.bytes, "stream_id": handle(copy.stream) });
        with(record(2, copy.to_device.into(), copy.correlation, copy.start_ns, copy.end_ns), fields)
    }))?;
    list("memory_allocation", &mut run.allocations.iter().map(|a| {
        let fields = json!({ "agent_id": agent(FIRST_GPU_AGENT), "address": handle(a.address), "allocation_size": a.bytes });
        with(record(3, (a.bytes > 0).into(), 0, a.time_ns, a.time_ns), fields)
    }))?;
    write!(out, "\"scratch_memory\":[]}}}}]}}")?;
    Ok(out.flush()?)
}

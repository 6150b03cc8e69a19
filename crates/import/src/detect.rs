//! Tells what a file is from its content.

use std::io::Read;

use memchr::memmem;

use crate::sqlite::{self, Database};
use crate::{
    ImportError, InputFile, Result, Watch, csv, nsight, rocpd, rocprof_json, rocprof_v1, rpd, text,
};

pub(crate) const READABLE: &str = "rocprofv3 databases, CSV and JSON, PyTorch profiler traces, \
    rocprof-compute workloads, rocprof v1 and v2 results, RPD, and Nsight Systems SQLite exports";

/// Holds the widest header, which has thousands of counters.
const HEAD_BYTES: u64 = 256 << 10;
/// Enough to tell the formats with a signature.
const SIGNATURE_BYTES: u64 = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Rocpd,
    RocprofJson,
    Kineto,
    Nsight,
    Rpd,
    RocprofV1Database,
    Table(csv::Header),
    Rocminfo,
}

pub(crate) fn detect(file: &InputFile) -> Result<Kind> {
    let watch = Watch::default();
    let mut stream = text::open_text(file, &watch)?;
    let mut head = Vec::new();
    let read = (&mut stream).take(SIGNATURE_BYTES).read_to_end(&mut head);
    if head.trim_ascii().is_empty() && head.len() < SIGNATURE_BYTES as usize {
        read.map_err(|error| file.io_error(&error))?;
        return Err(ImportError::Empty { path: file.label() });
    }
    if head.starts_with(sqlite::MAGIC) {
        return database(file, &watch);
    }
    if let Some(unsupported) = unsupported(file, &head) {
        return Err(unsupported);
    }
    if head.contains(&0) {
        return Err(foreign(file, "a binary file, or UTF-16 without a byte-order mark"));
    }
    // What could not be read here is reported by the importer, which can use what came before.
    let _ = stream.take(HEAD_BYTES).read_to_end(&mut head);
    if let Some(b'{' | b'[') = head.trim_ascii_start().first() {
        return json(file, &head);
    }
    if let Some(header) = csv::recognize(file, &head) {
        return Ok(Kind::Table(header));
    }
    if memmem::find(&head, b"\nHSA Agents").is_some() {
        return Ok(Kind::Rocminfo);
    }
    Err(foreign(file, "a text file without the header row of a known table"))
}

fn database(file: &InputFile, watch: &Watch) -> Result<Kind> {
    let database = Database::open(file, watch)?;
    let is_own = |name: &str| name.starts_with("rocpd_") || name.starts_with("sqlite_");
    match () {
        () if rocpd::recognizes(&database) => Ok(Kind::Rocpd),
        () if rpd::recognizes(&database) => Ok(Kind::Rpd),
        () if nsight::recognizes(&database) => Ok(Kind::Nsight),
        () if rocprof_v1::recognizes(&database) => Ok(Kind::RocprofV1Database),
        () if database.table_names().all(is_own) => Err(ImportError::Unfinished {
            path: file.label(),
            detail: "it is a database without a table of kernel dispatches. Let the program end normally and record again".into(),
        }),
        () => Err(foreign(file, "an SQLite database of another kind")),
    }
}

fn json(file: &InputFile, head: &[u8]) -> Result<Kind> {
    let has = |needles: &[&str]| {
        needles.iter().any(|needle| memmem::find(head, needle.as_bytes()).is_some())
    };
    let kineto_words = [
        "\"deviceProperties\"",
        "\"distributedInfo\"",
        "\"cpu_op\"",
        "\"cuda_runtime\"",
        "\"kernel\"",
        "\"Kernel\"",
        "\"Operator\"",
    ];
    let is_chrome_trace = has(&["\"traceEvents\"", "\"ph\""]);
    match () {
        () if has(&[rocprof_json::ROOT_KEY]) => Ok(Kind::RocprofJson),
        () if has(&["\"schemaVersion\""]) && (is_chrome_trace || has(&kineto_words)) => {
            Ok(Kind::Kineto)
        }
        () if is_chrome_trace && has(&kineto_words) => Ok(Kind::Kineto),
        () if has(&["\"traceEvents\""]) && !has(&["\"sort_index\"", "\"BeginNs\""]) => {
            Ok(Kind::Kineto)
        }
        () if is_chrome_trace => Err(other_chrome_trace(file)),
        () => Err(foreign(file, "a JSON file of another kind")),
    }
}

pub(crate) fn other_chrome_trace(file: &InputFile) -> ImportError {
    ImportError::Unsupported {
        path: file.label(),
        what: "a Chrome trace that the PyTorch profiler did not write".into(),
        remedy: "If rocprof or RPD made it, pass the .db, .csv or .rpd file that it was made from.",
    }
}

/// Profiles in formats that only their own tools can read. Perfetto's has no signature.
fn unsupported(file: &InputFile, head: &[u8]) -> Option<ImportError> {
    let name = file.name();
    let is = |signature: &[u8], extensions: &[&str]| {
        head.starts_with(signature)
            || extensions.iter().any(|extension| name.trim_end_matches(".gz").ends_with(extension))
    };
    let (what, remedy) = if is(b"NVIDIA Tegra Profiler Report", &[".nsys-rep", ".qdrep"]) {
        (
            "an Nsight Systems report",
            "Export it with `nsys export --type sqlite FILE` and pass the .sqlite file.",
        )
    } else if is(b"NVR\0", &[".ncu-rep", ".nsight-cuprof-report"]) {
        (
            "an Nsight Compute report",
            "It has no export that Ridgeline reads; for kernel times record with `nsys profile --export=sqlite`.",
        )
    } else if is(b"\n\0", &[".pftrace", ".perfetto-trace"]) {
        (
            "a Perfetto trace",
            "Pass the database that it was converted from, or record with `rocprofv3 --output-format rocpd`.",
        )
    } else if is(b"PK\x03\x04", &[".tar", ".tgz"]) {
        return Some(foreign(file, "an archive or a workbook (unpack it, or save it as CSV)"));
    } else {
        return None;
    };
    Some(ImportError::Unsupported { path: file.label(), what: what.into(), remedy })
}

fn foreign(file: &InputFile, what: &'static str) -> ImportError {
    ImportError::Foreign { path: file.label(), what }
}

//! One folder of results.

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::kernel_name::printable;
use serde_yaml::Value;

use crate::Benchmark;
use crate::literal::plain;

/// The optional files beside the results, in the order that [`Run::new`] takes their text.
pub const METADATA_FILES: [&str; 3] = ["timestamp.txt", "git-commit.txt", "machine-specs.txt"];

#[derive(Debug)]
pub struct Run {
    pub name: String,
    pub(crate) time: Option<Timestamp>,
    pub(crate) commit: String,
    pub(crate) machine: Vec<(String, String)>,
    /// By key, in file order.
    pub(crate) results: IndexMap<String, Benchmark>,
    /// The files of results that a later one of the same benchmark replaced.
    pub(crate) replaced: Vec<String>,
}

impl Run {
    /// Folders are normally named `<date>-<commit>-<number>`, which stands in for missing files.
    pub fn new(
        folder_name: &str,
        metadata: [Option<String>; 3],
        benchmarks: Vec<Benchmark>,
    ) -> Self {
        let [timestamp, commit, machine] = metadata;
        let recorded = timestamp.and_then(|text| {
            Timestamp::from_millisecond((text.trim().parse::<f64>().ok()? * 1e3) as i64).ok()
        });
        let from_name = || {
            Some(
                folder_name
                    .get(..10)?
                    .parse::<Date>()
                    .ok()?
                    .to_zoned(TimeZone::UTC)
                    .ok()?
                    .timestamp(),
            )
        };
        let commit = commit
            .as_deref()
            .map(str::trim)
            .or(from_name().and(folder_name.get(11..)))
            .unwrap_or_default();

        let specs: Value =
            machine.and_then(|text| serde_yaml::from_str(&text).ok()).unwrap_or_default();
        let spec = |(name, value)| (printable(&plain(name), 80), printable(&plain(value), 400));
        let (mut results, mut replaced) = (IndexMap::new(), Vec::new());
        for mut benchmark in benchmarks {
            replaced.extend(
                results
                    .insert(std::mem::take(&mut benchmark.key), benchmark)
                    .map(|old: Benchmark| old.file),
            );
        }
        Self {
            name: printable(folder_name, 200),
            time: recorded.or_else(from_name),
            commit: printable(&commit.chars().take(8).collect::<String>(), 8),
            machine: specs.as_mapping().into_iter().flatten().map(spec).collect(),
            results,
            replaced,
        }
    }
}

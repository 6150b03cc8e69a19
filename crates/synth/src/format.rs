//! The formats that a run can be written in.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Rocpd,
    RocprofCsv,
    RocprofJson,
    Kineto,
    Nsight,
    Rpd,
}

impl Format {
    pub const ALL: [Self; 6] =
        [Self::Rocpd, Self::RocprofCsv, Self::RocprofJson, Self::Kineto, Self::Nsight, Self::Rpd];

    /// For CSV, `path` is a folder. JSON is compressed if `path` ends in `.gz`.
    pub fn write(self, path: &Path, run: &Run) -> Result<()> {
        match self {
            Self::Rocpd => crate::rocpd::write(path, run),
            Self::RocprofCsv => crate::rocprofv3::write_csv(path, run),
            Self::RocprofJson => crate::rocprofv3::write_json(path, run),
            Self::Kineto => crate::kineto::write(path, run),
            Self::Nsight => crate::nsight::write(path, run),
            Self::Rpd => crate::rpd::write(path, run),
        }
    }
}

pub(crate) fn create_text(path: &Path) -> Result<BufWriter<Box<dyn Write>>> {
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let file = File::create(path)?;
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let out: Box<dyn Write> = if is_compressed {
        Box::new(GzEncoder::new(file, Compression::default()))
    } else {
        Box::new(file)
    };
    Ok(BufWriter::with_capacity(1 << 16, out))
}

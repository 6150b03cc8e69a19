//! Tells what a file is from its content.

use std::io::Read;

use crate::sqlite::{self, Database};
use crate::{ImportError, InputFile, Result, Watch, rocpd, text};

pub(crate) const READABLE: &str = "rocprofv3 databases (rocpd)";

const HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Rocpd,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rocpd => "rocpd",
        }
    }
}

pub(crate) fn detect(file: &InputFile) -> Result<Format> {
    let watch = Watch::default();
    let foreign = |what| Err(ImportError::Foreign { path: file.label(), what });
    let mut head = Vec::new();
    let read = text::open_text(file, &watch)?.take(HEAD_BYTES).read_to_end(&mut head);
    if head.is_empty() {
        read.map_err(|error| file.io_error(&error))?;
        return Err(ImportError::Empty { path: file.label() });
    }
    if head.starts_with(sqlite::MAGIC) {
        let database = Database::open(file, &watch)?;
        if rocpd::recognizes(&database) {
            return Ok(Format::Rocpd);
        }
        if database
            .table_names()
            .all(|name| name.starts_with("rocpd_") || name.starts_with("sqlite_"))
        {
            let detail = "it is a database without a table of kernel dispatches. Let the program \
                          end normally and record again";
            return Err(ImportError::Unfinished { path: file.label(), detail: detail.into() });
        }
        return foreign("an SQLite database of another kind");
    }
    foreign(if head.contains(&0) { "a binary file" } else { "a text file" })
}

//! Sorts files into recordings: the units that a profiler writes and an importer reads.

use std::path::PathBuf;

use rayon::prelude::*;

use crate::detect::{Format, detect};
use crate::executions::Origin;
use crate::inventory::Scope;
use crate::run::Piece;
use crate::{ImportError, InputFile, Inventory, Job, Result, Watch, rocpd};

pub(crate) struct Recording<'a> {
    pub format: Format,
    pub file: &'a InputFile,
}

/// The recordings among some files, and the files that were meant to be recordings but are broken.
pub(crate) struct Found<'a> {
    pub recordings: Vec<Recording<'a>>,
    pub broken: Vec<(&'a InputFile, ImportError)>,
}

/// A profile found in a folder.
#[derive(Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub bytes: u64,
    /// The format's name, or why the file cannot be read.
    pub format: Result<&'static str>,
}

pub fn list(inventory: &Inventory, watch: &Watch) -> Result<Vec<Listed>> {
    let found = find(inventory, watch)?;
    let readable = found.recordings.iter().map(|r| (r.file, Ok(r.format.name())));
    let broken = found.broken.into_iter().map(|(file, error)| (file, Err(error)));
    let listed = readable.chain(broken).map(|(file, format)| Listed {
        path: file.shown.clone(),
        bytes: file.stamp.bytes,
        format,
    });
    let mut listed: Vec<Listed> = listed.collect();
    listed.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listed)
}

pub(crate) fn find<'a>(inventory: &'a Inventory, watch: &Watch) -> Result<Found<'a>> {
    let detect = |file| watch.check().and_then(|()| detect(file));
    let formats: Vec<Result<Format>> = inventory.files.par_iter().map(detect).collect();
    watch.check()?;
    let mut found = Found { recordings: Vec::new(), broken: Vec::new() };
    for (position, (file, format)) in inventory.files.iter().zip(formats).enumerate() {
        let was_named = match inventory.scope {
            Scope::File => position == 0,
            Scope::Package => true,
            Scope::Folder => false,
        };
        match format {
            Ok(format) => found.recordings.push(Recording { format, file }),
            Err(error @ ImportError::Foreign { .. }) if was_named => return Err(error),
            Err(ImportError::Foreign { .. }) => {}
            Err(error) if was_named || is_named_like_a_profile(file) => {
                found.broken.push((file, error))
            }
            Err(_) => {}
        }
    }
    Ok(found)
}

/// An empty or unreadable file has only its name to say whether a run is missing something.
fn is_named_like_a_profile(file: &InputFile) -> bool {
    let name = file.name();
    name.trim_end_matches(".gz").ends_with(".db")
}

impl Recording<'_> {
    /// Where and when the recording was made, if that can be known without reading it all.
    pub fn origins(&self, job: &Job) -> Result<Option<Vec<Origin>>> {
        match self.format {
            Format::Rocpd => rocpd::origins(self.file, job).map(Some),
        }
    }

    pub fn load(&self, job: &Job) -> Result<Vec<Piece>> {
        match self.format {
            Format::Rocpd => rocpd::load(self.file, job),
        }
    }
}

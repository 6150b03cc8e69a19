//! `rocpd package` output: a folder, usually `<name>.rpdb`, whose `index.yaml` lists databases.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{ImportError, InputFile, PathPolicy, Result, read_text};

const MAX_MATCHES: usize = 100_000;

#[derive(Deserialize)]
struct Index {
    #[serde(rename = "rocprofiler-sdk")]
    sdk: Sdk,
}

#[derive(Deserialize)]
struct Sdk {
    rocpd: Package,
}

#[derive(Deserialize)]
struct Package {
    path: Option<PathBuf>,
    files: Entries,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entries {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

/// The databases of the package at `path`, or `None` if it is not a package.
pub(crate) fn files(
    path: &Path,
    resolved: &Path,
    policy: &dyn PathPolicy,
) -> Result<Option<Vec<InputFile>>> {
    let has_extension = |path: &Path, wanted| path.extension().is_some_and(|e| e == wanted);
    let (folder, index_path) = if resolved.is_dir() {
        (path, path.join("index.yaml"))
    } else if has_extension(path, "yaml") || has_extension(path, "yml") {
        (path.parent().unwrap_or(Path::new("")), path.to_owned())
    } else {
        return Ok(None);
    };
    let in_rpdb = has_extension(folder, "rpdb");

    let package = match InputFile::at(&index_path, policy) {
        Err(ImportError::NotFound { .. }) if in_rpdb => {
            Package { path: None, files: Entries::One("*.db".into()) }
        }
        Err(error) if in_rpdb => return Err(error),
        Err(_) => return Ok(None),
        Ok(file) => match serde_yaml::from_str::<Index>(&read_text(&file)?) {
            Ok(index) => index.sdk.rocpd,
            Err(_) if in_rpdb => {
                return Err(file.damaged("it has no `files` entry under rocprofiler-sdk: rocpd"));
            }
            Err(_) => return Ok(None),
        },
    };
    let base = match package.path {
        Some(path) if !in_rpdb => folder.join(path),
        _ => folder.to_owned(),
    };
    let entries = match package.files {
        Entries::One(entry) => vec![entry],
        Entries::Many(entries) => entries,
    };

    let mut files = Vec::new();
    let mut seen = model::HashSet::default();
    for entry in entries {
        for path in expand(&base, &entry, policy)? {
            let file = InputFile::at(&path, policy)?;
            if seen.insert(file.resolved.clone()) {
                files.push(file);
            }
        }
    }
    Ok(Some(files))
}

/// Expands wildcards one level at a time, so that no folder is listed without the policy's consent.
fn expand(base: &Path, entry: &Path, policy: &dyn PathPolicy) -> Result<Vec<PathBuf>> {
    let mut paths = vec![base.to_owned()];
    for component in entry.components() {
        let text = component.as_os_str().to_string_lossy();
        let pattern = glob::Pattern::new(&text).ok().filter(|_| text.contains(['*', '?', '[']));
        let Some(pattern) = pattern else {
            paths.iter_mut().for_each(|path| path.push(component));
            continue;
        };
        let mut matches = Vec::new();
        for folder in paths {
            let listed = std::fs::read_dir(policy.resolve(&Path::new(".").join(&folder))?);
            let names = listed.into_iter().flatten().flatten().map(|entry| entry.file_name());
            let names = names.filter(|name| pattern.matches(&name.to_string_lossy()));
            matches.extend(names.map(|name| folder.join(name)));
            if matches.len() > MAX_MATCHES {
                let what = "A pattern in the package index".into();
                return Err(ImportError::TooLarge {
                    what,
                    limit: format!("{MAX_MATCHES} matches"),
                });
            }
        }
        matches.sort();
        paths = matches;
    }
    if paths.is_empty() {
        return Err(ImportError::NotFound { path: base.join(entry).display().to_string() });
    }
    Ok(paths)
}

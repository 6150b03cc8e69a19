//! What the SQLite writers share.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, ToSql};

/// A new, empty database in place of whatever was there.
pub(crate) fn create(path: &Path) -> Result<Connection> {
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let _ = std::fs::remove_file(path);
    let connection = Connection::open(path)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    Ok(connection)
}

pub(crate) fn insert(connection: &Connection, target: &str, values: &[&dyn ToSql]) -> Result<()> {
    let sql = format!("INSERT INTO {target} VALUES ({}?)", "?, ".repeat(values.len() - 1));
    Ok(connection.prepare_cached(&sql)?.execute(values).map(drop)?)
}

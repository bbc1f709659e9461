//! Databases on disk: what they keep, who may read and write them at once, and what a crash leaves.

#[cfg(all(feature = "cli", unix))]
mod command_line;
#[cfg(all(feature = "cli", unix))]
mod crashes;
mod damage;
mod format;
mod keeping;
mod model;
mod sharing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sipql::text::spell_column;
use sipql::{ErrorKind, Result, Session};
use tempfile::TempDir;

/// A place for the database `work`.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("work.sipql")
    }

    fn open(&self) -> Session {
        Session::builder().threads(2).open(self.path()).unwrap()
    }

    fn with(script: &str) -> Self {
        let place = Self::new();
        place.open().execute(script).unwrap();
        place
    }

    fn data_files(&self) -> Vec<PathBuf> {
        contents(&self.path().join("data")).into_keys().collect()
    }
}

/// The bytes of every file under `folder`.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => all.extend(contents(&path)),
            false => drop(all.insert(path.clone(), fs::read(path).unwrap())),
        }
    }
    all
}

/// Each row of the last statement, with `|` between its cells.
pub fn try_rows(session: &Session, script: &str) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for batch in session.execute(script)? {
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (row, text) in rows.iter_mut().zip(&spell_column(field, array)?) {
                row.push(text.unwrap_or("NULL").to_owned());
            }
        }
        all.extend(rows.into_iter().map(|cells| cells.join("|")));
    }
    Ok(all)
}

#[track_caller]
pub fn rows(session: &Session, script: &str) -> Vec<String> {
    try_rows(session, script).unwrap_or_else(|error| panic!("{script}: {error}"))
}

#[track_caller]
pub fn assert_fails(session: &Session, script: &str, kind: ErrorKind, mention: &str) {
    let error = session.execute(script).expect_err(script);
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(mention), "{error}");
}

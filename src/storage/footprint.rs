//! Whether two paths may lead to one file, now or when more files come.
//!
//! The answer errs towards yes: each path stands for all that start as it does, up to its first
//! wildcard. So `logs/app.csv` meets `logs/app.csv.1` and `logs/*.json`, but not `logs/web*`.

use std::path::{MAIN_SEPARATOR, Path};

use super::{Storage, is_several, is_url, list};
use crate::pipeline::Run;

/// Where some paths really lead, after their links.
#[derive(Default)]
pub(crate) struct Footprint {
    /// In lower case, as some file systems have it.
    prefixes: Vec<String>,
    /// An object has too many addresses to tell them apart.
    has_urls: bool,
}

impl Footprint {
    /// A path that `storage` does not reach adds nothing.
    pub fn add(&mut self, storage: &Storage, path: &str, run: &Run) {
        if is_url(path) {
            self.has_urls = true;
            return;
        }
        let Some(prefix) = real_prefix(storage, path) else { return };
        if is_several(storage, path) {
            // Any of its files may be a link to another place.
            let files = list(storage, &[path.to_owned()], run).unwrap_or_default();
            let targets = files.iter().filter_map(|file| real_prefix(storage, file));
            self.prefixes.extend(targets.filter(|target| !target.starts_with(&prefix)));
        }
        self.prefixes.push(prefix);
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let is_met = |own: &String| {
            other.prefixes.iter().any(|prefix| prefix.starts_with(own) || own.starts_with(prefix))
        };
        self.has_urls && other.has_urls || self.prefixes.iter().any(is_met)
    }
}

/// As much of `path` as exists, and then the next name up to any wildcard.
fn real_prefix(storage: &Storage, path: &str) -> Option<String> {
    let place = std::path::absolute(storage.disk().place(path).ok()?).ok()?;
    let resolved = |ancestor| Some((ancestor, Path::canonicalize(ancestor).ok()?));
    let (existing, real) = place.ancestors().find_map(resolved)?;
    let mut prefix = real.to_string_lossy().trim_end_matches(MAIN_SEPARATOR).to_owned();
    if real.is_dir() {
        let next = place.strip_prefix(existing).ok()?.iter().next().unwrap_or_default();
        prefix.push(MAIN_SEPARATOR);
        prefix.extend(next.to_string_lossy().chars().take_while(|c| !"*?[{".contains(*c)));
    }
    Some(prefix.to_lowercase())
}

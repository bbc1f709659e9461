//! The files and folders that a path may go on to.

use std::fs;
use std::path::{Path, is_separator};

use sipql::text::expand_home;

/// Each starts with the folder of `typed`, and a folder ends in a slash.
/// Hidden ones must be asked for.
pub fn paths_after(typed: &str) -> Vec<String> {
    let (folder, start) = typed.split_at(name_start(typed));
    let path = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_wanted = name.starts_with(start) && name.starts_with('.') == start.starts_with('.');
        is_wanted.then(|| format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
    };
    let entries =
        fs::read_dir(Path::new(".").join(expand_home(folder))).into_iter().flatten().flatten();
    entries.filter_map(path).collect()
}

/// The last part of a path that [`paths_after`] gave.
pub fn last_part(path: &str) -> &str {
    &path[name_start(path.strip_suffix('/').unwrap_or(path))..]
}

fn name_start(path: &str) -> usize {
    path.rfind(is_separator).map_or(0, |at| at + 1)
}

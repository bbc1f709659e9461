//! The names that rotation, compression and backups give a file.

use crate::io::format::ARCHIVE_EXTENSIONS;

const SEPARATORS: [char; 4] = ['.', '-', '_', '~'];

/// `path` without the extensions of archives.
pub(super) fn unpacked_name(mut path: &str) -> &str {
    while let Some((rest, extension)) = path.rsplit_once('.')
        && ARCHIVE_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
    {
        path = rest;
    }
    path
}

/// Whether `suffix` is a number or a time after a separator, as `.1` and `-2024-01-31T08` are.
fn is_a_serial(suffix: &str) -> bool {
    let rest = suffix.strip_prefix(SEPARATORS).unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.chars().all(|c| c.is_ascii_digit() || SEPARATORS.contains(&c) || "TZ:".contains(c))
}

/// Each way to cut the file name in `path` before a separator.
fn cuts(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let start = name_start(path);
    let places = path.match_indices(SEPARATORS).map(|(place, _)| place);
    places.filter(move |place| *place > start).map(|place| path.split_at(place))
}

fn name_start(path: &str) -> usize {
    path.rfind(std::path::is_separator).map_or(0, |place| place + 1)
}

/// What the paths of a file have in common when it is moved and compressed.
pub(super) fn in_any_folder(path: &str) -> String {
    format!("**/{}", unpacked_name(&path[name_start(path)..]))
}

fn has_an_extension(path: &str) -> bool {
    path[name_start(path)..].contains('.')
}

/// The names from which rotation makes that of `path`: `app.log` for `app.log.2.gz` and
/// `app-1.log`.
fn rotated_from(path: &str) -> Vec<String> {
    let path = unpacked_name(path);
    let stems = |path| cuts(path).filter(|(_, suffix)| is_a_serial(suffix)).map(|(stem, _)| stem);
    let mut names = Vec::from_iter(stems(path).chain([path]).map(str::to_owned));
    if let Some((body, extension)) = path.rsplit_once('.').filter(|_| has_an_extension(path)) {
        names.extend(stems(body).map(|stem| format!("{stem}.{extension}")));
    }
    names
}

pub(super) fn is_rotated_from(path: &str, original: &str) -> bool {
    path != original && rotated_from(path).iter().any(|name| name == unpacked_name(original))
}

/// The names that the file at `path` may have had. `a.csv.bak` may have been `a.csv` too.
pub(super) fn earlier_names(path: &str) -> Vec<String> {
    let stems = cuts(unpacked_name(path)).map(|(stem, _)| stem);
    let mut names = rotated_from(path);
    names.extend(stems.filter(|stem| has_an_extension(stem)).map(str::to_owned));
    names
}

/// The name of the log of which `path` is an older part: `app.log` for `app.log.1`.
pub(super) fn log_name(path: &str) -> Option<&str> {
    let is_numbered = |(_, suffix): &(&str, &str)| suffix.starts_with('.') && is_a_serial(suffix);
    cuts(unpacked_name(path)).filter(is_numbered).last().map(|(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_lead_back_to_the_log_and_others_do_not() {
        let is_from = |path: &str, old: &str| earlier_names(path).iter().any(|name| name == old);
        for name in ["app.log.1", "app.log.2.gz", "app.log-20240131", "app-2024-01-31.log.zst"] {
            assert!(is_rotated_from(&format!("a.b/{name}"), "a.b/app.log"), "{name}");
        }
        assert!(is_from("app.log.bak", "app.log") && !is_rotated_from("app.log.bak", "app.log"));
        assert!(is_from("syslog.1", "syslog"));
        for (new, old) in [("day-2.csv", "day-1.csv"), ("a2.csv", "a.csv"), ("a-b.csv", "a.csv")] {
            assert!(!is_from(new, old), "{new}");
        }
    }
}

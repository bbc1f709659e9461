//! What tells a URL from a local path, in any build.

use super::wildcards::{Part, is_wild};

/// The word before `://`, and what follows.
pub(super) fn split_scheme(path: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = path.split_once("://")?;
    // One letter would be a drive of Windows.
    let is_a_word = scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_a_word.then_some((scheme, rest))
}

pub(crate) fn is_url(path: &str) -> bool {
    split_scheme(path).is_some()
}

/// Whether it is on a web server, where `?` starts a query and is no wildcard.
pub(crate) fn is_web_url(path: &str) -> bool {
    let is_web = |scheme: &str| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    split_scheme(path).is_some_and(|(scheme, _)| is_web(scheme))
}

/// The part of `path` that has the names of the file and its folders.
pub(crate) fn without_query(path: &str) -> &str {
    match path.split_once(['?', '#']) {
        Some((names, _)) if is_web_url(path) => names,
        _ => path,
    }
}

/// The path of `name` in `folder`.
pub(crate) fn within(folder: &str, name: &str) -> String {
    match folder {
        "" => name.to_owned(),
        _ => format!("{}/{name}", folder.strip_suffix('/').unwrap_or(folder)),
    }
}

/// Whether a file at `target`, or in a folder there, may be among those of `path`.
pub(super) fn url_would_read(path: &str, target: &str) -> bool {
    let mut names = target.trim_end_matches('/').split('/');
    for part in path.trim_end_matches('/').split('/') {
        match (Part::new(part), names.next()) {
            (Ok(Part::Descent), _) | (_, None) => return true,
            (Ok(part), Some(name)) if part.matches(name) => {}
            _ => return false,
        }
    }
    // A last wildcard matches files alone, and the target is a folder.
    !is_wild(path)
}

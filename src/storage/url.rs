//! What tells a URL from a local path, in any build.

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

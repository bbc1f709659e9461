//! What a pattern matches. The rules are the same on a disk, in a bucket and in an archive.

use glob::{MatchOptions, Pattern, PatternError};

use super::url::without_query;

/// Hadoop and Spark keep the output of unfinished tasks here.
const UNFINISHED: &str = "_temporary";

/// What is between two slashes of a pattern.
#[derive(Clone)]
pub(crate) enum Part {
    Name(String),
    Wild(Pattern),
    /// `**`: any number of folders that are not hidden.
    Descent,
}

pub(crate) fn is_wild(path: &str) -> bool {
    without_query(path).contains(['*', '?', '['])
}

/// Whether it is there only while some program is at work, so that no wildcard matches it. Excel
/// keeps a `~$book.xlsx` beside each workbook that it has open.
fn is_passing(name: &str) -> bool {
    name == UNFINISHED || name.starts_with("~$") && name.contains(".xls")
}

/// Writers keep markers and unfinished work beside their data: `_SUCCESS`, `_temporary`.
pub(crate) fn is_bookkeeping(name: &str) -> bool {
    name.starts_with('_') && !name.contains('=')
}

impl Part {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        Ok(match text {
            "**" => Self::Descent,
            text if is_wild(text) => Self::Wild(Pattern::new(text)?),
            text => Self::Name(text.to_owned()),
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        match self {
            Self::Name(own) => own == name,
            _ if is_passing(name) => false,
            Self::Wild(pattern) => pattern.matches_with(name, options),
            Self::Descent => !name.starts_with('.'),
        }
    }
}

/// A pattern for the whole paths below some folder, where a store has those and no real folders.
#[cfg(any(feature = "archives", feature = "urls"))]
pub(super) struct PathPattern {
    pub parts: Vec<Part>,
    is_whole_folder: bool,
}

#[cfg(any(feature = "archives", feature = "urls"))]
impl PathPattern {
    /// The empty text stands for the folder itself, and a last `**` for all the files below.
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let names = text.split('/').filter(|name| !name.is_empty());
        let mut parts = names.map(Part::new).collect::<Result<Vec<_>, _>>()?;
        let is_whole_folder = parts.is_empty();
        parts.extend(is_whole_folder.then_some(Part::Descent));
        if matches!(parts.last(), Some(Part::Descent)) {
            parts.push(Part::new("*")?);
        }
        Ok(Self { parts, is_whole_folder })
    }

    pub fn matches(&self, path: &str) -> bool {
        let names = Vec::from_iter(path.split('/'));
        if self.is_whole_folder && names.iter().copied().any(is_bookkeeping) {
            return false;
        }
        // For each count of names, whether the parts so far can match just those.
        let mut reaches = vec![false; names.len() + 1];
        reaches[0] = true;
        for part in &self.parts {
            if matches!(part, Part::Descent) {
                for (at, name) in names.iter().enumerate() {
                    reaches[at + 1] |= reaches[at] && part.matches(name);
                }
                continue;
            }
            for (at, name) in names.iter().enumerate().rev() {
                reaches[at + 1] = reaches[at] && part.matches(name);
            }
            reaches[0] = false;
        }
        reaches[names.len()]
    }
}

/// As a disk's files are listed: `a/b` comes before `a.csv`.
#[cfg(any(feature = "archives", feature = "urls"))]
pub(super) fn sort_by_names(paths: &mut [String]) {
    paths.sort_by(|a, b| a.split('/').cmp(b.split('/')));
}

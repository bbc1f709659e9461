//! All that the engine knows of one file format. Each format's folder has one, which the `registry`
//! lists.

use std::path::Path;
use std::sync::Arc;

use super::copy::{Exporter, Given, Layout};
use super::growing::Follow;
use super::source::{FileSource, ReadContext};
use crate::Result;
use crate::plan::Setting;
use crate::storage::{Input, without_query};

/// The extensions that tell how a file is packed, and nothing of its format.
pub(super) const ARCHIVE_EXTENSIONS: &[&str] =
    &["gz", "zst", "bz2", "xz", "zip", "tar", "tgz", "tzst", "tbz", "tbz2", "txz"];

pub(crate) struct FileFormat {
    /// In lower case, as `sniff` shows it. Checkpoints keep it.
    pub name: &'static str,
    /// As a message spells it.
    pub title: &'static str,
    /// The table functions that read it, the usual one first.
    pub functions: &'static [ReadFunction],
    /// Its extensions, which are also values of COPY's FORMAT, in a group for each layout that it
    /// is written in. The first of a group names the layout.
    pub extensions: &'static [&'static [&'static str]],
    pub typing: Typing,
    pub(super) content: Content,
    pub(super) open: Open,
    /// Lets the files of a set that are in this format learn from each other. It is given all.
    pub(super) reconcile: Option<Reconcile>,
    /// Set if its sources have a [summary](FileSource::summary).
    pub(super) recall: Option<Recall>,
    /// Without it, a file that is followed is read whole when it appears.
    pub(super) follow: Option<Follow>,
    pub(super) write: Option<Write>,
}

/// The format that a call names. With none, the content decides.
pub(crate) type Reader = &'static FileFormat;

impl PartialEq for FileFormat {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub(crate) struct ReadFunction {
    /// A call of it, as the reference shows it.
    pub form: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    /// The name and value of an option that it has without being given it.
    pub implied: Option<(&'static str, &'static str)>,
}

impl ReadFunction {
    pub fn name(&self) -> &'static str {
        self.form.split_once('(').map_or(self.form, |(name, _)| name)
    }

    /// The option that may follow the path without its name, as its form shows.
    pub fn unnamed_option(&self) -> Option<&'static str> {
        let second = self.form.split(", ").nth(1)?.trim_end_matches(')');
        second.bytes().all(|byte| byte.is_ascii_lowercase()).then_some(second)
    }
}

/// Where the types of a file's columns come from. Those that are guessed can be given as `types`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Stated,
    /// The columns have an order, and their values are text until they are given a type.
    GuessedInOrder,
    /// The columns are keys, which have no order.
    GuessedByName,
}

pub(super) enum Content {
    Binary {
        /// Is given the first few bytes.
        has_magic: fn(&[u8]) -> bool,
    },
    /// Its reader is given UTF-8.
    Text {
        /// Whether a text is in this format, given whether its extension names another.
        recognises: Option<fn(&Input, bool) -> Result<bool>>,
        /// Whether a file of blank lines has rows.
        keeps_blank_lines: bool,
    },
}

type OpenFile = fn(Input, &[Setting], ReadContext) -> Result<Arc<dyn FileSource>>;

/// Is given the paths, and a function that opens one.
type OpenLog = fn(
    &[String],
    &[Setting],
    ReadContext,
    &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>>;

type Reconcile = fn(&mut dyn Iterator<Item = &mut Arc<dyn FileSource>>) -> Result<()>;

pub(super) enum Open {
    /// Each file is a table, and several make a set.
    EachFile(OpenFile),
    /// Any file may change the rows of the others, so they are read together.
    AllFiles(OpenLog),
}

pub(super) struct Write {
    /// The options of COPY that it takes, each by its usual name and then its others.
    pub options: &'static [&'static [&'static str]],
    /// Takes those out of the ones that were given.
    pub exporter: fn(Layout, &mut Given) -> Result<Box<dyn Exporter>>,
}

impl FileFormat {
    /// For a text that only its reader's name picks, and that is neither followed nor written.
    pub(super) const fn text(name: &'static str, title: &'static str, open: Open) -> Self {
        Self {
            name,
            title,
            functions: &[],
            extensions: &[],
            typing: Typing::Stated,
            content: Content::Text { recognises: None, keeps_blank_lines: false },
            open,
            reconcile: None,
            recall: None,
            follow: None,
            write: None,
        }
    }

    /// The one of its functions that implies one of `options`, or else the first.
    pub fn function_called_with(&self, options: &[Setting]) -> &ReadFunction {
        let is_given = |(name, value)| {
            options.iter().any(|option| option.name == name && option.text().ok() == Some(value))
        };
        let called = self.functions.iter().find(|function| function.implied.is_some_and(is_given));
        called.unwrap_or(&self.functions[0])
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.content, Content::Text { .. })
    }

    pub(super) fn has_magic(&self, head: &[u8]) -> bool {
        matches!(self.content, Content::Binary { has_magic } if has_magic(head))
    }

    /// Whether its files can be read one at a time, as the tasks of a cluster do.
    pub fn is_read_by_file(&self) -> bool {
        matches!(self.open, Open::EachFile(_))
    }
}

/// The extension that tells the format, in lower case: `csv` for `a.CSV.gz`.
pub(super) fn format_extension(path: &str) -> String {
    let name = Path::new(without_query(path)).file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_ascii_lowercase();
    let extensions = name.split('.').skip(1);
    let telling = extensions.filter(|extension| !ARCHIVE_EXTENSIONS.contains(extension));
    telling.last().unwrap_or_default().to_owned()
}

/// Makes a source of a summary, the options of its reader, and what opens its file.
type Recall = fn(&[u8], &[Setting], Reopen) -> Result<Arc<dyn FileSource>>;

pub(super) type Reopen = Box<dyn Fn() -> Result<Arc<dyn FileSource>> + Send + Sync>;

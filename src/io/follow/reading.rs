//! What all the files of a followed table are read with: its options, and its formats.

use std::path::PathBuf;

use encoding_rs::Encoding;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Following, text};
use crate::data::Field;
use crate::functions::Environment;
use crate::io::growing::{Count, Growing, SavedFormat, fact};
use crate::io::open::format_by_name;
use crate::io::{ReadContext, Reader, registry, set};
use crate::pipeline::Run;
use crate::plan::{Rejects, SavedFeed, Setting};
use crate::storage::Storage;
use crate::storage::archive::is_archive;
use crate::storage::decoding::{Decoding, take_option};
use crate::storage::version::checksum;
use crate::{Error, ErrorKind, Result};

/// What to do about a file that no longer has the rows that were counted of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfChanged {
    Error,
    /// Counts all that it has now.
    New,
    /// Counts only what it has beyond as many lines as were read.
    Skip,
}

const IF_CHANGED: &[(&str, IfChanged)] =
    &[("error", IfChanged::Error), ("new", IfChanged::New), ("skip", IfChanged::Skip)];

pub(super) struct Reading {
    pub paths: Vec<String>,
    pub reader: Option<Reader>,
    /// Those that are the format's.
    pub options: Vec<Setting>,
    pub set: set::Options,
    pub if_changed: IfChanged,
    pub rejects: Option<Rejects>,
    pub once: bool,
    pub is_checkpointed: bool,
    /// Its place among the statement's followed tables.
    pub number: usize,
    pub environment: Environment,
    pub encoding: Option<&'static Encoding>,
    pub storage: Storage,
    temp_dir: PathBuf,
    /// Those that its files have been in so far.
    formats: Mutex<Vec<(Reader, Growing)>>,
    /// The files to which `if_changed` was applied.
    pub changed: Count,
}

/// How a file can be read, to judge by its first bytes.
pub(super) enum Kind {
    Growing(Reader, Growing),
    /// Only from its start to its end, as Parquet, a JSON array or UTF-16.
    Whole(Reader),
    TooShort,
}

impl Reading {
    pub fn new(
        paths: &[String],
        reader: Option<Reader>,
        given: &[Setting],
        context: ReadContext,
        following: &Following,
    ) -> Result<Self> {
        let (set, given) = set::Options::split(given)?;
        let (encoding, given) = take_option(&given)?;
        let encoding = encoding.or(context.encoding);
        text::check_followable(encoding)?;
        let mut if_changed = IfChanged::Error;
        let mut rejects = None;
        let mut options = Vec::new();
        for option in given {
            match option.name.as_str() {
                "if_changed" => if_changed = option.choice(IF_CHANGED)?,
                "rejects" if context.storage.is_restricted() => {
                    return Err(Error::new(
                        ErrorKind::Denied,
                        "`rejects` writes a file, which is not allowed here",
                    )
                    .at(option.span));
                }
                "rejects" => {
                    rejects = Some(Rejects::new(&crate::text::expand_home(option.text()?)))
                }
                _ => options.push(option),
            }
        }
        let reading = Self {
            paths: paths.to_vec(),
            reader,
            options,
            set,
            if_changed,
            rejects,
            once: following.once,
            is_checkpointed: following.is_checkpointed,
            number: following.number,
            environment: context.environment,
            encoding,
            storage: context.storage.clone(),
            temp_dir: context.temp_dir.to_owned(),
            formats: Mutex::default(),
            changed: Count::default(),
        };
        if reading.set.filename.is_some() && reading.is_a_change_log() {
            return Err(Error::unsupported("`filename` for a change log"));
        }
        Ok(reading)
    }

    pub fn is_that_of(&self, saved: &SavedFeed) -> bool {
        saved.facts["number"] == self.number && saved.facts["paths"] == json!(self.paths)
    }

    pub fn options_digest(&self) -> u32 {
        let options = self.options.iter().map(|it| format!("{} {:?};", it.name, it.value));
        checksum(String::from_iter(options).as_bytes())
    }

    pub fn context<'a>(&'a self, run: &'a Run) -> ReadContext<'a> {
        let Self { environment, storage, temp_dir, .. } = self;
        ReadContext {
            environment: *environment,
            storage,
            temp_dir,
            run,
            encoding: self.encoding,
            cache: None,
            tracking: None,
        }
    }

    /// Whether the end of what is there now is the end of the input.
    pub fn takes_the_end(&self) -> bool {
        self.once && !self.is_checkpointed
    }

    /// Whether a later record may change the row of an earlier one.
    pub fn is_a_change_log(&self) -> bool {
        self.reader.is_some_and(|format| !format.is_read_by_file())
    }

    /// The kind of the file at `path`, whose content starts with `head`.
    pub fn kind_of(&self, path: &str, head: &[u8]) -> Result<Kind> {
        let decoding = Decoding::of(head, None);
        let text = head[decoding.mark_bytes..].trim_ascii_start();
        let recognises = |format: &Reader| {
            format.has_magic(head) || format.follow.as_ref().is_some_and(|it| (it.recognises)(text))
        };
        let by_content = registry::all().find(recognises);
        let binary = by_content.filter(|format| !format.is_text());
        let named = self.reader.or(binary).or(format_by_name(path));
        let format = named.or(by_content).unwrap_or(registry::DEFAULT);
        #[cfg(feature = "sqlite")]
        if *format == crate::io::sqlite::FORMAT {
            let refusal =
                Error::file(path, "a SQLite file changes in place, and cannot be followed");
            return Err(refusal.with_hint("a materialised view of it stays up to date".to_owned()));
        }
        let is_as_named = binary.is_none_or(|binary| binary == format);
        let can_grow = format.follow.as_ref().is_some_and(|it| (it.can_grow)(text, &self.options));
        if text.is_empty() && (named.is_none() || !can_grow) {
            return Ok(Kind::TooShort);
        }
        if can_grow && is_as_named && decoding.is_utf8() && !is_archive(head) {
            return Ok(Kind::Growing(format, self.growing(format, None)?));
        }
        match self.is_a_change_log() {
            true => Err(Error::file(path, "a change log must be JSON Lines in UTF-8")),
            false => Ok(Kind::Whole(format)),
        }
    }

    /// It is started for the first file that is in it.
    pub fn growing(&self, format: Reader, saved: Option<SavedFormat>) -> Result<Growing> {
        let mut formats = self.formats.lock();
        if let Some((_, known)) = formats.iter().find(|(known, _)| *known == format) {
            return Ok(known.clone());
        }
        let follow = format.follow.as_ref();
        let follow = follow.ok_or_else(|| Error::internal("a format that cannot be followed"))?;
        let growing = (follow.start)(&self.options, self.environment, saved)?;
        formats.push((format, growing.clone()));
        Ok(growing)
    }

    /// Has the formats start anew, as if they had seen no file.
    pub fn forget_formats(&self) {
        self.formats.lock().clear();
    }

    pub fn format_facts(&self) -> Value {
        let formats = self.formats.lock();
        formats.iter().map(|(format, growing)| json!([format.name, growing.facts()])).collect()
    }

    /// Format 1 has one `kind` for all files, which is no format's name if they are read whole.
    pub fn restore_formats(&self, saved: &SavedFeed, fields: &[Field]) -> Result<()> {
        let facts = &saved.facts;
        let all: Vec<(String, Value)> = match fact::<Option<String>>(facts, "kind")? {
            Some(kind) => vec![(kind, facts["format"].clone())],
            None => fact(facts, "formats")?,
        };
        for (name, facts) in &all {
            let Some(format) = registry::named(name) else { continue };
            let is_named_only = format.extensions.is_empty();
            if self.reader.map_or(is_named_only, |reader| reader != format) {
                let cause = format!("its checkpoint has read it as {}", format.title);
                let hint = format!("use {}, or another checkpoint", format.functions[0].name());
                return Err(Error::file(&self.paths[0], cause).with_hint(hint));
            }
            self.growing(format, Some(SavedFormat { facts, fields }))?;
        }
        Ok(())
    }

    pub fn notes(&self) -> Vec<String> {
        let changed = self.changed.note(|count| {
            format!("files that had changed, and were read on as if_changed asks: {count}")
        });
        let formats = self.formats.lock();
        formats.iter().flat_map(|(_, growing)| growing.notes()).chain(changed).collect()
    }
}

//! `follow`: a table of what is in some files or a pipe, and then of what is added.
//!
//! `detect` fixes the `format` from what is there when the query is planned. A `feed` then polls the
//! `files`, each with a `tail` that copes with rotation and truncation, and a `decoder` that takes only
//! whole records.

mod decoder;
mod detect;
mod feed;
mod files;
pub(super) mod format;
mod tail;
mod whole;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::detect::{Detected, Packing, WHOLE};
use self::feed::FollowFeed;
use self::format::{Count, Format, Stretch, fact};
use super::cutter::RECORD_BYTES;
use super::debezium::ChangeLog;
use super::set::list_now;
use super::{Disk, FileSource, Input, Pipe, ReadContext, is_several};
use crate::data::interchange::import_fields;
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::pipeline::{Pipeline, Run};
use crate::plan::{
    Feed, GrowingSource, Reader, STDIN, SavedFeed, ScanRequest, Setting, TableSource,
};
use crate::{Error, Result};

/// The layout and the types come from up to this much, unless the first record is longer.
const SAMPLE_BYTES: usize = 4 << 20;

/// How often an input that is too short to tell them is looked at again.
const POLL: Duration = Duration::from_millis(25);

/// How a statement follows its inputs.
pub(crate) struct Following<'a> {
    /// Whether it stops at the end of what is there now.
    pub once: bool,
    pub is_checkpointed: bool,
    /// How many other inputs it has followed before this one.
    pub number: usize,
    /// The feeds of its checkpoint.
    pub saved: &'a [SavedFeed],
}

/// What a feed needs to read a file.
#[derive(Clone)]
struct Reading {
    paths: Arc<[String]>,
    reader: Option<Reader>,
    options: Arc<[Setting]>,
    format: Arc<dyn Format>,
    is_whole: bool,
    columns: Vec<usize>,
    once: bool,
    is_checkpointed: bool,
    environment: Environment,
    disk: Disk,
    temp_dir: PathBuf,
    restarts: Arc<Count>,
    /// The files of a checkpoint that are nowhere to be found.
    losses: Arc<Count>,
}

impl Reading {
    fn context<'a>(&'a self, run: &'a Run) -> ReadContext<'a> {
        let Self { environment, disk, temp_dir, .. } = self;
        ReadContext { environment: *environment, disk, temp_dir, run }
    }

    /// Whether the end of what is there now is the end of the input.
    fn takes_the_end(&self) -> bool {
        self.once && !self.is_checkpointed
    }
}

#[derive(Clone)]
struct FollowSource {
    reading: Reading,
    kind: &'static str,
    change_log: Option<Arc<ChangeLog>>,
    /// Those of the format, and perhaps the file's name.
    fields: Vec<Field>,
    pipe: Option<Arc<Pipe>>,
    number: usize,
    saved: Option<Arc<SavedFeed>>,
    /// Whether the query reads any column.
    is_read: Arc<AtomicBool>,
}

/// Whether `options` ask to follow, and the others.
pub(crate) fn is_asked_for(options: &[Setting]) -> Result<(bool, Vec<Setting>)> {
    let (own, others): (Vec<_>, Vec<_>) =
        options.iter().cloned().partition(|option| option.name == "follow");
    Ok((own.last().map_or(Ok(false), Setting::boolean)?, others))
}

/// Waits until there is enough input to tell its columns. `input` opens a pipe.
pub(crate) fn open(
    paths: &[String],
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
    following: Following,
    input: impl FnOnce(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let (filename, options) = super::set::filename_option(options)?;
    let Following { once, is_checkpointed, number, saved } = following;
    let is_own = |saved: &&SavedFeed| {
        saved.facts["number"] == number && saved.facts["paths"] == serde_json::json!(paths)
    };
    let saved = saved.iter().find(is_own);
    let mut pipe = None;
    for path in paths.iter().filter(|path| !is_several(context.disk, path)) {
        let is_a_pipe = match context.disk.metadata(path) {
            Ok(metadata) => path == STDIN || !metadata.is_file(),
            Err(_) if saved.is_some() || path == STDIN => path == STDIN,
            Err(cause) => return Err(context.disk.unreadable(path, &cause)),
        };
        if is_a_pipe && (is_checkpointed || paths.len() > 1) {
            let what = if is_checkpointed {
                "a checkpoint of a pipe"
            } else {
                "following a pipe among other files"
            };
            return Err(Error::unsupported(what).with_hint(
                "a pipe cannot be read again: write it to a file, and follow that".to_owned(),
            ));
        }
        pipe = pipe.or(is_a_pipe.then_some(path));
    }
    let pipe = pipe.map(|path| input(path)?.into_pipe()).transpose()?;
    let Detected { kind, format, change_log } = match saved {
        Some(SavedFeed { facts, tables }) => {
            let fields =
                tables.first().map(|columns| import_fields(&columns.schema())).transpose()?;
            Detected::restore(
                &fact::<String>(facts, "kind")?,
                &facts["format"],
                fields.unwrap_or_default(),
                &options,
                context,
            )?
        }
        None => {
            let input = Sampled {
                paths,
                pipe: pipe.as_deref(),
                reader,
                options: &options,
                once,
                is_checkpointed,
            };
            input.wait(false, context)?
        }
    };
    if filename.is_some() && change_log.is_some() {
        return Err(Error::unsupported("`filename` for a change log"));
    }
    let fields = format
        .fields()
        .iter()
        .cloned()
        .chain(filename.map(|name| Field::new(name, Type::Varchar)))
        .collect();
    let reading = Reading {
        paths: paths.into(),
        reader,
        options: options.into(),
        format,
        is_whole: kind == WHOLE,
        columns: Vec::new(),
        once,
        is_checkpointed,
        environment: context.environment,
        disk: context.disk.clone(),
        temp_dir: context.temp_dir.to_owned(),
        restarts: Arc::default(),
        losses: Arc::default(),
    };
    let saved = saved.cloned().map(Arc::new);
    Ok(Arc::new(FollowSource {
        reading,
        kind,
        change_log,
        fields,
        pipe,
        number,
        saved,
        is_read: Arc::default(),
    }))
}

/// An input whose format is to be worked out.
struct Sampled<'a> {
    paths: &'a [String],
    pipe: Option<&'a Pipe>,
    reader: Option<Reader>,
    options: &'a [Setting],
    once: bool,
    is_checkpointed: bool,
}

impl Sampled<'_> {
    /// Waits for its columns, and if it `needs_types` for a row as well.
    fn wait(&self, needs_types: bool, context: ReadContext) -> Result<Detected> {
        loop {
            context.run.check()?;
            let (detected, may_grow) = self.look(context)?;
            match detected {
                Some(detected) if detected.format.is_typed() || !needs_types => {
                    return Ok(detected);
                }
                Some(detected) if !may_grow && !self.is_checkpointed => return Ok(detected),
                _ if may_grow => std::thread::sleep(POLL),
                _ => {
                    let hint =
                        "run it when there are some, or give the types with `columns`".to_owned();
                    return Err(Error::file(
                        &self.paths[0],
                        "it has no rows yet to tell its columns by",
                    )
                    .with_hint(hint));
                }
            }
        }
    }

    /// The format of the first file with rows, or else of any; and whether to hope for more.
    fn look(&self, context: ReadContext) -> Result<(Option<Detected>, bool)> {
        if let Some(pipe) = self.pipe {
            let mut has_ended = false;
            let arrived = |most| pipe.arrived(most).inspect(|(_, is_all)| has_ended = *is_all);
            return Ok((self.detect(&self.paths[0], arrived, context)?, !has_ended));
        }
        let mut best = None;
        for path in list_now(context.disk, self.paths, context.run)? {
            let start = |most: usize| {
                let unreadable = |cause| context.disk.unreadable(&path, &cause);
                let (file, mut bytes) = (context.disk.open(&path).map_err(unreadable)?, Vec::new());
                let is_compressed = Packing::of_file(&file, &path)? == Packing::Compressed;
                let text =
                    if is_compressed { whole::unpacked(&path, context)? } else { Box::new(file) };
                text.take(most as u64)
                    .read_to_end(&mut bytes)
                    .map_err(|cause| Error::file(&path, cause))?;
                Ok((bytes, is_compressed || (self.once && !self.is_checkpointed)))
            };
            match self.detect(&path, start, context)? {
                Some(typed) if typed.format.is_typed() => return Ok((Some(typed), false)),
                untyped => best = best.or(untyped),
            }
        }
        Ok((best, !self.once))
    }

    /// `start` gives up to so many bytes of the input, and whether no more will be added to it.
    fn detect(
        &self,
        path: &str,
        mut start: impl FnMut(usize) -> Result<(Vec<u8>, bool)>,
        context: ReadContext,
    ) -> Result<Option<Detected>> {
        let mut most = SAMPLE_BYTES;
        loop {
            let (bytes, has_ended) = start(most)?;
            let sample = Stretch {
                bytes: &bytes,
                path,
                lines_before: 0,
                is_last: has_ended && bytes.len() < most,
            };
            let detected = Detected::from_sample(
                &sample,
                self.pipe.is_some(),
                self.reader,
                self.options,
                context,
            )?;
            if bytes.len() < most
                || detected.as_ref().is_some_and(|detected| detected.format.is_typed())
            {
                return Ok(detected);
            } else if most > RECORD_BYTES {
                return Err(Error::file(
                    path,
                    format!("its first record runs past {RECORD_BYTES} bytes"),
                ));
            }
            most *= 2;
        }
    }
}

impl FileSource for FollowSource {
    /// A header alone is enough for a query that reads no column. Any other waits for a row.
    fn settle(&self, all: bool, run: &Run) -> Result<Option<Arc<dyn FileSource>>> {
        let Reading { paths, reader, options, format, once, is_checkpointed, .. } = &self.reading;
        if format.is_typed() || !(all || self.is_read.load(Ordering::Relaxed)) {
            return Ok(None);
        }
        let (reader, once, is_checkpointed) = (*reader, *once, *is_checkpointed);
        let input =
            Sampled { paths, pipe: self.pipe.as_deref(), reader, options, once, is_checkpointed };
        let Detected { kind, format, change_log } = input.wait(true, self.reading.context(run))?;
        let fields = [format.fields(), &self.fields[self.reading.format.fields().len()..]].concat();
        let reading = Reading { format, is_whole: kind == WHOLE, ..self.reading.clone() };
        let is_typed = reading.format.is_typed();
        Ok(is_typed
            .then(|| Arc::new(Self { reading, kind, change_log, fields, ..self.clone() }) as _))
    }

    fn notes(&self) -> Vec<String> {
        let restarts = self.reading.restarts.note(|count| {
            format!("a file was truncated or replaced, and is read from its start ({count} so far)")
        });
        let losses = self.reading.losses.note(|count| {
            format!("{count} of the files that the last run read are gone or replaced; any rows that were added to them since are missed")
        });
        let notes = self.reading.format.notes().into_iter().chain(restarts).chain(losses);
        notes.map(|note| format!("{}: {note}", self.reading.paths[0])).collect()
    }
}

impl GrowingSource for FollowSource {
    fn retracts(&self) -> bool {
        self.change_log.is_some()
    }

    fn feed(&self, columns: &[usize]) -> Box<dyn Feed> {
        self.is_read.fetch_or(!columns.is_empty(), Ordering::Relaxed);
        Box::new(FollowFeed::new(self, columns))
    }
}

impl TableSource for FollowSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn estimated_rows(&self) -> f64 {
        Pipe::ESTIMATED_ROWS
    }

    fn growing(&self) -> Option<&dyn GrowingSource> {
        Some(self)
    }

    fn scan(self: Arc<Self>, _: ScanRequest) -> Pipeline<Batch> {
        Pipeline::new(|_| {
            Err(Error::unsupported(
                "a followed table in a form that must read it all while planning",
            ))
        })
    }
}

//! Works out the columns of a followed table from the first rows of its files, and waits for some
//! if there are none yet.

use std::time::Duration;

use super::columns::Columns;
use super::decoder::Decoder;
use super::files::{Content, WholeFile, is_finished};
use super::pipe;
use super::reading::{Kind, Reading};
use crate::data::Type;
use crate::io::cutter::{PIECE_BYTES, RECORD_BYTES};
use crate::io::growing::{FileColumn, Records, Stretch};
use crate::io::set::{check_declared, check_listed};
use crate::pipeline::Run;
use crate::plan::SettingValue;
use crate::storage::{Pipe, list_now};
use crate::{Error, Result};

/// So much is read of the first file with rows, unless its first record is longer. Of each other,
/// one piece is.
const SAMPLE_BYTES: usize = 4 << 20;

/// The survey ends after so many files or bytes. What the others bring is drift.
const MOST_FILES: usize = 1000;
const MOST_BYTES: u64 = 64 << 20;

/// How often an input that is too short is looked at again.
const POLL: Duration = Duration::from_millis(25);

struct Sample {
    shown: Shown,
    has_rows: bool,
    bytes: u64,
}

enum Shown {
    /// It is asked for its columns once all files have been seen, since one may settle another's.
    Growing(Box<dyn Records>),
    Whole(Vec<FileColumn>),
}

/// Waits for the names of the columns, and if it `needs_types` for a row as well.
pub(super) fn wait(
    reading: &Reading,
    pipe: Option<&Pipe>,
    needs_types: bool,
    run: &Run,
) -> Result<Columns> {
    loop {
        run.check()?;
        reading.forget_formats();
        let mut may_grow = !reading.once;
        let columns = match pipe {
            Some(pipe) => {
                let head = |most| pipe.arrived(most).inspect(|(_, is_all)| may_grow = !is_all);
                let decoder = |head: &[u8]| pipe::decoder_for(head, reading);
                let sample = of_text(&reading.paths[0], SAMPLE_BYTES, head, decoder)?;
                columns_of(sample.into_iter().collect(), &[], reading)?
            }
            None => of_files(reading, run)?,
        };
        match columns {
            Some(columns) if columns.has_rows || !needs_types || !may_grow => return Ok(columns),
            _ if may_grow => std::thread::sleep(POLL),
            _ => {
                let cause = "it has no rows yet to tell its columns by";
                let hint = "run it when there are some, or give the types with `columns`";
                return Err(Error::file(&reading.paths[0], cause).with_hint(hint.to_owned()));
            }
        }
    }
}

/// A fault in one file counts only if no other has rows. It is met again when that file is read.
fn of_files(reading: &Reading, run: &Run) -> Result<Option<Columns>> {
    let files = list_now(&reading.storage, &reading.paths, run)?;
    check_listed(&reading.storage, &reading.paths, &files, run)?;
    let mut samples: Vec<Sample> = Vec::new();
    let mut first_fault = None;
    let mut has_rows = false;
    let mut bytes = 0;
    for (number, path) in files.iter().enumerate() {
        run.check()?;
        if has_rows && (number >= MOST_FILES || bytes >= MOST_BYTES) {
            break;
        }
        let most = if has_rows { PIECE_BYTES } else { SAMPLE_BYTES };
        match of_file(path, most, reading, run) {
            Ok(None) => {}
            Ok(Some(sample)) => {
                has_rows |= sample.has_rows;
                bytes += sample.bytes;
                samples.push(sample);
            }
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    match first_fault {
        Some(fault) if !has_rows => Err(fault),
        _ => columns_of(samples, &files, reading),
    }
}

fn of_file(path: &str, most: usize, reading: &Reading, run: &Run) -> Result<Option<Sample>> {
    let Some(content) = Content::open(path, reading)? else { return Ok(None) };
    let version = content.version()?;
    let (format, growing) = match content.kind(reading, run)? {
        Kind::TooShort => return Ok(None),
        Kind::Growing(format, growing) => (format, growing),
        Kind::Whole(_) => {
            let shown = Shown::Whole(WholeFile::open(path, reading, run)?.columns());
            return Ok(Some(Sample { shown, has_rows: true, bytes: version.length }));
        }
    };
    let has_ended = content.is_packed || is_finished(&version, false, reading);
    let head = |most: usize| Ok((content.head(most as u64, reading, run)?, has_ended));
    of_text(path, most, head, |_| Ok(Some(Decoder::new(format, growing.clone(), reading))))
}

/// `head` gives up to so many bytes of the input, and whether no more will be added to it.
fn of_text(
    path: &str,
    mut most: usize,
    mut head: impl FnMut(usize) -> Result<(Vec<u8>, bool)>,
    decoder_for: impl Fn(&[u8]) -> Result<Option<Decoder>>,
) -> Result<Option<Sample>> {
    loop {
        let (bytes, has_ended) = head(most)?;
        let is_all = bytes.len() < most;
        let text = Stretch { bytes: &bytes, path, lines_before: 0, is_last: has_ended && is_all };
        let probed = decoder_for(&bytes)?.map(|mut decoder| decoder.probe(&text, None));
        let sample = probed.transpose()?.flatten().map(|(beginning, has_rows)| Sample {
            shown: Shown::Growing(beginning.records),
            has_rows,
            bytes: bytes.len() as u64,
        });
        if is_all || sample.as_ref().is_some_and(|sample| sample.has_rows) {
            return Ok(sample);
        }
        if most > RECORD_BYTES {
            let cause = format!("no row ends in its first {RECORD_BYTES} bytes");
            return Err(Error::file(path, cause));
        }
        most *= 2;
    }
}

/// `None` if no sample has any.
fn columns_of(
    mut samples: Vec<Sample>,
    files: &[String],
    reading: &Reading,
) -> Result<Option<Columns>> {
    let has_rows = samples.iter().any(|sample| sample.has_rows);
    samples.retain(|sample| sample.has_rows == has_rows);
    let mut columns = Columns::default();
    for sample in samples {
        let shown = match sample.shown {
            Shown::Growing(mut records) => records.columns(),
            Shown::Whole(columns) => columns,
        };
        columns.admit(shown, &[])?;
    }
    if columns.fields.is_empty() {
        columns.admit(declared_columns(reading), &[])?;
    }
    if columns.fields.is_empty() {
        return Ok(None);
    }
    columns.has_rows = has_rows || columns.fields.iter().all(|field| field.ty != Type::Null);
    columns.add_folders(files, reading)?;
    check_declared(&reading.options, &columns.fields)?;
    if let Some(name) = reading.set.filename.as_ref().filter(|it| columns.position(it).is_some()) {
        return Err(Error::name(format!("the files have a column named `{name}` already"))
            .with_hint("choose another, as in filename => 'path'".to_owned()));
    }
    columns.add_filename(reading);
    Ok(Some(columns))
}

/// Those of the `columns` option, which need no file.
fn declared_columns(reading: &Reading) -> Vec<FileColumn> {
    let option = reading.options.iter().find(|option| option.name == "columns");
    match option.map(|option| &option.value) {
        Some(SettingValue::Types(fields)) => fields.iter().cloned().map(FileColumn::new).collect(),
        _ => Vec::new(),
    }
}

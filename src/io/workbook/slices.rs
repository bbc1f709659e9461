//! A large xlsx as several smaller ones, so that each core can parse one.
//!
//! The library reads a sheet only from its start. So the sheets are unpacked once, and a slice is a
//! copy of the book in which each sheet has only a run of its rows. The rows state their numbers.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::pipeline::cancel;
use crate::storage::disk::scratch;
use crate::storage::stored::FileReader;
use crate::storage::{Object, StoredFile};

/// A slice is worth making for so much XML.
pub(super) const LEAST_SLICE_BYTES: u64 = if cfg!(debug_assertions) { 1 << 9 } else { 2 << 20 };

/// Each slice has its own copy of the book's table of texts in memory.
const MOST_SLICES: usize = 4;

const BLOCK_BYTES: u64 = 1 << 18;

const ROWS_TAG: &[u8] = b"sheetData>";
const END_OF_ROW: &[u8] = b"</row>";
const BETWEEN_ROWS: &[u8] = b"</row><row r=\"";

/// The XML of all the sheets of a book, end to end in a scratch file.
pub(super) struct UnpackedSheets {
    xml: File,
    length: u64,
    sheets: Vec<SheetPart>,
}

struct SheetPart {
    /// Its place in the zip.
    index: usize,
    bytes: Range<u64>,
}

/// Which of each sheet's rows a copy of the book has.
#[derive(Clone, Copy)]
pub(super) enum Rows {
    /// Nor has it the table of texts. It tells the names of the sheets and their merged cells.
    None,
    Slice {
        number: usize,
        count: usize,
    },
}

impl UnpackedSheets {
    pub fn new(temp_dir: &Path) -> io::Result<Self> {
        Ok(Self { xml: scratch::create(temp_dir)?, length: 0, sheets: Vec::new() })
    }

    /// Adds some `bytes` to the sheet that is at `index` in the zip.
    pub fn append(&mut self, index: usize, bytes: &[u8]) -> io::Result<()> {
        scratch::append(&self.xml, bytes)?;
        let start =
            self.sheets.pop_if(|last| last.index == index).map_or(self.length, |it| it.bytes.start);
        self.length += bytes.len() as u64;
        self.sheets.push(SheetPart { index, bytes: start..self.length });
        Ok(())
    }

    pub fn slices_for(&self, threads: usize) -> usize {
        threads.min(MOST_SLICES).min((self.length / LEAST_SLICE_BYTES) as usize).max(1)
    }

    /// The blocks of `range`, which overlap so that no tag falls between two.
    fn blocks(
        &self,
        range: Range<u64>,
    ) -> impl DoubleEndedIterator<Item = io::Result<(u64, Vec<u8>)>> {
        let count = (range.end - range.start).div_ceil(BLOCK_BYTES);
        (0..count).map(move |number| {
            let start = range.start + number * BLOCK_BYTES;
            let length = (range.end - start).min(BLOCK_BYTES + 64) as usize;
            cancel::spend(length);
            Ok((start, self.xml.read_range(start, length)?))
        })
    }

    fn find(&self, wanted: &[u8], range: Range<u64>) -> io::Result<Option<u64>> {
        for block in self.blocks(range) {
            let (start, bytes) = block?;
            if let Some(at) = memmem::find(&bytes, wanted) {
                return Ok(Some(start + at as u64));
            }
        }
        Ok(None)
    }

    /// What lies between `<sheetData>` and `</sheetData>`. It is empty if there is no such pair.
    fn rows_of(&self, sheet: &SheetPart) -> io::Result<Range<u64>> {
        let end = sheet.bytes.end;
        let Some(opening) = self.find(ROWS_TAG, sheet.bytes.clone())? else { return Ok(end..end) };
        let first = opening + ROWS_TAG.len() as u64;
        for block in self.blocks(first..end).rev() {
            let (start, bytes) = block?;
            let closing = memmem::rfind(&bytes, ROWS_TAG);
            if let Some(at) = closing.and_then(|at| memchr::memrchr(b'<', &bytes[..at])) {
                return Ok(first..start + at as u64);
            }
        }
        Ok(end..end)
    }

    /// Where the slice with this `number` starts among `rows`.
    fn cut(&self, rows: &Range<u64>, number: usize, count: usize) -> io::Result<u64> {
        if number == 0 {
            return Ok(rows.start);
        }
        let share = (rows.end - rows.start) * number as u64 / count as u64;
        let found = self.find(BETWEEN_ROWS, rows.start + share..rows.end)?;
        Ok(found.map_or(rows.end, |at| at + END_OF_ROW.len() as u64))
    }

    /// A copy of `book` with these `rows`, in a scratch file.
    pub fn copy_of(&self, book: FileReader, rows: Rows, temp_dir: &Path) -> io::Result<FileReader> {
        let mut book = ZipArchive::new(book)?;
        let file = scratch::create(temp_dir)?;
        let mut copy = ZipWriter::new(BufWriter::new(&file));
        for index in 0..book.len() {
            let part = book.by_index_raw(index)?;
            let name = part.name()?.into_owned();
            let Some(sheet) = self.sheets.iter().find(|sheet| sheet.index == index) else {
                let name = name.to_ascii_lowercase();
                let is_left_out = name.contains("/media/")
                    || matches!(rows, Rows::None) && name.ends_with("sharedstrings.xml");
                if !is_left_out {
                    copy.raw_copy_file(part)?;
                }
                continue;
            };
            let all = self.rows_of(sheet)?;
            let kept = match rows {
                Rows::None => all.end..all.end,
                Rows::Slice { number, count } => {
                    self.cut(&all, number, count)?..self.cut(&all, number + 1, count)?
                }
            };
            scratch::check_room(&file, sheet.bytes.end - sheet.bytes.start)?;
            let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            copy.start_file(name, stored)?;
            for range in [sheet.bytes.start..all.start, kept, all.end..sheet.bytes.end] {
                for block in self.blocks(range) {
                    let (_, bytes) = block?;
                    copy.write_all(&bytes[..bytes.len().min(BLOCK_BYTES as usize)])?;
                }
            }
        }
        copy.finish()?.flush()?;
        let file = Arc::new(StoredFile::new(file)?);
        Ok(FileReader { range: 0..file.length(), file })
    }
}

//! Reads a column of numbers, dates or text in the usual encodings, as late as can be.
//!
//! The `parquet` crate cuts the pages, and decompresses any but those in `snappy`, whose
//! `page_bytes` are unpacked as they are read. They hold `plain` values or `runs` of codes. Where
//! the crate's decoder would then build every value, this one stops at codes: places in a
//! dictionary, or among the values of the page. Only the codes of selected rows are looked up, and
//! a filter can test the dictionary instead of the rows.

mod page_bytes;
mod plain;
mod runs;
mod snappy;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::serialized_reader::SerializedPageReader;

use self::page_bytes::PageBytes;
use self::runs::{Runs, ends_early};
use super::file::ParquetFile;
use super::stored::{Stored, damaged};
use crate::data::{pack_bits, vectorised};

/// The values of some rows, not yet looked up.
#[derive(Clone)]
pub(super) struct Coded {
    /// In the Arrow type that they are stored in.
    pub values: ArrayRef,
    pub is_dictionary: bool,
    /// The place in `values` of each row, or NULL. With none, the rows are the values.
    codes: Option<UInt32Array>,
}

impl Coded {
    pub fn len(&self) -> usize {
        self.codes.as_ref().map_or(self.values.len(), Array::len)
    }

    /// Just the given rows.
    pub fn select(&self, rows: &UInt32Array) -> Result<Self> {
        let codes = match &self.codes {
            Some(codes) => UInt32Array::from(take(codes, rows, None)?.to_data()),
            None => rows.clone(),
        };
        Ok(Self { values: self.values.clone(), codes: Some(codes), ..*self })
    }

    /// The entry of `table` for each row, where `table` has one for each of `values`.
    pub fn look_up(&self, table: &ArrayRef) -> crate::Result<ArrayRef> {
        Ok(self.codes.as_ref().map_or(Ok(table.clone()), |codes| take(table, codes, None))?)
    }

    /// The codes of all `parts`, which use one dictionary. That of NULL is the one after its last.
    pub fn all_codes(parts: &[Self]) -> UInt32Array {
        if let [Self { codes: Some(codes), .. }] = parts
            && codes.null_count() == 0
        {
            return codes.clone();
        }
        let mut all = Vec::new();
        for part in parts {
            let Some(codes) = &part.codes else { continue };
            let first = all.len();
            all.extend_from_slice(codes.values());
            if let Some(nulls) = codes.nulls() {
                let null = part.values.len() as u32;
                (!nulls.inner()).set_indices().for_each(|row| all[first + row] = null);
            }
        }
        all.into()
    }

    /// As [`look_up`](Self::look_up), for a table of answers whose last is that for NULL.
    pub fn answers(&self, table: &[bool]) -> BooleanBuffer {
        let Some(codes) = &self.codes else { return table[..self.len()].into() };
        let answers = pack_bits(codes.values(), codes.values(), |code, _| table[code as usize]);
        match codes.nulls() {
            Some(nulls) if table.last() == Some(&true) => &answers | &!nulls.inner(),
            Some(nulls) => &answers & nulls.inner(),
            None => answers,
        }
    }
}

enum Values {
    Plain(PageBytes),
    Codes(Runs),
}

struct DataPage {
    rows_left: usize,
    /// 1 for a value and 0 for NULL. A required column has none.
    levels: Option<Runs>,
    values: Values,
}

impl DataPage {
    fn new(
        rows: u32,
        levels: Option<Buffer>,
        bytes: PageBytes,
        encoding: Encoding,
    ) -> Result<Self> {
        let values = match encoding {
            Encoding::PLAIN => Values::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                // A page of nothing but NULLs may lack even the width of its codes.
                let bytes = bytes.into_rest()?;
                let width = bytes.first().copied().unwrap_or(0);
                Values::Codes(Runs::new(bytes.slice(bytes.len().min(1)), width)?)
            }
            other => return Err(unreadable(other)),
        };
        let levels = levels.map(|levels| Runs::new(levels, 1)).transpose()?;
        Ok(Self { rows_left: rows as usize, levels, values })
    }

    /// Reads the levels of the next `rows`.
    fn nulls(&mut self, rows: usize) -> Result<Option<NullBuffer>> {
        let Some(levels) = &mut self.levels else { return Ok(None) };
        if levels.skip_repeated(1, rows)? {
            return Ok(None);
        }
        let levels = levels.read(rows)?;
        let nulls = NullBuffer::new(pack_bits(&levels, &levels, |level, _| level == 1));
        Ok((nulls.null_count() > 0).then_some(nulls))
    }
}

/// A writer may give up on its dictionary after a few pages, so it is read only when one needs it.
enum Dictionary {
    Absent,
    Unread { bytes: PageBytes, entries: usize },
    Read(ArrayRef),
}

/// One column of one row group.
pub(super) struct FlatColumn {
    pages: SerializedPageReader<Stored>,
    ty: DataType,
    is_optional: bool,
    /// If so, the pages come as they are stored.
    is_snappy: bool,
    dictionary: Dictionary,
    page: Option<DataPage>,
    /// The row that is read next.
    position: usize,
}

impl FlatColumn {
    /// The type that the column is stored in, if it can be read here.
    pub fn stored_type(file: &ParquetFile, group: usize, column: usize) -> Option<DataType> {
        let chunk = file.metadata().row_group(group).columns().get(file.leaves[column].start)?;
        let leaf = chunk.column_descr();
        let is_usual = |encoding| {
            use Encoding::*;
            matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE)
                // Java writers name this for the levels that a flat column does not have. If they
                // name RLE too, that is for the NULLs.
                || encoding.to_string() == "BIT_PACKED"
                    && (leaf.max_def_level() == 0 || chunk.encodings().any(|other| other == RLE))
        };
        let is_flat = leaf.max_rep_level() == 0 && leaf.max_def_level() <= 1;
        let decoded = file.footer.schema().field(column).data_type();
        let stored = match decoded {
            // The crate's decoder refuses padding after values of a fixed length, which fastparquet
            // writes. Other writers' are left to it, since it mends those that have lengths too.
            DataType::FixedSizeBinary(1..) => {
                let is_int96 = file.leaf_kinds[file.leaves[column].start].is_int96;
                (is_int96 || file.is_by_fastparquet()).then(|| decoded.clone())
            }
            _ => plain::type_as_stored(decoded, leaf.physical_type()),
        };
        stored.filter(|_| is_flat && chunk.encodings().all(is_usual))
    }

    pub fn open(file: &ParquetFile, group: usize, column: usize, ty: DataType) -> Result<Self> {
        let leaf = file.leaves[column].start;
        let chunk = file.metadata().row_group(group).column(leaf);
        // With these, a page is skipped without even reading its header.
        let places =
            file.metadata().page_index().and_then(|index| index.page_locations(group, leaf));
        let stored = Arc::new(file.stored.clone());
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let mut as_stored = chunk.clone().into_builder();
        if is_snappy {
            as_stored = as_stored.set_compression(Compression::UNCOMPRESSED);
        }
        let places = places.map(|all| all.to_vec());
        Ok(Self {
            pages: SerializedPageReader::new(
                stored,
                &as_stored.build()?,
                file.rows_in(group),
                places,
            )?,
            ty,
            is_optional: chunk.column_descr().max_def_level() == 1,
            is_snappy,
            dictionary: Dictionary::Absent,
            page: None,
            position: 0,
        })
    }

    /// Adds `rows`, which follow all that were read before, in a part for each page.
    pub fn read(&mut self, rows: Range<usize>, parts: &mut Vec<Coded>) -> Result<()> {
        while self.position < rows.end {
            let unwanted = rows.start.saturating_sub(self.position);
            let mut page = match self.page.take() {
                Some(page) if page.rows_left > unwanted => page,
                Some(passed) => {
                    self.position += passed.rows_left;
                    continue;
                }
                None => {
                    self.page = self.next_page(unwanted)?;
                    continue;
                }
            };
            let count =
                if unwanted > 0 { unwanted } else { page.rows_left.min(rows.end - self.position) };
            match unwanted {
                0 => parts.push(self.decode(&mut page, count)?),
                _ => self.skip(&mut page, count)?,
            }
            self.position += count;
            page.rows_left -= count;
            self.page = Some(page);
        }
        Ok(())
    }

    /// `None` if the next page was the dictionary, or had only `unwanted` rows and was not read.
    fn next_page(&mut self, unwanted: usize) -> Result<Option<DataPage>> {
        let missing = || damaged("it has fewer rows than the footer states");
        let next = self.pages.peek_next_page()?.ok_or_else(missing)?;
        if let Some(rows) =
            next.num_rows.or(next.num_levels).filter(|rows| !next.is_dict && *rows <= unwanted)
        {
            self.position += rows;
            return self.pages.skip_next_page().map(|()| None);
        }
        match self.pages.get_next_page()?.ok_or_else(missing)? {
            Page::DictionaryPage { buf, num_values, .. } => {
                // Codes are looked up later, in the one dictionary that the reader keeps.
                let Dictionary::Absent = self.dictionary else {
                    return Err(damaged("a column has more than one dictionary"));
                };
                let bytes = PageBytes::new(buf, self.is_snappy)?;
                self.dictionary = Dictionary::Unread { bytes, entries: num_values as usize };
                Ok(None)
            }
            Page::DataPage { buf, num_values, encoding, def_level_encoding, .. } => {
                let mut bytes = PageBytes::new(buf, self.is_snappy)?;
                let levels = match def_level_encoding {
                    _ if !self.is_optional => None,
                    Encoding::RLE => {
                        let length = *bytes.take(4)?.first_chunk().ok_or_else(ends_early)?;
                        Some(bytes.take(u32::from_le_bytes(length) as usize)?)
                    }
                    other => return Err(unreadable(other)),
                };
                DataPage::new(num_values, levels, bytes, encoding).map(Some)
            }
            // Its levels come first, and are not compressed.
            Page::DataPageV2 {
                mut buf,
                num_values,
                encoding,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            } => {
                let start = rep_levels_byte_len as usize;
                let end = start + def_levels_byte_len as usize;
                if end > buf.len() {
                    return Err(ends_early());
                }
                let levels = buf.split_to(end).slice(start..);
                let levels = self.is_optional.then(|| levels.into());
                let bytes = PageBytes::new(buf, self.is_snappy && is_compressed)?;
                DataPage::new(num_values, levels, bytes, encoding).map(Some)
            }
        }
    }

    fn dictionary(&mut self) -> Result<ArrayRef> {
        if let Dictionary::Unread { bytes, entries } = &mut self.dictionary {
            bytes.fill(usize::MAX)?;
            self.dictionary = Dictionary::Read(plain::read(bytes, *entries, &self.ty)?);
        }
        match &self.dictionary {
            Dictionary::Read(entries) => Ok(entries.clone()),
            _ => Err(damaged("a dictionary is missing")),
        }
    }

    fn skip(&self, page: &mut DataPage, rows: usize) -> Result<()> {
        let count = rows - page.nulls(rows)?.map_or(0, |nulls| nulls.null_count());
        match &mut page.values {
            Values::Plain(bytes) => plain::skip(bytes, count, &self.ty),
            Values::Codes(runs) => runs.skip(count),
        }
    }

    fn decode(&mut self, page: &mut DataPage, rows: usize) -> Result<Coded> {
        let nulls = page.nulls(rows)?;
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let (values, codes) = match &mut page.values {
            Values::Plain(bytes) => (plain::read(bytes, count, &self.ty)?, None),
            Values::Codes(runs) => {
                let dictionary = self.dictionary()?;
                let codes = runs.read(count)?;
                let greatest = vectorised(
                    #[inline(always)]
                    || codes.iter().fold(0, |a, &b| b.max(a)),
                );
                if count > 0 && greatest as usize >= dictionary.len() {
                    return Err(damaged("a code is past the end of its dictionary"));
                }
                (dictionary, Some(codes))
            }
        };
        let is_dictionary = codes.is_some();
        let Some(nulls) = nulls else {
            return Ok(Coded { values, is_dictionary, codes: codes.map(UInt32Array::from) });
        };
        let mut spread = vec![0; rows];
        for (place, row) in nulls.valid_indices().enumerate() {
            spread[row] = codes.as_ref().map_or(place as u32, |codes| codes[place]);
        }
        Ok(Coded {
            values,
            is_dictionary,
            codes: Some(UInt32Array::new(spread.into(), Some(nulls))),
        })
    }
}

fn unreadable(encoding: Encoding) -> parquet::errors::ParquetError {
    damaged(format!("a page has the encoding {encoding}, which cannot be read here"))
}

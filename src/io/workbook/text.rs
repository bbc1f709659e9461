//! The cells of a sheet as CSV, as a spreadsheet would save them: every row as wide as the widest.
//!
//! A merged cell has its value in its first row and column alone. A text or a date that is merged
//! downwards is the value of each of its rows, and a heading that is merged across is that of each
//! of its columns. A merged number stays one number, or it would be summed several times.

use std::collections::BTreeSet;
use std::ops::Range;

use calamine::{Data, Dimensions};

use super::cell::{
    has_other_marks, has_three_decimals, is_blank, is_label, is_number_like_code, is_text,
    write_field,
};
use super::options::Options;
use super::package::too_large;
use crate::data::sql_string;
use crate::pipeline::{Reservation, Run};
use crate::{Error, Result};

const MOST_TEXT_BYTES: usize = 2 << 30;

const LINE_END: &[u8] = b"\r\n";

pub(super) struct SheetText<'a> {
    pub path: &'a str,
    options: &'a Options,
    run: &'a Run,
    /// Those that no row has reached yet, the next one last.
    merges: Vec<Dimensions>,
    /// The merged texts that go on below the last row, each with its area.
    descending: Vec<(Dimensions, Data)>,
    /// That of its first cell.
    first_row: Option<u32>,
    /// The number of the row that is being gathered, and its cells by column.
    row: u32,
    cells: Vec<(u32, Data)>,
    /// Whether no row so far has had anything but text.
    is_in_headings: bool,
    header_rows: Option<usize>,
    lines: Vec<Line>,
    fields: String,
    /// Where each number such as `1.234` ends among the `fields`. If any text `has_other_marks`,
    /// these gain a 0, so that they are not taken for thousands.
    three_decimals: Vec<usize>,
    has_other_marks: bool,
    /// The columns that have text such as `1.10` below their first row.
    with_codes: BTreeSet<u32>,
    memory: Reservation,
}

pub(super) struct SheetCsv {
    pub text: Vec<u8>,
    pub memory: Reservation,
    /// How tall the header is, if its merged cells show that.
    pub header_rows: Option<usize>,
    /// The places of the columns with text such as `1.10`, which may be a version or an amount.
    pub with_codes: Vec<usize>,
}

/// A row that has any cell.
struct Line {
    row: u32,
    /// From its first cell to its last.
    columns: Range<u32>,
    /// Where its fields end among those of all.
    end: usize,
}

impl<'a> SheetText<'a> {
    pub fn new(
        path: &'a str,
        options: &'a Options,
        mut merges: Vec<Dimensions>,
        run: &'a Run,
    ) -> Self {
        merges.sort_by_key(|area| std::cmp::Reverse(area.start));
        Self {
            path,
            options,
            run,
            merges,
            descending: Vec::new(),
            first_row: None,
            row: 0,
            cells: Vec::new(),
            is_in_headings: true,
            header_rows: None,
            lines: Vec::new(),
            fields: String::new(),
            three_decimals: Vec::new(),
            has_other_marks: false,
            with_codes: BTreeSet::new(),
            memory: run.reserve("workbook"),
        }
    }

    pub fn covers(&self, row: u32, column: u32) -> bool {
        self.options.rows.contains(&row) && self.options.columns.contains(&column)
    }

    pub fn add(&mut self, row: u32, column: u32, value: Data) -> Result<()> {
        if is_blank(&value) {
            return Ok(());
        }
        if row < self.row {
            return Err(Error::file(
                self.path,
                "the workbook is damaged: its rows are out of order",
            ));
        }
        if row > self.row {
            self.end_row()?;
            self.row = row;
        }
        self.first_row.get_or_insert(row);
        self.cells.push((column, value));
        Ok(())
    }

    /// Gives the row's merged cells their values.
    fn unmerge(&mut self) {
        let row = self.row;
        let own = self.cells.len();
        self.descending.retain(|(area, _)| row <= area.end.0);
        self.cells
            .extend(self.descending.iter().map(|(area, value)| (area.start.1, value.clone())));
        // The table is taken to start no further left than its title.
        let leftmost = self.lines.iter().take(1).map(|line| line.columns.start).min();
        let mut downward = Vec::new();
        let mut has_a_wide_heading = false;
        while let Some(area) = self.merges.pop_if(|area| area.start.0 <= row) {
            let (top, left) = area.start;
            let origin = self.cells[..own].iter().find(|(column, _)| top == row && *column == left);
            let Some((_, value)) = origin.cloned() else { continue };
            let is_a_title = own == 1 && leftmost.is_none_or(|first| left <= first);
            if self.is_in_headings && !is_a_title {
                let last = area.end.1.min(left.saturating_add(u16::MAX.into()));
                self.cells.extend((left..last).map(|column| (column + 1, value.clone())));
                has_a_wide_heading |= last > left;
            }
            if is_label(&value) && !is_a_title {
                downward.push((area, value));
            }
        }
        if has_a_wide_heading && self.lines.iter().all(|line| line.columns.len() == 1) {
            let bottom = downward.iter().map(|(area, _)| area.end.0).max();
            let bottom = bottom.filter(|&bottom| bottom > row && self.options.rows.contains(&row));
            self.header_rows = bottom.map(|bottom| (bottom - row + 1) as usize);
        }
        // Beside a wide heading, a tall one is the name of its column just once.
        self.descending.extend(downward.into_iter().filter(|_| !has_a_wide_heading));
        self.is_in_headings &= self.cells.iter().all(|(_, value)| is_text(value));
    }

    fn write(&mut self, value: &Data) {
        let start = self.fields.len();
        write_field(value, &mut self.fields);
        if has_three_decimals(value, &self.fields[start..]) {
            self.three_decimals.push(self.fields.len());
        }
        self.has_other_marks = self.has_other_marks || has_other_marks(value);
    }

    fn end_row(&mut self) -> Result<()> {
        self.unmerge();
        let mut cells = std::mem::take(&mut self.cells);
        cells.retain(|(column, _)| self.covers(self.row, *column));
        cells.sort_by_key(|(column, _)| *column);
        cells.dedup_by_key(|(column, _)| *column);
        if let Some(&(first, _)) = cells.first() {
            let mut last = first;
            for (column, value) in cells.drain(..) {
                self.fields.extend((last..column).map(|_| ','));
                self.write(&value);
                let may_be_a_name = self.lines.is_empty() && !self.options.has_no_header;
                if !may_be_a_name && is_number_like_code(&value) {
                    self.with_codes.insert(column);
                }
                last = column;
            }
            self.lines.push(Line {
                row: self.row,
                columns: first..last + 1,
                end: self.fields.len(),
            });
        }
        self.cells = cells;
        if self.fields.len() > MOST_TEXT_BYTES {
            return Err(too_large(self.path));
        }
        let places = size_of_val(&*self.lines) + size_of_val(&*self.three_decimals);
        self.memory.resize(self.fields.capacity() + places)?;
        self.run.check()
    }

    /// The texts of some `slices` of a sheet as one. Only the first knew of the merged cells, so it
    /// is `None` unless the others lie below those, and each below the one before.
    pub fn joined(slices: Vec<Self>, last_merged_row: Option<u32>) -> Result<Option<Self>> {
        let mut slices = slices.into_iter();
        let Some(mut all) = slices.next() else { return Ok(None) };
        all.end_row()?;
        for mut slice in slices.filter(|slice| slice.first_row.is_some()) {
            let last_row = all.first_row.map(|_| all.row);
            if slice.first_row <= last_row.max(last_merged_row) {
                return Ok(None);
            }
            slice.end_row()?;
            let offset = all.fields.len();
            all.lines.extend(slice.lines.into_iter().map(|it| Line { end: it.end + offset, ..it }));
            all.fields.push_str(&slice.fields);
            all.three_decimals.extend(slice.three_decimals.iter().map(|end| end + offset));
            all.has_other_marks |= slice.has_other_marks;
            all.with_codes.extend(slice.with_codes);
            all.memory.absorb(slice.memory);
            all.first_row = all.first_row.or(slice.first_row);
            all.row = slice.row;
        }
        // Its last row has been ended, and must not gain the merged texts again.
        all.descending.clear();
        Ok(Some(all))
    }

    pub fn finish(mut self, sheet: &str) -> Result<SheetCsv> {
        self.end_row()?;
        if !self.has_other_marks || self.options.is_all_text {
            self.three_decimals.clear();
        }
        let Self { lines, fields, options, header_rows, mut memory, .. } = self;
        let mut three_decimals = self.three_decimals.into_iter().peekable();
        let Some((first, last)) = lines.first().zip(lines.last()) else {
            let part = if *options.rows.end() < u32::MAX { "that range of " } else { "" };
            return Err(Error::file(
                self.path,
                format!("{part}the sheet {} is empty", sql_string(sheet)),
            ));
        };
        let left = lines.iter().map(|line| line.columns.start).min().unwrap_or(0);
        let right = lines.iter().map(|line| line.columns.end).max().unwrap_or(0);
        let padding = (last.row as usize + 1) * (right - left + 1) as usize;
        if fields.len() + padding > MOST_TEXT_BYTES {
            return Err(too_large(self.path));
        }
        memory.grow(fields.len() + padding)?;
        let mut text = Vec::with_capacity(fields.len() + padding);
        let commas = |count: u32| std::iter::repeat_n(b',', count as usize);
        // With blank lines above it, a line has the number of its row.
        let blank_lines = if options.has_no_header { 0 } else { first.row };
        text.extend(LINE_END.repeat(blank_lines as usize));
        let mut next_row = first.row;
        let mut start = 0;
        for Line { row, columns, end } in &lines {
            for _ in next_row..*row {
                text.extend(commas(right - left - 1).chain(LINE_END.iter().copied()));
            }
            text.extend(commas(columns.start - left));
            while let Some(number_end) = three_decimals.next_if(|at| at <= end) {
                text.extend(&fields.as_bytes()[start..number_end]);
                text.push(b'0');
                start = number_end;
            }
            text.extend(&fields.as_bytes()[start..*end]);
            text.extend(commas(right - columns.end).chain(LINE_END.iter().copied()));
            next_row = row + 1;
            start = *end;
        }
        text.shrink_to_fit();
        memory.resize(text.len())?;
        let places = self.with_codes.iter().map(|column| (column - left) as usize);
        Ok(SheetCsv { text, memory, header_rows, with_codes: places.collect() })
    }
}

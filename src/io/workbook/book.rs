//! An open workbook of any kind: its sheets, and the cells of one.

use std::fmt::Display;
use std::io::BufReader;

use calamine::{Data, Dimensions, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};

use super::options::{Options, cell_name};
use super::package::{Kind, inspect};
use super::slices::{Rows, UnpackedSheets};
use super::text::{SheetCsv, SheetText};
use super::{COMPOUND_MAGIC, ZIP_MAGIC, ods};
use crate::data::sql_string;
use crate::io::ReadContext;
use crate::io::decoder_panics::unless_damaged;
use crate::storage::Input;
use crate::storage::stored::FileReader;
use crate::{Error, Result};

const MOST_NAMED_SHEETS: usize = 8;

pub(super) struct Book {
    path: String,
    bytes: FileReader,
    sheets: Sheets<BufReader<FileReader>>,
    is_uncomputed: bool,
    pub is_verbatim: bool,
    /// If it is set, `sheets` have no cells, and slices of these are read.
    unpacked: Option<UnpackedSheets>,
}

pub(super) struct Sheet {
    pub name: String,
    pub is_visible: bool,
}

fn unreadable(path: &str, cause: impl Display) -> Error {
    Error::file(path, format_args!("the workbook cannot be read: {cause}"))
}

/// The library trusts some lengths in a file, and panics where they are wrong.
fn distrusting<T>(path: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    unless_damaged(read)?.unwrap_or_else(|| Err(unreadable(path, "it is damaged")))
}

fn listed<'a>(sheets: impl Iterator<Item = &'a Sheet>) -> String {
    let mut names = Vec::from_iter(sheets.map(|sheet| sql_string(&sheet.name)));
    if names.len() > MOST_NAMED_SHEETS + 1 {
        let more = names.drain(MOST_NAMED_SHEETS..).count();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

impl Book {
    pub fn open(input: &Input, context: ReadContext) -> Result<Self> {
        let path = &input.path;
        let head = input.peek(COMPOUND_MAGIC.len())?;
        if !head.starts_with(ZIP_MAGIC) && head != COMPOUND_MAGIC {
            let hint = "if it is text, read it under a name that ends in .csv".to_owned();
            return Err(Error::file(path, "this is no workbook").with_hint(hint));
        }
        let file = input.whole_file(context.temp_dir, context.run)?;
        let whole = FileReader { range: 0..file.length(), file };
        let bytes = || BufReader::new(whole.clone());
        let package = head.starts_with(ZIP_MAGIC).then(|| inspect(bytes(), path, context));
        let mut package = package.transpose()?;
        let unpacked = package.as_mut().and_then(|package| package.sheets.take());
        let outline = match &unpacked {
            Some(sheets) => sheets.copy_of(whole.clone(), Rows::None, context.temp_dir),
            None => Ok(whole.clone()),
        };
        let outline = outline.map_err(|cause| unreadable(path, cause))?;
        let bytes = || BufReader::new(outline.clone());
        let open = || match package.as_ref().map(|package| &package.kind) {
            Some(Kind::Xlsx) => Xlsx::new(bytes()).map(Sheets::Xlsx).map_err(calamine::Error::from),
            Some(Kind::Xlsb) => Xlsb::new(bytes()).map(Sheets::Xlsb).map_err(Into::into),
            Some(Kind::Ods) => Ods::new(bytes()).map(Sheets::Ods).map_err(Into::into),
            None => match Xlsx::new(bytes()) {
                Err(locked @ calamine::XlsxError::Password) => Err(locked.into()),
                _ => Xls::new(bytes()).map(Sheets::Xls).map_err(Into::into),
            },
        };
        let sheets = distrusting(path, || open().map_err(|cause| unreadable(path, cause)))?;
        let is_verbatim = package.as_ref().is_some_and(|package| package.is_verbatim);
        let is_uncomputed = package.is_some_and(|package| package.is_uncomputed);
        Ok(Self { path: path.clone(), bytes: whole, sheets, is_uncomputed, is_verbatim, unpacked })
    }

    /// Those that have cells, unlike a chart's.
    pub fn sheets(&self) -> Vec<Sheet> {
        let all = self.sheets.sheets_metadata().iter();
        let sheet = |own: &calamine::Sheet| Sheet {
            name: own.name.clone(),
            is_visible: own.visible == SheetVisible::Visible,
        };
        all.filter(|own| own.typ == SheetType::WorkSheet).map(sheet).collect()
    }

    /// The name of the sheet to read, and a note if there are others that the user may have meant.
    pub fn choose(&self, wanted: Option<&str>) -> Result<(String, Option<String>)> {
        let all = self.sheets();
        let is_it = |sheet: &&Sheet| match wanted {
            Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
            None => sheet.is_visible,
        };
        let Some(chosen) = all.iter().find(is_it) else {
            let which = wanted.map_or("that is visible".to_owned(), sql_string);
            let hint = (!all.is_empty()).then(|| format!("it has {}", listed(all.iter())));
            return Err(Error::file(&self.path, format!("it has no sheet {which}")).with_hint(hint));
        };
        let note = (wanted.is_none() && all.len() > 1).then(|| {
            let others = listed(all.iter().filter(|sheet| sheet.name != chosen.name));
            format!("read the sheet {}; sheet => picks another: {others}", sql_string(&chosen.name))
        });
        Ok((chosen.name.clone(), note))
    }

    /// The chosen range of `sheet` as CSV, and its claim on the memory.
    pub fn text_of(
        &mut self,
        sheet: &str,
        options: &Options,
        context: ReadContext,
    ) -> Result<SheetCsv> {
        let path = self.path.clone();
        distrusting(&path, || {
            let merges = self.merged_cells(sheet)?;
            let new_text = |merges| SheetText::new(&path, options, merges, context.run);
            let Some(unpacked) = &self.unpacked else {
                let mut text = new_text(merges);
                read_cells(&mut self.sheets, sheet, self.is_uncomputed, &mut text)?;
                return text.finish(sheet);
            };
            let Self { bytes, is_uncomputed, .. } = &*self;
            let read_slice = |number: usize, count: usize| {
                let copy = unpacked.copy_of(
                    bytes.clone(),
                    Rows::Slice { number, count },
                    context.temp_dir,
                );
                let copy = copy.map_err(|cause| unreadable(&path, cause))?;
                let book = Xlsx::new(BufReader::with_capacity(1 << 17, copy));
                let mut book = Sheets::Xlsx(book.map_err(|cause| unreadable(&path, cause))?);
                let mut text = new_text(if number == 0 { merges.clone() } else { Vec::new() });
                read_cells(&mut book, sheet, *is_uncomputed, &mut text).map(|()| text)
            };
            let count = unpacked.slices_for(context.run.threads);
            let slices =
                context.run.map_in_parallel(0..count, |number| read_slice(number, count))?;
            let last_merged_row = merges.iter().map(|area| area.end.0).max();
            match SheetText::joined(slices, last_merged_row)? {
                Some(text) => text.finish(sheet),
                None => read_slice(0, 1)?.finish(sheet),
            }
        })
    }

    fn merged_cells(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        let path = &self.path;
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                book.merge_cells_by_sheet_name(sheet).map_err(|it| unreadable(path, it))
            }
            Sheets::Xls(book) => {
                book.merge_cells_by_sheet_name(sheet).map_err(|it| unreadable(path, it))
            }
            Sheets::Xlsb(book) => {
                book.merge_cells_by_sheet_name(sheet).map_err(|it| unreadable(path, it))
            }
            Sheets::Ods(_) => {
                let bytes = BufReader::new(self.bytes.clone());
                ods::merged_cells(bytes, sheet).map_err(|it| unreadable(path, it))
            }
        }
    }
}

fn read_cells(
    book: &mut Sheets<BufReader<FileReader>>,
    sheet: &str,
    is_uncomputed: bool,
    text: &mut SheetText,
) -> Result<()> {
    let path = text.path;
    let Sheets::Xlsx(book) = book else {
        let cells = book.worksheet_range(sheet).map_err(|it| unreadable(path, it))?;
        let (top, left) = cells.start().unwrap_or_default();
        let mut used = cells.used_cells();
        return used.try_for_each(|(row, column, value)| {
            text.add(top + row as u32, left + column as u32, value.clone())
        });
    };
    let mut cells = book.worksheet_cells_reader(sheet).map_err(|it| unreadable(path, it))?;
    while let Some(cell) =
        cells.next_cell_with_formula_metadata().map_err(|it| unreadable(path, it))?
    {
        let (row, column) = cell.pos;
        let value = Data::from(cell.value);
        let has_no_value = value == Data::Empty || is_uncomputed && value == Data::Float(0.0);
        if cell.formula.is_some() && has_no_value && text.covers(row, column) {
            let cause = format!("the formula in {} has no saved value", cell_name(row, column));
            let hint =
                "open the workbook in a spreadsheet and save it, or leave the cell out of `range`";
            return Err(Error::file(path, cause).with_hint(hint.to_owned()));
        }
        text.add(row, column, value)?;
    }
    Ok(())
}

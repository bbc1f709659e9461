//! The zip that most workbooks are. The library that reads them holds whole parts in memory, so
//! their size is checked before it sees any.

use std::io::{Read, Seek};

use zip::ZipArchive;

use super::slices::{LEAST_SLICE_BYTES, UnpackedSheets};
use crate::io::ReadContext;
use crate::{Error, Result};

/// Excel itself cannot open a workbook that is much larger.
const MOST_EXPANDED_BYTES: u128 = 2 << 30;

const BLOCK_BYTES: u64 = 1 << 20;

/// COPY signs a workbook that has a header with this name.
pub(super) const AUTHOR: &str = "sipql";

pub(super) struct Package {
    pub kind: Kind,
    /// Whether its writer asks for every formula to be computed when it is opened. Such a writer
    /// computes none itself, and may have saved 0 for each.
    pub is_uncomputed: bool,
    /// Whether COPY wrote it, and nothing has saved it since. It then has no title and no totals.
    pub is_verbatim: bool,
    /// Set if it is an xlsx that is large enough to be read in slices.
    pub sheets: Option<UnpackedSheets>,
}

pub(super) enum Kind {
    Xlsx,
    Xlsb,
    Ods,
}

pub(super) fn too_large(path: &str) -> Error {
    Error::limit("the workbook expands to more than 2 GiB").within(path)
}

pub(super) fn inspect(file: impl Read + Seek, path: &str, context: ReadContext) -> Result<Package> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::file(path, format_args!("the workbook is truncated or damaged ({cause})"))
    };
    let mut archive = ZipArchive::new(file).map_err(|cause| damaged(&cause))?;
    let mut expanded_bytes = 0;
    for index in 0..archive.len() {
        expanded_bytes +=
            u128::from(archive.by_index_raw(index).map_err(|it| damaged(&it))?.size());
    }
    if expanded_bytes > MOST_EXPANDED_BYTES {
        return Err(too_large(path));
    }
    let unwritable = |cause| Error::file(path, format_args!("it cannot be unpacked: {cause}"));
    let is_large = expanded_bytes > u128::from(2 * LEAST_SLICE_BYTES);
    let sheets = is_large.then(|| UnpackedSheets::new(context.temp_dir));
    let mut sheets = sheets.transpose().map_err(unwritable)?;
    let mut kind = None;
    let mut is_uncomputed = false;
    let mut is_verbatim = false;
    let mut block = Vec::new();
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let name = part.name().map_err(|cause| damaged(&cause))?.to_ascii_lowercase();
        let is_a_sheet = name.contains("/worksheets/") && name.ends_with(".xml");
        let mut left = part.size();
        let mut start = Vec::new();
        loop {
            context.run.check()?;
            block.clear();
            let read = part.by_ref().take(BLOCK_BYTES).read_to_end(&mut block);
            let count @ 1.. = read.map_err(|cause| damaged(&cause))? as u64 else { break };
            // The size that a part states need not be true.
            left =
                left.checked_sub(count).ok_or_else(|| damaged(&"a part is longer than it says"))?;
            if start.is_empty() {
                start.clone_from(&block);
            }
            if let Some(sheets) = sheets.as_mut().filter(|_| is_a_sheet) {
                sheets.append(index, &block).map_err(unwritable)?;
            }
        }
        let has = |text: &str| memchr::memmem::find(&start, text.as_bytes()).is_some();
        match name.rsplit(['/', '\\']).next() {
            Some("workbook.xml") => {
                kind = Some(Kind::Xlsx);
                is_uncomputed = has(r#"fullCalcOnLoad="1""#) || has(r#"fullCalcOnLoad="true""#);
            }
            // A spreadsheet changes the second name, and a library puts others between them.
            Some("core.xml") => {
                is_verbatim = has(&format!(">{AUTHOR}</dc:creator><cp:lastModifiedBy>{AUTHOR}<"))
            }
            Some("workbook.bin") => kind = Some(Kind::Xlsb),
            Some("mimetype") if has("spreadsheet") => kind = Some(Kind::Ods),
            _ => {}
        }
    }
    let kind =
        kind.ok_or_else(|| Error::file(path, "this is an office document, but no workbook"))?;
    let sheets = sheets.filter(|_| matches!(kind, Kind::Xlsx));
    Ok(Package { kind, is_uncomputed, is_verbatim, sheets })
}

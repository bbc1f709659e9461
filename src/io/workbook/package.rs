//! The zip that most workbooks are. The library that reads them holds whole parts in memory, so
//! their size is checked before it sees any.

use std::io::{self, Read, Seek};

use zip::ZipArchive;

use crate::pipeline::Run;
use crate::{Error, Result};

/// Excel itself cannot open a workbook that is much larger.
const MOST_EXPANDED_BYTES: u128 = 2 << 30;

pub(super) struct Package {
    pub kind: Kind,
    /// Whether its writer asks for every formula to be computed when it is opened. Such a writer
    /// computes none itself, and may have saved 0 for each.
    pub is_uncomputed: bool,
}

pub(super) enum Kind {
    Xlsx,
    Xlsb,
    Ods,
}

pub(super) fn too_large(path: &str) -> Error {
    Error::limit("the workbook expands to more than 2 GiB").within(path)
}

pub(super) fn inspect(file: impl Read + Seek, path: &str, run: &Run) -> Result<Package> {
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
    let mut kind = None;
    let mut is_uncomputed = false;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(|cause| damaged(&cause))?;
        let name = part.name().map_err(|cause| damaged(&cause))?.to_ascii_lowercase();
        let mut left = part.size();
        let mut start = Vec::new();
        let mut read = part.by_ref().take(1 << 20).read_to_end(&mut start).map(|it| it as u64);
        // The size that a part states need not be true.
        while let count @ 1.. = read.map_err(|cause| damaged(&cause))? {
            left =
                left.checked_sub(count).ok_or_else(|| damaged(&"a part is longer than it says"))?;
            run.check()?;
            read = io::copy(&mut part.by_ref().take(1 << 24), &mut io::sink());
        }
        let has = |text: &str| memchr::memmem::find(&start, text.as_bytes()).is_some();
        match name.rsplit(['/', '\\']).next() {
            Some("workbook.xml") => {
                kind = Some(Kind::Xlsx);
                is_uncomputed = has(r#"fullCalcOnLoad="1""#) || has(r#"fullCalcOnLoad="true""#);
            }
            Some("workbook.bin") => kind = Some(Kind::Xlsb),
            Some("mimetype") if has("spreadsheet") => kind = Some(Kind::Ods),
            _ => {}
        }
    }
    let kind =
        kind.ok_or_else(|| Error::file(path, "this is an office document, but no workbook"))?;
    Ok(Package { kind, is_uncomputed })
}

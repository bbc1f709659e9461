//! The bytes of a checkpoint.
//!
//! | part | bytes |
//! | --- | --- |
//! | magic | `sipql checkpoint` |
//! | version | 4 |
//! | sections | Each has 8 of length first. The first is JSON, and each other an Arrow stream of one batch. |
//! | checksum | 4: the CRC-32 of all before it |
//!
//! Numbers are little-endian.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use flate2::CrcWriter;
use serde_json::Value;

use crate::data::{decode_batch, encode_batch};
use crate::storage::{Object, version};

const MAGIC: &[u8] = b"sipql checkpoint";

/// It covers the tables that each operator saves and the saved states of each aggregate as well.
const VERSION: u32 = 2;

pub(super) struct Contents {
    pub version: u32,
    pub manifest: Value,
    pub tables: Vec<RecordBatch>,
    pub checksum: u32,
}

pub(super) fn write(
    out: &mut dyn Write,
    manifest: &Value,
    tables: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
) -> io::Result<()> {
    let mut out = CrcWriter::new(out);
    out.write_all(&[MAGIC, &VERSION.to_le_bytes()].concat())?;
    let encode = |table: RecordBatch| {
        let mut bytes = Vec::new();
        encode_batch(&table, &mut bytes).map(|()| bytes)
    };
    for section in [Ok(manifest.to_string().into_bytes())]
        .into_iter()
        .chain(tables.map(|table| encode(table?)))
    {
        let section = section.map_err(io::Error::other)?;
        out.write_all(&(section.len() as u64).to_le_bytes())?;
        out.write_all(&section)?;
    }
    out.write_all(&out.crc().sum().to_le_bytes())
}

/// Fails with what to tell the user.
pub(super) fn decode(bytes: &[u8]) -> Result<Contents, String> {
    let damaged = |how: &str| format!("the checkpoint is damaged: {how}");
    let (covered, checksum) = bytes.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
    let (version, sections) = covered
        .strip_prefix(MAGIC)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or_else(|| damaged("it does not start as one"))?;
    let checksum = u32::from_le_bytes(*checksum);
    if version::checksum(covered) != checksum {
        return Err(damaged("its checksum is wrong"));
    }
    match u32::from_le_bytes(*version) {
        version @ 1..=VERSION => contents(version, sections, checksum)
            .ok_or_else(|| damaged("a part of it cannot be read")),
        other => {
            Err(format!("the checkpoint has format {other}, and this sipql reads up to {VERSION}"))
        }
    }
}

fn contents(version: u32, mut rest: &[u8], checksum: u32) -> Option<Contents> {
    let mut sections = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk() {
        let section;
        (section, rest) =
            after.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        sections.push(section);
    }
    let (manifest, tables) = sections.split_first()?;
    let table = |bytes: &&[u8]| decode_batch(bytes.to_vec()).ok();
    Some(Contents {
        version,
        manifest: serde_json::from_slice(manifest).ok()?,
        tables: tables.iter().map(table).collect::<Option<_>>()?,
        checksum,
    })
}

/// The first section alone. Without the rest its checksum cannot be tested, so it may be wrong.
pub(super) fn unchecked_manifest(file: &dyn Object) -> Option<Value> {
    let start = (MAGIC.len() + size_of_val(&VERSION)) as u64;
    let length = u64::from_le_bytes(file.read_range(start, 8).ok()?.try_into().ok()?);
    let length = length.min(file.version().ok()?.length);
    serde_json::from_slice(&file.read_range(start + 8, length as usize).ok()?).ok()
}

/// The checksum that `file` ends with.
pub(super) fn last_checksum(file: &dyn Object) -> io::Result<u32> {
    let mut last = [0; 4];
    file.read_into(&mut last, file.version()?.length.saturating_sub(4))?;
    Ok(u32::from_le_bytes(last))
}

//! The index of a view's folder as bytes: a checksum, the build that wrote it, and the contents.
//! It has no version, since no other build reads past its name.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Contents;
use super::pack::{Block, Extent, Pack, Slice};
use crate::Result;
use crate::data::Fingerprint;
use crate::data::wire::{pack, unpack};
use crate::io::Ledger;
use crate::storage::checksum;
use crate::storage::disk::view_folder::ViewFolder;

const BUILD: &str = env!("SIPQL_BUILD");

#[derive(Serialize, Deserialize)]
struct SavedSlice {
    pack: Option<u64>,
    extent: Extent,
    rows: Range<usize>,
}

type Saved = (Vec<(Fingerprint, Vec<SavedSlice>)>, Ledger);

pub(super) fn encode(contents: &Contents) -> Result<Vec<u8>> {
    let saved = |Slice { block, rows }: &Slice| SavedSlice {
        pack: block.pack.number,
        extent: block.extent,
        rows: rows.clone(),
    };
    let kept =
        contents.kept.iter().map(|(key, kept)| (key, Vec::from_iter(kept.iter().map(saved))));
    let body = [BUILD.as_bytes(), &pack(&(Vec::from_iter(kept), &contents.ledger))?].concat();
    Ok([&checksum(&body).to_le_bytes()[..], &body].concat())
}

/// What `folder` has, as far as its packs are still there. `None` if its index is of no use.
pub(super) fn load(folder: &ViewFolder) -> Option<Contents> {
    let bytes = folder.index().ok()?;
    let (stated, body) = bytes.split_first_chunk()?;
    let body = Some(body).filter(|body| checksum(body) == u32::from_le_bytes(*stated))?;
    let (kept, ledger): Saved = unpack(body.strip_prefix(BUILD.as_bytes())?).ok()?;
    let open = |number: u64| {
        let file = folder.open_pack(number).ok()?;
        let length = file.metadata().ok()?.len();
        Some(Pack::new(Some(number), file, length))
    };
    let mut packs = HashMap::<u64, Option<Arc<Pack>>>::default();
    let mut slice = |SavedSlice { pack, extent, rows }| {
        let number = pack?;
        let pack = packs.entry(number).or_insert_with(|| open(number)).clone()?;
        Some(Slice { block: Block { pack, extent }, rows })
    };
    let whole = |(key, slices): (_, Vec<_>)| {
        Some((key, slices.into_iter().map(&mut slice).collect::<Option<_>>()?))
    };
    Some(Contents { kept: kept.into_iter().filter_map(whole).collect(), ledger })
}

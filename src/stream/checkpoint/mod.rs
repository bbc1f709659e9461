//! Checkpoints: all that another process needs to go on from the end of a micro-batch.
//!
//! A `shelf` has one for each output. Each is one `file`, with a `manifest` and some tables, which
//! its `keeper` replaces by a rename. One that is damaged, in use or of another query is refused,
//! and left as it is.

mod file;
mod keeper;
mod manifest;
mod shelf;

use std::path::Path;

use self::file::Contents;
pub(crate) use self::keeper::Keeper;
pub(crate) use self::manifest::Identity;
use self::manifest::{Manifest, Unpacked, unpack};
pub(crate) use self::shelf::Shelf;
use super::dataflow::SavedState;
use crate::plan::SavedFeed;
use crate::storage::Object;
use crate::storage::disk::durable;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Checkpoint {
    manifest: Manifest,
    checksum: u32,
    pub feeds: Vec<SavedFeed>,
    state: SavedState,
}

fn start_afresh(error: Error) -> Error {
    error
        .with_hint("to start from the beginning, give another folder or remove this one".to_owned())
}

impl Checkpoint {
    /// The one at `place` on a `shelf`, if there is one.
    pub fn read(shelf: &Shelf, place: &Path) -> Result<Option<Self>> {
        let unreadable =
            |cause| shelf.refusal(format_args!("the checkpoint cannot be read: {cause}"));
        let Some(file) = durable::open(place).map_err(unreadable)? else { return Ok(None) };
        let length = file.version().map_err(unreadable)?.length;
        let bytes = file.read_range(0, length as usize).map_err(unreadable)?;
        let Contents { version, manifest, tables, checksum } =
            file::decode(&bytes).map_err(|cause| start_afresh(shelf.refusal(cause)))?;
        let damaged =
            |cause| start_afresh(shelf.refusal(format_args!("the checkpoint is damaged: {cause}")));
        let Unpacked { manifest, feeds, state } =
            unpack(version, manifest, tables).map_err(damaged)?;
        Ok(Some(Self { manifest, checksum, feeds, state }))
    }

    /// The path of its COPY.
    pub fn target(&self) -> Option<&str> {
        self.manifest.identity.target.as_deref()
    }

    /// Set if its query started under format 1, which kept no rows for `now()` to take back, and
    /// had freed each window as soon as a later row came. It goes on so.
    pub fn format_1_now(&self) -> Option<i64> {
        self.manifest.format_1_now
    }
}

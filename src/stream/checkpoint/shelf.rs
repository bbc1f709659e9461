//! The folder that holds the checkpoints of a script: one for each of its continuous outputs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file::unchecked_manifest;
use super::{Checkpoint, Identity};
use crate::storage::Storage;
use crate::storage::disk::durable;
use crate::storage::version::checksum;
use crate::{Error, Result};

/// That of the query that prints its changes. Format 1 gave this name to its one query of any kind.
const FIRST: &str = "checkpoint";

#[derive(Clone)]
pub(crate) struct Shelf(pub PathBuf);

impl Shelf {
    pub(super) fn refusal(&self, cause: impl Display) -> Error {
        Error::file(&self.0.to_string_lossy(), cause)
    }

    /// Where the checkpoint of a `statement` is kept, whose COPY writes to `target` if it is one.
    pub fn place_of(&self, statement: &str, target: Option<&str>) -> PathBuf {
        let first = self.0.join(FIRST);
        let Some(target) = target else { return first };
        let own = self.0.join(format!("{FIRST}-{:08x}", checksum(target.as_bytes())));
        let is_in_first = || match manifest_at(&first) {
            Some(manifest) if manifest.get("target").is_some() => manifest["target"] == target,
            Some(manifest) => manifest["statement"].as_str().is_some_and(|saved| {
                let name = Path::new(target).file_name().unwrap_or_default().to_string_lossy();
                let writes_there = saved.starts_with("copy") && saved.contains(&format!("{name}'"));
                saved == statement || writes_there
            }),
            // If it is damaged it may be anyone's, and must be refused.
            None => is_there(&first),
        };
        if !is_there(&own) && is_in_first() { first } else { own }
    }

    pub(super) fn lock_of(place: &Path) -> PathBuf {
        match place.file_name().is_some_and(|name| name == FIRST) {
            true => place.with_file_name("lock"),
            false => place.with_extension("lock"),
        }
    }

    /// The places of all its checkpoints.
    fn places(&self) -> Vec<PathBuf> {
        let folder = self.0.to_string_lossy();
        let names = Storage::unrestricted().store_of(&folder).names_in(&folder).unwrap_or_default();
        let is_one = |name: &&String| name.starts_with(FIRST) && !name.contains('.');
        let mut places = Vec::from_iter(names.iter().filter(is_one).map(|name| self.0.join(name)));
        places.sort();
        places
    }

    pub fn all(&self) -> Result<Vec<Checkpoint>> {
        self.places().iter().filter_map(|place| Checkpoint::read(self, place).transpose()).collect()
    }

    /// Fails if a new checkpoint would repeat what one that is not `claimed` has written elsewhere.
    /// The path of its output was more likely edited than a second one added.
    pub(super) fn refuse_a_twin(&self, identity: &Identity, claimed: &[PathBuf]) -> Result<()> {
        for place in self.places().iter().filter(|place| !claimed.contains(place)) {
            let other =
                manifest_at(place).and_then(|it| serde_json::from_value::<Identity>(it).ok());
            let is_a_twin =
                |other: &Identity| other.meanings.iter().any(|it| identity.meanings.contains(it));
            let Some(target) = other.filter(is_a_twin).and_then(|other| other.target) else {
                continue;
            };
            let hint = format!(
                "to go on in a new file, keep the path and move {target} away; to write all rows \
                 again elsewhere, put this COPY after that one in a script, or give it another folder"
            );
            let cause = format!("the checkpoint has this query write to {target}");
            return Err(self.refusal(cause).with_hint(hint));
        }
        Ok(())
    }
}

fn is_there(place: &Path) -> bool {
    durable::open(place).is_ok_and(|file| file.is_some())
}

fn manifest_at(place: &Path) -> Option<Value> {
    unchecked_manifest(&durable::open(place).ok()??)
}

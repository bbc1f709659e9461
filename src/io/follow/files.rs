//! The files that some paths stand for, as they come, grow, are rotated and go.

use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde_json::Value;

use super::reading::Reading;
use super::tail::{Tail, identity};
use crate::Result;
use crate::data::Batch;
use crate::io::growing::fact;
use crate::pipeline::Run;
use crate::storage::{Storage, list_now};

/// While there is plenty to read, the files are looked at only this often.
const BUSY_LOOK: Duration = Duration::from_millis(200);

/// The files of a larger set are opened again for each read.
const MOST_KEPT_OPEN: usize = 64;

pub(super) struct Files {
    /// In the order in which they were found, which is that in which they are read.
    tails: Vec<Tail>,
    last_look: Option<Instant>,
    /// Whether all that the last look showed has been given.
    pub is_drained: bool,
    /// How many it has found.
    pub found: usize,
}

impl Files {
    /// `saved` has the files of a checkpoint.
    pub fn new(saved: &[Value], reading: &Reading) -> Result<Self> {
        let mut tails = Vec::new();
        for saved in saved {
            let (path, own): (String, (u64, u64)) =
                (fact(saved, "path")?, fact(saved, "identity")?);
            // A file that was copied back has a new identity, and one that was rotated a new name.
            let mut found = None;
            for path in renamed(&reading.storage, &path, own).into_iter().chain([path.clone()]) {
                found = found
                    .map_or_else(|| Tail::resume(&path, saved, reading), |tail| Ok(Some(tail)))?;
            }
            reading.losses.add(usize::from(found.is_none() && !fact::<bool>(saved, "is_gone")?));
            tails.extend(found);
        }
        Ok(Self { tails, last_look: None, is_drained: false, found: 0 })
    }

    pub fn save(&self) -> Vec<Value> {
        self.tails.iter().map(Tail::save).collect()
    }

    /// Up to `most` rows, each batch with the path of its file.
    pub fn take(
        &mut self,
        mut most: usize,
        reading: &Reading,
        run: &Run,
    ) -> Result<Vec<(Batch, String)>> {
        if self
            .last_look
            .is_none_or(|last| !reading.once && (self.is_drained || last.elapsed() > BUSY_LOOK))
        {
            self.look(reading, run)?;
        }
        let mut batches = Vec::new();
        for tail in &mut self.tails {
            while most > 0
                && let Some(batch) = tail.take(most, reading, run)?
            {
                most -= batch.rows;
                batches.push((batch, tail.path.clone()));
            }
        }
        self.is_drained = most > 0;
        self.tails.retain(|tail| !tail.is_spent(reading));
        Ok(batches)
    }

    fn look(&mut self, reading: &Reading, run: &Run) -> Result<()> {
        let mut unseen: HashMap<_, usize> =
            self.tails.iter().map(|tail| tail.identity).zip(0..).collect();
        let mut seen = foldhash::HashSet::default();
        for path in list_now(&reading.storage, &reading.paths, run)? {
            let metadata = match reading.storage.stat(&path).map(|found| found.version) {
                Err(cause) if cause.kind() == NotFound => continue,
                other => other.map_err(|cause| reading.storage.unreadable(&path, &cause))?,
            };
            let own = identity(&metadata);
            match unseen.remove(&own).map(|place| &mut self.tails[place]) {
                Some(tail) => {
                    tail.path = path;
                    tail.gone_since = None;
                    tail.observe(&metadata);
                }
                None if seen.contains(&own) => {}
                None => {
                    self.tails.push(Tail::new(path, &metadata, reading));
                    self.found += 1;
                }
            }
            seen.insert(own);
        }
        let are_few = self.tails.len() <= MOST_KEPT_OPEN;
        for tail in &mut self.tails {
            let is_gone = unseen.contains_key(&tail.identity);
            if tail.file.is_none() && (are_few || is_gone) {
                if let Some(path) =
                    is_gone.then(|| renamed(&reading.storage, &tail.path, tail.identity)).flatten()
                {
                    tail.path = path;
                }
                tail.file = tail.open(&reading.storage)?;
            }
            if is_gone {
                tail.gone_since.get_or_insert_with(Instant::now);
                let metadata = tail.file.as_ref().and_then(|file| file.version().ok());
                metadata.inspect(|metadata| tail.observe(metadata));
            }
        }
        self.last_look = Some(Instant::now());
        Ok(())
    }
}

/// The name that the file which was at `path` has now in the same folder, if that is another.
fn renamed(storage: &Storage, path: &str, own: (u64, u64)) -> Option<String> {
    let is_it = |path: &Path| {
        storage.stat(&path.to_string_lossy()).is_ok_and(|found| identity(&found.version) == own)
    };
    let folder = Path::new(path).parent().filter(|_| !is_it(Path::new(path)))?;
    let neighbours = storage.store_of(path).names_in(folder.to_str()?).ok()?.into_iter();
    let found = neighbours.map(|name| folder.join(name)).find(|path| is_it(path))?;
    found.into_os_string().into_string().ok()
}

//! Tells when the files of some tables have changed.

use std::time::{Duration, Instant};

use super::listing::list_now;
use super::stores::Storage;
use super::url::is_url;
use super::version::Version;
use crate::Result;
use crate::pipeline::Run;

/// A file that is being written over is empty or gone for a moment, and then half there. It is
/// taken to be whole once it has stayed the same for so long.
const STILLNESS: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Looking takes at most one part in so many of the time, while nothing waits for the answer.
const LOOKING_SHARE: u32 = 100;

/// The least time between two looks at `paths`. Each request to a bucket costs money.
pub(crate) fn least_pause<'a>(paths: impl IntoIterator<Item = &'a String>) -> Duration {
    let is_remote = paths.into_iter().any(|path| is_url(path));
    if is_remote { Duration::from_secs(1) } else { Duration::ZERO }
}

/// Each file that the paths stand for, with its version unless it is gone.
type Snapshot = Vec<(String, Option<Version>)>;

/// Tells whether a table that is in no such file has changed.
type Probe = Box<dyn Fn() -> Result<bool> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Watch {
    tables: Vec<(Storage, Vec<String>)>,
    seen: Snapshot,
    probe: Option<Probe>,
    /// When it next looks, unless it is urgent.
    next_look: Option<Instant>,
}

impl Watch {
    /// Each table is given by its storage and its paths.
    pub fn new(tables: Vec<(Storage, Vec<String>)>, run: &Run) -> Result<Self> {
        let mut watch = Self { tables, ..Self::default() };
        watch.seen = watch.snapshot(run)?;
        Ok(watch)
    }

    /// Has it ask `probe` too, whenever it looks.
    pub fn with_probe(self, probe: impl Fn() -> Result<bool> + Send + Sync + 'static) -> Self {
        Self { probe: Some(Box::new(probe)), ..self }
    }

    /// If they have, it first waits for their writer to finish.
    pub fn has_changed(&mut self, is_urgent: bool, run: &Run) -> Result<bool> {
        let started = Instant::now();
        if !is_urgent && self.next_look.is_some_and(|next| started < next) {
            return Ok(false);
        }
        let mut latest = self.snapshot(run)?;
        let is_probed_change = self.probe.as_ref().map_or(Ok(false), |probe| probe())?;
        let paths = self.tables.iter().flat_map(|(_, paths)| paths);
        let pause = (started.elapsed() * LOOKING_SHARE).max(least_pause(paths));
        self.next_look = Some(Instant::now() + pause);
        if latest == self.seen {
            return Ok(is_probed_change);
        }
        while started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(STILLNESS);
            run.check()?;
            let earlier = std::mem::replace(&mut latest, self.snapshot(run)?);
            let has_content = |(_, version): &(_, Option<Version>)| {
                version.is_some_and(|version| version.length > 0)
            };
            if earlier == latest && latest.iter().any(has_content) {
                break;
            }
        }
        Ok(true)
    }

    fn snapshot(&self, run: &Run) -> Result<Snapshot> {
        let mut files = Snapshot::new();
        for (storage, paths) in &self.tables {
            for path in list_now(storage, paths, run)? {
                let version = storage.stat(&path).ok().map(|found| found.version);
                files.push((path, version));
            }
        }
        Ok(files)
    }
}

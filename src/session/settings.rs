//! What SET and the builder can change. Each statement works with a copy.

use std::path::PathBuf;

use chrono_tz::Tz;

use crate::Result;
use crate::functions::calendar::zone_named;
use crate::pipeline::{MOST_THREADS, MemoryPool, Run, available_threads};
use crate::plan::Setting;
use crate::stream::Pace;

const NAMES: &[&str] = &["batch_rows", "optimizer", "threads", "timezone"];

/// Few enough that the columns of a batch stay in a core's cache from one node to the next.
const BATCH_ROWS: usize = 8192;

#[derive(Clone)]
pub(super) struct Settings {
    pub threads: usize,
    pub memory_limit: usize,
    pub temp_dir: PathBuf,
    pub time_zone: Tz,
    pub batch_rows: usize,
    pub optimizes: bool,
    pub pace: Pace,
    pub checkpoint: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: available_threads(),
            memory_limit: usize::MAX,
            temp_dir: std::env::temp_dir(),
            time_zone: Tz::UTC,
            batch_rows: BATCH_ROWS,
            optimizes: true,
            pace: Pace::default(),
            checkpoint: None,
        }
    }
}

impl Settings {
    pub fn set(&mut self, option: &Setting) -> Result<()> {
        match option.name.as_str() {
            "threads" => self.threads = option.count(1..=MOST_THREADS)?,
            "batch_rows" => self.batch_rows = option.count(1..=1 << 20)?,
            "optimizer" => self.optimizes = option.boolean()?,
            "timezone" => {
                self.time_zone = zone_named(option.text()?).ok_or_else(|| {
                    option.must_be("the name of a time zone, such as 'Europe/Oslo'")
                })?
            }
            _ => return Err(option.unknown("SET", NAMES)),
        }
        Ok(())
    }

    pub fn new_run(&self) -> Run {
        Run::new(self.threads, MemoryPool::new(self.memory_limit))
    }
}

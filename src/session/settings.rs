//! What SET and the builder can change. Each statement works with a copy.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytesize::ByteSize;
use encoding_rs::Encoding;

use super::duckdb_settings::own_name;
use super::machine;
use crate::Result;
use crate::functions::calendar::{Tz, zone_named};
use crate::io::ColumnCache;
use crate::io::text::byte_count;
use crate::pipeline::{
    MOST_THREADS, MemoryPool, Run, Spilling, available_threads, spill_threshold_for,
};
use crate::plan::{Setting, SettingValue};
use crate::storage::decoding::encoding_of;
use crate::stream::Pace;

const NAMES: &[&str] = &[
    "batch_rows",
    "broadcast_threshold",
    "column_cache",
    "encoding",
    #[cfg(feature = "urls")]
    "http_retries",
    #[cfg(feature = "urls")]
    "http_timeout",
    "lock_timeout",
    "memory_limit",
    "optimizer",
    "spill_threshold",
    "split_size",
    "temp_directory",
    "threads",
    "timezone",
];

/// A fifth of the memory is left to the rest of the system.
static DEFAULT_MEMORY_LIMIT: LazyLock<usize> =
    LazyLock::new(|| machine::memory().map_or(usize::MAX, |all| all / 5 * 4));

/// Few enough that the columns of a batch stay in a core's cache from one node to the next.
const BATCH_ROWS: usize = 8192;

/// A task reads this much in under a second, which is still some times what it costs to start one.
const SPLIT_BYTES: usize = 256 << 20;

const BROADCAST_BYTES: usize = 32 << 20;

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT_SECONDS: usize = 24 * 60 * 60;

#[derive(Clone)]
pub(super) struct Settings {
    pub threads: usize,
    pub memory_limit: usize,
    pub spill_threshold: Option<usize>,
    /// The most that the column cache may hold, if not a share of the memory limit.
    pub column_cache: Option<usize>,
    pub temp_dir: PathBuf,
    pub time_zone: Tz,
    /// Of the text files that have no byte order mark and no `encoding` option.
    pub encoding: Option<&'static Encoding>,
    pub batch_rows: usize,
    pub optimizes: bool,
    /// How long a change waits for another writer of its database.
    pub lock_timeout: Duration,
    /// These two are for a cluster.
    pub split_bytes: usize,
    pub broadcast_bytes: usize,
    /// Those of DuckDB's settings that have been given a value, and that no field has.
    pub of_duckdb: BTreeMap<&'static str, SettingValue>,
    pub pace: Pace,
    pub checkpoint: Option<PathBuf>,
    #[cfg(feature = "urls")]
    pub network: crate::storage::remote::NetworkSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: available_threads(),
            memory_limit: *DEFAULT_MEMORY_LIMIT,
            spill_threshold: None,
            column_cache: None,
            temp_dir: std::env::temp_dir(),
            time_zone: Tz::UTC,
            encoding: None,
            batch_rows: BATCH_ROWS,
            optimizes: true,
            lock_timeout: LOCK_TIMEOUT,
            split_bytes: SPLIT_BYTES,
            broadcast_bytes: BROADCAST_BYTES,
            of_duckdb: BTreeMap::new(),
            pace: Pace::default(),
            checkpoint: None,
            #[cfg(feature = "urls")]
            network: Default::default(),
        }
    }
}

impl Settings {
    pub fn set(&mut self, option: &Setting) -> Result<()> {
        let size = || {
            option
                .text()
                .ok()
                .and_then(byte_count)
                .ok_or_else(|| option.must_be("a size, such as '512MB' or '2GiB'"))
        };
        match own_name(&option.name) {
            "temp_directory" => self.temp_dir = option.text()?.into(),
            "memory_limit" => self.memory_limit = size()?,
            "spill_threshold" => self.spill_threshold = Some(size()?),
            "column_cache" => {
                self.column_cache = match option.boolean() {
                    Ok(is_on) => (!is_on).then_some(0),
                    Err(_) => Some(size()?),
                }
            }
            "split_size" => self.split_bytes = size()?,
            "broadcast_threshold" => self.broadcast_bytes = size()?,
            "threads" => self.threads = option.count(1..=MOST_THREADS)?,
            "batch_rows" => self.batch_rows = option.count(1..=1 << 20)?,
            "encoding" => self.encoding = Some(encoding_of(option)?),
            "lock_timeout" => {
                let seconds = option.count(0..=LONGEST_TIMEOUT_SECONDS)?;
                self.lock_timeout = Duration::from_secs(seconds as u64);
            }
            #[cfg(feature = "urls")]
            "http_retries" => self.network.retries = option.count(0..=100)?,
            #[cfg(feature = "urls")]
            "http_timeout" => {
                let seconds = option.count(1..=LONGEST_TIMEOUT_SECONDS)?;
                self.network.timeout = Duration::from_secs(seconds as u64);
            }
            "optimizer" => self.optimizes = option.boolean()?,
            "timezone" => {
                self.time_zone = zone_named(option.text()?).ok_or_else(|| {
                    option.must_be("the name of a time zone, such as 'Europe/Oslo'")
                })?
            }
            _ if self.set_as_duckdb_does(option)? => {}
            _ => return Err(option.unknown("SET", NAMES)),
        }
        Ok(())
    }

    /// Gives the setting that `option` names the value that it has in `first`.
    pub fn reset(&mut self, option: &Setting, first: &Self) -> Result<()> {
        match own_name(&option.name) {
            "temp_directory" => self.temp_dir.clone_from(&first.temp_dir),
            "memory_limit" => self.memory_limit = first.memory_limit,
            "spill_threshold" => self.spill_threshold = first.spill_threshold,
            "column_cache" => self.column_cache = first.column_cache,
            "split_size" => self.split_bytes = first.split_bytes,
            "broadcast_threshold" => self.broadcast_bytes = first.broadcast_bytes,
            "threads" => self.threads = first.threads,
            "batch_rows" => self.batch_rows = first.batch_rows,
            "encoding" => self.encoding = first.encoding,
            "lock_timeout" => self.lock_timeout = first.lock_timeout,
            #[cfg(feature = "urls")]
            "http_retries" => self.network.retries = first.network.retries,
            #[cfg(feature = "urls")]
            "http_timeout" => self.network.timeout = first.network.timeout,
            "optimizer" => self.optimizes = first.optimizes,
            "timezone" => self.time_zone = first.time_zone,
            name if self.reset_as_duckdb_does(name)? => {}
            _ => return Err(option.unknown("RESET", NAMES)),
        }
        Ok(())
    }

    /// Each as SET would take it, in the order of their names. None is a secret.
    pub fn values(&self) -> Vec<(&'static str, SettingValue)> {
        let number = |count: usize| SettingValue::Integer(count as i64);
        let text = |text: &str| SettingValue::Text(text.to_owned());
        let size = |bytes: usize| text(&ByteSize::b(bytes as u64).display().iec().to_string());
        let mut values = vec![
            ("batch_rows", number(self.batch_rows)),
            ("broadcast_threshold", size(self.broadcast_bytes)),
            ("column_cache", size(self.column_cache_bytes())),
            ("encoding", text(self.encoding.map_or("utf-8", Encoding::name))),
            #[cfg(feature = "urls")]
            ("http_retries", number(self.network.retries)),
            #[cfg(feature = "urls")]
            ("http_timeout", number(self.network.timeout.as_secs() as usize)),
            ("lock_timeout", number(self.lock_timeout.as_secs() as usize)),
            ("max_memory", size(self.memory_limit)),
            ("memory_limit", size(self.memory_limit)),
            ("optimizer", SettingValue::Boolean(self.optimizes)),
            ("spill_threshold", size(self.spill_bytes())),
            ("split_size", size(self.split_bytes)),
            ("temp_directory", text(&self.temp_dir.to_string_lossy())),
            ("threads", number(self.threads)),
            ("TimeZone", text(self.time_zone.name())),
        ];
        values.extend(self.duckdb_values());
        values.sort_by_key(|(name, _)| name.to_ascii_lowercase());
        values
    }

    fn spill_bytes(&self) -> usize {
        self.spill_threshold.unwrap_or(spill_threshold_for(self.memory_limit))
    }

    /// A quarter of the limit stays free for it until a query is close to spilling.
    pub fn column_cache_bytes(&self) -> usize {
        self.column_cache.unwrap_or(self.memory_limit / 4)
    }

    /// The session's tables count against the limit of each of its queries.
    pub fn new_run(&self, table_bytes: usize, cache: &Arc<ColumnCache>) -> Run {
        let spilling = Spilling {
            threshold: self.spill_bytes(),
            threads: self.threads.min(MOST_THREADS),
            folder: self.temp_dir.clone(),
        };
        let memory = MemoryPool::beside(Some(cache.clone()), self.memory_limit, spilling);
        memory.set_aside(table_bytes);
        Run::new(self.threads, memory)
    }
}

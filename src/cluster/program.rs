//! What the driver tells a task. Both must be of one version, so none of this is a stored format.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::functions::calendar::zone_named;
use crate::io::Split;
use crate::pipeline::spill_threshold_for;
use crate::plan::{Column, Expr, Plan, Series, Setting, SortKey};
use crate::sql::listing;
use crate::storage::version::checksum;
use crate::{Error, ErrorKind, Result};

/// The first line of every program, in every release. A plan names a function's form by its number,
/// so two builds of one version differ if their functions do.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let forms: String = listing::entries().flat_map(|entry| entry.forms).collect();
    format!("sipql {} (functions {:08x})", env!("CARGO_PKG_VERSION"), checksum(forms.as_bytes()))
});

/// What a task holds before it spills, unless the user says. It needs up to three times as much.
const MOST_HELD_BYTES: usize = 512 << 20;

/// The settings of the statement.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    time_zone: String,
    now: i64,
    pub memory_limit: usize,
    /// The same on every machine, since a task that spills gives its rows in another order.
    pub spill_threshold: usize,
    pub batch_rows: usize,
    /// The random numbers of each task follow from it.
    pub seed: u64,
}

impl Setup {
    pub fn new(
        environment: &Environment,
        spill_threshold: Option<usize>,
        batch_rows: usize,
    ) -> Self {
        let Environment { time_zone, now, memory_limit } = *environment;
        let by_default = MOST_HELD_BYTES.min(spill_threshold_for(memory_limit));
        let spill_threshold = spill_threshold.unwrap_or(by_default);
        let time_zone = time_zone.name().to_owned();
        let seed = fastrand::u64(..);
        Self { time_zone, now, memory_limit, spill_threshold, batch_rows, seed }
    }

    pub fn environment(&self) -> Environment {
        let time_zone = zone_named(&self.time_zone).unwrap_or_default();
        Environment { time_zone, now: self.now, memory_limit: self.memory_limit }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    pub setup: Setup,
    /// Its place among the stages of the query.
    pub stage: usize,
    pub job: Job,
    /// The blocks of the stages that the driver has collected for it.
    pub broadcast: Vec<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Run(Box<Work>),
    /// Of the splits of each task.
    Survey,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Work {
    pub plan: Plan,
    pub gives: Gives,
    pub route: Route,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Gives {
    Rows(Vec<Column>),
    /// The plan is an aggregate, of which only the first phase is done.
    States,
    /// A few of these sort keys, from across the rows.
    Sample(Vec<SortKey>),
    /// How many bytes these columns have.
    Size(Vec<Column>),
}

/// Where a task sends what it gives.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Route {
    ByKey {
        keys: Vec<Expr>,
        tasks: usize,
    },
    /// The ranges are cut from what the stage `sample` has given.
    ByRange {
        keys: Vec<SortKey>,
        sample: usize,
        tasks: usize,
    },
    /// In pages, by the bytes that come before each task, and then those of all.
    ByPage(Vec<u64>),
    ToOne,
    /// Each to a task of its own, counted from this one.
    Onward(usize),
    /// A task with more bytes than this only says so.
    ToDriver(usize),
    /// Each to its own path, as COPY would.
    ToFiles {
        paths: Vec<String>,
        options: Vec<Setting>,
    },
}

/// What one task has to do by itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    pub number: usize,
    /// For each scan of the plan, in the order of its nodes.
    pub pieces: Vec<Piece>,
}

/// The part of a table that a task scans.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Piece {
    Files(Vec<Field>, Vec<Split>),
    Series(Series),
    Batches(Vec<Batch>),
}

impl Program {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([VERSION.as_bytes(), b"\n", &pack(self)?].concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
        match (parts.next().map(String::from_utf8_lossy), parts.next()) {
            (Some(version), Some(rest)) if version == *VERSION => unpack(rest),
            (version, _) => {
                let driver = version.unwrap_or_default();
                let own = &*VERSION;
                let message = format!("the driver has {driver}, but an executor has {own}");
                Err(Error::new(ErrorKind::Unsupported, message)
                    .with_hint("install the same build on every machine".to_owned()))
            }
        }
    }
}

impl Work {
    /// The stages that it reads, each once.
    pub fn inputs(&self) -> Vec<usize> {
        let received = self.plan.nodes().filter_map(|node| match node {
            Plan::Received(received) => Some(received.stage),
            _ => None,
        });
        let sample =
            if let Route::ByRange { sample, .. } = self.route { Some(sample) } else { None };
        Vec::from_iter(std::collections::BTreeSet::from_iter(received.chain(sample)))
    }
}

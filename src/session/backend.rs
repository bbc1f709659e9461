//! Where a statement's work is done: in this process, or on a cluster.

use std::sync::Arc;

use super::settings::Settings;
use crate::cluster::{Cluster, Driver, Setup, Sizes};
use crate::data::Batch;
use crate::exec::{Observers, compile};
use crate::functions::Environment;
use crate::io::copy::Export;
use crate::io::{Needed, OpenFiles};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{Column, Plan};
use crate::sql::Command;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) enum Backend {
    Local { environment: Environment, batch_rows: usize, memory_limit: usize },
    Cluster(Driver),
}

impl Backend {
    pub fn new(
        cluster: Option<Arc<dyn Cluster>>,
        settings: &Settings,
        environment: Environment,
    ) -> Self {
        let Settings { batch_rows, memory_limit, .. } = *settings;
        let Some(cluster) = cluster else {
            return Self::Local { environment, batch_rows, memory_limit };
        };
        let sizes = Sizes {
            parallelism: cluster.parallelism().max(1),
            split_bytes: settings.split_bytes as u64,
            broadcast_bytes: settings.broadcast_bytes,
        };
        let setup = Setup::new(&environment, settings.spill_threshold, batch_rows);
        Self::Cluster(Driver::new(cluster, sizes, setup))
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    /// On a cluster, the stages of `command` as text. It fails for what a cluster cannot do.
    pub fn stages(&self, command: &Command, files: &[OpenFiles]) -> Result<Option<Vec<String>>> {
        match (self, command.query()) {
            (Self::Local { .. }, _) | (_, None) => Ok(None),
            _ if matches!(command, Command::Analyze(_)) => {
                Err(Error::unsupported("EXPLAIN ANALYZE on a cluster"))
            }
            (Self::Cluster(driver), Some(query)) => {
                driver.explain(&query.plan, &query.columns, files).map(Some)
            }
        }
    }

    /// The `output` columns of `plan`. Nothing runs until they are pulled.
    pub fn rows(
        &self,
        plan: &Plan,
        output: &[Column],
        files: &[OpenFiles],
        observers: Observers,
    ) -> Result<Pipeline<Batch>> {
        match self {
            Self::Local { environment, batch_rows, .. } => {
                compile(plan, output, *environment, *batch_rows, observers)
            }
            Self::Cluster(driver) => driver.rows(plan, output, files),
        }
    }

    /// Runs a COPY, whose query gives these `rows`.
    pub fn write(
        &self,
        copy: &Command,
        rows: Pipeline<Batch>,
        export: &Export,
        files: &[OpenFiles],
        run: &Run,
    ) -> Result<()> {
        match (self, copy) {
            (Self::Local { memory_limit, .. }, _) => export.write(rows, run, *memory_limit),
            (Self::Cluster(driver), Command::Copy { rows, options, .. }) => {
                driver.write(&rows.plan, &rows.columns, files, export, options, run)
            }
            _ => Err(Error::internal("only a COPY writes files")),
        }
    }

    pub fn settle(&self, files: &mut OpenFiles, needed: Needed, run: &Run) -> Result<bool> {
        match self {
            Self::Local { .. } => files.settle(needed, run),
            Self::Cluster(driver) => driver.settle(files, needed, run),
        }
    }

    /// The notes of a cluster's readers, which take the place of those of this process.
    pub fn remote_notes(&self) -> Option<Vec<String>> {
        match self {
            Self::Local { .. } => None,
            Self::Cluster(driver) => Some(driver.notes()),
        }
    }
}

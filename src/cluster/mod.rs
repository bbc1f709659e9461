//! Runs a query on many machines. Users know it as [`stages`](crate::stages).
//!
//! On the driver, `cut` makes the stages, `explain` prints them, and `driver` has them run. On an
//! executor, a `task` puts its `blocks` in order, runs its `program`, and distributes the rows in
//! `send`. A `failure` is an error on its way back.

mod blocks;
mod cut;
mod driver;
mod explain;
mod failure;
mod program;
mod send;
mod task;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::cut::{Sizes, check_reader};
pub(crate) use self::driver::Driver;
pub use self::failure::TaskError;
pub(crate) use self::program::Setup;
pub use self::task::Task;
use crate::CancelHandle;
use crate::pipeline::Cause;

/// A scheduler with a shuffle, such as Spark's. All its machines must see files at the same paths.
pub trait Cluster: Send + Sync + 'static {
    /// How many tasks can run at once.
    fn parallelism(&self) -> usize;

    /// Runs these `tasks` of `stage`, and gives the blocks that they send, in any order.
    ///
    /// Before that it runs all the tasks of the stage's [inputs](Stage::inputs), and of theirs, and
    /// has each task [receive](Task::receive) the blocks that were sent to its number. What an
    /// input has sent should be kept, since a later call may need it again.
    ///
    /// It should stop soon after `cancel` [is cancelled](CancelHandle::is_cancelled). If a task has
    /// failed, the text of the error must contain that of its [`TaskError`].
    fn run(
        &self,
        stage: &Arc<Stage>,
        tasks: Range<usize>,
        cancel: &CancelHandle,
    ) -> Result<Vec<Vec<u8>>, Cause>;
}

/// Tasks that all run the same program, each on its own share of the input.
pub struct Stage {
    id: u64,
    program: Vec<u8>,
    tasks: Vec<Vec<u8>>,
    inputs: Vec<Arc<Stage>>,
}

impl Stage {
    /// No other stage of this process has it.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What every task needs, with any table that is broadcast.
    pub fn program(&self) -> &[u8] {
        &self.program
    }

    /// What each task needs besides. A stage with more than one has either splits of files here, or
    /// [`inputs`](Self::inputs).
    pub fn tasks(&self) -> &[Vec<u8>] {
        &self.tasks
    }

    /// The stages that send blocks to its tasks. All that read one have the same number of tasks.
    pub fn inputs(&self) -> &[Arc<Stage>] {
        &self.inputs
    }
}

//! A cluster within the test's process that takes every liberty that a real one may.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use sipql::CancelHandle;
use sipql::pipeline::Cause;
use sipql::stages::{Cluster, Stage, Task};

type Sent = Vec<(usize, Vec<u8>)>;

/// It delivers blocks in a random order, and takes half of each task's from a second run of it.
pub struct Unruly {
    shuffles: Mutex<HashMap<u64, Arc<Sent>>>,
    rng: Mutex<fastrand::Rng>,
    /// The most bytes that the driver was given at once.
    pub most_collected: Mutex<usize>,
}

impl Unruly {
    pub fn new() -> Arc<Self> {
        let (shuffles, most_collected) = Default::default();
        Arc::new(Self { shuffles, rng: fastrand::Rng::with_seed(1).into(), most_collected })
    }

    fn shuffled(&self, stage: &Stage) -> Result<Arc<Sent>, Cause> {
        if let Some(known) = self.shuffles.lock().unwrap().get(&stage.id()) {
            return Ok(known.clone());
        }
        let sent = Arc::new(self.sent(stage, 0..stage.tasks().len())?);
        self.shuffles.lock().unwrap().insert(stage.id(), sent.clone());
        Ok(sent)
    }

    fn sent(&self, stage: &Stage, tasks: Range<usize>) -> Result<Sent, Cause> {
        let inputs = stage
            .inputs()
            .iter()
            .map(|input| self.shuffled(input))
            .collect::<Result<Vec<_>, _>>()?;
        let all = || inputs.iter().flat_map(|sent| sent.iter());
        assert!(all().all(|(receiver, _)| *receiver < stage.tasks().len()));
        let mut sent = Sent::new();
        for number in tasks {
            let attempt = || -> Result<Sent, Cause> {
                let mut received =
                    Vec::from_iter(all().filter(|(receiver, _)| *receiver == number));
                self.rng.lock().unwrap().shuffle(&mut received);
                let mut task = Task::open(
                    stage.program(),
                    &stage.tasks()[number],
                    usize::MAX,
                    &std::env::temp_dir(),
                )?;
                received.into_iter().try_for_each(|(_, block)| task.receive(block.clone()))?;
                Ok(task.collect::<Result<_, _>>()?)
            };
            sent.extend(attempt()?.into_iter().filter(|(receiver, _)| receiver % 2 == 0));
            sent.extend(attempt()?.into_iter().filter(|(receiver, _)| receiver % 2 == 1));
        }
        self.rng.lock().unwrap().shuffle(&mut sent);
        Ok(sent)
    }
}

impl Cluster for Unruly {
    fn parallelism(&self) -> usize {
        3
    }

    fn run(
        &self,
        stage: &Arc<Stage>,
        tasks: Range<usize>,
        _: &CancelHandle,
    ) -> Result<Vec<Vec<u8>>, Cause> {
        let sent = self
            .sent(stage, tasks)
            .map_err(|cause| format!("a task failed: {cause} (no more tries)"))?;
        let mut most = self.most_collected.lock().unwrap();
        *most = sent.iter().map(|(_, block)| block.len()).sum::<usize>().max(*most);
        Ok(sent.into_iter().map(|(_, block)| block).collect())
    }
}

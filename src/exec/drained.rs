//! Tells when a scan has been read to its end, which proves the types that it was planned with.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;

use crate::data::Batch;
use crate::pipeline::{Pipeline, partition};
use crate::plan::{Drained, Scan};

/// Scans are known by their addresses, so the plan must not move while this is in use.
#[derive(Clone, Default)]
pub(crate) struct WatchedScans(HashMap<usize, Drained>);

fn address(scan: &Scan) -> usize {
    std::ptr::from_ref(scan).addr()
}

impl WatchedScans {
    pub fn add(&mut self, scan: &Scan) -> Drained {
        self.0.entry(address(scan)).or_default().clone()
    }

    /// The `batches` of `scan`, which set its flag if they all come.
    pub(super) fn watching(&self, scan: &Scan, batches: Pipeline<Batch>) -> Pipeline<Batch> {
        // A source may stop early under a limit.
        let watched = self.0.get(&address(scan)).filter(|_| scan.limit.is_none());
        let Some(drained) = watched.cloned() else { return batches };
        batches.above(move |batches, run| {
            let countdown = Arc::new(Countdown { left: 1.into(), drained: drained.clone() });
            let all_claimed = countdown.clone().at_the_end();
            let partitions = batches.open(run)?.map(move |open| {
                countdown.left.fetch_add(1, Ordering::Relaxed);
                let countdown = countdown.clone();
                partition(move || {
                    let on_error = countdown.clone();
                    let count_errors = move |batch: &crate::Result<Batch>| {
                        on_error.left.fetch_add(batch.is_err().into(), Ordering::Relaxed);
                    };
                    Ok(open().inspect(count_errors).chain(countdown.at_the_end()))
                })
            });
            Ok(Box::new(partitions.chain(all_claimed)))
        })
    }
}

struct Countdown {
    /// The iterators that have not ended, and the errors, which never do.
    left: AtomicUsize,
    drained: Drained,
}

impl Countdown {
    /// An empty iterator that counts down when it is reached.
    fn at_the_end<T>(self: Arc<Self>) -> impl Iterator<Item = T> {
        iter::once(self).filter_map(|countdown| {
            if countdown.left.fetch_sub(1, Ordering::AcqRel) == 1 {
                countdown.drained.set();
            }
            None
        })
    }
}

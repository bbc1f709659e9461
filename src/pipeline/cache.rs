//! Keeps the elements of a pipeline for its later runs.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Pipeline, source_of};
use crate::Result;

/// How soon a run that waits for another to fill the cache notices a cancel.
const CANCEL_POLL: Duration = Duration::from_millis(20);

impl<T: Clone + Send + Sync + 'static> Pipeline<T> {
    /// Keeps the elements in memory, from the first run that needs any and succeeds. Later runs
    /// and other branches get clones, in the same partitions, and nothing before this runs again.
    ///
    /// ```
    /// use sipql::pipeline::Pipeline;
    ///
    /// let (squares, metrics) = Pipeline::from_iterator(|| 0..100).map(|n| n * n).measured();
    /// let squares = squares.cache();
    /// assert_eq!((squares.count()?, squares.filter(|n| n % 2 == 0).count()?), (100, 50));
    /// assert_eq!(metrics.nodes()[0].rows_in, 100);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[track_caller]
    pub fn cache(&self) -> Self {
        let kept = Mutex::new(None::<Arc<[Vec<T>]>>);
        let replayed = self.above(move |parent, run| {
            let mut kept = loop {
                match kept.try_lock_for(CANCEL_POLL) {
                    Some(kept) => break kept,
                    None => run.check()?,
                }
            };
            let all = match &*kept {
                Some(all) => all.clone(),
                None => {
                    let whole = parent.each_partition(|elements| [Vec::from_iter(elements)]);
                    kept.insert(whole.into_iter_in(run).collect::<Result<_>>()?).clone()
                }
            };
            Ok(source_of(0..all.len(), move |number| {
                let all = all.clone();
                Ok((0..all[number].len()).map(move |place| Ok(all[number][place].clone())))
            }))
        });
        replayed.described("cache", &[self.as_parent()])
    }
}

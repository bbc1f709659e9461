//! A sequence: the numbers that `nextval` hands out.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A database keeps it as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SequenceDefinition {
    pub start: i64,
    /// It is not zero.
    pub increment: i64,
    pub least: i64,
    pub greatest: i64,
    pub cycles: bool,
    pub comment: Option<String>,
}

impl SequenceDefinition {
    /// The value that comes after `taken` others, if there is one.
    fn value_after(&self, taken: u64) -> Option<i64> {
        let increment = i128::from(self.increment);
        let (restart, end) = match increment > 0 {
            true => (self.least, self.greatest),
            false => (self.greatest, self.least),
        };
        let values_from = |first: i64| (i128::from(end) - i128::from(first)) / increment + 1;
        let past_the_end = i128::from(taken) - values_from(self.start);
        let value = match past_the_end {
            ..0 => i128::from(self.start) + increment * i128::from(taken),
            _ if self.cycles => {
                i128::from(restart) + increment * (past_the_end % values_from(restart))
            }
            _ => return None,
        };
        value.try_into().ok()
    }
}

/// Its copies count together, so neither a failure nor a ROLLBACK gives a number back.
#[derive(Clone)]
pub(crate) struct Sequence {
    pub definition: SequenceDefinition,
    counter: Arc<Mutex<Counter>>,
}

struct Counter {
    taken: u64,
    /// How many the database on disk knows to be taken.
    saved: u64,
    /// The one that this session took last.
    latest: Option<i64>,
}

impl Sequence {
    pub fn new(definition: SequenceDefinition) -> Self {
        Self::resumed(definition, 0, None)
    }

    /// As a database has it, in the place of what this session knew `earlier`.
    pub fn resumed(definition: SequenceDefinition, taken: u64, earlier: Option<&Self>) -> Self {
        let latest = earlier.and_then(|earlier| earlier.counter.lock().latest);
        let counter = Counter { taken, saved: taken, latest };
        Self { definition, counter: Arc::new(Mutex::new(counter)) }
    }

    pub fn take(&self, count: usize) -> Result<Vec<i64>> {
        let mut counter = self.counter.lock();
        let next = |_| {
            let value = self.definition.value_after(counter.taken);
            let value = value.ok_or_else(|| Error::value("the sequence has reached its end"))?;
            counter.taken += 1;
            counter.latest = Some(value);
            Ok(value)
        };
        (0..count).map(next).collect()
    }

    pub fn latest(&self) -> Result<i64> {
        let latest = self.counter.lock().latest;
        latest.ok_or_else(|| Error::value("`nextval` has not yet been called in this session"))
    }

    pub fn taken(&self) -> u64 {
        self.counter.lock().taken
    }

    pub fn is_saved(&self) -> bool {
        let counter = self.counter.lock();
        counter.taken == counter.saved
    }

    pub fn mark_saved(&self) {
        let mut counter = self.counter.lock();
        counter.saved = counter.taken;
    }
}

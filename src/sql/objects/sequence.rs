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
    /// The next value, if there is one.
    fn value_at(&self, Position { set_to, taken }: Position) -> Option<i64> {
        let start = set_to.unwrap_or(self.start);
        let increment = i128::from(self.increment);
        let (restart, end) = match increment > 0 {
            true => (self.least, self.greatest),
            false => (self.greatest, self.least),
        };
        let values_from = |first: i64| (i128::from(end) - i128::from(first)) / increment + 1;
        let past_the_end = i128::from(taken) - values_from(start);
        let value = match past_the_end {
            ..0 => i128::from(start) + increment * i128::from(taken),
            _ if self.cycles => {
                i128::from(restart) + increment * (past_the_end % values_from(restart))
            }
            _ => return None,
        };
        value.try_into().ok()
    }
}

/// How far a sequence has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Position {
    /// The value from `setval`, which stands in for the start.
    pub set_to: Option<i64>,
    /// How many values have been taken, from the start on.
    pub taken: u64,
}

/// Its copies count together, so neither a failure nor a ROLLBACK gives a number back.
#[derive(Clone)]
pub(crate) struct Sequence {
    pub definition: SequenceDefinition,
    counter: Arc<Mutex<Counter>>,
}

struct Counter {
    position: Position,
    /// The one that the database on disk has.
    saved: Position,
    /// The value that this session took last.
    latest: Option<i64>,
}

impl Sequence {
    pub fn new(definition: SequenceDefinition) -> Self {
        Self::resumed(definition, Position::default(), None)
    }

    /// As a database has it, in the place of what this session knew `earlier`.
    pub fn resumed(
        definition: SequenceDefinition,
        position: Position,
        earlier: Option<&Self>,
    ) -> Self {
        let latest = earlier.and_then(|earlier| earlier.counter.lock().latest);
        let counter = Counter { position, saved: position, latest };
        Self { definition, counter: Arc::new(Mutex::new(counter)) }
    }

    pub fn take(&self, count: usize) -> Result<Vec<i64>> {
        let mut counter = self.counter.lock();
        let next = |_| {
            let value = self.definition.value_at(counter.position);
            let value = value.ok_or_else(|| Error::value("the sequence has reached its end"))?;
            counter.position.taken += 1;
            counter.latest = Some(value);
            Ok(value)
        };
        (0..count).map(next).collect()
    }

    /// Makes `value` the next one, or if it `is_taken`, the one before the next.
    pub fn set(&self, value: i64, is_taken: bool) -> Result<()> {
        let SequenceDefinition { least, greatest, .. } = self.definition;
        if !(least..=greatest).contains(&value) {
            return Err(Error::value(format!(
                "{value} is not between MINVALUE {least} and MAXVALUE {greatest}"
            )));
        }
        let mut counter = self.counter.lock();
        counter.position = Position { set_to: Some(value), taken: is_taken.into() };
        if is_taken {
            counter.latest = Some(value);
        }
        Ok(())
    }

    pub fn latest(&self) -> Result<i64> {
        let latest = self.counter.lock().latest;
        latest.ok_or_else(|| Error::value("`nextval` has not yet been called in this session"))
    }

    pub fn position(&self) -> Position {
        self.counter.lock().position
    }

    pub fn is_saved(&self) -> bool {
        let counter = self.counter.lock();
        counter.position == counter.saved
    }

    pub fn mark_saved(&self) {
        let mut counter = self.counter.lock();
        counter.saved = counter.position;
    }
}

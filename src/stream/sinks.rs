//! The files that a continuous query writes: that of its COPY, and those of its rejects.

use super::checkpoint::Keeper;
use crate::Result;
use crate::data::{Batch, Field, Type, array_of};
use crate::functions::Environment;
use crate::io::copy::{Committed, Export, Sink};
use crate::pipeline::Run;
use crate::plan::{Reject, Rejects};

/// What a checkpoint calls the output of the COPY. It calls the others by their paths.
const RESULT: &str = "";

#[derive(Default)]
pub(super) struct Sinks {
    /// Each with what a checkpoint calls it.
    open: Vec<(String, Box<dyn Sink>)>,
    rejects: Vec<Rejects>,
}

impl Sinks {
    pub fn open(
        export: Option<Export>,
        rejects: Vec<Rejects>,
        written_by_others: &[String],
        environment: Environment,
        keeper: Option<&Keeper>,
        run: &Run,
    ) -> Result<Self> {
        let mut exports = Vec::from_iter(export.map(|export| (RESULT.to_owned(), export)));
        for Rejects { path, .. } in &rejects {
            let mut known = exports.iter().map(|(key, _)| key).chain(written_by_others);
            if !known.any(|known| **known == **path) {
                exports.push((
                    path.to_string(),
                    Export::new(path, &[], reject_fields(), environment)?,
                ));
            }
        }
        let open = |(key, export): (String, Export)| {
            let sink = export.sink(keeper.map(|keeper| keeper.history_of(&key)), run)?;
            Ok((key, sink))
        };
        Ok(Self { open: exports.into_iter().map(open).collect::<Result<_>>()?, rejects })
    }

    pub fn has_the_result(&self) -> bool {
        self.open.iter().any(|(key, _)| key == RESULT)
    }

    fn append(&mut self, key: &str, rows: Batch, keeper: &mut Option<Keeper>) -> Result<()> {
        let Some((_, sink)) = self.open.iter_mut().find(|(own, _)| own == key) else {
            return Ok(());
        };
        sink.append(rows, &mut || keeper.iter_mut().try_for_each(|keeper| keeper.announce(key)))
    }

    pub fn write_result(&mut self, rows: Batch, keeper: &mut Option<Keeper>) -> Result<()> {
        self.append(RESULT, rows, keeper)
    }

    pub fn write_rejects(&mut self, keeper: &mut Option<Keeper>) -> Result<()> {
        for rejects in self.rejects.clone() {
            self.append(&rejects.path, batch_of(&rejects.take()), keeper)?;
        }
        Ok(())
    }

    pub fn retype(&mut self, export: Export) -> Result<()> {
        let result = self.open.iter_mut().find(|(key, _)| key == RESULT);
        result.map_or(Ok(()), |(_, sink)| sink.retype(export))
    }

    pub fn hold_rows(&self) -> bool {
        self.open.iter().any(|(_, sink)| sink.holds_rows())
    }

    pub fn are_gathering(&self) -> bool {
        let mut holding = self.open.iter().filter(|(_, sink)| sink.holds_rows()).peekable();
        holding.peek().is_some() && holding.all(|(_, sink)| sink.is_gathering())
    }

    pub fn release_shipped(&mut self) -> Result<bool> {
        let mut has_released = false;
        for (_, sink) in &mut self.open {
            has_released |= sink.release_if_shipped()?;
        }
        Ok(has_released)
    }

    pub fn prepare(&mut self) -> Result<Vec<(String, Option<Committed>)>> {
        self.open.iter_mut().map(|(key, sink)| Ok((key.clone(), sink.prepare()?))).collect()
    }

    pub fn publish(&mut self) -> Result<()> {
        self.open.iter_mut().try_for_each(|(_, sink)| sink.publish())
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.open.iter_mut().try_for_each(|(_, sink)| sink.roll_back())
    }
}

fn reject_fields() -> Vec<Field> {
    vec![
        Field::new("file", Type::Varchar),
        Field::new("line", Type::BigInt),
        Field::new("reason", Type::Varchar),
        Field::new("record", Type::Varchar),
    ]
}

fn batch_of(rejects: &[Reject]) -> Batch {
    let columns = vec![
        array_of(rejects.iter().map(|reject| Some(reject.file.as_str()))),
        array_of(rejects.iter().map(|reject| reject.line)),
        array_of(rejects.iter().map(|reject| Some(reject.reason.as_str()))),
        array_of(rejects.iter().map(|reject| reject.record.as_deref())),
    ];
    Batch::new(columns, rejects.len())
}

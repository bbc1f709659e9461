//! Any aggregate at all, through the states that its accumulator saves.
//!
//! If rows are only added, each group keeps its saved state, and a change loads, extends and saves
//! those that it touches. Otherwise each group keeps its rows, in blocks: a block that has changed
//! is accumulated again, and the states of the group's blocks are combined.

use arrow::array::ArrayRef;

use super::bag::Bags;
use super::cells::Cells;
use super::tracker::{Rows, Tracker};
use super::widening::Widening;
use crate::Result;
use crate::data::{Batch, RowCodec};
use crate::functions::aggregate::Aggregation;
use crate::stream::operator::{Tables, column_of_numbers};

pub(super) struct Summarised {
    call: Aggregation,
    memory: Memory,
    /// Kept as they were given, since other blocks might round another way.
    results: Cells,
}

enum Memory {
    States(Cells),
    Rows { bags: Bags, states: RowCodec },
}

impl Summarised {
    pub fn new(call: &Aggregation, retracts: bool) -> Result<Self> {
        let empty = call.empty_groups(1);
        let state = Batch::new(empty.save()?, 1);
        let memory = match retracts {
            true => Memory::Rows {
                bags: Bags::new(&call.operand_types())?,
                states: RowCodec::like(&state)?,
            },
            false => Memory::States(Cells::starting_as(&state)?),
        };
        let results = Cells::starting_as(&Batch::new(vec![empty.export()?], 1))?;
        Ok(Self { call: call.clone(), memory, results })
    }
}

/// Gives a summary to each block of the `touched` groups that has none.
fn summarise(
    call: &Aggregation,
    bags: &mut Bags,
    states: &RowCodec,
    touched: &[u32],
) -> Result<()> {
    let blocks = touched.iter().flat_map(|&group| &bags.bags[group as usize].blocks);
    let changed = blocks.filter(|block| block.summary.is_empty()).zip(0_u32..);
    let (rows, numbers): (Vec<_>, Vec<_>) =
        changed.flat_map(|(block, number)| block.rows().map(move |row| (row, number))).unzip();
    let mut args = bags.codec.decode(rows)?.columns;
    let count = numbers.last().map_or(0, |last| *last as usize + 1);
    let mut each = call.empty_groups(count);
    // Rows that can be taken back come in no order.
    args.extend(each.reads_order().then(|| column_of_numbers(numbers.iter().map(|_| 0))));
    each.accumulate(&numbers, &args)?;
    let summaries = states.encode(&Batch::new(each.save()?, count))?;
    let mut summaries = summaries.iter();
    for &group in touched {
        let changed =
            bags.bags[group as usize].blocks.iter_mut().filter(|block| block.summary.is_empty());
        changed.zip(&mut summaries).for_each(|(block, summary)| block.summary = summary.into());
    }
    Ok(())
}

impl Tracker for Summarised {
    fn grow(&mut self, groups: usize) {
        if let Memory::Rows { bags, .. } = &mut self.memory {
            bags.grow(groups);
        }
    }

    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()> {
        let mut touched = [&added.groups[..], &removed.groups].concat();
        touched.sort_unstable();
        touched.dedup();
        if touched.is_empty() {
            return Ok(());
        }
        let mut all = self.call.empty_groups(touched.len());
        match &mut self.memory {
            Memory::States(states) => {
                let place = |group: &u32| touched.partition_point(|other| other < group) as u32;
                all.restore(touched.len(), &states.get(&touched)?.columns)?;
                all.accumulate(&Vec::from_iter(added.groups.iter().map(place)), &added.args)?;
                states.set(&touched, &Batch::new(all.save()?, touched.len()))?;
            }
            Memory::Rows { bags, states } => {
                bags.add(added, 1)?;
                bags.add(removed, -1)?;
                summarise(&self.call, bags, states, &touched)?;
                let of_group = |(&group, place): (&u32, u32)| {
                    bags.bags[group as usize]
                        .blocks
                        .iter()
                        .map(move |block| (&*block.summary, place))
                };
                let (summaries, places): (Vec<_>, Vec<_>) =
                    touched.iter().zip(0..).flat_map(of_group).unzip();
                all.combine(&places, &states.decode(summaries)?.columns)?;
            }
        }
        self.results.set(&touched, &Batch::new(vec![all.finish()?], touched.len()))
    }

    fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        Ok(self.results.get(groups)?.columns.remove(0))
    }

    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        tables.push(self.results.get(groups)?);
        match &self.memory {
            Memory::States(states) => states.get(groups).map(|states| tables.push(states)),
            Memory::Rows { bags, .. } => bags.save(groups, tables),
        }
    }

    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        let mut results = tables.take()?;
        if let Some(widening) = widening {
            results.columns[0] = widening.results(&results.columns[0])?;
        }
        self.results.replace(groups, &results)?;
        match &mut self.memory {
            Memory::States(states) => {
                let mut saved = tables.take()?;
                if let Some(widening) = widening {
                    saved.columns = widening.states(&saved.columns, saved.rows)?;
                }
                states.replace(groups, &saved)
            }
            Memory::Rows { bags, .. } => bags.load(groups, tables, widening),
        }
    }

    fn bytes(&self) -> usize {
        self.results.bytes()
            + match &self.memory {
                Memory::States(states) => states.bytes(),
                Memory::Rows { bags, .. } => bags.bytes(),
            }
    }
}

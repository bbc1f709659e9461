//! Medians and DISTINCT aggregates of groups whose values do not fit in memory.
//!
//! Whenever the accumulator has grown large, its values are written as a sorted run, and it starts
//! afresh. Read back in order, equal values are neighbours and each has its rank.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::{Merge, Runs, SortedRuns};
use crate::data::{Element, SortColumn, Sorter, Type, array_of, compact, concat_arrays};
use crate::exec::places::Placed;
use crate::functions::aggregate::{Accumulator, Aggregation, saved_rows};
use crate::pipeline::Run;
use crate::{Error, Result};

/// An accumulator for `call` that spills if it can. Once it has, it cannot be saved or exported.
/// It keeps at most `most_bytes`.
pub(in crate::exec) fn spillable(
    call: &Aggregation,
    is_grouped: bool,
    most_bytes: usize,
    run: &Run,
) -> Result<Box<dyn Accumulator>> {
    let states = call.create(is_grouped);
    let values = if call.is_distinct {
        call.operand_types()
    } else if call.is_by_rank() {
        call.signature.parameters[..1].to_vec()
    } else {
        return Ok(states);
    };
    // A spilled row is the group, the values, and the first place of those if the order matters.
    let mut types = vec![Type::BigInt];
    types.extend(values);
    // Equal values must come back together for DISTINCT to see that they are.
    let partition_keys = call.is_distinct.then_some(types.len());
    if states.reads_order() {
        types.push(Type::BigInt);
    }
    let keys = Vec::from_iter((0..types.len()).map(SortColumn::ascending));
    let sort = Arc::new(SortedRuns::new("aggregate", &types, &keys, partition_keys)?);
    Ok(Box::new(Overflow {
        call: call.clone(),
        is_grouped,
        states,
        sizes: Vec::new(),
        sort,
        runs: None,
        spilled_rows: 0,
        most_bytes,
        run: run.clone(),
    }))
}

struct Overflow {
    call: Aggregation,
    is_grouped: bool,
    states: Box<dyn Accumulator>,
    /// How many values of each group are on the disk.
    sizes: Vec<usize>,
    sort: Arc<SortedRuns>,
    runs: Option<Runs>,
    spilled_rows: i64,
    most_bytes: usize,
    run: Run,
}

/// A value that is asked for by its rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    /// Where the value is among the sorted values of all groups.
    row: usize,
    /// Where its answer goes.
    number: usize,
}

impl Overflow {
    fn spill(&mut self) -> Result<()> {
        let saved =
            std::mem::replace(&mut self.states, self.call.create(self.is_grouped)).save()?;
        self.states.create(self.sizes.len());
        let (groups, mut rows) = saved_rows(&saved);
        groups.iter().for_each(|&group| self.sizes[group as usize] += 1);
        rows.columns.insert(0, array_of(groups.iter().map(|&group| Some(i64::from(group)))));
        let first_place = self.spilled_rows;
        self.spilled_rows += rows.rows as i64;
        let runs = self.runs.get_or_insert_with(|| Runs::new(&self.run));
        self.sort.spill(runs, vec![Placed { first_place, batch: rows }])
    }

    fn spill_if_large(&mut self) -> Result<()> {
        if self.states.bytes() > self.most_bytes { self.spill() } else { Ok(()) }
    }

    /// Feeds each distinct value once to the same aggregate without DISTINCT.
    fn of_distinct_values(&self, merge: &Merge) -> Result<ArrayRef> {
        let plain_call = Aggregation { is_distinct: false, ..self.call.clone() };
        let mut plain = spillable(&plain_call, self.is_grouped, self.most_bytes, &self.run)?;
        plain.create(self.sizes.len());
        let width = 1 + self.call.operand_types().len();
        let group_and_values = Vec::from_iter((0..width).map(SortColumn::ascending));
        let mut memory = self.run.reserve("aggregate");
        for cuts in merge.stretches() {
            let sorted = merge.load(&cuts)?.sorted()?;
            let sorter = Sorter::by_columns(&sorted, &group_and_values)?;
            let distinct = sorted.filter(&sorter.first_of_ties(sorted.rows))?;
            let groups =
                Vec::from_iter(i64::reader(&distinct.columns[0]).iter().map(|&group| group as u32));
            plain.accumulate(&groups, &distinct.columns[1..])?;
            memory.resize(plain.bytes())?;
        }
        plain.finish()
    }

    /// The value of each group and rank that is `asked` for.
    fn pick(&self, merge: &Merge, asked: &[(usize, usize)]) -> Result<ArrayRef> {
        // Where each group starts among all the sorted values.
        let mut starts = Vec::with_capacity(self.sizes.len());
        let mut total = 0;
        for size in &self.sizes {
            starts.push(total);
            total += size;
        }
        let request = |(number, &(group, rank)): (usize, &(usize, usize))| Request {
            row: starts[group] + rank,
            number,
        };
        let mut requests = Vec::from_iter(asked.iter().enumerate().map(request));
        requests.sort_unstable();

        let mut found = Vec::new();
        let mut waiting = requests.as_slice();
        let mut first_row = 0;
        for cuts in merge.stretches() {
            let range = merge.load(&cuts)?;
            let end_row = first_row + range.rows.rows;
            let (here, later) =
                waiting.split_at(waiting.partition_point(|next| next.row < end_row));
            let rows = here.iter().map(|request| range.order[request.row - first_row]);
            let rows = UInt32Array::from_iter_values(rows);
            found.push(compact(&take(&range.rows.columns[1], &rows, None)?));
            waiting = later;
            first_row = end_row;
        }

        // The values were found in sorted order, and go back in the order that was asked.
        let mut places = vec![0; asked.len()];
        for (place, request) in (0..).zip(&requests) {
            places[request.number] = place;
        }
        let found = concat_arrays(&found, &self.call.signature.parameters[0])?;
        Ok(take(&found, &UInt32Array::from(places), None)?)
    }

    fn in_memory(&self) -> Result<&dyn Accumulator> {
        if self.runs.is_some() {
            return Err(Error::internal("an aggregate that has spilled can only be finished"));
        }
        Ok(&*self.states)
    }
}

impl Accumulator for Overflow {
    fn create(&mut self, groups: usize) {
        self.sizes.resize(groups, 0);
        self.states.create(groups);
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        self.states.accumulate(groups, args).and_then(|()| self.spill_if_large())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.states.combine(groups, states).and_then(|()| self.spill_if_large())
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.in_memory()?.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        self.in_memory()?.export()
    }

    fn finish(mut self: Box<Self>) -> Result<ArrayRef> {
        if self.runs.is_none() {
            return self.states.finish();
        }
        self.spill()?;
        let merge = self.sort.merge(Vec::from_iter(self.runs.take()), &self.run);
        let by_rank = self.states.of_ranks(&self.sizes, &|asked| self.pick(&merge, asked));
        by_rank.unwrap_or_else(|| self.of_distinct_values(&merge))
    }

    fn bytes(&self) -> usize {
        self.states.bytes() + size_of_val(&self.sizes[..])
    }

    fn reads_order(&self) -> bool {
        self.states.reads_order()
    }
}

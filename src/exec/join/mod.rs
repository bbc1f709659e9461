//! Hash join: drains the build input into a table, then streams the probe input past it.
//!
//! Memory grows with the build side only, and output batches are bounded however many rows match.
//! A NULL key matches nothing, but an outer join still gives its row. With neither an equality nor
//! an inequality between the sides, every build row is a candidate for every probe row.
//!
//! The `condition` has keys to hash, and each `inequality` bounds an operand, whose values have
//! `ranks`. The `index` finds the candidates by the keys, and by the bounds once it is `ordered`.
//! `probe` makes rows of the pairs that match, or `mark` a truth value. `dynamic_filters` passes
//! the build side's keys to the scans, and `spilled` joins what does not fit in memory.

mod condition;
mod dynamic_filters;
mod index;
mod inequality;
mod mark;
mod ordered;
mod probe;
mod ranks;
mod spilled;

use std::sync::{Arc, OnceLock};

use self::condition::Condition;
use self::dynamic_filters::KeyFilterSetter;
pub(crate) use self::inequality::operands_by_side;
use self::mark::MarkTest;
pub(crate) use self::mark::null_tests;
use self::probe::Table;
pub(crate) use self::probe::more_than_one_row;
use self::spilled::SpilledJoin;
use super::gather::{Gathered, Gathering, gather};
use super::places::Placed;
use super::sort::FullSort;
use super::spill::{Partitioner, merged_shards};
use super::{Compiler, Stream, kept, wanting};
use crate::Result;
use crate::data::{Batch, Type};
use crate::pipeline::{Pipeline, Run, Source, followed_by};
use crate::plan::{Column, ColumnSet, Join, JoinKind, Layout, Side};

/// Which rows of one side are given on their own, besides any pairs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Alone {
    Nothing,
    Unmatched,
    Matched,
    /// Every row, with a column that tells whether it has a match.
    Marked,
}

impl Alone {
    /// What this kind of join gives of its left side, and of its right.
    pub fn of(kind: &JoinKind) -> [Self; 2] {
        match kind {
            JoinKind::Inner => [Self::Nothing, Self::Nothing],
            JoinKind::Left | JoinKind::Single | JoinKind::Anti => [Self::Unmatched, Self::Nothing],
            JoinKind::Full => [Self::Unmatched, Self::Unmatched],
            JoinKind::Semi => [Self::Matched, Self::Nothing],
            JoinKind::Mark { .. } => [Self::Marked, Self::Nothing],
        }
    }
}

/// A join in terms of its probe and build sides. Output has the probe's columns, then the build's.
struct HashJoin {
    /// A pair that matches meets exactly one. Most joins have just one.
    alternatives: Vec<Arc<Condition>>,
    mark_test: Option<MarkTest>,
    gives_pairs: bool,
    /// Whether a second match is an error, as for a subquery that is used as a value.
    is_single: bool,
    probe_alone: Alone,
    build_alone: Alone,
    /// The positions, in each side, of its output columns.
    probe_output: Vec<usize>,
    build_output: Vec<usize>,
    probe_output_types: Vec<Type>,
    build_types: Vec<Type>,
    batch_rows: usize,
}

impl HashJoin {
    /// Whether an empty build side leaves nothing to give.
    fn needs_a_match(&self) -> bool {
        matches!(self.probe_alone, Alone::Nothing | Alone::Matched)
    }

    /// Whether it does not matter which of the build rows match.
    fn asks_only_existence(&self) -> bool {
        !self.gives_pairs && self.build_alone == Alone::Nothing
    }
}

/// One compiled input of a join, and what the join gives of it.
struct JoinInput {
    stream: Stream,
    alone: Alone,
    output_columns: Vec<Column>,
    /// Where the output columns are in the stream.
    output_positions: Vec<usize>,
}

impl JoinInput {
    fn new(stream: Stream, alone: Alone, wanted: &ColumnSet) -> Self {
        let (output_columns, output_positions) = kept(&stream.layout, wanted);
        Self { stream, alone, output_columns, output_positions }
    }
}

impl Compiler {
    pub(super) fn join(&mut self, join: &Join, wanted: &ColumnSet) -> Result<Stream> {
        let (mark, test) = match &join.kind {
            JoinKind::Mark { column, test } => (Some(column), test.as_ref()),
            _ => (None, None),
        };
        let conditions: Vec<_> = join
            .conditions
            .iter()
            .cloned()
            .chain(test.cloned())
            .flat_map(|c| c.conjuncts())
            .collect();
        let needed = wanting(wanted, &conditions);
        let mut left = self.compile(&join.left, &needed)?;
        let right = self.compile(&join.right, &needed)?;
        // A join that spills loses the order of its rows, so sorted rows are numbered beforehand.
        let place = self.is_sorted(&join.left).then(|| left.number());
        let wanted = wanting(wanted, &place.as_ref().map(Column::expr));

        let gives_pairs = join.kind.gives_pairs();
        let wanted_of_right = if gives_pairs { &wanted } else { &ColumnSet::default() };
        let [left_alone, right_alone] = Alone::of(&join.kind);
        let left = JoinInput::new(left, left_alone, &wanted);
        let right = JoinInput::new(right, right_alone, wanted_of_right);
        let (probe, build) = match join.build {
            Side::Right => (left, right),
            Side::Left => (right, left),
        };

        let probe_layout = &probe.stream.layout;
        let build_layout = &build.stream.layout;
        let dynamic_filters = self.key_filter_setters(join, probe_layout, build_layout)?;
        let environment = &self.environment;
        let mark_test = test
            .map(|test| {
                MarkTest::new(test, &join.conditions, probe_layout, build_layout, environment)
            })
            .transpose()?;
        let alternatives =
            Condition::alternatives(conditions, probe_layout, build_layout, environment)?;
        let hash_join = Arc::new(HashJoin {
            alternatives: alternatives.into_iter().map(Arc::new).collect(),
            mark_test,
            gives_pairs,
            is_single: matches!(join.kind, JoinKind::Single),
            probe_alone: probe.alone,
            build_alone: build.alone,
            probe_output: probe.output_positions,
            build_output: build.output_positions,
            probe_output_types: probe
                .output_columns
                .iter()
                .map(|column| column.ty.clone())
                .collect(),
            build_types: build_layout.types(),
            batch_rows: self.batch_rows,
        });

        let mut columns = probe.output_columns;
        columns.extend(build.output_columns);
        columns.extend(mark.cloned());
        let layout = Layout::new(columns);
        let order =
            place.map(|place| FullSort::by_column(&layout, &place, self.batch_rows)).transpose()?;
        let lasting = self.lasting_table(join).filter(|_| hash_join.build_alone == Alone::Nothing);
        if let Some(table) = lasting.as_ref().and_then(|lasting| lasting.0.get()).cloned() {
            let batches = probe.stream.batches.expand(move |batch| table.probe(batch));
            return Ok(Stream { batches, layout });
        }
        let probe = probe.stream.batches;
        let node = Build { join: hash_join, dynamic_filters, probe, order, lasting };
        Ok(Stream { batches: gather(&build.stream.batches, node), layout })
    }
}

/// The table of a join in a recursive step whose build side is the same in every round. The first
/// round makes it.
#[derive(Clone, Default)]
pub(super) struct LastingTable(Arc<OnceLock<Arc<Table>>>);

impl LastingTable {
    pub fn is_made(&self) -> bool {
        self.0.get().is_some()
    }
}

/// Takes the gathered build side, and then runs the probe side against it.
struct Build {
    join: Arc<HashJoin>,
    dynamic_filters: Vec<KeyFilterSetter>,
    probe: Pipeline<Batch>,
    /// Puts the rows of a spilled join back in the order of an ORDER BY below it.
    order: Option<FullSort>,
    lasting: Option<LastingTable>,
}

impl Gathering for Build {
    const NAME: &'static str = "join";
    const BYTES_PER_ROW: usize = 12;
    type Spilled = Partitioner;

    fn in_memory(self: Arc<Self>, all: Gathered, run: &Run) -> Result<Source<Batch>> {
        if all.batches.is_empty() && self.join.needs_a_match() {
            return Ok(Box::new(std::iter::empty()));
        }
        let (rows, mut memory) = all.concat(&self.join.build_types, run)?;
        for dynamic_filter in &self.dynamic_filters {
            dynamic_filter.set(&rows, &mut memory)?;
        }
        let table = Arc::new(Table::new(self.join.clone(), rows, memory, run)?);
        if let Some(LastingTable(lasting)) = &self.lasting {
            _ = lasting.set(table.clone());
        }
        let probed = table.clone();
        let matches = self.probe.expand(move |batch| probed.probe(batch)).open(run)?;
        Ok(match self.join.build_alone {
            Alone::Nothing => matches,
            _ => followed_by(matches, move || table.build_rows_alone()),
        })
    }

    fn start_spilling(&self, run: &Run) -> Partitioner {
        Partitioner::new(0, run)
    }

    fn spill(&self, partitioner: &mut Partitioner, batches: Vec<Placed>) -> Result<()> {
        batches
            .into_iter()
            .try_for_each(|placed| self.join.partition_build(partitioner, placed.batch))
    }

    fn on_disk(
        self: Arc<Self>,
        partitioners: Vec<Partitioner>,
        run: &Run,
    ) -> Result<Source<Batch>> {
        let build = merged_shards(partitioners)?;
        let rows = self.probe.blocking(SpilledJoin { join: self.join.clone(), build });
        match &self.order {
            Some(order) => gather(&rows, order.clone()).open(run),
            None => rows.open(run),
        }
    }
}

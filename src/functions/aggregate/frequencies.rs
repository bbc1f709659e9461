//! Aggregates of how often each value occurs. NULLs are not counted.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;

use super::distinct::Seen;
use super::frames::{Neighbours, places};
use super::gather::{ALL_ROWS, gathering};
use super::operands::{counted, of_any, same_type};
use super::ordered::in_sequence;
use super::rows::{Grouped, any_null, firsts, lists};
use super::{Accumulator, Aggregates, Aggregation};
use crate::Result;
use crate::data::{Batch, Element, RowsByGroup, SortOrder, Type, array_of, struct_array};
use crate::pipeline::Run;

pub(super) fn register(functions: &mut Aggregates) {
    functions.add("mode", "The most frequent value; the first such, if several tie.").generic(
        "(T) -> T",
        same_type,
        |call| most_frequent(call, Summary::Mode),
    );
    functions.add("approx_top_k", "A list of the n most frequent values. It is exact.").generic(
        "(T, BIGINT) -> T[]",
        counted::<1>,
        |call| most_frequent(call, Summary::Top(call.constant::<i64>(1).unwrap_or(1) as usize)),
    );
    functions.add("approx_count_distinct", "The number of distinct values. It is exact.").generic(
        "(T) -> BIGINT",
        |operands| Ok(of_any(operands, |_| Type::BigInt)),
        |call| Summary::Cardinality.of(&call.signature.parameters[0]),
    );
    functions.add("entropy", "The Shannon entropy of the values, in bits.").generic(
        "(T) -> DOUBLE",
        |operands| Ok(of_any(operands, |_| Type::Double)),
        |call| Summary::Entropy.of(&call.signature.parameters[0]),
    );
    functions.add("histogram", "A map from each value, in order, to how often it occurs.").generic(
        "(T) -> MAP(T, UBIGINT)",
        |operands| Ok(of_any(operands, |ty| Type::map(ty, Type::UBigInt))),
        |call| Summary::Histogram.of(&call.signature.parameters[0]),
    );
}

/// Ties go to the value that comes first, so under an ORDER BY the rows are sorted, then counted.
fn most_frequent(call: &Aggregation, summary: Summary) -> Box<dyn Accumulator> {
    let ty = call.signature.parameters[0].clone();
    if call.order.is_empty() {
        return summary.of(&ty);
    }
    gathering(call, in_sequence(call, ALL_ROWS, &[0]), move |values, sorted| {
        let group_count = sorted.starts.len() - 1;
        let repeated = |group| std::iter::repeat_n(group as u32, sorted.range(group).len());
        let groups: Vec<u32> = (0..group_count).flat_map(repeated).collect();
        let values = take(values, &UInt32Array::from(sorted.rows), None)?;
        let mut frequencies = summary.of(&ty);
        frequencies.create(group_count);
        frequencies.accumulate(&groups, &[values, places(groups.len())])?;
        frequencies.finish()
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Summary {
    Mode,
    Top(usize),
    Histogram,
    Cardinality,
    Entropy,
}

impl Summary {
    fn of(self, ty: &Type) -> Box<dyn Accumulator> {
        let seen = Seen::new(std::slice::from_ref(ty), true, self.breaks_ties()).counting();
        Box::new(Frequencies { seen, summary: self })
    }

    fn breaks_ties(self) -> bool {
        matches!(self, Self::Mode | Self::Top(_))
    }

    /// How many of the most frequent values of a group the result shows.
    fn values_shown(self) -> usize {
        match self {
            Self::Mode => 1,
            Self::Top(count) => count,
            Self::Histogram => ALL_ROWS,
            Self::Cardinality | Self::Entropy => 0,
        }
    }

    /// `tallies` has a value, its first place if that breaks ties, and its count.
    fn results(self, tallies: &Grouped) -> Result<ArrayRef> {
        const UP: SortOrder = SortOrder { descending: false, nulls_first: false };
        const DOWN: SortOrder = SortOrder { descending: true, nulls_first: false };
        let columns = &tallies.rows.columns;
        let (values, counts) = (&columns[0], i64::reader(&columns[columns.len() - 1]));
        let by_frequency =
            || -> Result<RowsByGroup> { tallies.best(&[(2, DOWN), (1, UP)], self.values_shown()) };
        match self {
            Self::Mode => firsts(values, by_frequency()?),
            Self::Top(_) => lists(values, by_frequency()?),
            Self::Histogram => {
                let counts = array_of(counts.iter().map(|&count| Some(i128::from(count))));
                let entries = struct_array(vec![values.clone(), counts], None);
                lists(&entries, tallies.best(&[(0, UP)], ALL_ROWS)?)
            }
            Self::Cardinality | Self::Entropy => {
                let mut spreads = vec![Spread::default(); tallies.group_count];
                for (&group, &count) in tallies.groups.iter().zip(counts) {
                    spreads[group as usize].recount(0, count);
                }
                Ok(self.measures(&spreads))
            }
        }
    }

    fn measures(self, spreads: &[Spread]) -> ArrayRef {
        match self {
            Self::Entropy => array_of(spreads.iter().map(|spread| Some(spread.entropy()))),
            _ => array_of(spreads.iter().map(|spread| Some(spread.distinct))),
        }
    }
}

/// How the rows of a group are spread over its values.
#[derive(Clone, Copy, Default)]
struct Spread {
    rows: i64,
    distinct: i64,
    /// The total [`weight`](Self::weight) of the counts.
    weights: i128,
}

impl Spread {
    const UNIT: f64 = (1_u64 << 52) as f64;

    /// `count * log2(count)` in fixed point, so that sums are exact in any order and can be undone.
    fn weight(count: i64) -> i128 {
        match count {
            0 | 1 => 0,
            _ => i128::from(count) * i128::from(((count as f64).log2() * Self::UNIT) as i64),
        }
    }

    fn recount(&mut self, old: i64, new: i64) {
        self.rows += new - old;
        self.distinct += new.signum() - old.signum();
        self.weights += Self::weight(new) - Self::weight(old);
    }

    fn entropy(&self) -> f64 {
        (Self::weight(self.rows) - self.weights) as f64 / Self::UNIT / self.rows.max(1) as f64
    }
}

struct Frequencies {
    seen: Seen,
    summary: Summary,
}

impl Accumulator for Frequencies {
    fn create(&mut self, groups: usize) {
        self.seen.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let place = args.last().filter(|_| self.reads_order());
        let columns = args[..1].iter().chain(place).cloned().collect();
        let rows = Grouped::new(columns, groups.to_vec(), self.seen.group_count);
        let rows = rows.without(any_null(&args[..1]))?;
        self.seen.add(&rows.groups, &rows.rows.columns)
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.seen.combine(groups, states)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.seen.rows()?.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        self.summary.results(&self.seen.rows()?)
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }

    fn reads_order(&self) -> bool {
        self.summary.breaks_ties()
    }

    fn grows_with_input(&self) -> bool {
        true
    }

    fn slide(
        &self,
        call: &Aggregation,
        inputs: &Batch,
        frames: &[Range<u32>],
        run: &Run,
    ) -> Result<Option<ArrayRef>> {
        let (values, shown) = (&inputs.columns[0], self.summary.values_shown());
        let neighbours = Neighbours::new(&inputs.project(&[0]), &call.signature.parameters[..1])?;
        let mut tally = MovingTally {
            values,
            entries: vec![(0, 0); inputs.rows],
            neighbours,
            frame: 0..0,
            spread: Spread::default(),
            ranking: (shown > 0).then(BTreeSet::new),
        };
        let (mut spreads, mut leaders) = (Vec::new(), Vec::new());
        for (group, frame) in (0..).zip(frames) {
            run.check()?;
            tally.move_to(frame);
            spreads.push(tally.spread);
            let best = tally.ranking.iter().flatten().take(shown);
            leaders.extend(best.map(|&(Reverse(count), row)| (group, row, count)));
        }
        if shown == 0 {
            return Ok(Some(self.summary.measures(&spreads)));
        }
        let (groups, rows, counts): (Vec<u32>, Vec<u32>, Vec<i64>) = leaders.into_iter().collect();
        let mut columns = inputs.take(&rows.into())?.columns;
        columns.drain(1..columns.len() - usize::from(self.reads_order()));
        columns.push(array_of(counts.into_iter().map(Some)));
        self.summary.results(&Grouped::new(columns, groups, frames.len())).map(Some)
    }
}

/// The counts of the values in a frame whose bounds move a row at a time.
struct MovingTally<'a> {
    values: &'a ArrayRef,
    neighbours: Neighbours,
    frame: Range<u32>,
    /// For each value, its count and its first row in the frame.
    entries: Vec<(i64, u32)>,
    spread: Spread,
    /// The `entries` that are in the frame, the most frequent first.
    ranking: Option<BTreeSet<(Reverse<i64>, u32)>>,
}

impl MovingTally<'_> {
    fn move_to(&mut self, target: &Range<u32>) {
        let mut frame = std::mem::replace(&mut self.frame, target.clone());
        if target.start >= frame.end || target.end <= frame.start {
            frame.rev().for_each(|row| self.recount(row, -1));
            frame = target.start..target.start;
        }
        (target.start..frame.start).rev().chain(frame.end..target.end).for_each(|row| {
            self.recount(row, 1);
        });
        (frame.start..target.start).chain((target.end..frame.end).rev()).for_each(|row| {
            self.recount(row, -1);
        });
    }

    /// Counts `row`, which is at one end of the frame, in or out.
    fn recount(&mut self, row: u32, change: i64) {
        if self.values.is_null(row as usize) {
            return;
        }
        let entry = &mut self.entries[self.neighbours.value[row as usize] as usize];
        let (count, first) = *entry;
        *entry = match change {
            1 if count == 0 || row < first => (count + 1, row),
            -1 if row == first => (count - 1, self.neighbours.next[row as usize]),
            _ => (count + change, first),
        };
        self.spread.recount(count, entry.0);
        if let Some(ranking) = &mut self.ranking {
            ranking.remove(&(Reverse(count), first));
            ranking.extend((entry.0 > 0).then_some((Reverse(entry.0), entry.1)));
        }
    }
}

//! Aggregates of how often each value occurs. NULLs are not counted.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::distinct::DistinctRows;
use super::frames::{Block, Permutation, Sweep, Tallies, Tally, places};
use super::gather::ALL_ROWS;
use super::operands::{of_any, same_type, values_and_count};
use super::rows::{Grouped, any_null, firsts, groups_of, lists};
use super::sort_key::SortKey;
use super::{Accumulator, Aggregates, Aggregation};
use crate::data::{Element, Type, array_of, struct_array};
use crate::functions::build_rows;
use crate::{Error, Result};

/// The columns of the tallies in [`Summary::results`], when places break ties.
const VALUE: usize = 0;
const FIRST_PLACE: usize = 1;
const COUNT: usize = 2;

const BY_VALUE: &[SortKey] = &[SortKey::ascending(VALUE)];
const BY_FREQUENCY: &[SortKey] = &[SortKey::descending(COUNT), SortKey::ascending(FIRST_PLACE)];

pub(super) fn register(functions: &mut Aggregates) {
    functions.add("mode", "The most frequent value; the first such, if several tie.").generic(
        "(T) -> T",
        same_type,
        |call| Summary::Mode.of(call),
    );
    functions.add("approx_top_k", "A list of the n most frequent values. It is exact.").generic(
        "(T, BIGINT) -> T[]",
        values_and_count::<1>,
        |call| Summary::Top(call.constant::<i64>(1).unwrap_or(1) as usize).of(call),
    );
    functions.add("entropy", "The Shannon entropy of the values, in bits.").generic(
        "(T) -> DOUBLE",
        |operands| Ok(of_any(operands, |_| Type::Double)),
        |call| Summary::Entropy.of(call),
    );
    let doc = "A map from each value, in order, to how often it occurs. Given the upper bounds of \
               bins, a map from each bound to how many values fall in its bin.";
    functions.add("histogram", doc).generic(
        "(T) -> MAP(T, UBIGINT)",
        |operands| Ok(of_any(operands, |ty| Type::map(ty, Type::UBigInt))),
        |call| Summary::Histogram.of(call),
    );
}

#[derive(Clone, Copy, PartialEq)]
enum Summary {
    Mode,
    Top(usize),
    Histogram,
    Entropy,
}

impl Summary {
    fn of(self, call: &Aggregation) -> Box<dyn Accumulator> {
        let tie_breakers = if self.breaks_ties() { call.sort_keys() } else { Vec::new() };
        let input = call.ordered_input();
        let ty = input[0].clone();
        let order_by = tie_breakers.iter().take(call.order.len());
        let mut types = vec![ty.clone()];
        types.extend(order_by.map(|key| input[key.column].clone()));
        let seen = DistinctRows::new(&types, true, self.breaks_ties()).counting();
        Box::new(Frequencies { seen, summary: self, ty, tie_breakers })
    }

    /// Whether the result ranks values by their counts, and so must know which came first.
    fn breaks_ties(self) -> bool {
        matches!(self, Self::Mode | Self::Top(_))
    }

    /// How many values of a group the result shows.
    fn values_shown(self) -> usize {
        match self {
            Self::Mode => 1,
            Self::Top(count) => count,
            Self::Histogram => ALL_ROWS,
            Self::Entropy => 0,
        }
    }

    /// A row of `tallies` has a value, its first place if that breaks ties, and its count.
    fn results(self, tallies: &Grouped) -> Result<ArrayRef> {
        let columns = &tallies.rows.columns;
        let values = &columns[VALUE];
        let counts = i64::reader(&columns[columns.len() - 1]);
        let by_frequency = || tallies.top_k(BY_FREQUENCY, self.values_shown());
        match self {
            Self::Mode => firsts(values, by_frequency()?),
            Self::Top(_) => lists(values, by_frequency()?),
            Self::Histogram => {
                let counts = array_of(counts.iter().map(|&count| Some(i128::from(count))));
                let entries = struct_array(vec![values.clone(), counts], None);
                lists(&entries, tallies.top_k(BY_VALUE, ALL_ROWS)?)
            }
            Self::Entropy => {
                let mut sums = vec![EntropySums::default(); tallies.group_count];
                for (&group, &count) in tallies.groups.iter().zip(counts) {
                    sums[group as usize].recount(0, count);
                }
                Ok(array_of(sums.iter().map(|sums| Some(sums.entropy()))))
            }
        }
    }
}

/// The entropy of a group is `(weight(rows) - weights) / rows`.
#[derive(Clone, Copy, Default)]
struct EntropySums {
    rows: i64,
    /// The total [`weight`](Self::weight) of the counts.
    weights: i128,
}

impl EntropySums {
    const UNIT: f64 = (1_u64 << 52) as f64;

    /// `count * log2(count)` in fixed point, so that sums are exact in any order and can be undone.
    fn weight(count: i64) -> i128 {
        match count {
            0 | 1 => 0,
            _ => i128::from(count) * i128::from(((count as f64).log2() * Self::UNIT) as i64),
        }
    }

    /// The count of one value changes from `old` to `new`.
    fn recount(&mut self, old: i64, new: i64) {
        self.rows += new - old;
        self.weights += Self::weight(new) - Self::weight(old);
    }

    fn entropy(&self) -> f64 {
        (Self::weight(self.rows) - self.weights) as f64 / Self::UNIT / self.rows.max(1) as f64
    }
}

/// A value in a frame. These sort in the order in which the result shows the values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    /// The count, if the most frequent values come first.
    frequency: Reverse<Option<u32>>,
    /// The rank of the value's first row.
    rank: u32,
    count: u32,
}

struct Frequencies {
    /// The values, and the ORDER BY keys if those break ties.
    seen: DistinctRows,
    summary: Summary,
    ty: Type,
    /// The columns of the input that say which of two values is first, if that breaks ties.
    tie_breakers: Vec<SortKey>,
}

impl Frequencies {
    /// A row for each value of each group: see [`Summary::results`].
    fn tallies(&self) -> Result<Grouped> {
        let seen = self.seen.rows()?;
        let has_order_by = self.tie_breakers.len() > 1;
        if !has_order_by {
            return Ok(seen);
        }
        // A value has a row for each of its ORDER BY keys. Once sorted, places can stand for those.
        let after_value = (1..).zip(&self.tie_breakers);
        let order: Vec<_> = after_value.map(|(column, key)| SortKey { column, ..*key }).collect();
        let sorted = seen.top_k(&order, ALL_ROWS)?.rows;
        let Grouped { rows, groups, group_count } = seen.take(sorted)?;
        let values = &rows.columns[0];
        let counts = &rows.columns[order.len() + 1];
        let mut merged = DistinctRows::new(std::slice::from_ref(&self.ty), true, true).counting();
        merged.group_count = group_count;
        merged.add(&groups, &[values.clone(), places(rows.rows), counts.clone()])?;
        merged.rows()
    }

    /// Keeps the values of the frame in the order in which the result shows them.
    fn slide_values(&self, block: &Block) -> Result<ArrayRef> {
        let by_count = self.summary.breaks_ties();
        let keys = if by_count { self.tie_breakers.as_slice() } else { BY_VALUE };
        let order = Permutation::sorting(&block.inputs, keys)?;
        let mut tallies = Tallies::new(&block.inputs, std::slice::from_ref(&self.ty), &order.rows)?;
        let standing = |Tally { count, first }| {
            let rank = order.ranks[first? as usize];
            Some(Standing { frequency: Reverse(by_count.then_some(count)), rank, count })
        };
        let mut sweep = Sweep::new(block, &[0])?;
        let mut standings = BTreeSet::new();
        let choose = |frame, chosen: &mut Vec<Standing>| {
            sweep.move_to(frame, |row, direction| {
                let [before, after] = tallies.apply(row, direction).map(standing);
                if let Some(before) = before {
                    standings.remove(&before);
                }
                standings.extend(after);
            });
            chosen.extend(standings.iter().take(self.summary.values_shown()).copied());
        };
        block.in_pieces(choose, |starts, chosen| {
            let rows = chosen.iter().map(|value| order.rows[value.rank as usize]);
            let rows = UInt32Array::from_iter_values(rows);
            let counts = array_of(chosen.iter().map(|value| Some(i64::from(value.count))));
            let values = take(&block.inputs.columns[0], &rows, None)?;
            let columns = vec![values, places(chosen.len()), counts];
            self.summary.results(&Grouped::new(columns, groups_of(&starts), starts.len() - 1))
        })
    }

    fn slide_entropy(&self, block: &Block) -> Result<ArrayRef> {
        let rows = Vec::from_iter(0..block.inputs.rows as u32);
        let mut tallies = Tallies::new(&block.inputs, std::slice::from_ref(&self.ty), &rows)?;
        let mut sweep = Sweep::new(block, &[0])?;
        let mut sums = EntropySums::default();
        build_rows(block.frames.len(), None, |frame| {
            block.run.check()?;
            sweep.move_to(frame, |row, direction| {
                let [before, after] = tallies.apply(row, direction);
                sums.recount(before.count.into(), after.count.into());
            });
            Ok::<_, Error>(sums.entropy())
        })
    }
}

impl Accumulator for Frequencies {
    fn create(&mut self, groups: usize) {
        self.seen.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let tie_breakers = self.tie_breakers.iter().map(|key| &args[key.column]);
        let columns = args[..1].iter().chain(tie_breakers).cloned().collect();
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
        self.summary.results(&self.tallies()?)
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

    fn slide(&self, block: &Block) -> Result<Option<ArrayRef>> {
        match self.summary {
            Summary::Entropy => self.slide_entropy(block).map(Some),
            _ => self.slide_values(block).map(Some),
        }
    }
}

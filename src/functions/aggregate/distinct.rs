//! DISTINCT inside any aggregate: the state is the set of arguments that each group has seen.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::Accumulator;
use super::rows::Grouped;
use crate::Result;
use crate::data::{Element, GroupTable, Physical, Type, array_of, set_rows};

/// So many rows of a batch tell whether it has runs of equal values.
const SAMPLED_ROWS: usize = 128;

/// The distinct rows of each group.
///
/// A row has its values, then its first place in the input if `places` are kept, and then how many
/// times it came if `counts` are.
pub(super) struct DistinctRows {
    /// Keyed by the values and then, if there can be several groups, by the group.
    table: GroupTable,
    key_types: Vec<Type>,
    value_count: usize,
    is_grouped: bool,
    places: Option<Vec<i64>>,
    counts: Option<Vec<i64>>,
    pub group_count: usize,
}

impl DistinctRows {
    pub fn new(values: &[Type], is_grouped: bool, has_places: bool) -> Self {
        let key_types: Vec<Type> =
            values.iter().cloned().chain(is_grouped.then_some(Type::BigInt)).collect();
        Self {
            table: GroupTable::new(&key_types),
            key_types,
            value_count: values.len(),
            is_grouped,
            places: has_places.then(Vec::new),
            counts: None,
            group_count: 0,
        }
    }

    /// Also counts how many times each row comes.
    pub fn counting(self) -> Self {
        Self { counts: Some(Vec::new()), ..self }
    }

    /// `columns` are laid out as a row is. Without a column of counts, each row counts once.
    pub fn add(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        let (values, measures) = columns.split_at(self.value_count);
        let mut keys = values.to_vec();
        if self.is_grouped {
            let groups = Int64Array::from_iter_values(groups.iter().map(|&group| group.into()));
            keys.push(Arc::new(groups));
        }
        let entries = self.table.insert(&keys, groups.len())?;
        let mut measures = measures.iter().map(|column| i64::reader(column));
        if let Some(places) = &mut self.places {
            places.resize(self.table.len(), i64::MAX);
            for (&entry, &place) in entries.iter().zip(measures.next().unwrap_or_default()) {
                places[entry as usize] = place.min(places[entry as usize]);
            }
        }
        if let Some(counts) = &mut self.counts {
            counts.resize(self.table.len(), 0);
            let given = measures.next();
            for (row, &entry) in entries.iter().enumerate() {
                counts[entry as usize] += given.map_or(1, |given| given[row]);
            }
        }
        Ok(())
    }

    pub fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let saved = Grouped::load(groups, states, self.group_count);
        if self.table.len() == 0 {
            // Every one of these rows is new, so the table need not grow to them by steps.
            self.table = GroupTable::expecting(&self.key_types, saved.groups.len());
        }
        self.add(&saved.groups, &saved.rows.columns)
    }

    pub fn rows(&self) -> Result<Grouped> {
        let mut columns = self.table.keys()?;
        let groups = match columns.pop_if(|_| self.is_grouped) {
            Some(groups) => i64::reader(&groups).iter().map(|&group| group as u32).collect(),
            None => vec![0; self.table.len()],
        };
        columns.extend(self.measures().map(|measure| array_of(measure.iter().copied().map(Some))));
        Ok(Grouped::new(columns, groups, self.group_count))
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.measures().map(Vec::capacity).sum::<usize>() * size_of::<i64>()
    }

    /// The columns after the values: the places and the counts, as far as they are kept.
    fn measures(&self) -> impl Iterator<Item = &Vec<i64>> {
        self.places.iter().chain(&self.counts)
    }
}

/// The rows that differ from the one before, if many do not. A log has one user's or one order's
/// rows side by side, and a comparison with the neighbour costs far less than a lookup.
fn firsts_of_runs(groups: &[u32], args: &[ArrayRef]) -> Option<Vec<u32>> {
    let [ids] = args else { return None };
    if Physical::of(ids) != Physical::I64 || ids.null_count() > 0 {
        return None;
    }
    let ids = i64::reader(ids);
    let is_first =
        |row: usize| row == 0 || (ids[row] != ids[row - 1]) | (groups[row] != groups[row - 1]);
    let sampled = groups.len().min(SAMPLED_ROWS);
    let has_runs = (0..sampled).filter(|&row| is_first(row)).count() * 3 < sampled * 2;
    has_runs.then(|| set_rows(&BooleanBuffer::collect_bool(groups.len(), is_first)))
}

/// Collects the distinct rows, and feeds them to the aggregate itself only when asked for results.
pub(super) struct Distinct {
    seen: DistinctRows,
    create_inner: Box<dyn Fn() -> Box<dyn Accumulator> + Send>,
}

impl Distinct {
    pub fn new(
        seen: DistinctRows,
        create_inner: impl Fn() -> Box<dyn Accumulator> + Send + 'static,
    ) -> Self {
        Self { seen, create_inner: Box::new(create_inner) }
    }
}

impl Accumulator for Distinct {
    fn create(&mut self, groups: usize) {
        self.seen.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let Some(firsts) = firsts_of_runs(groups, args) else { return self.seen.add(groups, args) };
        let groups = Vec::from_iter(firsts.iter().map(|&row| groups[row as usize]));
        let values = take(&args[0], &UInt32Array::from(firsts), None)?;
        self.seen.add(&groups, &[values])
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.seen.combine(groups, states)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.seen.rows()?.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        let distinct = self.seen.rows()?;
        let mut inner = (self.create_inner)();
        inner.create(distinct.group_count);
        inner.accumulate(&distinct.groups, &distinct.rows.columns)?;
        inner.finish()
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }

    fn reads_order(&self) -> bool {
        self.seen.places.is_some()
    }

    fn grows_with_input(&self) -> bool {
        true
    }
}

//! The state of a recursion with USING KEY: the latest row of each key.

use arrow::array::{Array, BooleanArray};
use arrow::compute::interleave;

use crate::Result;
use crate::data::{Batch, Comparison, GroupTable, Type, Vector, compare, true_rows};
use crate::plan::Keyed;

/// What an update builds for each row: its slot in the hash table, its group and its places.
const UPDATE_BYTES_PER_ROW: usize = 96;

/// An update holds the round, its keys, the rows that it replaces, and the rows that changed.
const COPIES_IN_AN_UPDATE: usize = 4;

pub(super) struct LatestRows {
    keyed: Keyed,
    types: Vec<Type>,
    groups: GroupTable,
    /// The rounds, some of whose rows have since been replaced.
    rounds: Vec<Batch>,
    round_bytes: usize,
    stored_rows: usize,
    /// For each group, its round and its row there.
    places: Vec<(usize, usize)>,
}

impl LatestRows {
    pub fn new(keyed: &Keyed, types: &[Type]) -> Self {
        let key_types = Vec::from_iter(keyed.keys.iter().map(|&key| types[key].clone()));
        Self {
            keyed: keyed.clone(),
            types: types.to_vec(),
            groups: GroupTable::new(&key_types),
            rounds: Vec::new(),
            round_bytes: 0,
            stored_rows: 0,
            places: Vec::new(),
        }
    }

    /// About the most memory that an [`update`](Self::update) with `round` takes while it runs.
    pub fn bytes_to_update(round: &Batch) -> usize {
        COPIES_IN_AN_UPDATE * round.bytes() + UPDATE_BYTES_PER_ROW * round.rows
    }

    /// Takes in a `round`. Gives the rows for the next one to read: all of them, or if it
    /// `keeps_changes_only`, the last of each key if that differs from what the key had.
    pub fn update(&mut self, round: Batch, keeps_changes_only: bool) -> Result<Batch> {
        let known = self.places.len();
        let groups = self.groups.insert(&round.project(&self.keyed.keys).columns, round.rows)?;
        let number = self.rounds.len();
        self.add_round(round.clone());
        // A new key stands for itself here, and counts as changed all the same.
        let place_before = |(row, &group): (usize, &u32)| {
            self.places.get(group as usize).copied().unwrap_or((number, row))
        };
        let before = Vec::from_iter(groups.iter().enumerate().map(place_before));
        self.places.resize(self.groups.len(), (0, 0));
        (0..).zip(&groups).for_each(|(row, &group)| self.places[group as usize] = (number, row));
        let mut next = round.clone();
        if keeps_changes_only {
            let differs = differing_rows(&self.gather(&before)?, &round)?;
            let is_kept = |(row, &group): (usize, &u32)| {
                let is_last = self.places[group as usize] == (number, row);
                is_last && (differs[row] || group as usize >= known)
            };
            next = round.filter(&groups.iter().enumerate().map(is_kept).collect())?;
        }
        if self.stored_rows > 2 * self.places.len() {
            self.drop_replaced_rows()?;
        }
        Ok(next)
    }

    fn add_round(&mut self, round: Batch) {
        self.round_bytes += round.bytes();
        self.stored_rows += round.rows;
        self.rounds.push(round);
    }

    fn drop_replaced_rows(&mut self) -> Result<()> {
        let all = self.all()?.compact();
        self.rounds.clear();
        self.round_bytes = 0;
        self.stored_rows = 0;
        self.places = (0..all.rows).map(|row| (0, row)).collect();
        self.add_round(all);
        Ok(())
    }

    fn gather(&self, places: &[(usize, usize)]) -> Result<Batch> {
        if places.is_empty() {
            return Batch::concat(&[], &self.types);
        }
        // There may be far more rounds than places.
        let mut numbers = Vec::from_iter(places.iter().map(|(round, _)| *round));
        numbers.sort_unstable();
        numbers.dedup();
        let renumbered =
            |&(round, row): &(usize, usize)| (numbers.partition_point(|it| *it < round), row);
        let places = Vec::from_iter(places.iter().map(renumbered));
        let column = |index: usize| {
            let rounds = numbers.iter().map(|&round| self.rounds[round].columns[index].as_ref());
            Ok(interleave(&rounds.collect::<Vec<&dyn Array>>(), &places)?)
        };
        Ok(Batch::new((0..self.types.len()).map(column).collect::<Result<_>>()?, places.len()))
    }

    /// In the order in which the keys first came.
    pub fn all(&self) -> Result<Batch> {
        self.gather(&self.places)
    }

    /// What the step reads besides the last round.
    pub fn for_step(&self) -> Result<Option<Batch>> {
        if !self.keyed.reads_all {
            return Ok(None);
        }
        let mut all = self.all()?;
        all.columns[self.keyed.is_new] =
            std::sync::Arc::new(BooleanArray::from(vec![false; all.rows]));
        Ok(Some(all))
    }

    pub fn bytes(&self) -> usize {
        self.round_bytes + self.groups.bytes() + size_of_val(&*self.places)
    }
}

fn differing_rows(old: &Batch, new: &Batch) -> Result<Vec<bool>> {
    let mut differs = vec![false; new.rows];
    for (old_values, new_values) in old.columns.iter().zip(&new.columns) {
        let [old_values, new_values] =
            [old_values, new_values].map(|it| Vector::varying(it.clone()));
        let distinct = compare(Comparison::Distinct, &old_values, &new_values, new.rows)?;
        true_rows(&distinct).set_indices().for_each(|row| differs[row] = true);
    }
    Ok(differs)
}

//! The hash table behind GROUP BY and DISTINCT. It only hands out dense group numbers.
//!
//! A batch goes through it in passes, each a tight loop whose cache misses overlap: hash the keys,
//! find a slot by the hash alone, store the new keys, then check every row against its group's key.
//! The rare row whose hash collides with that of another key is looked up again afterwards.
//!
//! A table starts with a quicker index if its types allow one (`direct`, `packed`), and changes to
//! `hashed` for good when a key does not suit that. The keys themselves are in the `store`.

mod direct;
mod hashed;
mod packed;
mod store;

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;

use self::direct::DirectIndex;
use self::hashed::HashIndex;
use self::packed::{Packed, PackedIndex};
use self::store::KeyStore;
use super::keys::{KeyColumn, NO_GROUP, hash_keys, is_same_key, key_columns, mismatches, tag};
use crate::data::{Physical, Type};
use crate::{Error, Result};

pub(crate) struct GroupTable {
    keys: Vec<KeyStore>,
    index: Index,
    groups: usize,
    expected_groups: usize,
}

enum Index {
    Direct(DirectIndex),
    Packed(PackedIndex),
    Hashed(HashIndex),
}

impl GroupTable {
    /// With no key types, every row belongs to one group.
    pub fn new(types: &[Type]) -> Self {
        Self::expecting(types, 0)
    }

    /// A table sized for about `groups` groups.
    pub fn expecting(types: &[Type], groups: usize) -> Self {
        let may_pack = types.len() <= packed::MOST_COLUMNS && groups <= packed::MOST_GROUPS;
        let index = match types {
            [ty] if ty.physical() == Physical::I64 => Index::Direct(DirectIndex::default()),
            _ if may_pack => Index::Packed(PackedIndex::default()),
            _ => Index::Hashed(HashIndex::default()),
        };
        Self {
            keys: types.iter().map(KeyStore::new).collect(),
            index,
            groups: 0,
            expected_groups: groups,
        }
    }

    pub fn len(&self) -> usize {
        self.groups
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Direct(index) => index.bytes(),
            Index::Packed(index) => index.bytes(),
            Index::Hashed(index) => index.bytes(),
        };
        index + self.keys.iter().map(KeyStore::bytes).sum::<usize>()
    }

    /// A range that has every key but NULL, if the keys are integers that lie close together.
    pub fn dense_span(&self) -> Option<RangeInclusive<i64>> {
        if let Index::Direct(index) = &self.index { Some(index.span()) } else { None }
    }

    /// The key of each group, in the order of their numbers.
    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        self.keys.into_iter().map(KeyStore::into_array).collect()
    }

    /// As [`into_keys`](Self::into_keys), at the cost of a copy.
    pub fn keys(&self) -> Result<Vec<ArrayRef>> {
        self.keys.iter().cloned().map(KeyStore::into_array).collect()
    }

    /// The group of each row, adding one for each new key. NULL is a key like any other. New groups
    /// take the next numbers, but not always in the order of their rows.
    pub fn insert(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.groups + rows >= NO_GROUP as usize {
            return Err(Error::limit("one table cannot hold more than 4,294,967,294 groups"));
        }
        if keys.is_empty() {
            self.groups = self.groups.max(rows.min(1));
            return Ok(vec![0; rows]);
        }
        let columns = key_columns(keys)?;
        let room = (self.groups + rows).max(self.expected_groups);
        let mut new_rows = Vec::new();
        if let Some(groups) = self.insert_quickly(&columns, rows, room, &mut new_rows) {
            self.store(&columns, &new_rows)?;
            return Ok(groups);
        }
        let hashes = hash_keys(&columns, rows);
        let first_new = self.groups;
        let index = self.hash_index(room)?;
        let mut groups = index.insert(&hashes, first_new, &mut new_rows);
        self.store(&columns, &new_rows)?;
        for row in mismatches(&columns, &self.keys, &groups) {
            groups[row] = self.find_exactly(&columns, row, hashes[row]);
            if let (NO_GROUP, Index::Hashed(index)) = (groups[row], &mut self.index) {
                groups[row] = self.groups as u32;
                index.add(tag(hashes[row]), groups[row]);
                self.store(&columns, &[row as u32])?;
            }
        }
        Ok(groups)
    }

    /// The group of each row, or [`NO_GROUP`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.groups == 0 {
            return Ok(vec![NO_GROUP; rows]);
        }
        if keys.is_empty() {
            return Ok(vec![0; rows]);
        }
        let columns = key_columns(keys)?;
        let index = match &self.index {
            Index::Direct(index) => return Ok(index.find(&columns[0])),
            Index::Packed(index) => return Ok(index.find(&Packed::new(&columns, rows))),
            Index::Hashed(index) => index,
        };
        let hashes = hash_keys(&columns, rows);
        let mut groups = index.find(&hashes);
        for row in mismatches(&columns, &self.keys, &groups) {
            groups[row] = self.find_exactly(&columns, row, hashes[row]);
        }
        Ok(groups)
    }

    fn store(&mut self, columns: &[KeyColumn], rows: &[u32]) -> Result<()> {
        self.groups += rows.len();
        self.keys.iter_mut().zip(columns).try_for_each(|(store, column)| store.append(column, rows))
    }

    /// The group of one row whose hash has collided, found by comparing keys.
    fn find_exactly(&self, columns: &[KeyColumn], row: usize, hash: u64) -> u32 {
        let Index::Hashed(index) = &self.index else { return NO_GROUP };
        let has_the_key = |&group: &u32| is_same_key(columns, row, &self.keys, group);
        index.candidates(tag(hash)).find(has_the_key).unwrap_or(NO_GROUP)
    }

    /// Inserts by the direct or the packed index, or gives `None` if the keys must be hashed.
    fn insert_quickly(
        &mut self,
        columns: &[KeyColumn],
        rows: usize,
        room: usize,
        new_rows: &mut Vec<u32>,
    ) -> Option<Vec<u32>> {
        match &mut self.index {
            Index::Direct(index) => index
                .cover(&columns[0], room)
                .then(|| index.insert(&columns[0], self.groups, new_rows)),
            Index::Packed(index) if self.groups <= packed::MOST_GROUPS => {
                let keys = Packed::new(columns, rows);
                keys.all_fit().then(|| index.insert(&keys, new_rows))
            }
            _ => None,
        }
    }

    /// The hashed index, with room for `room` groups. It replaces a direct or a packed one.
    fn hash_index(&mut self, room: usize) -> Result<&mut HashIndex> {
        if !matches!(self.index, Index::Hashed(_)) {
            let mut index = HashIndex::default();
            index.reserve(room);
            let hashes = hash_keys(&key_columns(&self.keys()?)?, self.groups);
            for (group, hash) in (0..).zip(hashes) {
                index.add(tag(hash), group);
            }
            self.index = Index::Hashed(index);
        }
        let Index::Hashed(index) = &mut self.index else { unreachable!("it was just made") };
        index.reserve(room);
        Ok(index)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::data::array_of;

    /// Checks that rows share a group exactly when they share a key, over many batches.
    fn check_against_a_map(with_text: bool, key: impl Fn(&mut fastrand::Rng) -> Option<i64>) {
        let text =
            |key: &Option<i64>| key.map(|n| "long text ".repeat(n.unsigned_abs() as usize % 3));
        let types = &[Type::BigInt, Type::Varchar][..1 + usize::from(with_text)];
        let mut table = GroupTable::new(types);
        let mut known = HashMap::new();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let keys: Vec<_> = (0..rng.usize(..300)).map(|_| key(&mut rng)).collect();
            let arrays = [array_of(keys.iter().copied()), array_of(keys.iter().map(text))];
            let found = table.find(&arrays[..types.len()], keys.len()).unwrap();
            let expected: Vec<u32> =
                keys.iter().map(|k| *known.get(k).unwrap_or(&NO_GROUP)).collect();
            assert_eq!(found, expected);
            for (key, group) in
                keys.iter().zip(table.insert(&arrays[..types.len()], keys.len()).unwrap())
            {
                assert_eq!(*known.entry(*key).or_insert(group), group);
            }
            assert_eq!(table.len(), known.len());
        }
        let mut by_group: Vec<_> = known.into_iter().collect();
        by_group.sort_by_key(|(_, group)| *group);
        assert_eq!(
            &table.into_keys().unwrap()[0],
            &array_of(by_group.into_iter().map(|(key, _)| key))
        );
    }

    #[test]
    fn groups_match_a_map() {
        for with_text in [false, true] {
            check_against_a_map(with_text, |rng| (rng.u8(..9) > 0).then(|| rng.i64(-200..200)));
            check_against_a_map(with_text, |rng| Some(rng.i64(0..9000) << 40));
            check_against_a_map(with_text, |rng| {
                Some(if rng.u16(..3000) == 0 { i64::MIN } else { rng.i64(0..900) })
            });
            check_against_a_map(with_text, |rng| Some(i64::MIN + rng.i64(0..2000)));
        }
    }

    #[test]
    fn keys_at_the_edge_of_what_can_be_packed_stay_apart() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..400 {
            let types: Vec<Type> = (0..=round % 9)
                .map(|_| [Type::BigInt, Type::Varchar][rng.usize(..2)].clone())
                .collect();
            let bits = rng.choice([3, 15, 31, 63]).unwrap();
            let longest = rng.choice([1, 3, 7, 12]).unwrap();
            let mut table = GroupTable::new(&types);
            let mut known = HashMap::new();
            for _ in 0..30 {
                let edge =
                    (-1_i64 << bits).wrapping_add(rng.i64(-1..=1)).wrapping_mul(rng.i64(-1..=1));
                let text =
                    rng.choice(["\0", "a", "\u{7f}"]).unwrap().repeat(rng.usize(..=longest + 1));
                let number = (rng.u8(..4) > 0).then_some(edge);
                let text = (rng.u8(..4) > 0).then_some(text);
                let column = |ty: &Type| match ty {
                    Type::BigInt => array_of([number]),
                    _ => array_of([text.clone()]),
                };
                let row: Vec<ArrayRef> = types.iter().map(column).collect();
                let key = format!("{row:?}");
                let count = known.len() as u32;
                assert_eq!(table.find(&row, 1).unwrap(), [*known.get(&key).unwrap_or(&NO_GROUP)]);
                assert_eq!(table.insert(&row, 1).unwrap(), [*known.entry(key).or_insert(count)]);
            }
        }
    }
}

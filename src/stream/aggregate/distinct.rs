//! DISTINCT within an aggregate: a value is passed on when it first comes, and when it last goes.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use foldhash::HashMap;

use super::bag::{load_counted, save_counted};
use super::tracker::{Rows, Tracker};
use super::widening::Widening;
use crate::Result;
use crate::data::{Batch, KeyCodec, RowCodec};
use crate::functions::aggregate::Aggregation;
use crate::stream::entry::Entry;
use crate::stream::operator::Tables;

/// By its key, each value as it was passed on, and how many times it is there.
type Values = HashMap<Box<[u8]>, (Entry, usize)>;

pub(super) struct Distinct {
    inner: Box<dyn Tracker>,
    groups: Vec<Values>,
    keys: KeyCodec,
    rows: RowCodec,
    width: usize,
    bytes: usize,
}

impl Distinct {
    pub fn new(call: &Aggregation, inner: Box<dyn Tracker>) -> Result<Self> {
        let types = call.operand_types();
        let keys = KeyCodec::ascending(&types)?;
        let rows = RowCodec::new(&types)?;
        Ok(Self { inner, groups: Vec::new(), keys, rows, width: types.len(), bytes: 0 })
    }

    /// Counts each row so many times for its group, and tells which were new.
    fn count(
        &mut self,
        counts: impl Iterator<Item = (u32, usize)>,
        values: &Batch,
    ) -> Result<Vec<bool>> {
        let keys = self.keys.encode(values)?;
        let rows = self.rows.encode(values)?;
        let is_new =
            counts.zip(keys.iter().zip(rows.iter())).map(|((group, count), (key, row))| {
                let values = &mut self.groups[group as usize];
                let is_new = values.get_mut(key).map(|(_, known)| *known += count).is_none();
                if is_new {
                    let entry = Entry::new(&[], row);
                    self.bytes += entry.bytes() + key.len();
                    values.insert(key.into(), (entry, count));
                }
                is_new
            });
        Ok(is_new.collect())
    }

    /// The values of which `removed` has the last.
    fn discount(&mut self, removed: &Rows) -> Result<Rows<'static>> {
        let keys = self.keys.encode(&removed.first(self.width))?;
        let mut groups = Vec::new();
        let mut gone = Vec::new();
        for (&group, key) in removed.groups.iter().zip(keys.iter()) {
            let values = &mut self.groups[group as usize];
            let Some((_, count)) = values.get_mut(key) else { continue };
            *count -= 1;
            if let Some((entry, _)) = (*count == 0).then(|| values.remove(key)).flatten() {
                self.bytes -= entry.bytes() + key.len();
                groups.push(group);
                gone.push(entry);
            }
        }
        Ok(Rows {
            groups: Cow::Owned(groups),
            args: self.rows.decode(gone.iter().map(Entry::row))?.columns,
        })
    }
}

impl Tracker for Distinct {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Values::default);
        self.inner.grow(groups);
    }

    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()> {
        let is_new =
            self.count(added.groups.iter().map(|&group| (group, 1)), &added.first(self.width))?;
        let gone = self.discount(removed)?;
        self.inner.apply(&added.filter(&is_new.into())?, &gone)
    }

    fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.inner.results(groups)
    }

    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        save_counted(groups, |group| self.groups[group as usize].values(), &self.rows, tables)?;
        self.inner.save(groups, tables)
    }

    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        self.groups = vec![Values::default(); groups.len()];
        self.bytes = 0;
        let (counts, rows) = load_counted(groups, tables, widening)?;
        self.count(counts.into_iter().map(|(group, count)| (group, count as usize)), &rows)?;
        self.inner.load(groups, tables, widening.map(Widening::inner).as_ref())
    }

    fn bytes(&self) -> usize {
        self.bytes + size_of_val(&self.groups[..]) + self.inner.bytes()
    }
}

//! The rows of each group, in order, for the aggregates that must remember them.

use super::tracker::Rows;
use super::widening::Widening;
use crate::Result;
use crate::data::{Batch, KeyCodec, RowCodec, Type};
use crate::stream::entry::Entry;
use crate::stream::operator::{Tables, table_of_numbers};

/// A block is split when it has more entries. A change costs a shift within one block, and finding
/// a rank or a summary a walk over the blocks.
const BLOCK_ENTRIES: usize = if cfg!(debug_assertions) { 4 } else { 512 };

#[derive(Clone, Default)]
pub(super) struct Block {
    /// Each with how many times it is there. Never empty.
    entries: Vec<(Entry, usize)>,
    size: usize,
    /// Whatever the user of the bag has made of these rows. A change empties it.
    pub summary: Box<[u8]>,
}

impl Block {
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().flat_map(|(entry, count)| std::iter::repeat_n(entry.row(), *count))
    }
}

#[derive(Clone, Default)]
pub(super) struct Bag {
    pub blocks: Vec<Block>,
    pub size: usize,
}

impl Bag {
    /// Gives how many bytes it has grown by.
    fn add(&mut self, entry: Entry, weight: isize) -> isize {
        if self.blocks.is_empty() {
            self.blocks = vec![Block::default()];
        }
        let number = self.blocks[1..].partition_point(|block| block.entries[0].0 <= entry);
        let block = &mut self.blocks[number];
        let mut growth = 0;
        let place =
            block.entries.binary_search_by(|(own, _)| own.cmp(&entry)).unwrap_or_else(|place| {
                growth += entry.bytes() as isize;
                block.entries.insert(place, (entry, 0));
                place
            });
        for count in [&mut block.entries[place].1, &mut block.size, &mut self.size] {
            *count = count.saturating_add_signed(weight);
        }
        block.summary = Box::default();
        if block.entries[place].1 == 0 {
            growth -= block.entries.remove(place).0.bytes() as isize;
        }
        if block.entries.is_empty() {
            self.blocks.remove(number);
        } else if block.entries.len() > BLOCK_ENTRIES {
            let entries = block.entries.split_off(BLOCK_ENTRIES / 2);
            let size = entries.iter().map(|(_, count)| count).sum();
            block.size -= size;
            self.blocks.insert(number + 1, Block { entries, size, summary: Box::default() });
        }
        growth
    }

    /// The row that has `rank` others before it.
    pub fn nth(&self, mut rank: usize) -> Option<&[u8]> {
        if rank + 1 == self.size {
            return self.blocks.last()?.entries.last().map(|(entry, _)| entry.row());
        }
        let mut is_within = |size: usize| rank.checked_sub(size).map(|rest| rank = rest).is_none();
        let block = self.blocks.iter().find(|block| is_within(block.size))?;
        block.entries.iter().find(|(_, count)| is_within(*count)).map(|(entry, _)| entry.row())
    }
}

/// A bag for each group.
pub(super) struct Bags {
    pub bags: Vec<Bag>,
    pub codec: RowCodec,
    order: KeyCodec,
    width: usize,
    bytes: usize,
}

impl Bags {
    /// For the first operands of a call, which have these `types`.
    pub fn new(types: &[Type]) -> Result<Self> {
        let codec = RowCodec::new(types)?;
        let order = KeyCodec::ascending(types)?;
        Ok(Self { bags: Vec::new(), codec, order, width: types.len(), bytes: 0 })
    }

    pub fn grow(&mut self, groups: usize) {
        self.bags.resize(groups, Bag::default());
    }

    pub fn add(&mut self, rows: &Rows, weight: isize) -> Result<()> {
        let values = rows.first(self.width);
        self.add_each(rows.groups.iter().map(|&group| (group, weight)), &values)
    }

    fn add_each(
        &mut self,
        weights: impl Iterator<Item = (u32, isize)>,
        values: &Batch,
    ) -> Result<()> {
        let keys = self.order.encode(values)?;
        let rows = self.codec.encode(values)?;
        for ((group, weight), (key, row)) in weights.zip(keys.iter().zip(rows.iter())) {
            let growth = self.bags[group as usize].add(Entry::new(key, row), weight);
            self.bytes = self.bytes.saturating_add_signed(growth);
        }
        Ok(())
    }

    pub fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        let entries =
            |group: u32| self.bags[group as usize].blocks.iter().flat_map(|block| &block.entries);
        save_counted(groups, entries, &self.codec, tables)
    }

    pub fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        self.bags = vec![Bag::default(); groups.len()];
        self.bytes = 0;
        let (counts, rows) = load_counted(groups, tables, widening)?;
        self.add_each(counts.into_iter(), &rows)
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.bags.len() * (size_of::<Bag>() + size_of::<Block>())
    }
}

/// Saves the different rows of some groups, and for each the place of its group and its count.
pub(super) fn save_counted<'a, I: Iterator<Item = &'a (Entry, usize)>>(
    groups: &[u32],
    entries: impl Fn(u32) -> I,
    codec: &RowCodec,
    tables: &mut Vec<Batch>,
) -> Result<()> {
    let placed = groups
        .iter()
        .zip(0..)
        .flat_map(|(&group, place)| entries(group).map(move |entry| (place, entry)));
    let (places, entries): (Vec<i64>, Vec<_>) = placed.unzip();
    let counts = entries.iter().map(|(_, count)| *count as i64);
    tables.extend([table_of_numbers(places), table_of_numbers(counts)]);
    codec.decode(entries.iter().map(|(entry, _)| entry.row())).map(|rows| tables.push(rows))
}

/// The group and the count of each row that [`save_counted`] saved, and the rows.
pub(super) fn load_counted(
    groups: &[u32],
    tables: &mut Tables,
    widening: Option<&Widening>,
) -> Result<(Vec<(u32, isize)>, Batch)> {
    let numbers = tables.numbers()?.into_iter().zip(tables.numbers()?);
    let counts = numbers.map(|(place, count)| (groups[place as usize], count as isize)).collect();
    let rows = tables.take()?;
    Ok((counts, widening.map_or(Ok(rows.clone()), |widening| widening.operands(&rows))?))
}

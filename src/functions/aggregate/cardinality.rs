//! `approx_count_distinct`: a HyperLogLog, which keeps the hashes themselves while they are few.
//!
//! The first bits of a hash pick a register, which remembers the longest run of zeros that has
//! followed them. A state takes at most 4 KB and depends only on the set of values, so the result
//! is the same however the rows were shared among workers or frames.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use arrow::array::{Array, ArrayRef, AsArray};

use super::frames::{Block, Sweep};
use super::operands::of_any;
use super::{Accumulator, Aggregates};
use crate::Result;
use crate::data::{Type, array_of, hash_rows};

const INDEX_BITS: u32 = 12;

/// The standard error is 1.04 over the square root of this.
const REGISTERS: usize = 1 << INDEX_BITS;

/// The most hashes that are kept. They take less room than the registers, and that is how the two
/// are told apart once saved.
const MAX_HASHES: usize = 500;

pub(super) fn register(functions: &mut Aggregates) {
    let doc = "The number of distinct values: exact up to 500, then typically within 2%.";
    functions.add("approx_count_distinct", doc).generic(
        "(T) -> BIGINT",
        |operands| Ok(of_any(operands, |_| Type::BigInt)),
        |_| Box::new(Cardinalities::default()),
    );
}

/// `hash_rows` is made for hash tables, and spreads successive integers more evenly than chance
/// would. That would skew the estimate, so the last step of SplitMix64 scrambles it.
fn hashes(values: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = hash_rows(std::slice::from_ref(values), values.len())?;
    for hash in &mut hashes {
        *hash = (*hash ^ *hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        *hash = (*hash ^ *hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        *hash ^= *hash >> 31;
    }
    Ok(hashes)
}

/// One more than the zeros after the bits that pick the register. An unused register holds 0.
fn level(hash: u64) -> u8 {
    (hash << INDEX_BITS).leading_zeros().min(u64::BITS - INDEX_BITS) as u8 + 1
}

/// How many registers hold each level.
type LevelCounts = [u32; (u64::BITS - INDEX_BITS + 2) as usize];

/// Ertl's estimator, which needs no table of corrections. It is used only when there are more than
/// [`MAX_HASHES`] values.
fn estimate(level_counts: &LevelCounts) -> i64 {
    let registers = REGISTERS as f64;
    let used = level_counts[1..].iter().rfold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);
    // The weight of the share x of unused registers is x + x² + 2x⁴ + 4x⁸ + …
    let share = f64::from(level_counts[0]) / registers;
    let mut unused = share;
    let mut power = share;
    for doublings in 0..2 * INDEX_BITS {
        power *= power;
        unused += power * f64::from(1 << doublings);
    }
    let estimate = registers * registers / (2.0 * LN_2) / (used + registers * unused);
    (estimate.round() as i64).max(MAX_HASHES as i64 + 1)
}

#[derive(Clone)]
enum Sketch {
    /// The distinct hashes, sorted.
    Hashes(Vec<u64>),
    Registers(Box<[u8; REGISTERS]>),
}

impl Sketch {
    #[inline]
    fn insert(&mut self, hash: u64) {
        match self {
            Self::Registers(registers) => {
                let register = &mut registers[(hash >> (u64::BITS - INDEX_BITS)) as usize];
                *register = level(hash).max(*register);
            }
            Self::Hashes(hashes) => match hashes.binary_search(&hash) {
                Ok(_) => {}
                Err(position) if hashes.len() < MAX_HASHES => hashes.insert(position, hash),
                Err(_) => {
                    // Too many hashes: merging with empty registers turns them into registers.
                    self.merge_registers(&[0; REGISTERS]);
                    self.insert(hash);
                }
            },
        }
    }

    fn merge_registers(&mut self, others: &[u8; REGISTERS]) {
        match self {
            Self::Registers(own) => {
                own.iter_mut().zip(others).for_each(|(own, &other)| *own = other.max(*own));
            }
            Self::Hashes(hashes) => {
                let hashes = std::mem::take(hashes);
                *self = Self::Registers(Box::new(*others));
                hashes.into_iter().for_each(|hash| self.insert(hash));
            }
        }
    }

    fn save(&self) -> Vec<u8> {
        match self {
            Self::Hashes(hashes) => hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect(),
            Self::Registers(registers) => registers.to_vec(),
        }
    }

    fn combine(&mut self, saved: &[u8]) {
        if let Ok(registers) = saved.try_into() {
            return self.merge_registers(registers);
        }
        saved.as_chunks().0.iter().for_each(|&hash| self.insert(u64::from_le_bytes(hash)));
    }

    fn count(&self) -> i64 {
        match self {
            Self::Hashes(hashes) => hashes.len() as i64,
            Self::Registers(registers) => {
                let mut level_counts: LevelCounts = [0; _];
                registers.iter().for_each(|&level| level_counts[usize::from(level)] += 1);
                estimate(&level_counts)
            }
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::Hashes(hashes) => hashes.capacity() * size_of::<u64>(),
            Self::Registers(_) => REGISTERS,
        }
    }
}

#[derive(Default)]
struct Cardinalities {
    sketches: Vec<Sketch>,
    heap_bytes: usize,
}

impl Cardinalities {
    #[inline]
    fn update(&mut self, group: u32, change: impl FnOnce(&mut Sketch)) {
        let sketch = &mut self.sketches[group as usize];
        self.heap_bytes -= sketch.heap_bytes();
        change(sketch);
        self.heap_bytes += sketch.heap_bytes();
    }
}

impl Accumulator for Cardinalities {
    fn create(&mut self, groups: usize) {
        self.sketches.resize(groups, Sketch::Hashes(Vec::new()));
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let nulls = args[0].nulls();
        for (row, (&group, hash)) in groups.iter().zip(hashes(&args[0])?).enumerate() {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                self.update(group, |sketch| sketch.insert(hash));
            }
        }
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let saved = states[0].as_binary_view();
        for (row, &group) in groups.iter().enumerate() {
            self.update(group, |sketch| sketch.combine(saved.value(row)));
        }
        Ok(())
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        Ok(vec![array_of(self.sketches.iter().map(|sketch| Some(sketch.save())))])
    }

    fn export(&self) -> Result<ArrayRef> {
        Ok(array_of(self.sketches.iter().map(|sketch| Some(sketch.count()))))
    }

    fn bytes(&self) -> usize {
        self.sketches.capacity() * size_of::<Sketch>() + self.heap_bytes
    }

    /// Counts the rows of each hash. The level of a register is that of the least hash in it.
    fn slide(&self, block: &Block) -> Result<Option<ArrayRef>> {
        const AFTER_INDEX: u64 = u64::MAX >> INDEX_BITS;
        // The level of the register that `hash` falls in.
        let register_level = |hash: u64, counts: &BTreeMap<u64, u32>| {
            let least = counts.range(hash & !AFTER_INDEX..=hash | AFTER_INDEX).next();
            least.map_or(0, |(&least, _)| usize::from(level(least)))
        };
        let hashes = hashes(&block.inputs.columns[0])?;
        let mut sweep = Sweep::new(block, &[0])?;
        let mut counts = BTreeMap::new();
        let mut results = Vec::new();
        let mut level_counts: LevelCounts = [0; _];
        level_counts[0] = REGISTERS as u32;
        for frame in 0..block.frames.len() {
            block.run.check()?;
            sweep.move_to(frame, |row, direction| {
                let hash = hashes[row as usize];
                level_counts[register_level(hash, &counts)] -= 1;
                match direction.applied_to(counts.get(&hash).copied().unwrap_or(0)) {
                    0 => counts.remove(&hash),
                    count => counts.insert(hash, count),
                };
                level_counts[register_level(hash, &counts)] += 1;
            });
            let count = if counts.len() <= MAX_HASHES {
                counts.len() as i64
            } else {
                estimate(&level_counts)
            };
            results.push(Some(count));
        }
        Ok(Some(array_of(results)))
    }
}

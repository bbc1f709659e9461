//! Keeps rows under fingerprints, from one read of a view to the next.
//!
//! Rows are in a `pack` file, which has a `writer` and a `reader`, and an `index` says which are
//! where. A read takes the index as it finds it, and needs no lock. If it has computed anything,
//! and no other process is writing, it leaves a new index with just what it has used. Otherwise it
//! keeps that for its own session, in temporary files.

mod encoding;
mod index;
mod pack;
mod reader;
mod writer;

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

pub(super) use self::pack::Slice;
use self::pack::{Block, Pack, cannot_write};
pub(super) use self::reader::Reader;
pub(super) use self::writer::Writer;
use crate::Result;
use crate::data::Fingerprint;
use crate::io::Ledger;
use crate::pipeline::Run;
use crate::storage::disk::scratch;
use crate::storage::disk::view_folder::{LockedViewFolder, ViewFolder};

/// Each is open while the view is read. Past this many, the smaller half are merged.
const MOST_PACKS: usize = 16;

/// The rows of one piece, in order.
pub(super) type Kept = Arc<[Slice]>;

/// All the state of a view.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    kept: HashMap<Fingerprint, Kept>,
    ledger: Ledger,
}

/// The folder of a view in its database.
pub(crate) struct Home {
    pub folder: ViewFolder,
    pub is_writable: bool,
}

pub(crate) struct Store {
    home: Option<Home>,
    /// It is taken when something is first written.
    lock: OnceLock<Option<LockedViewFolder>>,
    /// What was there, and has not been asked for.
    unused: Mutex<HashMap<Fingerprint, Kept>>,
    used: Mutex<HashMap<Fingerprint, Kept>>,
    /// The pack that it writes to.
    own: Mutex<Option<Arc<Pack>>>,
    has_news: Mutex<bool>,
}

fn temporary_pack(run: &Run) -> Result<Arc<Pack>> {
    Ok(Pack::new(None, scratch::create(&run.spilling().folder).map_err(cannot_write)?, 0))
}

/// Each block of `slices` once.
fn blocks_of<'a>(slices: impl IntoIterator<Item = &'a Slice>) -> Vec<&'a Block> {
    let mut blocks = Vec::from_iter(slices.into_iter().map(|slice| &slice.block));
    blocks.sort_by_key(|block| block.address());
    blocks.dedup_by_key(|block| block.address());
    blocks
}

impl Store {
    /// With what is at `home`, and what the session has kept `beside` that. Also gives the ledger.
    pub fn open(home: Option<Home>, beside: Option<Contents>) -> (Self, Ledger) {
        let at_home = home.as_ref().and_then(|home| index::load(&home.folder));
        let Contents { mut kept, mut ledger } = at_home.unwrap_or_default();
        let has_news = beside.is_some();
        if let Some(beside) = beside {
            kept.extend(beside.kept);
            ledger.extend(beside.ledger);
        }
        let store = Self {
            home,
            lock: OnceLock::new(),
            unused: kept.into(),
            used: Mutex::default(),
            own: Mutex::default(),
            has_news: has_news.into(),
        };
        (store, ledger)
    }

    pub(super) fn get(&self, key: Fingerprint) -> Option<Kept> {
        let mut used = self.used.lock();
        used.extend(self.unused.lock().remove_entry(&key));
        used.get(&key).cloned()
    }

    pub(super) fn put(&self, key: Fingerprint, kept: Kept) {
        self.used.lock().insert(key, kept);
        *self.has_news.lock() = true;
    }

    fn locked(&self) -> Option<&LockedViewFolder> {
        let home = self.home.as_ref().filter(|home| home.is_writable)?;
        self.lock.get_or_init(|| home.folder.try_lock()).as_ref()
    }

    fn own_pack(&self, run: &Run) -> Result<Arc<Pack>> {
        let mut own = self.own.lock();
        let pack = match (own.take(), self.locked()) {
            (Some(pack), _) => pack,
            (None, Some(folder)) => {
                let number = Fingerprint::unique().short();
                Pack::new(Some(number), folder.create_pack(number).map_err(cannot_write)?, 0)
            }
            (None, None) => temporary_pack(run)?,
        };
        Ok(own.insert(pack).clone())
    }

    /// For rows that are to be [`put`](Self::put).
    pub(super) fn writer<'a>(&'a self, run: &'a Run) -> Writer<'a> {
        Writer::new(|| self.own_pack(run))
    }

    /// For rows that only this statement reads.
    pub(super) fn passing_writer<'a>(&self, run: &'a Run) -> Writer<'a> {
        let pack = OnceLock::new();
        Writer::new(move || pack.get_or_init(|| temporary_pack(run)).clone())
    }

    /// Fails if any of `slices` is damaged. What was only just written is taken to be whole.
    pub(super) fn verify(&self, slices: &[Slice], run: &Run) -> Result<()> {
        let own = self.own.lock().as_ref().and_then(|pack| pack.number);
        let is_old = |block: &&Block| block.pack.number.is_some() && block.pack.number != own;
        let old = Vec::from_iter(blocks_of(slices).into_iter().filter(is_old));
        run.map_in_parallel(old, |block| block.bytes().map(drop)).map(drop)
    }

    /// Forgets all that is in a pack that has proved damaged. Tells whether there was any.
    pub fn forget_damage(&self) -> bool {
        let is_damaged = |kept: &Kept| kept.iter().any(|slice| slice.block.pack.is_damaged());
        let forget = |all: &Mutex<HashMap<_, Kept>>| {
            all.lock().extract_if(|_, kept| is_damaged(kept)).count()
        };
        let own = self.own.lock().clone();
        // A disk that spoils what was just written would do so again.
        !own.is_some_and(|pack| pack.is_damaged()) && forget(&self.used) + forget(&self.unused) > 0
    }

    /// Keeps what was used, with this `ledger`, for the next read. Gives it back if that is for the
    /// session to do.
    pub fn commit(&self, ledger: Ledger, is_news: bool, run: &Run) -> Result<Option<Contents>> {
        if !is_news && !*self.has_news.lock() && self.unused.lock().is_empty() {
            return Ok(None);
        }
        let mut contents = Contents { kept: std::mem::take(&mut self.used.lock()), ledger };
        self.repack(&mut contents, run)?;
        let Some(folder) = self.locked() else { return Ok(Some(contents)) };
        let blocks = blocks_of(contents.kept.values().flat_map(|kept| &**kept));
        let packs = blocks.chunk_by(|a, b| Arc::ptr_eq(&a.pack, &b.pack));
        let numbers = packs.filter_map(|blocks| blocks[0].pack.number);
        folder.commit(&index::encode(&contents)?, numbers).map_err(cannot_write)?;
        self.own.lock().take();
        Ok(None)
    }

    /// Copies the blocks of the packs that are not worth keeping to its own: those that are mostly
    /// dead, the small ones among too many, and those that the folder does not have.
    fn repack(&self, contents: &mut Contents, run: &Run) -> Result<()> {
        let own = self.own.lock().clone();
        let blocks = blocks_of(contents.kept.values().flat_map(|kept| &**kept));
        let mut packs = Vec::from_iter(blocks.chunk_by(|a, b| Arc::ptr_eq(&a.pack, &b.pack)));
        packs.retain(|blocks| !own.as_ref().is_some_and(|own| Arc::ptr_eq(own, &blocks[0].pack)));
        let live_bytes =
            |blocks: &[&Block]| blocks.iter().map(|it| it.extent.bytes as u64).sum::<u64>();
        packs.sort_by_key(|blocks| live_bytes(blocks));
        let small = if packs.len() > MOST_PACKS { packs.len() / 2 } else { 0 };
        let mut moved = HashMap::default();
        for (rank, blocks) in packs.into_iter().enumerate() {
            let pack = &blocks[0].pack;
            let is_there =
                |folder: &LockedViewFolder| pack.number.is_some_and(|it| folder.has_pack(it));
            let is_mostly_dead = 2 * live_bytes(blocks) < pack.length();
            if rank < small || is_mostly_dead || !self.locked().is_none_or(is_there) {
                for block in blocks {
                    run.check()?;
                    moved.insert(block.address(), self.own_pack(run)?.append(&block.bytes()?)?);
                }
            }
        }
        for kept in contents.kept.values_mut().filter(|_| !moved.is_empty()) {
            let slice = |Slice { block, rows }: &Slice| Slice {
                block: moved.get(&block.address()).unwrap_or(block).clone(),
                rows: rows.clone(),
            };
            *kept = kept.iter().map(slice).collect();
        }
        Ok(())
    }
}

impl Drop for Store {
    /// A pack that no index came to name is of no use.
    fn drop(&mut self) {
        let number = self.own.get_mut().take().and_then(|pack| pack.number);
        if let Some((number, Some(folder))) = number.zip(self.lock.get()) {
            folder.remove_pack(number);
        }
    }
}

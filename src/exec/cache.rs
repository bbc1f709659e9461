//! Runs a shared plan when its first reader is opened, and keeps its rows for the others.

use std::sync::{Arc, OnceLock};

use super::gather::{Gathered, Gathering, gather};
use super::places::Placed;
use super::spill::{Block, SpillFile};
use super::{Compiler, Stream};
use crate::data::Batch;
use crate::pipeline::{Pipeline, Run, Source, source_of};
use crate::plan::{CacheName, Column, ColumnId, ColumnSet, Layout, Plan};
use crate::{Error, Result};

enum Kept {
    InMemory(Gathered),
    OnDisk(Vec<Block>),
}

/// What one worker has written.
struct Spilled {
    file: SpillFile,
    blocks: Vec<PlacedBlock>,
}

struct PlacedBlock {
    first_place: i64,
    block: Block,
}

/// The rows of the shared plan, once its first reader has run it.
#[derive(Clone, Default)]
struct Cache(Arc<OnceLock<Arc<Kept>>>);

impl Cache {
    fn keep(&self, kept: Kept) -> Result<Source<Batch>> {
        Ok(replay(self.0.get_or_init(|| Arc::new(kept)).clone()))
    }
}

fn replay(kept: Arc<Kept>) -> Source<Batch> {
    let count = match &*kept {
        Kept::InMemory(all) => all.batches.len(),
        Kept::OnDisk(blocks) => blocks.len(),
    };
    source_of(0..count, move |index| match &*kept {
        Kept::InMemory(all) => Ok([Ok(all.batches[index].clone())]),
        Kept::OnDisk(blocks) => Ok([blocks[index].read()]),
    })
}

impl Gathering for Cache {
    const NAME: &'static str = "cache";
    const BYTES_PER_ROW: usize = 0;
    type Spilled = Spilled;

    fn in_memory(self: Arc<Self>, all: Gathered, _: &Run) -> Result<Source<Batch>> {
        self.keep(Kept::InMemory(all))
    }

    fn start_spilling(&self, run: &Run) -> Spilled {
        Spilled { file: SpillFile::new(run), blocks: Vec::new() }
    }

    fn spill(&self, spilled: &mut Spilled, batches: Vec<Placed>) -> Result<()> {
        for Placed { first_place, batch } in batches {
            let block = spilled.file.write(batch)?;
            spilled.blocks.push(PlacedBlock { first_place, block });
        }
        Ok(())
    }

    fn on_disk(self: Arc<Self>, all: Vec<Spilled>, _: &Run) -> Result<Source<Batch>> {
        let mut blocks = Vec::from_iter(all.into_iter().flat_map(|spilled| spilled.blocks));
        blocks.sort_by_key(|placed| placed.first_place);
        self.keep(Kept::OnDisk(blocks.into_iter().map(|placed| placed.block).collect()))
    }
}

impl Compiler {
    pub(super) fn cache(
        &mut self,
        name: &CacheName,
        shared: &Plan,
        body: &Plan,
        wanted: &ColumnSet,
    ) -> Result<Stream> {
        let Stream { batches, layout } = self.compile(shared, &body.read_from_cache(name))?;
        if self.is_sorted(shared) {
            self.sorted_caches.insert(name.id);
        }
        let cache = Cache::default();
        let filling = gather(&batches, cache.clone());
        let Cache(kept) = cache;
        let batches = Pipeline::new(move |run| match kept.get() {
            Some(all) => Ok(replay(all.clone())),
            None => filling.open(run),
        });
        self.caches.insert(name.id, Stream { batches, layout });
        self.compile(body, wanted)
    }

    pub(super) fn cached(
        &self,
        name: &CacheName,
        columns: &[(Column, ColumnId)],
    ) -> Result<Stream> {
        let cache = self
            .caches
            .get(&name.id)
            .ok_or_else(|| Error::internal("a cache is read outside its scope"))?;
        let positions = columns
            .iter()
            .map(|(_, shown)| cache.layout.position(*shown))
            .collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(columns.iter().map(|(column, _)| column.clone()).collect());
        Ok(Stream { batches: cache.batches.map(move |batch| batch.project(&positions)), layout })
    }
}

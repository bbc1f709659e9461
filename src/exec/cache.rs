//! Runs a shared plan when its first reader is opened, and keeps its rows for the others.

use std::sync::{Arc, OnceLock};

use super::gather::{Gathered, gather};
use super::{Compiler, Stream};
use crate::data::Batch;
use crate::pipeline::{Pipeline, Source, source_of};
use crate::plan::{CacheName, Column, ColumnId, ColumnSet, Layout, Plan};
use crate::{Error, Result};

fn replay(kept: Arc<Gathered>) -> Source<Batch> {
    source_of(0..kept.batches.len(), move |index| Ok([Ok(kept.batches[index].clone())]))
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
        let kept = Arc::new(OnceLock::<Arc<Gathered>>::new());
        let store = kept.clone();
        let filling = gather(&batches, "cache", move |all, _| {
            Ok(replay(store.get_or_init(|| Arc::new(all)).clone()))
        });
        let batches = Pipeline::new(move |run| {
            kept.get().map_or_else(|| filling.open(run), |all| Ok(replay(all.clone())))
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

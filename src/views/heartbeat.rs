//! What keeps `follow(view)` running.
//!
//! A continuous query already reads a table again when that changes, and gives the difference. So
//! `follow(view)` is a UNION ALL of the view, as such a table, and of a followed table that never
//! has a row but lets the query take rows back.

use std::sync::Arc;

use datafusion_common::stats::Precision;
use serde_json::json;

use crate::Result;
use crate::data::{Batch, Change, Field, Type};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{
    Feed, FeedRequest, Flow, GrowingSource, Origin, Rejects, SavedFeed, ScanRequest, TableSource,
};

pub(crate) struct Heartbeat {
    pub view: String,
    pub fields: Vec<Field>,
    /// Whether the query stops at the end of what is there when it starts.
    pub once: bool,
}

struct Silence {
    view: String,
    types: Vec<Type>,
    flow: Flow,
}

impl TableSource for Heartbeat {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Absent
    }

    fn growing(&self) -> Option<&dyn GrowingSource> {
        Some(self)
    }

    fn scan(self: Arc<Self>, _: ScanRequest) -> Pipeline<Batch> {
        Pipeline::from_vec(Vec::new())
    }
}

impl GrowingSource for Heartbeat {
    fn retracts(&self) -> bool {
        true
    }

    fn can_end(&self) -> bool {
        false
    }

    fn rejects(&self) -> Option<Rejects> {
        None
    }

    fn feed(&self, request: FeedRequest) -> Box<dyn Feed> {
        Box::new(Silence {
            view: self.view.clone(),
            types: request.columns.iter().map(|&column| self.fields[column].ty.clone()).collect(),
            flow: if self.once { Flow::Paused } else { Flow::Open },
        })
    }
}

impl Feed for Silence {
    fn goes_on_from(&self, saved: &SavedFeed) -> bool {
        saved.facts["view"] == self.view
    }

    fn look(&mut self, _: &Run) -> Result<()> {
        Ok(())
    }

    fn has_backlog(&self) -> bool {
        false
    }

    fn next(&mut self, _: usize, _: &Run) -> Result<Change> {
        Change::concat(&[], &self.types)
    }

    fn origin(&self) -> Origin {
        Origin::default()
    }

    fn flow(&self) -> Flow {
        self.flow
    }

    fn records(&self) -> usize {
        0
    }

    fn events(&self) -> usize {
        0
    }

    fn save(&self) -> Result<SavedFeed> {
        let facts = json!({ "view": self.view, "ledger": null, "files": [] });
        Ok(SavedFeed { facts, tables: Vec::new() })
    }

    fn bytes(&self) -> usize {
        0
    }
}

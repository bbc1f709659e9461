//! The first section of a checkpoint, which says what query it is of, and what its tables are.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::Batch;
use crate::io::copy::Committed;
use crate::plan::SavedFeed;
use crate::storage::disk::appended::Synced;
use crate::stream::dataflow::{SavedNode, SavedState};

/// What makes two runs runs of the same query.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub statement: String,
    /// What its names stood for: views, macros, parameters and the like. The time zone is the last.
    pub context: Vec<String>,
    /// The path of its COPY.
    pub target: Option<String>,
    /// A digest of each text and each plan that it has had, through edits and drift. The latest are
    /// last.
    pub meanings: Vec<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(flatten)]
    pub identity: Identity,
    /// For a query that started under format 1: what `now()` was then, and stays.
    pub format_1_now: Option<i64>,
    /// How many checkpoints there have been.
    pub generation: u64,
    /// By path. That of the COPY is under the empty one.
    pub outputs: BTreeMap<String, Committed>,
    pub type_sensitive: Vec<String>,
    pub feeds: Vec<FeedPart>,
    pub nodes: Vec<NodePart>,
}

/// The tables of the feeds follow in order, and then those of the nodes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FeedPart {
    pub facts: Value,
    pub tables: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NodePart {
    pub name: String,
    pub columns: String,
    pub tables: usize,
}

#[derive(Deserialize)]
struct Format1 {
    statement: String,
    context: Vec<String>,
    now: i64,
    output: Option<Synced>,
    feeds: Vec<FeedPart>,
    /// The name and the input types of each node.
    nodes: Vec<String>,
}

pub(super) struct Unpacked {
    pub manifest: Manifest,
    pub feeds: Vec<SavedFeed>,
    pub state: SavedState,
}

/// Deals `tables` out to the feeds and the nodes of a `manifest` of some `version`.
pub(super) fn unpack(
    version: u32,
    manifest: Value,
    tables: Vec<RecordBatch>,
) -> serde_json::Result<Unpacked> {
    let (mut manifest, signatures) = match version {
        1 => {
            let Format1 { statement, context, now, output, feeds, nodes } =
                serde_json::from_value(manifest)?;
            let output =
                output.map(|synced| (String::new(), Committed::File { synced, width: None }));
            let manifest = Manifest {
                identity: Identity { statement, context, ..Identity::default() },
                format_1_now: Some(now),
                outputs: output.into_iter().collect(),
                feeds,
                ..Manifest::default()
            };
            (manifest, Some(nodes))
        }
        _ => (serde_json::from_value(manifest)?, None),
    };
    let mut tables = tables.into_iter();
    let feed = |part: FeedPart| SavedFeed {
        facts: part.facts,
        tables: tables.by_ref().take(part.tables).collect(),
    };
    let feeds = manifest.feeds.drain(..).map(feed).collect();
    let mut tables = tables.map(Batch::from);
    let state = match signatures {
        Some(signatures) => SavedState::Format1 { signatures, tables: tables.collect() },
        None => {
            let node = |NodePart { name, columns, tables: count }| SavedNode {
                name,
                columns,
                tables: tables.by_ref().take(count).collect(),
            };
            let nodes = manifest.nodes.drain(..).map(node).collect();
            SavedState::Nodes { nodes, type_sensitive: manifest.type_sensitive.clone() }
        }
    };
    Ok(Unpacked { manifest, feeds, state })
}

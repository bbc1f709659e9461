//! Runs one micro-batch through the nodes of a continuous query, and saves their state.

use std::time::{Duration, Instant};

use super::clock::Now;
use super::operator::{Message, Operator, Tables};
use super::saved::{Retyping, count_again};
use crate::data::{Batch, Change, Field};
use crate::functions::Environment;
use crate::pipeline::{Reservation, Run};
use crate::plan::{Feed, Flow, SavedFeed};
use crate::{Error, Result};

/// The clock moves at most this often while rows come, and this often while none do. It also waits
/// for so many times as long as the last micro-batch in which it moved.
const BUSY_TICK: Duration = Duration::from_millis(20);
const IDLE_TICK: Duration = Duration::from_secs(1);
const BUSY_TICK_SHARE: u32 = 5;
const IDLE_TICK_SHARE: u32 = 40;

pub(super) struct Node {
    pub operator: Box<dyn Operator>,
    /// Feeds and earlier nodes, numbered together in that order.
    pub inputs: Vec<usize>,
    pub state: Option<StateShape>,
    pub memory: Reservation,
}

/// What a node's saved state must match.
pub(super) struct StateShape {
    pub name: &'static str,
    /// The lists of columns that its rows have. For most nodes, there is one for each input.
    pub columns: Vec<Vec<Field>>,
    /// Its name and the types of its inputs, if a checkpoint of format 1 has such a node.
    pub format_1: Option<String>,
}

#[derive(Clone)]
pub(super) enum SavedState {
    Nodes {
        nodes: Vec<SavedNode>,
        type_sensitive: Vec<String>,
    },
    /// The tables of all nodes, one after another.
    Format1 {
        signatures: Vec<String>,
        tables: Vec<Batch>,
    },
}

#[derive(Clone)]
pub(super) struct SavedNode {
    pub name: String,
    /// As JSON.
    pub columns: String,
    pub tables: Vec<Batch>,
}

pub(super) struct Dataflow {
    pub feeds: Vec<FeedSlot>,
    pub nodes: Vec<Node>,
    /// The node that gives the result.
    pub result: usize,
    /// The calls whose results depend on the types of their arguments, and not only on the values.
    pub type_sensitive: Vec<String>,
    pub environment: Environment,
    pub now: Now,
    pub progress: Progress,
}

pub(super) struct FeedSlot {
    feed: Box<dyn Feed>,
    memory: Reservation,
    /// As they were in the last micro-batch.
    events: usize,
    has_backlog: bool,
}

#[derive(Default)]
pub(super) struct Progress {
    steps: usize,
    has_ended: bool,
    /// When the clock last moved, and how long that micro-batch took.
    last_tick: Option<(Instant, Duration)>,
}

pub(super) struct Step {
    pub change: Change,
    pub has_records: bool,
    /// Whether the feeds have moved, so that there is something for a checkpoint to save.
    pub has_news: bool,
}

impl FeedSlot {
    pub fn new(feed: Box<dyn Feed>, run: &Run) -> Self {
        Self { feed, memory: run.reserve("change log"), events: 0, has_backlog: false }
    }
}

impl StateShape {
    fn columns_as_json(&self) -> String {
        serde_json::json!(self.columns).to_string()
    }
}

impl Dataflow {
    /// Whether this run has no more micro-batches.
    pub fn is_finished(&self) -> bool {
        let is_over = |flow| matches!(flow, Flow::Paused | Flow::Ended);
        self.progress.steps > 0 && (self.progress.has_ended || self.flows().all(is_over))
    }

    pub fn has_drifted(&self) -> bool {
        self.flows().any(|flow| flow == Flow::Drifted)
    }

    fn flows(&self) -> impl Iterator<Item = Flow> {
        self.feeds.iter().map(|slot| slot.feed.flow())
    }

    /// Whether the last look has shown records that are still to be read.
    pub fn has_backlog(&self) -> bool {
        self.feeds.iter().any(|slot| slot.feed.has_backlog())
    }

    /// Whether it follows the very tables that were `saved`.
    pub fn goes_on_from(&self, saved: &[SavedFeed]) -> bool {
        self.feeds.len() == saved.len()
            && self.feeds.iter().zip(saved).all(|(slot, saved)| slot.feed.goes_on_from(saved))
    }

    pub fn look(&mut self, run: &Run) -> Result<()> {
        self.feeds.iter_mut().try_for_each(|slot| slot.feed.look(run))
    }

    /// The change from up to `most` records, or `None` if nothing has happened. The time stands
    /// still unless the query `is_live`.
    pub fn step(&mut self, most: usize, is_live: bool, run: &Run) -> Result<Option<Step>> {
        let flows = Vec::from_iter(self.flows());
        let (mut messages, has_news) = self.read(most, run)?;
        let has_records = messages.iter().flat_map(|it| &it.origin).any(|it| it.has_records);
        let has_news = has_news || has_records;
        let has_work = has_news || self.progress.steps == 0 || !self.flows().eq(flows);
        let started = Instant::now();
        let is_due = |least: Duration, share: u32| {
            let last = self.progress.last_tick;
            is_live && last.is_none_or(|(at, cost)| started - at >= least.max(cost * share))
        };
        let waits_for_time = || self.nodes.iter().any(|node| node.operator.waits_for_time());
        let ticks = match has_work {
            true => is_due(BUSY_TICK, BUSY_TICK_SHARE),
            false => is_due(IDLE_TICK, IDLE_TICK_SHARE) && waits_for_time(),
        };
        if ticks {
            self.now.advance();
        } else if !has_work {
            return Ok(None);
        }
        for Node { operator, inputs, memory, .. } in &mut self.nodes {
            run.check()?;
            let inputs: Vec<Message> =
                inputs.iter().map(|&input| messages[input].clone()).collect();
            let change = operator.step(&inputs, run)?;
            memory.resize(operator.bytes())?;
            let has_ended = operator.is_done() || inputs.iter().all(|input| input.has_ended);
            let origin = inputs.into_iter().find_map(|input| input.origin);
            messages.push(Message { change, has_ended, origin });
        }
        if ticks {
            self.progress.last_tick = Some((Instant::now(), started.elapsed()));
        }
        self.progress.steps += 1;
        let result = messages.swap_remove(self.result);
        self.progress.has_ended = result.has_ended;
        Ok(Some(Step { change: result.change, has_records, has_news }))
    }

    /// The feeds share the records, and take turns to go first, so that none falls far behind. Also
    /// tells whether any has news besides records.
    fn read(&mut self, most: usize, run: &Run) -> Result<(Vec<Message>, bool)> {
        let count = self.feeds.len();
        let mut left = most;
        let mut has_news = false;
        let open = self.flows().filter(|flow| *flow == Flow::Open).count().max(1);
        let mut messages = vec![None; count];
        for number in (0..count).map(|turn| (turn + self.progress.steps) % count) {
            let FeedSlot { feed, memory, events, has_backlog } = &mut self.feeds[number];
            let records = feed.records();
            let share = if feed.flow() == Flow::Open { left.min(most.div_ceil(open)) } else { 0 };
            let change = feed.next(share, run)?;
            memory.resize(feed.bytes())?;
            left = left.saturating_sub(feed.records() - records);
            let origin = feed.origin();
            has_news |= std::mem::replace(events, feed.events()) != feed.events();
            has_news |= std::mem::replace(has_backlog, origin.has_backlog) != origin.has_backlog;
            let has_ended = feed.flow() == Flow::Ended;
            messages[number] = Some(Message { change, has_ended, origin: Some(origin) });
        }
        Ok((messages.into_iter().flatten().collect(), has_news))
    }

    pub fn notes(&self) -> Vec<String> {
        self.nodes.iter().filter_map(|node| node.operator.note()).collect()
    }

    pub fn save_feeds(&self) -> Result<Vec<SavedFeed>> {
        self.feeds.iter().map(|slot| slot.feed.save()).collect()
    }

    pub fn save_nodes(&self) -> Result<SavedState> {
        let mut nodes = Vec::new();
        for Node { operator, state, .. } in &self.nodes {
            let Some(state) = state else { continue };
            let mut tables = Vec::new();
            operator.save(&mut tables)?;
            let name = state.name.to_owned();
            nodes.push(SavedNode { name, columns: state.columns_as_json(), tables });
        }
        Ok(SavedState::Nodes { nodes, type_sensitive: self.type_sensitive.clone() })
    }

    /// The feeds have had their part when their sources were opened.
    pub fn load(&mut self, saved: SavedState, run: &Run) -> Result<()> {
        let with_state = self.nodes.iter_mut().filter_map(|Node { operator, state, .. }| {
            state.as_ref().map(|state| (operator, state))
        });
        let with_state = Vec::from_iter(with_state);
        let other_nodes = || count_again("the query's plan has other nodes than it had".to_owned());
        match saved {
            SavedState::Format1 { signatures, tables } => {
                if !with_state.iter().flat_map(|(_, state)| &state.format_1).eq(&signatures) {
                    return Err(other_nodes());
                }
                let mut tables = Tables::new(tables);
                tables.is_format_1 = true;
                with_state.into_iter().try_for_each(|(operator, _)| operator.load(&mut tables, run))
            }
            SavedState::Nodes { nodes, type_sensitive } => {
                if !with_state.iter().map(|(_, it)| it.name).eq(nodes.iter().map(|it| &it.name)) {
                    return Err(other_nodes());
                }
                check_sensitive_calls(&type_sensitive, &self.type_sensitive)?;
                for ((operator, state), saved) in with_state.into_iter().zip(nodes) {
                    let mut tables = Tables::new(saved.tables);
                    if saved.columns != state.columns_as_json() {
                        let old: Vec<Vec<Field>> =
                            serde_json::from_str(&saved.columns).map_err(Error::internal)?;
                        let environment = self.environment;
                        let retyping = |(old, new)| Retyping { old, new, environment };
                        let lists = old.into_iter().zip(state.columns.clone());
                        tables.retypings = lists.map(retyping).collect();
                    }
                    operator.load(&mut tables, run)?;
                }
                Ok(())
            }
        }
    }
}

/// `7 // 2` is 3, and `7.0 // 2` is not. So the rows so far would have given other results.
fn check_sensitive_calls(old: &[String], new: &[String]) -> Result<()> {
    let had_values = |call: &str| !call.contains("NULL");
    let changed = old.iter().zip(new).find(|(old, new)| old != new && had_values(old));
    match changed.filter(|_| old.len() == new.len()) {
        Some((old, new)) => {
            Err(count_again(format!("the rows so far have been through {old}, which is now {new}")))
        }
        None => Ok(()),
    }
}

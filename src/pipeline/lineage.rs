//! What a node is called, how many workers it has, and which nodes it reads.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Cause, Pipeline, Settings, catching_panics};
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Node {
    /// What the node does, such as `map`. What follows a colon is for `explain` alone.
    kind: String,
    name: Option<String>,
    site: &'static Location<'static>,
    pub parallelism: Option<usize>,
    /// Whether its elements come from a `rebalance`, through streaming nodes alone.
    pub is_rebalanced: bool,
    pub parents: Vec<Arc<Node>>,
}

/// A parent of a node, whatever its elements are.
pub(crate) struct Parent<'a> {
    node: Option<&'a Arc<Node>>,
    settings: &'a Settings,
}

/// One place of a node in the lineage of a pipeline.
pub(super) struct Line<'a> {
    pub node: &'a Arc<Node>,
    pub text: String,
    /// Whether an earlier line has the same node.
    pub is_repeat: bool,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.split(':').next().unwrap_or_default();
        match &self.name {
            Some(name) => write!(f, "{kind} `{name}`"),
            None => write!(f, "{kind} at {}", self.site),
        }
    }
}

impl Node {
    #[track_caller]
    fn new(kind: String, parents: Vec<Arc<Node>>) -> Self {
        let site = Location::caller();
        Self { kind, name: None, site, parallelism: None, is_rebalanced: false, parents }
    }

    /// The name that the node was given, or else its call site.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.site.to_string())
    }

    /// This node and all below it. One that is read twice has its parents listed only once.
    pub fn lines(self: &Arc<Self>) -> Vec<Line<'_>> {
        let mut lines = Vec::new();
        let mut seen = HashSet::default();
        let mut waiting = vec![(self, 0)];
        while let Some((node, depth)) = waiting.pop() {
            let is_repeat = !seen.insert(Arc::as_ptr(node));
            let remarks = [
                node.kind.split_once(": ").map(|(_, detail)| detail.to_owned()),
                node.parallelism.map(|workers| format!("parallelism {workers}")),
                is_repeat.then(|| "as above".to_owned()),
            ];
            let remarks: String =
                remarks.iter().flatten().map(|text| format!(", {text}")).collect();
            lines.push(Line { node, text: format!("{:depth$}{node}{remarks}", ""), is_repeat });
            let parents = node.parents.iter().rev().filter(|_| !is_repeat);
            waiting.extend(parents.map(|parent| (parent, depth + 2)));
        }
        lines
    }
}

/// Calls a user's code, and puts the name of its node on whatever goes wrong.
#[derive(Clone, Default)]
pub(crate) struct Blame(pub(super) Option<Arc<Node>>);

impl Blame {
    /// For code that is in no pipeline, and is known by the caller's call site.
    #[track_caller]
    pub fn here(kind: &str) -> Self {
        Self(Some(Node::new(kind.to_owned(), Vec::new()).into()))
    }

    #[inline(always)]
    pub fn call<R>(&self, code: impl FnOnce() -> R) -> Result<R> {
        catching_panics(|| Ok(code())).map_err(|panic| self.name_on(panic))
    }

    #[inline(always)]
    pub fn try_call<R, E: Into<Cause>>(&self, code: impl FnOnce() -> Result<R, E>) -> Result<R> {
        self.call(code)?.map_err(|cause| self.name_on(Error::caused_by(cause.into())))
    }

    pub fn refuse(&self, message: String) -> Error {
        self.name_on(Error::new(ErrorKind::Value, message))
    }

    #[cold]
    pub fn name_on(&self, error: Error) -> Error {
        match &self.0 {
            Some(node) => error.within(node),
            None => error,
        }
    }
}

impl<T: Send + 'static> Pipeline<T> {
    pub(crate) fn as_parent(&self) -> Parent<'_> {
        Parent { node: self.node.as_ref(), settings: &self.settings }
    }

    /// Makes the steps since its `parents` one node, which the caller's call site names.
    #[track_caller]
    pub(crate) fn described(self, kind: impl Into<String>, parents: &[Parent]) -> Self {
        let settings = || parents.iter().map(|parent| parent.settings);
        let nodes = parents.iter().filter_map(|parent| parent.node.cloned());
        let node = Node::new(kind.into(), nodes.collect());
        let settings = Settings {
            parallelism: settings().find_map(|settings| settings.parallelism),
            metrics: settings().find_map(|settings| settings.metrics.clone()),
        };
        Self { factory: self.factory, node: Some(node.into()), settings }
    }

    /// As [`described`](Self::described), for a node that keeps the partitions of its `parent`.
    #[track_caller]
    pub(super) fn streamed_from<P: Send + 'static>(self, kind: &str, parent: &Pipeline<P>) -> Self {
        let node = self.described(kind, &[parent.as_parent()]);
        node.with_node(|node| node.is_rebalanced = parent.is_rebalanced())
    }

    pub(super) fn with_node(&self, change: impl FnOnce(&mut Node)) -> Self {
        let mut changed = self.clone();
        if let Some(node) = &mut changed.node {
            change(Arc::make_mut(node));
        }
        changed
    }

    /// Gives the last node the call site of `blame`: the user's call on whose behalf it was made.
    pub(super) fn sited_as(&self, blame: &Blame) -> Self {
        self.with_node(|node| node.site = blame.0.as_ref().map_or(node.site, |own| own.site))
    }

    pub(super) fn is_rebalanced(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_rebalanced)
    }

    /// Names the last node, for errors, [`explain`](Self::explain) and [metrics](Self::measured).
    /// A node with no name is known by the place in the source where it was made.
    pub fn name(&self, name: impl Into<String>) -> Self {
        self.with_node(|node| node.name = Some(name.into()))
    }

    /// Has the last node run on at most this many workers, which may be more than there are cores.
    /// The nodes around it keep the [default](Self::default_parallelism).
    ///
    /// Where the number changes, elements are handed from one set of workers to the next. They keep
    /// their order, but are cut into new partitions.
    pub fn parallelism(&self, workers: usize) -> Self {
        self.with_node(|node| node.parallelism = Some(workers))
    }

    /// The lineage: a line for each node, above the nodes that it reads. Nothing is run.
    ///
    /// ```
    /// use sipql::pipeline::{Pipeline, aggregate};
    ///
    /// let total = Pipeline::from_vec(vec![1, 2]).name("numbers")
    ///     .map(|n| n * n).name("square").parallelism(1)
    ///     .aggregate(aggregate::sum(|n: &i32| *n)).name("total");
    /// let lines = [
    ///     "aggregate `total`, two phases",
    ///     "  map `square`, parallelism 1",
    ///     "    from_vec `numbers`",
    /// ];
    /// assert_eq!(total.explain(), lines.join("\n"));
    /// ```
    pub fn explain(&self) -> String {
        let lines = self.node.iter().flat_map(Node::lines).map(|line| line.text);
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl<T: Send + 'static> fmt::Debug for Pipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain())
    }
}

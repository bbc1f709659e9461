//! Ways to name a part of a document: `$.a[0]`, the pointer `/a/0`, or a bare key or index.

use super::Node;
use crate::data::room;
use crate::error::quoted;
use crate::{Error, Result};

pub(crate) enum Step {
    Key(String),
    /// From 0, or from -1 at the end.
    Index(i64),
    /// The place after the last element.
    End,
    /// A part of a pointer, which is an index in an array and a key in an object.
    KeyOrIndex(String),
    AllMembers,
    AllElements,
    /// The value and everything within it.
    Descendants,
}

#[derive(Default)]
pub(crate) struct Path(Vec<Step>);

impl Path {
    pub fn index(index: i64) -> Self {
        Self(vec![Step::Index(index)])
    }

    pub fn parse(text: &str) -> Result<Self> {
        let steps = if let Some(rest) = text.strip_prefix('$') {
            steps(rest).ok_or_else(|| {
                Error::value(format!("{} is not a JSON path", quoted(text)))
                    .with_hint("a path looks like '$.items[0].name'".to_owned())
            })?
        } else if let Some(pointer) = text.strip_prefix('/') {
            let step = |part: &str| Step::KeyOrIndex(part.replace("~1", "/").replace("~0", "~"));
            pointer.split('/').map(step).collect()
        } else if text.is_empty() {
            Vec::new()
        } else {
            vec![Step::Key(text.to_owned())]
        };
        Ok(Self(steps))
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Whether the path can name several values.
    pub fn has_wildcard(&self) -> bool {
        self.0
            .iter()
            .any(|step| matches!(step, Step::AllMembers | Step::AllElements | Step::Descendants))
    }

    pub fn find<'a>(&self, root: Node<'a>) -> Result<Vec<Node<'a>>> {
        if self.has_wildcard() {
            root.check_room(size_of::<Node>())?;
        }
        let mut found = vec![root];
        let mut next = Vec::new();
        for step in &self.0 {
            for node in found.drain(..) {
                match step {
                    Step::Key(key) => next.extend(node.member(key)),
                    Step::Index(index) => next.extend(element(node, *index)),
                    Step::KeyOrIndex(part) => {
                        let by_index = || node.elements().nth(part.parse().ok()?);
                        next.extend(node.member(part).or_else(by_index));
                    }
                    Step::End => {}
                    Step::AllMembers => next.extend(node.members().map(|(_, value)| value)),
                    Step::AllElements => next.extend(node.elements()),
                    Step::Descendants => {
                        // Each such step multiplies what the last one found.
                        node.descend(&mut next);
                        room::check(size_of_val(next.as_slice()))?;
                    }
                }
            }
            std::mem::swap(&mut found, &mut next);
        }
        Ok(found)
    }
}

fn element(array: Node, index: i64) -> Option<Node> {
    let index = if index < 0 { index + array.elements().count() as i64 } else { index };
    array.elements().nth(index.try_into().ok()?)
}

/// The steps after the `$`.
fn steps(mut text: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !text.is_empty() {
        let (step, rest) = if let Some(rest) = text.strip_prefix('[') {
            let (index, rest) = rest.split_once(']')?;
            let step = match index {
                "*" => Step::AllElements,
                "#" | "#-0" => Step::End,
                _ if index.starts_with("#-") => Step::Index(index[1..].parse().ok()?),
                _ => Step::Index(index.parse().ok()?),
            };
            (step, rest)
        } else if let Some(rest) = text.strip_prefix("..") {
            // In `..key`, the second dot also starts the next step.
            (Step::Descendants, if rest.starts_with('[') { rest } else { &text[1..] })
        } else if let Some(rest) = text.strip_prefix(".\"") {
            let (key, rest) = rest.split_once('"')?;
            (Step::Key(key.to_owned()), rest)
        } else {
            let rest = text.strip_prefix('.')?;
            match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("", _) => return None,
                ("*", rest) => (Step::AllMembers, rest),
                ("**", rest) => (Step::Descendants, rest),
                (key, rest) => (Step::Key(key.to_owned()), rest),
            }
        };
        steps.push(step);
        text = rest;
    }
    Some(steps)
}

//! The many forms of a sample, rewritten as one that sqlparser reads; and `LIMIT n%`.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Span, Token};

use super::keywords::is_from_clause;
use super::markers::{PERCENT_MARK, SAMPLE_MARK, mark};
use super::span_of;
use super::tree::{Tree, position, starts_with};
use crate::{Error, Result};

/// `LIMIT n%` becomes `LIMIT percent(n)`.
pub(super) fn percent_limit(trees: &mut Vec<Tree>) {
    let Some(start) = position(trees, &[LIMIT]).map(|at| at + 1) else { return };
    let end = position(&trees[start..], &[OFFSET]).map_or(trees.len(), |at| start + at);
    if let [_, .., unit] = &trees[start..end]
        && (unit.keyword() == PERCENT || *unit.token() == Token::Mod)
    {
        let span = trees[start].span();
        let share = trees.drain(start..end).take(end - start - 1).collect();
        trees.splice(start..start, [mark(PERCENT_MARK, span), Tree::parenthesized(share, span)]);
    }
}

/// Gives every sample the one form `TABLESAMPLE [BLOCK] (n [PERCENT]) [REPEATABLE (seed)]`.
/// BLOCK stands for `reservoir`. The other methods both draw row by row, so their names are
/// dropped.
pub(super) fn table_samples(trees: &mut Vec<Tree>) -> Result<()> {
    let mut index = 0;
    while index + 1 < trees.len() {
        let is_using = starts_with(&trees[index..], &[USING, SAMPLE]);
        if !is_using && trees[index].keyword() != TABLESAMPLE {
            index += 1;
            continue;
        }
        let span = trees[index].span();
        let start = index + 1 + usize::from(is_using);
        let malformed = || {
            Error::syntax(
                "a sample is written as `10 ROWS` or `10%`, perhaps with `REPEATABLE (seed)`",
            )
            .at(span_of(span))
        };
        let written = Sample::parse(&trees[start..], span).ok_or_else(malformed)?;
        trees.drain(index..start + written.length);
        let mut sample = written.into_trees(span);
        // sqlparser would take an OFFSET for a part of the sample.
        let is_before_offset = starts_with(&trees[index..], &[OFFSET]);
        if is_before_offset && !is_using && position(&trees[index..], &[LIMIT]).is_none() {
            sample.extend([Tree::word("LIMIT", span), Tree::word("ALL", span)]);
        }
        let mut at = index;
        if is_using {
            // USING SAMPLE is of the whole FROM clause, and goes on a mark at the start of that.
            let mut block = (0..index).rev().take_while(|&at| !trees[at].is_set_operator());
            at = block.find(|&at| is_from_clause(trees, at)).ok_or_else(malformed)? + 1;
            sample.insert(0, mark(SAMPLE_MARK, span));
            sample.push(Tree::made(Token::Comma, span));
        }
        index += sample.len();
        trees.splice(at..at, sample);
    }
    Ok(())
}

struct Sample {
    /// A number, and perhaps ROWS or PERCENT.
    size: Vec<Tree>,
    is_reservoir: bool,
    seed: Option<Tree>,
    /// How many trees it was written in.
    length: usize,
}

impl Sample {
    /// Reads `10%`, `10 ROWS (reservoir, 42)`, `system(10%) REPEATABLE (42)` and the like from the
    /// start of `trees`.
    fn parse(trees: &[Tree], span: Span) -> Option<Self> {
        let (size, mut rest) = match trees {
            [method, Tree::Group { inside, .. }, rest @ ..] if is_method(method) => {
                (inside.as_slice(), rest)
            }
            [Tree::Group { inside, .. }, rest @ ..] => (inside.as_slice(), rest),
            [_, unit, ..] if is_unit(unit) => trees.split_at(2),
            _ => trees.split_at_checked(1)?,
        };
        let size = match size {
            [number] => vec![number.clone()],
            [number, unit] if is_unit(unit) => {
                let unit = if unit.keyword() == ROWS { "ROWS" } else { "PERCENT" };
                vec![number.clone(), Tree::word(unit, span)]
            }
            _ => return None,
        };
        let mut seed = None;
        if let [Tree::Group { inside, .. }, after @ ..] = rest {
            seed = match &inside[..] {
                [method] if is_method(method) => None,
                [method, comma, seed] if is_method(method) && comma.is_comma() => Some(seed),
                _ => return None,
            };
            rest = after;
        }
        if let [word, Tree::Group { inside, .. }, after @ ..] = rest
            && word.keyword() == REPEATABLE
        {
            let [only] = &inside[..] else { return None };
            seed = Some(only);
            rest = after;
        }
        let length = trees.len() - rest.len();
        let is_reservoir = trees[..length].iter().any(names_reservoir);
        Some(Self { size, is_reservoir, seed: seed.cloned(), length })
    }

    fn into_trees(self, span: Span) -> Vec<Tree> {
        let mut trees = vec![Tree::word("TABLESAMPLE", span)];
        if self.is_reservoir {
            trees.push(Tree::word("BLOCK", span));
        }
        trees.push(Tree::parenthesized(self.size, span));
        if let Some(seed) = self.seed {
            trees.extend([Tree::word("REPEATABLE", span), Tree::parenthesized(vec![seed], span)]);
        }
        trees
    }
}

fn is_method(tree: &Tree) -> bool {
    ["reservoir", "bernoulli", "system"].iter().any(|method| tree.is_word(method))
}

fn is_unit(tree: &Tree) -> bool {
    matches!(tree.keyword(), PERCENT | ROWS) || *tree.token() == Token::Mod
}

fn names_reservoir(tree: &Tree) -> bool {
    match tree {
        Tree::Group { inside, .. } => {
            inside.first().is_some_and(|first| first.is_word("reservoir"))
        }
        word => word.is_word("reservoir"),
    }
}

//! The joins and clauses that sqlparser lacks, carried through it under `markers`.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::Token;

use super::keywords::{begins_a_join, ends_an_item};
use super::markers::{ASOF_MARK, EXCLUSION_MARKS, KEY_MARK, POSITIONAL_MARK, mark};
use super::span_of;
use super::tree::{Tree, position, position_of_pair, starts_with};
use crate::{Error, Result};

/// `POSITIONAL JOIN t` becomes `FULL JOIN t ON positional`.
pub(super) fn positional_joins(trees: &mut Vec<Tree>) {
    let ends_a_table = |pair: &[Tree]| {
        pair[1].is_comma() || begins_a_join(pair[1].keyword()) || ends_an_item(&pair[0], &pair[1])
    };
    for join in (1..trees.len()).rev() {
        if trees[join].keyword() == JOIN && trees[join - 1].is_word("positional") {
            let span = trees[join - 1].span();
            trees[join - 1] = Tree::word("FULL", span);
            let end = trees[join..].windows(2).position(ends_a_table);
            let end = end.map_or(trees.len(), |length| join + length + 1);
            trees.splice(end..end, [Tree::word("ON", span), mark(POSITIONAL_MARK, span)]);
        }
    }
}

/// `ASOF [LEFT] JOIN t ON condition` becomes `[LEFT] JOIN t ON asof AND condition`, and its
/// `USING (a)` becomes `USING (asof, a)`.
pub(super) fn asof_joins(trees: &mut Vec<Tree>) -> Result<()> {
    let is_asof = |pair: &[Tree]| {
        pair[0].keyword() == ASOF
            && matches!(pair[1].keyword(), JOIN | LEFT | INNER | RIGHT | FULL | SEMI | ANTI)
    };
    while let Some(at) = trees.windows(2).position(is_asof) {
        let span = trees.remove(at).span();
        let constraint = position(&trees[at..], &[ON, USING]).map(|found| at + found + 1);
        let constraint = constraint
            .ok_or_else(|| Error::syntax("an ASOF join needs ON or USING").at(span_of(span)))?;
        if trees[at..constraint].iter().filter(|tree| tree.keyword() == JOIN).count() > 1 {
            let refusal = Error::unsupported("an ASOF join around another, with no brackets,");
            return Err(refusal.at(span_of(span)));
        }
        let asof = mark(ASOF_MARK, span);
        if trees[constraint - 1].keyword() == USING
            && let Some(Tree::Group { inside, .. }) = trees.get_mut(constraint)
        {
            inside.splice(0..0, [asof, Tree::made(Token::Comma, span)]);
        } else {
            trees.splice(constraint..constraint, [asof, Tree::word("AND", span)]);
        }
    }
    Ok(())
}

/// `t(a, b) USING KEY (a) AS` becomes `t(a, b, key, a) AS`, where `key` is a mark.
pub(super) fn recursion_keys(trees: &mut Vec<Tree>) -> Result<()> {
    while let Some(at) = position_of_pair(trees, USING, KEY).filter(|&at| at > 0)
        && let [_, word, Tree::Group { inside, .. }, next, ..] = &trees[at..]
        && next.keyword() == AS
    {
        let span = word.span();
        if inside.iter().any(|tree| matches!(tree, Tree::Group { .. })) {
            return Err(Error::unsupported("an aggregate in USING KEY").at(span_of(span)));
        }
        let comma = Tree::made(Token::Comma, span);
        let keys = [&[mark(KEY_MARK, span), comma.clone()], &inside[..]].concat();
        trees.drain(at..at + 3);
        match &mut trees[at - 1] {
            Tree::Group { inside: names, .. } => names.extend([vec![comma], keys].concat()),
            _ => trees.insert(at, Tree::parenthesized(keys, span)),
        }
    }
    Ok(())
}

/// Moves `EXCLUDE …` from the end of a window to the start of its PARTITION BY, as a mark.
pub(super) fn frame_exclusion(trees: &mut Vec<Tree>) {
    let ends_a_frame = |pair: &[Tree]| {
        matches!(pair[0].keyword(), PRECEDING | FOLLOWING | ROW) && pair[1].keyword() == EXCLUDE
    };
    let Some(at) = trees.windows(2).position(ends_a_frame).map(|at| at + 1) else { return };
    let words: Vec<String> = trees[at..].iter().map(|tree| tree.token().to_string()).collect();
    let words = words.join(" ").to_ascii_lowercase();
    if !EXCLUSION_MARKS.contains(&words.as_str()) {
        return;
    }
    let span = trees[at].span();
    trees.truncate(at);
    let start = position(trees, &[PARTITION, ORDER, ROWS, RANGE, GROUPS]).unwrap_or(0);
    let mut end = start;
    let mut clause =
        vec![Tree::word("PARTITION", span), Tree::word("BY", span), mark(&words, span)];
    if starts_with(&trees[start..], &[PARTITION, BY]) {
        clause.push(Tree::made(Token::Comma, span));
        end += 2;
    }
    trees.splice(start..end, clause);
}

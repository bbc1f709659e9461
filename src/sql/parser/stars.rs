//! The forms of `*` that sqlparser lacks, as `COLUMNS(…)` or with the brackets that it wants.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::Token;

use super::keywords::ends_an_item;
use super::markers::{QUALIFIER_MARK, mark};
use super::tree::Tree;

/// How many of `trees` come before the next comma or clause.
fn item_length(trees: &[Tree]) -> usize {
    let ends = |pair: &[Tree]| pair[1].is_comma() || ends_an_item(&pair[0], &pair[1]);
    trees.windows(2).position(ends).map_or(trees.len(), |at| at + 1)
}

/// `COLUMNS(selector)`
pub(super) fn columns(selector: Vec<Tree>) -> [Tree; 2] {
    let span = selector[0].span();
    [Tree::word("COLUMNS", span), Tree::parenthesized(selector, span)]
}

/// Whether `trees` start with `name.`.
fn is_qualifier(trees: &[Tree]) -> bool {
    let [name, dot, ..] = trees else { return false };
    matches!((name.token(), dot.token()), (Token::Word(_), Token::Period))
}

pub(super) fn rewrite(trees: &mut Vec<Tree>) {
    for index in (0..trees.len()).rev() {
        if trees.get(index).is_some_and(|tree| *tree.token() == Token::Mul) {
            star(trees, index);
        }
    }
    for index in (1..trees.len()).rev() {
        let callee = trees[index - 1].keyword();
        // `RENAME t.a AS b` gets brackets.
        let is_one_rename = callee == RENAME
            && is_qualifier(&trees[index..])
            && index + 4 < trees.len()
            && trees[index + 3].keyword() == AS;
        if is_one_rename {
            let span = trees[index].span();
            let pair = trees.drain(index..index + 5).collect();
            trees.insert(index, Tree::parenthesized(pair, span));
        }
        match (callee, &mut trees[index]) {
            (COLUMNS, Tree::Group { inside, .. }) => options_apart(inside),
            (RENAME, Tree::Group { inside, .. }) => qualified_renames(inside),
            _ => {}
        }
    }
}

/// Rewrites what begins with the `*` at `index`, or with the name that qualifies it.
fn star(trees: &mut Vec<Tree>, index: usize) {
    let start = index.checked_sub(2).filter(|&at| is_qualifier(&trees[at..])).unwrap_or(index);
    let keyword = |at: usize| trees.get(at).map_or(NoKeyword, Tree::keyword);
    let span = trees[index].span();
    let before = start.checked_sub(1).map(|at| &trees[at]);
    let starts_an_item = before
        .is_none_or(|before| before.is_comma() || matches!(before.keyword(), SELECT | DISTINCT));
    let clause = start.checked_sub(2).map_or(NoKeyword, keyword);
    // `GROUP BY *` is `GROUP BY ALL`.
    if clause == GROUP && start == index && keyword(index - 1) == BY {
        trees[index] = Tree::word("ALL", span);
        return;
    }
    if !starts_an_item && clause != ORDER {
        return;
    }
    let has_brackets = trees.get(index + 2).is_some_and(|tree| *tree.token() == Token::LParen);
    let end = index + item_length(&trees[index..]);
    let after_options = end.min(index + if keyword(index + 1) == EXCLUDE { 3 } else { 1 });
    match keyword(after_options) {
        // `*COLUMNS(…)` is `unpack(COLUMNS(…))`.
        COLUMNS if has_brackets && after_options == index + 1 => {
            let call = trees.drain(index..index + 3).skip(1).collect();
            let unpack = [Tree::word("unpack", span), Tree::parenthesized(call, span)];
            trees.splice(index..index, unpack);
        }
        // `* LIKE 'a%'` is `COLUMNS(*, lambda c: c LIKE 'a%')`.
        LIKE | ILIKE | GLOB | SIMILAR | NOT => {
            let word = |text| Tree::word(text, span);
            let sign = |token| Tree::made(token, span);
            let header =
                [sign(Token::Comma), word("lambda"), word("c"), sign(Token::Colon), word("c")];
            let mut selector: Vec<Tree> = trees.drain(start..end).collect();
            selector.splice(after_options - start..after_options - start, header);
            trees.splice(start..start, columns(selector));
        }
        // `* REPLACE x AS a` gets brackets.
        REPLACE
            if trees.get(after_options + 1).is_some_and(|next| *next.token() != Token::LParen) =>
        {
            let replacement = trees.drain(after_options + 1..end.max(after_options + 1)).collect();
            trees.insert(after_options + 1, Tree::parenthesized(replacement, span));
        }
        // `ORDER BY *` is `ORDER BY COLUMNS(*)`.
        _ if clause == ORDER => {
            let star = trees.drain(start..after_options).collect();
            trees.splice(start..start, columns(star));
        }
        _ => {}
    }
}

/// In an argument, only a bare `*` takes options, so `t.* EXCLUDE …` becomes `t.*, * EXCLUDE …`.
fn options_apart(inside: &mut Vec<Tree>) {
    if is_qualifier(inside)
        && let [_, _, star, option, ..] = &inside[..]
        && *star.token() == Token::Mul
        && matches!(option.keyword(), EXCLUDE | REPLACE | RENAME)
    {
        let apart = [Tree::made(Token::Comma, star.span()), star.clone()];
        inside.splice(3..3, apart);
    }
}

/// See [`QUALIFIER_MARK`].
fn qualified_renames(inside: &mut Vec<Tree>) {
    for index in (0..inside.len().saturating_sub(3)).rev() {
        if is_qualifier(&inside[index..]) && inside[index + 3].keyword() == AS {
            let span = inside[index].span();
            inside[index + 1] = Tree::made(Token::Comma, span);
            inside.splice(index..index, [mark(QUALIFIER_MARK, span), Tree::word("AS", span)]);
        }
    }
}

//! DuckDB's shorthands within a query, rewritten in their standard forms.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::Token;

use super::keywords::{begins_a_join, ends_an_item};
use super::markers::{NOTHING_MARK, mark};
use super::tree::{Tree, position};

/// `name: x` in a select list or a FROM clause becomes `x AS name`.
pub(super) fn prefix_aliases(trees: Vec<Tree>) -> Vec<Tree> {
    let mut rewritten = Vec::<Tree>::with_capacity(trees.len());
    // The `AS name` that goes at the end of the current item.
    let mut pending = None;
    let mut trees = trees.into_iter().peekable();
    let mut is_in_query = false;
    while let Some(tree) = trees.next() {
        let is_call = matches!(tree.keyword(), LEFT | RIGHT)
            && trees.peek().is_some_and(|next| *next.token() == Token::LParen);
        let has_item_ended = tree.is_comma()
            || begins_a_join(tree.keyword()) && !is_call
            || rewritten.last().is_some_and(|before| ends_an_item(before, &tree));
        if has_item_ended {
            rewritten.extend(pending.take().into_iter().flatten());
        }
        is_in_query |= matches!(tree.keyword(), SELECT | FROM);
        let may_be_an_alias =
            is_in_query && is_item_next(&rewritten) && matches!(tree.token(), Token::Word(_));
        if may_be_an_alias && trees.next_if(|next| *next.token() == Token::Colon).is_some() {
            pending = Some([Tree::word("AS", tree.span()), tree]);
        } else {
            rewritten.push(tree);
        }
    }
    rewritten.extend(pending.into_iter().flatten());
    rewritten
}

/// Whether an item of a select list, or a table, starts after these trees.
fn is_item_next(before: &[Tree]) -> bool {
    match before {
        [.., distinct, on, _] if (distinct.keyword(), on.keyword()) == (DISTINCT, ON) => true,
        [.., last] => {
            last.is_comma() || matches!(last.keyword(), SELECT | ALL | DISTINCT | FROM | JOIN)
        }
        [] => false,
    }
}

/// `FILTER (x)` gets its WHERE.
pub(super) fn filters(trees: &mut [Tree]) {
    for index in 0..trees.len() {
        if let [call, word, Tree::Group { inside, .. }, ..] = &mut trees[index..]
            && *call.token() == Token::LParen
            && word.keyword() == FILTER
            && inside.first().is_some_and(|first| first.keyword() != WHERE)
        {
            inside.insert(0, Tree::word("WHERE", word.span()));
        }
    }
}

/// `ANY (VALUES …)` becomes `ANY (SELECT * FROM (VALUES …))`, and likewise for ALL and SOME.
pub(super) fn quantified_values(trees: &mut [Tree]) {
    for index in 1..trees.len() {
        let follows_a_symbol = !matches!(trees[index - 1].token(), Token::Word(_));
        if let [word, Tree::Group { inside, .. }, ..] = &mut trees[index..]
            && matches!(word.keyword(), ANY | ALL | SOME)
            && follows_a_symbol
            && inside.first().is_some_and(|first| first.keyword() == VALUES)
        {
            let span = word.span();
            let values = Tree::parenthesized(std::mem::take(inside), span);
            let star = Tree::made(Token::Mul, span);
            *inside = vec![Tree::word("SELECT", span), star, Tree::word("FROM", span), values];
        }
    }
}

/// In the arguments of a call, `x ORDER BY y IGNORE NULLS` becomes `x IGNORE NULLS ORDER BY y`.
pub(super) fn nulls_before_order(trees: &mut [Tree]) {
    if let [.., treatment, nulls] = &*trees
        && matches!((treatment.keyword(), nulls.keyword()), (IGNORE | RESPECT, NULLS))
        && let Some(order) = position(trees, &[ORDER])
    {
        trees[order..].rotate_right(2);
    }
}

/// Within square brackets, `a::-1` and `a:-:-1` are slices with a step and no end. Each becomes
/// `a:nothing:-1`.
pub(super) fn slice_steps(inside: &mut Vec<Tree>) {
    let tokens: Vec<&Token> = inside.iter().map(Tree::token).collect();
    let gap = (0..tokens.len()).find_map(|at| match tokens[at..] {
        [Token::DoubleColon, Token::Minus | Token::Number(..), ..] => Some(at..at + 1),
        [Token::Colon, Token::Minus, Token::Colon, ..] => Some(at..at + 3),
        _ => None,
    });
    if let Some(gap) = gap {
        let colon = Tree::made(Token::Colon, inside[gap.start].span());
        inside.splice(gap, [colon.clone(), mark(NOTHING_MARK, colon.span()), colon]);
    }
}

/// A GROUPING SETS inside another is replaced by its members.
pub(super) fn nested_sets(trees: &mut [Tree]) {
    let opens_sets = |a: &Tree, b: &Tree| (a.keyword(), b.keyword()) == (GROUPING, SETS);
    for index in 0..trees.len() {
        if let [grouping, sets, Tree::Group { inside, .. }, ..] = &mut trees[index..]
            && opens_sets(grouping, sets)
        {
            for tree in std::mem::take(inside) {
                match (tree, &inside[..]) {
                    (Tree::Group { inside: members, .. }, [.., a, b]) if opens_sets(a, b) => {
                        inside.truncate(inside.len() - 2);
                        inside.extend(members);
                    }
                    (other, _) => inside.push(other),
                }
            }
        }
    }
}

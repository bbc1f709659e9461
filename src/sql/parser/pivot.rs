//! PIVOT and UNPIVOT, as statements or as table operators, rewritten as sqlparser's operators.

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Span, Token};

use super::markers::{NOTHING_MARK, mark};
use super::tree::{RewriteQuery, Tree, comma_separated, position, position_of_pair};
use super::{span_of, stars};
use crate::{Error, Result};

/// The only aggregate of a PIVOT. Each argument is a select list: the aggregates, the groups, and
/// for each ON item its expression followed by its values.
const PIVOT_MARK: &str = "pivot";

pub(super) fn rewrite(trees: &mut Vec<Tree>, rewrite_query: RewriteQuery) -> Result<()> {
    standard_pivots(trees);
    let query_start = position(trees, &[SELECT, FROM]).unwrap_or(trees.len());
    let Some(at) = trees[..query_start].iter().position(opens_a_pivot) else { return Ok(()) };
    // A statement has a table and then one of its clauses. Otherwise the word is a name.
    let first_clause = position(&trees[at..], &[ON, USING, GROUP]);
    if first_clause.is_some_and(|offset| offset > 1) {
        let statement = trees.split_off(at);
        trees.extend(pivot_statement(statement, rewrite_query)?);
    }
    Ok(())
}

pub(super) fn opens_a_pivot(tree: &Tree) -> bool {
    ["pivot", "unpivot", "pivot_wider", "pivot_longer"].iter().any(|word| tree.is_word(word))
}

/// Removes and returns what follows the first of `keywords`, and drops that word.
fn split_after(trees: &mut Vec<Tree>, keywords: &[Keyword]) -> Option<Vec<Tree>> {
    position(trees, keywords).map(|at| trees.drain(at..).skip(1).collect())
}

/// Removes GROUP BY and returns what follows it.
fn split_groups(trees: &mut Vec<Tree>) -> Vec<Tree> {
    let start = position_of_pair(trees, GROUP, BY);
    start.map_or(Vec::new(), |at| trees.drain(at..).skip(2).collect())
}

/// How many of `trees` are the table, whose joins may have an ON or a USING of their own.
fn source_length(trees: &[Tree]) -> usize {
    let mut open_joins = 0;
    let ends = |tree: &Tree| {
        match tree.keyword() {
            JOIN => open_joins += 1,
            CROSS | NATURAL => open_joins -= 1,
            ON | USING if open_joins > 0 => open_joins -= 1,
            ON | USING | GROUP | INTO => return true,
            _ => {}
        }
        false
    };
    trees.iter().position(ends).unwrap_or(trees.len())
}

/// `(SELECT items)`
fn select_list(items: &[Tree], span: Span) -> Tree {
    let items = if items.is_empty() { vec![mark(NOTHING_MARK, span)] } else { items.to_vec() };
    Tree::parenthesized([Tree::word("SELECT", span)].into_iter().chain(items).collect(), span)
}

/// The inside of `PIVOT (…)`. Each of `pivots` is an expression, perhaps with `IN (values)`.
fn pivot_marker<'a>(
    aggregates: &[Tree],
    groups: &[Tree],
    pivots: impl Iterator<Item = &'a [Tree]>,
    span: Span,
) -> Vec<Tree> {
    let comma = || Tree::made(Token::Comma, span);
    let mut lists = vec![select_list(aggregates, span), comma(), select_list(groups, span)];
    for pivot in pivots {
        let items = match pivot {
            [expr @ .., keyword, values @ Tree::Group { inside, .. }]
                if keyword.keyword() == IN =>
            {
                let is_query =
                    inside.first().is_some_and(|first| matches!(first.keyword(), SELECT | WITH));
                let values = if is_query { std::slice::from_ref(values) } else { inside };
                [expr, &[comma()], values].concat()
            }
            _ => pivot.to_vec(),
        };
        lists.extend([comma(), select_list(&items, span)]);
    }
    let any = Tree::parenthesized(vec![Tree::word("ANY", span)], span);
    vec![
        mark(PIVOT_MARK, span),
        Tree::parenthesized(lists, span),
        Tree::word("FOR", span),
        mark(NOTHING_MARK, span),
        Tree::word("IN", span),
        any,
    ]
}

/// `PIVOT t ON … USING … GROUP BY …` and `UNPIVOT t ON … INTO NAME … VALUE …`, as FROM clauses.
fn pivot_statement(mut trees: Vec<Tree>, rewrite_query: RewriteQuery) -> Result<Vec<Tree>> {
    let first = trees.remove(0);
    let span = first.span();
    let is_pivot = first.is_word("pivot") || first.is_word("pivot_wider");
    let tail = position(&trees, &[ORDER, LIMIT, OFFSET, FETCH, UNION, INTERSECT, EXCEPT])
        .map_or(Vec::new(), |at| trees.split_off(at));
    let mut source: Vec<Tree> = trees.drain(..source_length(&trees)).collect();
    if position(&source, &[JOIN]).is_some() {
        source.insert(0, Tree::word("FROM", span));
        source = vec![Tree::parenthesized(rewrite_query(source)?, span)];
    }
    let inside = if is_pivot {
        let groups = split_groups(&mut trees);
        let aggregates = split_after(&mut trees, &[USING]).unwrap_or_default();
        let pivots = split_after(&mut trees, &[ON]).unwrap_or_default();
        pivot_marker(&aggregates, &groups, comma_separated(&pivots), span)
    } else {
        unpivot_clauses(&mut trees, span)?
    };
    if let Some(stray) = trees.first() {
        return Err(Error::syntax(format!("`{}` has no place here", stray.token()))
            .at(span_of(stray.span())));
    }
    let operator = [
        Tree::word(if is_pivot { "PIVOT" } else { "UNPIVOT" }, span),
        Tree::parenthesized(inside, span),
    ];
    Ok([Tree::word("FROM", span)].into_iter().chain(source).chain(operator).chain(tail).collect())
}

/// Removes `ON columns [INTO NAME a VALUE b]`, and returns it as `(b) FOR a IN (columns)`.
fn unpivot_clauses(trees: &mut Vec<Tree>, span: Span) -> Result<Vec<Tree>> {
    let mut name = Tree::word("name", span);
    let mut values = vec![Tree::word("value", span)];
    match split_after(trees, &[INTO]).as_deref() {
        None => {}
        Some([first, given_name, second, given_values @ ..])
            if first.keyword() == NAME && matches!(second.keyword(), VALUE | VALUES) =>
        {
            name = given_name.clone();
            values = given_values.to_vec();
        }
        Some(_) => {
            let message = "UNPIVOT names its columns with INTO NAME a VALUE b";
            return Err(Error::syntax(message).at(span_of(span)));
        }
    }
    let mut columns = split_after(trees, &[ON]).unwrap_or_default();
    if columns.first().is_some_and(|first| *first.token() == Token::Mul) {
        columns = stars::columns(columns).into();
    }
    Ok(vec![
        Tree::parenthesized(values, span),
        Tree::word("FOR", span),
        name,
        Tree::word("IN", span),
        Tree::parenthesized(columns, span),
    ])
}

/// `t PIVOT (aggregates FOR a IN (…) b IN (…) GROUP BY …)`
fn standard_pivots(trees: &mut [Tree]) {
    for index in 1..trees.len() {
        let is_pivot = trees[index - 1].keyword() == PIVOT;
        let span = trees[index - 1].span();
        if is_pivot
            && let Tree::Group { inside, .. } = &mut trees[index]
            && let Some(mut pivots) = split_after(inside, &[FOR])
        {
            let groups = split_groups(&mut pivots);
            // No comma separates the items: each ends with the tree after its IN.
            let mut follows_in = false;
            let ends_one = |tree: &Tree| std::mem::replace(&mut follows_in, tree.keyword() == IN);
            *inside = pivot_marker(inside, &groups, pivots.split_inclusive(ends_one), span);
        }
    }
}

//! Statements and clauses that sqlparser has no place for, carried through it in forms that it has.
//!
//! Each is marked by a word in backticks, which this dialect does not let a user write.

use sqlparser::ast::{Ident, ObjectName};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Span, Token};

use super::span_of;
use super::tree::Tree;
use crate::{Error, Result};

/// A table function of a query: `DESCRIBE q` is `FROM describe((q))`.
pub(crate) const DESCRIBE_MARK: &str = "describe";
pub(crate) const SUMMARIZE_MARK: &str = "summarize";
/// A table function of nothing.
pub(crate) const TABLES_MARK: &str = "tables";
/// The only aggregate of a PIVOT. Each argument is a select list: the aggregates, the groups, and
/// for each ON item its expression followed by its values.
const PIVOT_MARK: &str = "pivot";
/// Stands for a select list that has no item.
pub(crate) const NOTHING_MARK: &str = "nothing";
/// An extra first table, whose TABLESAMPLE is that of the whole FROM clause.
pub(crate) const SAMPLE_MARK: &str = "sample";
/// Wraps the condition of an ASOF join, or stands before its USING names.
pub(crate) const ASOF_MARK: &str = "asof";
/// Qualifies the name in SET VARIABLE.
pub(crate) const VARIABLE_MARK: &str = "variable";

pub(crate) fn is_mark(name: &Ident, mark: &str) -> bool {
    name.quote_style == Some('`') && name.value == mark
}

pub(crate) fn is_marked(name: &ObjectName, mark: &str) -> bool {
    name.0.first().and_then(|part| part.as_ident()).is_some_and(|first| is_mark(first, mark))
}

fn mark(name: &str, span: Span) -> Tree {
    Tree::made(Token::make_word(name, Some('`')), span)
}

fn position(trees: &[Tree], keywords: &[Keyword]) -> Option<usize> {
    trees.iter().position(|tree| keywords.contains(&tree.keyword()))
}

/// Removes and returns what follows the first of `keywords`, and drops that word.
fn split_after(trees: &mut Vec<Tree>, keywords: &[Keyword]) -> Option<Vec<Tree>> {
    position(trees, keywords).map(|at| trees.drain(at..).skip(1).collect())
}

fn comma_separated(trees: &[Tree]) -> impl Iterator<Item = &[Tree]> {
    trees.split(|tree| *tree.token() == Token::Comma).filter(|item| !item.is_empty())
}

pub(super) fn carry(mut trees: Vec<Tree>) -> Result<Vec<Tree>> {
    statements(&mut trees)?;
    let query_start = position(&trees, &[SELECT, FROM]).unwrap_or(trees.len());
    let opens_a_pivot = |tree: &Tree| {
        ["pivot", "unpivot", "pivot_wider", "pivot_longer"].iter().any(|word| tree.is_word(word))
    };
    if let Some(at) = trees[..query_start]
        .iter()
        .position(opens_a_pivot)
        .filter(|&at| position(&trees[at..], &[ON, USING, GROUP]) > Some(1))
    {
        let statement = trees.split_off(at);
        trees.extend(pivot_statement(statement)?);
    } else {
        standard_pivots(&mut trees);
    }
    asof_joins(&mut trees)?;
    table_samples(&mut trees)?;
    Ok(trees)
}

fn statements(trees: &mut Vec<Tree>) -> Result<()> {
    let start = match trees.first().map(Tree::keyword) {
        Some(CREATE) => position(trees, &[AS]).map_or(0, |at| at + 1),
        Some(EXPLAIN) => 1,
        _ => 0,
    };
    let [first, second, rest @ ..] = &trees[start.min(trees.len())..] else { return Ok(()) };
    let span = first.span();
    let from = |name: &str, args: Vec<Tree>| {
        vec![Tree::word("FROM", span), mark(name, span), Tree::parenthesized(args, span)]
    };
    let names_a_table =
        matches!(
            second.token(),
            Token::Word(_) | Token::SingleQuotedString(_) | Token::LParen | Token::Placeholder(_)
        ) && !matches!(second.keyword(), AS | IS | IN | AND | OR | NOT | LIKE | BETWEEN);
    let rewritten = match (first.keyword(), second.keyword()) {
        (SHOW, TABLES) if rest.is_empty() => from(TABLES_MARK, Vec::new()),
        (keyword, _)
            if names_a_table
                && (matches!(keyword, DESCRIBE | DESC) || first.is_word("summarize")) =>
        {
            let mut query = trees[start + 1 + usize::from(second.keyword() == TABLE)..].to_vec();
            if !matches!(second.keyword(), SELECT | FROM | WITH | VALUES | PIVOT | UNPIVOT) {
                query.insert(0, Tree::word("FROM", span));
            }
            let query = super::rewrite::rewrite_level(query)?;
            from(
                if first.is_word("summarize") { SUMMARIZE_MARK } else { DESCRIBE_MARK },
                vec![Tree::parenthesized(query, span)],
            )
        }
        (SET | RESET, _)
            if second.is_word("variable")
                && rest
                    .first()
                    .is_some_and(|name| name.keyword() != TO && *name.token() != Token::Eq) =>
        {
            let mut set = vec![
                Tree::word("SET", span),
                mark(VARIABLE_MARK, span),
                Tree::made(Token::Period, span),
            ];
            set.extend_from_slice(rest);
            set.extend(
                (first.keyword() == RESET)
                    .then(|| [Tree::made(Token::Eq, span), Tree::word("NULL", span)])
                    .into_iter()
                    .flatten(),
            );
            set
        }
        (DROP, MACRO) => {
            let name = rest.iter().skip_while(|tree| tree.keyword() == TABLE).cloned();
            [first.clone(), Tree::word("FUNCTION", span)].into_iter().chain(name).collect()
        }
        _ => return Ok(()),
    };
    trees.splice(start.., rewritten);
    Ok(())
}

/// `(SELECT items)`
fn select_list(items: &[Tree], span: Span) -> Tree {
    let items = if items.is_empty() { vec![mark(NOTHING_MARK, span)] } else { items.to_vec() };
    Tree::parenthesized([Tree::word("SELECT", span)].into_iter().chain(items).collect(), span)
}

/// The inside of `PIVOT (…)`. Each of `pivots` is an expression, perhaps with `IN (values)`.
fn pivot_carrier<'a>(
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
                [expr, &[comma()], if is_query { std::slice::from_ref(values) } else { inside }]
                    .concat()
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
fn pivot_statement(mut trees: Vec<Tree>) -> Result<Vec<Tree>> {
    let first = trees.remove(0);
    let (span, is_pivot) = (first.span(), first.is_word("pivot") || first.is_word("pivot_wider"));
    let tail = position(&trees, &[ORDER, LIMIT, OFFSET, UNION, INTERSECT, EXCEPT])
        .map_or(Vec::new(), |at| trees.split_off(at));
    let inside = if is_pivot {
        let groups = split_after(&mut trees, &[GROUP]).unwrap_or_default();
        let (aggregates, pivots) = (
            split_after(&mut trees, &[USING]).unwrap_or_default(),
            split_after(&mut trees, &[ON]).unwrap_or_default(),
        );
        pivot_carrier(
            &aggregates,
            groups.get(1..).unwrap_or_default(),
            comma_separated(&pivots),
            span,
        )
    } else {
        let (name, values) = match split_after(&mut trees, &[INTO]).as_deref() {
            None => (Tree::word("name", span), vec![Tree::word("value", span)]),
            Some([first, name, second, values @ ..])
                if first.keyword() == NAME && matches!(second.keyword(), VALUE | VALUES) =>
            {
                (name.clone(), values.to_vec())
            }
            Some(_) => {
                return Err(Error::syntax("UNPIVOT names its columns with INTO NAME a VALUE b")
                    .at(span_of(span)));
            }
        };
        let columns = Tree::parenthesized(split_after(&mut trees, &[ON]).unwrap_or_default(), span);
        vec![
            Tree::parenthesized(values, span),
            Tree::word("FOR", span),
            name,
            Tree::word("IN", span),
            columns,
        ]
    };
    let operator = [
        Tree::word(if is_pivot { "PIVOT" } else { "UNPIVOT" }, span),
        Tree::parenthesized(inside, span),
    ];
    Ok([Tree::word("FROM", span)].into_iter().chain(trees).chain(operator).chain(tail).collect())
}

/// `t PIVOT (aggregates FOR a IN (…) b IN (…) GROUP BY …)`
fn standard_pivots(trees: &mut [Tree]) {
    for index in 1..trees.len() {
        let (is_pivot, span) = (trees[index - 1].keyword() == PIVOT, trees[index - 1].span());
        if let (true, Tree::Group { inside, .. }) = (is_pivot, &mut trees[index])
            && let Some(mut pivots) = split_after(inside, &[FOR])
        {
            let groups = split_after(&mut pivots, &[GROUP]).unwrap_or_default();
            let mut follows_in = false;
            let ends_one = |tree: &Tree| std::mem::replace(&mut follows_in, tree.keyword() == IN);
            *inside = pivot_carrier(
                inside,
                groups.get(1..).unwrap_or_default(),
                pivots.split_inclusive(ends_one),
                span,
            );
        }
    }
}

/// `ASOF [LEFT] JOIN t ON condition` becomes `[LEFT] JOIN t ON asof AND condition`.
fn asof_joins(trees: &mut Vec<Tree>) -> Result<()> {
    let is_asof = |pair: &[Tree]| {
        pair[0].keyword() == ASOF
            && matches!(pair[1].keyword(), JOIN | LEFT | INNER | RIGHT | FULL | SEMI | ANTI)
    };
    while let Some(at) = trees.windows(2).position(is_asof) {
        let span = trees.remove(at).span();
        let constraint = position(&trees[at..], &[ON, USING]).map(|found| at + found + 1);
        let constraint = constraint
            .ok_or_else(|| Error::syntax("an ASOF join needs ON or USING").at(span_of(span)))?;
        match (trees[constraint - 1].keyword(), trees.get_mut(constraint)) {
            (USING, Some(Tree::Group { inside, .. })) => {
                drop(inside.splice(0..0, [mark(ASOF_MARK, span), Tree::made(Token::Comma, span)]))
            }
            _ => {
                drop(trees.splice(
                    constraint..constraint,
                    [mark(ASOF_MARK, span), Tree::word("AND", span)],
                ))
            }
        }
    }
    Ok(())
}

/// Gives every sample the one spelling `TABLESAMPLE (n [PERCENT]) [REPEATABLE (seed)]`. Each method
/// samples row by row here, so its name is dropped.
fn table_samples(trees: &mut Vec<Tree>) -> Result<()> {
    let mut index = 0;
    while index + 1 < trees.len() {
        let is_using = trees[index].keyword() == USING && trees[index + 1].keyword() == SAMPLE;
        if !is_using && trees[index].keyword() != TABLESAMPLE {
            index += 1;
            continue;
        }
        let (span, start) = (trees[index].span(), index + 1 + usize::from(is_using));
        let malformed = || {
            Error::syntax(
                "a sample is written as `10 ROWS` or `10%`, perhaps with `REPEATABLE (seed)`",
            )
            .at(span_of(span))
        };
        let (length, mut sample) = sample(&trees[start..], span).ok_or_else(malformed)?;
        trees.drain(index..start + length);
        let mut at = index;
        if is_using {
            at = (0..index)
                .rfind(|&at| super::rewrite::is_from_clause(trees, at))
                .ok_or_else(malformed)?
                + 1;
            sample = [vec![mark(SAMPLE_MARK, span)], sample, vec![Tree::made(Token::Comma, span)]]
                .concat();
        }
        index += sample.len();
        trees.splice(at..at, sample);
    }
    Ok(())
}

/// How many of `trees` describe the sample, and its one spelling.
fn sample(trees: &[Tree], span: Span) -> Option<(usize, Vec<Tree>)> {
    let is_method = |tree: &Tree| {
        ["reservoir", "bernoulli", "system"].iter().any(|method| tree.is_word(method))
    };
    let is_unit =
        |tree: &Tree| matches!(tree.keyword(), PERCENT | ROWS) || *tree.token() == Token::Mod;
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
        [number, unit] if is_unit(unit) => vec![
            number.clone(),
            Tree::word(if unit.keyword() == ROWS { "ROWS" } else { "PERCENT" }, span),
        ],
        _ => return None,
    };
    let mut seed = None;
    if let [Tree::Group { inside, .. }, after @ ..] = rest {
        (seed, rest) =
            (inside.first().filter(|first| is_method(first)).map(|_| inside.get(2))?, after);
    }
    if let [word, Tree::Group { inside, .. }, after @ ..] = rest
        && word.keyword() == REPEATABLE
    {
        (seed, rest) = (inside.first(), after);
    }
    let repeatable = seed.into_iter().flat_map(|seed| {
        [Tree::word("REPEATABLE", span), Tree::parenthesized(vec![seed.clone()], span)]
    });
    Some((
        trees.len() - rest.len(),
        [Tree::word("TABLESAMPLE", span), Tree::parenthesized(size, span)]
            .into_iter()
            .chain(repeatable)
            .collect(),
    ))
}

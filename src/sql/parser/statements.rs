//! Statements that sqlparser lacks, rewritten as ones that it has, under `markers` where needed.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Span, Token};

use super::markers::{
    ALL_TABLES_MARK, ANY_TYPE_MARK, DATABASES_MARK, DESCRIBE_MARK, SUMMARIZE_MARK, TABLES_MARK,
    VARIABLE_MARK, mark,
};
use super::pivot;
use super::tree::{RewriteQuery, Tree, position, starts_with};
use crate::Result;

/// The forms of CREATE TABLE that sqlparser lacks.
pub(super) fn definitions(trees: &mut Vec<Tree>, rewrite_query: RewriteQuery) -> Result<()> {
    if !starts_with(trees, &[CREATE]) {
        return Ok(());
    }
    let Some(as_at) = position(trees, &[AS]) else {
        if let (Some(_), Some(Tree::Group { inside, .. })) =
            (position(trees, &[TABLE]), trees.last_mut())
        {
            type_generated_columns(inside);
        }
        return Ok(());
    };
    let Some(kind_at) = position(&trees[..as_at], &[TABLE]) else { return Ok(()) };
    let Tree::Group { inside: names, .. } = &trees[as_at - 1] else { return Ok(()) };
    let span = trees[kind_at].span();
    let has_a_type = |item: &[Tree]| matches!(item.get(1).map(Tree::token), Some(Token::Word(_)));
    // `CREATE TABLE t(a, b) AS q` is `CREATE TABLE t AS FROM (q) AS t(a, b)`.
    if !names.split(Tree::is_comma).any(has_a_type) {
        let query = Tree::parenthesized(rewrite_query(trees.split_off(as_at + 1))?, span);
        let names = trees.remove(as_at - 1);
        let table = trees[as_at - 2].clone();
        trees.extend([Tree::word("FROM", span), query, Tree::word("AS", span), table, names]);
    }
    Ok(())
}

/// `b AS (a + 1)` gets a mark for its type, which sqlparser insists on.
fn type_generated_columns(columns: &mut Vec<Tree>) {
    for at in (1..columns.len()).rev() {
        let follows_a_name = at == 1 || columns[at - 2].is_comma();
        if follows_a_name && matches!(columns[at].keyword(), AS | GENERATED) {
            columns.insert(at, mark(ANY_TYPE_MARK, columns[at].span()));
        }
    }
}

/// Rewrites the statement in `trees`, or the one after their `CREATE … AS` or `EXPLAIN`.
pub(super) fn rewrite(trees: &mut Vec<Tree>, rewrite_query: RewriteQuery) -> Result<()> {
    let start = match trees.first().map(Tree::keyword) {
        Some(CREATE) => position(trees, &[AS]).map_or(0, |at| at + 1),
        Some(EXPLAIN) => 1 + usize::from(starts_with(trees, &[EXPLAIN, ANALYZE])),
        _ => 0,
    };
    if starts_with(trees, &[EXPLAIN]) && trees.get(start).is_some_and(is_bracketed_query) {
        // The parser would take a query in brackets for the options of EXPLAIN.
        let span = trees[start].span();
        let query = trees.split_off(start);
        trees.extend([Tree::word("FROM", span), Tree::parenthesized(query, span)]);
    }
    let Some([first, second, rest @ ..]) = trees.get(start..) else { return Ok(()) };
    let span = first.span();
    // After `CREATE MACRO … AS`, TABLE says what kind of macro it is.
    let is_macro = position(&trees[..start], &[MACRO, FUNCTION]).is_some();
    let is_whole_query = rest.first().is_none_or(|next| matches!(next.keyword(), ORDER | LIMIT));
    // `SET variable = 1` is a setting of that name.
    let names_a_variable = second.is_word("variable")
        && rest.first().is_some_and(|name| name.keyword() != TO && *name.token() != Token::Eq);
    let rewritten = match (first.keyword(), second.keyword()) {
        (SHOW, TABLES) if rest.is_empty() => from_function(TABLES_MARK, Vec::new(), span),
        (SHOW, DATABASES) if rest.is_empty() => from_function(DATABASES_MARK, Vec::new(), span),
        (SHOW, ALL) if rest.len() == 1 && rest[0].keyword() == TABLES => {
            from_function(ALL_TABLES_MARK, Vec::new(), span)
        }
        (SHOW, ALL) => return Ok(()),
        // `TABLE t` is `FROM t`.
        (TABLE, _) if may_name_a_table(second) && is_whole_query && !is_macro => {
            [&[Tree::word("FROM", span), second.clone()], rest].concat()
        }
        _ if describes(first) && may_name_a_table(second) => {
            description(first, &trees[start + 1..], rewrite_query)?
        }
        (SET | RESET, _) if names_a_variable => set_variable(first, rest),
        _ => return Ok(()),
    };
    trees.splice(start.., rewritten);
    Ok(())
}

fn is_bracketed_query(tree: &Tree) -> bool {
    let Tree::Group { inside, .. } = tree else { return false };
    inside.first().is_some_and(|first| {
        matches!(first.keyword(), SELECT | FROM | WITH | VALUES) || *first.token() == Token::LParen
    })
}

fn describes(tree: &Tree) -> bool {
    matches!(tree.keyword(), DESCRIBE | DESC | SHOW) || tree.is_word("summarize")
}

/// False for an operator, which shows that the word before is a column, as in `(show IS NULL)`.
fn may_name_a_table(tree: &Tree) -> bool {
    let is_operand = matches!(
        tree.token(),
        Token::Word(_) | Token::SingleQuotedString(_) | Token::LParen | Token::Placeholder(_)
    );
    is_operand && !matches!(tree.keyword(), AS | IS | IN | AND | OR | NOT | LIKE | BETWEEN)
}

/// `FROM name(args)`, where the name is a mark.
fn from_function(name: &str, args: Vec<Tree>, span: Span) -> Vec<Tree> {
    vec![Tree::word("FROM", span), mark(name, span), Tree::parenthesized(args, span)]
}

/// `name.`, where the name is a mark.
fn qualifier(name: &str, span: Span) -> [Tree; 2] {
    [mark(name, span), Tree::made(Token::Period, span)]
}

/// `DESCRIBE [TABLE] t` becomes `FROM describe((FROM t))`, and likewise for SUMMARIZE or a query.
fn description(verb: &Tree, subject: &[Tree], rewrite_query: RewriteQuery) -> Result<Vec<Tree>> {
    let span = verb.span();
    let first = &subject[0];
    let is_query = matches!(first.keyword(), SELECT | FROM | WITH)
        || pivot::opens_a_pivot(first)
        || describes(first) && subject.len() > 1;
    let mut query = subject[usize::from(first.keyword() == TABLE)..].to_vec();
    if !is_query {
        query.insert(0, Tree::word("FROM", span));
    }
    let function = if verb.is_word("summarize") { SUMMARIZE_MARK } else { DESCRIBE_MARK };
    Ok(from_function(function, vec![Tree::parenthesized(rewrite_query(query)?, span)], span))
}

/// `SET VARIABLE x = 1` becomes `SET variable.x = 1`, and `RESET VARIABLE x` sets it to NULL.
fn set_variable(verb: &Tree, assignment: &[Tree]) -> Vec<Tree> {
    let span = verb.span();
    let mut set = vec![Tree::word("SET", span)];
    set.extend(qualifier(VARIABLE_MARK, span));
    set.extend_from_slice(assignment);
    if verb.keyword() == RESET {
        set.extend([Tree::made(Token::Eq, span), Tree::word("NULL", span)]);
    }
    set
}

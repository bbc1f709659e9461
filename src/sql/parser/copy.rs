//! COPY, most of whose options sqlparser does not know, carried through it as a call.
//!
//! ```text
//! COPY t TO 'f' (HEADER, SEP ';')   CALL `copy`((FROM t), 'f', "HEADER" => true, "SEP" => ';')
//! COPY t FROM 'f'                   INSERT INTO t FROM `copy`('f')
//! ```

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Span, Token};

use super::markers::mark;
use super::span_of;
use super::tree::{Tree, comma_separated, position, starts_with};
use crate::plan::{STDIN, STDOUT};
use crate::{Error, Result};

/// The function that stands for COPY. Its arguments are the query to write, if there is one, a
/// path and the options.
pub(crate) const COPY_MARK: &str = "copy";

/// Leaves any other statement as it is.
pub(super) fn rewrite(mut trees: Vec<Tree>) -> Result<Vec<Tree>> {
    let start = usize::from(starts_with(&trees, &[EXPLAIN]));
    if !starts_with(&trees[start..], &[COPY]) {
        return Ok(trees);
    }
    let statement = trees.split_off(start);
    let span = statement[0].span();
    let malformed = || {
        Error::syntax("COPY needs a table or a (query), then TO or FROM, then a path")
            .at(span_of(span))
            .with_hint("as in `COPY (FROM t LIMIT 5) TO 'out.csv' (HEADER false)`".to_owned())
    };
    let at = position(&statement, &[TO, FROM]).filter(|&at| at > 1).ok_or_else(malformed)?;
    let table = &statement[1..at];
    let is_export = statement[at].keyword() == TO;
    let (path, options) = statement[at + 1..].split_first().ok_or_else(malformed)?;
    let is_a_query = matches!(table[0], Tree::Group { .. });
    if matches!(table[0].keyword(), SELECT | WITH | FROM) || is_a_query && !is_export {
        return Err(malformed());
    }
    let mut args = Vec::new();
    if is_export {
        args.extend([as_query(table, span).ok_or_else(malformed)?, Tree::made(Token::Comma, span)]);
    }
    let path = if path.is_word("stdout") {
        text(STDOUT, path.span())
    } else if path.is_word("stdin") {
        text(STDIN, path.span())
    } else {
        path.clone()
    };
    args.push(path);
    for option in split_options(options) {
        args.push(Tree::made(Token::Comma, span));
        args.extend(named_argument(&option)?);
    }
    if is_export {
        trees.push(Tree::word("CALL", span));
    } else {
        trees.extend([Tree::word("INSERT", span), Tree::word("INTO", span)]);
        trees.extend_from_slice(table);
        trees.extend([Tree::word("SELECT", span), Tree::made(Token::Mul, span)]);
        trees.push(Tree::word("FROM", span));
    }
    trees.extend([mark(COPY_MARK, span), Tree::parenthesized(args, span)]);
    Ok(trees)
}

/// What stands between COPY and TO, as a query in brackets. `None` if it is malformed.
fn as_query(table: &[Tree], span: Span) -> Option<Tree> {
    let from = Tree::word("FROM", span);
    let query = match table {
        // As an argument, sqlparser would take VALUES for the name of a function.
        [values @ Tree::Group { inside, .. }] if starts_with(inside, &[VALUES]) => {
            vec![from, values.clone()]
        }
        [query @ Tree::Group { .. }] => return Some(query.clone()),
        [Tree::Group { .. }, ..] => return None,
        // `t (a, b)`.
        [name @ .., Tree::Group { inside: columns, .. }] => {
            [&[Tree::word("SELECT", span)], &**columns, &[from], name].concat()
        }
        name => [&[from], name].concat(),
    };
    Some(Tree::parenthesized(query, span))
}

fn text(value: &str, span: Span) -> Tree {
    Tree::made(Token::SingleQuotedString(value.to_owned()), span)
}

/// The options of `[WITH] (a 1, b)`, or of PostgreSQL's older `[WITH] DELIMITER [AS] ';' CSV`.
fn split_options(trees: &[Tree]) -> Vec<Vec<Tree>> {
    let trees = &trees[usize::from(trees.len() > 1 && trees[0].keyword() == WITH)..];
    if let [Tree::Group { inside, .. }] = trees {
        return comma_separated(inside).map(<[Tree]>::to_vec).collect();
    }
    let continues =
        |_: &Tree, next: &Tree| next.keyword() == AS || !matches!(next.token(), Token::Word(_));
    let option = |words: &[Tree]| match words {
        [csv] if csv.keyword() == CSV => vec![Tree::word("FORMAT", csv.span()), csv.clone()],
        _ => words.iter().filter(|word| word.keyword() != AS).cloned().collect(),
    };
    trees.chunk_by(continues).map(option).collect()
}

/// `NAME [=] value` as `"NAME" => value`.
fn named_argument(option: &[Tree]) -> Result<Vec<Tree>> {
    let span = option.first().map_or(Span::empty(), Tree::span);
    let Some(Token::Word(name)) = option.first().map(Tree::token) else {
        return Err(Error::syntax("an option of COPY starts with its name").at(span_of(span)));
    };
    let name = Tree::made(Token::make_word(&name.value, Some('"')), span);
    let has_equals_sign = option.len() > 2 && *option[1].token() == Token::Eq;
    let value = &option[1 + usize::from(has_equals_sign)..];
    let value = match value {
        [] => vec![Tree::word("true", span)],
        [list @ Tree::Group { inside, .. }] if *list.token() == Token::LParen => {
            let items: Vec<_> = comma_separated(inside).map(expression).collect();
            let joined = items.join(&Tree::made(Token::Comma, span));
            match items.len() {
                1 => joined,
                _ => vec![Tree::word("list_value", span), Tree::parenthesized(joined, span)],
            }
        }
        _ => expression(value),
    };
    Ok([vec![name, Tree::made(Token::RArrow, span)], value].concat())
}

/// A lone word or star stands for itself, as in `FORMAT csv` and `FORCE_QUOTE *`.
fn expression(value: &[Tree]) -> Vec<Tree> {
    match value {
        [only] if matches!(only.keyword(), TRUE | FALSE) => value.to_vec(),
        [only] if let Token::Word(word) = only.token() => vec![text(&word.value, only.span())],
        [only] if *only.token() == Token::Mul => vec![text("*", only.span())],
        _ => value.to_vec(),
    }
}

//! Finds the tables and files that a statement names, though it is unfinished and does not parse.

use std::path::Path;

use crate::lexer::{Kind, RESERVED, Token};

/// The words after which a table stands.
const BEFORE_A_TABLE: &str =
    "FROM JOIN INTO DESCRIBE SUMMARIZE PIVOT UNPIVOT COPY TABLE VIEW TRUNCATE";

const CLAUSES: &str = "SELECT FROM WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT VALUES";

#[derive(Debug, PartialEq)]
pub struct Source {
    /// As it is written in FROM.
    pub sql: String,
    /// What qualifies its columns.
    pub name: Option<String>,
}

/// Whether a table stands after `before`.
pub fn expects_a_table(before: &[Token]) -> bool {
    let mut depth = 0;
    let is_clause_start = |token: &&Token| {
        depth += i32::from(token.is(") ] }")) - i32::from(token.is("( [ {"));
        depth < 0 || depth == 0 && token.is(CLAUSES)
    };
    match before {
        [.., last] if last.is(",") => {
            before.iter().rev().find(is_clause_start).is_some_and(|clause| clause.is("FROM"))
        }
        [.., distinct, _] if distinct.is("DISTINCT") => false,
        [.., function, open] if function.is("FOLLOW") && open.is("(") => true,
        [only] if only.is("UPDATE") => true,
        [first, .., last] if first.is("MERGE DELETE") && last.is("USING") => true,
        [.., last] => last.is(BEFORE_A_TABLE),
        [] => false,
    }
}

pub fn sources(statement: &[Token]) -> Vec<Source> {
    let starts = (1..statement.len()).filter(|&at| expects_a_table(&statement[..at]));
    starts.filter_map(|at| source(&statement[at..])).collect()
}

/// The table that `tokens` start with. Those of a subquery are found in their own right.
fn source(tokens: &[Token]) -> Option<Source> {
    let first = tokens.first().filter(|first| !first.is(RESERVED) && !first.is_open())?;
    let is_a_call = tokens.get(1).is_some_and(|next| next.is("("));
    let length = match first.kind {
        Kind::Word if is_a_call => 1 + bracketed_length(&tokens[1..])?,
        Kind::Symbol if first.is("[") => bracketed_length(tokens)?,
        Kind::Word | Kind::QuotedName | Kind::Text | Kind::Parameter => 1,
        _ => return None,
    };
    let (written, after) = tokens.split_at(length);
    let alias = after.iter().find(|token| !token.is("AS"));
    let alias = alias.filter(|token| !token.is(RESERVED) && !token.is("SET"));
    let stem = || {
        let path = written.iter().find(|token| token.kind == Kind::Text)?.unquoted();
        Some(Path::new(&path).file_prefix()?.to_str()?.to_owned())
    };
    let name = alias.and_then(Token::name).or_else(stem).or_else(|| first.name());
    Some(Source { sql: text_of(written), name })
}

/// The WITH that `tokens` start with, as far as its queries are closed.
pub fn with_clause(tokens: &[Token]) -> Option<String> {
    tokens.first().filter(|first| first.is("WITH"))?;
    let mut end = 0;
    while end == 0 || tokens.get(end).is_some_and(|next| next.is(",")) {
        let opens_a_query = |pair: &[Token]| pair[0].is("AS MATERIALIZED") && pair[1].is("(");
        let start = tokens[end..].windows(2).position(opens_a_query).map(|at| end + at + 1);
        match start.and_then(|start| Some(start + bracketed_length(&tokens[start..])?)) {
            Some(after) => end = after,
            None => break,
        }
    }
    (end > 0).then(|| text_of(&tokens[..end]))
}

fn text_of(tokens: &[Token]) -> String {
    // The two signs of `=>` and `:=` are tokens of their own, and must stay together.
    let gap = |pair: &[Token]| if pair[0].end() == pair[1].start { "" } else { " " };
    let rest = tokens.windows(2).flat_map(|pair| [gap(pair), pair[1].text]);
    tokens.iter().take(1).map(|first| first.text).chain(rest).collect()
}

/// How many tokens the bracket that comes first takes to close.
fn bracketed_length(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.is("( [")) - i32::from(token.is(") ]"));
        depth == 0
    };
    tokens.iter().position(closes).map(|last| last + 1)
}

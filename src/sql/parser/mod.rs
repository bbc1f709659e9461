//! From text to tokens, and from tokens to sqlparser's syntax tree.
//!
//! Tokens are nested into a `tree`. `rewrite` then turns the forms that sqlparser lacks into ones
//! that it has, with a pass for each of `statements`, `clauses`, `pivot`, `sample`, `stars`,
//! `lambda` and DuckDB's `friendly` shorthands, after one for `copy`. Where no standard form means
//! the same, `markers` tell the binder what was written. sqlparser reads the result in our
//! `dialect` and with our `keywords`, and `syntax_error` words its complaints.

mod clauses;
mod copy;
mod dialect;
mod friendly;
mod keywords;
mod lambda;
mod markers;
mod pivot;
mod rewrite;
mod sample;
mod stars;
mod statements;
mod syntax_error;
mod tree;

use sqlparser::ast;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer};

pub(super) use self::copy::COPY_MARK;
use self::dialect::Sipql;
pub(crate) use self::lambda::lambda_kind;
pub(super) use self::markers::{
    ASOF_MARK, DESCRIBE_MARK, EXCLUSION_MARKS, IF_NEW_MARK, PERCENT_MARK, POSITIONAL_MARK,
    QUALIFIER_MARK, SAMPLE_MARK, SUMMARIZE_MARK, TABLE_MACRO_MARK, TABLES_MARK, VARIABLE_MARK,
    is_mark, is_marked, is_nothing,
};
pub(super) use self::rewrite::READ_FILE;
pub(super) use self::tree::{MAX_NESTING, too_deep};
use crate::pipeline::cancel;
use crate::{Error, Result, Span};

/// The parser descends a few times for each level of nesting that a person would count.
const PARSER_DEPTH: usize = 4 * MAX_NESTING + 16;

/// `None` for the empty span of something that was not written.
pub(super) fn span_of(span: tokenizer::Span) -> Option<Span> {
    let tokenizer::Span { start, end } = span;
    // A span of several lines is shown to the end of its first.
    let length = if end.line == start.line {
        end.column.saturating_sub(start.column)
    } else {
        u32::MAX.into()
    };
    (start.line > 0).then_some(Span {
        line: start.line as usize,
        column: start.column as usize,
        length: length as usize,
    })
}

/// The tokens of `text`, which stands at `origin`, up to the first that is malformed.
pub(super) fn tokenize(text: &str, origin: Location) -> (Vec<TokenWithSpan>, Result<()>) {
    let shift = |Location { line, column }: Location| match line {
        0 | 1 => Location::new(origin.line, origin.column + column.saturating_sub(1)),
        _ => Location::new(origin.line + line - 1, column),
    };
    let mut tokens = Vec::new();
    let counted = |token| {
        cancel::spend(1);
        token
    };
    let mut tokenizer = Tokenizer::new(&Sipql, text);
    let outcome = tokenizer.tokenize_with_location_into_buf_with_mapper(&mut tokens, counted);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    for token in &mut tokens {
        token.span = shift(token.span.start).span_to(shift(token.span.end));
    }
    let error = |error: tokenizer::TokenizerError| {
        let at = shift(error.location);
        Error::syntax(syntax_error::plain(&error.message)).at(span_of(at.span_to(at)))
    };
    (tokens, outcome.map_err(error))
}

pub(super) fn parse_statement(tokens: Vec<TokenWithSpan>) -> Result<ast::Statement> {
    parse(rewritten(tokens)?, |parser| parser.parse_statement())
}

/// The statement that defined a view or a macro.
pub(super) fn parse_stored(text: &str) -> Result<ast::Statement> {
    parse_text(text, |parser| parser.parse_statement())
}

pub(super) fn parse_expr(text: &str) -> Result<ast::Expr> {
    parse_text(text, |parser| parser.parse_expr())
}

pub(super) fn parse_type(text: &str) -> Result<ast::DataType> {
    parse_text(text, |parser| parser.parse_data_type())
}

/// For text that is not that of the statement being run, so nothing in the result has a place.
fn parse_text<T>(text: &str, read: fn(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let (tokens, outcome) = tokenize(text, Location::new(1, 1));
    let tokens = outcome.and_then(|()| rewritten(tokens)).map_err(Error::unplaced)?;
    parse(tokens.into_iter().map(|token| TokenWithSpan::wrap(token.token)).collect(), read)
}

fn rewritten(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let trees = tree::nest(tokens)?;
    let trees = copy::rewrite(trees)?;
    let trees = rewrite::rewrite(trees)?;
    Ok(tree::flatten(trees))
}

fn parse<T>(
    tokens: Vec<TokenWithSpan>,
    read: fn(&mut Parser) -> Result<T, ParserError>,
) -> Result<T> {
    let mut parser =
        Parser::new(&Sipql).with_recursion_limit(PARSER_DEPTH).with_tokens_with_locations(tokens);
    let parsed = read(&mut parser).and_then(|parsed| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(parsed),
        next => parser.expected_ref("the end of the statement", next),
    });
    parsed.map_err(|error| syntax_error::explain(error, &parser.into_tokens()))
}

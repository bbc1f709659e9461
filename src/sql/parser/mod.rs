//! From text to tokens, and from tokens to sqlparser's syntax tree.
//!
//! Tokens are nested into a `tree`. `rewrite` then turns the forms that sqlparser lacks into ones
//! that it has, with a pass for each of `statements`, `pragmas`, `clauses`, `pivot`, `sample`,
//! `stars`, `lambda`, `type_names` and DuckDB's `friendly` shorthands, after one for `copy`. Where
//! no standard form means the same, `markers` tell the binder what was written. sqlparser reads the
//! result in our `dialect` and with our `keywords`, and `syntax_error` words its complaints.
//!
//! A `change` to rows, most forms of `definition`, `macros`, a `secret`, a `prepared` statement and
//! the `control` of a session have small trees of their own. They are read by their `words`, and
//! sqlparser reads their expressions and queries.

pub(super) mod change;
mod clauses;
mod control;
mod copy;
pub(super) mod definition;
mod dialect;
mod friendly;
mod keywords;
mod lambda;
pub(super) mod macros;
mod markers;
mod pivot;
mod pragmas;
pub(super) mod prepared;
mod rewrite;
mod sample;
mod secret;
mod stars;
mod statements;
mod syntax_error;
mod tree;
mod type_names;
mod words;

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer};

use self::change::Change;
pub(super) use self::control::Attach;
pub(crate) use self::control::{Control, TransactionMode};
pub(super) use self::copy::COPY_MARK;
use self::definition::Definition;
use self::dialect::Sipql;
pub(crate) use self::lambda::lambda_kind;
use self::macros::CreateMacro;
pub(super) use self::markers::{
    ALL_TABLES_MARK, ANY_TYPE_MARK, ASOF_MARK, DATABASES_MARK, DESCRIBE_MARK, EXCLUSION_MARKS,
    KEY_MARK, PERCENT_MARK, POSITIONAL_MARK, QUALIFIER_MARK, SAMPLE_MARK, SUMMARIZE_MARK,
    TABLES_MARK, VARIABLE_MARK, is_mark, is_marked, is_nothing,
};
use self::prepared::Prepared;
pub(super) use self::rewrite::READ_FILE;
pub(crate) use self::secret::SecretChange;
pub(super) use self::secret::SecretSyntax;
use self::tree::Tree;
pub(super) use self::tree::{MAX_NESTING, too_deep};
use self::words::{Parsed, Words};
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
    let mut question_marks = 0;
    for token in &mut tokens {
        token.span = shift(token.span.start).span_to(shift(token.span.end));
        // The first `?` is `$1`, and so is `?1`.
        if let Token::Placeholder(written) = &mut token.token
            && let Some(number) = written.strip_prefix('?')
        {
            question_marks += 1;
            *written =
                if number.is_empty() { format!("${question_marks}") } else { format!("${number}") };
        }
    }
    let error = |error: tokenizer::TokenizerError| {
        let at = shift(error.location);
        Error::syntax(syntax_error::plain(&error.message)).at(span_of(at.span_to(at)))
    };
    (tokens, outcome.map_err(error))
}

pub(super) enum Syntax {
    /// A query, or another statement that sqlparser reads.
    Standard(Box<ast::Statement>),
    Change(Box<Change>),
    ExplainChange {
        change: Box<Change>,
        analyzes: bool,
    },
    Definition(Definition),
    Control(Control),
    Attach(Box<Attach>),
    Secret(SecretSyntax),
    Use(ast::ObjectName),
    Macro(Box<CreateMacro>),
    Prepared(Prepared),
    /// INSTALL or LOAD of an extension.
    Load(ast::Ident),
    Reset(ast::Ident),
}

pub(super) fn parse_statement(mut tokens: Vec<TokenWithSpan>) -> Result<Syntax> {
    if let Some((name, body)) = prepared::split(&tokens) {
        let start = tokens[body].span.start;
        let body = tokens.split_off(body);
        if prepared::split(&body).is_some() {
            return Err(Error::syntax("a PREPARE cannot be prepared").at(span_of(body[0].span)));
        }
        parse_statement(body)?;
        return Ok(Syntax::Prepared(Prepared::Prepare { name, start }));
    }
    let trees = rewritten(tokens)?;
    let read = if change::is_change(&trees) { read_change } else { read_other };
    parse(tree::flatten(trees), read)
}

/// Whether `tokens` are meant as a query, even if they are no good one.
pub(super) fn is_query(tokens: Vec<TokenWithSpan>) -> bool {
    const STARTS: &str =
        "call desc describe explain from pivot select show summarize table unpivot values";
    let Some(first) = tokens.first().map(|first| Tree::Leaf(first.clone())) else { return true };
    if first.is_word("with") {
        return tree::nest(tokens).is_ok_and(|trees| !change::is_change(&trees));
    }
    *first.token() == Token::LParen || STARTS.split(' ').any(|word| first.is_word(word))
}

fn read_change(parser: &mut Parser) -> Parsed<Syntax> {
    let is_explained = parser.takes("EXPLAIN");
    let analyzes = is_explained && parser.takes("ANALYZE");
    let change = Box::new(change::parse(parser)?);
    Ok(if is_explained {
        Syntax::ExplainChange { change, analyzes }
    } else {
        Syntax::Change(change)
    })
}

fn read_other(parser: &mut Parser) -> Parsed<Syntax> {
    Ok(if let Some(change) = secret::parse(parser)? {
        Syntax::Secret(change)
    } else if let Some(definition) = definition::parse(parser)? {
        Syntax::Definition(definition)
    } else if let Some(control) = control::parse(parser)? {
        Syntax::Control(control)
    } else if let Some(create) = macros::parse(parser)? {
        Syntax::Macro(create.into())
    } else if let Some(prepared) = prepared::parse(parser)? {
        Syntax::Prepared(prepared)
    } else if let Some(extension) = control::extension(parser)? {
        Syntax::Load(extension)
    } else if parser.takes("RESET") {
        Syntax::Reset(control::setting_name(parser)?)
    } else if parser.takes("ATTACH") {
        Syntax::Attach(control::attach(parser)?.into())
    } else if parser.takes("USE") {
        Syntax::Use(parser.dotted_name()?)
    } else {
        Syntax::Standard(parser.parse_statement()?.into())
    })
}

pub(super) fn parse_query(text: &str) -> Result<Box<ast::Query>> {
    parse_text(text, |parser| parser.parse_query())
}

/// The parts of a name that is given as text, as that of a sequence is.
pub(super) fn parse_name(text: &str) -> Result<ast::ObjectName> {
    parse_text(text, |parser| parser.dotted_name())
}

/// The statement that PREPARE has kept.
pub(super) fn parse_prepared(text: &str) -> Result<Syntax> {
    let (tokens, _) = tokenize(text, Location::new(1, 1));
    let is_change = tree::nest(tokens).is_ok_and(|trees| change::is_change(&trees));
    parse_text(text, if is_change { read_change } else { read_other })
}

/// The statement that defined a macro.
pub(super) fn parse_macro(text: &str) -> Result<CreateMacro> {
    parse_text(text, macros::parse)?.ok_or_else(|| Error::internal("a macro has no definition"))
}

/// The statement that defined a view.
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
fn parse_text<T>(text: &str, read: fn(&mut Parser) -> Parsed<T>) -> Result<T> {
    let (tokens, outcome) = tokenize(text, Location::new(1, 1));
    let trees = outcome.and_then(|()| rewritten(tokens)).map_err(Error::unplaced)?;
    let tokens = tree::flatten(trees);
    parse(tokens.into_iter().map(|token| TokenWithSpan::wrap(token.token)).collect(), read)
}

fn rewritten(tokens: Vec<TokenWithSpan>) -> Result<Vec<Tree>> {
    let trees = tree::nest(tokens)?;
    let mut trees = copy::rewrite(trees)?;
    pragmas::rewrite(&mut trees)?;
    rewrite::rewrite(trees)
}

fn parse<T>(mut tokens: Vec<TokenWithSpan>, read: fn(&mut Parser) -> Parsed<T>) -> Result<T> {
    type_names::restore(&mut tokens);
    let mut parser =
        Parser::new(&Sipql).with_recursion_limit(PARSER_DEPTH).with_tokens_with_locations(tokens);
    let parsed = read(&mut parser).and_then(|parsed| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(parsed),
        next => parser.expected_ref("the end of the statement", next),
    });
    parsed.map_err(|error| syntax_error::explain(error, &parser.into_tokens()))
}

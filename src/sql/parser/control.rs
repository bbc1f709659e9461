//! The statements about the session itself: transactions, settings, and which databases it has.

use sqlparser::ast::{Expr, Ident};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::words::{Parsed, Words};

/// It names no table, so it is run as it was written.
#[derive(Clone)]
pub(crate) enum Control {
    Begin(TransactionMode),
    Commit,
    Rollback,
    Detach {
        name: String,
        if_exists: bool,
    },
    /// Of this database, or else of the one in use.
    Checkpoint(Option<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TransactionMode {
    /// It becomes the writer with its first change.
    Deferred,
    /// It becomes the writer at once.
    Immediate,
    ReadOnly,
}

pub(crate) struct Attach {
    pub path: Expr,
    pub alias: Option<Ident>,
    pub if_not_exists: bool,
    pub is_read_only: bool,
    pub is_sqlite: bool,
}

pub(super) fn parse(parser: &mut Parser) -> Parsed<Option<Control>> {
    let takes_any = |parser: &mut Parser, all: &[&str]| all.iter().any(|words| parser.takes(words));
    let noise = ["TRANSACTION", "WORK"];
    let control = if takes_any(parser, &["BEGIN", "START"]) {
        let is_immediate = parser.takes("IMMEDIATE");
        takes_any(parser, &noise);
        Control::Begin(match is_immediate {
            true => TransactionMode::Immediate,
            false if parser.takes("READ ONLY") => TransactionMode::ReadOnly,
            false => {
                parser.takes("READ WRITE");
                TransactionMode::Deferred
            }
        })
    } else if takes_any(parser, &["COMMIT", "END"]) {
        takes_any(parser, &noise);
        Control::Commit
    } else if takes_any(parser, &["ROLLBACK", "ABORT"]) {
        takes_any(parser, &noise);
        Control::Rollback
    } else if takes_any(parser, &["DETACH DATABASE", "DETACH"]) {
        let if_exists = parser.takes("IF EXISTS");
        Control::Detach { name: parser.parse_identifier()?.value, if_exists }
    } else if takes_any(parser, &["FORCE CHECKPOINT", "CHECKPOINT"]) {
        let has_name = parser.peek_token_ref().token != Token::EOF;
        let name = has_name.then(|| parser.parse_identifier()).transpose()?;
        Control::Checkpoint(name.map(|name| name.value))
    } else if parser.takes("VACUUM") {
        Control::Checkpoint(None)
    } else {
        return Ok(None);
    };
    Ok(Some(control))
}

/// The extension that an INSTALL or a LOAD names. It reads nothing of any other statement.
pub(super) fn extension(parser: &mut Parser) -> Parsed<Option<Ident>> {
    if !["INSTALL", "FORCE INSTALL", "LOAD"].iter().any(|words| parser.takes(words)) {
        return Ok(None);
    }
    let name = parser.parse_identifier()?;
    // Nothing is fetched, so the repository does not matter.
    parser.after("FROM", Parser::parse_identifier)?;
    Ok(Some(name))
}

/// What follows the word RESET.
pub(super) fn setting_name(parser: &mut Parser) -> Parsed<Ident> {
    _ = parser.takes("GLOBAL") || parser.takes("SESSION");
    match parser.takes("TIME ZONE") {
        true => Ok(Ident::new("timezone")),
        false => parser.parse_identifier(),
    }
}

/// What follows the word ATTACH.
pub(super) fn attach(parser: &mut Parser) -> Parsed<Attach> {
    parser.takes("DATABASE");
    let if_not_exists = parser.takes("IF NOT EXISTS");
    let path = Expr::Value(parser.parse_value()?);
    let alias = parser.after("AS", Parser::parse_identifier)?;
    let mut is_read_only = false;
    let mut is_sqlite = false;
    let mut has_more = parser.consume_token(&Token::LParen);
    while has_more {
        if parser.takes("READ_ONLY") {
            is_read_only = parser.takes("TRUE") || !parser.takes("FALSE");
        } else if parser.takes("TYPE") {
            let kind = parser.parse_identifier()?.value.to_ascii_lowercase();
            is_sqlite = matches!(kind.as_str(), "sqlite" | "sqlite3");
            if !is_sqlite {
                parser.prev_token();
                return parser.fail("sqlite");
            }
        } else if !parser.takes("READ_WRITE") {
            return parser.fail("READ_ONLY, READ_WRITE or TYPE");
        }
        has_more = parser.consume_token(&Token::Comma);
        if !has_more {
            parser.expect_token(&Token::RParen)?;
        }
    }
    Ok(Attach { path, alias, if_not_exists, is_read_only, is_sqlite })
}

//! PREPARE, EXECUTE and DEALLOCATE.

use sqlparser::ast::{FunctionArg, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::words::{Parsed, Words};

pub(crate) enum Prepared {
    /// The statement to keep is the text from `start` on.
    Prepare {
        name: String,
        start: Location,
    },
    Execute {
        name: Ident,
        args: Vec<FunctionArg>,
    },
    Deallocate(String),
}

/// The name after PREPARE, and where among `tokens` its statement starts.
pub(in crate::sql) fn split(tokens: &[TokenWithSpan]) -> Option<(String, usize)> {
    let [verb, name, word, _, ..] = tokens else { return None };
    match [&verb.token, &name.token, &word.token] {
        [Token::Word(verb), Token::Word(name), Token::Word(word)]
            if verb.keyword == Keyword::PREPARE && word.keyword == Keyword::AS =>
        {
            Some((name.value.clone(), 3))
        }
        _ => None,
    }
}

/// Reads nothing of any other statement.
pub(super) fn parse(parser: &mut Parser) -> Parsed<Option<Prepared>> {
    if parser.takes("PREPARE") {
        // It was not as `split` wants it.
        parser.parse_identifier()?;
        parser.needs("AS")?;
        return parser.fail("a statement");
    }
    if parser.takes("DEALLOCATE PREPARE") || parser.takes("DEALLOCATE") {
        return Ok(Some(Prepared::Deallocate(parser.parse_identifier()?.value)));
    }
    if !parser.takes("EXECUTE") {
        return Ok(None);
    }
    let name = parser.parse_identifier()?;
    let has_args = parser.consume_token(&Token::LParen);
    let args = if has_args { parser.parse_optional_args()? } else { Vec::new() };
    Ok(Some(Prepared::Execute { name, args }))
}

//! CREATE SECRET and DROP SECRET, as DuckDB writes them.

use sqlparser::ast::{Array, Expr, Ident};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::words::{Parsed, Words};

pub(crate) enum SecretChange<Options> {
    Create { name: Option<String>, options: Options, or_replace: bool, if_not_exists: bool },
    Drop { name: String, if_exists: bool },
}

pub(crate) type SecretSyntax = SecretChange<Vec<(Ident, Expr)>>;

pub(super) fn parse(parser: &mut Parser) -> Parsed<Option<SecretSyntax>> {
    for verb in ["CREATE", "CREATE OR REPLACE", "DROP"] {
        if parser.sees(&format!("{verb} PERSISTENT SECRET")) {
            let refusal = "sipql stores no secret: leave out PERSISTENT, or use the environment";
            return Err(ParserError::ParserError(refusal.to_owned()));
        }
        let forms = ["", " TEMP", " TEMPORARY"].map(|kind| format!("{verb}{kind} SECRET"));
        if !forms.iter().any(|words| parser.takes(words)) {
            continue;
        }
        if verb == "DROP" {
            let if_exists = parser.takes("IF EXISTS");
            let name = parser.parse_identifier()?.value;
            return Ok(Some(SecretChange::Drop { name, if_exists }));
        }
        // The parser's own complaint would quote what it found.
        let form = "a secret is written as CREATE SECRET name (TYPE s3, KEY_ID '…', SECRET '…')";
        let creation = creation(parser, verb != "CREATE");
        return creation.map(Some).map_err(|_| ParserError::ParserError(form.to_owned()));
    }
    Ok(None)
}

fn creation(parser: &mut Parser, or_replace: bool) -> Parsed<SecretSyntax> {
    let if_not_exists = parser.takes("IF NOT EXISTS");
    let has_a_name = parser.peek_token_ref().token != Token::LParen;
    let name = has_a_name.then(|| parser.parse_identifier()).transpose()?.map(|name| name.value);
    parser.expect_token(&Token::LParen)?;
    let options = parser.parse_comma_separated(|parser| {
        let name = parser.parse_identifier()?;
        let value = match parser.parse_expr()? {
            Expr::Tuple(elem) => Expr::Array(Array { elem, named: false }),
            other => other,
        };
        Ok((name, value))
    })?;
    parser.expect_token(&Token::RParen)?;
    parser.expect_token(&Token::EOF)?;
    Ok(SecretChange::Create { name, options, or_replace, if_not_exists })
}

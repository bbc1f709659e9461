//! CREATE MACRO, with its typed parameters and its several forms.

use std::fmt;

use sqlparser::ast::{DataType, Expr, Ident, Query};
use sqlparser::keywords::Keyword::{AS, CREATE, FUNCTION, MACRO, TABLE};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::{Creation, creation_of};
use super::tree::{RewriteQuery, Tree, position, starts_with};
use super::words::{Parsed, Words};
use crate::Result;

pub(crate) struct CreateMacro {
    pub creation: Creation,
    /// At least one.
    pub forms: Vec<Form>,
}

pub(crate) struct Form {
    pub parameters: Vec<Parameter>,
    pub body: Body,
}

pub(crate) struct Parameter {
    pub name: Ident,
    pub ty: Option<DataType>,
    pub default: Option<Expr>,
}

pub(crate) enum Body {
    Value(Box<Expr>),
    Table(Box<Query>),
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)?;
        self.ty.iter().try_for_each(|ty| write!(f, " {ty}"))?;
        self.default.iter().try_for_each(|value| write!(f, " := {value}"))
    }
}

/// Puts each query of a table macro with several in brackets, so that it is rewritten by itself.
pub(super) fn bracket_queries(trees: &mut Vec<Tree>, rewrite_query: RewriteQuery) -> Result<()> {
    let head = &trees[..position(trees, &[AS]).unwrap_or(0)];
    if !starts_with(head, &[CREATE]) || position(head, &[MACRO, FUNCTION]).is_none() {
        return Ok(());
    }
    let openings = (0..trees.len()).filter(|&at| starts_with(&trees[at..], &[AS, TABLE]));
    let openings = Vec::from_iter(openings);
    let mut end = trees.len();
    for &at in openings.iter().rev().filter(|_| openings.len() > 1) {
        let span = trees[at].span();
        let query = trees.drain(at + 2..end.max(at + 2)).collect();
        trees.insert(at + 2, Tree::parenthesized(rewrite_query(query)?, span));
        // A comma and the parameters come before it.
        end = at.saturating_sub(2);
    }
    Ok(())
}

/// Reads nothing of any other statement.
pub(super) fn parse(parser: &mut Parser) -> Parsed<Option<CreateMacro>> {
    for kind in ["MACRO", "FUNCTION"] {
        if let Some(creation) = creation_of(parser, kind)? {
            return Ok(Some(CreateMacro { creation, forms: parser.parse_comma_separated(form)? }));
        }
    }
    Ok(None)
}

fn form(parser: &mut Parser) -> Parsed<Form> {
    parser.expect_token(&Token::LParen)?;
    let parameters = parser.parse_comma_separated0(parameter, Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    parser.needs("AS")?;
    let body = match parser.takes("TABLE") {
        true => Body::Table(parser.parse_query()?),
        false => Body::Value(parser.parse_expr()?.into()),
    };
    Ok(Form { parameters, body })
}

fn parameter(parser: &mut Parser) -> Parsed<Parameter> {
    let name = parser.parse_identifier()?;
    let has_a_type = matches!(parser.peek_token_ref().token, Token::Word(_));
    let ty = has_a_type.then(|| parser.parse_data_type()).transpose()?;
    let has_a_default =
        parser.consume_token(&Token::Assignment) || parser.consume_token(&Token::RArrow);
    let default = has_a_default.then(|| parser.parse_expr()).transpose()?;
    Ok(Parameter { name, ty, default })
}

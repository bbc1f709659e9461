//! INSERT, UPDATE, DELETE, TRUNCATE and MERGE, in DuckDB's grammar. sqlparser lacks some of their
//! forms and has many of other dialects, so it reads only their parts.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    Assignment, Expr, Ident, ObjectName, Query, SelectItem, TableWithJoins, With,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::Token;

use super::tree::Tree;
use super::words::{Parsed, Words};

pub(crate) struct Change {
    pub with: Option<With>,
    pub table: ObjectName,
    pub alias: Option<Ident>,
    pub kind: ChangeKind,
    pub returning: Vec<SelectItem>,
}

pub(crate) enum ChangeKind {
    Insert(Insert),
    Update(Vec<Assignment>, Choice),
    /// TRUNCATE is a DELETE of every row.
    Delete(Choice),
    Merge(Box<Merge>),
}

/// Which rows an UPDATE or a DELETE is of.
#[derive(Default)]
pub(crate) struct Choice {
    /// Its FROM or USING.
    pub others: Vec<TableWithJoins>,
    pub condition: Option<Expr>,
}

pub(crate) struct Insert {
    pub columns: Vec<Ident>,
    pub is_by_name: bool,
    /// `None` for DEFAULT VALUES.
    pub source: Option<Box<Query>>,
    pub on_conflict: Option<OnConflict>,
}

pub(crate) struct OnConflict {
    /// The columns of a key, if they are given.
    pub key: Vec<Ident>,
    pub resolution: Resolution,
    pub condition: Option<Expr>,
}

pub(crate) enum Resolution {
    Ignore,
    /// Updates the columns that the INSERT gives.
    Replace,
    Update(Vec<Assignment>),
}

pub(crate) struct Merge {
    pub source: TableWithJoins,
    pub matching: Matching,
    pub clauses: Vec<MergeClause>,
}

pub(crate) enum Matching {
    On(Box<Expr>),
    Using(Vec<Ident>),
}

pub(crate) struct MergeClause {
    pub case: MergeCase,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MergeCase {
    Matched,
    OnlyInSource,
    OnlyInTarget,
}

pub(crate) enum MergeAction {
    Update(Vec<Assignment>),
    /// Every column, from those of the source.
    UpdateAll {
        is_by_name: bool,
    },
    /// With no values, it is DEFAULT VALUES.
    Insert {
        columns: Vec<Ident>,
        values: Vec<Expr>,
    },
    InsertAll {
        is_by_name: bool,
    },
    Delete,
    Nothing,
    Fail(Option<Box<Expr>>),
}

/// The word that tells what a statement is: its first, after any EXPLAIN and WITH.
pub(super) fn verb(trees: &[Tree]) -> Keyword {
    use Keyword::*;
    let is_prefix = |tree: &&Tree| matches!(tree.keyword(), EXPLAIN | ANALYZE);
    let trees = &trees[trees.iter().take_while(is_prefix).count()..];
    let follows_a_query = |pair: &&[Tree]| {
        *pair[0].token() == Token::LParen && !pair[1].is_comma() && pair[1].keyword() != AS
    };
    match trees.first().map_or(NoKeyword, Tree::keyword) {
        WITH => trees.windows(2).find(follows_a_query).map_or(WITH, |pair| pair[1].keyword()),
        first => first,
    }
}

pub(super) fn is_change(trees: &[Tree]) -> bool {
    use Keyword::*;
    matches!(verb(trees), INSERT | UPDATE | DELETE | TRUNCATE | MERGE)
}

pub(super) fn parse(parser: &mut Parser) -> Parsed<Change> {
    let with = parser.after("WITH", with)?;
    let verb = parser.parse_identifier()?.value.to_ascii_uppercase();
    let mut resolution = None;
    match verb.as_str() {
        "INSERT" => {
            resolution = parser.after("OR", short_resolution)?;
            parser.needs("INTO")?;
        }
        "MERGE" => parser.needs("INTO")?,
        "DELETE" => parser.needs("FROM")?,
        "TRUNCATE" => _ = parser.takes("TABLE"),
        _ => {}
    }
    let table = parser.dotted_name()?;
    let alias = alias(parser, matches!(verb.as_str(), "UPDATE" | "DELETE" | "MERGE"))?;
    let kind = match verb.as_str() {
        "INSERT" => ChangeKind::Insert(insert(parser, resolution)?),
        "UPDATE" => ChangeKind::Update(assignments(parser)?, choice(parser, "FROM")?),
        "DELETE" => ChangeKind::Delete(choice(parser, "USING")?),
        "MERGE" => ChangeKind::Merge(merge(parser)?.into()),
        _ => ChangeKind::Delete(Choice::default()),
    };
    let returning = parser.after("RETURNING", Parser::parse_projection)?.unwrap_or_default();
    Ok(Change { with, table, alias, kind, returning })
}

fn with(parser: &mut Parser) -> Parsed<With> {
    let with_token = AttachedToken(parser.get_current_token().clone());
    let recursive = parser.takes("RECURSIVE");
    let cte_tables = parser.parse_comma_separated(Parser::parse_cte)?;
    Ok(With { with_token, recursive, cte_tables })
}

fn alias(parser: &mut Parser, may_be_bare: bool) -> Parsed<Option<Ident>> {
    let is_word = matches!(parser.peek_token_ref().token, Token::Word(_));
    let is_clause = ["SET", "USING", "WHERE", "RETURNING"].iter().any(|word| parser.sees(word));
    let has_alias = parser.takes("AS") || may_be_bare && is_word && !is_clause;
    has_alias.then(|| parser.parse_identifier()).transpose()
}

fn assignments(parser: &mut Parser) -> Parsed<Vec<Assignment>> {
    parser.needs("SET")?;
    parser.parse_comma_separated(Parser::parse_assignment)
}

fn choice(parser: &mut Parser, word_before_others: &str) -> Parsed<Choice> {
    let tables = |parser: &mut Parser| parser.parse_comma_separated(Parser::parse_table_and_joins);
    let others = parser.after(word_before_others, tables)?.unwrap_or_default();
    Ok(Choice { others, condition: parser.after("WHERE", Parser::parse_expr)? })
}

fn column_list(parser: &mut Parser) -> Parsed<Vec<Ident>> {
    parser.parse_parenthesized_column_list(IsOptional::Optional, false)
}

/// BY POSITION is the default.
fn is_by_name(parser: &mut Parser) -> bool {
    !parser.takes("BY POSITION") && parser.takes("BY NAME")
}

fn short_resolution(parser: &mut Parser) -> Parsed<Resolution> {
    if parser.takes("REPLACE") {
        Ok(Resolution::Replace)
    } else if parser.takes("IGNORE") {
        Ok(Resolution::Ignore)
    } else {
        parser.fail("REPLACE or IGNORE")
    }
}

fn insert(parser: &mut Parser, resolution: Option<Resolution>) -> Parsed<Insert> {
    let is_by_name = is_by_name(parser);
    let is_query_next = match &parser.peek_nth_token_ref(1).token {
        Token::Word(word) => {
            matches!(word.keyword, Keyword::SELECT | Keyword::WITH | Keyword::VALUES)
        }
        other => *other == Token::LParen,
    };
    let columns = if is_query_next { Vec::new() } else { column_list(parser)? };
    let source = (!parser.takes("DEFAULT VALUES")).then(|| parser.parse_query()).transpose()?;
    let on_conflict = match resolution {
        Some(resolution) => Some(OnConflict { key: Vec::new(), resolution, condition: None }),
        None => parser.after("ON CONFLICT", on_conflict)?,
    };
    Ok(Insert { columns, is_by_name, source, on_conflict })
}

fn on_conflict(parser: &mut Parser) -> Parsed<OnConflict> {
    let key = column_list(parser)?;
    parser.needs("DO")?;
    if parser.takes("NOTHING") {
        return Ok(OnConflict { key, resolution: Resolution::Ignore, condition: None });
    }
    parser.needs("UPDATE")?;
    let resolution = Resolution::Update(assignments(parser)?);
    Ok(OnConflict { key, resolution, condition: parser.after("WHERE", Parser::parse_expr)? })
}

fn merge(parser: &mut Parser) -> Parsed<Merge> {
    parser.needs("USING")?;
    let source = parser.parse_table_and_joins()?;
    let matching = if parser.takes("ON") {
        Matching::On(parser.parse_expr()?.into())
    } else if parser.takes("USING") {
        Matching::Using(parser.parse_parenthesized_column_list(IsOptional::Mandatory, false)?)
    } else {
        return parser.fail("ON or USING");
    };
    let mut clauses = vec![merge_clause(parser)?];
    while parser.sees("WHEN") {
        clauses.push(merge_clause(parser)?);
    }
    Ok(Merge { source, matching, clauses })
}

fn merge_clause(parser: &mut Parser) -> Parsed<MergeClause> {
    parser.needs("WHEN")?;
    let case = if parser.takes("MATCHED") {
        MergeCase::Matched
    } else if parser.takes("NOT MATCHED BY SOURCE") {
        MergeCase::OnlyInTarget
    } else {
        parser.needs("NOT MATCHED")?;
        parser.takes("BY TARGET");
        MergeCase::OnlyInSource
    };
    let condition = parser.after("AND", Parser::parse_expr)?;
    parser.needs("THEN")?;
    let has_target = case != MergeCase::OnlyInSource;
    let action = if has_target && parser.takes("UPDATE") {
        merge_update(parser)?
    } else if has_target && parser.takes("DELETE") {
        MergeAction::Delete
    } else if !has_target && parser.takes("INSERT") {
        merge_insert(parser)?
    } else if parser.takes("DO NOTHING") {
        MergeAction::Nothing
    } else if parser.takes("ERROR") {
        MergeAction::Fail(
            (!ends_a_clause(parser)).then(|| parser.parse_expr()).transpose()?.map(Box::new),
        )
    } else {
        let own = if has_target { "UPDATE, DELETE" } else { "INSERT" };
        return parser.fail(&format!("{own}, DO NOTHING or ERROR"));
    };
    Ok(MergeClause { case, condition, action })
}

fn ends_a_clause(parser: &Parser) -> bool {
    parser.sees("WHEN") || parser.sees("RETURNING") || parser.peek_token_ref().token == Token::EOF
}

fn merge_update(parser: &mut Parser) -> Parsed<MergeAction> {
    if !parser.sees("SET") {
        return Ok(MergeAction::UpdateAll { is_by_name: is_by_name(parser) });
    }
    if parser.peek_nth_token_ref(1).token == Token::Mul {
        parser.advance_token();
        parser.advance_token();
        return Ok(MergeAction::UpdateAll { is_by_name: false });
    }
    assignments(parser).map(MergeAction::Update)
}

fn merge_insert(parser: &mut Parser) -> Parsed<MergeAction> {
    if parser.takes("DEFAULT VALUES") {
        return Ok(MergeAction::Insert { columns: Vec::new(), values: Vec::new() });
    }
    let is_by_name = is_by_name(parser);
    if is_by_name || parser.consume_token(&Token::Mul) || ends_a_clause(parser) {
        return Ok(MergeAction::InsertAll { is_by_name });
    }
    let columns = column_list(parser)?;
    parser.needs("VALUES")?;
    parser.expect_token(&Token::LParen)?;
    let values = parser.parse_comma_separated(Parser::parse_expr)?;
    parser.expect_token(&Token::RParen)?;
    Ok(MergeAction::Insert { columns, values })
}

//! ALTER, DROP, COMMENT ON, REFRESH, and the CREATE of a schema, a sequence, a type or an index.

use std::fmt;

use sqlparser::ast::{ColumnDef, DataType, Expr, Ident, ObjectName, Query, TableConstraint};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::words::{Parsed, Words};

pub(crate) enum Definition {
    CreateSchema(Creation),
    CreateSequence(Creation, SequenceOptions),
    CreateType(Creation, Box<NewType>),
    CreateIndex(CreateIndex),
    Alter(Box<Alter>),
    Drop(Drop),
    Refresh(ObjectName),
    /// No text removes the comment.
    Comment {
        kind: Kind,
        name: ObjectName,
        text: Option<String>,
    },
}

/// A new name, and what to do if it is taken.
pub(crate) struct Creation {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub is_temporary: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Table,
    View,
    MaterializedView,
    Macro,
    TableMacro,
    Sequence,
    Type,
    Index,
    Schema,
    Column,
}

/// The first of each kind is its name in messages.
const KINDS: &[(&str, Kind)] = &[
    ("table", Kind::Table),
    ("view", Kind::View),
    ("materialized view", Kind::MaterializedView),
    ("macro table", Kind::TableMacro),
    ("macro", Kind::Macro),
    ("function", Kind::Macro),
    ("sequence", Kind::Sequence),
    ("type", Kind::Type),
    ("index", Kind::Index),
    ("schema", Kind::Schema),
    ("column", Kind::Column),
];

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KINDS.iter().find(|(_, kind)| kind == self) {
            Some((words, _)) if *self != Self::TableMacro => f.write_str(words),
            _ => f.write_str("table macro"),
        }
    }
}

#[derive(Default)]
pub(crate) struct SequenceOptions {
    pub start: Option<i64>,
    pub increment: Option<i64>,
    pub least: Option<i64>,
    pub greatest: Option<i64>,
    pub cycles: Option<bool>,
}

pub(crate) enum NewType {
    Written(DataType),
    /// An enum of the values that a query gives.
    Labels(Box<Query>),
}

pub(crate) struct CreateIndex {
    pub name: Ident,
    pub table: ObjectName,
    pub parts: Vec<Expr>,
    pub is_unique: bool,
    pub if_not_exists: bool,
}

pub(crate) struct Drop {
    pub kind: Kind,
    pub names: Vec<ObjectName>,
    pub if_exists: bool,
    pub cascades: bool,
}

pub(crate) struct Alter {
    /// A table, or a view that is renamed.
    pub kind: Kind,
    pub name: ObjectName,
    pub if_exists: bool,
    pub alteration: Alteration,
}

pub(crate) enum Alteration {
    Rename(Ident),
    AddColumn {
        column: ColumnDef,
        if_not_exists: bool,
    },
    DropColumn {
        name: Ident,
        if_exists: bool,
    },
    RenameColumn {
        name: Ident,
        to: Ident,
    },
    /// With no type, it has that of `using`.
    Retype {
        name: Ident,
        ty: Option<DataType>,
        collation: Option<ObjectName>,
        using: Option<Expr>,
    },
    SetDefault {
        name: Ident,
        value: Option<Expr>,
    },
    SetRequired {
        name: Ident,
        is_required: bool,
    },
    AddConstraint(TableConstraint),
    DropConstraint {
        name: Ident,
        if_exists: bool,
    },
}

/// Reads nothing of any other statement.
pub(super) fn parse(parser: &mut Parser) -> Parsed<Option<Definition>> {
    let sees_kind_after =
        |verb| KINDS.iter().any(|(kind, _)| parser.sees(&format!("{verb} {kind}")));
    Ok(Some(if parser.sees("DROP") && sees_kind_after("DROP") {
        Definition::Drop(drop_statement(parser)?)
    } else if ["ALTER TABLE", "ALTER VIEW", "ALTER MATERIALIZED VIEW"]
        .iter()
        .any(|it| parser.sees(it))
    {
        Definition::Alter(alter(parser)?.into())
    } else if parser.takes("REFRESH") {
        parser.needs("MATERIALIZED VIEW")?;
        // No refresh keeps a reader waiting, so PostgreSQL's word for that changes nothing.
        parser.takes("CONCURRENTLY");
        Definition::Refresh(parser.dotted_name()?)
    } else if parser.takes("COMMENT ON") {
        comment(parser)?
    } else if parser.sees("CREATE INDEX") || parser.sees("CREATE UNIQUE INDEX") {
        Definition::CreateIndex(create_index(parser)?)
    } else if let Some(creation) = creation_of(parser, "SCHEMA")? {
        Definition::CreateSchema(creation)
    } else if let Some(creation) = creation_of(parser, "SEQUENCE")? {
        Definition::CreateSequence(creation, sequence_options(parser)?)
    } else if let Some(creation) = creation_of(parser, "TYPE")? {
        Definition::CreateType(creation, new_type(parser)?.into())
    } else {
        return Ok(None);
    }))
}

fn kind(parser: &mut Parser) -> Parsed<Kind> {
    match KINDS.iter().find(|(words, _)| parser.takes(words)) {
        Some((_, kind)) => Ok(*kind),
        None => parser.fail("TABLE, COLUMN, VIEW, MACRO, SEQUENCE or INDEX"),
    }
}

/// `CREATE [OR REPLACE] [TEMP] kind [IF NOT EXISTS] name`
pub(super) fn creation_of(parser: &mut Parser, kind: &str) -> Parsed<Option<Creation>> {
    let start = parser.index();
    let is_create = parser.takes("CREATE");
    let or_replace = parser.takes("OR REPLACE");
    let is_temporary = parser.takes("TEMP") || parser.takes("TEMPORARY");
    if !is_create || !parser.takes(kind) {
        (start..parser.index()).for_each(|_| parser.prev_token());
        return Ok(None);
    }
    let if_not_exists = parser.takes("IF NOT EXISTS");
    Ok(Some(Creation { name: parser.dotted_name()?, or_replace, if_not_exists, is_temporary }))
}

fn new_type(parser: &mut Parser) -> Parsed<NewType> {
    parser.needs("AS")?;
    let has_a_label = matches!(parser.peek_nth_token_ref(2).token, Token::SingleQuotedString(_));
    if has_a_label || !parser.takes("ENUM") {
        return Ok(NewType::Written(parser.parse_data_type()?));
    }
    parser.expect_token(&Token::LParen)?;
    if parser.consume_token(&Token::RParen) {
        return Ok(NewType::Written(DataType::Enum(Vec::new(), None)));
    }
    let query = parser.parse_query()?;
    parser.expect_token(&Token::RParen)?;
    Ok(NewType::Labels(query))
}

fn sequence_options(parser: &mut Parser) -> Parsed<SequenceOptions> {
    let mut options = SequenceOptions::default();
    loop {
        let mut takes_any = |all: &[&str]| all.iter().any(|words| parser.takes(words));
        let option = if options.start.is_none() && takes_any(&["START WITH", "START"]) {
            &mut options.start
        } else if options.increment.is_none() && takes_any(&["INCREMENT BY", "INCREMENT"]) {
            &mut options.increment
        } else if options.least.is_none() && takes_any(&["MINVALUE"]) {
            &mut options.least
        } else if options.greatest.is_none() && takes_any(&["MAXVALUE"]) {
            &mut options.greatest
        } else if takes_any(&["NO MINVALUE", "NO MAXVALUE"]) {
            continue;
        } else if options.cycles.is_none() && (parser.sees("CYCLE") || parser.sees("NO CYCLE")) {
            options.cycles = Some(!parser.takes("NO"));
            parser.needs("CYCLE")?;
            continue;
        } else {
            return Ok(options);
        };
        *option = Some(integer(parser)?);
    }
}

fn integer(parser: &mut Parser) -> Parsed<i64> {
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let Token::Number(digits, _) = &parser.peek_token_ref().token else {
        return parser.fail("a number");
    };
    let Ok(number) = format!("{sign}{digits}").replace('_', "").parse() else {
        return parser.fail("a whole number of up to 64 bits");
    };
    parser.advance_token();
    Ok(number)
}

fn create_index(parser: &mut Parser) -> Parsed<CreateIndex> {
    parser.needs("CREATE")?;
    let is_unique = parser.takes("UNIQUE");
    parser.needs("INDEX")?;
    let if_not_exists = parser.takes("IF NOT EXISTS");
    let name = parser.parse_identifier()?;
    parser.needs("ON")?;
    let table = parser.dotted_name()?;
    parser.takes("USING ART");
    parser.expect_token(&Token::LParen)?;
    // No order is kept, so the direction of a part means nothing.
    let parts = parser.parse_comma_separated(|parser| Ok(parser.parse_order_by_expr()?.expr))?;
    parser.expect_token(&Token::RParen)?;
    Ok(CreateIndex { name, table, parts, is_unique, if_not_exists })
}

fn cascades(parser: &mut Parser) -> bool {
    !parser.takes("RESTRICT") && parser.takes("CASCADE")
}

fn drop_statement(parser: &mut Parser) -> Parsed<Drop> {
    parser.needs("DROP")?;
    let kind = kind(parser)?;
    let if_exists = parser.takes("IF EXISTS");
    let names = parser.parse_comma_separated(Words::dotted_name)?;
    Ok(Drop { kind, names, if_exists, cascades: cascades(parser) })
}

fn comment(parser: &mut Parser) -> Parsed<Definition> {
    let kind = kind(parser)?;
    let name = parser.dotted_name()?;
    parser.needs("IS")?;
    let text = match parser.peek_token().token {
        Token::SingleQuotedString(text) => Some(text),
        _ if parser.sees("NULL") => None,
        _ => return parser.fail("text in single quotes, or NULL"),
    };
    parser.advance_token();
    Ok(Definition::Comment { kind, name, text })
}

fn alter(parser: &mut Parser) -> Parsed<Alter> {
    parser.needs("ALTER")?;
    let kind = kind(parser)?;
    let if_exists = parser.takes("IF EXISTS");
    let name = parser.dotted_name()?;
    let alteration = if parser.takes("RENAME TO") {
        Alteration::Rename(parser.parse_identifier()?)
    } else if kind != Kind::Table {
        return parser.fail("RENAME TO");
    } else {
        table_alteration(parser)?
    };
    Ok(Alter { kind, name, if_exists, alteration })
}

fn table_alteration(parser: &mut Parser) -> Parsed<Alteration> {
    if parser.takes("ADD") {
        if let Some(constraint) = parser.parse_optional_table_constraint()? {
            return Ok(Alteration::AddConstraint(constraint));
        }
        parser.takes("COLUMN");
        let if_not_exists = parser.takes("IF NOT EXISTS");
        return Ok(Alteration::AddColumn { column: parser.parse_column_def()?, if_not_exists });
    }
    if parser.takes("DROP") {
        let is_constraint = !parser.takes("COLUMN") && parser.takes("CONSTRAINT");
        let if_exists = parser.takes("IF EXISTS");
        let name = parser.parse_identifier()?;
        parser.takes("RESTRICT");
        return Ok(match is_constraint {
            true => Alteration::DropConstraint { name, if_exists },
            false => Alteration::DropColumn { name, if_exists },
        });
    }
    let is_rename = parser.takes("RENAME");
    if !is_rename && !parser.takes("ALTER") {
        return parser.fail("ADD, DROP, RENAME or ALTER");
    }
    parser.takes("COLUMN");
    let name = parser.parse_identifier()?;
    if is_rename {
        parser.needs("TO")?;
        return Ok(Alteration::RenameColumn { name, to: parser.parse_identifier()? });
    }
    column_alteration(parser, name)
}

fn column_alteration(parser: &mut Parser, name: Ident) -> Parsed<Alteration> {
    Ok(if parser.takes("SET DEFAULT") {
        Alteration::SetDefault { name, value: Some(parser.parse_expr()?) }
    } else if parser.takes("DROP DEFAULT") {
        Alteration::SetDefault { name, value: None }
    } else if parser.takes("SET NOT NULL") {
        Alteration::SetRequired { name, is_required: true }
    } else if parser.takes("DROP NOT NULL") {
        Alteration::SetRequired { name, is_required: false }
    } else if ["SET DATA TYPE", "SET TYPE", "TYPE"].iter().any(|words| parser.takes(words)) {
        let ty = (!parser.sees("USING")).then(|| parser.parse_data_type()).transpose()?;
        let collation = parser.after("COLLATE", Words::dotted_name)?;
        Alteration::Retype {
            name,
            ty,
            collation,
            using: parser.after("USING", Parser::parse_expr)?,
        }
    } else {
        return parser.fail("TYPE, SET or DROP");
    })
}

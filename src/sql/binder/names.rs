//! The names of tables, views, macros and sequences: finding the one that is meant, and choosing
//! the place of a new one.

use std::sync::Arc;

use datafusion_common::TableReference;
use sqlparser::ast;

use super::{Binder, parts, place};
use crate::sql::objects::{Anchor, FullName, Named, Namespace, Object, SchemaName};
use crate::sql::parser::definition::{Creation, Kind};
use crate::{Error, Result};

/// The view, macro or table whose stored SQL is being bound. Its names are looked up beside it
/// first.
#[derive(Clone)]
pub(super) struct Home {
    pub name: FullName,
    pub anchor: Option<Arc<Anchor>>,
}

impl Home {
    pub fn of_table(name: &FullName) -> Self {
        Self { name: name.clone(), anchor: None }
    }
}

/// `None` for more than three parts.
pub(super) fn reference_of(path: &[&ast::Ident]) -> Option<TableReference> {
    Some(match path {
        [name] => TableReference::bare(&*name.value),
        [schema, name] => TableReference::partial(&*schema.value, &*name.value),
        [database, schema, name] => {
            TableReference::full(&*database.value, &*schema.value, &*name.value)
        }
        _ => return None,
    })
}

fn reference(written: &ast::ObjectName) -> Result<TableReference> {
    let too_long = || Error::name(format!("the name `{written}` has too many parts"));
    reference_of(&parts(written)?).ok_or_else(|| too_long().at(place(written)))
}

impl Kind {
    pub(super) fn namespace(self) -> Namespace {
        match self {
            Self::Macro | Self::TableMacro => Namespace::Macro,
            Self::Sequence => Namespace::Sequence,
            Self::Type => Namespace::Type,
            _ => Namespace::Relation,
        }
    }
}

/// Keeps a statement about a view from removing a table, and the reverse. A file passes for either.
pub(super) fn expect_kind(found: &Named, wanted: Kind) -> Result<()> {
    let own = match (&found.object, wanted) {
        (Object::Table(_), Kind::View | Kind::MaterializedView) => "table",
        (Object::View(view), Kind::MaterializedView) if !view.is_materialized => "view",
        (Object::View(_), Kind::Table) => "view",
        _ => return Ok(()),
    };
    let hint = format!("DROP {} removes it", own.to_ascii_uppercase());
    Err(Error::types(format!("`{}` is a {own}", found.name.table)).with_hint(hint))
}

impl<'a> Binder<'a> {
    /// A binder for the SQL that is stored at `home`, which sees nothing of this one's query.
    pub(super) fn at_home(&self, home: Home) -> Binder<'a> {
        Binder {
            home: Some(home),
            views: self.views.clone(),
            offers_filename: self.offers_filename,
            filename_has_rivals: self.filename_has_rivals.clone(),
            depth: self.depth + 1,
            expansions: self.expansions,
            unsettled: self.unsettled.clone(),
            sequences: self.sequences.clone(),
            ..Binder::new(self.context, self.environment)
        }
    }

    pub(super) fn find(&self, namespace: Namespace, name: &TableReference) -> Option<Named> {
        let home = self.home.as_ref().map(|home| &home.name);
        self.context.names.find(namespace, name, home)
    }

    /// `None` if there is none, and that `may_be_missing`.
    pub(super) fn existing(
        &self,
        kind: Kind,
        written: &ast::ObjectName,
        may_be_missing: bool,
    ) -> Result<Option<Named>> {
        match self.find(kind.namespace(), &reference(written)?) {
            None if !may_be_missing => Err(self.unknown(kind, written)),
            found => Ok(found),
        }
    }

    pub(super) fn required(&self, kind: Kind, written: &ast::ObjectName) -> Result<Named> {
        self.existing(kind, written, true)?.ok_or_else(|| self.unknown(kind, written))
    }

    pub(super) fn unknown(&self, kind: Kind, written: &ast::ObjectName) -> Error {
        let path = parts(written).unwrap_or_default();
        let name = Vec::from_iter(path.iter().map(|part| &*part.value)).join(".");
        let error = match kind {
            Kind::Table | Kind::View => self.unknown_relation(&name),
            _ => Error::name(format!("no {kind} named `{name}`")),
        };
        error.at(place(written))
    }

    /// The name that a CREATE gives, or `None` if it is taken and nothing is to be done.
    pub(super) fn new_name(&self, kind: Kind, creation: &Creation) -> Result<Option<FullName>> {
        creation.check()?;
        let names = self.context.names;
        let name = names.place(&reference(&creation.name)?, creation.is_temporary);
        let name = name.map_err(|error| error.at(place(&creation.name)))?;
        match names.find(kind.namespace(), &name.clone().into(), None) {
            None => Ok(Some(name)),
            Some(_) if creation.if_not_exists => Ok(None),
            Some(taken) if creation.or_replace => expect_kind(&taken, kind).map(|()| Some(name)),
            Some(_) => Err(already_named(kind.namespace(), &name.table)
                .with_hint("use CREATE OR REPLACE, or DROP it first".to_owned())),
        }
    }

    /// `database.schema`, or a schema of the database in use. It need not exist.
    pub(super) fn schema_name(&self, written: &ast::ObjectName) -> Result<SchemaName> {
        let (database, schema) = match parts(written)?[..] {
            [schema] => (self.context.names.current_schema().database, schema),
            [database, schema] => (database.value.as_str().into(), schema),
            _ => return Err(Error::name(format!("`{written}` is no name of a schema"))),
        };
        let schemas = self.context.names.schemas();
        let own = schemas.iter().find(|known| known.database.eq_ignore_ascii_case(&database));
        let own = own.ok_or_else(|| Error::name(format!("no database named `{database}`")))?;
        Ok(SchemaName { database: own.database.clone(), schema: schema.value.as_str().into() })
    }

    /// With its name as it was first written.
    pub(super) fn existing_schema(&self, name: &SchemaName) -> Option<SchemaName> {
        let member = name.member("");
        self.context.names.schemas().into_iter().find(|known| known.has(&member))
    }
}

impl Creation {
    pub(super) fn check(&self) -> Result<()> {
        if self.or_replace && self.if_not_exists {
            return Err(Error::syntax("give OR REPLACE or IF NOT EXISTS, not both"));
        }
        Ok(())
    }
}

pub(super) fn already_named(kind: impl std::fmt::Display, name: &str) -> Error {
    let kind = kind.to_string();
    let article = if kind.starts_with('i') { "an" } else { "a" };
    Error::name(format!("there is already {article} {kind} named `{name}`"))
}

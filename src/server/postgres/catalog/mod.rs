//! `pg_catalog` and `information_schema`, from which PostgreSQL's tools learn the tables.
//!
//! They are views in a session of their own, so no other client sees them. `catalog.sql` defines
//! them over a few tables that ask the `served` session each time that they are read. A query that
//! reads nothing else goes to that session, once `translate` has put it into our dialect.

mod served;
mod translate;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use parking_lot::Mutex;
use sipql::extend::ScalarFunction;
use sipql::{Policy, Result, Session};

use super::settings::Settings;
use super::types::{NO_MODIFIER, PgType, SCALARS};
use crate::lexer::{RESERVED, as_name, as_text, tokens};

const DEFINITIONS: &str = include_str!("catalog.sql");

/// PostgreSQL keeps the lower ones for what it is born with.
const FIRST_OID: i64 = 16_384;

/// A query with none of these words, and none that starts with `pg_`, is not parsed here at all.
const TELLING_WORDS: &str = "information_schema version current_catalog current_database current_role \
    current_schema current_schemas current_setting current_user session_user user regclass regtype set_config to_regclass to_regtype";

pub struct Catalog {
    pub served: Session,
    /// What clients call the schema `main`: `public`, unless the database has one of that name.
    pub default_schema: &'static str,
    pub time_zone: String,
    /// It is made when it is first asked.
    views: OnceLock<Result<Views>>,
}

struct Views {
    session: Session,
    names: HashSet<String>,
}

impl Catalog {
    pub fn of(served: Session) -> Result<Self> {
        let texts = |sql| served.query::<String>(sql).collect();
        let schemas = texts("SELECT lower(schema_name) FROM information_schema.schemata")?;
        let default_schema =
            if schemas.iter().any(|it| it == "public") { "main" } else { "public" };
        let time_zone = texts("SELECT current_setting('TimeZone')")?.concat();
        Ok(Self { served, default_schema, time_zone, views: OnceLock::new() })
    }

    /// The session that answers `sql`, and what to ask it, if `sql` is a query of the catalog.
    pub fn translated(&self, sql: &str, settings: &Settings) -> Result<Option<(&Session, String)>> {
        let is_telling = |name: String| {
            let name = name.to_ascii_lowercase();
            name.starts_with("pg_") || TELLING_WORDS.split_whitespace().any(|word| word == name)
        };
        if !tokens(sql).filter_map(|token| token.name()).any(is_telling) {
            return Ok(None);
        }
        let views = self.views.get_or_init(|| self.make_views()).as_ref().map_err(Clone::clone)?;
        let translated = translate::translate(sql, &views.names, settings, self.default_schema);
        Ok(translated.map(|sql| (&views.session, sql)))
    }

    fn make_views(&self) -> Result<Views> {
        let session =
            Session::builder().threads(1).memory_limit(self.served.memory_limit()).build();
        served::register(&session, &self.served, self.default_schema)?;
        register_functions(&session)?;
        session.execute(&scalar_types())?;
        let definitions = DEFINITIONS.replace("{default_schema}", self.default_schema);
        session.execute(&definitions.replace("{reserved_words}", RESERVED))?;
        let names = session.query::<String>("SHOW TABLES").collect()?.into_iter().collect();
        Ok(Views { session: session.restricted(Policy::no_files()), names })
    }
}

fn register_functions(session: &Session) -> Result<()> {
    // A name keeps its number for as long as the server runs, since tools ask in several steps.
    let oids = Mutex::new(HashMap::<String, i64>::new());
    let oid_of = move |name: String| {
        let mut oids = oids.lock();
        let next = FIRST_OID + oids.len() as i64;
        Ok(*oids.entry(name).or_insert(next))
    };
    let format_type = |(oid, modifier): (u32, Option<i32>)| {
        let modifier = modifier.unwrap_or(NO_MODIFIER);
        Ok(PgType::with_oid(oid).map(|ty| PgType { modifier, ..ty }.sql_name()))
    };
    let carrier_oid = |own: String| Ok(i64::from(PgType::carrying(&own).oid()));
    let carrier_modifier = |own: String| Ok(PgType::carrying(&own).modifier);
    session.register_scalar("format_values", ScalarFunction::of_rows(format_values)?)?;
    session.register_scalar("oid_of", ScalarFunction::of_rows(oid_of)?)?;
    session.register_scalar("type_with_modifier", ScalarFunction::of_rows(format_type)?)?;
    session.register_scalar("carrier_oid", ScalarFunction::of_rows(carrier_oid)?)?;
    session.register_scalar("carrier_modifier", ScalarFunction::of_rows(carrier_modifier)?)
}

/// PostgreSQL's `format`, in which `%s` is a value, `%I` a name and `%L` a literal.
fn format_values(
    (template, values): (String, Vec<Option<String>>),
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let mut values = values.into_iter();
    let mut value = || values.next().ok_or("`format` has too few arguments");
    let mut text = String::new();
    let mut characters = template.chars();
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()) {
            None | Some(Some('%')) => text.push(character),
            Some(Some('s')) => text += &value()?.unwrap_or_default(),
            Some(Some('I')) => text += &as_name(&value()?.unwrap_or_default()),
            Some(Some('L')) => text += &value()?.map_or("NULL".to_owned(), |it| as_text(&it)),
            Some(_) => return Err("`format` takes only %s, %I and %L here".into()),
        }
    }
    Ok(text)
}

/// The statement that makes a table of [`SCALARS`].
fn scalar_types() -> String {
    let rows = SCALARS.iter().map(|it| {
        format!(
            "({}, {}, '{}', {}, {})",
            it.oid,
            it.array_oid,
            it.name,
            as_text(it.sql_name),
            it.size
        )
    });
    let rows = Vec::from_iter(rows).join(", ");
    format!(
        "CREATE TABLE scalar_types AS FROM (VALUES {rows}) t(oid, array_oid, name, sql_name, size)"
    )
}

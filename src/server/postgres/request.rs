//! A query on its job's thread: planned with its connection's settings, and then described or run.

use std::collections::HashMap;
use std::sync::Arc;

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;
use sipql::{Error, ErrorKind, Session};

use super::Postgres;
use super::command::Sql;
use super::decode::{Argument, typed_null};
use super::settings::Settings;
use super::types::PgType;
use crate::lexer::{Token, tokens};
use crate::server::feed::{Feeder, Notes};
use crate::server::problem::Problem;

/// A row's count of columns has 16 bits.
const MOST_COLUMNS: usize = i16::MAX as usize;

pub struct Request {
    pub sql: Sql,
    pub settings: Settings,
    pub postgres: Arc<Postgres>,
}

pub enum Piece {
    Start(SchemaRef),
    Rows(RecordBatch),
}

/// What a statement takes and gives, as far as the samples of its files tell.
pub struct Description {
    pub parameters: Vec<PgType>,
    pub schema: SchemaRef,
}

impl Request {
    /// Calls `work` with the session that is to answer, and the SQL as that takes it.
    fn answer<T>(
        &self,
        served: &Session,
        work: impl FnOnce(Session, &str) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let catalog = &self.postgres.catalog;
        match catalog.translated(&self.sql.text, &self.settings)? {
            Some((session, sql)) => {
                let outcome = work(self.settings.applied_to(&session)?, &sql);
                // The place of an error is one in text that the client has never seen.
                outcome.map_err(|problem| Problem { line: None, column: None, ..problem })
            }
            None => {
                work(self.settings.applied_to(served)?, &catalog.with_own_schemas(&self.sql.text))
            }
        }
    }

    /// `declared` has the type of each parameter that the client has given one.
    pub fn describe(
        &self,
        served: &Session,
        declared: &[Option<PgType>],
    ) -> Result<Description, Problem> {
        self.answer(served, |mut session, sql| {
            let inferred = if declared.contains(&None) {
                inferred_types(&session, sql)?
            } else {
                HashMap::new()
            };
            let mut parameters = Vec::new();
            for (number, declared) in numbers().zip(declared) {
                let ty = declared.or(inferred.get(&number).copied());
                let ty = ty.unwrap_or(PgType::carrying("VARCHAR"));
                session = session.with_parameter(&number, typed_null(ty)?);
                parameters.push(ty);
            }
            Ok(Description { parameters, schema: checked(session.sql(sql)?.schema())? })
        })
    }

    /// If it `keeps_guesses`, a file's types stay as [`describe`](Self::describe) found them.
    pub fn run(
        &self,
        served: &Session,
        arguments: &[Argument],
        keeps_guesses: bool,
        feeder: &Feeder<Piece>,
    ) -> Result<Notes, Problem> {
        self.answer(served, |mut session, sql| {
            let arrays = array_parameters(sql);
            let needs_types = arguments.iter().any(Argument::needs_its_type);
            let inferred =
                if needs_types { inferred_types(&session, sql)? } else { HashMap::new() };
            for (number, argument) in numbers().zip(arguments) {
                let inferred = inferred.get(&number).copied().filter(|_| argument.needs_its_type());
                let argument = Argument { ty: argument.ty.or(inferred), ..argument.clone() };
                let wants_array = arrays.contains(&number.as_str());
                session = session.with_parameter(&number, argument.value(wants_array)?);
            }
            let query = session.sql(sql)?;
            if keeps_guesses {
                query.schema();
            }
            let is_continuous = query.is_continuous();
            if is_continuous {
                feeder.supervision.take_a_lasting_slot()?;
            }
            let mut batches = query.run();
            feeder.send(Piece::Start(checked(batches.schema()?)?))?;
            if is_continuous {
                feeder.supervision.lift_time_limit();
            }
            for batch in &mut batches {
                feeder.send(Piece::Rows(batch?))?;
            }
            Ok(batches.notes())
        })
    }
}

/// The names of the parameters.
fn numbers() -> impl Iterator<Item = String> {
    (1..).map(|number: usize| number.to_string())
}

/// The type that the place of each parameter asks for.
fn inferred_types(session: &Session, sql: &str) -> sipql::Result<HashMap<String, PgType>> {
    let parameters = session.plan(sql)?.parameters();
    Ok(parameters
        .fields()
        .iter()
        .map(|field| (field.name().clone(), PgType::of_field(field)))
        .collect())
}

fn checked(schema: SchemaRef) -> sipql::Result<SchemaRef> {
    let too_wide = || Error::new(ErrorKind::Limit, "a result can have at most 32,767 columns here");
    (schema.fields().len() <= MOST_COLUMNS).then_some(schema).ok_or_else(too_wide)
}

/// The numbers of those in `ANY($1)`, `unnest($1)` and `$1::INT[]`. Drivers give such arrays no type.
fn array_parameters(sql: &str) -> Vec<&str> {
    if !sql.contains('$') {
        return Vec::new();
    }
    let all = Vec::from_iter(tokens(sql));
    let is_an_array = |place: usize| {
        let has = |tokens: &[Token], pattern: &[&str]| {
            tokens.len() >= pattern.len()
                && tokens.iter().zip(pattern).all(|(token, any_of)| token.is(any_of))
        };
        has(&all[place.saturating_sub(2)..place], &["ANY ALL SOME UNNEST", "("])
            || has(&all[place + 1..], &[":", ":"])
                && all.get(place + 4).is_some_and(|it| it.is("["))
    };
    let arrays = all.iter().enumerate().filter(|(place, _)| is_an_array(*place));
    arrays.filter_map(|(_, token)| token.text.strip_prefix('$')).collect()
}

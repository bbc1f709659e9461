//! A query on its job's thread: planned with its connection's settings, and then described or run.

use std::collections::HashMap;
use std::sync::Arc;

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::{FieldRef, SchemaRef};
use sipql::{Error, ErrorKind, Session};

use super::Postgres;
use super::command::Sql;
use super::decode::{Argument, typed_null};
use super::dialect::{Adapted, ArrayParameters, adapt};
use super::settings::Settings;
use super::types::PgType;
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
        let (session, Adapted { sql, keeps_places }) =
            match catalog.translated(&self.sql.text, &self.settings)? {
                Some((views, sql)) => (views, Adapted { sql, keeps_places: false }),
                None => (served, adapt(&self.sql.text, &self.settings, catalog.default_schema)),
            };
        work(self.settings.applied_to(session)?, &sql).map_err(|problem| match keeps_places {
            true => problem,
            false => Problem { line: None, column: None, ..problem },
        })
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
            let arrays = ArrayParameters::of(sql);
            let needs_types = arguments.iter().any(Argument::needs_its_type);
            let inferred =
                if needs_types { inferred_types(&session, sql)? } else { HashMap::new() };
            for (number, argument) in numbers().zip(arguments) {
                let inferred = inferred.get(&number).copied().filter(|_| argument.needs_its_type());
                let argument = Argument { ty: argument.ty.or(inferred), ..argument.clone() };
                let wants_array = arrays.contains(&number);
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
    let arrays = ArrayParameters::of(sql);
    let parameters = session.plan(&arrays.as_elements())?.parameters();
    let typed = |field: &FieldRef| {
        let ty = PgType::of_field(field);
        (
            field.name().clone(),
            PgType { is_array: ty.is_array || arrays.contains(field.name()), ..ty },
        )
    };
    Ok(parameters.fields().iter().map(typed).collect())
}

fn checked(schema: SchemaRef) -> sipql::Result<SchemaRef> {
    let too_wide = || Error::new(ErrorKind::Limit, "a result can have at most 32,767 columns here");
    (schema.fields().len() <= MOST_COLUMNS).then_some(schema).ok_or_else(too_wide)
}

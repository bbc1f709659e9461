//! The functions that read or change the state of the session: its names, settings and seed.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, new_null_array};

use crate::data::{Batch, Element, Type, same_name};
use crate::functions::scalar::CustomScalar;
use crate::functions::{Environment, Signature};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::Binder;
use crate::sql::binder::from::duckdb_catalog::literal_of;
use crate::{Error, ErrorKind, Result};

impl Binder<'_> {
    /// The value of `function`, if that gives the name of the database, the schema or the user.
    pub(super) fn session_name(&self, function: &str) -> Option<Expr> {
        let name = match function {
            "current_database" | "current_catalog" => self.context.names.current_schema().database,
            "current_schema" => self.context.names.current_schema().schema,
            // There are no accounts, so as in DuckDB the user has the name of the engine.
            "current_user" | "current_role" | "session_user" | "user" => "sipql".into(),
            _ => return None,
        };
        Some(Expr::literal(&*name, Type::Varchar))
    }

    pub(super) fn current_setting(&self, name: &Expr) -> Result<Expr> {
        let name = self.constant(name, "current_setting")?;
        let Some(name) = name.get::<&str>(0) else { return Ok(Expr::null(Type::Varchar)) };
        let settings = self.context.names.settings();
        match settings.iter().find(|(known, _)| same_name(known, name)) {
            Some((_, value)) => Ok(literal_of(value)),
            None => Err(Error::name(format!("no setting named `{name}`"))
                .suggesting(name, settings.iter().map(|(known, _)| *known))),
        }
    }

    pub(super) fn setseed(&self, seed: Expr) -> Result<Expr> {
        if self.context.names.is_read_only() {
            return Err(Error::new(ErrorKind::Denied, "`setseed` would change the session"));
        }
        let random = self.context.names.seeded_random();
        let body = move |batch: &Batch, _: &Environment| {
            for seed in (0..batch.rows).filter_map(|row| f64::at(&batch.columns[0], row)) {
                if !(-1.0..=1.0).contains(&seed) {
                    return Err(Error::value(format!("a seed is from -1 to 1, not {seed}")));
                }
                *random.lock() = Some(fastrand::Rng::with_seed(seed.to_bits()));
            }
            Ok(new_null_array(&Type::Null.storage(), batch.rows))
        };
        let signature = Signature::new([Type::Double], Type::Null);
        let call = CustomScalar::new("setseed", signature, true, Box::new(body)).in_order();
        Ok(Expr::new(ExprKind::CustomCall(call), vec![seed.cast(&Type::Double)], Type::Null))
    }

    /// `random()`, if the session has a seed. Its rows draw in their order, whatever the threads.
    pub(super) fn seeded_random(&self) -> Option<Expr> {
        let random = self.context.names.seeded_random();
        random.lock().as_ref()?;
        let body = move |batch: &Batch, _: &Environment| {
            let mut random = random.lock();
            let random = random.get_or_insert_default();
            let numbers = Float64Array::from_iter_values((0..batch.rows).map(|_| random.f64()));
            Ok(Arc::new(numbers) as ArrayRef)
        };
        let signature = Signature::new([], Type::Double);
        let call = CustomScalar::new("random", signature, true, Box::new(body)).in_order();
        Some(Expr::new(ExprKind::CustomCall(call), Vec::new(), Type::Double))
    }
}

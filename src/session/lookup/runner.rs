//! Runs a part of a statement while it is being bound.

use arrow::array::AsArray;

use super::{Lookup, stop_for};
use crate::Result;
use crate::data::{Batch, Type};
use crate::exec::Profile;
use crate::io::{JsonScalars, Needed};
use crate::pipeline::Iter;
use crate::plan::{Column, Plan};
use crate::session::views::Purpose;
use crate::sql::Runner;

impl Lookup<'_> {
    /// Runs `plan` while the statement is being bound, once the types that it reads are sure.
    fn run_now(&self, plan: Plan, columns: &[Column]) -> Result<Iter<Batch>> {
        let stale_views = self.mentions.borrow().stale_views.clone();
        stop_for(
            self.context.refresh_each(&stale_views, Purpose::Read { may_change_types: true })?,
        )?;
        // The statement itself will read the same pipes again.
        stop_for(self.mentions.borrow().pipes.to_copy(2))?;
        let plan = self.context.runnable(plan, columns)?;
        let pipeline = self.context.compile(&plan, columns, Profile::default(), false)?;
        self.mentions.borrow_mut().plans.push(plan);
        stop_for(self.context.settle(Needed::Scanned)?)?;
        Ok(pipeline.into_iter_in(&self.context.run))
    }
}

impl Runner for Lookup<'_> {
    fn keeps_order(&self) -> bool {
        !self.context.backend.is_cluster()
    }

    fn rows(&self, plan: Plan, columns: &[Column]) -> Result<Batch> {
        let batches = self.run_now(plan, columns)?.collect::<Result<Vec<_>>>()?;
        let types: Vec<_> = columns.iter().map(|column| column.ty.clone()).collect();
        Batch::concat(&batches, &types)
    }

    fn type_of_values(&self, plan: Plan, column: Column) -> Result<Type> {
        let mut values = JsonScalars::default();
        for batch in self.run_now(plan, &[column])? {
            values.observe(batch?.columns[0].as_string_view())?;
            if values.ty() == Type::Json {
                break;
            }
        }
        Ok(values.ty())
    }
}

//! CREATE TYPE.

use arrow::array::AsArray;
use sqlparser::ast;

use crate::data::Type;
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Plan, SortKey};
use crate::sql::binder::expr::types::{enum_of, is_built_in};
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::names::already_named;
use crate::sql::binder::statement::command::Edit;
use crate::sql::binder::{Binder, BoundQuery};
use crate::sql::objects::{Named, Object};
use crate::sql::parser::definition::{Creation, Kind, NewType};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn create_type(&mut self, creation: &Creation, new: &NewType) -> Result<Vec<Edit>> {
        let Some(name) = self.new_name(Kind::Type, creation)? else { return Ok(Vec::new()) };
        if is_built_in(&name.table) {
            return Err(already_named(Kind::Type, &name.table));
        }
        let ty = match new {
            NewType::Written(written) => self.bind_type(written)?,
            NewType::Labels(query) => enum_of(self.labels_from(query)?)?,
        };
        Ok(vec![Edit::Create(Named { name, object: Object::Type(ty) })])
    }

    /// The distinct values of `query`, in the order in which they first come.
    fn labels_from(&mut self, query: &ast::Query) -> Result<Vec<String>> {
        let BoundQuery { plan, columns } = self.query(query)?;
        let [column] = &columns[..] else {
            return Err(Error::types("the query of an enum must give one column"));
        };
        let text = cast(column.expr(), &Type::Varchar, OnFailure::Error, None)?;
        let label = Column::new("label", Type::Varchar);
        let first = Column::new("first", Type::BigInt);
        let (numbered, number) = plan.numbered(Vec::new(), Vec::new())?;
        let first_number = Expr::aggregate("min", vec![number.expr()])?;
        let input =
            numbered.aggregate(vec![(label.clone(), text)], vec![(first.clone(), first_number)]);
        let keys = vec![SortKey { expr: first.expr(), order: Default::default() }];
        let plan = Plan::Sort { input: input.into(), keys, limit: None };
        let rows = self.rows_now(BoundQuery { plan, columns: vec![label] }, "an enum")?;
        Ok(rows.columns[0].as_string_view().iter().flatten().map(str::to_owned).collect())
    }
}

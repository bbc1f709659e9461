//! Plans a query whose parameters have no values, and finds out what it takes and reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::{PlannedTable, QueryPlan, Structure};
use crate::data::interchange::export_schema;
use crate::data::{Field, Type};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::common_type;
use crate::pipeline::with_deep_stack;
use crate::plan::{Expr, ExprKind, Plan};
use crate::session::context::Context;
use crate::session::lookup::Mentions;
use crate::session::planned::Planned;
use crate::session::tree::Tree;
use crate::session::{Session, Value};
use crate::sql::Command;
use crate::sql::objects::Stored;
use crate::{Error, Result, Statement};

impl Session {
    /// Checks and optimises one query, for a [`QueryPlan`]. Its parameters need no values, and its
    /// tables need only be [declared](Self::declare_table).
    ///
    /// A parameter that shapes the plan, such as the path of a file, does need one. And a query that
    /// takes its columns from rows, as a PIVOT with no IN does, reads those rows now.
    pub fn plan(&self, sql: &str) -> Result<QueryPlan> {
        let mut local = self.clone();
        local.overrides.cluster = None;
        let mut context = Context::new(&local, Statement::only(sql)?)?;
        context.traces_lineage = true;
        let values = std::mem::take(&mut context.overrides.parameters);
        with_deep_stack(|| match describe(&mut context, sql, &values, false) {
            Err(_) if !values.is_empty() => describe(&mut context, sql, &values, true),
            outcome => outcome,
        })
    }
}

/// Plans twice: to learn the types of the parameters, and then with those. Only if it `uses_values`
/// are those that have one bound to it.
fn describe(
    context: &mut Context,
    sql: &str,
    values: &BTreeMap<String, Expr>,
    uses_values: bool,
) -> Result<QueryPlan> {
    let mut seen = BTreeSet::new();
    let names = context.statement.parameters().map(|(name, _)| name.to_ascii_lowercase());
    let names = names.filter(|name| seen.insert(name.clone()));
    let mut parameters = Vec::from_iter(names.map(|name| Field::new(name, Type::Null)));
    let plan_with = |context: &mut Context, parameters: &[Field]| {
        let bound = |Field { name, ty }: &Field| {
            let open =
                || Expr::new(ExprKind::Parameter(name.as_str().into()), Vec::new(), ty.clone());
            (name.clone(), values.get(name).filter(|_| uses_values).cloned().unwrap_or_else(open))
        };
        context.overrides.parameters = parameters.iter().map(bound).collect();
        context.plan()
    };
    let mut planned = plan_with(context, &parameters)?;
    let wanted = wanted_types(&planned);
    let time_zone = context.settings.time_zone;
    for Field { name, ty } in &mut parameters {
        let value = values.get(name).cloned().map(Value).filter(|value| !value.is_null());
        let fits =
            |ty: &&Type| value.as_ref().is_none_or(|value| value.fitted(ty, time_zone).is_ok());
        let wanted = wanted.get(name.as_str()).and_then(Option::as_ref).filter(fits);
        *ty = wanted.cloned().or(value.map(|value| value.0.ty)).unwrap_or(Type::Varchar);
    }
    if !parameters.is_empty() {
        planned = plan_with(context, &parameters)?;
    }
    let Command::Query(query) = planned.command() else {
        let error = Error::unsupported("a plan of what is not a query");
        return Err(context.statement.annotate(error.at(context.statement.span())));
    };
    let mentions = &planned.mentions;
    let texts = |all: &[(String, Stored)]| {
        all.iter().map(|(name, stored)| (name.clone(), stored.sql.to_string())).collect()
    };
    Ok(QueryPlan {
        sql: sql.to_owned(),
        time_zone,
        views: texts(&mentions.views),
        macros: texts(&mentions.macros),
        schema: export_schema(&planned.fields(), time_zone.name()),
        parameters: export_schema(&parameters, time_zone.name()),
        tables: tables_read(mentions, Some(&query.plan)),
        is_continuous: planned.is_continuous,
        lines: query.plan.explain(),
        structure: Some(Arc::new(Structure {
            tree: Tree::of(&query.plan, &context.environment),
            lineage: planned.lineage.clone(),
        })),
    })
}

/// A parameter of no type is cast to whatever its place needs. `None` if its places disagree.
fn wanted_types(planned: &Planned) -> HashMap<Arc<str>, Option<Type>> {
    let mentions = &planned.mentions;
    let mut wanted = HashMap::default();
    let nodes = planned.command().query().into_iter().flat_map(|query| query.plan.nodes());
    for part in nodes.flat_map(Plan::exprs).chain(&mentions.open).flat_map(Expr::nodes) {
        if let (ExprKind::Cast(OnFailure::Error), [Expr { kind: ExprKind::Parameter(name), .. }]) =
            (&part.kind, &part.args[..])
            && part.ty.element() != Some(&Type::Null)
        {
            let common: &mut Option<Type> = wanted.entry(name.clone()).or_insert(Some(Type::Null));
            *common = common.as_ref().and_then(|common| common_type(common, &part.ty));
        }
    }
    wanted
}

pub(super) fn tables_read(mentions: &Mentions, plan: Option<&Plan>) -> Vec<PlannedTable> {
    let mut read = HashMap::<usize, BTreeSet<usize>>::default();
    for node in mentions.plans.iter().chain(plan).flat_map(Plan::nodes) {
        if let Plan::Scan(scan) = node {
            let positions = scan.columns.iter().map(|(_, position)| position);
            read.entry(Arc::as_ptr(&scan.source).addr()).or_default().extend(positions);
        }
    }
    let mut tables = Vec::<PlannedTable>::new();
    let mut places = HashMap::default();
    for (name, source) in &mentions.tables {
        let place = *places.entry(name).or_insert_with(|| {
            let fields = source.fields().into();
            tables.push(PlannedTable { name: name.clone(), fields, columns: Vec::new() });
            tables.len() - 1
        });
        // A file that is read twice, with other options, has two sources.
        let columns = &mut tables[place].columns;
        let known = BTreeSet::from_iter(columns.clone());
        let positions = read.get(&Arc::as_ptr(source).addr()).into_iter().flatten();
        let names = positions.map(|&position| &source.fields()[position].name);
        columns.extend(names.filter(|name| !known.contains(*name)).cloned());
    }
    tables
}

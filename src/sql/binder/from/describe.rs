//! SHOW TABLES, DESCRIBE and SUMMARIZE: tables about tables. Also the table of functions.

use foldhash::HashMap;

use crate::Result;
use crate::data::Type;
use crate::functions::cast::OnFailure;
use crate::plan::{Column, ColumnId, ColumnRules, Computed, Expr, Plan};
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::grouping::GroupBy;
use crate::sql::binder::{Binder, BoundQuery};
use crate::sql::listing::{Entry, entries};

const DESCRIPTION: [&str; 6] = ["column_name", "column_type", "null", "key", "default", "extra"];

const SUMMARY: [&str; 12] = [
    "column_name",
    "column_type",
    "min",
    "max",
    "approx_unique",
    "avg",
    "std",
    "q25",
    "q50",
    "q75",
    "count",
    "null_percentage",
];

pub(in crate::sql::binder) fn text_table<const N: usize>(
    names: [&str; N],
    rows: impl Iterator<Item = [Option<String>; N]>,
) -> BoundQuery {
    let columns: Vec<Column> = names.iter().map(|name| Column::new(*name, Type::Varchar)).collect();
    let cell =
        |value: Option<String>| value.map_or(Expr::null(Type::Varchar), |value| text(&value));
    BoundQuery {
        plan: Plan::Values {
            columns: columns.clone(),
            rows: rows.map(|row| row.map(cell).to_vec()).collect(),
        },
        columns,
    }
}

/// The rules of the columns that the query takes straight from a table.
fn rules_of(plan: &Plan) -> HashMap<ColumnId, ColumnRules> {
    match plan {
        Plan::Map { input, columns } => {
            let rules = rules_of(input);
            let passed = |(column, expr): &Computed| {
                Some((column.id, rules.get(&expr.as_column()?.id)?.clone()))
            };
            columns.iter().filter_map(passed).collect()
        }
        Plan::Scan(scan) => {
            scan.columns.iter().map(|(column, at)| (column.id, scan.source.rules(*at))).collect()
        }
        _ => HashMap::default(),
    }
}

/// The table `functions()`: a row for each form of each function.
pub(in crate::sql::binder) fn functions() -> BoundQuery {
    let all = entries().flat_map(|Entry { name, kind, forms, aliases, doc }| {
        let aliases = (!aliases.is_empty()).then(|| aliases.join(", "));
        let text = |text: &str| Some(text.to_owned());
        let row = move |form| [text(name), text(kind), Some(form), aliases.clone(), text(doc)];
        forms.into_iter().map(row)
    });
    text_table(["name", "kind", "form", "aliases", "description"], all)
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn tables(&self) -> BoundQuery {
        text_table(
            ["name"],
            self.context.names.relation_names().into_iter().map(|name| [Some(name)]),
        )
    }

    pub(in crate::sql::binder) fn describe(&self, query: &BoundQuery) -> Result<BoundQuery> {
        self.context.files.settle_types()?;
        let rules = rules_of(&query.plan);
        let row = |column: &Column| {
            let ColumnRules { is_required, key, default_sql } =
                rules.get(&column.id).cloned().unwrap_or_default();
            let nullable = if is_required { "NO" } else { "YES" };
            [
                Some(column.name.to_string()),
                Some(column.ty.to_string()),
                Some(nullable.to_owned()),
                key.map(str::to_owned),
                default_sql,
                None,
            ]
        };
        Ok(text_table(DESCRIPTION, query.columns.iter().map(row)))
    }

    /// One aggregate node computes every figure, and an UNNEST turns them into a row for each
    /// column.
    pub(in crate::sql::binder) fn summarize(&self, query: BoundQuery) -> Result<BoundQuery> {
        let rows =
            query.columns.iter().map(|column| self.summary(column)).collect::<Result<Vec<_>>>()?;
        let list = |(index, name): (usize, &&str)| {
            self.listed(name, rows.iter().map(|row| row[index].clone()).collect())
        };
        let mut lists = SUMMARY.iter().enumerate().map(list).collect::<Result<Vec<_>>>()?;
        let totals = self.aggregated(
            query.plan,
            GroupBy::of([]),
            &mut lists.iter_mut().map(|(_, list)| list).collect::<Vec<_>>(),
        )?;
        let items = lists
            .iter()
            .map(|(column, _)| Item { name: column.name.to_string(), expr: column.expr() })
            .collect();
        Ok(BoundQuery::of(totals.flat_map(lists), items))
    }

    fn summary(&self, column: &Column) -> Result<[Expr; 12]> {
        let of = |name: &str| self.plain_aggregate(name, vec![column.expr()]);
        let is_measure = column.ty.is_numeric()
            || matches!(column.ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz);
        let has_an_order = self.unsettled.of(&column.expr()).is_none();
        // A figure that the type does not have is NULL.
        let spelled = |figure: Result<Expr>, applies: bool| {
            figure
                .ok()
                .filter(|_| applies)
                .map_or(Expr::null(Type::Varchar), |figure| figure.cast(&Type::Varchar))
        };
        let quantile = |fraction: f64| {
            spelled(
                self.plain_aggregate(
                    "approx_quantile",
                    vec![column.expr(), Expr::literal(fraction, Type::Double)],
                ),
                is_measure,
            )
        };
        let rows = self.plain_aggregate("count", Vec::new())?;
        let missing = self.call("-", vec![rows.clone(), of("count")?], None)?;
        let share = self.call(
            "/",
            vec![
                self.call("*", vec![missing, Expr::literal(100.0, Type::Double)], None)?,
                rows.clone(),
            ],
            None,
        )?;
        let percentage = cast(share, &Type::decimal(9, 2), OnFailure::Null, None)?;
        Ok([
            text(&column.name),
            text(&column.ty.to_string()),
            spelled(of("min"), has_an_order),
            spelled(of("max"), has_an_order),
            of("approx_count_distinct")?,
            spelled(of("avg"), is_measure),
            spelled(of("stddev_samp"), column.ty.is_numeric()),
            quantile(0.25),
            quantile(0.5),
            quantile(0.75),
            rows,
            percentage,
        ])
    }
}

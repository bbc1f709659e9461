//! `histogram(table, column)` and `histogram_values(table, column)`: a row for each bin.
//!
//! Each is a fixed query over `source`, a WITH query that holds the values which are not NULL.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::table_function::split;
use crate::data::{Type, same_name};
use crate::functions::aggregate::other_bin;
use crate::plan::{Column, Expr};
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::cte::Cte;
use crate::sql::binder::select::lift::{forbid, lift_subqueries};
use crate::sql::binder::{Binder, BoundQuery, place_of};
use crate::sql::parser::parse_query;
use crate::{Error, Result};

const PARAMETERS: [&str; 4] = ["source", "col_name", "bin_count", "technique"];
const DEFAULT_BIN_COUNT: usize = 10;
const MAX_BIN_COUNT: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Technique {
    /// Each of the most frequent values is a bin, and one more has all the others.
    Sample,
    EquiHeight,
    EquiWidth,
    EquiWidthNice,
}

/// With `auto`, the type of the values decides.
const TECHNIQUES: &[(&str, Option<Technique>)] = &[
    ("auto", None),
    ("sample", Some(Technique::Sample)),
    ("equi-height", Some(Technique::EquiHeight)),
    ("equi-width", Some(Technique::EquiWidth)),
    ("equi-width-nice", Some(Technique::EquiWidthNice)),
];

/// The bin of the other values is NULL.
const COUNTS_OF_VALUES: &str =
    "SELECT bin, count(*) AS n FROM source LEFT JOIN bins ON v = bin GROUP BY bin";

/// Bounds may be coarser than the values, as those of a HUGEINT are. So the last bin also takes any
/// value above it.
const COUNTS_OF_RANGES: &str = "
    WITH capped AS (SELECT least(v, top) AS v FROM source, (SELECT max(bin) AS top FROM bins))
    SELECT bin, count(v) AS n
    FROM bins LEFT JOIN (FROM capped ASOF JOIN bins ON v <= bin) USING (bin) GROUP BY bin";

impl Technique {
    fn suiting(ty: &Type) -> Self {
        let has_ranges = ty.is_numeric() || matches!(ty.nearest(), Type::Date | Type::Timestamp);
        if has_ranges { Self::EquiWidthNice } else { Self::Sample }
    }

    /// The query. Only a chart has labels and bars.
    fn sql(self, is_a_chart: bool) -> String {
        let bins = match self {
            Self::Sample => "approx_top_k(v, bin_count)",
            Self::EquiHeight => "quantile_disc(v, fractions)",
            Self::EquiWidth => "equi_width_bins(min(v), max(v), bin_count, false)",
            Self::EquiWidthNice => "equi_width_bins(min(v), max(v), bin_count, true)",
        };
        let counts = if self == Self::Sample { COUNTS_OF_VALUES } else { COUNTS_OF_RANGES };
        let label = match (self, is_a_chart) {
            (Self::Sample, false) => "coalesce(bin, other_bin)",
            (Self::Sample, true) => "coalesce(bin::VARCHAR, '(other values)')",
            (_, false) => "bin",
            (_, true) => "concat(lag(bin::VARCHAR) OVER (ORDER BY bin) || ' < ', 'x <= ', bin)",
        };
        let bar = if is_a_chart { ", bar(n, 0, max(n) OVER ()) AS bar" } else { "" };
        format!(
            "WITH bins AS (SELECT DISTINCT unnest(bounds) AS bin
                           FROM (SELECT {bins} AS bounds FROM source)),
                  counts AS ({counts})
             SELECT {label} AS bin, n::UBIGINT AS count{bar} FROM counts ORDER BY counts.bin"
        )
    }
}

/// The argument of each of the [`PARAMETERS`].
fn by_parameter(args: &[FunctionArg]) -> Result<[Option<&ast::Expr>; 4]> {
    let mut given = [None; 4];
    for (index, arg) in args.iter().enumerate() {
        // The values may be a comparison, as in `histogram(t, kind = 'a')`.
        let (name, value) = match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if index < 2 => (None, value),
            _ => split(arg)?,
        };
        let position = match name {
            None => index,
            Some(name) => {
                let position = PARAMETERS.iter().position(|known| same_name(known, &name.value));
                position.ok_or_else(|| {
                    Error::name(format!("a histogram has no option `{name}`"))
                        .at(place_of(name))
                        .suggesting(&name.value, PARAMETERS)
                })?
            }
        };
        *given.get_mut(position).filter(|it| it.is_none()).ok_or_else(misuse)? = Some(value);
    }
    Ok(given)
}

fn misuse() -> Error {
    Error::types("a histogram takes (table, column[, bin_count, technique])")
}

impl Binder<'_> {
    pub(super) fn histogram(
        &mut self,
        args: &[FunctionArg],
        is_a_chart: bool,
    ) -> Result<BoundQuery> {
        let [Some(table), Some(values), bin_count, technique] = by_parameter(args)? else {
            return Err(misuse());
        };
        let bin_count = match bin_count {
            Some(count) => self.setting(&"bin_count".into(), count)?.count(1..=MAX_BIN_COUNT)?,
            None => DEFAULT_BIN_COUNT,
        };
        let technique = match technique {
            Some(name) => self.setting(&"technique".into(), name)?.choice(TECHNIQUES)?,
            None => None,
        };
        let BoundQuery { plan, columns } = self.values_to_count(table, values)?;
        let ty = &columns[0].ty;
        let technique = technique.unwrap_or_else(|| Technique::suiting(ty));
        let parameters = self.histogram_parameters(bin_count, ty)?;
        let query = parse_query(&technique.sql(is_a_chart))?;
        let name = Column::new("source", Type::Null);
        self.with(None, |binder| {
            binder.ctes.push(Cte { name, columns, plan: Some(plan), keyed: None });
            binder.macros.push(parameters);
            let bound = binder.query(&query);
            binder.macros.pop();
            bound
        })
    }

    /// The constants that the query names, as the body of a macro does.
    fn histogram_parameters(&self, bin_count: usize, ty: &Type) -> Result<Vec<(String, Expr)>> {
        let fraction = |bin: usize| Expr::literal(bin as f64 / bin_count as f64, Type::Double);
        let fractions = self.call("list_value", (1..=bin_count).map(fraction).collect(), None)?;
        let other = other_bin(ty).map(|name| Expr::constant(name, ty.clone()));
        Ok(vec![
            ("bin_count".to_owned(), Expr::literal(bin_count as i64, Type::BigInt)),
            ("fractions".to_owned(), fractions),
            ("other_bin".to_owned(), other.unwrap_or_else(|| Expr::null(ty.clone()))),
        ])
    }

    /// A query with one column, `v`.
    fn values_to_count(&mut self, table: &ast::Expr, values: &ast::Expr) -> Result<BoundQuery> {
        let (BoundQuery { plan, columns }, own_name) = self.nested(|binder| match table {
            ast::Expr::Subquery(_) | ast::Expr::Function(_) => binder.table_argument(table),
            ast::Expr::CompoundIdentifier(path) => binder.named_table(&path.clone().into()),
            _ => binder.query_table(&[FunctionArg::Unnamed(FunctionArgExpr::Expr(table.clone()))]),
        })?;
        self.scopes.push(Scope::of_table(Some(&own_name), columns));
        let expr = self.expr(values);
        self.scopes.pop();
        let mut expr = expr?;
        forbid(&expr, "a histogram")?;
        // A round bound may be too great for a narrow type, as 260 is for UTINYINT.
        if expr.ty.integer_range().is_some_and(|(_, greatest)| greatest < i64::MAX.into()) {
            expr = expr.cast(&Type::BigInt);
        }
        let plan = lift_subqueries(plan, [&mut expr]);
        let BoundQuery { plan, columns } =
            BoundQuery::of(plan, vec![Item { name: "v".to_owned(), expr }]);
        let has_a_value = columns[0].expr().null_test().negated();
        Ok(BoundQuery { plan: plan.filter(vec![has_a_value]), columns })
    }
}

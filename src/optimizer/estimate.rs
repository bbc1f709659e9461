//! Guesses how many rows a plan gives, from the statistics and samples of its tables. A bad guess
//! costs only time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use datafusion_common::{ColumnStatistics, ScalarValue};
use foldhash::HashMap;

use crate::data::{Batch, Physical, hash_rows};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::plan::{Column, ColumnId, Expr, JoinKind, Layout, Plan, Scan, TableSource, Top};

/// The share of rows that is taken to pass a condition about which nothing is known.
const UNKNOWN_SELECTIVITY: f64 = 0.25;

/// The number of elements that a list is taken to have.
const UNKNOWN_LIST_LENGTH: f64 = 5.0;

/// What a value is taken to need in memory if its size varies.
const VARYING_BYTES: f64 = 40.0;

/// A rough size is a power of this.
const ROUGH_SIZE_STEP: f64 = 100.0;

/// What is known of a column's distinct values. Counting them is put off until a join asks.
#[derive(Clone)]
enum Domain {
    Sampled(Arc<dyn TableSource>, usize),
    Counted(Cardinality),
}

#[derive(Clone, Copy)]
struct Cardinality {
    /// The distinct values of a column, and the rows of its table.
    distinct: f64,
    table_rows: f64,
    /// Otherwise `distinct` is only the most that there can be.
    is_sampled: bool,
}

impl Cardinality {
    /// Its distinct values, where it is joined to `other`. With no sample it is taken for a foreign
    /// key, which has no more values than the other table has rows.
    fn distinct_beside(self, other: Self) -> f64 {
        if self.is_sampled { self.distinct } else { self.distinct.min(other.table_rows) }
    }
}

pub(crate) struct Estimator<'a> {
    environment: &'a Environment,
    domains: HashMap<ColumnId, Domain>,
    cache_rows: HashMap<ColumnId, f64>,
    /// Set below a policy's barrier. The order of a result's rows shows how its joins were planned,
    /// so there the plan rests on no hidden value, and only on the rough size of each table.
    pub is_blind: bool,
}

impl<'a> Estimator<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            domains: HashMap::default(),
            cache_rows: HashMap::default(),
            is_blind: false,
        }
    }

    pub fn row_bytes<'c>(columns: impl IntoIterator<Item = &'c Column>) -> f64 {
        let bytes = |column: &Column| match column.ty.physical() {
            Physical::Bool | Physical::I64 | Physical::F64 => 8.0,
            Physical::I128 | Physical::Interval => 16.0,
            _ => VARYING_BYTES,
        };
        columns.into_iter().map(bytes).sum()
    }

    pub fn note_cache(&mut self, name: ColumnId, rows: f64) {
        self.cache_rows.insert(name, rows);
    }

    /// The rows of one node, given those of its inputs. Inputs must have been estimated first.
    pub fn rows(&mut self, plan: &Plan, inputs: &[f64]) -> f64 {
        let rows = match plan {
            Plan::Scan(scan) => self.scan(scan),
            Plan::Values { rows, .. } => rows.len() as f64,
            Plan::Cached { name, columns } => {
                columns.iter().for_each(|(column, shown)| self.inherit(column.id, *shown));
                self.cache_rows.get(&name.id).copied().unwrap_or(1.0)
            }
            Plan::Map { columns, .. } => {
                columns.iter().for_each(|(column, expr)| self.derive(column.id, expr));
                inputs[0]
            }
            Plan::Filter { conditions, .. } => {
                inputs[0] * UNKNOWN_SELECTIVITY.powi(conditions.len().min(2) as i32)
            }
            Plan::FlatMap(_) => inputs[0] * UNKNOWN_LIST_LENGTH,
            Plan::Aggregate { keys, .. } => {
                keys.iter().for_each(|(column, expr)| self.derive(column.id, expr));
                let groups: f64 = keys
                    .iter()
                    .map(|(_, key)| self.domain(key).map_or(inputs[0], |it| it.distinct))
                    .product();
                groups.min(inputs[0])
            }
            Plan::Join(join) => {
                let matches = self.join(inputs[0], inputs[1], join.conditions.iter());
                match join.kind {
                    JoinKind::Inner => matches,
                    JoinKind::Left => matches.max(inputs[0]),
                    JoinKind::Full => matches.max(inputs[0]).max(inputs[1]),
                    JoinKind::Semi => matches.min(inputs[0]),
                    JoinKind::Anti => (inputs[0] - matches).max(inputs[0] * UNKNOWN_SELECTIVITY),
                    JoinKind::Mark { .. } | JoinKind::Single => inputs[0],
                }
            }
            Plan::Sort { limit: Some(Top { count: most, .. }), .. }
            | Plan::Limit { count: Some(most), .. } => inputs[0].min(*most as f64),
            Plan::Union { .. } => inputs.iter().sum(),
            _ => inputs.last().copied().unwrap_or(1.0),
        };
        rows.clamp(1.0, f64::MAX.sqrt())
    }

    /// The pairs that meet `conditions`. An equality is taken to find each value of the side with
    /// fewer in the side with more, as a foreign key does:
    ///
    /// pairs = left rows × right rows × selectivity of the other conditions ÷ distinct keys
    pub fn join<'e>(
        &mut self,
        left_rows: f64,
        right_rows: f64,
        conditions: impl Iterator<Item = &'e Expr>,
    ) -> f64 {
        let mut combinations = 1.0_f64;
        let mut most_combinations = 1.0_f64;
        let mut selectivity = 1.0;
        for condition in conditions {
            if !condition.is_equality() {
                selectivity *= UNKNOWN_SELECTIVITY;
                continue;
            }
            let smaller = left_rows.min(right_rows);
            let unknown = Cardinality { distinct: smaller, table_rows: smaller, is_sampled: false };
            let left = self.domain(&condition.args[0]).unwrap_or(unknown);
            let right = self.domain(&condition.args[1]).unwrap_or(unknown);
            let distinct = left.distinct_beside(right).max(right.distinct_beside(left));
            combinations *= distinct;
            // A key of several columns has no more values than the smaller table has rows.
            let smaller_table = left.table_rows.min(right.table_rows);
            most_combinations = most_combinations.max(smaller_table).max(distinct);
        }
        let distinct_keys = combinations.min(most_combinations);
        (left_rows * right_rows * selectivity / distinct_keys).clamp(1.0, f64::MAX.sqrt())
    }

    fn inherit(&mut self, column: ColumnId, from: ColumnId) {
        if let Some(domain) = self.domains.get(&from).cloned() {
            self.domains.insert(column, domain);
        }
    }

    fn derive(&mut self, column: ColumnId, expr: &Expr) {
        expr.column_ids().take(1).for_each(|from| self.inherit(column, from));
    }

    /// The cardinality of the first column that `expr` reads.
    fn domain(&mut self, expr: &Expr) -> Option<Cardinality> {
        let domain = self.domains.get_mut(&expr.column_ids().next()?)?;
        let cardinality = match domain {
            Domain::Sampled(source, column) => cardinality_of(&**source, *column),
            Domain::Counted(cardinality) => *cardinality,
        };
        *domain = Domain::Counted(cardinality);
        Some(cardinality)
    }

    pub fn scan(&mut self, scan: &Scan) -> f64 {
        if self.is_blind {
            let magnitude = scan.source.estimated_rows().max(2.0).log(ROUGH_SIZE_STEP).ceil();
            return ROUGH_SIZE_STEP.powf(magnitude) * UNKNOWN_SELECTIVITY;
        }
        let sampled = |(column, index): &(Column, usize)| {
            (column.id, Domain::Sampled(scan.source.clone(), *index))
        };
        self.domains.extend(scan.columns.iter().map(sampled));
        let selectivity = match scan.conditions.is_empty() {
            true => 1.0,
            false => self.sampled_selectivity(scan).unwrap_or(UNKNOWN_SELECTIVITY),
        };
        scan.source.estimated_rows() * selectivity
    }

    fn sampled_selectivity(&self, scan: &Scan) -> Option<f64> {
        let layout = Layout::read_by(&scan.conditions);
        let sample = |wanted| {
            scan.source.sample(scan.columns.iter().find(|(column, _)| column == wanted)?.1)
        };
        let columns: Vec<ArrayRef> = layout.columns.iter().map(sample).collect::<Option<_>>()?;
        let rows = Some(columns.first()?.len()).filter(|rows| *rows > 0)?;
        let condition =
            Evaluator::new(&Expr::all(scan.conditions.clone()), &layout, self.environment).ok()?;
        let passed = condition.test(&Batch::new(columns, rows)).ok()?;
        // A condition that no sampled row meets is rare, not impossible.
        Some((passed.count_set_bits() as f64).max(0.5) / rows as f64)
    }
}

fn cardinality_of(source: &(dyn TableSource + 'static), column: usize) -> Cardinality {
    let table_rows = source.estimated_rows().max(1.0);
    let sample = source.sample(column);
    let sampled = sample.as_ref().and_then(|sample| distinct_values(sample, table_rows));
    let span = stated_span(&source.column_statistics(column)).or_else(|| sampled_span(&sample?));
    let distinct = sampled.unwrap_or(table_rows).min(span.unwrap_or(f64::INFINITY));
    Cardinality { distinct, table_rows, is_sampled: sampled.is_some() }
}

/// How many integers lie between a column's bounds.
fn stated_span(statistics: &ColumnStatistics) -> Option<f64> {
    match (statistics.min_value.get_value()?, statistics.max_value.get_value()?) {
        (ScalarValue::Int64(Some(least)), ScalarValue::Int64(Some(most))) => {
            Some(*most as f64 - *least as f64 + 1.0)
        }
        _ => None,
    }
}

/// How many integers lie between the least and the greatest of a sample.
fn sampled_span(sample: &ArrayRef) -> Option<f64> {
    let integers = sample.as_primitive_opt::<Int64Type>()?;
    Some(arrow::compute::max(integers)? as f64 - arrow::compute::min(integers)? as f64 + 1.0)
}

/// Haas and Stokes's estimator, from how many sampled values were seen only once. Samples are runs
/// of neighbouring rows, so a value repeated on the next row counts as one sighting.
fn distinct_values(sample: &ArrayRef, table_rows: f64) -> Option<f64> {
    let mut hashes =
        hash_rows(std::slice::from_ref(sample), sample.len()).ok().filter(|all| !all.is_empty())?;
    hashes.dedup();
    let sightings = hashes.len() as f64;
    let population = (table_rows * sightings / sample.len() as f64).max(sightings);
    hashes.sort_unstable();
    let runs = || hashes.chunk_by(|a, b| a == b);
    let distinct = runs().count() as f64;
    let once = runs().filter(|run| run.len() == 1).count() as f64;
    Some(sightings * distinct / (sightings - once + once * sightings / population))
}

//! The general case, after Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! The domain is the distinct values of the outer columns that a subquery reads. It is joined in at
//! the subquery's leaves, and every node above works on each of its rows apart: an aggregate groups
//! by it, and a window or a limit partitions by it. The result is joined back on those values.

use crate::data::{Comparison, Type};
use crate::plan::{
    CacheName, Column, ColumnSet, Computed, Expr, ExprKind, Join, JoinKind, Plan, Recursive,
    Substitution,
};
use crate::{Error, Result};

pub(super) struct Domain {
    outer: Vec<Column>,
    outer_ids: ColumnSet,
    /// Shares the left side between the join and the domain.
    cache: CacheName,
    /// Whether any plan reads `cache`. If none does, the left side is not cached.
    is_read: bool,
}

/// A plan that the domain has been pushed into, so that it does not read the outer columns.
pub(super) struct Pushed {
    pub plan: Plan,
    /// The columns of `plan` that stand in for the outer columns.
    pub stand_ins: Vec<Column>,
}

/// An aggregate with no keys, computed for each row of the domain.
pub(super) struct Grouped {
    /// Groups by the stand-ins. A row of the domain that has no input has no group.
    pub plan: Plan,
    pub stand_ins: Vec<Column>,
    /// The aggregate's columns after a LEFT join with `plan`: a missing `count` is 0, not NULL.
    pub totals: Vec<Computed>,
}

/// `a[i] IS NOT DISTINCT FROM b[i]`, for each `i`.
fn same(a: &[Column], b: &[Column]) -> Vec<Expr> {
    a.iter().zip(b).map(|(a, b)| a.expr().compare(Comparison::NotDistinct, b.expr())).collect()
}

fn twins(columns: &[Column]) -> Vec<Column> {
    columns.iter().map(Column::twin).collect()
}

impl Domain {
    pub fn new(outer: Vec<Column>) -> Self {
        let outer_ids = outer.iter().map(|column| column.id).collect();
        Self { outer, outer_ids, cache: Column::new("outer", Type::Null), is_read: false }
    }

    pub fn same_as_outer(&self, stand_ins: &[Column]) -> Vec<Expr> {
        same(&self.outer, stand_ins)
    }

    /// `join` of the left side, which is computed once even if the domain reads it too.
    pub fn around(self, left: Plan, join: impl FnOnce(Plan) -> Plan) -> Plan {
        if !self.is_read {
            return join(left);
        }
        let body = join(Plan::cached_as_is(&self.cache, left.columns()));
        Plan::Cache { name: self.cache, shared: Box::new(left), body: Box::new(body) }
    }

    /// The domain itself.
    fn rows(&mut self) -> Pushed {
        self.is_read = true;
        let values = Plan::cached(&self.cache, &self.outer);
        let stand_ins = values.columns();
        Pushed { plan: values.distinct(&stand_ins), stand_ins }
    }

    fn substitution(&self, stand_ins: &[Column]) -> Substitution {
        self.outer
            .iter()
            .zip(stand_ins)
            .map(|(outer, stand_in)| (outer.id, stand_in.expr()))
            .collect()
    }

    pub fn grouped(&mut self, mut input: Plan, mut aggregates: Vec<Computed>) -> Result<Grouped> {
        let stand_ins = self.push_in_place(&mut input)?;
        let substitution = self.substitution(&stand_ins);
        let mut totals = Vec::new();
        for (column, call) in &mut aggregates {
            call.substitute(&substitution);
            let of_group = column.twin();
            let total = of_group.expr().or_aggregate_of_nothing(call)?;
            totals.push((std::mem::replace(column, of_group), total));
        }
        let keys = stand_ins.iter().map(Column::passed).collect();
        Ok(Grouped { plan: input.aggregate(keys, aggregates), stand_ins, totals })
    }

    /// Rewrites `plan` to give its rows for every row of the domain at once.
    pub fn push(&mut self, plan: Plan) -> Result<Pushed> {
        if !plan.reads_any(&self.outer_ids) {
            let Pushed { plan: domain, stand_ins } = self.rows();
            return Ok(Pushed { plan: plan.join(JoinKind::Inner, domain, Vec::new()), stand_ins });
        }
        match plan {
            Plan::Filter { input, conditions }
                if let Some(equals) = self.equated(&input, &conditions) =>
            {
                // Each outer column equals a value of the row itself, so no domain is needed. Rows
                // for values outside it find no partner in the end.
                let stand_ins = twins(&self.outer);
                let computed = stand_ins.iter().cloned().zip(equals).collect();
                let mut plan = input.extend(computed).filter(conditions);
                self.rename(&mut plan, &stand_ins);
                Ok(Pushed { plan, stand_ins })
            }
            Plan::Aggregate { input, keys, aggregates } if keys.is_empty() => {
                let grouped = self.grouped(*input, aggregates)?;
                let Pushed { plan: domain, stand_ins } = self.rows();
                let on = same(&stand_ins, &grouped.stand_ins);
                let columns = stand_ins.iter().map(Column::passed).chain(grouped.totals).collect();
                let plan = domain.join(JoinKind::Left, grouped.plan, on).map(columns);
                Ok(Pushed { plan, stand_ins })
            }
            Plan::Limit { input, offset, count } => {
                let (mut input, mut order) = match *input {
                    Plan::Sort { input, keys, limit: None } => (*input, keys),
                    other => (other, Vec::new()),
                };
                let stand_ins = self.push_in_place(&mut input)?;
                let substitution = self.substitution(&stand_ins);
                order.iter_mut().for_each(|key| key.expr.substitute(&substitution));
                let partition_by = stand_ins.iter().map(Column::expr).collect();
                let plan = input.limit_each(partition_by, order, offset, count)?;
                Ok(Pushed { plan, stand_ins })
            }
            Plan::Union { mut inputs, mut columns } => {
                for (input, own_columns) in &mut inputs {
                    own_columns.extend(self.push_in_place(input)?);
                }
                let stand_ins = twins(&self.outer);
                columns.extend_from_slice(&stand_ins);
                Ok(Pushed { plan: Plan::Union { inputs, columns }, stand_ins })
            }
            Plan::Cache { name, mut shared, mut body } => {
                if shared.reads_any(&self.outer_ids) {
                    let carried = self.push_in_place(&mut shared)?;
                    self.read_own_rows(&mut body, &name, &carried);
                }
                let stand_ins = self.push_in_place(&mut body)?;
                Ok(Pushed { plan: Plan::Cache { name, shared, body }, stand_ins })
            }
            Plan::Recursive(recursive) => self.push_into_recursive(*recursive),
            Plan::Join(join) => self.push_into_join(join),
            other => self.push_through(other),
        }
    }

    /// As [`push`](Self::push), and gives the stand-ins.
    fn push_in_place(&mut self, plan: &mut Plan) -> Result<Vec<Column>> {
        let pushed = self.push(plan.take())?;
        *plan = pushed.plan;
        Ok(pushed.stand_ins)
    }

    /// Pushes into a node that has one input and can carry more columns.
    fn push_through(&mut self, mut plan: Plan) -> Result<Pushed> {
        let input = plan
            .inputs_mut()
            .pop()
            .ok_or_else(|| Error::internal("a leaf reads an outer column"))?;
        let stand_ins = self.push_in_place(input)?;
        self.rename(&mut plan, &stand_ins);
        match &mut plan {
            Plan::Map { columns, .. } | Plan::Aggregate { keys: columns, .. } => {
                columns.extend(stand_ins.iter().map(Column::passed))
            }
            Plan::Window(window) => window.partition_by.extend(stand_ins.iter().map(Column::expr)),
            _ => {}
        }
        Ok(Pushed { plan, stand_ins })
    }

    fn push_into_join(&mut self, mut join: Join) -> Result<Pushed> {
        let stand_ins = match join.kind {
            JoinKind::Full => return self.push_into_full_join(join),
            JoinKind::Inner if !join.left.reads_any(&self.outer_ids) => {
                self.push_in_place(&mut join.right)?
            }
            _ => {
                let stand_ins = self.push_in_place(&mut join.left)?;
                // This makes the right side read the left: a correlation for a later step.
                join.right.substitute(&self.substitution(&stand_ins));
                stand_ins
            }
        };
        let mut plan = Plan::Join(join);
        self.rename(&mut plan, &stand_ins);
        Ok(Pushed { plan, stand_ins })
    }

    /// Either side may be padded, so both get the domain, and a row takes the stand-ins of
    /// whichever side it has.
    fn push_into_full_join(&mut self, mut join: Join) -> Result<Pushed> {
        let of_left = self.push_in_place(&mut join.left)?;
        let of_right = self.push_in_place(&mut join.right)?;
        join.conditions.extend(same(&of_left, &of_right));
        let mut plan = Plan::Join(join);
        let stand_ins = twins(&self.outer);
        self.rename(&mut plan, &of_left);
        let either = |(a, b): (&Column, &Column)| {
            Expr::new(ExprKind::Coalesce, vec![a.expr(), b.expr()], a.ty.clone())
        };
        let values = of_left.iter().zip(&of_right).map(either);
        let plan = plan.extend(stand_ins.iter().cloned().zip(values).collect());
        Ok(Pushed { plan, stand_ins })
    }

    /// Every row of the recursion carries the domain's row that it grew from.
    fn push_into_recursive(&mut self, mut recursive: Recursive) -> Result<Pushed> {
        let (seed, seed_columns) = &mut recursive.seed;
        seed_columns.extend(self.push_in_place(seed)?);
        let stand_ins = twins(&self.outer);
        let width = recursive.columns.len();
        recursive.columns.extend_from_slice(&stand_ins);
        recursive.keyed.iter_mut().for_each(|it| it.keys.extend(width..recursive.columns.len()));
        let (step, step_columns) = &mut recursive.step;
        self.read_own_rows(step, &recursive.name, &stand_ins);
        step_columns.extend(self.push_in_place(step)?);
        Ok(Pushed { plan: Plan::Recursive(Box::new(recursive)), stand_ins })
    }

    /// Limits each reader of `cache` to the rows that were made for the current outer row.
    fn read_own_rows(&self, plan: &mut Plan, cache: &CacheName, carried: &[Column]) {
        match plan {
            Plan::Cached { name, columns } if name == cache => {
                let shown = twins(carried);
                columns.extend(shown.iter().cloned().zip(carried.iter().map(|column| column.id)));
                *plan = plan.take().filter(self.same_as_outer(&shown));
            }
            _ => plan
                .inputs_mut()
                .into_iter()
                .for_each(|input| self.read_own_rows(input, cache, carried)),
        }
    }

    /// Makes the expressions of this one node read the stand-ins.
    fn rename(&self, node: &mut Plan, stand_ins: &[Column]) {
        let substitution = self.substitution(stand_ins);
        node.exprs_mut().into_iter().for_each(|expr| expr.substitute(&substitution));
    }

    /// For each outer column, what `conditions` say that it equals, if they say so for all.
    fn equated(&self, input: &Plan, conditions: &[Expr]) -> Option<Vec<Expr>> {
        let is_inner = |value: &Expr| !value.reads_any(&self.outer_ids) && !value.can_fail();
        let equal_to = |outer: &Column| {
            let equalities = conditions.iter().filter(|condition| condition.is_equality());
            let mut both_ways = equalities.flat_map(|equality| {
                [(&equality.args[0], &equality.args[1]), (&equality.args[1], &equality.args[0])]
            });
            let (_, value) = both_ways
                .find(|(side, value)| side.as_column() == Some(outer) && is_inner(value))?;
            Some(value.clone())
        };
        let values = self.outer.iter().map(equal_to).collect::<Option<_>>()?;
        if input.reads_any(&self.outer_ids) { None } else { Some(values) }
    }
}

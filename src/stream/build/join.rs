//! Joins: a lookup in a static table, or standing.

use super::wire::{Mutability, Wire};
use super::{Builder, refusal, refuse_volatile};
use crate::data::{Comparison, KeyCodec, RowCodec, Type};
use crate::eval::Evaluator;
use crate::exec::{Alone, kept, null_tests, operands_by_side, wanting};
use crate::plan::{Column, ColumnSet, Expr, ExprKind, Join, JoinKind, Layout};
use crate::stream::join::{Expiry, JoinSide, SideSpec, StandingJoin};
use crate::stream::kept_rows::KeptRows;
use crate::stream::kernel::{Kernel, Slot};
use crate::stream::table::{Lookup, LookupMode};
use crate::stream::time::upper_bounds;
use crate::{Error, Result};

/// One input of a standing join, and the parts of the condition that read only it.
struct Half {
    wire: Wire,
    guards: Vec<Expr>,
    /// Each with whether NULL matches NULL.
    keys: Vec<(Expr, bool)>,
    expiry: Option<Expiry>,
}

/// Both halves, and what is left of `conditions`.
fn split(wires: [&Wire; 2], conditions: Vec<Expr>) -> Result<([Half; 2], Vec<Expr>)> {
    let half = |own: &Wire, other| {
        Ok::<_, Error>(Half {
            wire: own.clone(),
            guards: Vec::new(),
            keys: Vec::new(),
            expiry: expiry(own, other, &conditions)?,
        })
    };
    let mut halves = [half(wires[0], wires[1])?, half(wires[1], wires[0])?];
    let mut residual = Vec::new();
    for condition in conditions {
        let operands = operands_by_side(&condition, &wires[0].layout, &wires[1].layout)
            .filter(|_| condition.is_equality());
        if let Some(only) =
            halves.iter_mut().find(|half| condition.column_ids().all(|id| half.wire.layout.has(id)))
        {
            only.guards.push(condition);
        } else if let Some((left, right)) = operands {
            let null_matches = condition.kind == ExprKind::Compare(Comparison::NotDistinct);
            halves
                .iter_mut()
                .zip([left, right])
                .for_each(|(half, key)| half.keys.push((key.clone(), null_matches)));
        } else {
            residual.push(condition);
        }
    }
    Ok((halves, residual))
}

/// When a row of `own` is too old for any row that `other` may still give.
fn expiry(own: &Wire, other: &Wire, conditions: &[Expr]) -> Result<Option<Expiry>> {
    let mut bounds = conditions
        .iter()
        .flat_map(upper_bounds)
        .filter(|(_, high, _)| !own.retracts && own.layout.has(high.id));
    let found = bounds.find_map(|(low, high, most)| {
        Some((high, other.frontier(low)?.moved(most.checked_neg()?)))
    });
    found
        .map(|(time, frontier)| Ok(Expiry { column: own.layout.position(time.id)?, frontier }))
        .transpose()
}

impl Builder<'_> {
    pub(super) fn join(
        &mut self,
        join: Join,
        needed: &ColumnSet,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let Join { left, right, kind, conditions, .. } = join;
        let left = self.wire_or_snapshot(*left, needed)?;
        let right = self.wire_or_snapshot(*right, needed)?;
        let conditions: Vec<Expr> = conditions.into_iter().flat_map(Expr::conjuncts).collect();
        if right.is_static && !matches!(kind, JoinKind::Full) {
            let left = self.for_good(left)?;
            return self.lookup(&left, &right, kind, conditions, wanted);
        }
        if left.is_static && matches!(kind, JoinKind::Inner) {
            return self.lookup(&right, &left, kind, conditions, wanted);
        }
        let left = self.table_changes(left)?;
        let right = self.table_changes(right)?;
        match kind {
            JoinKind::Mark { column, test: Some(test) } => {
                self.three_valued_mark([&left, &right], column, test, conditions, wanted)
            }
            _ => self.standing_join([&left, &right], &kind, conditions, wanted, true),
        }
    }

    fn lookup(
        &mut self,
        stream: &Wire,
        table: &Wire,
        kind: JoinKind,
        conditions: Vec<Expr>,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let number = Column::new("", Type::BigInt);
        let (stream_slot, rows) =
            Slot::new(&[&stream.layout.columns[..], std::slice::from_ref(&number)].concat());
        let (table_slot, table_rows) = Slot::new(&table.layout.columns);
        let joined = rows.join(kind, table_rows, conditions);
        refuse_volatile(joined.exprs().into_iter().filter(|_| stream.retracts))?;
        let (given, _) = kept(&Layout::new(joined.columns()), wanted);
        let numbered = joined.map(given.iter().chain([&number]).map(Column::passed).collect());
        let (layout, pipeline) = self.compiled(&numbered, &numbered.column_ids())?;
        let kernel = Kernel::new(stream_slot, pipeline, layout.types(), false);
        let given = Layout::new(given);
        let mode = match table.snapshot {
            None => LookupMode::Pinned,
            Some(_) if !stream.retracts => LookupMode::Forgetting,
            Some(Mutability::Fixed) => LookupMode::Pinned,
            Some(Mutability::Edits | Mutability::Time) => LookupMode::Rejoining {
                stream: KeptRows::new(stream.layout.types())?,
                output: RowCodec::new(&given.types())?,
            },
        };
        let node = self.add(Some("join"), Lookup::new(kernel, table_slot, mode), &[stream, table]);
        Ok(stream.passing(node, given))
    }

    /// `x IN (…)` is TRUE if a row matches, or else NULL if a comparison is: either for a NULL on
    /// the right, or for one on the left. Each of the three is a plain mark.
    fn three_valued_mark(
        &mut self,
        [left, right]: [&Wire; 2],
        column: Column,
        test: Expr,
        conditions: Vec<Expr>,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let (left_has_null, right_has_null) = null_tests(&test, &left.layout, &right.layout);
        let is_plain = test.kind == ExprKind::Compare(Comparison::Eq)
            && test.args.iter().all(|operand| !operand.ty.is_nested());
        let is_unknown = |has_null: Expr| {
            [has_null].into_iter().chain((!is_plain).then(|| test.clone().null_test())).collect()
        };
        let cases: [Vec<Expr>; 3] =
            [test.clone().conjuncts(), is_unknown(right_has_null), is_unknown(left_has_null)];
        let marks = [(); 3].map(|()| column.twin());
        let mut needed = wanting(wanted, conditions.iter().chain([&test]));
        needed.extend(marks.iter().map(|mark| mark.id));
        let mut marked = left.clone();
        for (number, (case, mark)) in cases.into_iter().zip(&marks).enumerate() {
            let kind = JoinKind::Mark { column: mark.clone(), test: None };
            marked = self.standing_join(
                [&marked, right],
                &kind,
                [conditions.clone(), case].concat(),
                &needed,
                number == 0,
            )?;
        }
        let [matched, unknown @ ..] = marks.map(|mark| mark.expr());
        let otherwise =
            Expr::null(Type::Boolean).when(Expr::any(unknown.into()), Expr::boolean(false));
        self.streaming(&marked, wanted, |rows| {
            rows.extend(vec![(column, Expr::boolean(true).when(matched, otherwise))])
        })
    }

    /// Unless it `may_be_refused`, it is run even if each row must meet all rows of the other side.
    fn standing_join(
        &mut self,
        wires: [&Wire; 2],
        kind: &JoinKind,
        conditions: Vec<Expr>,
        wanted: &ColumnSet,
        may_be_refused: bool,
    ) -> Result<Wire> {
        refuse_volatile(&conditions)?;
        let place = conditions.iter().flat_map(Expr::nodes).find_map(|node| node.span);
        let ([left, mut right], residual) = split(wires, conditions)?;
        let asks_only_presence = !kind.gives_pairs() && residual.is_empty();
        let is_bounded = !left.keys.is_empty()
            || asks_only_presence
            || wires.iter().any(|wire| wire.is_static)
            || wires.iter().all(|wire| wire.is_summary)
            || (left.expiry.is_some() && right.expiry.is_some());
        if may_be_refused && !is_bounded {
            let hint = "each new row would meet every old one. Tables are joined in the order \
                        written: give each an ON with an equality, or a bound on times that \
                        have been through watermark(…, lateness => …)";
            return Err(refusal(
                "a join with no equality, or an uncorrelated subquery as a value, between two \
                 followed tables",
                hint,
            )
            .at(place));
        }
        if asks_only_presence && right.expiry.is_none() {
            right = self.distinct_keys(right)?;
        }

        let alone = Alone::of(kind);
        let can_be_withdrawn = |alone, other: &Half| {
            matches!(alone, Alone::Unmatched | Alone::Marked) && !other.wire.is_static
        };
        let retracts = wires.iter().any(|wire| wire.retracts)
            || can_be_withdrawn(alone[0], &right)
            || can_be_withdrawn(alone[1], &left);
        let (mut columns, left_output) = kept(&left.wire.layout, wanted);
        let (right_columns, right_output) =
            if kind.gives_pairs() { kept(&right.wire.layout, wanted) } else { Default::default() };
        columns.extend(right_columns);
        if let JoinKind::Mark { column, .. } = kind {
            columns.push(column.clone());
        }
        let layout = Layout::new(columns);
        let inputs = [left.wire.clone(), right.wire.clone()];
        let both =
            Layout::new(inputs.iter().flat_map(|input| &input.layout.columns).cloned().collect());
        // A table that changes meets new rows alone, unless the old ones are few or can be taken
        // back.
        let outlasts = |side: usize| {
            inputs[1 - side].is_static && (inputs[side].retracts || inputs[side].is_summary)
        };
        let join = StandingJoin {
            sides: [
                self.side(left, alone[0], left_output, outlasts(0))?,
                self.side(right, alone[1], right_output, outlasts(1))?,
            ],
            residual: self.all_of(residual, &both)?,
            gives_pairs: kind.gives_pairs(),
            is_single: matches!(kind, JoinKind::Single),
            types: layout.types(),
            output: RowCodec::new(&layout.types())?,
        };
        let node = self.add(Some("join"), join, &inputs.each_ref());
        let is_summary = wires.iter().all(|wire| wire.is_summary || wire.is_static);
        let open_edges = wires.iter().flat_map(|wire| wire.open_edges.clone()).collect();
        let joined = Wire {
            is_consolidated: true,
            is_summary,
            open_edges,
            ..Wire::new(node, layout, retracts)
        };
        Ok(self.guarded(joined, &wires))
    }

    /// One row for each key, so that a second match costs the other side nothing.
    fn distinct_keys(&mut self, Half { wire, guards, mut keys, .. }: Half) -> Result<Half> {
        let needed = wanting(&ColumnSet::default(), keys.iter().map(|(key, _)| key));
        let guarded = self.streaming(&wire, &needed, |rows| rows.filter(guards))?;
        let named = |key: &mut Expr| {
            let column = Column::describing(key);
            (column.clone(), std::mem::replace(key, column.expr()))
        };
        // With no key at all, there would be a row even for no input.
        let mut constant = keys.is_empty().then(|| Expr::boolean(true));
        let computed =
            Vec::from_iter(keys.iter_mut().map(|(key, _)| key).chain(&mut constant).map(named));
        Ok(Half {
            wire: self.standing_aggregate(&guarded, &computed, &[])?,
            guards: Vec::new(),
            keys,
            expiry: None,
        })
    }

    fn all_of(&self, conditions: Vec<Expr>, layout: &Layout) -> Result<Option<Evaluator>> {
        (!conditions.is_empty())
            .then(|| Evaluator::new(&Expr::all(conditions), layout, &self.environment))
            .transpose()
    }

    fn side(
        &self,
        Half { wire: Wire { layout, is_static, .. }, guards, keys, expiry }: Half,
        alone: Alone,
        output: Vec<usize>,
        outlasts_other: bool,
    ) -> Result<JoinSide> {
        let evaluator = |(key, null_matches): &(Expr, bool)| {
            Ok((Evaluator::new(key, &layout, &self.environment)?, *null_matches))
        };
        Ok(JoinSide::new(SideSpec {
            guard: self.all_of(guards, &layout)?,
            keys: keys.iter().map(evaluator).collect::<Result<_>>()?,
            key_codec: KeyCodec::ascending(&Vec::from_iter(
                keys.iter().map(|(key, _)| key.ty.clone()),
            ))?,
            rows: RowCodec::new(&layout.types())?,
            alone,
            output,
            expiry,
            outlasts_other,
            is_a_table: is_static,
        }))
    }
}

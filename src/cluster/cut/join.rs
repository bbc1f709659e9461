//! Brings together the rows that a join may pair: a small side goes to every task of the other, and
//! else both are hashed by their equalities. With none, one task has it all.

use super::Cutter;
use super::fragment::Fragment;
use crate::exec::{Alone, operands_by_side};
use crate::plan::{ColumnSet, Expr, Join, JoinKind, Layout, Plan, Side};

impl Cutter<'_> {
    pub(super) fn join(
        &mut self,
        join: Join,
        inputs: Vec<Fragment>,
        needed: &ColumnSet,
    ) -> Fragment {
        let [left, right] = [0, 1].map(|side| Layout::new(inputs[side].plan.columns()));
        let conditions = Vec::from_iter(join.conditions.iter().cloned().flat_map(Expr::conjuncts));
        let equalities = conditions.iter().filter(|condition| condition.is_equality());
        let pairs = equalities.filter_map(|equality| operands_by_side(equality, &left, &right));
        let pairs = Vec::from_iter(pairs.map(|(left, right)| [left.clone(), right.clone()]));
        // Hashing would undo an ORDER BY below it.
        let can_hash = !pairs.is_empty() && !inputs[0].is_sorted;

        // A row that is given for want of a match would be given by every task that had it.
        let can_broadcast = |&side: &usize| {
            Alone::of(&join.kind)[side] == Alone::Nothing
                && !inputs[1 - side].is_single()
                && !self.large_joins.contains(&self.joins)
                && (self.is_small(&inputs[side], needed) || !can_hash)
        };
        let preferred = if join.build == Side::Left { [0, 1] } else { [1, 0] };
        if let Some(side) = preferred
            .into_iter()
            .filter(|&side| side == 1 || !inputs[0].is_sorted)
            .find(can_broadcast)
        {
            return self.broadcast(join, inputs, side, needed);
        }
        if !can_hash
            || inputs.iter().all(|input| input.is_single() || self.is_small(input, needed))
                && inputs.iter().any(Fragment::is_single)
        {
            return self.in_one_task(Plan::Join(join), inputs, needed);
        }
        // A side that is hashed by some of the keys already can stay where it is.
        let reused = |side: usize| {
            let pair_of = |key: &Expr| pairs.iter().find(|pair| pair[side] == *key).cloned();
            inputs[side]
                .keys
                .iter()
                .find_map(|own| own.iter().map(pair_of).collect::<Option<Vec<_>>>())
        };
        let pairs = reused(0).or_else(|| reused(1)).unwrap_or(pairs);
        let keys = |side: usize| Vec::from_iter(pairs.iter().map(|pair| pair[side].clone()));
        let hashed = inputs
            .into_iter()
            .enumerate()
            .map(|(side, input)| self.hashed_by(input, keys(side), needed));
        let hashed = Vec::from_iter(hashed);
        // A side that is padded with NULLs is no longer where its keys say.
        let whole_sides = match join.kind {
            JoinKind::Inner => 2,
            JoinKind::Full => 0,
            _ => 1,
        };
        let keys = hashed[..whole_sides].iter().flat_map(|side| side.keys.clone()).collect();
        Fragment { keys, ..Fragment::of(Plan::Join(join), hashed) }
    }

    fn broadcast(
        &mut self,
        mut join: Join,
        mut inputs: Vec<Fragment>,
        side: usize,
        needed: &ColumnSet,
    ) -> Fragment {
        let build = if side == 0 { Side::Left } else { Side::Right };
        if build != join.build {
            join.build = build;
            join.dynamic_filters = Vec::new();
        }
        let small = inputs.remove(side);
        let Fragment { keys, is_only_of_splits, tasks, .. } = &inputs[0];
        let keys = keys.clone();
        let is_only_of_splits = *is_only_of_splits;
        let tasks = tasks.len();
        let route = self.to_driver(&small);
        inputs.insert(side, self.sent(small, route, tasks, needed));
        self.stages.last_mut().into_iter().for_each(|stage| stage.join = Some(self.joins));
        Fragment { keys, is_only_of_splits, ..Fragment::of(Plan::Join(join), inputs) }
    }
}

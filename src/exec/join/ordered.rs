//! Searches a group of build rows by inequalities, so that a join on BETWEEN, an overlap or a band
//! costs what its result does, and not the product of its inputs.
//!
//! The rows of each group are sorted by one operand, and two binary searches find those within its
//! bounds. For a second operand, as the end of an interval is beside its start, a tree of maxima
//! leads from each row within its bound to the next.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::inequality::Inequality;
use super::ranks::Scale;
use crate::Result;
use crate::data::{Batch, NO_GROUP, RowsByGroup};
use crate::pipeline::cancel;

/// How many nodes of the tree each one above them stands for.
const FAN_OUT: usize = 8;

/// The build rows that one probe row has yet to meet.
#[derive(Clone)]
pub(super) struct Candidates {
    /// Among the members of all groups.
    pub places: Range<usize>,
    /// The least rank of the second operand that can match.
    pub floor: i64,
}

pub(super) struct Order {
    scale: Scale,
    /// That of each member, by its place.
    ranks: Vec<i64>,
    /// The numbers of the inequalities on this operand.
    bounds: Vec<usize>,
    second: Option<Second>,
}

struct Second {
    scale: Scale,
    /// The number of its inequality. The ranks of one that is an upper bound are inverted.
    bound: usize,
    /// The ranks by place, and then level by level the greatest of each [`FAN_OUT`].
    levels: Vec<Vec<i64>>,
}

/// Takes the rows where an operand is NULL out of their groups, since they match nothing.
fn leave_out_nulls(groups: &mut [u32], values: &ArrayRef) {
    if let Some(nulls) = values.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| groups[row] = NO_GROUP);
    }
}

/// The rows of each group with the least and the greatest operand. If any row meets `inequality`,
/// one of those does.
pub(super) fn extremes(
    inequality: &Inequality,
    rows: &Batch,
    groups: &[u32],
) -> Result<RowsByGroup> {
    let values = inequality.build.array(rows)?;
    let ranks = Scale::of(&values)?.ranks(&values)?;
    let mut groups = groups.to_vec();
    leave_out_nulls(&mut groups, &values);
    let mut members = RowsByGroup::new(&groups, rows.rows);
    let mut kept = Vec::new();
    for group in 0..rows.rows {
        let own = &members.rows[members.range(group)];
        let least = own.iter().min_by_key(|&&row| ranks[row as usize]);
        let greatest = own.iter().max_by_key(|&&row| ranks[row as usize]);
        members.starts[group] = kept.len() as u32;
        kept.extend(least.into_iter().chain(greatest));
    }
    members.starts[rows.rows] = kept.len() as u32;
    Ok(RowsByGroup { starts: members.starts, rows: kept })
}

impl Order {
    /// The order of the `rows`, which are in these `groups`, and the members in that order. `None`
    /// if no inequality bounds them.
    pub fn new(
        inequalities: &[Inequality],
        rows: &Batch,
        groups: &[u32],
    ) -> Result<Option<(Self, RowsByGroup)>> {
        let all = || inequalities.iter().enumerate().filter(|(_, it)| it.op.is_ordering());
        let has_both_bounds = |one: &Inequality| {
            all().any(|(_, other)| {
                other.build_expr == one.build_expr && other.is_lower_bound() != one.is_lower_bound()
            })
        };
        let first = all().find(|(_, it)| has_both_bounds(it)).or(all().next());
        let Some((_, first)) = first else { return Ok(None) };
        let (bounds, others): (Vec<_>, Vec<_>) =
            all().partition(|(_, it)| it.build_expr == first.build_expr);

        let mut groups = groups.to_vec();
        let values = first.build.array(rows)?;
        leave_out_nulls(&mut groups, &values);
        let second =
            others.first().map(|(bound, it)| it.build.array(rows).map(|all| (*bound, all)));
        let second = second.transpose()?;
        second.iter().for_each(|(_, values)| leave_out_nulls(&mut groups, values));

        let scale = Scale::of(&values)?;
        let by_row = scale.ranks(&values)?;
        let mut members = RowsByGroup::new(&groups, rows.rows);
        let ranked = members.rows.iter().map(|&row| (by_row[row as usize], row));
        let mut ranked = Vec::from_iter(ranked);
        for group in 0..rows.rows {
            cancel::sort_by_key(&mut ranked[members.range(group)], |entry| *entry);
        }
        let ranks;
        (ranks, members.rows) = ranked.into_iter().unzip();

        let second =
            second.map(|(bound, values)| Second::new(inequalities, bound, &values, &members));
        let bounds = bounds.into_iter().map(|(number, _)| number).collect();
        Ok(Some((Self { scale, ranks, bounds, second: second.transpose()? }, members)))
    }

    pub fn bytes(&self) -> usize {
        let levels = self.second.iter().flat_map(|second| &second.levels);
        levels.chain([&self.ranks]).map(|ranks| size_of_val(ranks.as_slice())).sum()
    }

    /// Narrows the candidates of each row of `probe`. An operand that fails narrows nothing: it
    /// may be one that another condition guards.
    pub fn narrow(&self, all: &mut [Candidates], inequalities: &[Inequality], probe: &Batch) {
        for inequality in self.bounds.iter().map(|&bound| &inequalities[bound]) {
            let Ok(limits) = self.scale.limits(inequality, probe) else { continue };
            for (Candidates { places, .. }, limit) in all.iter_mut().zip(limits) {
                let ranks = &self.ranks[places.clone()];
                match limit {
                    None => places.start = places.end,
                    Some(least) if inequality.is_lower_bound() => {
                        places.start += ranks.partition_point(|&rank| rank < least);
                    }
                    Some(most) => {
                        places.end = places.start + ranks.partition_point(|&rank| rank <= most);
                    }
                }
            }
        }
        let Some(Second { scale, bound, .. }) = &self.second else { return };
        let inequality = &inequalities[*bound];
        let Ok(limits) = scale.limits(inequality, probe) else { return };
        for (candidates, limit) in all.iter_mut().zip(limits) {
            match limit {
                None => candidates.places.start = candidates.places.end,
                Some(limit) => candidates.floor = as_lower_bound(limit, inequality),
            }
        }
    }

    /// The place of the next of `candidates`, which it removes along with those that it passes.
    #[inline]
    pub fn next(&self, Candidates { places, floor }: &mut Candidates) -> Option<usize> {
        if let Some(second) = &self.second {
            places.start = second.first_at_least(*floor, places.clone());
        }
        places.next()
    }
}

fn as_lower_bound(rank: i64, inequality: &Inequality) -> i64 {
    if inequality.is_lower_bound() { rank } else { !rank }
}

impl Second {
    fn new(
        inequalities: &[Inequality],
        bound: usize,
        values: &ArrayRef,
        members: &RowsByGroup,
    ) -> Result<Self> {
        let scale = Scale::of(values)?;
        let by_row = scale.ranks(values)?;
        let rank = |&row: &u32| as_lower_bound(by_row[row as usize], &inequalities[bound]);
        let mut levels = vec![Vec::from_iter(members.rows.iter().map(rank))];
        while let Some(top) = levels.last().filter(|top| top.len() > FAN_OUT) {
            let maxima = top.chunks(FAN_OUT).flat_map(|nodes| nodes.iter().max()).copied();
            levels.push(maxima.collect());
        }
        Ok(Self { scale, bound, levels })
    }

    /// The first of `places` whose rank is at least `floor`, or else their end.
    fn first_at_least(&self, floor: i64, places: Range<usize>) -> usize {
        let mut level = 0;
        let mut node = places.start;
        // How many places a node of this level stands for.
        let mut width = 1;
        while node * width < places.end {
            if self.levels[level][node] < floor {
                node += 1;
                if node.is_multiple_of(FAN_OUT) && level + 1 < self.levels.len() {
                    level += 1;
                    node /= FAN_OUT;
                    width *= FAN_OUT;
                }
            } else if level > 0 {
                level -= 1;
                node *= FAN_OUT;
                width /= FAN_OUT;
            } else {
                return node;
            }
        }
        places.end
    }
}

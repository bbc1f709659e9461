//! `tumble`, `hop`, `session` and `watermark`.

use super::aggregate::refuse_lost_order;
use super::wire::Wire;
use super::{Builder, refusal};
use crate::Result;
use crate::data::{RowCodec, SortOrder};
use crate::exec::{Grouping, wanting};
use crate::plan::{Column, ColumnSet, Computed, Expr, Layout, Plan, TimeWindow, WindowShape};
use crate::stream::time::{
    Frontier, Hold, PaneAggregate, PaneSpec, SessionSpec, Sessions, Watermark,
};

impl Builder<'_> {
    /// The rows of the window's input that are not late, the column of their times, and the
    /// watermark.
    fn watermarked(
        &mut self,
        window: &mut TimeWindow,
        needed: &ColumnSet,
    ) -> Result<(Wire, Column, Frontier)> {
        let mut needed = wanting(needed, [&window.time]);
        let mut input = self.wire(window.input.take(), &needed)?;
        let time =
            window.time.as_column().cloned().unwrap_or_else(|| Column::describing(&window.time));
        if needed.insert(time.id) {
            input = self.streaming(&input, &needed, |rows| {
                rows.extend(vec![(time.clone(), window.time.clone())])
            })?;
        }
        let inherited = input.frontier(&time);
        if input.retracts {
            let hint = "group by time_bucket(size, time), which needs no watermark";
            return Err(refusal("a time window over rows that can be taken back", hint)
                .at(window.time.span));
        }
        if inherited.is_none() && !input.is_in_order {
            let hint = "put each followed table in watermark(table, time) before a UNION ALL, or \
                        in its window before a join";
            return Err(refusal("a time window over rows that come in no fixed order", hint)
                .at(window.time.span));
        }
        let (operator, watermark) = Watermark::new(
            input.layout.position(time.id)?,
            time.name.to_string(),
            window.shape,
            window.lateness,
            inherited,
        );
        let node = self.add(Some("watermark"), operator, &[&input]);
        Ok((input.passing(node, input.layout.clone()), time, watermark))
    }

    pub(super) fn time_window(
        &mut self,
        mut window: TimeWindow,
        needed: &ColumnSet,
    ) -> Result<Wire> {
        let (mut input, time, watermark) = self.watermarked(&mut window, needed)?;
        let [start, end] = window.edges.clone();
        let layout = Layout::new([&input.layout.columns[..], &window.edges].concat());
        let (node, sealed, frontiers) = match window.shape {
            WindowShape::Unwindowed => {
                input.frontiers.push((time.id, watermark));
                return Ok(input);
            }
            WindowShape::Hopping(hopping) => {
                let all = layout.columns.iter().map(|column| column.id).collect();
                let window = TimeWindow { time: time.expr(), ..window };
                let rows = self.streaming(&input, &all, |rows| {
                    Plan::TimeWindow(TimeWindow { input: Box::new(rows), ..window })
                })?;
                let hold = Hold::new(
                    rows.layout.position(end.id)?,
                    rows.layout.types(),
                    watermark.clone(),
                );
                let earliest = watermark.moved(1 - hopping.size);
                let frontiers = vec![
                    (end.id, watermark.moved(1)),
                    (start.id, earliest.clone()),
                    (time.id, earliest),
                ];
                (
                    self.add(Some("window"), hold, &[&rows]),
                    vec![vec![end.id], vec![start.id]],
                    frontiers,
                )
            }
            WindowShape::Session { gap } => {
                let keys = window.partition_by.iter().map(|key| (key, SortOrder::default()));
                let sessions = Sessions::new(SessionSpec {
                    time: input.layout.position(time.id)?,
                    partition_by: self.keys(keys, &input.layout)?,
                    gap,
                    rows: RowCodec::new(&input.layout.types())?,
                    watermark: watermark.clone(),
                });
                let keys =
                    window.partition_by.iter().map(|key| key.as_column().map(|column| column.id));
                let by_start: Option<Vec<_>> = [Some(start.id)].into_iter().chain(keys).collect();
                let sealed = [vec![end.id]].into_iter().chain(by_start).collect();
                (self.add(Some("session"), sessions, &[&input]), sealed, vec![(end.id, watermark)])
            }
        };
        Ok(Wire {
            has_windows_in_order: input.is_in_order,
            sealed,
            frontiers,
            ..Wire::new(node, layout, false)
        })
    }

    /// If `input` is a tumble or a hop, perhaps filtered, and its edges serve only as keys.
    pub(super) fn pane_aggregate(
        &mut self,
        input: &mut Plan,
        keys: &[Computed],
        aggregates: &[Computed],
        needed: &ColumnSet,
    ) -> Result<Option<Wire>> {
        let (conditions, below) = match input {
            Plan::Filter { input, conditions } => (conditions.clone(), &mut **input),
            other => (Vec::new(), other),
        };
        let Plan::TimeWindow(window) = below else { return Ok(None) };
        let WindowShape::Hopping(hopping) = window.shape else { return Ok(None) };
        let edges: ColumnSet = window.edges.iter().map(|edge| edge.id).collect();
        let is_an_edge =
            |(_, key): &Computed| key.as_column().is_some_and(|column| edges.contains(&column.id));
        let (edge_keys, other_keys): (Vec<Computed>, Vec<Computed>) =
            keys.iter().cloned().partition(is_an_edge);
        let mut others =
            other_keys.iter().chain(aggregates).map(|(_, expr)| expr).chain(&conditions);
        if edge_keys.is_empty() || others.any(|expr| expr.reads_any(&edges)) {
            return Ok(None);
        }

        let (rows, time, watermark) = self.watermarked(window, &wanting(needed, &conditions))?;
        refuse_lost_order(rows.is_in_order, aggregates)?;
        let rows = self
            .streaming(&rows, &wanting(needed, [&time.expr()]), |rows| rows.filter(conditions))?;
        let count = Expr::count_of_rows()?;
        let counted = [aggregates, &[(Column::describing(&count), count)]].concat();
        let (grouping, mut exprs) = Grouping::new(&other_keys, &counted, &self.environment)?;
        exprs.push(time.expr());
        let rows = self.computing(&rows, exprs)?;
        let given = other_keys.iter().chain(&counted).map(|(column, _)| column);
        let layout = Layout::new(given.chain(&window.edges).cloned().collect());
        let [start, end] = window.edges.each_ref().map(|edge| edge.id);
        let frontiers = vec![(end, watermark.moved(1)), (start, watermark.moved(1 - hopping.size))];
        let node = self.add(
            Some("window aggregate"),
            PaneAggregate::new(PaneSpec { hopping, grouping, watermark, types: layout.types() }),
            &[&rows],
        );
        let windows = Wire {
            is_summary: true,
            sealed: vec![vec![end], vec![start]],
            frontiers,
            ..Wire::new(node, layout, false)
        };
        let columns = Vec::from_iter(
            other_keys.iter().chain(aggregates).map(|(column, _)| column.passed()).chain(edge_keys),
        );
        self.streaming(&windows, &columns.iter().map(|(column, _)| column.id).collect(), |rows| {
            rows.map(columns)
        })
        .map(Some)
    }
}

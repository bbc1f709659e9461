//! `tumble`, `hop`, `session` and `watermark`.

use foldhash::HashMap;

use super::aggregate::{call_names, refuse_lost_order, state_columns};
use super::wire::Wire;
use super::{Builder, refusal};
use crate::data::{RowCodec, SortOrder};
use crate::exec::{Grouping, wanting};
use crate::plan::{
    Column, ColumnId, ColumnSet, Computed, Expr, FlatMap, Layout, Plan, TRACE_TYPES, TimeWindow,
    WindowShape,
};
use crate::stream::time::{
    Frontier, Hold, OpenSessions, PaneAggregate, PaneSpec, SessionSpec, Sessions, Watermark,
    WatermarkSpec,
};
use crate::{Error, Result};

/// `plan`, where each time window that gives no lateness has the `default`.
pub(super) fn with_lateness(plan: Plan, default: Option<i64>) -> Plan {
    let mut plan = plan.map_inputs(|input| with_lateness(input, default));
    if let Plan::TimeWindow(window) = &mut plan {
        window.lateness = window.lateness.or(default);
    }
    plan
}

pub(super) fn has_a_watermark(node: &Plan) -> bool {
    matches!(node, Plan::TimeWindow(window) if window.lateness.is_some())
}

/// Has each row bring its line and its text up to any watermark, if late rows go to a rejects file.
pub(super) fn trace_late_rows(plan: &mut Plan, traces: &mut HashMap<ColumnId, [Column; 2]>) {
    plan.inputs_mut().into_iter().for_each(|input| trace_late_rows(input, traces));
    if has_a_watermark(plan)
        && let Plan::TimeWindow(window) = plan
    {
        traces.extend(traced(&mut window.input).map(|columns| (window.edges[0].id, columns)));
    }
}

/// `None` if the rows of `plan` have been through a node that cannot pass those columns on.
fn traced(plan: &mut Plan) -> Option<[Column; 2]> {
    match plan {
        Plan::Scan(scan) => {
            let source = scan.source.growing().filter(|source| !source.retracts())?;
            source.rejects()?;
            let columns = TRACE_TYPES.map(|ty| Column::new("", ty));
            scan.columns.extend(columns.clone().into_iter().zip(scan.source.fields().len()..));
            Some(columns)
        }
        Plan::Map { input, columns } => {
            traced(input).inspect(|trace| columns.extend(trace.iter().map(Column::passed)))
        }
        Plan::Filter { input, .. } | Plan::FlatMap(FlatMap { input, .. }) => traced(input),
        Plan::Join(join) if !join.right.is_continuous() => traced(&mut join.left),
        Plan::Join(join) if !join.left.is_continuous() && join.kind.gives_pairs() => {
            traced(&mut join.right)
        }
        _ => None,
    }
}

/// The rows of a time window's input.
struct TimedRows {
    rows: Wire,
    time: Column,
    /// With one, the late rows have been left out.
    watermark: Option<Frontier>,
}

impl Builder<'_> {
    fn timed_rows(&mut self, window: &mut TimeWindow, needed: &ColumnSet) -> Result<TimedRows> {
        let mut needed = wanting(needed, [&window.time]);
        let trace = self.traces.remove(&window.edges[0].id);
        needed.extend(trace.iter().flatten().map(|column| column.id));
        let may_stamp = std::mem::replace(&mut self.may_stamp, true);
        let mut input = self.wire(window.input.take(), &needed)?;
        self.may_stamp = may_stamp;
        let time =
            window.time.as_column().cloned().unwrap_or_else(|| Column::describing(&window.time));
        if needed.insert(time.id) {
            input = self.streaming(&input, &needed, |rows| {
                rows.extend(vec![(time.clone(), window.time.clone())])
            })?;
        }
        let inherited = input.frontier(&time);
        let Some(lateness) = window.lateness.or(inherited.as_ref().map(|_| 0)) else {
            return Ok(TimedRows { rows: input, time, watermark: None });
        };
        if input.retracts {
            let hint = "leave out `lateness`, so that each change corrects its window";
            return Err(refusal(
                "a time window with a watermark over rows that can be taken back",
                hint,
            )
            .at(window.time.span));
        }
        if inherited.is_none() && !input.is_in_order {
            let hint = "leave out `lateness`, or put each followed table in watermark(table, time, \
                        lateness => …) before a UNION ALL, or in its window before a join";
            return Err(refusal("a watermark over rows that come in no fixed order", hint)
                .at(window.time.span));
        }
        let position = |column: &Column| input.layout.position(column.id);
        let positions =
            trace.as_ref().map(|[line, text]| Ok::<_, Error>([position(line)?, position(text)?]));
        let (operator, watermark) = Watermark::new(WatermarkSpec {
            time: position(&time)?,
            name: time.name.to_string(),
            shape: window.shape,
            lateness,
            idle_timeout: window.idle_timeout,
            inherited,
            trace: positions.transpose()?,
            now: self.now.clone(),
        });
        let node = self.add(Some("watermark"), operator, &[&input]);
        trace.iter().flatten().for_each(|column| _ = needed.remove(&column.id));
        let rows = self.narrowed(input.passing(node, input.layout.clone()), &needed)?;
        Ok(TimedRows { rows, time, watermark: Some(watermark) })
    }

    pub(super) fn time_window(
        &mut self,
        mut window: TimeWindow,
        needed: &ColumnSet,
    ) -> Result<Wire> {
        let timed = self.timed_rows(&mut window, needed)?;
        self.windows_of(timed, window)
    }

    fn windows_of(&mut self, timed: TimedRows, window: TimeWindow) -> Result<Wire> {
        let TimedRows { rows: mut input, time, watermark } = timed;
        let window = TimeWindow { time: time.expr(), ..window };
        let Some(watermark) = watermark else { return self.open_windows(&input, window) };
        let [start, end] = window.edges.clone();
        let layout = Layout::new([&input.layout.columns[..], &window.edges].concat());
        let has_windows_in_order = input.is_in_order;
        match window.shape {
            WindowShape::Unwindowed => {
                input.frontiers.push((time.id, watermark));
                Ok(input)
            }
            WindowShape::Hopping(hopping) => {
                let rows = self.with_edges(&input, window)?;
                let end_position = rows.layout.position(end.id)?;
                let hold = Hold::new(end_position, rows.layout.types(), watermark.clone());
                let node = self.add(Some("window"), hold, &[&rows]);
                let earliest = watermark.moved(1 - hopping.size);
                let frontiers = vec![
                    (end.id, watermark.moved(1)),
                    (start.id, earliest.clone()),
                    (time.id, earliest),
                ];
                let sealed = vec![vec![end.id], vec![start.id]];
                Ok(Wire {
                    has_windows_in_order,
                    sealed,
                    frontiers,
                    ..Wire::new(node, layout, false)
                })
            }
            WindowShape::Session { gap } => {
                let spec = self.session_spec(&input, &window, gap)?;
                let node =
                    self.add(Some("session"), Sessions::new(spec, watermark.clone()), &[&input]);
                let keys =
                    window.partition_by.iter().map(|key| key.as_column().map(|column| column.id));
                let by_start: Option<Vec<_>> = [Some(start.id)].into_iter().chain(keys).collect();
                let sealed = [vec![end.id]].into_iter().chain(by_start).collect();
                let frontiers = vec![(end.id, watermark)];
                Ok(Wire {
                    has_windows_in_order,
                    sealed,
                    frontiers,
                    ..Wire::new(node, layout, false)
                })
            }
        }
    }

    /// Each row that has a time, with the edges of its windows unless those are sessions.
    fn with_edges(&mut self, input: &Wire, window: TimeWindow) -> Result<Wire> {
        let all =
            input.layout.columns.iter().chain(&window.edges).map(|column| column.id).collect();
        let shape = match window.shape {
            WindowShape::Session { .. } => WindowShape::Unwindowed,
            other => other,
        };
        self.streaming(input, &all, |rows| {
            Plan::TimeWindow(TimeWindow { input: Box::new(rows), shape, ..window })
        })
    }

    fn session_spec(&self, input: &Wire, window: &TimeWindow, gap: i64) -> Result<SessionSpec> {
        let keys = window.partition_by.iter().map(|key| (key, SortOrder::default()));
        let time = window.time.as_column().ok_or_else(|| Error::internal("a time is no column"))?;
        Ok(SessionSpec {
            time: input.layout.position(time.id)?,
            partition_by: self.keys(keys, &input.layout)?,
            gap,
            rows: RowCodec::new(&input.layout.types())?,
        })
    }

    /// Windows that are never over, so that no row is late.
    fn open_windows(&mut self, input: &Wire, window: TimeWindow) -> Result<Wire> {
        let open_edges = window.added_columns().iter().map(|edge| edge.id).collect();
        let rows = self.with_edges(input, window.clone())?;
        let WindowShape::Session { gap } = window.shape else {
            return Ok(Wire { open_edges, ..rows });
        };
        let layout = Layout::new([&rows.layout.columns[..], &window.edges].concat());
        let spec = self.session_spec(&rows, &window, gap)?;
        let sessions = OpenSessions::new(spec, RowCodec::new(&layout.types())?);
        let node = self.add(Some("open sessions"), sessions, &[&rows]);
        Ok(Wire { is_consolidated: true, open_edges, ..Wire::new(node, layout, true) })
    }

    /// If `input` is a tumble or a hop with a watermark, perhaps filtered, and its edges serve only
    /// as keys.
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
        let reads_more = |expr: &Expr| expr.reads_any(&edges) || expr.reads_clock();
        if edge_keys.is_empty() || window.time.reads_clock() || others.any(reads_more) {
            return Ok(None);
        }

        let timed = self.timed_rows(window, &wanting(needed, &conditions))?;
        let TimedRows { rows, time, watermark: Some(watermark) } = timed else {
            let windows = self.windows_of(timed, window.clone())?;
            let rows = self.streaming(&windows, needed, |rows| rows.filter(conditions))?;
            refuse_lost_order(rows.is_in_order, aggregates)?;
            return self.standing_aggregate(&rows, keys, aggregates).map(Some);
        };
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
        let names = call_names(&counted);
        let state = ("window aggregate", state_columns(&other_keys, &grouping, &names));
        let spec = PaneSpec { hopping, grouping, names, watermark, types: layout.types() };
        let node = self.add_holding(Some(state), PaneAggregate::new(spec), &[&rows]);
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

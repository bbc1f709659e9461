//! What EXPLAIN says of a view: how each stage is kept, and under ANALYZE what it had to do.

use super::refresh::{Refreshed, Work, node_at};
use super::stages::{Keeps, Stage, Upkeep};
use crate::plan::Plan;

const MOST_NAMED_FILES: usize = 5;

pub(crate) fn report(view: &str, stages: &[Stage], refreshed: Option<&Refreshed>) -> Vec<String> {
    let mut lines = vec![format!("materialised view {view}")];
    for (number, stage) in stages.iter().enumerate() {
        lines.push(format!("  stage {} {}", number + 1, upkeep_of(stage)));
        let work = refreshed.filter(|_| !matches!(stage.upkeep, Upkeep::Chained));
        lines.extend(work.map(|it| format!("    {}", work_done(stage, &it.work[number]))));
        let mut plan = stage.plan.explain();
        if let Upkeep::ByPiece { keeps: Keeps::States, .. } = stage.upkeep {
            // The second phase is a later stage's.
            plan = plan[1..].iter().map(|line| line[2..].to_owned()).collect();
        }
        lines.extend(plan.into_iter().map(|line| format!("    {line}")));
    }
    lines
}

fn upkeep_of(stage: &Stage) -> String {
    match &stage.upkeep {
        Upkeep::ByPiece { path, keeps } => {
            let what = match keeps {
                Keeps::Rows => "rows",
                Keeps::States => "groups",
                Keeps::FirstRows => "first rows",
            };
            let table = match node_at(&stage.plan, path) {
                Plan::Received(node) => format!("stage {}", node.stage + 1),
                Plan::Scan(scan) => scan.name.clone(),
                _ => "its input".to_owned(),
            };
            format!("is incremental: it keeps the {what} of each piece of {table}")
        }
        Upkeep::Chained => "is incremental: it has the pieces of its inputs".to_owned(),
        Upkeep::Whole(None) => "is computed once".to_owned(),
        Upkeep::Whole(Some(reason)) => format!("is computed again after a change: {reason}"),
        Upkeep::Never(reason) => format!("is computed at every read: {reason}"),
    }
}

fn work_done(stage: &Stage, Work { pieces, computed, files }: &Work) -> String {
    let done = match stage.upkeep {
        _ if *computed == 0 => "nothing was computed".to_owned(),
        Upkeep::ByPiece { .. } if *pieces == 1 => "its one piece was computed".to_owned(),
        Upkeep::ByPiece { .. } => format!("computed {computed} of {pieces} pieces"),
        _ => "it was computed".to_owned(),
    };
    let (named, others) = files.split_at(files.len().min(MOST_NAMED_FILES));
    match (named.join(", "), others.len()) {
        _ if files.is_empty() => format!("({done})"),
        (named, 0) => format!("({done}; read {named})"),
        (named, others) => format!("({done}; read {named} and {others} more)"),
    }
}

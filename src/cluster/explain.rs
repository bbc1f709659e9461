//! Stages as people read them, the last first, as each node is above those that it reads.

use super::cut::CutStage;
use super::program::{Gives, Route, Work};
use crate::plan::joined;

pub(super) fn explain(stages: &[CutStage]) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, CutStage { work: Work { plan, gives, route }, tasks, .. }) in
        stages.iter().enumerate().rev()
    {
        let sent = match (route, gives) {
            (_, Gives::Sample(_)) => "sampled for ranges".to_owned(),
            (Route::ByKey { keys, tasks }, _) => {
                format!("hashed by {} to {tasks}", joined(keys, ", "))
            }
            (Route::ByRange { keys, tasks, .. }, _) => {
                format!("in ranges of {} to {tasks}", joined(keys, ", "))
            }
            (Route::ToOne, _) => "gathered".to_owned(),
            _ if number + 1 == stages.len() => "the result".to_owned(),
            (Route::ToDriver(_), _) => "broadcast".to_owned(),
            _ => "kept".to_owned(),
        };
        let tasks = if tasks.len() == 1 {
            "a single task".to_owned()
        } else {
            format!("{} tasks", tasks.len())
        };
        lines.push(format!("stage {}: {tasks}, {sent}", number + 1));
        match gives {
            // The first line would be the phase that combines.
            Gives::States => lines.extend(plan.explain().into_iter().skip(1)),
            _ => lines.extend(plan.explain().into_iter().map(|line| format!("  {line}"))),
        }
    }
    lines
}

//! How much memory this process may have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The least of the machine's memory and, on Linux, the limit of the process's control group.
pub(super) fn memory() -> Option<usize> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|bytes| *bytes > 0);
    let least = machine.into_iter().chain(control_group_limit(&mut system)).min()?;
    Some(usize::try_from(least).unwrap_or(usize::MAX))
}

fn control_group_limit(system: &mut System) -> Option<u64> {
    let own = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    Some(system.process(own)?.cgroup_limits()?.total_memory)
}

//! How much memory this process may have.

use std::fs;
use std::path::Path;

/// The least of the machine's memory and the limits of its control groups. Only Linux tells.
pub(super) fn memory() -> Option<usize> {
    let total = |info: String| {
        let line = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        line.trim_end_matches("kB").trim().parse::<usize>().ok()?.checked_mul(1024)
    };
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let machine = fs::read_to_string("/proc/meminfo").ok().and_then(total);
    machine.into_iter().chain(group_limit(Path::new("/sys/fs/cgroup"), &groups)).min()
}

/// `groups` has a line `number:controllers:path` for each hierarchy. Every ancestor's limit holds.
fn group_limit(root: &Path, groups: &str) -> Option<usize> {
    let of_line = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| {
            fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(path).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_line).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_of_a_group_and_its_ancestors_holds() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/memory.max", "700\n"),
            ("a/b/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "900\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, limit))
                .unwrap();
        }
        assert_eq!(group_limit(root.path(), "0::/a/b\n"), Some(700));
        assert_eq!(group_limit(root.path(), "5:cpu:/a\n4:memory:/hidden\n"), Some(900));
        assert_eq!(group_limit(root.path(), "0::/\n"), None);
    }
}

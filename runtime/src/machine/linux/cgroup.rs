//! The limits that control groups, of version 1 or 2, set on this process.
//!
//! A group's limit binds all the groups below it, so the tightest one on the way up counts.

use std::path::{Path, PathBuf};

use super::files;

#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

/// The whole cores that the quota keeps busy, at least one. A thread for a fraction of a core
/// would have the kernel stop every thread for part of each period.
pub(super) fn cpu_quota(root: &Path) -> Option<usize> {
    let quota = |(version, group): (Version, PathBuf)| -> Option<usize> {
        // No limit is written `-1` or `max`, neither of which parses.
        let (quota, period): (usize, usize) = match version {
            Version::One => (
                files::value(&group.join("cpu.cfs_quota_us"))?,
                files::value(&group.join("cpu.cfs_period_us"))?,
            ),
            Version::Two => {
                let text = files::text(&group.join("cpu.max"))?;
                let (quota, period) = text.trim().split_once(' ')?;
                (quota.parse().ok()?, period.parse().ok()?)
            }
        };
        Some(quota.checked_div(period)?.max(1))
    };
    groups(root, "cpu").into_iter().filter_map(quota).min()
}

/// The bytes left under the memory limits, once cached files are dropped.
pub(super) fn memory_room(root: &Path) -> Option<u64> {
    let room = |(version, group): (Version, PathBuf)| -> Option<u64> {
        let stat = files::text(&group.join("memory.stat")).unwrap_or_default();
        let stat = |key: &str| files::field(&stat, key)?.parse::<u64>().ok();
        let value = |file: &str| files::value::<u64>(&group.join(file));
        // Shared memory is not on the file lists, and cannot be dropped.
        let (limits, used, cached) = match version {
            Version::One => (
                // The second also covers groups above the mount, which a container cannot see.
                [value("memory.limit_in_bytes"), stat("hierarchical_memory_limit")],
                value("memory.usage_in_bytes"),
                [stat("total_active_file"), stat("total_inactive_file")],
            ),
            Version::Two => (
                // Past `memory.high` a process is not killed, but slowed almost to a halt.
                [value("memory.max"), value("memory.high")],
                value("memory.current"),
                [stat("active_file"), stat("inactive_file")],
            ),
        };
        let held = used.unwrap_or(0).saturating_sub(cached.into_iter().flatten().sum());
        Some(limits.into_iter().flatten().min()?.saturating_sub(held))
    };
    groups(root, "memory").into_iter().filter_map(room).min()
}

/// The folders of this process's groups for `controller`, and of their visible ancestors.
fn groups(root: &Path, controller: &str) -> Vec<(Version, PathBuf)> {
    let read = |file| files::text(&root.join("proc/self").join(file)).unwrap_or_default();
    let (memberships, mounts) = (read("cgroup"), read("mountinfo"));
    let mut groups = Vec::new();
    for membership in memberships.lines() {
        let (version, path) = match membership.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => (Version::Two, path),
            [_, controllers, path] if lists(controllers, controller) => (Version::One, path),
            _ => continue,
        };
        for (top, point) in mounts.lines().filter_map(|line| mount(line, version, controller)) {
            // A container's mount shows only the part of the hierarchy under `top`.
            if let Ok(below) = Path::new(path).strip_prefix(top) {
                let point = root.join(point.trim_start_matches('/'));
                groups.extend(below.ancestors().map(|group| (version, point.join(group))));
            }
        }
    }
    groups
}

/// If a line of `mountinfo` mounts the controller's hierarchy: the group at its top, and where.
fn mount(line: &str, version: Version, controller: &str) -> Option<(String, String)> {
    let (place, source) = line.split_once(" - ")?;
    let mut source = source.split(' ');
    let is_wanted = match (version, source.next()?) {
        (Version::One, "cgroup") => lists(source.nth(1)?, controller),
        (Version::Two, "cgroup2") => true,
        _ => false,
    };
    let unescape = |path: &str| path.replace(r"\040", " ").replace(r"\134", r"\");
    let mut place = place.split(' ').skip(3).map(unescape);
    if is_wanted { Some((place.next()?, place.next()?)) } else { None }
}

fn lists(list: &str, name: &str) -> bool {
    list.split(',').any(|item| item == name)
}

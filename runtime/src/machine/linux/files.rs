//! The text formats of `/proc` and `/sys`. A file that is absent or strange gives `None`.

use std::path::Path;
use std::str::FromStr;

/// Lossy, because process names and mount points in these files are arbitrary bytes.
pub(super) fn text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

/// The one value that a file holds.
pub(super) fn value<T: FromStr>(path: &Path) -> Option<T> {
    text(path)?.trim().parse().ok()
}

/// The one [list](cpu_list) that a file holds.
pub(super) fn list(path: &Path) -> Option<Vec<usize>> {
    cpu_list(&text(path)?)
}

/// The second word of the line whose first word is `key`.
pub(super) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        if words.next()? == key { words.next() } else { None }
    })
}

/// The numbers of a list such as `0-3,8`. The kernel writes them in ascending order.
pub(super) fn cpu_list(list: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    (!cpus.is_empty()).then_some(cpus)
}

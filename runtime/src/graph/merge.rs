//! Several tasks as one.

use rustc_hash::FxHashMap;

use super::{Body, Links, Mode, ReplicaPool};
use crate::error::run_part;

/// The accesses and the body of a task that runs `parts` in turn. It lists each piece of data once,
/// in the order of first use, as written if any part writes it.
///
/// A part that lists written data twice is given back alone, for the flow to refuse.
pub(crate) fn merge(mut parts: Vec<(&'static str, Links, Body)>) -> (Links, Body) {
    // For each piece of data: its place in the union, and the last part's use of it.
    let (mut union, mut seen) = (Links::default(), FxHashMap::default());
    for (index, (_, links, _)) in parts.iter().enumerate() {
        for link in &links.0 {
            let (place, last) = seen.entry(link.cell).or_insert_with(|| {
                union.push(link.cell, Mode::Read);
                (union.0.len() - 1, None)
            });
            let before = last.replace((index, link.mode)).filter(|&(part, _)| part == index);
            if before.is_some_and(|(_, mode)| mode == Mode::Write || link.mode == Mode::Write) {
                let (_, links, body) = parts.swap_remove(index);
                return (links, body);
            }
            if link.mode == Mode::Write {
                union.0[*place].mode = Mode::Write;
            }
        }
    }
    let run = move |pool: &ReplicaPool| {
        parts.into_iter().try_for_each(|(kernel, links, body)| {
            // An earlier part may have made replicas of what this one writes.
            links.clear_written(pool);
            // SAFETY: the union grants every access of this part, and no other part is running.
            run_part(kernel, || unsafe { body.run(pool) })
        })
    };
    (union, Body::inline(run))
}

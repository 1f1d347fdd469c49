//! The file that a context writes its traces to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tilework_dense::fork;
use tilework_models::output::{self, Kind};
use tilework_runtime::Trace;

use crate::Error;
use crate::planning::places::installed_files;

const TRACE: Kind = Kind {
    name: "a trace of tilework's",
    is_in: |path| output::begins_with(path, &tilework_runtime::TRACE_BEGINNINGS),
};

/// `t.1.json` for rank 1 and `t.json`. Ranks share a stream.
pub(crate) fn file_of_rank(path: PathBuf, rank: usize) -> PathBuf {
    if output::is_stream(&path) {
        return path;
    }
    let extension = path.extension().unwrap_or_default().display();
    path.with_extension(format!("{rank}.{extension}").trim_end_matches('.'))
}

/// Refuses the setting `name` if its file is, or would become, one that a trace must not replace.
pub(crate) fn check(name: &'static str, path: &Path, tuning: Option<PathBuf>) -> Result<(), Error> {
    let tuning_files = Vec::from_iter(tuning.into_iter().chain(installed_files()));
    TRACE.check(path, &tuning_files).map_err(|why| Error::Setting { name, cause: why.to_string() })
}

pub(crate) fn write(trace: &Trace, path: &Path) -> Result<(), Error> {
    let mut text = Vec::new();
    let is_graph = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("dot"));
    let made = if is_graph { trace.write_dot(&mut text) } else { trace.write_perfetto(&mut text) };
    let write = || {
        // The program may have put a file of its own there since the context was built.
        let allowed = TRACE.check(path, &[]).map_err(io::Error::other);
        allowed.and_then(|()| output::open(path)?.write_all(&text))
    };
    // Calls that end together would mix their traces. A forked child would share the lock.
    made.and_then(|()| fork::postponed(|| output::exclusively(path, write)))
        .map_err(|error| Error::Trace { path: path.to_owned(), source: error.into() })
}

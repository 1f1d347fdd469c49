//! The file in which a context lists its calls, for `install-tune --workload`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tilework_dense::fork;
use tilework_models::MAX_FILE_BYTES;
use tilework_models::output::{self, Kind};
use tilework_models::record::{self, BEGINNING, Job};

use crate::Error;
use crate::planning::places::installed_files;
use crate::settings::Settings;

const RECORD: Kind = Kind {
    name: "a record of tilework's calls",
    is_in: |path| Ok(output::begins_with(path, &[BEGINNING])? || record::read(path).is_ok()),
};
/// A kind of call gets a new line once its count has grown by this part. A program need not end in
/// any orderly way, so that is also the most that its record can lack.
const GROWTH: u64 = 32;
/// Room for the lines that other processes add at the same moment.
const SPARE_BYTES: u64 = 1 << 16;

/// Refuses a file that holds something else, or cannot be added to.
pub(crate) fn check(path: &Path, settings: &Settings) -> Result<(), Error> {
    let refusal = |cause| Error::Setting { name: "TILEWORK_RECORD", cause };
    let others = settings.tuning.iter().chain(&settings.trace).cloned().chain(installed_files());
    RECORD.check(path, &Vec::from_iter(others)).map_err(|why| refusal(why.to_string()))?;
    open(path).map(drop).map_err(|error| refusal(format!("{}: {error}", path.display())))
}

fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

#[derive(Debug)]
pub(crate) struct Record {
    path: PathBuf,
    counts: Mutex<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    process: u32,
    of_jobs: HashMap<Job, Count>,
}

impl Counts {
    /// A forked child starts afresh: what it has inherited is its parent's to write.
    fn own(&mut self) -> &mut HashMap<Job, Count> {
        if std::mem::replace(&mut self.process, std::process::id()) != self.process {
            self.of_jobs.clear();
        }
        &mut self.of_jobs
    }
}

#[derive(Debug, Default)]
struct Count {
    written: u64,
    pending: u64,
}

impl Record {
    pub fn new(path: &Path) -> Self {
        // The program may change its folder.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self { path, counts: Mutex::default() }
    }

    pub fn add(&self, job: Job) {
        if job.size.rows == 0 || job.size.cols == 0 {
            return;
        }
        // A forked child would find the lock taken for ever.
        fork::postponed(|| {
            let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
            let count = counts.own().entry(job).or_default();
            count.pending += 1;
            if count.pending * GROWTH > count.written {
                count.written += count.pending;
                self.write(job, std::mem::take(&mut count.pending));
            }
        });
    }

    /// A record that can no longer be written is no reason to fail a call.
    fn write(&self, job: Job, calls: u64) {
        let _ = open(&self.path).and_then(|mut file| {
            let has_room = file.metadata()?.len() + SPARE_BYTES < MAX_FILE_BYTES;
            if has_room { file.write_all(job.line(calls).as_bytes()) } else { Ok(()) }
        });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let counts =
            std::mem::take(self.counts.get_mut().unwrap_or_else(PoisonError::into_inner).own());
        for (job, count) in counts.into_iter().filter(|(_, count)| count.pending > 0) {
            self.write(job, count.pending);
        }
    }
}

#[cfg(test)]
mod tests {
    use tilework_models::{Dimensions, Precision, Routine};

    use super::*;

    #[test]
    fn a_forked_child_writes_its_own_calls_and_none_of_its_parents() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let job =
            Job { routine: Routine::Lu, precision: Precision::F64, size: Dimensions::square(9) };
        let record = Record::new(file.path());
        (0..1000).for_each(|_| record.add(job));
        let written = || record::read(file.path()).unwrap()[0].1;
        let by_the_parent = written();
        assert!((970..1000).contains(&by_the_parent));
        record.counts.lock().unwrap().process ^= 1;
        record.add(job);
        drop(record);
        assert_eq!(written(), by_the_parent + 1);
    }
}

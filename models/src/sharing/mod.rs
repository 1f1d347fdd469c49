//! How processes share a file that they write, which differs between systems.
//!
//! On Unix a lock binds only those who ask for it, and an open file can be renamed over. So a writer
//! locks the file itself, and its draft. On Windows a lock would keep readers out, and an open file
//! is in a rename's way. So there a file is held by having it open, and a writer holds one beside
//! the file that it replaces. Either way, what a killed process held is free.

#[cfg(not(windows))]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(windows))]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[test]
fn writers_of_a_file_in_place_take_turns_and_may_read_it() {
    use std::fs;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("count");
    fs::write(&path, "0").unwrap();
    let add_one = || {
        let count: u32 = fs::read_to_string(&path)?.parse().unwrap();
        std::thread::yield_now();
        fs::write(&path, (count + 1).to_string())
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|_| exclusively(&path, add_one).unwrap()));
        }
    });
    assert_eq!(fs::read_to_string(&path).unwrap(), "100");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

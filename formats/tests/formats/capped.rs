//! Files that lie about their size, read in a process whose address space is capped.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::{env, fs, thread};

use tilework_dense::Cyclic;
use tilework_formats::{Bytes, Cause, Error, Layout, read_share};

use crate::npy::npy;
use crate::{gzip, market};

const MIB: usize = 1 << 20;
const CAP: usize = 192 * MIB;
const LIMIT: Bytes = Bytes(8 << 20);
/// With this limit, only the cap stands in a matrix's way.
const NO_LIMIT: Bytes = Bytes(u64::MAX);
/// More than a pipe and its reader hold, even with pages of 64 KiB.
const BUFFERED: usize = 2 * MIB;
const ARRAY: &str = "%%MatrixMarket matrix array real general\n";

/// Runs the calling test again in a child process under the cap, where it calls `body`.
fn under_the_cap(body: impl FnOnce()) {
    if env::var_os("UNDER_THE_CAP").is_some() {
        assert!(Vec::<u8>::new().try_reserve(CAP).is_err(), "there is no cap");
        return body();
    }
    let child = Command::new("sh")
        .args(["-c", &format!("ulimit -v {} && exec \"$@\"", CAP >> 10), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        // Otherwise glibc reserves 64 MiB of addresses for each thread.
        .envs([("UNDER_THE_CAP", "1"), ("MALLOC_ARENA_MAX", "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let [out, err] = [&child.stdout, &child.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(child.status.success() && out.contains(" 1 passed"), "{}\n{out}{err}", child.status);
}

/// The errors for a file, plain and gzipped.
fn refusals(content: impl AsRef<[u8]>, limit: Bytes) -> [Error; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    [content.as_ref(), &gzip(&content)].map(|content| {
        fs::write(&file, content).unwrap();
        tilework_formats::read(&file, limit).map(|a| a.shape()).unwrap_err()
    })
}

/// The errors for `start` and then `unit` without end, from a pipe: plain, and as a gzip bomb.
/// The reader must stop within `most` bytes of the text, and what is buffered.
fn endless(start: impl AsRef<[u8]>, unit: &[u8], most: usize) -> [Error; 2] {
    endless_share(start.as_ref(), unit, most, [Cyclic::ALL; 2])
}

fn endless_share(start: &[u8], unit: &[u8], most: usize, share: [Cyclic; 2]) -> [Error; 2] {
    let block = unit.repeat(MIB.div_ceil(unit.len()));
    [[start.to_vec(), block.clone()], [gzip(start), gzip(&block)]].map(|[start, sent]| {
        let (reader, mut writer) = io::pipe().unwrap();
        let blocks = most.div_ceil(block.len()) + BUFFERED.div_ceil(sent.len());
        let sender = thread::spawn(move || {
            writer.write_all(&start)?;
            (0..blocks).try_for_each(|_| writer.write_all(&sent))
        });
        let path = format!("/dev/fd/{}", reader.as_raw_fd());
        let error = read_share(path, LIMIT, Layout::default(), share).map(|it| it.shape);
        drop(reader);
        assert!(sender.join().unwrap().is_err(), "the whole stream was read: {error:?}");
        error.unwrap_err()
    })
}

#[track_caller]
fn assert_say(errors: [Error; 2], line: Option<u64>, cause: &str) {
    for error in errors {
        assert!(error.line == line && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_huge_market_header_is_refused_on_its_own_line() {
    under_the_cap(|| {
        for lines in ["array real general / 40000 40000", "coordinate real symmetric / 4e4 4e4 1"] {
            let content = market(&format!("{lines} / 1"));
            assert_say(refusals(&content, LIMIT), Some(2), "11.9 GiB of memory, and the limit is");
            for error in refusals(&content, NO_LIMIT) {
                assert!(matches!(error.cause, Cause::Allocation(_)) && error.line == Some(2));
            }
        }
    });
}

#[test]
fn a_huge_count_of_market_entries_reserves_nothing() {
    under_the_cap(|| {
        let content = market("coordinate real general / 2 2 1000000000000 / 1 1 1");
        assert_say(refusals(content, NO_LIMIT), Some(3), "after 1 of the 1000000000000 entries");
    });
}

#[test]
fn a_symmetric_matrix_that_only_just_fits_is_an_error_and_no_abort() {
    under_the_cap(|| {
        // Steps of 0.6 MiB, down from the cap to the first matrix that is allocated.
        let is_allocated = |n: &usize| {
            let content = market(&format!("coordinate real symmetric / {n} {n} 1"));
            match refusals(content, NO_LIMIT) {
                [Error { cause: Cause::Allocation(_), .. }, _] => false,
                [Error { cause: Cause::TooFew { found: 0, .. }, .. }, _] => true,
                [error, _] => panic!("{error}"),
            }
        };
        let largest = (CAP / 8).isqrt();
        assert!((1..=largest).rev().step_by(8).find(is_allocated).unwrap() < largest);
    });
}

#[test]
fn a_huge_npy_header_is_refused_before_its_data() {
    under_the_cap(|| {
        let content = npy("<f8", "False", "(40000, 40000)", &[0; 8]);
        let [plain, gzipped] = refusals(&content, LIMIT).map(|error| error.cause);
        assert!(matches!(plain, Cause::NpyLength { declared: 12_800_000_000, found: 8 }));
        assert!(matches!(gzipped, Cause::TooLarge { rows: 40000, cols: 40000, .. }));
        assert!(matches!(refusals(&content, NO_LIMIT)[1].cause, Cause::Allocation(_)));
        let errors = endless(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", b" ", MIB);
        assert_say(errors, None, "4294967295 bytes, and the limit is 10000");
    });
}

#[test]
fn endless_data_is_refused_at_the_first_entry_too_many() {
    under_the_cap(|| {
        let errors = endless(format!("{ARRAY}2 2\n"), b"1\n", MIB);
        assert_say(errors, Some(7), "more entries than the 4");
        let errors = endless(npy("<f8", "False", "(2, 2)", &[]), &[0], MIB);
        assert_say(errors, None, "more entries than the 4");
    });
}

#[test]
fn an_endless_table_is_refused_at_the_row_that_passes_the_limit() {
    under_the_cap(|| {
        let errors = endless("", &[b"1,".repeat(1023), b"1\n".into()].concat(), 3 * MIB);
        assert_say(errors, Some(1025), "a 1025 × 1024 matrix takes 8.0 MiB");
        // A share that has none of the columns must stop too.
        let errors = endless_share(b"", b"1\n", 3 * MIB, [Cyclic::ALL, Cyclic::new(1, 2, 1)]);
        assert_say(errors, Some((1 << 20) + 1), "the limit is 8.0 MiB");
    });
}

#[test]
fn a_table_of_one_column_takes_no_more_than_twice_its_matrix() {
    under_the_cap(|| {
        let (file, rows) = (tempfile::NamedTempFile::new().unwrap(), 4 * MIB);
        fs::write(&file, "1\n".repeat(rows)).unwrap();
        // This leaves three times the matrix, less what the program itself takes.
        let ballast = std::hint::black_box(vec![0u8; CAP - 3 * 8 * rows]);
        assert_eq!(tilework_formats::read(&file, NO_LIMIT).unwrap().shape(), (rows, 1));
        drop(ballast);
    });
}

#[test]
fn an_endless_line_is_refused_in_each_text_format() {
    under_the_cap(|| {
        for (start, line) in [("", 1), ("1,2\n", 2), (ARRAY, 2), (&format!("{ARRAY}1 1\n"), 3)] {
            for unit in [&b"1"[..], b"1,", b" ", b"\0", b"\xff"] {
                let errors = endless(start, unit, 5 * MIB);
                assert_say(errors, Some(line), "longer than the limit of 4.0 MiB");
            }
        }
    });
}

#[test]
fn endless_comments_blank_lines_and_quotes_are_refused() {
    under_the_cap(|| {
        for (start, unit) in [(ARRAY, "%"), (ARRAY, " "), ("1,2\n", "#"), ("1,2\n", ",")] {
            let line = format!("{}\n", unit.repeat(1023));
            let errors = endless(start, line.as_bytes(), 17 * MIB);
            assert_say(errors, Some(16386), "16.0 MiB of comments and blank lines");
        }
        for error in endless("1,2\n\"", b"a,b,c,d,e,f,g\n", 5 * MIB) {
            assert!(matches!(error.cause, Cause::OpenQuote { line: 2 }), "{error}");
        }
    });
}

#[test]
fn the_longest_lines_of_a_table_are_cut_into_cells_within_the_cap() {
    under_the_cap(|| {
        for (unit, count, cause) in [
            (&b","[..], 4 * MIB - 1, "more than the limit of 1048576 cells"),
            (b"1;", MIB, "more than the limit of 1048576 cells"),
            (b"1\t", MIB, "more than the limit of 1048576 cells"),
            (b"1 ", MIB, "more than the limit of 1048576 cells"),
            (b"1,", MIB - 1, "a 2 × 1048576 matrix takes 16.0 MiB"),
            (b"1   ", MIB - 1, "a 2 × 1048576 matrix takes 16.0 MiB"),
            (b"\xff", 4 * MIB - 1, "longer than the limit"),
            (b"x", 4 * MIB - 1, "no row of numbers"),
        ] {
            let line = [&unit.repeat(count)[..], b"1\n"].concat();
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, gzip(line).repeat(4)).unwrap();
            let error = tilework_formats::read(&file, LIMIT).map(|a| a.shape()).unwrap_err();
            assert!(error.to_string().contains(cause), "{unit:?}: {error}");
        }
    });
}

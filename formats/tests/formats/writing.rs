//! What is written reads back, and what was there is safe.

use std::fs;

use tilework_dense::{Matrix, c64};
use tilework_formats::{AnyMatrix, Cause, check_writable, read, write};
use tilework_testing::same_bits;

use crate::LIMIT;

#[test]
fn every_finite_value_reads_back_with_the_same_bits() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let edges = [8.525, 0.0, -0.0, f64::MAX, f64::MIN_POSITIVE, 5e-324, 0.1, 1e16];
    let any = std::iter::repeat_with(|| f64::from_bits(rng.u64(..))).filter(|x| x.is_finite());
    let values: Vec<f64> = edges.into_iter().chain(any).take(1000).collect();
    for name in ["x.mtx", "x.mtx.gz", "x.npy", "x.npy.gz", "x.csv", "x.TSV", "x.csv.gz"] {
        let path = folder.path().join(name);
        for (rows, cols) in [(0, 0), (3, 0), (0, 3), (1, 1), (1, 7), (7, 1), (2, 2), (25, 20)] {
            let a = Matrix::from_fn(rows, cols, |i, j| values[i + j * rows]);
            if rows * cols == 0 && name.to_lowercase().contains("sv") {
                let error = write(&path, a.view()).unwrap_err();
                assert!(matches!(error.cause, Cause::EmptyTable { .. }), "{error}");
                continue;
            }
            write(&path, a.view().transposed()).unwrap();
            let AnyMatrix::Real(back) = read(&path, LIMIT).unwrap() else { panic!("not real") };
            assert!(same_bits(back.view(), a.view().transposed()));

            let z = Matrix::from_fn(rows, cols, |i, j| c64::new(values[999 - j], a[(i, j)]));
            write(&path, z.view()).unwrap();
            assert!(same_bits(read(&path, LIMIT).unwrap().into_complex().view(), z.view()));
        }
        assert_eq!(fs::read(&path).unwrap().starts_with(b"\x1f\x8b"), name.ends_with(".gz"));
    }
}

#[test]
fn the_extension_chooses_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let written = |name| {
        let path = folder.path().join(name);
        write(&path, Matrix::from_rows(&[[1.0, -0.5], [2e30, 4.0]]).view()).unwrap();
        fs::read(path).unwrap()
    };
    assert_eq!(written("x.csv"), b"1.0,-0.5\n2e30,4.0\n");
    assert_eq!(written("x.tsv"), b"1.0\t-0.5\n2e30\t4.0\n");
    assert!(written("x.npy").starts_with(b"\x93NUMPY") && written("x").starts_with(b"%%Matrix"));
}

#[test]
fn refusals_and_checks_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.mtx");
    fs::write(&path, "old").unwrap();
    let error = write(&path, Matrix::from_rows(&[[1.0, f64::NAN]]).view()).unwrap_err();
    assert!(matches!(error.cause, Cause::NotFinite { row: 1, col: 2 }));

    check_writable(&path).unwrap();
    check_writable(folder.path().join("new.mtx")).unwrap();
    for name in ["absent/x.mtx", "."] {
        let error = check_writable(folder.path().join(name)).unwrap_err();
        assert!(matches!(error.cause, Cause::Write(_)), "{error}");
    }
    for name in ["x.npz", "x.XLSX.gz"] {
        let error = check_writable(folder.path().join(name)).unwrap_err();
        assert!(matches!(error.cause, Cause::OtherFormat { .. }), "{error}");
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [file, link, fresh] = ["x.mtx", "link.mtx", "new.mtx"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let a = Matrix::from_rows(&[[2.0]]);
    fs::write(&file, "old").unwrap();
    write(&fresh, a.view()).unwrap();
    assert_eq!(mode(&fresh), mode(&file));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("x.mtx", &link).unwrap();
    write(&link, a.view()).unwrap();
    assert!(link.is_symlink());
    assert_eq!(mode(&file), 0o640);
    assert_eq!(read(&file, LIMIT).unwrap(), AnyMatrix::Real(a.clone()));

    fs::remove_file(&file).unwrap();
    write(&link, a.view()).unwrap();
    assert!(link.is_symlink() && file.is_file());
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_open_as_a_stream_is_added_to() {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "earlier\n").unwrap();
    let stream = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&log));
    write(stream, Matrix::from_rows(&[[2.0]]).view()).unwrap();
    assert!(fs::read_to_string(&log).unwrap().starts_with("earlier\n%%MatrixMarket"));
}

#[cfg(windows)]
#[test]
fn a_device_of_windows_is_written_directly() {
    for name in ["NUL", "nul", r"\\.\NUL"] {
        check_writable(name).unwrap();
        write(name, Matrix::from_rows(&[[2.0]]).view()).unwrap();
    }
    assert!(!tilework_models::output::is_stream(r"\\.\C:\x.mtx".as_ref()));
}

#[cfg(unix)]
#[test]
fn a_pipe_is_written_and_read_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe.gz");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let a = tilework_testing::random::<f64>(100, 100, 4);
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        move || read(pipe, LIMIT)
    });
    write(&pipe, a.view()).unwrap();
    assert!(!pipe.is_file());
    assert_eq!(reader.join().unwrap().unwrap(), AnyMatrix::Real(a));
}

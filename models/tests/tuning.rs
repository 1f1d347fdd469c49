//! The tuning file, on disk and as a source of plans.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;
use tilework_models::platform::PlatformModel;
use tilework_models::tuning::{
    Fingerprint, PointRecord, SearchRecord, Source, Table, Trial, TuningFile, look_up,
    nearest_in_cores, read_entries, size_limit,
};
use tilework_models::{FileProblem, Plan};

fn machine() -> Fingerprint {
    Fingerprint::new("Test CPU", 8)
}

fn table(cores: usize, points: &[(usize, usize)]) -> Table {
    let point = |&(n, nb): &(usize, usize)| {
        let mut point = json!(Plan::new(nb, cores, "lws", "faer"));
        (point["n"], point["gflops"]) = (json!(n), json!(1.0));
        point
    };
    let table = json!({
        "routine": "cholesky", "precision": "f64", "cores": cores, "strategy": "s2",
        "complete": true, "points": Vec::from_iter(points.iter().map(point)),
    });
    serde_json::from_value(table).unwrap()
}

fn tile_sizes(table: &Table) -> Vec<(usize, usize)> {
    table.points.iter().map(|point| (point.n, point.plan.tile_size)).collect()
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    (folder, path)
}

fn save(path: &Path, table: Table) -> Vec<Table> {
    TuningFile::save(path, &machine(), &[table], &[], None).unwrap();
    TuningFile::read(path).unwrap().tables(&machine())
}

fn document(tables: Value) -> Value {
    let fingerprint = json!({"cpu": "Test CPU", "cores": 8});
    json!({"format": 1, "machines": [{"fingerprint": fingerprint, "tables": tables}]})
}

#[test]
fn interpolation_gives_the_papers_second_table() {
    let sizes = [3000, 6000, 10000, 14000, 18000, 22000, 26000];
    let empirical = table(2, &[(2000, 208), (4000, 256), (8000, 448), (12000, 576)]);
    let simulated = table(2, &[(2000, 208), (4000, 208), (8000, 256), (12000, 576)]);
    let chosen = |table: &Table| sizes.map(|n| look_up(table, n, 2).unwrap().0.tile_size);
    assert_eq!(chosen(&empirical), [232, 352, 512, 576, 576, 576, 576]);
    assert_eq!(chosen(&simulated), [208, 232, 416, 576, 576, 576, 576]);
}

#[test]
fn only_an_interpolated_tile_size_is_rounded() {
    let table = table(2, &[(100, 2), (200, 3), (1200, 103)]);
    let at = |n| look_up(&table, n, 2).map(|(plan, fit)| (plan.tile_size, fit)).unwrap();
    assert_eq!([at(0), at(usize::MAX)], [(2, Source::Clamped), (103, Source::Clamped)]);
    assert_eq!([at(100), at(1200)], [(2, Source::Measured), (103, Source::Measured)]);
    assert_eq!([150, 360, 380].map(at), [8, 16, 24].map(|nb| (nb, Source::Interpolated)));
}

#[test]
fn a_last_point_of_one_tile_or_that_stops_short_serves_no_larger_size() {
    let one_tile = table(2, &[(60, 72), (125, 144)]);
    let mut short = table(2, &[(500, 48), (1000, 96)]);
    PointRecord::of_mut(&mut short.points[1]).stops_short = true;
    for (table, last) in [(one_tile, 125), (short, 1000)] {
        let serves = [1, last, last + 1, 20_000].map(|n| look_up(&table, n, 2).is_some());
        assert_eq!((serves, size_limit(&table)), ([true, true, false, false], Some(last)));
    }
}

#[test]
fn beside_a_point_of_one_tile_a_matrix_is_whole_or_has_several_tiles() {
    let tables = [
        table(2, &[(60, 72), (125, 144), (250, 288), (500, 96)]),
        table(2, &[(125, 144), (250, 72), (500, 96)]),
        table(2, &[(100, 512), (8000, 480)]),
        table(2, &[(125, 48), (250, 288), (500, 96)]),
    ];
    let nb = |table: usize, n| look_up(&tables[table], n, 2).unwrap().0.tile_size;
    for (table, n) in (0..tables.len()).flat_map(|table| (1..2000).map(move |n| (table, n))) {
        let nb = nb(table, n);
        assert!(nb >= n || 2 * nb <= n || (table == 3 && n < 125), "{table}: {nb} at {n}");
    }
    assert_eq!([100, 200, 288, 290, 499].map(|n| nb(0, n)), [144, 288, 288, 72, 96]);
}

#[test]
fn the_rest_of_a_plan_comes_from_the_nearer_point_and_is_capped() {
    let mut table = table(8, &[(1000, 96), (2000, 192)]);
    table.points[0].plan.cores = 2;
    let cores = |n, most| look_up(&table, n, most).unwrap().0.cores;
    assert_eq!([cores(1400, 8), cores(1600, 8), cores(1600, 3)], [2, 8, 3]);
}

#[test]
fn the_table_of_the_nearest_core_count_is_taken() {
    let tables = [1, 4, 64].map(|cores| table(cores, &[(1000, 96)]));
    let nearest = |cores| nearest_in_cores(&tables, Table::cores, cores).unwrap().cores();
    assert_eq!([1, 2, 4, 15, 17, 500].map(nearest), [1, 4, 4, 4, 64, 64]);
}

#[test]
fn a_rewrite_keeps_all_that_it_does_not_replace() {
    let (_folder, path) = scratch();
    let mut other = json!(table(4, &[(1000, 96)]));
    other["points"][0]["leaf"] = json!(0.123_456_789_012_345_67);
    let mut on_gpu = json!(table(8, &[(1000, 960)]));
    on_gpu["points"][0]["gpus"] = json!(["K20c"]);
    let mut replaced = json!(table(8, &[(1000, 96)]));
    replaced["comment"] = json!("ours");
    let mut before = document(json!([
        {"routine": "schur", "precision": "f64", "points": "of another shape"},
        {"routine": "cholesky", "precision": "f16", "points": [{"nb": 0}]},
        other, on_gpu, replaced,
    ]));
    before["site"] = json!({"owner": [1, 2]});
    before["machines"][0]["kernels"] = json!([{"gemm": 1.5}]);
    before["machines"][0]["fingerprint"]["microcode"] = json!(7);
    let elsewhere = json!({"fingerprint": {"cpu": "Other", "cores": 8}, "tables": [replaced]});
    before["machines"].as_array_mut().unwrap().push(elsewhere);
    fs::write(&path, before.to_string()).unwrap();

    save(&path, table(8, &[(1000, 144)]));
    before["machines"][0]["tables"][4]["points"][0]["nb"] = json!(144);
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap(), before);
}

#[test]
fn a_table_replaces_only_its_own_sizes_and_a_sweep_those_between_them() {
    let (_folder, path) = scratch();
    save(&path, table(8, &[(500, 48), (1000, 96), (2000, 192)]));
    let mut short = table(8, &[(250, 48), (700, 72)]);
    PointRecord::of_mut(&mut short.points[1]).stops_short = true;
    let merged = &save(&path, short)[0];
    assert_eq!(tile_sizes(merged), [(250, 48), (500, 48), (700, 72), (1000, 96), (2000, 192)]);
    assert_eq!(look_up(merged, 9000, 8).unwrap().0.tile_size, 192);

    let mut sweep = table(8, &[(500, 72), (1000, 144)]);
    SearchRecord::of_mut(&mut sweep).has_default_sizes = true;
    assert_eq!(tile_sizes(&save(&path, sweep)[0]), [(500, 72), (1000, 144), (2000, 192)]);
}

#[test]
fn a_table_tuned_under_a_setting_stands_beside_the_usual_one() {
    let (_folder, path) = scratch();
    let usual = table(8, &[(1000, 96)]);
    let mut special = table(8, &[(1000, 192)]);
    SearchRecord::of_mut(&mut special).conditions.kernels = Some("faer".into());
    save(&path, usual.clone());
    assert_eq!(save(&path, special.clone()), [usual, special]);
}

#[test]
fn a_file_that_is_not_understood_is_explained_and_never_overwritten() {
    let (_folder, path) = scratch();
    let with = |field: &str, value: Value| {
        let mut table = json!(table(8, &[(1000, 96), (2000, 192)]));
        table["points"][1][field] = value;
        document(json!([table])).to_string().into_bytes()
    };
    let cases = [
        (with("nb", json!(0)), "machines[0].tables[0]: points[1]: nb is 0"),
        (with("nb", json!(u64::MAX)), "must be from 1 to 65536"),
        (with("nb", json!(-8)), "-8"),
        (with("cores", json!(0)), "cores is 0"),
        (with("cores", json!(1_000_000)), "cores is 1000000"),
        (with("batch", json!(1_u64 << 40)), "must be from 1 to 128"),
        (with("gflops", json!(-1)), "a rate is -1"),
        (with("gflops", json!(f64::NAN)), "null"),
        (with("gpus", json!(vec!["G"; 65])), "the number of GPUs is 65"),
        (with("n", json!(1000)), "two points have n = 1000"),
        (with("nb", json!(96))[..90].to_vec(), "line 1 column 90"),
        (br#"{"format": 2, "machines": {}}"#.to_vec(), "format 2"),
        (br#"{"name": "a package"}"#.to_vec(), "not a tuning file"),
        (b"[1]".to_vec(), "not a tuning file"),
        (vec![0xff, 0xfe, b'{', 0], "UTF-8"),
        (vec![b'['; 100_000], "column 100000"),
        (vec![b' '; tilework_models::MAX_FILE_BYTES as usize + 1], "16 MiB"),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, &bytes).unwrap();
        let errors = [
            read_entries(&path).unwrap_err(),
            TuningFile::read(&path).unwrap_err(),
            TuningFile::check_writable(&path).unwrap_err(),
            TuningFile::save(&path, &machine(), &[table(8, &[(10, 8)])], &[], None).unwrap_err(),
        ];
        for message in errors.map(|error| error.to_string()) {
            assert!(message.contains(cause) && message.contains("tuning.json"), "{message}");
        }
        assert!(fs::read(&path).unwrap() == bytes, "{cause}");
    }
}

#[test]
fn both_readers_take_the_last_of_a_tables_repeated_fields() {
    let (_folder, path) = scratch();
    let saved = TuningFile::save(&path, &machine(), &[table(8, &[(1000, 96)])], &[], None).unwrap();
    let earlier = r#""trials":[],"trials":[],"points":[],"routine""#;
    let text = json!(saved).to_string().replace(r#""routine""#, earlier);
    assert!(text.contains(earlier));
    fs::write(&path, text).unwrap();
    let tables = saved.tables(&machine());
    assert_eq!(TuningFile::read(&path).unwrap().tables(&machine()), tables);
    assert_eq!(read_entries(&path).unwrap().unwrap()[0].tables, tables);
}

#[test]
fn what_could_not_be_read_back_is_not_saved() {
    let (_folder, path) = scratch();
    let stored = save(&path, table(8, &[(1000, 96)]));
    let (mut untimed, mut instant) = (table(4, &[(10, 8)]), table(4, &[(10, 8)]));
    untimed.seconds = f64::NAN;
    let trial = serde_json::from_value(json!(instant.points[0])).unwrap();
    SearchRecord::of_mut(&mut instant).trials.push(Trial { gflops: f64::INFINITY, ..trial });
    for table in [untimed, instant] {
        let error = TuningFile::save(&path, &machine(), &[table], &[], None).unwrap_err();
        assert!(error.to_string().contains("to be saved, machines[0].tables[1]"), "{error}");
        assert_eq!(TuningFile::read(&path).unwrap().tables(&machine()), stored);
    }
}

#[test]
fn a_run_under_a_thread_limit_takes_no_table_from_those_without_one() {
    let (_folder, path) = scratch();
    let mut limited = table(4, &[(500, 48)]);
    SearchRecord::of_mut(&mut limited).conditions.threads = Some(4);
    save(&path, limited.clone());
    assert_eq!(SearchRecord::of(&save(&path, limited.clone())[0]).conditions.threads, Some(4));
    save(&path, table(4, &[(1000, 96)]));
    let merged = &save(&path, limited)[0];
    assert!(SearchRecord::of(merged).conditions.is_empty());
    assert_eq!(tile_sizes(merged), [(500, 48), (1000, 96)]);
}

#[test]
fn new_models_keep_unknown_fields_and_replace_none_that_are_not_understood() {
    let (_folder, path) = scratch();
    let new: PlatformModel = include_str!("../platforms/mirage.json").parse().unwrap();
    for (field, value) in [("format", 2), ("cores", 1_000_000), ("numa_nodes", 4)] {
        let mut before = document(json!([]));
        before["machines"][0]["platform"] = json!(new);
        before["machines"][0]["platform"][field] = json!(value);
        fs::write(&path, before.to_string()).unwrap();
        let after = json!(TuningFile::save(&path, &machine(), &[], &[], Some(&new)).unwrap());
        assert_eq!(after["machines"][0]["platform"][field], value);
    }
}

#[test]
fn a_rewrite_removes_abandoned_drafts_and_no_other_file() {
    let (folder, path) = scratch();
    let others = [".tilework-draft-killed", ".tilework-draft-in-use", ".tilework-matrix"];
    let others = others.map(|name| folder.path().join(name));
    let [killed, in_use, _] = others.each_ref().map(|path| fs::File::create(path).unwrap());
    drop(killed);
    in_use.lock().unwrap();
    save(&path, table(8, &[(10, 8)]));
    assert_eq!(others.map(|path| path.exists()), [false, true, true]);
}

#[test]
fn an_empty_file_has_no_tables_and_may_be_written() {
    let (_folder, path) = scratch();
    fs::write(&path, "").unwrap();
    assert!(TuningFile::read(&path).unwrap_err().to_string().contains("empty"));
    assert_eq!(save(&path, table(8, &[(10, 8)])).len(), 1);
}

#[test]
fn a_file_edited_by_hand_reads_as_a_clean_one() {
    let (_folder, path) = scratch();
    let text = format!("{:#}", document(json!([table(8, &[(2000, 192), (1000, 96)])])));
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let read = TuningFile::read(&path).unwrap().tables(&machine());
    assert_eq!(read, [table(8, &[(1000, 96), (2000, 192)])]);
}

#[cfg(unix)]
#[test]
fn a_rewrite_follows_a_link_and_keeps_owner_and_permissions() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    let (folder, path) = scratch();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let [link, plain, cycle] = ["link", "plain", "cycle"].map(|name| folder.path().join(name));
    symlink("tuning.json", &link).unwrap();
    fs::write(&plain, "").unwrap();
    save(&link, table(8, &[(10, 8)]));
    assert_eq!(mode(&path), mode(&plain));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root can give a file away, or take it by rewriting it.
    _ = chown(&path, Some(1234), Some(5678));
    let owner = || fs::metadata(&path).map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    assert_eq!(save(&link, table(4, &[(10, 8)])).len(), 2);
    assert_eq!((mode(&path), owner()), (0o640, before));
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);

    symlink("cycle", &cycle).unwrap();
    assert!(TuningFile::save(&cycle, &machine(), &[], &[], None).is_err());
    assert!(TuningFile::save(folder.path(), &machine(), &[], &[], None).is_err());
}

#[test]
fn a_file_that_another_has_open_for_a_moment_is_replaced() {
    let (folder, path) = scratch();
    save(&path, table(8, &[(10, 8)]));
    let reader = fs::File::open(&path).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| save(&path, table(4, &[(10, 8)])));
        std::thread::sleep(std::time::Duration::from_millis(100));
        drop(reader);
        assert_eq!(writer.join().unwrap().len(), 2);
    });
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(windows)]
#[test]
fn a_file_that_another_keeps_from_being_replaced_is_an_error_and_stays() {
    use std::os::windows::fs::OpenOptionsExt;
    const READING_AND_WRITING: u32 = 3;
    let (folder, path) = scratch();
    let stored = save(&path, table(8, &[(10, 8)]));
    let _editor =
        fs::File::options().read(true).share_mode(READING_AND_WRITING).open(&path).unwrap();
    let error =
        TuningFile::save(&path, &machine(), &[table(4, &[(10, 8)])], &[], None).unwrap_err();
    assert!(matches!(error.problem, FileProblem::Io(_)), "{error}");
    assert_eq!(TuningFile::read(&path).unwrap().tables(&machine()), stored);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Runs itself as each of the writers, which it tells apart by a variable.
#[test]
fn concurrent_writers_lose_nothing_and_a_reader_sees_whole_files() {
    const WRITERS: usize = 8;
    const SAVES: usize = 5;
    if let Ok(writer) = std::env::var("WRITER_OF_TUNING") {
        let first = writer.parse::<usize>().unwrap() * SAVES + 1;
        for cores in first..first + SAVES {
            save(Path::new("tuning.json"), table(cores, &[(1000, 96)]));
        }
        return;
    }
    let (folder, path) = scratch();
    let spawn = |writer: usize| {
        Command::new(std::env::current_exe().unwrap())
            .arg("concurrent_writers_lose_nothing")
            .env("WRITER_OF_TUNING", writer.to_string())
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut writers: Vec<_> = (0..WRITERS).map(spawn).collect();
    while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
        if let Err(error) = TuningFile::read(&path) {
            let is_absent = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
            assert!(
                matches!(&error.problem, FileProblem::Io(cause) if is_absent(cause)),
                "{error}"
            );
        }
    }
    assert!(writers.iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(TuningFile::read(&path).unwrap().tables(&machine()).len(), WRITERS * SAVES);
}

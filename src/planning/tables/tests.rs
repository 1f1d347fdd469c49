//! Look-up in files that are written for the purpose.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use tilework_autotune::default_tile_size;

use super::*;
use crate::planning::{Choice, Source};

fn table(precision: &str, cores: usize, nb: usize) -> Value {
    let point = |n, nb| json!({"n": n, "nb": nb, "cores": cores, "gpus": [], "policy": "prio", "kernels": "faer"});
    let points = [point(1000, nb), point(2000, 2 * nb)];
    json!({"routine": "cholesky", "precision": precision, "points": points})
}

fn file(tables: &[Value]) -> Value {
    let fingerprint = json!({"cpu": "Test CPU", "cores": 8});
    json!({"format": 1, "machines": [{"fingerprint": fingerprint, "tables": tables}]})
}

/// The first text is the explicit file; an installed file that does not exist follows it.
fn load(texts: &[String]) -> Tables {
    load_under(texts, &Conditions::default())
}

fn load_under(texts: &[String], conditions: &Conditions) -> Tables {
    let folder = TempDir::new().unwrap();
    let mut paths: Vec<_> =
        (0..texts.len()).map(|i| folder.path().join(format!("{i}.json"))).collect();
    paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
    paths.insert(1, folder.path().join("absent.json"));
    let process = Process {
        machine: &Fingerprint::new("Test CPU", 8),
        conditions: conditions.clone(),
        own_policy: None,
        best_kernels: KernelChoice::best().name(),
        kernel_sets: Some(vec![KernelChoice::best().name(), "faer"]),
    };
    Tables::from_files(&paths, &process)
}

fn choose(tables: &Tables, n: usize, cores: usize) -> Choice {
    tables
        .set(Routine::Cholesky, Precision::F64)
        .on_cores(tilework_models::Dimensions::square(n), cores)
}

#[test]
fn a_choice_says_how_it_follows_from_the_table() {
    let tables = load(&[file(&[table("f64", 8, 96), table("f64", 1, 160)]).to_string()]);
    let at = |n, cores| {
        let Choice { plan, source, notes, .. } = choose(&tables, n, cores);
        assert_eq!((&*plan.policy, &*plan.kernels, notes.len()), ("prio", "faer", 0));
        (plan.tile_size, plan.cores, source)
    };
    assert_eq!(at(1000, 8), (96, 8, Source::Measured));
    assert_eq!(at(1500, 6), (144, 6, Source::Interpolated));
    assert_eq!(at(9000, 1), (320, 1, Source::Clamped));
}

#[test]
fn each_table_comes_from_the_first_file_that_has_it() {
    let tables = load(&[
        file(&[table("f32", 8, 48)]).to_string(),
        "{".to_owned(),
        file(&[table("f32", 8, 96), table("f64", 8, 120)]).to_string(),
        file(&[table("f64", 8, 144)]).to_string(),
    ]);
    let [single, double, complex] =
        [Precision::F32, Precision::F64, Precision::C64].map(|precision| {
            tables
                .set(Routine::Cholesky, precision)
                .on_cores(tilework_models::Dimensions::square(1000), 8)
        });
    assert_eq!((single.plan.tile_size, single.notes.len()), (48, 0));
    assert_eq!((double.plan.tile_size, double.notes.len()), (120, 1));
    assert!(double.notes[0].contains("1.json"));
    assert_eq!(complex.source, Source::Default);
}

#[test]
fn another_hosts_tuning_serves_the_same_processor() {
    let mut moved = file(&[table("f64", 8, 96)]);
    moved["machines"][0]["fingerprint"]["host"] = json!("login-2");
    assert_eq!(choose(&load(&[moved.to_string()]), 1000, 8).source, Source::Measured);
}

#[test]
fn a_stale_or_damaged_file_gives_the_default_and_the_reason() {
    let good = file(&[table("f64", 8, 96)]).to_string();
    let cases = [
        (good.replace("Test CPU", "Old CPU"), "tuned on Old CPU"),
        (good.replacen("\"cores\":8", "\"cores\":16", 1), "with 16 cores"),
        (good.replace("\"format\":1", "\"format\":2"), "format 2"),
        (good.replace("96", "0"), "nb is 0"),
        (good[..good.len() / 2].to_owned(), "line 1"),
        (String::new(), "empty"),
    ];
    for (text, reason) in cases {
        let Choice { plan, source, notes, .. } = choose(&load(&[text]), 1000, 4);
        assert_eq!(plan.tile_size, default_tile_size(Routine::Cholesky, Precision::F64, 1000, 4));
        assert_eq!((plan.cores, source), (4, Source::Default));
        assert!(notes[0].contains(reason) && notes[0].contains("0.json"), "{notes:?}");
    }
}

#[test]
fn beyond_a_short_table_the_formula_serves_and_a_note_says_so() {
    let mut short = table("f64", 8, 96);
    short["points"][1]["stops_short"] = json!(true);
    let tables = load(&[file(&[short]).to_string()]);
    assert_eq!(choose(&tables, 2000, 8).notes, [""; 0]);
    let Choice { plan, source, notes, .. } = choose(&tables, 20_000, 8);
    assert_eq!((plan, source), (choose(&load(&["".into()]), 20_000, 8).plan, Source::Default));
    assert!(notes[0].contains("ends at n = 2000"), "{notes:?}");
}

#[test]
fn a_tile_size_that_a_call_would_refuse_gives_way_to_the_formula() {
    let at = |nb, n| choose(&load(&[file(&[table("f64", 8, nb)]).to_string()]), n, 8);
    let thin = tilework_models::square_order([5_000_000, 1]);
    for (nb, n) in [(1, 3000), (1, thin), (4, 20_000)] {
        let Choice { source, notes, .. } = at(nb, n);
        assert!(source == Source::Default && notes[0].contains("too many tiles"), "{notes:?}");
    }
    assert_eq!(
        [at(1, 20).plan.tile_size, at(4, 8000).plan.tile_size, at(480, 1 << 24).plan.tile_size],
        [1, 8, 960]
    );
}

#[test]
fn a_file_of_many_faults_gives_few_notes() {
    let policy = |i: usize| table("f64", 8, 96).to_string().replace("prio", &format!("p{i}"));
    let tables = Vec::from_iter((0..100).map(|i| policy(i).parse().unwrap()));
    let (policies, mut grains) = (file(&tables), file(&[table("f64", 8, 96)]));
    grains["machines"][0]["grains"] = (0..100).map(|name| json!({"name": name})).collect();
    for faulty in [policies, grains] {
        let Choice { plan, notes, .. } = choose(&load(&[faulty.to_string()]), 1000, 8);
        assert_eq!((plan.tile_size, notes.len()), (96, TableSet::MOST_NOTES));
    }
}

#[test]
fn a_table_for_fewer_cores_is_noted() {
    let Choice { plan, notes, .. } =
        choose(&load(&[file(&[table("f64", 2, 96)]).to_string()]), 1000, 8);
    assert!(plan.cores == 2 && notes[0].contains("2 of this process's 8 cores"), "{notes:?}");
}

#[test]
fn a_table_tuned_under_a_setting_serves_only_under_it() {
    let cases = [
        (json!({"threads": 8}), json!({"threads": 4}), json!({"threads": 9}), "OMP_NUM_THREADS"),
        (
            json!({"kernels": "faer"}),
            json!({"kernels": "faer"}),
            json!({"kernels": "avx2"}),
            "KERNELS=faer",
        ),
        (
            json!({"policy": "prio"}),
            json!({"policy": "prio"}),
            json!({"policy": "lws"}),
            "POLICY=prio",
        ),
    ];
    for (imposed, same, other, variable) in cases {
        let mut special = table("f64", 8, 160);
        let usual = table("f64", if imposed["threads"].is_null() { 8 } else { 64 }, 96);
        special["conditions"] = imposed;
        let texts = [file(&[usual, special]).to_string()];
        let under =
            |actual| choose(&load_under(&texts, &serde_json::from_value(actual).unwrap()), 1000, 8);
        let (with, without) = (under(same), under(other));
        assert_eq!((with.plan.tile_size, without.plan.tile_size), (160, 96), "{variable}");
        assert!(with.notes.is_empty() && without.notes[0].contains(variable), "{without:?}");
    }
}

#[test]
fn a_kernel_set_or_policy_that_cannot_run_is_replaced() {
    let text = file(&[table("f64", 8, 96)]).to_string();
    let tables = load(&[text.replace("faer", "sve").replace("prio", "later")]);
    let Choice { plan, notes, .. } = choose(&tables, 1000, 8);
    assert_eq!((plan.tile_size, &*plan.policy), (96, "lws"));
    assert_eq!(plan.kernels, KernelChoice::best().name());
    assert!(notes.len() == 2 && notes[0].contains("`sve`") && notes[1].contains("`later`"));
}

//! Platforms of several nodes.

use serde_json::json;

use crate::Sandbox;

/// Nodes of two cores, each of which multiplies at 20 GF/s.
fn cluster(nodes: usize, bytes_per_second: f64) -> Sandbox {
    let (sandbox, network) =
        (Sandbox::new(), json!({"bytes_per_second": bytes_per_second, "latency": 1e-6}));
    let platform = json!({"format": 1, "fingerprint": {"cpu": "made up", "cores": 2}, "cores": 2,
        "timings": [{"kernel": "gemm", "precision": "f64", "samples": [[100, 100, 100, 1e-4]]}],
        "cluster": {"nodes": nodes, "network": network}});
    std::fs::write(sandbox.path("p.json"), platform.to_string()).unwrap();
    sandbox
}

#[test]
fn a_tile_crosses_the_network_once_for_each_rank_that_reads_it() {
    let run = cluster(2, 1e12).json("simulate --platform p.json --n 3000 --nb 100 --grid 1x2");
    // Each tile below the diagonal is read by the next column, and no other is by another column.
    assert_eq!(run["bytes_sent"], 30 * 29 / 2 * 100 * 100 * 8);
    let [seconds, bound] = ["seconds", "bound_seconds"].map(|name| run[name].as_f64().unwrap());
    assert!(
        (bound / (9e9 / 80e9) - 1.0).abs() < 0.02 && (1.0..1.1).contains(&(seconds / bound)),
        "{run}"
    );

    // Half of that leaves each node, through a link of its own.
    let slow = cluster(2, 1e6).json("simulate --platform p.json --n 3000 --nb 100 --grid 1x2");
    assert!((17.4..35.0).contains(&slow["seconds"].as_f64().unwrap()), "{slow}");
}

#[test]
fn the_tuner_finds_the_best_grid_and_tile_size_and_calls_then_get_them() {
    let sandbox = cluster(6, 2e8);
    let tuned =
        sandbox.tune("--platform p.json --routine lu --sizes 3000 --tile-sizes 75,150,300,600");
    assert_eq!(tuned.code, Some(0), "{}", tuned.err);
    let call = "--platform p.json --routine lu --n 3000";
    let [plan, run] =
        ["query", "simulate"].map(|command| sandbox.json(&format!("{command} {call}")));
    assert_eq!(
        [&plan["grid"], &plan["nb"], &plan["source"]],
        [&run["grid"], &run["nb"], &json!("simulated")]
    );
    for (grid, nb) in ["1x6", "2x3", "3x2", "6x1"]
        .into_iter()
        .flat_map(|grid| [75, 150, 300, 600].map(|nb| (grid, nb)))
    {
        let other = sandbox.json(&format!("simulate {call} --grid {grid} --nb {nb}"));
        assert!(run["seconds"].as_f64() <= other["seconds"].as_f64(), "{run} {other}");
    }
}

#[test]
fn what_a_cluster_cannot_have_is_refused() {
    let sandbox = cluster(4, 1e9);
    sandbox.fails(
        "simulate --platform p.json --n 3000 --grid 2x3",
        2,
        "2x3 does not fit the platform's 4 nodes",
    );
    sandbox.fails("simulate --platform p.json --n 3000 --nb 5", 2, "more than 320 tiles a side");
    sandbox.fails(
        "simulate --platform p.json --n 3000 --policy dmda",
        2,
        "without --trace, --policy",
    );
    assert_eq!(sandbox.tune("--platform p.json --strategy s1").code, Some(2));
    let too_wide = sandbox.tune("--platform p.json --sizes 1000 --tile-sizes 2,20000");
    assert!(
        too_wide.code == Some(2) && too_wide.err.contains("from 4 to 16384"),
        "{}",
        too_wide.err
    );
    assert_eq!(sandbox.tune("--platform p.json --sizes 1000 --tile-sizes 2,200").code, Some(0));
    cluster(0, 1e9).fails("simulate --platform p.json --n 3000", 1, "cluster: nodes is 0");
}

#[test]
fn untuned_tiles_grow_with_the_matrix() {
    let sandbox = cluster(64, 1e10);
    for n in [100_000, 1_000_000, 10_000_000] {
        let nb = sandbox.json(&format!("query --platform p.json --n {n}"))["nb"].as_u64().unwrap();
        assert!((100..=1024).contains(&(n / nb)), "{nb} at {n}");
    }
}

#[test]
fn no_job_is_quicker_than_one_core_goes_through_its_tasks_and_all_messages() {
    let sandbox = cluster(4, 1e12);
    let text = std::fs::read_to_string(sandbox.path("p.json")).unwrap();
    std::fs::write(
        sandbox.path("p.json"),
        text.replacen('{', r#"{"overheads": {"submit": 0.5},"#, 1),
    )
    .unwrap();
    let run = sandbox.json("simulate --platform p.json --n 1000 --nb 100");
    // A quarter of the 220 tasks, and 90 messages of a tile each.
    assert_eq!(run["bytes_sent"], 90 * 8 * 100 * 100);
    assert!((72.5..73.5).contains(&run["seconds"].as_f64().unwrap()), "{run}");
}

#[test]
fn a_routine_that_is_not_distributed_says_so() {
    let sandbox = cluster(4, 1e12);
    let plan = sandbox.json("query --platform p.json --n 9000 --routine ldl");
    let note = "ldl runs in one process alone";
    assert!(plan.get("grid").is_none() && plan["notes"].to_string().contains(note), "{plan}");
    sandbox.fails("simulate --platform p.json --n 9000 --routine ldl", 2, note);
}

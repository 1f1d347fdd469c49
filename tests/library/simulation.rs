//! The simulator, on the shipped platforms and on ones whose times can be worked out by hand.

#[path = "../../benches/simulator/cell.rs"]
mod cell;
#[path = "../../benches/simulator/generator.rs"]
mod generator;
#[path = "../../benches/simulator/h100.rs"]
mod h100;

use serde_json::{Value, json};
use tilework::runtime::PolicyChoice;
use tilework::{
    Context, ContextBuilder, Error, Matrix, PlatformModel, Precision, Routine, Simulation,
};
use tilework_linalg::{Call, SimulatedPlan};
use tilework_models::platform::{Curve, Sample, Specification};

use self::cell::{Cell, ROUTINES, geometric_mean};

fn shipped(name: &str) -> PlatformModel {
    PlatformModel::read(format!("models/platforms/{name}.json")).unwrap()
}

fn run(
    builder: ContextBuilder,
    platform: &PlatformModel,
    routine: Routine,
    n: usize,
) -> Simulation {
    builder.build_for(platform).unwrap().simulate(routine, Precision::F32, n).unwrap()
}

/// Each of Cholesky's kernels takes a second on tiles of 100, and each of their copies a tenth.
fn by_hand(gpus: Value, memory_bytes: usize) -> PlatformModel {
    let curve =
        |kernel| json!({"kernel": kernel, "precision": "f32", "samples": [[100, 100, 100, 1.0]]});
    let (timings, link) = (
        ["potrf", "trsm", "syrk", "gemm"].map(curve),
        json!({"bytes_per_second": 4e5, "latency": 0}),
    );
    let model = json!({"name": "G", "memory_bytes": memory_bytes, "upload": link, "download": link, "timings": timings});
    let fingerprint = json!({"cpu": "by hand", "cores": 4});
    json!({"format": 1, "fingerprint": fingerprint, "cores": 4, "timings": timings, "gpus": gpus, "gpu_models": [model]}).to_string().parse().unwrap()
}

fn seconds(run: &Simulation) -> [f64; 3] {
    [run.time, run.critical_path, run.divided_work]
        .map(|time| (1e3 * time.as_secs_f64()).round() / 1e3)
}

#[test]
fn times_and_bounds_are_those_worked_out_by_hand() {
    let (platform, tiles) = (by_hand(json!([{"number": 0, "model": "G"}]), 1 << 30), || {
        Context::builder().tile_size(100).batch(1)
    });
    // Four tiles a side are 20 tasks, and a chain of 10.
    assert_eq!(
        seconds(&run(tiles().gpus([]).threads(1), &platform, Routine::Cholesky, 400)),
        [20.0, 10.0, 20.0]
    );
    assert_eq!(
        seconds(&run(tiles().gpus([]).threads(40), &platform, Routine::Cholesky, 400)),
        [10.0, 10.0, 0.5]
    );
    // Only the first upload and the last download are not hidden, and each tile goes once each way.
    let alone = run(tiles().threads(0), &platform, Routine::Cholesky, 400);
    assert_eq!((seconds(&alone), alone.bytes_copied), ([20.2, 10.0, 20.0], 2 * 10 * 40_000));
    assert!(alone.estimated.is_empty() && alone.extrapolated.is_empty());
    assert_eq!(
        run(tiles(), &platform, Routine::Cholesky, 450).extrapolated,
        ["gemm", "potrf", "syrk", "trsm"]
    );
    assert_eq!(
        run(tiles(), &platform, Routine::Lu, 400).estimated,
        ["getrf", "laswp", "trsm_left"]
    );
}

fn changed(change: impl FnOnce(&mut Value)) -> PlatformModel {
    let mut file = json!(by_hand(json!([]), 1 << 30));
    change(&mut file);
    file.to_string().parse().unwrap()
}

#[test]
fn idle_cores_share_what_a_task_forks() {
    let platform = changed(|file| file["timings"][0]["shared"] = json!(0.75));
    let on = |cores, n| {
        let builder = Context::builder().tile_size(100).threads(cores);
        seconds(&run(builder, &platform, Routine::Cholesky, n))
    };
    // Two tiles a side are a chain of four tasks, whose ends are `potrf`.
    assert_eq!([on(1, 200), on(4, 200)], [[4.0, 4.0, 4.0], [2.875, 2.875, 1.0]]);
    for cores in 2..6 {
        let [time, critical_path, divided_work] = on(cores, 600);
        assert!(time >= critical_path.max(divided_work), "{cores}");
    }
}

#[test]
fn the_cores_wait_for_a_memory_that_cannot_keep_up() {
    let with = |tiles_per_second: f64, cached_tiles: u64, cores: usize| {
        let memory = json!({"bytes_per_second": 4e4 * tiles_per_second, "cache_bytes": 40_000 * cached_tiles});
        let builder = Context::builder().tile_size(100).threads(cores);
        seconds(&run(builder, &changed(|file| file["memory"] = memory), Routine::Cholesky, 400))[0]
    };
    let builder = Context::builder().tile_size(100).threads(4);
    let unlimited = seconds(&run(builder, &changed(|_| ()), Routine::Cholesky, 400))[0];
    assert_eq!(with(100.0, 0, 4), unlimited);
    // The tasks read 40 tiles and write 20. The last waits for all but its own two.
    assert_eq!(with(0.1, 0, 4), 580.0);
    // Each of the ten tiles comes and goes once.
    assert!((200.0..210.0).contains(&with(0.1, 10, 4)), "{}", with(0.1, 10, 4));
    assert_eq!(with(0.1, 0, 8), 290.0);
}

#[test]
fn a_policy_chooses_by_the_model_and_kernels_take_their_actual_times() {
    let with_gpu_taking = |seconds: f64| {
        let mut platform = json!(by_hand(json!([{"number": 0, "model": "G"}]), 1 << 30));
        platform["gpu_models"][0]["timings"][0]["samples"][0][3] = json!(seconds);
        platform.to_string().parse::<PlatformModel>().unwrap()
    };
    let (fast, slow) = (with_gpu_taking(0.5), with_gpu_taking(3.0));
    let potrf = |platform, actual| {
        let plan = SimulatedPlan {
            platform,
            tile_size: 100,
            batch: 1,
            blocking: Default::default(),
            cores: 1,
            gpus: &[0],
            policy: "dmda".parse().unwrap(),
        };
        let call = Call::square(Routine::Cholesky, Precision::F32, 100);
        seconds(&call.simulate_on(actual, &plan).unwrap())
    };
    // A core takes a second, and the GPU needs a copy each way.
    assert_eq!(potrf(&fast, &slow)[..2], [3.2, 1.0]);
    assert_eq!(potrf(&slow, &fast)[..2], [1.0, 0.5]);
}

#[test]
fn a_small_memory_and_a_shared_link_cost_time() {
    let on = |buses: [usize; 2], tiles_held: usize| {
        let gpus = json!(
            [0, 1].map(|number| json!({"number": number, "model": "G", "bus": buses[number]}))
        );
        // A copy takes as long as a kernel.
        let platform = json!(by_hand(gpus, tiles_held * 40_000)).to_string();
        let platform = platform.replace("400000.0", "40000.0").parse().unwrap();
        run(Context::builder().tile_size(100).threads(0), &platform, Routine::Cholesky, 1200)
    };
    let (roomy, cramped, shared) = (on([0, 1], 100), on([0, 1], 3), on([0, 0], 3));
    assert!(cramped.bytes_copied > 2 * roomy.bytes_copied);
    assert!(roomy.time < cramped.time && cramped.time < shared.time);
    assert_eq!(on([0, 1], 2).tasks_on_cores, 220, "no GPU holds the three tiles of a gemm");
}

#[test]
fn a_routine_that_has_no_gpu_kernels_says_why_named_gpus_are_left_out() {
    let context = Context::builder().gpus([0]).build_for(&shipped("mirage")).unwrap();
    let choice = context.plan(Routine::Ldl, Precision::F64, 9000);
    assert!(choice.plan.gpus.is_empty() && choice.notes.concat().contains("not run on GPUs"));
}

#[test]
fn a_simulation_has_the_tasks_of_the_real_call() {
    let builder = Context::builder().tile_size(24).threads(2).policy("slack").gpus([]);
    for &routine in Routine::ALL {
        let (context, mut a) = (builder.clone().build().unwrap(), Matrix::<f32>::identity(200));
        tilework::internal::decompose(&context, routine, a.view_mut()).unwrap();
        assert_eq!(
            run(builder.clone(), &shipped("mirage"), routine, 200).tasks_on_cores,
            context.runtime().tasks_run(),
            "{routine}"
        );
    }
}

#[test]
fn every_policy_ends_no_sooner_than_the_bound_and_the_same_each_time() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (platform, policy) in ["mirage", "sirocco", "mixed"]
        .map(shipped)
        .iter()
        .flat_map(|platform| PolicyChoice::built_in().map(move |policy| (platform, policy)))
    {
        for &routine in [Routine::ALL; 3].concat().iter() {
            let (nb, first) = (rng.usize(50..1500), rng.usize(..platform.gpus.len()));
            let builder =
                Context::builder().tile_size(nb).policy(policy.name()).threads(rng.usize(..10));
            let (builder, n) = (builder.gpus(first..platform.gpus.len()), rng.usize(1..14 * nb));
            let once = run(builder.clone(), platform, routine, n);
            assert!(
                once.time >= once.bound() && once == run(builder.clone(), platform, routine, n),
                "{builder:?} {routine} {n}"
            );
        }
    }
}

/// The bounds, and `dmda`'s times in percent of them, are those of a study that had a simulator of
/// its own.
#[test]
fn the_default_policy_beats_dmda_which_does_as_in_an_independent_study() {
    let study = [
        (
            "mirage",
            [
                (8, 100.0, 171.0),
                (12, 276.0, 152.0),
                (16, 604.0, 136.0),
                (24, 1994.0, 118.0),
                (32, 4715.0, 111.0),
            ],
        ),
        (
            "sirocco",
            [
                (8, 76.0, 114.0),
                (12, 115.0, 124.0),
                (16, 154.0, 155.0),
                (24, 393.0, 142.0),
                (32, 929.0, 122.0),
            ],
        ),
    ];
    let (mut over_study, mut over_ours) = (1.0, 1.0);
    for (node, (tiles, bound, percent)) in
        study.into_iter().flat_map(|(node, rows)| rows.map(|row| (node, row)))
    {
        let builder = Context::builder().tile_size(960);
        let [ours, dmda] = [builder.clone(), builder.policy("dmda")]
            .map(|builder| run(builder, &shipped(node), Routine::Cholesky, tiles * 960));
        assert!((1e3 * ours.bound().as_secs_f64() / bound - 1.0).abs() < 0.01, "{node} {tiles}");
        assert!(tiles < 32 || ours.time.div_duration_f64(ours.bound()) < 1.1, "{node}");
        over_study *= 100.0 * dmda.time.div_duration_f64(dmda.bound()) / percent;
        over_ours *= dmda.time.div_duration_f64(ours.time);
    }
    assert!(over_study.powf(0.1) < 1.05 && over_ours.powf(0.1) > 1.1, "{over_study} {over_ours}");
}

/// `slack` was not fitted on these machines, and the benchmark reports on others.
#[test]
fn the_default_policy_leads_in_every_routine_on_random_machines_that_it_misjudges() {
    let nodes = Vec::from_iter((500..516).map(generator::node));
    for (routine, lead) in ROUTINES.into_iter().zip([1.1, 1.05, 1.05]) {
        let policies = || ["dmda", "dmdas", "slack"].into_iter().map(|name| name.parse().unwrap());
        let cells = nodes.iter().map(|node| Cell::simulate(node, routine, 14, policies()).unwrap());
        let cells = Vec::from_iter(cells);
        let over_dmda = geometric_mean(cells.iter().map(Cell::over_dmda));
        let over_best = geometric_mean(cells.iter().map(Cell::over_best));
        assert!(over_dmda > lead && over_best > 1.04, "{routine}: {over_dmda} {over_best}");
        let behind = cells.iter().filter(|cell| cell.over_best() < 0.97).count();
        assert!(behind <= 1, "{routine}: behind on {behind} machines");
    }
}

#[test]
fn the_untuned_plan_beats_a_model_of_cusolver_on_the_estimated_h100() {
    let platform = shipped("h100");
    for (routine, lead) in ROUTINES.into_iter().zip([1.5, 1.25, 1.25]) {
        for n in h100::ORDERS {
            let h100::Race { ours, ideal, cusolver } =
                h100::Race::on(&platform, routine, n).unwrap();
            assert!(cusolver > lead * ours && ideal > ours, "{routine} {n}: {ours}, {cusolver}");
        }
    }
}

/// The estimated H100, with these changes.
fn h100_with(change: impl FnOnce(&mut Specification)) -> PlatformModel {
    let mut changed = Specification::clone(&shipped("h100"));
    change(&mut changed);
    changed.validated().unwrap()
}

#[test]
fn the_driving_thread_and_the_hosts_copies_cost_time() {
    let time = |platform: PlatformModel| {
        let context = Context::builder().threads(0).tile_size(1024).build_for(&platform).unwrap();
        context.simulate(Routine::Cholesky, Precision::F64, 16_384).unwrap()
    };
    let slow_launches = time(h100_with(|it| it.overheads.launch = 1e-3));
    assert!(slow_launches.time.as_secs_f64() > 1e-3 * slow_launches.tasks_on_gpus as f64);
    // Two cores: one drives, so each way has its copier and at most the caller.
    let few_cores = time(h100_with(|it| (it.cores, it.gpu_models[0].staging) = (2, Some(1e9))));
    assert!(few_cores.time.as_secs_f64() > few_cores.bytes_copied as f64 / 4e9);
    assert!(time(shipped("h100")).time < slow_launches.time.min(few_cores.time) / 4);
}

#[test]
fn panels_go_to_the_cores_the_gpu_or_both_as_the_models_say() {
    let on_cores = |factor: f64| {
        let platform = h100_with(|it| {
            let curves = &mut it.gpu_models[0].timings.0;
            let getrf = curves.iter_mut().find(|curve| curve.kernel == "getrf").unwrap();
            let slower = getrf.samples().iter().map(|it| Sample(it.0, it.1, it.2, factor * it.3));
            *getrf = Curve::new("getrf", getrf.precision, slower.collect());
        });
        let (policy, blocking) = ("slack".parse().unwrap(), Default::default());
        let plan = SimulatedPlan {
            platform: &platform,
            tile_size: 512,
            batch: 128,
            blocking,
            cores: 15,
            gpus: &[0],
            policy,
        };
        let (call, mut trace) =
            (Call::square(Routine::Lu, Precision::F64, 16_384), Default::default());
        call.simulate(&plan, call.setting(), Some(&mut trace)).unwrap();
        trace
            .tasks()
            .filter(|task| task.description.kernel == "getrf" && task.lane.is_none())
            .count()
    };
    // Of 32 panels.
    let panels = [0.1, 3.0, 100.0].map(on_cores);
    assert!(panels[0] == 0 && (4..29).contains(&panels[1]) && panels[2] == 32, "{panels:?}");
}

#[test]
fn times_that_were_not_measured_are_flagged() {
    let estimated = |name, precision| {
        let context = Context::builder().tile_size(960).build_for(&shipped(name)).unwrap();
        context.simulate(Routine::Cholesky, precision, 3840).unwrap().estimated
    };
    assert_eq!(estimated("mirage", Precision::F32), ["syrk"]);
    assert_eq!(estimated("mirage", Precision::F64), ["gemm", "potrf", "syrk", "trsm"]);
    assert_eq!(estimated("mixed", Precision::F32), ["gemm", "potrf", "syrk", "trsm"]);
}

#[test]
fn what_cannot_be_simulated_is_refused() {
    let mirage = shipped("mirage");
    let error = Context::builder().gpus([7]).build_for(&mirage).unwrap_err();
    assert!(error.to_string().contains("no GPU 7; it has 0, 1, 2"), "{error}");
    let context = Context::builder().tile_size(8).build_for(&mirage).unwrap();
    for n in [10_000, usize::MAX] {
        assert!(matches!(
            context.simulate(Routine::Qr, Precision::C64, n),
            Err(Error::Setting { name: "tile size", .. })
        ));
    }
    assert_eq!(context.simulate(Routine::Lu, Precision::F64, 0).unwrap().tasks_on_gpus, 0);
}

//! Merged tasks give the sequential result, and a merge is refused just when it would close a cycle.

use tilework_grains::{MergeError, TaskGraph};
use tilework_runtime::replica::{PackedAs, shared};
use tilework_runtime::{FlowError, Resources, Runtime, Task};

/// It reads two values and changes a third.
type Step = [usize; 3];

fn apply(index: usize, [a, b]: [u64; 2], c: &mut u64) {
    *c = (c.rotate_left(7) ^ a).wrapping_mul(0x9e37_79b9).wrapping_add(b + index as u64);
    *c >>= 1;
}

/// Whether the graph of groups has a cycle, from every pair of tasks that conflict.
fn has_cycle(steps: &[Step], group: &[usize]) -> bool {
    let n = steps.len();
    let mut reaches = vec![vec![false; n]; n];
    for (a, b) in (0..n).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let conflict = steps[a].contains(&steps[b][2]) || steps[b].contains(&steps[a][2]);
        reaches[group[a]][group[b]] |= conflict && group[a] != group[b];
    }
    for (via, from, to) in (0..n.pow(3)).map(|k| (k / n / n, k / n % n, k % n)) {
        reaches[from][to] |= reaches[from][via] && reaches[via][to];
    }
    (0..n).any(|group| reaches[group][group])
}

#[test]
fn random_merges_keep_the_result_and_are_refused_only_for_a_cycle() {
    let (mut rng, runtime, mut outcomes) = (fastrand::Rng::with_seed(1), Runtime::new(3), [0; 2]);
    for _ in 0..300 {
        let mut places = Vec::from_iter(0..rng.usize(3..30));
        let steps = Vec::from_iter((0..rng.usize(2..16)).map(|_| {
            rng.shuffle(&mut places);
            [places[0], places[1], places[2]]
        }));
        let mut values = Vec::from_iter(0..places.len() as u64);
        let mut expected = values.clone();
        for (index, &[a, b, c]) in steps.iter().enumerate() {
            apply(index, [expected[a], expected[b]], &mut expected[c]);
        }
        let before = runtime.tasks_run();
        let submitted = runtime.flow(|flow| {
            let (data, mut graph) =
                (Vec::from_iter(values.iter_mut().map(|x| flow.borrow(x))), TaskGraph::new());
            let ids = Vec::from_iter(steps.iter().enumerate().map(|(index, &[a, b, c])| {
                let accesses = (data[a].read(), data[b].read(), data[c].write());
                graph.add(Task::new("step", accesses, move |(a, b, mut c)| {
                    apply(index, [*a, *b], &mut c)
                }))
            }));
            let mut group = Vec::from_iter(0..steps.len());
            for _ in 0..rng.usize(..10) {
                let [a, b] = [(); 2].map(|()| rng.usize(..steps.len()));
                let merged = Vec::from_iter(
                    group.iter().map(|&it| if it == group[a] { group[b] } else { it }),
                );
                let is_refused = graph.merge(ids[a], ids[b]).is_err();
                assert_eq!(is_refused, has_cycle(&steps, &merged));
                outcomes[usize::from(is_refused)] += 1;
                group = if is_refused { group } else { merged };
            }
            graph.coarsen(rng.usize(..5));
            let count = graph.len();
            graph.submit(flow);
            count
        });
        assert_eq!(submitted.unwrap() as u64, runtime.tasks_run() - before);
        assert_eq!(values, expected);
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn coarsening_merges_independent_tasks_of_each_kernel() {
    let counted = Runtime::new(1).flow(|flow| {
        let (mut graph, total) = (TaskGraph::new(), flow.own(0));
        for _ in 0..20 {
            let x = flow.own(0);
            graph.add(Task::new("fill", x.write(), |mut x| *x = 1));
            graph.add(Task::new("add", (x.read(), total.write()), |(x, mut total)| *total += *x));
        }
        graph.coarsen(8);
        graph.len()
    });
    assert_eq!(counted.unwrap(), 3 + 20);
}

#[test]
fn a_refusal_names_the_task_between_or_the_foreign_graph() {
    let checked = Runtime::new(1).flow(|flow| {
        let (x, mut graph) = (flow.own(()), TaskGraph::new());
        let [a, _, c] = ["a", "b", "c"].map(|name| graph.add(Task::new(name, x.write(), |_| ())));
        let refusal = graph.merge(c, a).unwrap_err().to_string();
        assert_eq!(refusal, "merging tasks `a` and `c` would close a cycle through `b`");
        assert_eq!(TaskGraph::new().merge(a, c), Err(MergeError::Foreign));
    });
    checked.unwrap();
}

#[test]
fn a_part_never_sees_a_replica_from_before_a_write() {
    let resources = Resources { replica_bytes: 1 << 10, ..Resources::default() };
    let run = resources.run(Runtime::new(1).flow_builder(), |placement| {
        let flow = placement.flow();
        let x = flow.own(1u64);
        let read = |expected: u64| {
            Task::new("read", x.read(), move |x| {
                assert_eq!(
                    shared(&[x], PackedAs(0), 1, |copy| copy[0] = *x),
                    Some(&[expected][..])
                );
            })
        };
        flow.submit(read(1).merged_with([Task::new("write", x.write(), |mut x| *x = 2), read(2)]));
    });
    run.unwrap();
}

#[test]
fn merging_hides_neither_an_alias_nor_an_error() {
    let runtime = Runtime::new(1);
    let aliased = runtime.flow(|flow| {
        let x = flow.own(0);
        let twice = Task::new("twice", (x.read(), x.write()), |_| unreachable!());
        flow.submit(Task::new("fine", x.write(), |_| ()).merged_with([twice]));
    });
    assert!(matches!(aliased, Err(FlowError::AliasedAccess { .. })));
    let failed = runtime.flow(|flow| {
        let first = Task::fallible("first", (), |()| Err("no".into()));
        flow.submit(first.merged_with([Task::new("second", (), |()| unreachable!())]));
    });
    assert!(matches!(failed, Err(FlowError::Task { .. })));
}

#[test]
fn a_failure_names_the_part_of_a_merged_task() {
    let outcome = Runtime::new(1).flow(|flow| {
        let inner = Task::new("good", (), |()| ());
        let inner = inner.merged_with([Task::fallible("bad", (), |()| Err("no".into()))]);
        flow.submit(Task::new("first", (), |()| ()).merged_with([inner]));
    });
    assert_eq!(outcome.unwrap_err().to_string(), "task `bad` failed: no");
}

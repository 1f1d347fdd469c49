//! Fusions of random chains, judged by running them and by the entries that their blocks touch.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use tilework_dense::{Layout, MatrixMut, MatrixRef};
use tilework_grains::{Axis, Chain, ChainError, Fusion, Grain, Part, Stage};
use tilework_runtime::Runtime;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
/// A matrix, two vectors that go with either the rows or the columns, and a number.
const ARRAYS: usize = 4;

type Operand = (usize, Part);

/// At each point of the chain, it adds to the entry of `to` that goes with that point something
/// made of the entry of `from`. One that does not reduce first scrambles its entries.
#[derive(Clone, Copy, Debug)]
struct Operation {
    from: Operand,
    to: Operand,
    reduces: bool,
}

fn shape(array: usize, n: usize) -> [usize; 2] {
    [[n, n], [n, 1], [n, 1], [1, 1]][array]
}

fn any_operation(rng: &mut fastrand::Rng) -> Operation {
    let mut arrays = [0, 0, 1, 2, 3];
    let mut operand = |other: usize| {
        rng.shuffle(&mut arrays);
        let array = *arrays.iter().find(|&&array| array != other).unwrap();
        let line = if rng.bool() { Part::Rows } else { Part::Columns };
        (array, [Part::Block, line, line, Part::All][array])
    };
    let from = operand(ARRAYS);
    Operation { from, to: operand(from.0), reduces: rng.bool() }
}

fn entry(part: Part, i: usize, j: usize) -> (usize, usize) {
    match part {
        Part::Block => (i, j),
        Part::Rows => (i, 0),
        Part::Columns => (j, 0),
        _ => (0, 0),
    }
}

impl Operation {
    /// The views start at the point `first`, and cover `extent` points.
    fn apply(
        self,
        first: [usize; 2],
        extent: [usize; 2],
        from: MatrixRef<'_, u64>,
        mut to: MatrixMut<'_, u64>,
    ) {
        if !self.reduces {
            to.update(|_, _, x| x.wrapping_mul(x | 1).rotate_left(9));
        }
        for (i, j) in (0..extent[1]).flat_map(|j| (0..extent[0]).map(move |i| (i, j))) {
            let weight = (3 * (first[0] + i) + 1000 * (first[1] + j) + 1) as u64;
            let to = &mut to[entry(self.to.1, i, j)];
            *to =
                to.wrapping_add(from[entry(self.from.1, i, j)].rotate_left(5).wrapping_mul(weight));
        }
    }
}

fn view(values: &mut [u64], array: usize, n: usize, by_rows: bool) -> MatrixMut<'_, u64> {
    let [rows, cols] = shape(array, n);
    MatrixMut::new(
        values,
        if by_rows { Layout::row_major } else { Layout::column_major }(rows, cols),
    )
    .unwrap()
}

fn chain<'a>(
    operations: &[Operation],
    arrays: &'a mut [Vec<u64>],
    n: usize,
    by_rows: bool,
) -> Chain<'a> {
    let mut chain = Chain::new(n, n);
    let lent = Vec::from_iter(
        arrays.iter_mut().enumerate().map(|(k, it)| chain.lend_mut(view(it, k, n, by_rows))),
    );
    for (&operation @ Operation { from, to, reduces }, name) in operations.iter().zip(NAMES) {
        let output = if reduces {
            lent[to.0].reduce(to.1, 0, u64::wrapping_add)
        } else {
            lent[to.0].write(to.1)
        };
        let added =
            chain.add(name, (lent[from.0].read(from.1), output), move |block, (from, to)| {
                operation.apply(
                    [block.rows.start, block.cols.start],
                    [block.rows.len(), block.cols.len()],
                    from,
                    to,
                );
            });
        added.unwrap();
    }
    chain
}

fn arrays(n: usize) -> Vec<Vec<u64>> {
    let mut rng = fastrand::Rng::with_seed(n as u64);
    (0..ARRAYS)
        .map(|k| (0..shape(k, n).iter().product::<usize>()).map(|_| rng.u64(..)).collect())
        .collect()
}

#[test]
fn every_legal_fusion_gives_the_unfused_result() {
    let (mut rng, runtime, mut fused) = (fastrand::Rng::with_seed(1), Runtime::new(4), 0);
    for round in 0..150 {
        // Only a large chain has several blocks across its natural axis.
        let (n, by_rows) = (if round % 10 == 0 { 530 } else { rng.usize(1..70) }, rng.bool());
        let operations = Vec::from_iter(
            (0..rng.usize(..=if n > 100 { 3 } else { 5 })).map(|_| any_operation(&mut rng)),
        );
        let mut expected = arrays(n);
        for operation @ Operation { from, to, .. } in &operations {
            let mut source = expected[from.0].clone();
            operation.apply(
                [0; 2],
                [n; 2],
                view(&mut source, from.0, n, by_rows).view(),
                view(&mut expected[to.0], to.0, n, by_rows),
            );
        }
        for mut fusion in Vec::from_iter(chain(&operations, &mut arrays(n), n, by_rows).groupings())
        {
            let mut found = arrays(n);
            let mut chain = chain(&operations, &mut found, n, by_rows);
            for stage in 0..fusion.stages.len() {
                let mut other = fusion.clone();
                other.stages[stage].axis = [Axis::Rows, Axis::Columns][rng.usize(..2)];
                fusion = if chain.check(&other).is_ok() { other } else { fusion };
                fusion.stages[stage].block = [0, 1, 7, 3 * n, 20 * n, usize::MAX][rng.usize(..6)];
            }
            chain.run(&runtime, &fusion).unwrap();
            drop(chain);
            assert!(found == expected, "{fusion} on {n}: {operations:?}");
            fused += usize::from(fusion.stages.len() < operations.len());
        }
    }
    assert!(fused > 100, "{fused}");
}

/// The entries that one line of a 2 × 2 chain touches.
fn touched((array, part): Operand, axis: Axis, line: usize) -> HashSet<(usize, (usize, usize))> {
    let point = |k| if axis == Axis::Rows { (line, k) } else { (k, line) };
    (0..2).map(point).map(|(i, j)| (array, entry(part, i, j))).collect()
}

/// Whether two lines could run these operations at once, if each reduces into a copy what they share.
fn can_be_a_stage(operations: &[Operation], axis: Axis) -> bool {
    let is_shared = |a, b| !touched(a, axis, 0).is_disjoint(&touched(b, axis, 1));
    let is_apart = |it: &Operation| it.reduces && is_shared(it.to, it.to);
    operations.iter().all(|a| {
        let is_cut = !is_shared(a.from, a.from) || !is_shared(a.to, a.to);
        is_cut
            && operations.iter().all(|b| {
                !is_shared(a.to, b.from) && (!is_shared(a.to, b.to) || is_apart(a) && is_apart(b))
            })
    })
}

#[test]
fn a_fusion_is_refused_just_when_it_breaks_a_dependence() {
    let (mut rng, mut verdicts) = (fastrand::Rng::with_seed(2), [0; 2]);
    for _ in 0..200 {
        let operations = Vec::from_iter((0..rng.usize(1..=4)).map(|_| any_operation(&mut rng)));
        let count = operations.len();
        if !operations
            .iter()
            .all(|it| [Axis::Rows, Axis::Columns].iter().any(|&axis| can_be_a_stage(&[*it], axis)))
        {
            continue;
        }
        let (mut arrays, mut legal) = (arrays(2), BTreeSet::new());
        let chain = chain(&operations, &mut arrays, 2, false);
        // Every way to give each operation a stage, and each stage an axis.
        for (code, axes) in (0..count.pow(count as u32))
            .flat_map(|code| (0..1 << count).map(move |axes| (code, axes)))
        {
            let stage_of = |operation: usize| code / count.pow(operation as u32) % count;
            let members = |stage| Vec::from_iter((0..count).filter(|&it| stage_of(it) == stage));
            let axis = |stage: usize| [Axis::Rows, Axis::Columns][axes >> stage & 1];
            let stages = Vec::from_iter((0..count).filter(|&stage| !members(stage).is_empty()));
            let is_in_order = (0..count).flat_map(|b| (0..b).map(move |a| (a, b))).all(|(a, b)| {
                let [p, q] = [operations[a], operations[b]];
                stage_of(a) <= stage_of(b)
                    || p.to.0 != q.from.0 && p.to.0 != q.to.0 && p.from.0 != q.to.0
            });
            let holds = |&stage: &usize| {
                can_be_a_stage(
                    &Vec::from_iter(members(stage).into_iter().map(|it| operations[it])),
                    axis(stage),
                )
            };
            let is_legal = is_in_order && stages.iter().all(holds);
            let fusion =
                Fusion::new(stages.iter().map(|&it| {
                    Stage::new(members(it).into_iter().map(|it| NAMES[it]), axis(it), 1)
                }));
            assert_eq!(chain.check(&fusion).is_ok(), is_legal, "{fusion}: {operations:?}");
            verdicts[usize::from(is_legal)] += 1;
            legal.extend(is_legal.then(|| groups(&fusion)));
        }
        let mut listed = Vec::from_iter(chain.groupings().map(|fusion| groups(&fusion)));
        listed.sort();
        assert_eq!(listed, Vec::from_iter(legal), "{operations:?}");
    }
    assert!(verdicts.iter().all(|&count| count > 500), "{verdicts:?}");
}

fn groups(fusion: &Fusion) -> BTreeSet<Vec<String>> {
    fusion.stages.iter().map(|stage| stage.operations.clone()).collect()
}

#[test]
fn gemver_has_eight_groupings_and_by_default_is_one_stage() {
    let (mut a, mut x, mut w) = (vec![0.0; 6], vec![0.0; 3], vec![0.0; 2]);
    let mut chain = Chain::new(2, 3);
    let a = chain.lend_mut(MatrixMut::new(&mut a, Layout::column_major(2, 3)).unwrap());
    let (x, w) = (chain.lend_mut(&mut x), chain.lend_mut(&mut w));
    chain.add("update", a.write(Part::Block), |_, _| ()).unwrap();
    chain.add("project", (a.read(Part::Block), x.sum(Part::Columns)), |_, _| ()).unwrap();
    chain.add("shift", x.write(Part::Columns), |_, _| ()).unwrap();
    chain
        .add("multiply", (a.read(Part::Block), x.read(Part::Columns), w.sum(Part::Rows)), |_, _| ())
        .unwrap();
    assert_eq!(chain.groupings().count(), 8);
    let default = Grain::untuned(&Runtime::new(1)).fusion_of(&chain);
    assert_eq!(
        default.to_string(),
        "update + project + shift + multiply by columns (16384 entries)"
    );
    let stage = |names: &[&str], axis| Stage::new(names.iter().copied(), axis, 1);
    let refusal = |stages: Vec<Stage>| chain.check(&Fusion::new(stages)).unwrap_err().to_string();
    assert!(
        refusal(vec![stage(&["project"], Axis::Rows)])
            .ends_with("`project` must come after `update`")
    );
    assert!(refusal(vec![stage(&["update"], Axis::Rows)]).ends_with("it leaves out `project`"));
    assert!(
        refusal(vec![stage(&["update", "update"], Axis::Rows)]).ends_with("lists `update` twice")
    );
    assert!(refusal(vec![stage(&["Update"], Axis::Rows)]).ends_with("no operation `Update`"));
}

#[test]
fn a_bad_operation_is_refused_with_its_operand() {
    let (mut x, y) = (vec![0.0; 4], vec![0.0; 5]);
    let (mut chain, mut other) = (Chain::new(4, 1), Chain::new(5, 1));
    let (foreign, x, y) = (other.lend(&y), chain.lend_mut(&mut x), chain.lend(&y));
    let own = x.write(Part::Rows);
    chain.add("first", own, |_, _| ()).unwrap();
    for (added, cause) in [
        (chain.add("first", own, |_, _| ()), "an earlier one has that name"),
        (
            chain.add("b", (own, y.read(Part::Rows)), |_, _| ()),
            "operand 2 is 5 × 1, and must have 4 rows",
        ),
        (chain.add("b", (own, x.read(Part::All)), |_, _| ()), "lists it twice"),
        (
            chain.add("b", (own, foreign.read(Part::All)), |_, _| ()),
            "operand 2 was lent to another chain",
        ),
        (chain.add_along(Axis::Columns, "b", own, |_, _| ()), "do not allow blocks of columns"),
    ] {
        let message = added.unwrap_err().to_string();
        assert!(message.ends_with(cause), "{message}");
    }
    chain.add("last", own, |_, _| panic!("no")).unwrap();
    assert!(matches!(Grain::untuned(&Runtime::new(2)).run(&mut chain), Err(ChainError::Flow(_))));
}

#[test]
fn unfused_stages_have_no_barrier_between_them() {
    let (mut x, has_begun, start) = (vec![0; 64], AtomicBool::new(false), Instant::now());
    let mut chain = Chain::new(64, 1);
    let x = chain.lend_mut(&mut x).write(Part::Rows);
    let first = chain.add("first", x, |block, _| {
        while block.rows.start == 0 && !has_begun.load(SeqCst) {
            assert!(start.elapsed().as_secs() < 20, "the second stage waits for all of the first");
            std::thread::yield_now();
        }
    });
    first.and(chain.add("second", x, |_, _| has_begun.store(true, SeqCst))).unwrap();
    let apart = ["first", "second"].map(|name| Stage::new([name], Axis::Rows, 8));
    chain.run(&Runtime::new(2), &Fusion::new(apart)).unwrap();
}

#[test]
fn a_sum_has_the_same_bits_on_any_number_of_workers() {
    let terms = Vec::from_iter((1..200_000).map(|k| 1.0 / f64::from(k)));
    let sum = |workers| {
        let (mut total, mut chain) = (vec![0.0], Chain::new(terms.len(), 1));
        let operands =
            (chain.lend(&terms).read(Part::Rows), chain.lend_mut(&mut total).sum(Part::All));
        chain
            .add("sum", operands, |_, (x, mut sum)| {
                (0..x.rows()).for_each(|i| sum[(0, 0)] += x[(i, 0)])
            })
            .unwrap();
        Grain::untuned(&Runtime::new(workers)).run(&mut chain).unwrap();
        drop(chain);
        total[0]
    };
    assert!((sum(1) - (199_999.5f64.ln() + 0.577_215_664_901_533)).abs() < 1e-10);
    assert!([2, 3, 7].map(sum) == [sum(1); 3]);
}

#[test]
fn a_panic_in_a_fused_stage_names_its_operation() {
    let (mut x, mut chain) = (vec![0; 64], Chain::new(64, 1));
    let x = chain.lend_mut(&mut x).write(Part::Rows);
    chain.add("good", x, |_, _| ()).and(chain.add("bad", x, |_, _| panic!("no"))).unwrap();
    let error = Grain::untuned(&Runtime::new(2)).run(&mut chain).unwrap_err();
    assert_eq!(error.to_string(), "task `bad` panicked: no");
}

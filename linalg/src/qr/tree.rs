//! QR of a panel that lies on several ranks, by a reduction tree whose reflectors are then rebuilt (Ballard,
//! Demmel, Grigori, Jacquelin, Nguyen and Solomonik, 2014).
//!
//! Each rank factors its own rows, and the triangles are stacked and factored up a tree. On the way down, each
//! node forms its rows of the thin Q. With signs D on the diagonal, Q − D = V·U is an LU factorisation that needs no
//! pivots. Its V has the reflectors that `geqrf` would make, and T = −U·D·V₁⁻ᴴ.

use std::sync::Arc;

use num_traits::Zero;
use tilework_dense::{MatrixMut, Op, Scalar, Side, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_matrix};
use tilework_runtime::Task;

use crate::panel::{self, PanelKernels};
use crate::tasks::{finite_panel, trsm};
use crate::tiles::{
    ARITY, Graph, In, Out, Step, TileTask, TilesMut, described, joined_mut, volume, with_joined,
};
use crate::{Element, Error};

/// One factorisation in the tree.
struct Node<'f, T: 'static> {
    /// What it factors in place: a rank's tiles, or the triangles of its children.
    tiles: Vec<In<'f, T>>,
    /// Its R on the way up. On the way down, the triangle X by which its Q is multiplied.
    triangle: In<'f, T>,
    /// Its T on the way up. On the way down, the M for which Q·X = X + V·M.
    t: In<'f, T>,
    children: Vec<Self>,
}

/// A[k.., k] = Qₖ · R[k, k], for the k of `step`.
pub(super) fn factor<'f, T: Element>(
    step: Step<'_, 'f, '_>,
    a: &TilesMut<'f, T>,
    t: Out<'f, T>,
) -> Result<(), Error> {
    let Step { flow, k, .. } = step;
    let leaves = a.shares(k).map(|tiles| Node::new(step, tiles, Vec::new()));
    let mut level = leaves.collect::<Result<Vec<_>, _>>()?;
    while level.len() > 1 {
        let mut nodes = std::mem::take(&mut level).into_iter().peekable();
        while nodes.peek().is_some() {
            let children = Vec::from_iter(nodes.by_ref().take(ARITY));
            level.push(Node::new(step, children.iter().map(|it| it.triangle).collect(), children)?);
        }
    }
    let (root, mut leaves) = (&level[0], Vec::new());
    root.descend(step, None, &mut leaves);

    let u = flow.scratch([root.triangle.shape[1]; 2])?;
    step.submit(rebuild(flow, a.write(k, k), root.triangle, [t, Out(u)]));
    // V = Q·U⁻¹, below the diagonal tile
    let divide =
        |x: In<'f, T>| step.submit(trsm(Side::Right, Triangular::upper(u), Out(x.reused(false))));
    for (index, leaf) in leaves.into_iter().enumerate() {
        divide(leaf.t);
        (index > 0).then(|| divide(leaf.tiles[0]));
        leaf.multiply_lower_tiles(step);
    }
    flow.done(u);
    root.done(flow);
    Ok(())
}

impl<'f, T: Element> Node<'f, T> {
    /// Submits the factorisation of `tiles`.
    fn new(
        step: Step<'_, 'f, '_>,
        tiles: Vec<In<'f, T>>,
        children: Vec<Self>,
    ) -> Result<Self, Error> {
        let (m, n) = (tiles.iter().map(|tile| tile.shape[0]).sum::<usize>(), tiles[0].shape[1]);
        let (count, kernels, grains) = (m.min(n), tiles[0].kernels, Arc::clone(&step.flow.grains));
        let (triangle, t) = (step.flow.scratch([count, n])?, step.flow.scratch([count, n])?);
        let writes = Vec::from_iter(tiles.iter().map(|tile| tile.data.write()));
        let accesses = (writes, triangle.data.write(), t.data.write());
        let task = Task::new("geqrf", accesses, move |(mut tiles, mut r, mut t)| {
            with_joined(&mut tiles, |mut a| {
                let t = t.view_mut().block(0..count, 0..count);
                panel::geqrf(PanelKernels { kernels, grains: &grains }, a.view_mut(), t);
                r.view_mut().update(|i, j, _| if i <= j { a[(i, j)] } else { T::zero() });
            });
        });
        let task = described::<T>(task, [m, n, n], 1.5 * volume([m, n, n]));
        step.submit(TileTask::new(task, tiles[0].at));
        Ok(Self { tiles, triangle, t, children })
    }

    /// Makes the X of every node below it, and the top tile and the M of each leaf. The root's X is I.
    fn descend<'n>(
        &'n self,
        step: Step<'_, 'f, '_>,
        x: Option<In<'f, T>>,
        leaves: &mut Vec<&'n Self>,
    ) {
        step.submit(expand(Out(self.tiles[0]), Out(self.t), x));
        if self.children.is_empty() {
            return leaves.push(self);
        }
        self.multiply_lower_tiles(step);
        self.children.iter().for_each(|child| child.descend(step, Some(child.triangle), leaves));
    }

    /// V ← V·M, below the top tile.
    fn multiply_lower_tiles(&self, step: Step<'_, 'f, '_>) {
        // Only a leaf's lie side by side.
        let len = if self.children.is_empty() { step.joined_tiles() } else { 1 };
        self.tiles[1..].chunks(len).for_each(|v| step.submit(multiply(v, self.t)));
    }

    fn done(&self, flow: &Graph<'f, '_>) {
        [self.triangle, self.t].into_iter().for_each(|tile| flow.done(tile));
        self.children.iter().for_each(|child| child.done(flow));
    }
}

/// V ← V·M.
fn multiply<'f, T: Element>(v: &[In<'f, T>], m: In<'f, T>) -> TileTask<'f> {
    let (kernels, n) = (m.kernels, m.shape[1]);
    let shape @ [rows, ..] = [v.iter().map(|tile| tile.shape[0]).sum(), n, n];
    let accesses = (m.data.read(), Vec::from_iter(v.iter().map(|tile| tile.data.write())));
    let task = Task::new("gemm", accesses, move |(m, mut v)| {
        let v = joined_mut(&mut v);
        with_matrix(rows, n, |mut before| {
            kernels.copy(v.view(), before.view_mut());
            panel::multiply(kernels, T::one(), (Op::NONE, before.view()), m.view(), v);
        });
    });
    TileTask::new(described::<T>(task, shape, volume(shape)), v[0].at)
}

/// Replaces the top tile of a node's V with those rows of Q·X, and its T with M.
fn expand<'f, T: Element>(
    Out(v): Out<'f, T>,
    Out(t): Out<'f, T>,
    x: Option<In<'f, T>>,
) -> TileTask<'f> {
    let (kernels, [m, n], count) = (v.kernels, v.shape, t.shape[0]);
    let accesses = (t.data.write(), v.data.write(), Vec::from_iter(x.map(|x| x.data.read())));
    let task = Task::new("larfb", accesses, move |(mut t, mut v, x)| {
        with_matrix(m + count, n, |mut both| {
            both.fill(T::zero());
            let (mut c, mut w) = both.split_rows(m);
            match x.first() {
                Some(x) => c.view_mut().split_rows(count).0.copy_from(x.view()),
                None => (0..count).for_each(|i| c[(i, i)] = T::one()),
            }
            let (reflectors, block) =
                (v.view().block(0..m, 0..count), t.view().block(0..count, 0..count));
            panel::reflect(kernels, reflectors, (Op::NONE, block), c.view_mut(), w.view_mut());
            v.view_mut().copy_from(c.view());
            t.view_mut().update(|i, j, _| if i <= j { -w[(i, j)] } else { T::zero() });
        });
    });
    TileTask::new(described::<T>(task, [m, n, count], 1.5 * volume([m, n, count])), v.at)
}

/// Replaces the top tile of Q with V and D·R, as `geqrf` leaves them, and sets T and U.
fn rebuild<'f, T: Element>(
    flow: &Graph<'f, '_>,
    Out(a): Out<'f, T>,
    r: In<'f, T>,
    [Out(t), Out(u)]: [Out<'f, T>; 2],
) -> TileTask<'f> {
    let (kernels, [m, n], start, non_finite) = (a.kernels, a.shape, a.corner[1], flow.non_finite);
    let accesses = (a.data.write(), r.data.read(), t.data.write(), u.data.write());
    let task = Task::fallible("orhr_col", accesses, move |(mut a, r, mut t, mut u)| {
        let (r, mut a, mut signs) = (r.view(), a.view_mut(), vec![T::zero(); n]);
        finite_panel(r, start, non_finite)?;
        lu_less_signs(kernels, a.view_mut(), &mut signs);
        let (mut top, mut t) = (a.split_rows(n).0, t.view_mut().block(0..n, 0..n));
        u.view_mut().copy_from(top.view());
        let is_upper = |i, j| Triangle::Upper.contains(i, j);
        t.update(|i, j, _| if is_upper(i, j) { -top[(i, j)] * signs[j] } else { T::zero() });
        kernels.trsm(Triangular::lower(Operand::new(top.view()).conjugated()).unit(), t, None);
        top.update(|i, j, v| if is_upper(i, j) { signs[i] * r[(i, j)] } else { v });
        Ok(())
    });
    TileTask::new(described::<T>(task, [m, n, n], 1.5 * volume([m, n, n])), a.at)
}

/// Replaces A with the L and U of A − D, where each sign of D makes its pivot larger.
fn lu_less_signs<T: Scalar>(kernels: &dyn Kernels<T>, mut a: MatrixMut<'_, T>, signs: &mut [T]) {
    if let [sign] = signs {
        *sign = if a[(0, 0)].re() < T::Real::zero() { T::one() } else { -T::one() };
        let pivot = a[(0, 0)] - *sign;
        let inverse = T::one().divided(pivot);
        return a.update(|i, _, x| if i == 0 { pivot } else { x * inverse });
    }
    let cut = signs.len() / 2;
    let ((mut left, right), (first, second)) = (a.split_cols(cut), signs.split_at_mut(cut));
    lu_less_signs(kernels, left.view_mut(), first);
    let ((l, below), (mut u, mut rest)) = (left.split_rows(cut), right.split_rows(cut));
    kernels.trsm(Triangular::lower(Operand::new(l.view())).unit(), u.view_mut().transposed(), None);
    let product =
        Product::subtract(Operand::new(below.view()), Operand::of(Op::TRANSPOSE, u.view()));
    kernels.gemm(product, rest.view_mut());
    lu_less_signs(kernels, rest, second);
}

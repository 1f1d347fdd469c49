//! A Hermitian matrix to a band, within its lower triangle.

use super::panel::Reflectors;
use super::products::{Direction, multiply, multiply_both_ways};
use super::thin::{Coupling, Sides, Sum, operands};
use crate::tasks::update_by_packed;
use crate::tiles::{Graph, Sweep, TilesMut};
use crate::{Element, Error};

pub(super) fn reduce<'f, T: Element>(
    flow: &Graph<'f, '_>,
    band: usize,
    a: &TilesMut<'f, T>,
    tau: TilesMut<'f, T>,
) -> Result<(), Error> {
    let (n, count) = (a.shape()[0], a.tile_rows());
    let (q, coupling) = (Reflectors::new(flow, [n, band], tau)?, Coupling::new(flow, [n, band])?);
    let (mut y, [v_w, w_v]) =
        (Sum::new(flow, [n, band], 2)?, [(); 2].map(|()| operands(flow, count)));
    for step in flow.steps(Sweep::Reduction, n.saturating_sub(band).div_ceil(band)) {
        let rest = (step.k + 1) * band;
        let (first, from) = (rest / flow.tile_size, [rest; 2]);
        // Tiles on one diagonal add to different rows and columns, and so work side by side.
        let by_diagonals = (0..count - first)
            .flat_map(|below| (first..count - below).map(move |j| (j + below, j)));

        // A[rest, panel] = Q·R
        step.submit_urgent(q.factor(flow, a, [rest, rest - band]));
        // Y = A[rest, rest] · V
        y.restart();
        for (i, j) in by_diagonals.clone() {
            let across = (q.v.read(0, j), y.term(i, [0, i - j]));
            step.submit(match i == j {
                true => multiply(a.read(i, j), from, Direction::Mirrored, across),
                false => multiply_both_ways(
                    a.read(i, j),
                    from,
                    [across, (q.v.read(0, i), y.term(j, [1, i - j]))],
                ),
            });
        }
        // W = Y·T − ½·V·Tᴴ·(Vᴴ·Y)·T
        (first..count)
            .for_each(|i| step.submit_urgent(coupling.overlap(q.v.read(0, i), &y.parts(i), rest)));
        step.submit_urgent(coupling.finish(first, &q, Sides::Both));
        for i in first..count {
            let operands = [v_w[i], w_v[i]];
            step.submit_urgent(coupling.combine(
                (&y.parts(i), &q),
                q.v.read(0, i),
                rest,
                &operands,
            ));
        }
        // A[rest, rest] ← Qᴴ · A[rest, rest] · Q = A[rest, rest] − [V W] · [W V]ᴴ
        let update =
            |(i, j)| update_by_packed([v_w[i], w_v[j]], a.write(i, j), (from, 2 * band), i == j);
        (first..count).for_each(|i| step.submit_urgent(update((i, first))));
        by_diagonals.filter(|&(_, j)| j > first).for_each(|at| step.submit(update(at)));
    }
    Ok(())
}

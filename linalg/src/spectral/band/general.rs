//! A matrix with no fewer rows than columns to an upper band.

use super::panel::Reflectors;
use super::products::{Direction, multiply};
use super::thin::{Coupling, Sides, Sum, finish_rows, operands, pack};
use crate::tasks::update_by_packed;
use crate::tiles::{Graph, Sweep, TilesMut};
use crate::{Element, Error};

pub(super) fn reduce<'f, T: Element>(
    flow: &Graph<'f, '_>,
    band: usize,
    a: &TilesMut<'f, T>,
    [left_tau, right_tau]: [TilesMut<'f, T>; 2],
) -> Result<(), Error> {
    let ([m, n], rows, cols) = (a.shape(), a.tile_rows(), a.tile_cols());
    let (q, p) =
        (Reflectors::new(flow, [m, band], left_tau)?, Reflectors::new(flow, [n, band], right_tau)?);
    let (mut down, mut across) = (Sum::new(flow, [n, band], 1)?, Sum::new(flow, [m, band], 1)?);
    let (z, coupling) =
        (flow.workspace([band, n], flow.tile_size)?, Coupling::new(flow, [n, band])?);
    let (v_x, z_u) = (operands(flow, rows), operands(flow, cols));
    for step in flow.steps(Sweep::Reduction, n.div_ceil(band)) {
        let (start, rest) = (step.k * band, (step.k + 1) * band);
        let (k, first) = (start / flow.tile_size, rest / flow.tile_size);

        // A[start.., panel] = Q·R, where Q = I − V·T·Vᴴ
        step.submit_urgent(q.factor(flow, a, [start, start]));
        if rest >= n {
            break;
        }
        // Z = A[start.., rest]ᴴ · V·T, so that Qᴴ · A[start.., rest] = A[start.., rest] − V·Zᴴ
        down.restart();
        for (i, j) in (k..rows).flat_map(|i| (first..cols).map(move |j| (i, j))) {
            step.submit(multiply(
                a.read(i, j),
                [start, rest],
                Direction::Down,
                (q.v.read(0, i), down.term(j, [0, i])),
            ));
        }
        for j in first..cols {
            step.submit_urgent(finish_rows(
                (&down.parts(j), &q),
                z.write(0, j),
                a.write(k, j),
                [start, rest],
            ));
        }
        // Only the panel's rows have lost V·Zᴴ so far. They are L·Pᴴ, where P = I − U·S·Uᴴ.
        step.submit_urgent(p.factor(flow, &a.transposed(), [rest, start]));
        for (j, &operand) in z_u.iter().enumerate().skip(first) {
            step.submit_urgent(coupling.overlap(z.read(0, j), &[p.v.read(0, j)], rest));
            step.submit_urgent(pack([z.read(0, j), p.v.read(0, j)], rest, operand));
        }
        step.submit_urgent(coupling.finish(first, &p, Sides::Right));
        // X = A[rest, rest] · U·S − V·(Zᴴ·U)·S
        across.restart();
        for i in first..rows {
            for j in first..cols {
                step.submit(multiply(
                    a.read(i, j),
                    [rest; 2],
                    Direction::Across,
                    (p.v.read(0, j), across.term(i, [0, j])),
                ));
            }
            step.submit_urgent(coupling.combine(
                (&across.parts(i), &p),
                q.v.read(0, i),
                rest,
                &v_x[i..=i],
            ));
        }
        // A[rest, rest] ← A[rest, rest] − [V X] · [Z U]ᴴ
        let update =
            |i, j| update_by_packed([v_x[i], z_u[j]], a.write(i, j), ([rest; 2], 2 * band), false);
        (first..rows).for_each(|i| step.submit_urgent(update(i, first)));
        (first..rows).for_each(|i| step.submit_all((first + 1..cols).map(|j| update(i, j))));
    }
    Ok(())
}

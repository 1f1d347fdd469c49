//! The QR factorisation of a panel, or of the adjoint of one that lies along the rows.

use std::sync::Arc;

use tilework_runtime::Task;

use crate::panel::{self, PanelKernels, column, with_lines};
use crate::tiles::{Graph, TileTask, TilesMut, described, volume, whole_mut};
use crate::{Element, Error};

/// Those of one side: V and T of the latest panel, and every τ.
pub(super) struct Reflectors<'f, T: 'static> {
    /// A [thin](super::thin) matrix, with its ones and zeros.
    pub v: TilesMut<'f, T>,
    pub t: TilesMut<'f, T>,
    tau: TilesMut<'f, T>,
}

impl<'f, T: Element> Reflectors<'f, T> {
    pub fn new(
        flow: &Graph<'f, '_>,
        [len, band]: [usize; 2],
        tau: TilesMut<'f, T>,
    ) -> Result<Self, Error> {
        Ok(Self {
            v: flow.workspace([band, len], flow.tile_size)?,
            t: flow.workspace([band; 2], band)?,
            tau,
        })
    }

    /// Factors the panel of `a` that starts with entry `[top, left]`. If `a` is a transpose, it is the conjugate
    /// that is factored, and R is conjugated back.
    pub fn factor(
        &self,
        flow: &Graph<'f, '_>,
        a: &TilesMut<'f, T>,
        [top, left]: [usize; 2],
    ) -> TileTask<'f> {
        let (nb, [rows, cols], band) = (flow.tile_size, a.shape(), self.t.shape()[0]);
        let (first, k, [m, n]) = (top / nb, left / nb, [rows - top, band.min(cols - left)]);
        let (kernels, grains, is_row) =
            (a.kernels(), Arc::clone(&flow.grains), a.read(first, k).op.transposes);
        let accesses = (
            a.write_column(first, k).accesses,
            Vec::from_iter((first..a.tile_rows()).map(|i| self.v.read(0, i).data.write())),
            self.t.read(0, 0).data.write(),
            self.tau.read(k, 0).data.write(),
        );
        let task = Task::new("geqrf", accesses, move |(mut a, mut v, mut t, mut tau)| {
            let (count, tiles, [top, left]) = (m.min(n), a.len(), [top % nb, left % nb]);
            let whole =
                if is_row { whole_mut(&mut a, 1).transposed() } else { whole_mut(&mut a, tiles) };
            let (mut a, mut t, conjugates) =
                (whole.block(top..top + m, left..left + n), t.view_mut(), T::IS_COMPLEX && is_row);
            with_lines([m, band], |room| {
                let mut padded = room.split_rows(m).0;
                let mut copy = padded.view_mut().split_cols(n).0;
                kernels.copy(a.view(), copy.view_mut());
                if conjugates {
                    copy.update(|_, _, x| x.conjugate());
                }
                t.fill(T::zero());
                let own_t = t.view_mut().block(0..count, 0..count);
                panel::geqrf(PanelKernels { kernels, grains: &grains }, copy.view_mut(), own_t);
                if conjugates {
                    copy.view_mut()
                        .split_rows(count)
                        .0
                        .update(|i, j, x| if i <= j { x.conjugate() } else { x });
                }
                kernels.copy(copy.view(), a.view_mut());
                for j in 0..count {
                    tau.view_mut()[(left + j, 0)] = t[(j, j)];
                    column(&mut padded, j)[..j].fill(T::zero());
                    padded[(j, j)] = T::one();
                }
                padded.view_mut().split_cols(count).1.fill(T::zero());
                for (index, tile) in v.iter_mut().enumerate() {
                    let rows = (index * nb).saturating_sub(top)..m.min((index + 1) * nb - top);
                    let to = tile.view_mut().split_cols(if index == 0 { top } else { 0 }).1;
                    kernels.copy(padded.view().block(rows, 0..band).transposed(), to);
                }
            });
        });
        TileTask::new(described::<T>(task, [m, n, n], 1.5 * volume([m, n, n])), [first, k])
    }
}

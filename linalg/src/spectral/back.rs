//! From the vectors of the reduced matrix to those of A: products with the reflectors of each stage.

use std::sync::Arc;

use tilework_dense::{MatrixMut, Op, Side};
use tilework_kernels_cpu::Sweeps;
use tilework_runtime::Task;
use tilework_runtime::interrupt::checkpoint;

use super::Widths;
use crate::checks::shape;
use crate::lapack::Reflectors;
use crate::panel::{self, Order, PanelKernels, Target};
use crate::simulation::Stage;
use crate::tiles::{Graph, Sweep, Terms, TileTask, Tiles, TilesMut, described, joined, volume};
use crate::{Element, Engine, Error};

/// Z ← Q·Z, for the Q of the second stage. The columns of Z have nothing to do with each other, so each task
/// takes some through all the sweeps.
pub(crate) fn by_sweeps<T: Element>(
    engine: &Engine,
    sweeps: Sweeps<'_, T>,
    z: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (shape, workers) = (shape(z.view()), engine.workers_beside(0));
    engine.on_cores().run(None, |flow| {
        submit_sweeps(flow, (shape, sweeps.band), workers, Some((sweeps, z)));
        Ok(())
    })
}

/// The same tasks without the vectors.
pub(crate) fn stage_of_sweeps<T: Element>([n, band]: [usize; 2], workers: usize) -> Stage {
    Stage::new("back by sweeps", n.max(1), move |flow| {
        submit_sweeps::<T>(flow, ([n, n], band), workers, None);
        Ok(())
    })
}

fn submit_sweeps<'f, T: Element>(
    flow: &Graph<'f, '_>,
    ([n, cols], band): ([usize; 2], usize),
    workers: usize,
    mut rest: Option<(Sweeps<'f, T>, MatrixMut<'f, T>)>,
) {
    /// The rows that some sweeps meet stay in the second cache, if they have no more bytes than this.
    const WIDEST_BYTES: usize = 1920;
    const STRIP_BYTES: usize = 192;
    let (kernels, strip) = (flow.kernels::<T>().reductions(), STRIP_BYTES / size_of::<T>());
    let strips = cols.div_ceil(strip);
    let count = strips.div_ceil(WIDEST_BYTES / STRIP_BYTES).next_multiple_of(workers).min(strips);
    let mut left = 0;
    for index in 1..=count {
        let width = cols.min((index * strips).div_ceil(count) * strip) - left;
        let own;
        (own, rest) = rest
            .map(|(sweeps, z)| (sweeps, z.split_cols(width)))
            .map(|(sweeps, (own, rest))| ((sweeps, own), (sweeps, rest)))
            .unzip();
        let task = Task::new("sweeps", flow.own(()).read(), move |_| {
            if let Some((sweeps, z)) = own {
                kernels.apply_sweeps(sweeps, z, checkpoint);
            }
        });
        flow.submit(described::<T>(
            task,
            [n, n, width],
            volume([n, n, width]) * (1.0 + 8.0 / band as f64),
        ));
        left += width;
    }
}

/// The reflectors in one block of the first stage's Q. A T costs the more the wider it is, as in QR.
fn block_size(Widths { band, tile }: Widths) -> usize {
    tile.div_ceil(2).next_multiple_of(band)
}

/// Z ← Q·Z, for the Q of the first stage.
pub(crate) fn by_panels<T: Element>(
    engine: &Engine,
    (q, widths): (Reflectors<'_, T>, Widths),
    z: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let engine = engine.with_tiles(block_size(widths));
    if z.cols() < engine.tile_size || q.tau.is_empty() {
        return q.apply(&engine, Side::Left, Op::NONE, z);
    }
    engine.run_for::<T, _>(shape(z.view()), |flow| {
        submit_panels(flow, (&flow.tiles(q.vectors)?, q.tau), &flow.tiles_mut(z)?)
    })
}

/// The same tasks without the matrices, for so many reflectors of so many rows, and so many vectors.
pub(crate) fn stage_of_panels<T: Element>(
    [rows, count, cols]: [usize; 3],
    widths: Widths,
) -> Stage {
    Stage::new("back by panels", block_size(widths), move |flow| {
        let [v, z] = [count, cols].map(|cols| flow.blank::<T>([rows, cols], Terms::default()));
        submit_panels(flow, (&*v?, &[]), &z?)
    })
}

fn submit_panels<'f, T: Element>(
    flow: &Graph<'f, '_>,
    (v, tau): (&Tiles<'f, T>, &'f [T]),
    z: &TilesMut<'f, T>,
) -> Result<(), Error> {
    let (count, kernels) = (v.shape()[1], v.kernels());
    let t = flow.workspace([flow.tile_size.min(count), count], flow.tile_size)?;
    for step in flow.steps(Sweep::Reflection(Order::Backwards), t.tile_cols()) {
        let (k, grains) = (step.k, Arc::clone(&flow.grains));
        let (v, start) = (v.read_range(k..v.tile_rows(), k), v.start(k));
        let shape @ [_, width, _] = [v.shape[0], v.shape[1], v.shape[1]];
        let task =
            Task::new("larft", (v.accesses, t.read(0, k).data.write()), move |(v, mut t)| {
                let t = t.view_mut().block(0..width, 0..width);
                panel::larft(
                    PanelKernels { kernels, grains: &grains },
                    joined(&v),
                    &tau[start..][..width],
                    t,
                );
            });
        step.submit(TileTask::new(described::<T>(task, shape, volume(shape)), [0, k]));
    }
    (T::routines().multiply_by_q)(flow, (Op::NONE, [v, &t]), z, Target::Any)
}

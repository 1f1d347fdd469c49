//! The second stage: from a band to two diagonals (Lang, 1993).
//!
//! Sweep s clears column s, or row s. That makes a bulge outside the band, which its later steps chase down to
//! the end. A step needs only that the sweep before is one step ahead, so the sweeps form a pipeline. A task
//! takes a few steps of each of a few sweeps, each sweep a step behind the last, and so uses a block several
//! times while it is in cache. No result depends on how the steps are grouped.

mod steps;

use std::mem::take;

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Real, Scalar};
use tilework_kernels_cpu::{Sweeps, sweep_start};
use tilework_runtime::Task;

use self::steps::Chaser;
use super::{Diagonals, Form};
use crate::panel::{column, with_vectors};
use crate::simulation::Stage;
use crate::tiles::{Graph, Sweep, Terms, TileTask, TilesMut, described, joined_mut};
use crate::{Element, Engine, Error};

/// The shape of a band. Its columns lie end to end, each with room for the bulges.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    pub form: Form,
    pub n: usize,
    pub width: usize,
}

/// How many sweeps a task has, and how many steps of each.
#[derive(Clone, Copy)]
struct Grouping {
    sweeps: usize,
    steps: usize,
}

/// The reflectors of one side.
pub(crate) struct Record<T> {
    entries: Matrix<T>,
    band: usize,
}

/// Those of the left side and of the right, if they are kept.
type Records<T> = [Option<Record<T>>; 2];

impl<T: Scalar> Record<T> {
    pub fn sweeps(&self) -> Sweeps<'_, T> {
        Sweeps { entries: self.entries.as_slice(), band: self.band }
    }
}

impl Band {
    /// From an entry to the one on its right.
    fn stride(self) -> usize {
        self.width * if self.form == Form::Tridiagonal { 2 } else { 3 }
    }

    #[inline]
    fn place(self, i: usize, j: usize) -> usize {
        j * self.stride() + i + if self.form == Form::Tridiagonal { 0 } else { 2 * self.width }
    }

    fn len(self) -> usize {
        self.n * (self.stride() + 1)
    }

    /// A task reaches as many blocks as it has sweeps and steps together, and each worker's must lie clear of
    /// the others'. One that is alone goes down the whole band.
    fn grouping(self, workers: usize) -> Grouping {
        /// A narrower band counts as this wide, so that its tasks are not countless.
        const LEAST_WIDTH: usize = 16;
        const MOST_SWEEPS: usize = 16;
        let blocks = self.n / self.width;
        match self.n / self.width.max(LEAST_WIDTH) / (2 * workers + 1) {
            _ if workers == 1 => Grouping { sweeps: MOST_SWEEPS, steps: blocks + MOST_SWEEPS },
            fit => {
                let sweeps = fit.clamp(2, MOST_SWEEPS);
                Grouping {
                    sweeps,
                    steps: (sweeps / 4).max(if workers > 2 { 1 } else { 2 })
                        * LEAST_WIDTH.div_ceil(self.width),
                }
            }
        }
    }

    /// The entries in a tile, if the band is taken as one long column.
    fn tile_size(self, Grouping { steps, .. }: Grouping) -> usize {
        steps * self.width * (self.stride() + 1)
    }

    /// Reduces the band of `a`, and keeps the reflectors of the left side and of the right, if they are wanted.
    pub fn reduce<T: Element>(
        self,
        engine: &Engine,
        a: MatrixRef<'_, T>,
        are_wanted: [bool; 2],
    ) -> Result<(Diagonals, Records<T>), Error> {
        let Self { form, n, width } = self;
        let beside = |j: usize| if form == Form::Tridiagonal { (j + 1, j) } else { (j, j + 1) };
        let mut entries = Matrix::try_zeros(self.len(), 1)?;
        for j in 0..n {
            let rows = if form == Form::Tridiagonal {
                j..n.min(j + width + 1)
            } else {
                j.saturating_sub(width)..j + 1
            };
            let to = &mut entries.as_mut_slice()[self.place(rows.start, j)..][..rows.len()];
            MatrixMut::from_column(to).copy_from(a.block(rows, j..j + 1));
        }
        let record = |is_wanted: bool| {
            let entries = is_wanted.then(|| Matrix::try_zeros(sweep_start(n, n), 1)).transpose()?;
            Ok::<_, Error>(entries.map(|entries| Record { entries, band: width }))
        };
        let (mut records, mut carried) =
            ([record(are_wanted[0])?, record(are_wanted[1])?], Matrix::try_zeros(width, n)?);
        let lists = records
            .each_mut()
            .map(|it| it.as_mut().map_or(&mut [][..], |it| it.entries.as_mut_slice()));
        let grouping = self.grouping(engine.workers_beside(0));
        engine.on_cores().with_tiles(self.tile_size(grouping)).run(None, |flow| {
            self.submit(
                flow,
                &flow.tiles_mut(entries.view_mut())?,
                grouping,
                carried.as_mut_slice(),
                lists,
            );
            Ok(())
        })?;
        let (mut found, entry) =
            (Diagonals::zeros(form, n), |(i, j)| entries[(self.place(i, j), 0)].re().widen());
        (0..n).for_each(|j| found.d[j] = entry((j, j)));
        (1..n).for_each(|j| found.e[j - 1] = entry(beside(j - 1)));
        Ok((found, records))
    }

    /// The same tasks without the band.
    pub fn stage<T: Element>(self, workers: usize) -> Stage {
        let grouping = self.grouping(workers);
        Stage::new("chase", self.tile_size(grouping), move |flow| {
            let entries = flow.blank::<T>([self.len(), 1], Terms::default())?;
            self.submit(flow, &entries, grouping, &mut [], [&mut [], &mut []]);
            Ok(())
        })
    }

    /// `carried` has a reflector for each sweep. Lists that are empty stay so.
    fn submit<'f, T: Element>(
        self,
        flow: &Graph<'f, '_>,
        entries: &TilesMut<'f, T>,
        Grouping { sweeps: together, steps }: Grouping,
        mut carried: &'f mut [T],
        mut records: [&'f mut [T]; 2],
    ) {
        let (Self { form, n, width: b }, count) = (self, self.n.saturating_sub(1));
        let (kernels, tile) = (entries.kernels().reductions(), steps * b);
        let steps_of = move |sweep: usize| (n - 1 - sweep).div_ceil(b);
        let cut = |list: &mut &'f mut [T], len: usize| {
            let (own, rest) = take(list).split_at_mut_checked(len).unwrap_or_default();
            *list = rest;
            own
        };
        for group in flow.steps(Sweep::Pipeline, count.div_ceil(together)) {
            let sweeps = group.k * together..count.min((group.k + 1) * together);
            let (first, last) = (sweeps.start, sweeps.end - 1);
            let start_of = move |sweep| sweep_start(n, sweep) - sweep_start(n, first);
            let own_records = records.each_mut().map(|list| cut(list, start_of(last + 1)));
            let own = flow.own((cut(&mut carried, sweeps.len() * b), own_records));
            for lead in (0..steps_of(last) + last - first).step_by(steps) {
                // Each sweep is a step behind the one before.
                let part = move |sweep: usize| {
                    let [from, to] = [lead, lead + steps].map(|k| k.saturating_sub(sweep - first));
                    from..to.min(steps_of(sweep))
                };
                let made: usize = sweeps.clone().map(|sweep| part(sweep).len()).sum();
                let left = first + lead.saturating_sub(last - first) * b;
                let tiles = left / tile..n.min(first + 1 + (lead + steps) * b).div_ceil(tile);
                let (accesses, sweeps) =
                    ((entries.write_range(tiles.clone(), 0).accesses, own.write()), sweeps.clone());
                let task = Task::new("chase", accesses, move |(mut parts, mut own)| {
                    let (mut joined, (carried, records)) = (joined_mut(&mut parts), &mut *own);
                    with_vectors(b, |room| {
                        let entries = column(&mut joined, 0);
                        let mut chaser = Chaser {
                            kernels,
                            band: self,
                            entries,
                            first: tiles.start * tile,
                            room,
                        };
                        // Along each front, a sweep's block is nearly that of the sweep before, a front ago.
                        for front in lead..lead + steps {
                            for (sweep, carried) in sweeps.clone().zip(carried.chunks_exact_mut(b))
                            {
                                let Some(k) = front.checked_sub(sweep - first) else { break };
                                let records = records
                                    .each_mut()
                                    .map(|it| it.get_mut(start_of(sweep)..).unwrap_or_default());
                                if k < steps_of(sweep) {
                                    chaser.step([sweep, k], carried, records);
                                }
                            }
                        }
                    });
                });
                // Its multiply-adds run at about a quarter of the rate of a product's.
                let per_step = 4 * b * b * if form == Form::Tridiagonal { 6 } else { 8 };
                let task = described::<T>(task, [made, b, b], (made * per_step) as f64);
                group.submit(TileTask::new(task, [group.k, 0]));
            }
        }
    }
}

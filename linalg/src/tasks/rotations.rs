//! The tasks that update and downdate a Cholesky factor.

use tilework_dense::Triangle;
use tilework_runtime::Task;

use crate::Element;
use crate::panel::{self, Order, Rotations};
use crate::tiles::{In, Out, TileTask, described, volume};

/// Rotates X into the lower triangle of L.
pub(crate) fn absorb<'f, T: Element>(
    [Out(l), Out(x)]: [Out<'f, T>; 2],
    Rotations { cosines: Out(cosines), sines: Out(sines) }: Rotations<Out<'f, T>>,
    order: Order,
) -> TileTask<'f> {
    let (kernels, [n, k]) = (l.kernels, x.shape);
    let accesses = (l.data.write(), x.data.write(), cosines.data.write(), sines.data.write());
    let task = Task::new("absorb", accesses, move |(mut l, mut x, mut cosines, mut sines)| {
        let rotations = Rotations { cosines: cosines.view_mut(), sines: sines.view_mut() };
        panel::absorb(kernels, [l.view_mut(), x.view_mut()], rotations, order);
    });
    TileTask::new(described::<T>(task, [n, n, k], 1.5 * volume([n, n, k])), l.at)
}

/// Applies rotations to two tiles, or to the left one and the lower triangle of the right one.
pub(crate) fn rotate<'f, T: Element>(
    [Out(left), Out(right)]: [Out<'f, T>; 2],
    part: Option<Triangle>,
    Rotations { cosines, sines }: Rotations<In<'f, T>>,
    order: Order,
) -> TileTask<'f> {
    let (kernels, shape) = (left.kernels, [left.shape[0], left.shape[1], right.shape[1]]);
    let accesses = (left.data.write(), right.data.write(), cosines.data.read(), sines.data.read());
    let task = Task::new("rotate", accesses, move |(mut left, mut right, cosines, sines)| {
        let rotations = Rotations { cosines: cosines.view(), sines: sines.view() };
        match part {
            None => panel::rotate(kernels, [left.view_mut(), right.view_mut()], rotations, order),
            Some(_) => panel::with_lower(right.view_mut(), |right| {
                panel::rotate(kernels, [left.view_mut(), right], rotations, order)
            }),
        }
    });
    TileTask::new(described::<T>(task, shape, 3.0 * volume(shape)), left.at)
}

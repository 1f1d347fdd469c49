//! One sweep of a stencil, by halving a box of the grid down to single points.

use std::marker::PhantomData;

use tilework::runtime::{Recurse, Recursion};

use crate::arrays::numbers;
use crate::{Program, Solver};

trait Stencil: Send + 'static {
    /// The grid's sides, of which the first is contiguous.
    const SIDES: [usize; 3];
    /// The points at each end of a side that are only read.
    const MARGINS: [usize; 3];

    /// The new value of a point, from the old ones at some offsets.
    fn point(old: impl Fn([isize; 3]) -> f32) -> f32;
}

struct Heat2d;
struct Heat3d;
struct Gaussian;

impl Stencil for Heat2d {
    const SIDES: [usize; 3] = [6000, 6000, 1];
    const MARGINS: [usize; 3] = [1, 1, 0];

    #[inline(always)]
    fn point(old: impl Fn([isize; 3]) -> f32) -> f32 {
        0.5 * old([0; 3])
            + 0.125 * (old([-1, 0, 0]) + old([1, 0, 0]) + old([0, -1, 0]) + old([0, 1, 0]))
    }
}

impl Stencil for Heat3d {
    const SIDES: [usize; 3] = [300; 3];
    const MARGINS: [usize; 3] = [1; 3];

    #[inline(always)]
    fn point(old: impl Fn([isize; 3]) -> f32) -> f32 {
        let side = |s| old([s, 0, 0]) + old([0, s, 0]) + old([0, 0, s]);
        0.25 * old([0; 3]) + 0.125 * (side(-1) + side(1))
    }
}

impl Stencil for Gaussian {
    const SIDES: [usize; 3] = [4000, 4000, 1];
    const MARGINS: [usize; 3] = [2, 2, 0];

    #[inline(always)]
    fn point(old: impl Fn([isize; 3]) -> f32) -> f32 {
        const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
        let mut sum = 0.0;
        for (y, down) in (-2..3).zip(WEIGHTS) {
            for (x, across) in (-2..3).zip(WEIGHTS) {
                sum += down * across * old([x, y, 0]);
            }
        }
        sum
    }
}

pub fn heat2d() -> Box<dyn Program> {
    Grids::<Heat2d>::boxed()
}

pub fn heat3d() -> Box<dyn Program> {
    Grids::<Heat3d>::boxed()
}

pub fn gaussian() -> Box<dyn Program> {
    Grids::<Gaussian>::boxed()
}

struct Grids<S> {
    old: Vec<f32>,
    new: Vec<f32>,
    expected: Vec<f32>,
    stencil: PhantomData<S>,
}

#[inline(always)]
fn offset<S: Stencil>([x, y, z]: [isize; 3]) -> isize {
    x + S::SIDES[0] as isize * (y + S::SIDES[1] as isize * z)
}

impl<S: Stencil> Grids<S> {
    fn boxed() -> Box<dyn Program> {
        let ([nx, ny, _], old) = (S::SIDES, numbers(S::SIDES.iter().product(), 7));
        let point = |at: usize| {
            let place = [at % nx, at / nx % ny, at / nx / ny];
            let is_inner = |axis: usize| {
                (S::MARGINS[axis]..S::SIDES[axis] - S::MARGINS[axis]).contains(&place[axis])
            };
            if (0..3).all(is_inner) {
                S::point(|by| old[at.wrapping_add_signed(offset::<S>(by))])
            } else {
                0.0
            }
        };
        let expected = Vec::from_iter((0..old.len()).map(point));
        Box::new(Self { new: expected.clone(), old, expected, stencil: PhantomData })
    }
}

impl<S: Stencil> Program for Grids<S> {
    fn reset(&mut self) {
        self.new.fill(0.0);
    }

    fn run(&mut self, solver: &Solver<'_>) {
        let first = offset::<S>(S::MARGINS.map(|margin| margin as isize));
        solver.solve(Points::<S> {
            old: self.old.as_ptr().wrapping_offset(first),
            new: self.new.as_mut_ptr().wrapping_offset(first),
            sides: [0, 1, 2].map(|axis| (S::SIDES[axis] - 2 * S::MARGINS[axis]) as u32),
            stencil: PhantomData,
        });
    }

    fn is_right(&self) -> bool {
        self.new == self.expected
    }
}

/// A box of inner points, by its first corner in both grids. It alone writes its new points.
struct Points<S> {
    old: *const f32,
    new: *mut f32,
    sides: [u32; 3],
    stencil: PhantomData<S>,
}

// SAFETY: it is a shared borrow of the old grid, and an exclusive one of its own new points.
unsafe impl<S> Send for Points<S> {}

impl<S: Stencil> Points<S> {
    #[inline(always)]
    fn update(&self, at: isize) {
        // SAFETY: callers pass a point of the box, whose neighbours are within the margins.
        unsafe { *self.new.offset(at) = S::point(|by| *self.old.offset(at + offset::<S>(by))) }
    }
}

impl<S: Stencil> Recursion for Points<S> {
    type Output = ();
    const HAS_LOOP: bool = true;

    #[inline(always)]
    fn solve(self, recurse: impl Recurse) {
        let [x, y, z] = self.sides;
        let (first, second, step) = if z > 1 {
            ([x, y, z / 2], [x, y, z - z / 2], [0, 0, z / 2])
        } else if y > 1 {
            ([x, y / 2, z], [x, y - y / 2, z], [0, y / 2, 0])
        } else if x > 1 {
            ([x / 2, y, z], [x - x / 2, y, z], [x / 2, 0, 0])
        } else {
            return self.update(0);
        };
        let step = offset::<S>(step.map(|by| by as isize));
        let (old, new) = (self.old.wrapping_offset(step), self.new.wrapping_offset(step));
        recurse.join(Self { sides: first, ..self }, Self { old, new, sides: second, ..self });
    }

    fn height(&self) -> Option<u32> {
        self.sides.iter().product::<u32>().checked_ilog2()
    }

    fn by_loop(self) {
        let [nx, ny, nz] = self.sides.map(|side| side as isize);
        for (y, z) in (0..nz).flat_map(|z| (0..ny).map(move |y| (y, z))) {
            (0..nx).for_each(|x| self.update(offset::<S>([x, y, z])));
        }
    }
}

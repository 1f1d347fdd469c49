//! A node of the tree: the values of some rows, and how their vectors follow from those of its halves.

use std::ops::Range;

use tilework_kernels_cpu::secular::PADDING;
use tilework_kernels_cpu::with_scratch;
use tilework_runtime::join;

use super::deflation::{Problem, Rotation};
use super::equation::Equation;
use super::leaves::{LEAF, Leaf, Rows};
use super::{Diverged, Solver, halves, lists};
use crate::spectral::{Diagonals, Form};
use crate::unit::Unit;

/// The halves of a node of no more rows are not worth a fork.
const LEAST_FORKED: usize = 64;

#[derive(Default)]
pub(super) struct Node {
    pub len: usize,
    /// The values as they rise, and the first and the last row of the right vectors. A leaf goes on with the
    /// columns of those vectors, and of any left ones.
    numbers: Vec<f64>,
    pub merge: Option<Box<Merge>>,
}

pub(super) struct Merge {
    pub halves: [Node; 2],
    pub rotations: Vec<Rotation>,
    pub equation: Equation,
    /// The slot of each pole and then of each deflated value; then the place of each root and of each of those
    /// among the node's values.
    slots_places: Vec<u32>,
}

impl Merge {
    pub fn slots_and_places(&self) -> (&[u32], &[u32]) {
        self.slots_places.split_at(self.slots_places.len() / 2)
    }
}

impl Node {
    pub fn values(&self) -> &[f64] {
        self.list(0)
    }

    fn list(&self, index: usize) -> &[f64] {
        &self.numbers[index * self.len..][..self.len]
    }

    /// Vector `j` of a leaf.
    pub fn column(&self, j: usize, is_left: bool) -> &[f64] {
        self.list(3 + usize::from(is_left) * self.len + j)
    }

    /// Solves the whole tree below it.
    pub fn of(solver: Solver<'_>, rows: Range<usize>) -> Result<Self, Diverged> {
        if rows.len() <= LEAF {
            return Self::leaf(solver, rows);
        }
        let [first, second] = halves(rows.clone()).map(|half| move || Self::of(solver, half));
        let (first, second) =
            if rows.len() > LEAST_FORKED { join(first, second) } else { (first(), second()) };
        Self::merged(solver, rows, [first?, second?])
    }

    fn leaf(solver: Solver<'_>, Range { start, end }: Range<usize>) -> Result<Self, Diverged> {
        let (Diagonals { form, d, e }, len, mut own) = (solver.matrix, end - start, [0.0; LEAF]);
        own[..len].copy_from_slice(&d[start..end]);
        if *form == Form::Tridiagonal {
            own[0] -= start.checked_sub(1).map_or(0.0, |before| e[before].abs());
            own[len - 1] -= e[end - 1].abs();
        } else if end < d.len() {
            own[len - 1] = 0.0;
        }
        let wanted = if solver.keeps_vectors { [Rows::All; 2] } else { [Rows::None, Rows::Ends] };
        let mut leaf = Leaf::new([&own[..len], &e[start..end - 1]], solver.epsilon, wanted);
        match form {
            Form::Tridiagonal => leaf.diagonalise()?,
            Form::Bidiagonal => leaf.decompose(end < d.len())?,
        }
        let sides =
            if solver.keeps_vectors { 1 + usize::from(*form == Form::Bidiagonal) } else { 0 };
        let mut numbers = vec![0.0; (3 + sides * len) * len];
        for (place, (value, j)) in leaf.sorted(*form).enumerate() {
            numbers[place] = value;
            (numbers[len + place], numbers[2 * len + place]) = leaf.right.ends(j, len);
            for (side, made) in [&leaf.right, &leaf.left].into_iter().enumerate().take(sides) {
                let to = &mut numbers[(3 + side * len + place) * len..];
                made.column(j, len).enumerate().for_each(|(i, entry)| to[i] = entry);
            }
        }
        Ok(Self { len, numbers, merge: None })
    }

    /// From its two halves.
    pub fn merged(
        solver: Solver<'_>,
        rows: Range<usize>,
        halves: [Self; 2],
    ) -> Result<Self, Diverged> {
        let (Solver { matrix, kernels, epsilon, keeps_vectors }, [upper, lower]) =
            (solver, &halves);
        let (n, cut, is_svd) = (rows.len(), upper.len, matrix.form == Form::Bidiagonal);
        let (on_diagonal, beside) =
            (matrix.d[rows.start + cut - 1], matrix.e[rows.start + cut - 1]);
        let extremes =
            halves.iter().flat_map(|half| [half.values()[0], half.values()[half.len - 1]]);
        let sizes = extremes.chain([beside, if is_svd { on_diagonal } else { 0.0 }]);
        let unit = Unit::near(sizes.fold(0.0, |most, x| x.abs().max(most)));
        // z is α times the upper half's last row, and then β times the lower half's first.
        let (alpha, beta, weight) = if is_svd {
            (unit.divide(on_diagonal), unit.divide(beside), 1.0)
        } else {
            let root = unit.divide(beside.abs()).sqrt();
            (root, root.copysign(beside), root * std::f64::consts::SQRT_2)
        };
        let (mut numbers, mut slots_places) = (vec![0.0; 3 * n], vec![0; 2 * n]);
        let (slots, places) = slots_places.split_at_mut(n);
        let (equation, rotations) = with_scratch(6 * n.next_multiple_of(PADDING), |room| {
            let [d, z, first, last, new_first, new_last] = lists(room);
            for i in 0..cut {
                (d[i], z[i]) = (unit.divide(upper.values()[i]), alpha * upper.list(2)[i]);
                (first[i], last[i]) = (upper.list(1)[i], 0.0);
            }
            for (i, own) in (cut..n).zip(0..) {
                (d[i], z[i]) = (unit.divide(lower.values()[own]), beta * lower.list(1)[own]);
                (first[i], last[i]) = (0.0, lower.list(2)[own]);
            }
            let mut problem = Problem { is_svd, d: &mut d[..n], z, ends: [first, last], cut };
            let (count, rotations) = problem.deflate([2.0 * epsilon, weight], slots);
            let (kept, deflated) = slots.split_at(count);

            // The pole at zero is never deflated. If it is alone, its root is its own z, however small. Otherwise
            // that z is raised to a rounding error at least.
            let alone = (is_svd && count == 1).then_some(z[0].abs());
            if is_svd {
                z[0] = alone.map_or(z[0].abs().max(f64::EPSILON / 4.0), |_| 1.0).copysign(z[0]);
            }
            let mut equation = Equation::solve(
                kernels,
                is_svd,
                kept.iter().map(|&slot| [d[slot as usize], z[slot as usize]]),
            )?;
            if keeps_vectors || n < matrix.d.len() {
                let rows =
                    [(&mut *new_first, &*first), (&mut *new_last, &*last)].map(|(row, by_slot)| {
                        let row = &mut row[..count.next_multiple_of(PADDING)];
                        row.iter_mut().enumerate().for_each(|(i, x)| {
                            *x = kept.get(i).map_or(0.0, |&slot| by_slot[slot as usize])
                        });
                        row
                    });
                equation.prepare_vectors(kernels, rows);
            }

            let mut roots =
                equation.values().map(|value| alone.unwrap_or(value)).enumerate().peekable();
            let mut deflated = (count..).zip(deflated.iter().map(|&slot| slot as usize)).peekable();
            for place in 0..n {
                let bound = deflated.peek().map_or(f64::INFINITY, |&(_, slot)| d[slot]);
                let root = roots
                    .next_if(|root| root.1 < bound)
                    .map(|(j, value)| (j, [value, new_first[j], new_last[j]]));
                let other =
                    || deflated.next().map(|(j, slot)| (j, [d[slot], first[slot], last[slot]]));
                let (index, [value, first, last]) = root.or_else(other).ok_or(Diverged)?;
                (numbers[place], numbers[n + place], numbers[2 * n + place]) =
                    (unit.multiply(value), first, last);
                places[index] = place as u32;
            }
            drop(roots);
            Ok((equation, rotations))
        })?;
        let merge =
            keeps_vectors.then(|| Box::new(Merge { halves, rotations, equation, slots_places }));
        Ok(Self { len: n, numbers, merge })
    }
}

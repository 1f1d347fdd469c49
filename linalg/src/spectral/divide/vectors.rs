//! The vectors of a solved tree, a block of rows at a time.
//!
//! A node's vectors are those of its halves, rotated, times the vectors of its secular equation. A row of them
//! needs only the same row of one half. So a block of rows goes from the leaves to the root on its own, in
//! place, and makes the equations' vectors as it needs them, which costs little beside the products.

use std::ops::Range;

use tilework_dense::{Layout, MatrixMut, MatrixRef, Real};
use tilework_kernels_cpu::secular::{FAR, PADDING, SecularKernels};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_scratch};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use super::lists;
use super::node::{Merge, Node};
use crate::Short;
use crate::panel::{column, with_lines};

/// The roots and the poles of one product, whose second operand then stays in cache.
const ROOTS: usize = 144;
const POLES: usize = 256;

/// Makes the vectors of one side, in the precision `R`.
#[derive(Clone, Copy)]
pub(super) struct Maker<'a, R> {
    pub kernels: &'a dyn Kernels<R>,
    pub secular: &'a dyn SecularKernels,
    pub is_left: bool,
}

/// One block of rows on its way through a merge.
#[derive(Clone, Copy)]
struct Factors<'a, R> {
    merge: &'a Merge,
    /// The columns of those poles whose slots have entries in these rows.
    columns: MatrixRef<'a, R>,
    /// The same, packed for each product's poles in turn, or nothing.
    packed: &'a [R],
    poles: [&'a [f64]; 2],
}

impl<R: Real> Maker<'_, R> {
    /// Sets the `wanted` columns of `z` to the rows of the node's vectors from `top` on. It spoils the others.
    pub fn rows(self, node: &Node, (mut z, top): (MatrixMut<'_, R>, usize), wanted: Range<usize>) {
        let Some(merge) = &node.merge else {
            for j in wanted {
                let entries =
                    column(&mut z, j).iter_mut().zip(&node.column(j, self.is_left)[top..]);
                entries.for_each(|(to, &from)| *to = R::narrow(from));
            }
            return;
        };
        let cut = merge.halves[0].len;
        let upper_rows = cut.saturating_sub(top).min(z.rows());
        let (upper, lower) = z.split_rows(upper_rows);
        let parts = [(upper, top, 0..cut), (lower, top.saturating_sub(cut), cut..node.len)];
        for (half, (mut z, top, slots)) in
            merge.halves.iter().zip(parts).filter(|(_, part)| part.0.rows() > 0)
        {
            let rows = z.rows();
            self.rows(half, (z.view_mut().block(0..rows, slots.clone()), top), 0..half.len);
            self.merge(merge, slots, z, wanted.clone());
        }
    }

    /// For rows that have entries only in their `own` slots.
    fn merge(
        self,
        merge: &Merge,
        own: Range<usize>,
        mut z: MatrixMut<'_, R>,
        wanted: Range<usize>,
    ) {
        let ((slots, places), count, rows) =
            (merge.slots_and_places(), merge.equation.count, z.rows());
        let rotations = merge.rotations.iter().filter(|it| !(self.is_left && it.is_only_right));
        // Where each slot that has entries, or gets some from a rotation, goes in a copy.
        let mut copies =
            Short::from_iter((0..z.cols()).map(|slot| own.contains(&slot).then_some(0_u32)));
        for it in rotations.clone() {
            let either = copies[it.kept].or(copies[it.dropped]);
            (copies[it.kept], copies[it.dropped]) = (either, either);
        }
        with_scratch(2 * count.next_multiple_of(PADDING), |room| {
            let ([d, numerators], mut copied, mut poles) = (lists(room), 0, 0);
            for (index, &slot) in slots.iter().enumerate() {
                let Some(copy) = &mut copies[slot as usize] else { continue };
                (*copy, copied) = (copied as u32, copied + 1);
                if index < count {
                    ([d[poles], numerators[poles]], poles) =
                        (merge.equation.pole(index, self.is_left), poles + 1);
                }
            }
            d[poles..].fill(FAR);
            numerators[poles..].fill(0.0);
            with_lines([rows, copied], |room| {
                let mut copy = room.split_rows(rows).0;
                for (slot, to) in
                    copies.iter().enumerate().filter_map(|(slot, to)| Some((slot, (*to)? as usize)))
                {
                    match own.contains(&slot) {
                        true => column(&mut copy, to).copy_from_slice(column(&mut z, slot)),
                        false => column(&mut copy, to).fill(R::zero()),
                    }
                }
                for it in rotations {
                    let Some((kept, dropped)) = copies[it.kept].zip(copies[it.dropped]) else {
                        continue;
                    };
                    let (mut front, mut back) =
                        copy.view_mut().split_cols(kept.max(dropped) as usize);
                    let (earlier, later) =
                        (column(&mut front, kept.min(dropped) as usize), column(&mut back, 0));
                    let sine = if kept < dropped { it.s } else { -it.s };
                    self.kernels.rotate(R::narrow(it.c), R::narrow(sine), earlier, later);
                }
                let deflated = slots
                    .iter()
                    .zip(places)
                    .skip(count)
                    .map(|(&slot, &place)| (slot as usize, place as usize));
                for (slot, place) in deflated.filter(|(_, place)| wanted.contains(place)) {
                    match copies[slot] {
                        Some(from) => {
                            column(&mut z, place).copy_from_slice(column(&mut copy, from as usize))
                        }
                        None => column(&mut z, place).fill(R::zero()),
                    }
                }
                let [first, end] = [wanted.start, wanted.end]
                    .map(|at| places[..count].partition_point(|&place| (place as usize) < at));
                let columns = copy.view().block(0..rows, 0..poles);
                let len = self.kernels.packed_len(rows, poles).filter(|_| end - first > ROOTS);
                with_scratch(len.unwrap_or(0), |packed| {
                    for (part, at) in
                        (0..poles).step_by(POLES).filter_map(|left| Some((left, len? / poles)))
                    {
                        let end = poles.min(part + POLES);
                        self.kernels.pack(
                            columns.block(0..rows, part..end),
                            &mut packed[part * at..end * at],
                        );
                    }
                    let factors = Factors { merge, columns, packed, poles: [d, numerators] };
                    self.multiply(factors, first..end, (z, 0));
                });
            });
        });
    }

    /// Sets the columns of some roots. `z` has those of the node from `left` on.
    fn multiply(
        self,
        factors: Factors<'_, R>,
        roots: Range<usize>,
        (mut z, left): (MatrixMut<'_, R>, usize),
    ) {
        let Factors { merge, columns, packed, poles } = factors;
        let (place, first) = (
            |root: usize| merge.slots_and_places().1[root] as usize,
            roots.start / PADDING * PADDING,
        );
        if roots.is_empty() {
            return;
        } else if roots.end - first > ROOTS {
            checkpoint();
            let cut = first + (roots.end - first).div_ceil(ROOTS) / 2 * ROOTS;
            let (front, back) = z.split_cols(place(cut) - left);
            join(
                || self.multiply(factors, roots.start..cut, (front, left)),
                || self.multiply(factors, cut..roots.end, (back, place(cut))),
            );
            return;
        }
        let (rows, count, len) =
            (z.rows(), columns.cols(), (roots.end - first).next_multiple_of(PADDING));
        with_lines([rows, roots.len()], |room| {
            let mut result = room.split_rows(rows).0;
            if count == 0 {
                result.fill(R::zero());
            }
            for part in (0..count).step_by(POLES).map(|start| start..count.min(start + POLES)) {
                let padded = part.start..part.end.next_multiple_of(PADDING);
                let size = len * padded.len();
                with_scratch(size, |entries: &mut [f64]| {
                    let poles = (poles.map(|list| &list[padded.clone()]), self.is_left);
                    merge.equation.vectors(self.secular, poles, [first, len], entries);
                    with_narrowed(entries, |entries| {
                        let all = MatrixRef::new(entries, Layout::column_major(len, padded.len()))
                            .expect("the lengths agree");
                        let vectors =
                            all.block(roots.start - first..roots.end - first, 0..part.len());
                        let per_pole = packed.len() / count;
                        let packed = (per_pole > 0)
                            .then(|| &packed[part.start * per_pole..part.end * per_pole]);
                        let columns =
                            Operand::new(columns.block(0..rows, part.clone())).packed(packed);
                        let product = if part.start == 0 { Product::assign } else { Product::add };
                        self.kernels.gemm(
                            product(R::one(), columns, Operand::new(vectors)),
                            result.view_mut(),
                        );
                    });
                });
            }
            for (j, root) in roots.enumerate() {
                column(&mut z, place(root) - left).copy_from_slice(column(&mut result, j));
            }
        });
    }
}

fn with_narrowed<R: Real>(entries: &[f64], work: impl FnOnce(&[R])) {
    if size_of::<R>() == size_of::<f64>() {
        return work(bytemuck::cast_slice(entries));
    }
    with_scratch(entries.len(), |narrow: &mut [R]| {
        narrow.iter_mut().zip(entries).for_each(|(to, &from)| *to = R::narrow(from));
        work(narrow);
    });
}

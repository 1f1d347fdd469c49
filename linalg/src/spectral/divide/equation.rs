//! The secular equation of one merge, solved with the help of any idle workers.

use tilework_kernels_cpu::secular::{FAR, NEAR, PADDING, Poles, Roots, SecularKernels};
use tilework_kernels_cpu::with_scratch;
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use super::{Diverged, lists};

/// A part with no more pairs of a root and a pole is not shared.
const LEAST_SHARED: usize = 1 << 15;

/// Its roots, and all that its vectors are made from.
pub(super) struct Equation {
    pub count: usize,
    is_svd: bool,
    /// d, z, the origins, the offsets, and what scales each right vector and each left one to length 1.
    lists: Vec<f64>,
}

impl Equation {
    /// For the d and the z of each pole.
    pub fn solve(
        kernels: &dyn SecularKernels,
        is_svd: bool,
        poles: impl ExactSizeIterator<Item = [f64; 2]>,
    ) -> Result<Self, Diverged> {
        let (count, len) = (poles.len(), poles.len().next_multiple_of(PADDING));
        let mut this = Self { count, is_svd, lists: vec![0.0; 6 * len] };
        let [d, z, origins, offsets, weights, _] = lists(&mut this.lists);
        for (i, pole) in poles.enumerate() {
            (d[i], z[i], weights[i]) = (pole[0], pole[1], pole[1] * pole[1]);
        }
        d[count..].fill(FAR);
        let equation = (Poles { d, are_squared: is_svd }, &*weights);
        if count == 1 {
            (origins[0], offsets[0]) = (d[0], weights[0]);
        } else if !in_parts([origins, offsets], [0, len], &|part, first| {
            kernels.solve(equation, [first, count], part)
        }) {
            return Err(Diverged);
        }
        origins[count..].fill(FAR);
        offsets[count..].fill(NEAR);
        Ok(this)
    }

    fn list(&self, index: usize) -> &[f64] {
        let len = self.lists.len() / 6;
        &self.lists[index * len..][..len]
    }

    /// The eigenvalues or the singular values, as they rise.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let value = |(&origin, &offset): (&f64, &f64)| match self.is_svd {
            true => (origin * origin + offset).sqrt(),
            false => origin + offset,
        };
        let values = self.list(2).iter().zip(self.list(3)).take(self.count).map(value);
        values.scan(f64::MIN, |most, value| {
            *most = value.max(*most);
            Some(*most)
        })
    }

    /// Gets ready to make vectors, and multiplies two rows by the right ones. The rows are padded with zeros.
    ///
    /// The vectors are orthogonal only if the roots are exact. So z is changed, by a few rounding errors, to that
    /// for which they are (Gu and Eisenstat, 1995).
    pub fn prepare_vectors(&mut self, kernels: &dyn SecularKernels, rows: [&mut [f64]; 2]) {
        let (count, are_squared) = (self.count, self.is_svd);
        let [d, z, origins, offsets, right, left] = lists(&mut self.lists);
        let (len, poles, roots) = (d.len(), Poles { d, are_squared }, Roots { origins, offsets });
        in_parts([right], [0, len], &|[weights], first| {
            kernels.weights(poles, roots, first, weights);
            true
        });
        z.iter_mut().zip(&right[..count]).for_each(|(z, weight)| *z = weight.sqrt().copysign(*z));
        with_scratch(2 * len, |room| {
            let ([first, last], factors) = (lists(room), [&*z, &*rows[0], &*rows[1]]);
            in_parts([right, left, first, last], [0, len], &|sums, start| {
                let part = start..start + sums[0].len();
                let roots = Roots { origins: &origins[part.clone()], offsets: &offsets[part] };
                kernels.sums(poles, factors, roots, sums);
                true
            });
            right[count..].fill(1.0);
            right.iter_mut().for_each(|scale| *scale = scale.sqrt().recip());
            if are_squared {
                left.iter_mut().for_each(|scale| *scale = (1.0 + *scale).sqrt().recip());
            }
            for (row, sums) in rows.into_iter().zip([first, last]) {
                row.iter_mut()
                    .zip(sums.iter().zip(&*right))
                    .for_each(|(x, (sum, scale))| *x = sum * scale);
            }
        });
    }

    /// The d of pole `i`, and what is divided by its distance from a root in that root's vector.
    #[inline]
    pub fn pole(&self, i: usize, is_left: bool) -> [f64; 2] {
        let (d, z) = (self.list(0)[i], self.list(1)[i]);
        [d, if is_left { d * z } else { z }]
    }

    /// Sets the entries that some [poles](Self::pole) have in the vectors from number `first` on, in a matrix
    /// with `len` rows, one for each vector. All three numbers, and the poles, are padded.
    pub fn vectors(
        &self,
        kernels: &dyn SecularKernels,
        ([d, z], is_left): ([&[f64]; 2], bool),
        [first, len]: [usize; 2],
        entries: &mut [f64],
    ) {
        let [origins, offsets, scales] =
            [2, 3, 4 + usize::from(is_left)].map(|list| &self.list(list)[first..][..len]);
        kernels.vectors(
            (Poles { d, are_squared: self.is_svd }, z),
            (Roots { origins, offsets }, scales),
            entries,
        );
        // A left vector starts with −1, for the pole at zero.
        if is_left && d[0] == 0.0 {
            entries.iter_mut().zip(scales).for_each(|(x, scale)| *x = -scale);
        }
    }
}

/// Gives `work` parts of some lists, each with the number of its first entry. Tells whether it all went well.
fn in_parts<const N: usize>(
    lists: [&mut [f64]; N],
    [first, poles]: [usize; 2],
    work: &(dyn Fn([&mut [f64]; N], usize) -> bool + Sync),
) -> bool {
    let len = lists[0].len();
    if len <= PADDING || len * poles <= LEAST_SHARED {
        return len == 0 || work(lists, first);
    }
    checkpoint();
    let cut = (len / 2).next_multiple_of(PADDING);
    let mut halves = lists.map(|list| list.split_at_mut(cut));
    let front = halves.each_mut().map(|half| std::mem::take(&mut half.0));
    let back = halves.map(|half| half.1);
    join(|| in_parts(front, [first, poles], work), || in_parts(back, [first + cut, poles], work))
        == (true, true)
}

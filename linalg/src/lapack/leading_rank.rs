//! The rank of a pivoted R, by Bischof's incremental estimate of its condition (1990).

use tilework_dense::{MatrixRef, Scalar, c64};

use crate::Short;

/// The order of the largest leading triangle whose condition number is under 1/`rcond`. For each of the two
/// extreme singular values it keeps a unit vector x for which ‖xᴴ·R‖ is near that value. A new column adds the entry to x that is best for it.
pub(super) fn leading_rank<T: Scalar>(r: MatrixRef<'_, T>, rcond: f64) -> usize {
    let count = r.rows().min(r.cols());
    let (mut vectors, mut sizes) = ([(); 2].map(|()| Short::<T>::new()), [0.0_f64; 2]);
    for k in 0..count {
        let pivot = r[(k, k)].cast::<c64>();
        for (is_least, (x, size)) in
            [true, false].into_iter().zip(vectors.iter_mut().zip(&mut sizes))
        {
            let above = x
                .iter()
                .enumerate()
                .map(|(i, x)| x.conjugate() * r[(i, k)])
                .sum::<T>()
                .cast::<c64>();
            // The singular values and left vectors of [f g; 0 h].
            let most = size.max(above.modulus()).max(pivot.modulus()).max(f64::MIN_POSITIVE);
            let [f, g, h] = [*size, above.modulus(), pivot.modulus()].map(|x| x / most);
            let [sum, difference] = [f + h, f - h].map(|x| (x * x + g * g).sqrt());
            let (larger, lead, off) =
                (0.5 * (sum + difference), f * f + g * g - h * h, 2.0 * g * h);
            let [cosine, sine] = if lead >= 0.0 {
                [lead + sum * difference, off]
            } else {
                [off, sum * difference - lead]
            };
            let (value, old, new) = match (k, is_least) {
                (0, _) => (h, 0.0, 1.0),
                (_, true) => (f * h / larger, -sine, cosine),
                (_, false) => (larger, cosine, sine),
            };
            let [old, new] = match old.modulus().hypot(new) {
                0.0 => [0.0, 1.0],
                length => [old / length, new / length],
            };
            let turned = |by: c64, length: f64| {
                if by == c64::ZERO { length.into() } else { by / by.modulus() * length }.cast::<T>()
            };
            let factor = turned(above, old);
            x.iter_mut().for_each(|x| *x *= factor);
            x.push(turned(pivot, new));
            *size = value * most;
        }
        if sizes[0] == 0.0 || (k > 0 && sizes[1] * rcond > sizes[0]) {
            return k;
        }
    }
    count
}

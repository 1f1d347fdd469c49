//! Deflation: finding the values of two halves that are already values of the whole, to within a tolerance.
//!
//! What remains has poles that lie apart and weights that are not tiny, as the secular equation needs.

/// Columns (kept, dropped) ← (c·kept + s·dropped, c·dropped − s·kept).
#[derive(Clone, Copy)]
pub(super) struct Rotation {
    pub kept: usize,
    pub dropped: usize,
    pub c: f64,
    pub s: f64,
    /// Whether the left singular vectors have no part in it.
    pub is_only_right: bool,
}

/// The matrix diag(d) + z·zᵀ. Or, for the SVD, diag(d) with z in its first row, where d starts with a zero.
/// Each list has an entry for each *slot*, which is a column of one of the halves' vectors.
pub(super) struct Problem<'a> {
    pub is_svd: bool,
    /// It rises within each half.
    pub d: &'a mut [f64],
    pub z: &'a mut [f64],
    /// The first row of the vectors, and the last.
    pub ends: [&'a mut [f64]; 2],
    /// The slots of the first half.
    pub cut: usize,
}

impl Problem<'_> {
    /// Lists the slots that remain and then the others, each as their d rises. Gives how many remain, and the
    /// rotations that it has made. No change to the matrix exceeds `tolerance`, where a change to z counts
    /// `weight` times.
    pub fn deflate(
        &mut self,
        [tolerance, weight]: [f64; 2],
        slots: &mut [u32],
    ) -> (usize, Vec<Rotation>) {
        let (n, mut rotations) = (self.d.len(), Vec::new());
        // Those that remain fill the list from its start, and the others from its end.
        let (mut kept, mut end) = (usize::from(self.is_svd), n);
        let (mut first, mut second) = (kept, self.cut);
        slots[0] = 0;
        while kept < end {
            // Among equal singular values the second half goes first, so that a null row keeps its place in front.
            let precedes = |x: f64, y: f64| x < y || (x == y && !self.is_svd);
            let is_first =
                second == n || (first < self.cut && precedes(self.d[first], self.d[second]));
            let slot = if is_first { first } else { second };
            (first, second) = (first + usize::from(is_first), second + usize::from(!is_first));

            let before = kept.checked_sub(1).map(|last| slots[last] as usize);
            let dropped = if self.z[slot].abs() * weight <= tolerance {
                Some(slot)
            } else if let Some(rotation) =
                before.and_then(|before| self.gather([before, slot], tolerance))
            {
                slots[kept - 1] = rotation.kept as u32;
                rotations.push(rotation);
                Some(rotation.dropped)
            } else {
                None
            };
            match dropped {
                Some(dropped) => (slots[end - 1], end) = (dropped as u32, end - 1),
                None => (slots[kept], kept) = (slot as u32, kept + 1),
            }
        }
        slots[kept..].reverse();
        if !rotations.is_empty() {
            slots[kept..].sort_by(|&i, &j| self.d[i as usize].total_cmp(&self.d[j as usize]));
        }
        (kept, rotations)
    }

    /// Rotates the z of two neighbours into one of them, if that leaves diag(d) nearly diagonal.
    #[inline]
    fn gather(&mut self, [before, slot]: [usize; 2], tolerance: f64) -> Option<Rotation> {
        let Self { d, z, .. } = self;
        let (gap, square) = (d[slot] - d[before], z[before] * z[before] + z[slot] * z[slot]);
        // The first row has no entry of d, so its column can take that of a d near zero from the right alone.
        let is_only_right = self.is_svd && before == 0;
        let is_near = if is_only_right {
            gap <= tolerance
        } else {
            (gap * z[before] * z[slot]).abs() <= tolerance * square
        };
        if !is_near {
            return None;
        }
        let [kept, dropped] = if is_only_right { [before, slot] } else { [slot, before] };
        let length = square.sqrt().copysign(z[kept]);
        let (c, s) = (z[kept] / length, z[dropped] / length);
        z[kept] = length;
        if is_only_right {
            d[dropped] *= c;
        } else {
            (d[dropped], d[kept]) =
                (d[dropped] + s * s * gap, (d[kept] - s * s * gap).max(d[dropped]));
        }
        for row in &mut self.ends {
            (row[kept], row[dropped]) =
                (c * row[kept] + s * row[dropped], c * row[dropped] - s * row[kept]);
        }
        Some(Rotation { kept, dropped, c, s, is_only_right })
    }
}

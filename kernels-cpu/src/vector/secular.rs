//! The secular equation, with a root in each lane.

use super::set::Vectorised;
use super::simd::Simd;
use crate::secular::{PADDING, Poles, Roots, SecularKernels};

/// The poles that share one division.
const SHARING: usize = 4;
/// A root takes about five steps, and one that leaves its bracket halves that.
const MOST_STEPS: usize = 200;
/// The error after a step is the square of the step, both relative to the offset.
const LAST_STEP: f64 = 4e-9;

/// A point in each lane, as an origin and an offset.
#[derive(Clone, Copy)]
struct Points<S: Simd> {
    s: S,
    origin: S::Vector,
    offset: S::Vector,
    /// d + origin for squares and 1 otherwise, as a slope and a base.
    sum: [S::Vector; 2],
}

impl<S: Simd<Real = f64>> Points<S> {
    #[inline(always)]
    fn new(s: S, are_squared: bool, origin: S::Vector, offset: S::Vector) -> Self {
        let sum = if are_squared { [s.splat(1.0), origin] } else { [s.zero(), s.splat(1.0)] };
        Self { s, origin, offset, sum }
    }

    #[inline(always)]
    fn of(s: S, poles: Poles<'_>, roots: Roots<'_>, first: usize) -> Self {
        let (origin, offset) =
            (s.copy_from(&roots.origins[first..]), s.copy_from(&roots.offsets[first..]));
        Self::new(s, poles.are_squared, origin, offset)
    }

    /// The point, less the pole of `d`.
    #[inline(always)]
    fn past(self, d: S::Vector) -> S::Vector {
        let Self { s, origin, offset, sum: [slope, base] } = self;
        s.sub_product(offset, s.sub(d, origin), s.add_product(base, slope, d))
    }

    /// 1/(p − λ) for each pole p. A division takes as long as thirty multiplications.
    #[inline(always)]
    fn reciprocals(self, d: &[f64; SHARING]) -> [S::Vector; SHARING] {
        let s = self.s;
        let mut x = [s.zero(); SHARING];
        unrolled!(i < SHARING => { x[i] = self.past(s.splat(d[i])) }, 0 1 2 3);
        let (low, high) = (s.mul(x[0], x[1]), s.mul(x[2], x[3]));
        let all = s.div(s.splat(-1.0), s.mul(low, high));
        let (low, high) = (s.mul(all, high), s.mul(all, low));
        [s.mul(low, x[1]), s.mul(low, x[0]), s.mul(high, x[3]), s.mul(high, x[2])]
    }

    /// The sum of the terms of f, and its derivative, for the poles on the left and for those on the right. The
    /// points lie after the poles from number `first` on. The far terms, which are small, are added first.
    #[inline(always)]
    fn evaluate(self, d: &[f64], weights: &[f64], first: usize) -> [[S::Vector; 2]; 2] {
        let (s, d, weights) =
            (self.s, d.as_chunks::<SHARING>().0, weights.as_chunks::<SHARING>().0);
        let mixed = first / SHARING..d.len().min((first + S::LANES).div_ceil(SHARING));
        let add = inlined!(|[sum, slope]: [S::Vector; 2],
                            weights: &[f64; SHARING],
                            r: [S::Vector; SHARING]| {
            let (mut sums, mut slopes) = (s.zero(), s.zero());
            unrolled!(i < SHARING => {
                let term = s.mul(s.splat(weights[i]), r[i]);
                (sums, slopes) = match i {
                    0 => (term, s.mul(term, r[i])),
                    _ => (s.add(sums, term), s.add_product(slopes, term, r[i])),
                };
            }, 0 1 2 3);
            [s.add(sum, sums), s.add(slope, slopes)]
        });
        let (mut left, mut right) = ([s.zero(); 2], [s.zero(); 2]);
        for (d, weights) in d[..mixed.start].iter().zip(weights) {
            left = add(left, weights, self.reciprocals(d));
        }
        for (d, weights) in d[mixed.end..].iter().zip(&weights[mixed.end..]).rev() {
            right = add(right, weights, self.reciprocals(d));
        }
        for (d, weights) in d[mixed.clone()].iter().zip(&weights[mixed]) {
            let (mut before, mut after) = (self.reciprocals(d), [s.zero(); SHARING]);
            unrolled!(i < SHARING => {
                after[i] = s.max(before[i], s.zero());
                before[i] = s.sub(before[i], after[i]);
            }, 0 1 2 3);
            (left, right) = (add(left, weights, before), add(right, weights, after));
        }
        [left, right]
    }
}

/// The root between 0 and `gap` of c − near/x + far/(gap − x), which takes the value `f` at `x`. There the last
/// term has the derivative `slope`. Nothing cancels that does not cancel in f itself.
#[inline(always)]
fn model_root<S: Simd<Real = f64>>(s: S, [x, gap, f, near, slope]: [S::Vector; 5]) -> S::Vector {
    let rest = s.sub(gap, x);
    let (without_near, far_term) = (s.add(f, s.div(near, x)), s.mul(rest, slope));
    let h = s.sub_product(s.mul(without_near, gap), x, far_term);
    let (a, lead) = (s.add(h, near), s.sub(h, near));
    let (twice_near, twice_far) = (s.add(near, near), s.mul(s.add(rest, rest), far_term));
    let root = s.sqrt(s.add_product(s.mul(lead, lead), twice_near, twice_far));
    let c = s.sub(without_near, far_term);
    s.div(
        s.if_greater([a, s.zero()], s.mul(twice_near, gap), s.sub(a, root)),
        s.if_greater([a, s.zero()], s.add(a, root), s.add(c, c)),
    )
}

/// The origins and offsets of a vector of roots from number `first` on, by Li's two methods (LAPACK Working
/// Note 89). Lanes past the last root repeat it.
#[inline(always)]
fn solve<S: Simd<Real = f64>>(
    s: S,
    (Poles { d, are_squared }, weights): (Poles<'_>, &[f64]),
    [first, count]: [usize; 2],
) -> Option<[S::Vector; 2]> {
    const { assert!(PADDING.is_multiple_of(S::LANES), "the lists must be whole vectors") };
    let (zero, one, half) = (s.zero(), s.splat(1.0), s.splat(0.5));
    // The last root is no further from its pole than the sum of the weights. A pole of no weight goes beyond.
    let reach = if first + S::LANES < count { 0.0 } else { 2.000001 * weights.iter().sum::<f64>() };
    let mut lanes = [[0.0; PADDING]; 5];
    for lane in 0..S::LANES {
        let j = (first + lane).min(count - 1);
        let (next, weight) = if j + 1 < count { (d[j + 1], weights[j + 1]) } else { (d[j], 0.0) };
        let gap = (next - d[j]) * if are_squared { next + d[j] } else { 1.0 };
        let all = [d[j], next, weights[j], weight, if j + 1 < count { gap } else { reach }];
        lanes.iter_mut().zip(all).for_each(|(list, value)| list[lane] = value);
    }
    let (before, after, gap) =
        (s.copy_from(&lanes[0]), s.copy_from(&lanes[1]), s.copy_from(&lanes[4]));
    let (weight_before, weight_after) = (s.copy_from(&lanes[2]), s.copy_from(&lanes[3]));
    let used = count.next_multiple_of(SHARING);
    let (d, weights, middle) = (&d[..used], &weights[..used], s.mul(half, gap));

    // The sign of f in the middle tells the nearer pole. From here on x is the distance from that one, and f has
    // the sign that makes it rise with x.
    let [[left, _], [right, _]] =
        Points::new(s, are_squared, before, middle).evaluate(d, weights, first);
    let at_middle = s.add(s.add(one, left), right);
    let side = inlined!(|if_before, if_after| s.if_greater([zero, at_middle], if_after, if_before));
    let (origin, sign) = (side(before, after), side(one, s.splat(-1.0)));
    let (near, far) = (side(weight_before, weight_after), side(weight_after, weight_before));
    let (mut low, mut high, mut last) = (zero, middle, s.abs(at_middle));
    let guess = model_root(s, [middle, gap, last, near, s.div(far, s.mul(middle, middle))]);
    let mut x = s.if_greater([middle, guess], guess, middle);
    // These are 1 or 0 in each lane.
    let (mut is_open, mut has_fixed_weight) = (one, zero);
    for step in 0..MOST_STEPS {
        let [[left, left_slope], [right, right_slope]] =
            Points::new(s, are_squared, origin, s.mul(sign, x)).evaluate(d, weights, first);
        let f = s.mul(sign, s.add(s.add(one, left), right));
        let noise = s.mul(s.splat(f64::EPSILON), s.add(s.sub(one, left), right));
        is_open = s.if_greater([s.abs(f), noise], is_open, zero);
        (low, high) = (s.if_greater([f, zero], low, x), s.if_greater([f, zero], x, high));

        // The middle way gives the nearer pole the derivative of its whole side, and the other method only its
        // own weight. They take turns while f keeps its sign and falls slowly.
        if step > 0 {
            let is_slow = [s.mul(f, last), s.mul(s.splat(0.1), s.mul(last, last))];
            has_fixed_weight =
                s.if_greater(is_slow, s.sub(one, has_fixed_weight), has_fixed_weight);
        }
        let (near_slope, far_slope) =
            (side(left_slope, right_slope), side(right_slope, left_slope));
        let (square, is_fixed) = (s.mul(x, x), [has_fixed_weight, half]);
        let others = s.max(s.sub(near_slope, s.div(near, square)), zero);
        let weight = s.if_greater(is_fixed, near, s.mul(square, near_slope));
        let slope = s.add_product(far_slope, has_fixed_weight, others);
        let next = model_root(s, [x, gap, f, weight, slope]);

        let is_last = [s.mul(s.splat(LAST_STEP), x), s.abs(s.sub(next, x))];
        let halved = s.mul(half, s.add(low, high));
        let within = s.if_greater([next, low], s.if_greater([high, next], next, halved), halved);
        x = s.if_greater([is_open, half], s.if_greater(is_last, next, within), x);
        (is_open, last) = (s.if_greater(is_last, zero, is_open), f);
        is_open =
            s.if_greater([s.sub(high, low), s.mul(s.splat(f64::EPSILON), high)], is_open, zero);
        if s.is_zero(is_open) {
            return Some([origin, s.mul(sign, x)]);
        }
    }
    None
}

impl<S: Simd<Real = f64>> SecularKernels for Vectorised<S> {
    fn solve(
        &self,
        equation: (Poles<'_>, &[f64]),
        [first, count]: [usize; 2],
        [origins, offsets]: [&mut [f64]; 2],
    ) -> bool {
        let s = self.0;
        run!(s, move || {
            for at in (0..origins.len().min(count - first)).step_by(S::LANES) {
                let Some([origin, offset]) = solve(s, equation, [first + at, count]) else {
                    return false;
                };
                s.copy_to(&mut origins[at..], origin);
                s.copy_to(&mut offsets[at..], offset);
            }
            true
        })
    }

    /// By Löwner's formula, wᵢ = Π (λⱼ − pᵢ) / Π (pⱼ − pᵢ), where the second product leaves out j = i.
    fn weights(&self, poles: Poles<'_>, roots: Roots<'_>, first: usize, weights: &mut [f64]) {
        let s = self.0;
        let [d, origins, offsets] =
            [poles.d, roots.origins, roots.offsets].map(|list| list.as_chunks::<SHARING>().0);
        run!(s, move || for at in (0..weights.len()).step_by(S::LANES) {
            let own =
                Points::new(s, poles.are_squared, s.copy_from(&poles.d[first + at..]), s.zero());
            let (one, mut product) = (s.splat(1.0), s.splat(1.0));
            for ((d, origins), offsets) in d.iter().zip(origins).zip(offsets) {
                let (mut above, mut below) = (one, one);
                unrolled!(j < SHARING => {
                    above = s.mul(above, s.sub(own.past(s.splat(origins[j])), s.splat(offsets[j])));
                    let distance = own.past(s.splat(d[j]));
                    below = s.mul(below, s.if_greater([s.abs(distance), s.zero()], distance, one));
                }, 0 1 2 3);
                // Nothing underflows in the lanes that only pad.
                product = s.max(s.abs(s.mul(product, s.div(above, below))), s.splat(1e-150));
            }
            s.copy_to(&mut weights[at..], product);
        });
    }

    fn sums(&self, poles: Poles<'_>, z_a_b: [&[f64]; 3], roots: Roots<'_>, sums: [&mut [f64]; 4]) {
        let (s, d) = (self.0, poles.d.as_chunks::<SHARING>().0);
        let [z, a, b] = z_a_b.map(|list| list.as_chunks::<SHARING>().0);
        run!(s, move || for at in (0..roots.origins.len()).step_by(S::LANES) {
            let (points, mut totals) = (Points::of(s, poles, roots, at), [s.zero(); 4]);
            for ((d, z), (a, b)) in d.iter().zip(z).zip(a.iter().zip(b)) {
                let (r, mut parts) = (points.reciprocals(d), [s.zero(); 4]);
                unrolled!(i < SHARING => {
                    let x = s.mul(s.splat(z[i]), r[i]);
                    let scaled = s.mul(s.splat(d[i]), x);
                    parts[0] = s.add_product(parts[0], x, x);
                    parts[1] = s.add_product(parts[1], scaled, scaled);
                    parts[2] = s.add_product(parts[2], s.splat(a[i]), x);
                    parts[3] = s.add_product(parts[3], s.splat(b[i]), x);
                }, 0 1 2 3);
                unrolled!(k < 4 => { totals[k] = s.add(totals[k], parts[k]) }, 0 1 2 3);
            }
            unrolled!(k < 4 => { s.copy_to(&mut sums[k][at..], totals[k]) }, 0 1 2 3);
        });
    }

    fn vectors(
        &self,
        (poles, z): (Poles<'_>, &[f64]),
        (roots, scales): (Roots<'_>, &[f64]),
        x: &mut [f64],
    ) {
        let (s, rows) = (self.0, scales.len());
        let [d, z] = [poles.d, z].map(|list| list.as_chunks::<SHARING>().0);
        run!(
            s,
            move || for ((d, z), x) in d.iter().zip(z).zip(x.chunks_exact_mut(SHARING * rows)) {
                for at in (0..rows).step_by(S::LANES) {
                    let (r, scale) = (
                        Points::of(s, poles, roots, at).reciprocals(d),
                        s.copy_from(&scales[at..]),
                    );
                    unrolled!(i < SHARING => {
                    s.copy_to(&mut x[i * rows + at..], s.mul(s.mul(s.splat(z[i]), r[i]), scale));
                }, 0 1 2 3);
                }
            }
        );
    }
}

//! The secular equation of divide and conquer, f(λ) = 1 + Σ wᵢ/(pᵢ − λ), for positive weights wᵢ.
//!
//! The poles pᵢ are numbers dᵢ that rise, or their squares. One root lies after each pole. The eigenvectors
//! need every pᵢ − λ to full relative accuracy, so a root is kept as the d of its nearest pole, which is its
//! *origin*, and as its *offset* from that pole.
//!
//! The kernels take a root in each lane, so every list is padded to a multiple of [`PADDING`].

/// The most lanes of any set.
pub const PADDING: usize = 8;
/// What pads a list of the dᵢ or of origins. The real ones, and the sum of the weights, are far below it.
pub const FAR: f64 = 1024.0;
/// What pads a list of offsets. It is lost beside [`FAR`], and keeps a division by zero from the unused lanes.
pub const NEAR: f64 = 1e-30;

/// The poles of an equation.
#[derive(Clone, Copy)]
pub struct Poles<'a> {
    /// The dᵢ.
    pub d: &'a [f64],
    /// Whether the poles are their squares.
    pub are_squared: bool,
}

/// Some roots of an equation.
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    /// The d of the pole that each is nearest to.
    pub origins: &'a [f64],
    /// Each, less that pole.
    pub offsets: &'a [f64],
}

/// The kernels of one set. They work in `f64` whatever the precision of the matrix.
pub trait SecularKernels: Send + Sync {
    /// Sets the origins and the offsets of the roots from number `first` on, of `count` in all. Zeros pad the
    /// weights. Tells whether all were found.
    fn solve(
        &self,
        poles_weights: (Poles<'_>, &[f64]),
        first_count: [usize; 2],
        origins_offsets: [&mut [f64]; 2],
    ) -> bool;

    /// Sets the weights, from number `first` on, of the equation that has exactly these roots.
    fn weights(&self, poles: Poles<'_>, roots: Roots<'_>, first: usize, weights: &mut [f64]);

    /// With xᵢ = zᵢ/(pᵢ − λ), sets Σ xᵢ², Σ (dᵢ·xᵢ)², Σ aᵢ·xᵢ and Σ bᵢ·xᵢ for each root λ. Zeros pad z.
    fn sums(&self, poles: Poles<'_>, z_a_b: [&[f64]; 3], roots: Roots<'_>, sums: [&mut [f64]; 4]);

    /// Sets a matrix with a row for each root λⱼ and a column for each pole to sⱼ·zᵢ/(pᵢ − λⱼ).
    fn vectors(&self, poles_z: (Poles<'_>, &[f64]), roots_s: (Roots<'_>, &[f64]), x: &mut [f64]);
}

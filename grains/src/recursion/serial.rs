//! The versions that run on one thread.

use std::marker::PhantomData;

use tilework_models::{Leaf, Threshold};

use super::{Recurse, Recursion};

/// Below this depth a recursion is plain, since the other versions take more of the stack.
pub(super) const MOST_DEPTH: u32 = 1024;

/// Has no state, so its code is that of the recursion written by hand.
#[derive(Clone, Copy)]
pub(super) struct Plain;

impl Recurse for Plain {
    #[inline]
    fn call<R: Recursion>(self, part: R) -> R::Output {
        part.solve(Self)
    }
}

/// Solves a part in its caller's code, and that part's parts by `Next`.
#[derive(Clone, Copy, Default)]
struct Inline<Next>(PhantomData<Next>);

impl<Next: Recurse + Default> Recurse for Inline<Next> {
    #[inline(always)]
    fn call<R: Recursion>(self, part: R) -> R::Output {
        part.solve(Next::default())
    }
}

/// Defines a version that makes a real call, and then inlines its levels.
macro_rules! inlined {
    ($($version:ident: $levels:ty;)+) => {$(
        #[derive(Clone, Copy, Default)]
        struct $version;

        impl Recurse for $version {
            #[inline(never)]
            fn call<R: Recursion>(self, part: R) -> R::Output {
                part.solve(<$levels>::default())
            }
        }
    )+};
}

inlined! {
    Once: Inline<Self>;
    Twice: Inline<Inline<Self>>;
    Thrice: Inline<Inline<Inline<Self>>>;
}

#[inline]
pub(super) fn is_within<R: Recursion>(threshold: Threshold, part: &R, depth: u32) -> bool {
    match threshold {
        Threshold::Height(most) => part.height().is_some_and(|height| height <= most),
        Threshold::Depth(least) => depth >= least,
        _ => true,
    }
}

#[inline]
pub(super) fn by_leaf<R: Recursion>(leaf: Leaf, part: R) -> R::Output {
    match leaf {
        Leaf::Loop => part.by_loop(),
        Leaf::Inlined(1) => Once.call(part),
        Leaf::Inlined(2) => Twice.call(part),
        Leaf::Inlined(3..) => Thrice.call(part),
        _ => Plain.call(part),
    }
}

/// Recursion down to a threshold, where a leaf version takes over.
#[derive(Clone, Copy)]
pub(super) struct HandingOver {
    pub threshold: Threshold,
    pub leaf: Leaf,
    pub depth: u32,
}

impl Recurse for HandingOver {
    fn call<R: Recursion>(self, part: R) -> R::Output {
        if is_within(self.threshold, &part, self.depth) {
            return by_leaf(self.leaf, part);
        } else if self.depth >= MOST_DEPTH {
            return Plain.call(part);
        }
        part.solve(Self { depth: self.depth + 1, ..self })
    }
}

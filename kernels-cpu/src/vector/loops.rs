//! Loops that compile to straight vector code.

/// Calls a closure, compiled for the instruction set of `$simd`.
macro_rules! run {
    ($simd:expr, $kernel:expr) => {
        $simd.run(
            #[inline(always)]
            $kernel,
        )
    };
}

/// Repeats a block for each index below a constant of at most 8. Arrays stay in registers only if
/// every index is a constant, which the compiler's own unrolling does not promise. A list of indices
/// after the block sets another limit. A constant past the limit does not compile.
macro_rules! unrolled {
    // The height of a micro-tile is at most 3, and every copy takes time to compile.
    ($index:ident < H => $body:block) => {
        unrolled!($index < H => $body, 0 1 2)
    };
    ($index:ident < RANK => $body:block) => {
        unrolled!($index < RANK => $body, 0 1 2 3)
    };
    ($index:ident < ACROSS => $body:block) => {
        unrolled!($index < ACROSS => $body, 0 1 2 3)
    };
    ($index:ident < $count:expr => $body:block) => {
        unrolled!($index < $count => $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident < $count:expr => $body:block, $($value:literal)+) => {{
        const { assert!($count as usize <= [$($value),+].len(), "the loop has too few copies") };
        $(if const { $count > $value } {
            let $index: usize = $value;
            $body
        })+
    }};
}

/// Runs a block on the vectors that hold some rows, with the first row and the mask of each. They
/// are counted from row 0, so that one pass over a column meets the vectors of the last.
macro_rules! for_vectors {
    ($top:ident, $mask:ident in 0..$end:expr => $body:block) => {{
        let (whole, rest) = ($end / S::ENTRIES, $end % S::ENTRIES);
        for index in 0..whole {
            let ($top, $mask) = (index * S::ENTRIES, Mask::All);
            $body
        }
        if rest > 0 {
            let ($top, $mask) = (whole * S::ENTRIES, Mask::Lanes(S::bits(0..rest) as u32));
            $body
        }
    }};
    // One copy of the block serves the first vector and the last.
    ($top:ident, $mask:ident in $rows:expr => $body:block) => {{
        let std::ops::Range { start, end } = $rows;
        let mut index = start / S::ENTRIES;
        loop {
            if index * S::ENTRIES >= start {
                while index < end / S::ENTRIES {
                    let ($top, $mask) = (index * S::ENTRIES, Mask::All);
                    $body
                    index += 1;
                }
            }
            let $top = index * S::ENTRIES;
            if $top >= end {
                break;
            }
            let entries = start.saturating_sub($top)..S::ENTRIES.min(end - $top);
            let $mask = Mask::Lanes(S::bits(entries) as u32);
            $body
            index += 1;
        }
    }};
}

/// Calls a function of `S` and `T` with a count of up to seven as its last generic parameter.
macro_rules! with_count {
    ($count:expr, $function:ident $arguments:tt) => {
        with_count!($count, $function $arguments, 1 2 3 4 5 6 7)
    };
    ($count:expr, $function:ident $arguments:tt, $($value:literal)+) => {
        match $count {
            $($value => $function::<S, T, $value> $arguments,)+
            _ => $function::<S, T, 0> $arguments,
        }
    };
}

/// Only a closure that is an argument may have attributes.
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}

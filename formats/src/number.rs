//! Numbers as C, Fortran and array languages print them.

use tilework_dense::c64;

/// The nearest `f64`. The whole word must be the number.
pub(crate) fn real(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| fortran(word)).or_else(|| typeset(word))
}

/// A real or a complex number.
pub(crate) fn any(word: &str) -> Option<c64> {
    real(word).map(c64::from).or_else(|| complex(word))
}

/// Whether a number is written as a complex one, even if its imaginary part is zero.
pub(crate) fn is_complex(word: &str) -> bool {
    matches!(word.as_bytes().last(), Some(b'j' | b'i' | b'm' | b')'))
}

/// A complex number as Python, NumPy, R, MATLAB and Julia print it: `(1+2j)`, `2j`, `1 - 2im`.
fn complex(word: &str) -> Option<c64> {
    let bare = word.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(word);
    let parts = bare.strip_suffix(['j', 'i']).or_else(|| bare.strip_suffix("im"))?;
    let is_joint = |&at: &usize| !parts[..at].ends_with(['e', 'E', '+']);
    match parts.rmatch_indices(['+', '-']).map(|(at, _)| at).find(is_joint) {
        None | Some(0) => Some(c64::new(0.0, real(parts)?)),
        Some(at) => {
            let (re, im) = (real(parts[..at].trim())?, real(parts[at + 1..].trim())?);
            Some(c64::new(re, if parts[at..].starts_with('-') { -im } else { im }))
        }
    }
}

/// Numbers copied from a document have U+2212 for their minus.
fn typeset(word: &str) -> Option<f64> {
    word.contains('−').then(|| word.replace('−', "-").parse().ok())?
}

/// Fortran marks an exponent with `D` or `Q`, and drops the letter from one of three digits.
fn fortran(word: &str) -> Option<f64> {
    let (mantissa, exponent) = word.split_once(['D', 'd', 'Q', 'q']).or_else(|| {
        let (mantissa, exponent) = word.split_at(word.rfind(['+', '-'])?);
        (mantissa.contains('.') && exponent.len() == "+100".len()).then_some((mantissa, exponent))
    })?;
    format!("{mantissa}e{exponent}").parse().ok()
}

/// A count or an index. `numpy.savetxt` and MATLAB's `save` print those as `2.000e+00`.
pub(crate) fn whole(word: &str) -> Option<usize> {
    const EXACT: std::ops::Range<f64> = 0.0..(1u64 << f64::MANTISSA_DIGITS) as f64;
    word.parse().ok().or_else(|| {
        let value = real(word)?;
        (value.fract() == 0.0 && EXACT.contains(&value)).then_some(value as usize)
    })
}

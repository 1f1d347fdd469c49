//! Writing a table of numbers alone.

use std::io::{self, Write};

use tilework_dense::{MatrixRef, Scalar};

use super::cell::may_group;

/// Each number is the shortest decimal that reads back as the same `f64`. A complex one is
/// `1.0-2.0j`, which `numpy.loadtxt` reads.
pub(crate) fn write<T: Scalar<Real = f64>>(
    out: &mut impl Write,
    a: MatrixRef<'_, T>,
    separator: u8,
) -> io::Result<()> {
    let text = |x: T| match format!("{:?}", x.re()) {
        re if T::IS_COMPLEX => format!("{re}{:+?}j", x.im()),
        // In a single column, nothing else would say that `8.525` is not 8525.
        re if a.cols() == 1 && may_group(&re, '.') => re + "0",
        re => re,
    };
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    for i in 0..a.rows() {
        writer.write_record((0..a.cols()).map(|j| text(a[(i, j)])))?;
    }
    writer.flush()
}

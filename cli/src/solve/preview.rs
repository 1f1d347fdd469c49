//! Numbers and the corner of a solution, for a terminal.

use tilework::Matrix;

use super::Entry;

const MOST_ROWS: usize = 20;
const MOST_COLS: usize = 3;

/// The shortest text that tells this value from every other.
pub(super) fn exact<T: Entry>(x: T) -> String {
    if T::IS_COMPLEX { format!("{:?}{:+?}i", x.re(), x.im()) } else { format!("{:?}", x.re()) }
}

/// All of a small solution, or the start of a large one.
pub(super) fn of<T: Entry>(x: &Matrix<T>) -> String {
    let (rows, cols) = (x.rows().min(MOST_ROWS), x.cols().min(MOST_COLS));
    let cells = |i| (0..cols).map(move |j| exact(x[(i, j)]));
    let width = (0..rows).flat_map(cells).map(|cell| cell.len()).max().unwrap_or(0);
    let mut text = format!("The solution, {} × {}", x.rows(), x.cols());
    let is_whole = (rows, cols) == (x.rows(), x.cols());
    text += if is_whole { ":" } else { ", begins (--output X.mtx writes all of it):" };
    for i in 0..rows {
        text.push('\n');
        text.extend(cells(i).map(|cell| format!("  {cell:>width$}")));
    }
    text
}

//! LU and QR of a few columns. One pass down the rows finishes a column, updates the later ones, and
//! finds the pivot or the norm of the next.

pub mod lu;
mod lu_in_registers;
mod parts;
pub mod qr;
pub mod reflect;

//! The list of cells: every routine, in every class of size, shape and precision.

use std::fmt;

use serde::{Deserialize, Serialize};
use tilework::Precision;

use crate::routines::{ENTRIES, Entry, Shape, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Class {
    Small,
    Middle,
    Large,
}

/// The order of a square matrix, and the sides of a tall or a wide one.
type Size = (usize, [usize; 2]);

impl Class {
    pub const ALL: [Self; 3] = [Self::Small, Self::Middle, Self::Large];

    pub fn of(order: usize) -> Self {
        Self::ALL[usize::from(order > 128) + usize::from(order > 1000)]
    }

    /// `f64`, which most programs use, has two sizes in each class.
    fn sizes(self, precision: Precision) -> &'static [Size] {
        match (self, precision) {
            (Self::Small, Precision::F64) => &[(8, [24, 4]), (50, [200, 16])],
            (Self::Middle, Precision::F64) => &[(200, [2000, 40]), (700, [20_000, 100])],
            (Self::Large, Precision::F64) => &[(1500, [5000, 300]), (3000, [8000, 1000])],
            (Self::Small, _) => &[(20, [60, 10])],
            (Self::Middle, _) => &[(350, [3000, 64])],
            (Self::Large, Precision::F32) => &[(2048, [8000, 500])],
            (Self::Large, _) => &[(1300, [5000, 300])],
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    pub precision: Precision,
    pub shape: [usize; 2],
    pub vectors: usize,
}

impl Cell {
    /// Those of a class, or those of one order in its place.
    pub fn all(class: Class, precision: Precision, order: Option<usize>) -> Vec<Self> {
        let square = order.map(|order| [(order, [order; 2])]);
        let sizes = square.as_ref().map_or(class.sizes(precision), |it| it);
        let mut cells = Vec::new();
        for (&(order, [long, short]), entry) in
            sizes.iter().flat_map(|size| ENTRIES.iter().map(move |it| (size, it)))
        {
            let shapes = entry.shapes.iter().map(|shape| match shape {
                Shape::Square => [order; 2],
                Shape::Tall => [long, short],
                Shape::Wide => [short, long],
            });
            let counts = match entry.vectors {
                Vectors::Unused | Vectors::One => vec![1],
                Vectors::Each => vec![1, 16, 256],
                Vectors::Order => vec![order],
            };
            for shape in shapes {
                let cell = |&vectors| Self { name: entry.name.into(), precision, shape, vectors };
                cells.extend(counts.iter().map(cell));
            }
        }
        cells.dedup();
        cells
    }

    pub fn entry(&self) -> &'static Entry {
        Entry::named(&self.name).expect("a cell is made from an entry")
    }

    /// LAPACK's letter.
    pub fn letter(&self) -> char {
        ['s', 'd', 'c', 'z'][self.precision as usize]
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m, n] = self.shape;
        write!(f, "{}{} {m}", self.letter(), self.name)?;
        if m != n {
            write!(f, "x{n}")?;
        }
        if self.entry().vectors == Vectors::Each {
            write!(f, " r{}", self.vectors)?;
        }
        Ok(())
    }
}

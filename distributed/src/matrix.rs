//! A matrix of which each rank holds its own tiles.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use tilework::cluster::Distribution;
use tilework::{Element, Matrix, MatrixMut, MatrixRef};
use tilework_dense::Cyclic;
use tilework_formats::{AnyMatrix, Bytes, Layout, Reading};
use tilework_linalg::distributed::check_size;

use crate::team::RankError;
use crate::{Error, World};

/// A matrix that is distributed block-cyclically over the ranks of a [`World`].
///
/// A rank's tiles lie side by side in one *local* matrix, as in ScaLAPACK.
pub struct DistributedMatrix<'a, T> {
    pub(crate) frame: Frame<'a>,
    local: Local<'a, T>,
}

enum Local<'a, T> {
    Owned(Matrix<T>),
    Lent(MatrixMut<'a, T>),
}

/// All that the ranks have in common of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    pub world: &'a World,
    pub distribution: Distribution,
    pub shape: [usize; 2],
}

impl Frame<'_> {
    /// This rank's rows and columns.
    pub fn share(self) -> [Cyclic; 2] {
        self.world.share(self.distribution)
    }

    pub fn local_shape(self) -> [usize; 2] {
        [0, 1].map(|axis| self.share()[axis].count(self.shape[axis]))
    }

    /// That of its first rows.
    pub fn top(self, rows: usize) -> Self {
        Self { shape: [rows, self.shape[1]], ..self }
    }

    /// The words by which ranks compare it.
    pub fn described<T: Element>(self) -> String {
        let [rows, cols] = self.shape;
        format!("a {rows} × {cols} matrix of {} in {}", T::PRECISION, self.distribution)
    }
}

impl<'a, T: Element> DistributedMatrix<'a, T> {
    fn new(
        frame: Frame<'a>,
        local: impl FnOnce() -> Result<Local<'a, T>, RankError>,
    ) -> Result<Self, Error> {
        frame.world.check(frame.distribution)?;
        frame.world.team.each(frame.described::<T>(), || {
            let (matrix, [rows, cols]) = (Self { frame, local: local()? }, frame.local_shape());
            check_size("the local rows", matrix.local().rows(), rows)?;
            check_size("the local columns", matrix.local().cols(), cols)?;
            Ok(matrix)
        })
    }

    /// A matrix whose entries `entry` gives by row and column. A rank asks only for its own.
    pub fn from_fn(
        world: &'a World,
        distribution: Distribution,
        rows: usize,
        cols: usize,
        mut entry: impl FnMut(usize, usize) -> T,
    ) -> Result<Self, Error> {
        let frame = Frame { world, distribution, shape: [rows, cols] };
        Self::new(frame, || {
            let [rows, cols] = frame.local_shape();
            let local = Local::Owned(Matrix::try_zeros(rows, cols).map_err(RankError::other)?);
            let mut matrix = Self { frame, local };
            matrix.update(|i, j, _| entry(i, j));
            Ok(matrix.local)
        })
    }

    /// A matrix in your own memory, such as a ScaLAPACK array with any leading dimension. `local` has
    /// as many rows and columns as `numroc` gives.
    pub fn from_local(
        world: &'a World,
        distribution: Distribution,
        rows: usize,
        cols: usize,
        local: impl Into<MatrixMut<'a, T>>,
    ) -> Result<Self, Error> {
        Self::new(Frame { world, distribution, shape: [rows, cols] }, || {
            Ok(Local::Lent(local.into()))
        })
    }

    /// The same, for a share that it keeps.
    #[doc(hidden)]
    pub fn from_share(
        world: &'a World,
        distribution: Distribution,
        shape: [usize; 2],
        local: Matrix<T>,
    ) -> Result<Self, Error> {
        Self::new(Frame { world, distribution, shape }, || Ok(Local::Owned(local)))
    }

    /// The matrix of a Matrix Market, `.npy`, CSV or TSV file, plain or gzipped. Every rank goes
    /// through the file, and keeps its own entries.
    pub fn read(
        world: &'a World,
        distribution: Distribution,
        path: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        world.check(distribution)?;
        let path = path.as_ref();
        world.check_file(path)?;
        let (local, (rows, cols)) = world.team.each("a matrix from a file", || {
            // It is held twice while it changes its precision.
            let memory = tilework::internal::available_memory().unwrap_or(u64::MAX);
            let (limit, share) =
                (Bytes(memory / 2 / world.ranks_on_node() as u64), world.share(distribution));
            let reading = tilework_formats::read_share(path, limit, Layout::default(), share);
            let Reading { matrix, shape, may_have_header, may_be_one_column, .. } =
                reading.map_err(RankError::other)?;
            // It may be a right-hand side, so only being square speaks for several columns.
            if let Some(question) =
                may_have_header.or(may_be_one_column.filter(|_| shape.0 != shape.1))
            {
                return Err(RankError::other(question.error(path)));
            }
            let local = match matrix {
                AnyMatrix::Real(a) => converted(&a),
                AnyMatrix::Complex(a) if T::IS_COMPLEX => converted(&a),
                AnyMatrix::Complex(_) => {
                    Err(format!("its numbers are complex, and {} is not", T::PRECISION))
                }
            };
            let refusal = |cause| RankError::Other(format!("{}: {cause}", path.display()));
            Ok((local.map_err(refusal)?, shape))
        })?;
        Self::from_share(world, distribution, [rows, cols], local)
    }

    /// The rows of the whole matrix.
    pub fn rows(&self) -> usize {
        self.frame.shape[0]
    }

    /// Its columns.
    pub fn cols(&self) -> usize {
        self.frame.shape[1]
    }

    /// How it is distributed.
    pub fn distribution(&self) -> Distribution {
        self.frame.distribution
    }

    /// This rank's entries.
    pub fn local(&self) -> MatrixRef<'_, T> {
        match &self.local {
            Local::Owned(a) => a.view(),
            Local::Lent(a) => a.view(),
        }
    }

    /// The same, to change.
    pub fn local_mut(&mut self) -> MatrixMut<'_, T> {
        match &mut self.local {
            Local::Owned(a) => a.view_mut(),
            Local::Lent(a) => a.view_mut(),
        }
    }

    /// Replaces each of this rank's entries with `value` of its row and column in the whole matrix,
    /// and of itself.
    pub fn update(&mut self, mut value: impl FnMut(usize, usize, T) -> T) {
        let (share, shape) = (self.frame.share(), self.frame.local_shape());
        if shape.contains(&0) {
            return;
        }
        let [rows, cols] =
            [0, 1].map(|axis| Vec::from_iter((0..shape[axis]).map(|it| share[axis].global(it))));
        self.local_mut().update(|i, j, entry| value(rows[i], cols[j], entry));
    }

    /// The whole matrix, on every rank.
    pub fn gather(&self) -> Result<Matrix<T>, Error> {
        self.gather_block(0..self.rows(), 0..self.cols())
    }

    /// A block of it, on every rank.
    pub fn gather_block(&self, rows: Range<usize>, cols: Range<usize>) -> Result<Matrix<T>, Error> {
        let (team, matrix) = (&self.frame.world.team, self.frame.described::<T>());
        let call = format!("rows {rows:?} and columns {cols:?} of {matrix}");
        let fits = |range: &Range<usize>, len| range.start <= range.end && range.end <= len;
        if !fits(&rows, self.rows()) || !fits(&cols, self.cols()) {
            team.enter(&call)?;
            return Err(Error::Argument { name: "block", cause: format!("there are no {call}") });
        }
        let mut block = team.each(call, || {
            let mut block = Matrix::try_zeros(rows.len(), cols.len()).map_err(RankError::other)?;
            let ([down, across], local) = (self.frame.share(), self.local());
            for j in across.count(cols.start)..across.count(cols.end) {
                for i in down.count(rows.start)..down.count(rows.end) {
                    block[(down.global(i) - rows.start, across.global(j) - cols.start)] =
                        local[(i, j)];
                }
            }
            Ok(block)
        })?;
        team.merge(block.as_mut_slice()).map(|()| block)
    }

    /// Its diagonal, on every rank.
    pub fn diagonal(&self) -> Result<Vec<T>, Error> {
        let ([rows, cols], local) = (self.frame.share(), self.local());
        let own = |i| rows.local(i).zip(cols.local(i)).map_or(T::zero(), |place| local[place]);
        let mut diagonal = Vec::from_iter((0..self.rows().min(self.cols())).map(own));
        self.frame.world.team.merge(&mut diagonal).map(|()| diagonal)
    }
}

fn converted<U: Element, T: Element>(a: &Matrix<U>) -> Result<Matrix<T>, String> {
    let mut copy = Matrix::<T>::try_zeros(a.rows(), a.cols()).map_err(|error| error.to_string())?;
    copy.view_mut().update(|i, j, _| a[(i, j)].cast());
    if copy.as_slice().iter().all(|x| x.all_finite()) {
        return Ok(copy);
    }
    Err(format!("it has a number that is too large for {}", T::PRECISION))
}

impl<T: Element> fmt::Debug for DistributedMatrix<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.frame.described::<T>())
    }
}

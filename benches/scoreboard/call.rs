//! One routine of one library, with the arrays that it is called on.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use libloading::Library;
use tilework::{
    Element, Layout, Matrix, MatrixMut, MatrixRef, Op, Real, Side, Triangle, Triangular,
};
use tilework_linalg::Description;
use tilework_testing::{RESIDUAL_BOUND, random};

use crate::Result;
use crate::cells::Cell;
use crate::checks::{Arrays, Product};
use crate::race::TRYOUT;
use crate::routines::{Entry, Vectors};
use crate::support::timing::median;

/// A short call is timed on so many bytes of copies, one after the other.
const BATCH_BYTES: usize = 32 << 10;

type Address = *mut c_void;
/// Fortran passes addresses, and then the length of each string. The C conventions let a caller pass
/// more arguments than a function reads.
#[rustfmt::skip]
type Symbol = unsafe extern "C" fn(
    Address, Address, Address, Address, Address, Address, Address, Address, Address,
    Address, Address, Address, Address, Address, Address, Address, Address, Address,
    Address, Address, Address, Address, Address, Address, Address, Address,
);

/// A library that has LAPACK's symbols.
pub struct Lapack {
    pub library: Library,
    pub prefix: String,
    /// Whether it is our drop-in, whose other routines are this program's.
    pub is_ours: bool,
}

/// A matrix that starts on a cache line, as the peers' manuals advise, and lies on huge pages if it is
/// large, as NumPy's do.
struct Aligned<T>(Matrix<T>, [usize; 2]);

impl<T: Element> Aligned<T> {
    fn new([rows, cols]: [usize; 2]) -> Self {
        Self(Matrix::zeros(rows * cols + 64, 1), [rows, cols])
    }

    fn entries(&self) -> std::ops::Range<usize> {
        let start = self.0.as_slice().as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
        start..start + self.1[0] * self.1[1]
    }

    fn view(&self) -> MatrixRef<'_, T> {
        let layout = Layout::column_major(self.1[0], self.1[1]);
        MatrixRef::new(&self.0.as_slice()[self.entries()], layout).expect("it has the room")
    }

    fn view_mut(&mut self) -> MatrixMut<'_, T> {
        let (entries, layout) = (self.entries(), Layout::column_major(self.1[0], self.1[1]));
        MatrixMut::new(&mut self.0.as_mut_slice()[entries], layout).expect("it has the room")
    }
}

/// All that one call may write.
struct Operands<T: Element> {
    a: Aligned<T>,
    b: Aligned<T>,
    c: Aligned<T>,
    d: Aligned<T>,
    values: Vec<T::Real>,
    pivots: Vec<i32>,
    tau: Vec<T>,
}

impl<T: Element> Operands<T> {
    fn new(cell: &Cell, entry: &Entry) -> Self {
        let ([m, n], has) = (cell.shape, |word| entry.arguments.contains(word));
        let c = Aligned::new([m, if has(" d ") { m.min(n) } else { m * usize::from(has(" c ")) }]);
        let d = Aligned::new(if has(" d ") { [m.min(n), n] } else { [0; 2] });
        let (pivots, tau, values) = (vec![0; 2 * n], vec![T::zero(); n], vec![T::zero().re(); n]);
        Self {
            a: Aligned::new([m, n]),
            b: Aligned::new([m.max(n), cell.vectors]),
            c,
            d,
            pivots,
            tau,
            values,
        }
    }

    fn arrays(&self) -> Arrays<'_, T> {
        let Self { a, b, c, d, pivots, tau, values } = self;
        Arrays { a: a.view(), b: b.view(), c: c.view(), d: d.view(), pivots, tau, values }
    }
}

/// What an argument points to.
enum Argument<T> {
    Letter(u8),
    Integer(i32),
    Scalar(T),
    Workspace(Vec<T>),
    Integers(Vec<i32>),
    Operand(&'static str),
}

struct Call<T> {
    entry: &'static Entry,
    /// Without one it is our Rust function.
    symbol: Option<Symbol>,
    /// The last is `info`, which the BLAS take for the length of a string and do not read.
    arguments: Vec<Argument<T>>,
}

impl<T: Element> Call<T> {
    fn new(
        lapack: &Lapack,
        entry: &'static Entry,
        cell: &Cell,
        on: &mut Operands<T>,
    ) -> Result<Self> {
        let ([m, n], mut arguments) = (cell.shape, Vec::new());
        let integer = |size: usize| Argument::Integer(size as i32);
        let scalar = |x: f64| Argument::Scalar(T::from_f64(x));
        for word in entry.arguments.split(' ') {
            let argument = match word {
                "m" => integer(m),
                "n" => integer(n),
                "longer" => integer(m.max(n)),
                "shorter" => integer(m.min(n)),
                "r" => integer(cell.vectors),
                "count" => integer(0),
                "zero" => scalar(0.0),
                "one" => scalar(1.0),
                "minus-one" => scalar(-1.0),
                "a" | "b" | "c" | "d" | "pivots" | "tau" | "values" => Argument::Operand(word),
                "spare" => Argument::Workspace(vec![T::zero(); 2 * n]),
                "reals" | "spare-reals" if !T::IS_COMPLEX => continue,
                "spare-reals" => {
                    Argument::Workspace(vec![
                        T::zero();
                        m.min(n) * (m.max(n) + 3 * m.min(n) + 200) + n + 999
                    ])
                }
                "spare-integers" => Argument::Integers(vec![0; 64 * m.min(n)]),
                "integers" => {
                    arguments.push(Argument::Integers(vec![0]));
                    Argument::Integer(-1)
                }
                "work" | "reals" => {
                    arguments.push(Argument::Workspace(vec![T::zero()]));
                    Argument::Integer(-1)
                }
                "C" if !T::IS_COMPLEX => Argument::Letter(b'T'),
                letter => Argument::Letter(letter.as_bytes()[0]),
            };
            arguments.push(argument);
        }
        arguments.push(integer(0));
        if lapack.is_ours && entry.is_rust {
            return Ok(Self { entry, symbol: None, arguments });
        }
        let name = format!(
            "{}{}{}_",
            lapack.prefix,
            cell.letter(),
            entry.symbols[usize::from(T::IS_COMPLEX)]
        );
        // SAFETY: see `Symbol`. The library is never unloaded.
        let symbol = Some(unsafe { *lapack.library.get(name)? });
        let mut call = Self { entry, symbol, arguments };
        // A library gets all the workspace that it asks for, beforehand.
        let is_query = |it: &Argument<T>| matches!(it, Argument::Integer(-1));
        if call.arguments.iter().any(is_query) {
            call.run(std::slice::from_mut(on))?;
        }
        while let Some(at) = call.arguments.iter().position(is_query) {
            let len = match &mut call.arguments[at - 1] {
                Argument::Workspace(work) => {
                    *work = vec![T::one(); (work[0].re().widen() * 1.001) as usize + 1];
                    work.len()
                }
                Argument::Integers(work) => {
                    *work = vec![1; work[0] as usize];
                    work.len()
                }
                _ => return Err("a length follows its workspace".into()),
            };
            call.arguments[at] = integer(len);
        }
        Ok(call)
    }

    /// Calls it on each of these, and gives the mean time.
    fn run(&mut self, batch: &mut [Operands<T>]) -> Result<f64> {
        let Some(symbol) = self.symbol else {
            let start = Instant::now();
            batch.iter_mut().try_for_each(|on| in_rust(self.entry.product, on))?;
            return Ok(start.elapsed().as_secs_f64() / batch.len() as f64);
        };
        let lists = Vec::from_iter(batch.iter_mut().map(|on| self.addresses(on)));
        let start = Instant::now();
        for &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z] in
            &lists
        {
            // SAFETY: the entry lists the routine's arguments, and the arrays have the cell's sizes.
            unsafe {
                symbol(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
            };
        }
        let seconds = start.elapsed().as_secs_f64() / batch.len() as f64;
        match self.arguments.last() {
            Some(&Argument::Integer(info)) if info != 0 => Err(format!("info is {info}").into()),
            _ => Ok(seconds),
        }
    }

    fn addresses(&mut self, on: &mut Operands<T>) -> [Address; 26] {
        let mut list = [std::ptr::without_provenance_mut(1); 26];
        let count = self.arguments.len() - usize::from(self.entry.vectors == Vectors::Order);
        for (address, argument) in list.iter_mut().zip(&mut self.arguments[..count]) {
            *address = match argument {
                Argument::Letter(letter) => std::ptr::from_mut(letter).cast(),
                Argument::Integer(integer) => std::ptr::from_mut(integer).cast(),
                Argument::Scalar(scalar) => std::ptr::from_mut(scalar).cast(),
                Argument::Workspace(work) => work.as_mut_ptr().cast(),
                Argument::Integers(work) => work.as_mut_ptr().cast(),
                Argument::Operand("d") => on.d.view_mut().as_mut_ptr().cast(),
                Argument::Operand("values") => on.values.as_mut_ptr().cast(),
                Argument::Operand("a") => on.a.view_mut().as_mut_ptr().cast(),
                Argument::Operand("b") => on.b.view_mut().as_mut_ptr().cast(),
                Argument::Operand("c") => on.c.view_mut().as_mut_ptr().cast(),
                Argument::Operand("tau") => on.tau.as_mut_ptr().cast(),
                Argument::Operand(_) => on.pivots.as_mut_ptr().cast(),
            };
        }
        list
    }
}

/// Our routines that the drop-in lacks, with their results where LAPACK has them.
fn in_rust<T: Element>(product: Product, Operands { a, b, c, .. }: &mut Operands<T>) -> Result<()> {
    let (one, zero, [m, n]) = (T::one(), T::zero(), a.1);
    match product {
        Product::Gemm => {
            tilework::gemm(one, (a.view(), Op::NONE), (b.view(), Op::NONE), zero, c.view_mut())?
        }
        Product::Gram => tilework::herk(
            Triangle::Lower,
            one.re(),
            (a.view(), Op::NONE),
            zero.re(),
            c.view_mut(),
        )?,
        Product::Substitution => {
            tilework::trsm(Side::Left, one, (Triangular::lower(a.view()), Op::NONE), b.view_mut())?
        }
        Product::Fit => {
            let fit = tilework::least_squares(a.view(), b.view().block(0..m, 0..1))?;
            b.view_mut().block(0..n, 0..1).copy_from(fit.solution().view());
        }
        _ => return Err("the drop-in has this routine".into()),
    }
    Ok(())
}

/// A cell that is ready to be timed.
pub trait Prepared {
    /// The median seconds of a call, over at least one and at least this long.
    fn time(&mut self, burst: Duration) -> Result<f64>;

    /// Fails if the last call's result is wrong.
    fn check(&mut self) -> Result<()>;
}

pub struct Trial<T: Element> {
    call: Call<T>,
    then: Option<Call<T>>,
    given: Operands<T>,
    /// What the call starts from, if an earlier one has made it.
    factored: Option<Operands<T>>,
    batch: Vec<Operands<T>>,
}

impl<T: Element> Trial<T> {
    /// A peer gets the fastest of the drivers.
    pub fn new(lapack: &Lapack, cell: &Cell) -> Result<Self> {
        let (entry, order) = (cell.entry(), cell.shape[0].min(cell.shape[1]));
        let rivals = entry.rivals.iter().filter(|rival| !lapack.is_ours && order <= rival.1);
        let rivals =
            Vec::from_iter(rivals.filter_map(|rival| Self::of(lapack, cell, &rival.0).ok()));
        let (mut best, mut least) = (Self::of(lapack, cell, entry)?, None);
        for mut rival in rivals {
            let tryout = |trial: &mut Self| {
                Result::Ok(trial.time(TRYOUT)?.min(if order <= 1000 {
                    trial.time(TRYOUT)?
                } else {
                    f64::MAX
                }))
            };
            let own = least.map_or_else(|| tryout(&mut best), Ok)?;
            let theirs = tryout(&mut rival).unwrap_or(f64::MAX);
            (best, least) = if theirs < own { (rival, Some(theirs)) } else { (best, Some(own)) };
        }
        Ok(best)
    }

    fn of(lapack: &Lapack, cell: &Cell, entry: &'static Entry) -> Result<Self> {
        let ([m, n], mut given) = (cell.shape, Operands::new(cell, entry));
        let description = Description::of(entry.routine);
        given.a.view_mut().update(|i, j, _| description.test_entry(n, i, j));
        given.b.view_mut().copy_from(random(m.max(n), cell.vectors, 2).view());
        let copy = |from: &Operands<T>| {
            let mut copy = Operands::new(cell, entry);
            copy.a.view_mut().copy_from(from.a.view());
            copy.tau.copy_from_slice(&from.tau);
            copy
        };
        let factored = entry.after.and_then(Entry::named).map(|first| {
            let mut factored = copy(&given);
            Call::new(lapack, first, cell, &mut factored)?
                .run(std::slice::from_mut(&mut factored))?;
            Result::Ok(factored)
        });
        let factored = factored.transpose()?;
        let count = BATCH_BYTES / ((m * n + m.max(n) * cell.vectors) * size_of::<T>());
        let mut batch =
            Vec::from_iter((0..count.max(1)).map(|_| copy(factored.as_ref().unwrap_or(&given))));
        batch[0].pivots.clone_from(&factored.as_ref().unwrap_or(&given).pivots);
        let mut call = |entry| Call::new(lapack, entry, cell, &mut batch[0]);
        let (call, then) = (call(entry)?, entry.then.and_then(Entry::named).map(call).transpose()?);
        Ok(Self { call, then, given, factored, batch })
    }
}

impl<T: Element> Prepared for Trial<T> {
    fn time(&mut self, burst: Duration) -> Result<f64> {
        let (from, start, mut times) =
            (self.factored.as_ref().unwrap_or(&self.given), Instant::now(), Vec::new());
        while times.is_empty() || start.elapsed() < burst {
            for operands in &mut self.batch {
                if !self.call.entry.keeps_a {
                    operands.a.view_mut().copy_from(from.a.view());
                }
                operands.b.view_mut().copy_from(self.given.b.view());
                operands.pivots.copy_from_slice(&from.pivots);
            }
            times.push(self.call.run(&mut self.batch)?);
        }
        Ok(median(times))
    }

    fn check(&mut self) -> Result<()> {
        self.then.as_mut().map(|then| then.run(&mut self.batch[..1])).transpose()?;
        let factors = self.factored.as_ref().unwrap_or(&self.given).a.view();
        let residual = self.call.entry.product.residual(
            &self.given.arrays(),
            factors,
            &self.batch[0].arrays(),
        );
        judge(residual)
    }
}

pub fn judge(residual: f64) -> Result<()> {
    if residual < RESIDUAL_BOUND {
        Ok(())
    } else {
        Err(format!("the result is wrong: its scaled residual is {residual:.1e}").into())
    }
}

//! The routines of QR. Each checks its arguments in LAPACK's order.

use tilework::{Element, Routine, Side};
use tilework_linalg::lapack::{self, Reflectors};
use tilework_linalg::qr::FORM;

use crate::arguments::{Array, Letter, Number, Strided, nan};
use crate::engine::{engine, factor};
use crate::stop::Outcome;
use crate::workspace::Workspace;

/// LAPACK's block size, and the room for its T, which its best workspaces follow.
const BLOCK: usize = 32;
const ROOM_FOR_T: usize = 65 * 64;

pub fn geqrf<T: Element>(
    m: Number,
    n: Number,
    a: Strided<T>,
    tau: Array<T>,
    work: Workspace<T>,
) -> Outcome {
    let (m, n) = (m.size()?, n.size()?);
    let (a, least) = (a.shaped(m, n)?, if m > 0 { n } else { 0 });
    work.run([least, least * BLOCK], || {
        let (a, tau) = (a.write(None)?, tau.output(m.min(n))?);
        // A failure leaves no plausible Q.
        tau.fill(nan());
        factor(&FORM, a, |factors| {
            tau.iter_mut().zip(factors.each_scalar()).for_each(|(to, tau)| *to = tau);
            Ok(())
        })
    })
}

pub fn orgqr<T: Element>(
    m: Number,
    n: Number,
    k: Number,
    a: Strided<T>,
    tau: Array<T>,
    work: Workspace<T>,
) -> Outcome {
    let m = m.size()?;
    let n = n.size_up_to(m)?;
    let (k, a) = (k.size_up_to(n)?, a.shaped(m, n)?);
    work.run([n, n.max(1) * BLOCK], || {
        let (a, tau) = (a.write(None)?, tau.input(k)?);
        Ok(lapack::orgqr(&*engine(Routine::Qr, a.view())?, a, tau)?)
    })
}

pub fn ormqr<T: Element>(
    side: Letter,
    trans: Letter,
    m: Number,
    n: Number,
    k: Number,
    a: Strided<T>,
    tau: Array<T>,
    c: Strided<T>,
    work: Workspace<T>,
) -> Outcome {
    let (side, op, m, n) = (side.side()?, trans.unitary_op::<T>()?, m.size()?, n.size()?);
    let [order, count] = if side == Side::Left { [m, n] } else { [n, m] };
    let k = k.size_up_to(order)?;
    let (a, c) = (a.shaped(order, k)?, c.shaped(m, n)?);
    work.run([count, count.max(1) * BLOCK + ROOM_FOR_T], || {
        let (vectors, c, tau) = (a.read(None)?, c.write(None)?, tau.input(k)?);
        let engine = engine(Routine::Qr, if count > k { c.view() } else { vectors })?;
        Ok(Reflectors { vectors, tau }.apply(&engine, side, op, c)?)
    })
}

pub fn gels<T: Element>(
    trans: Letter,
    m: Number,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    b: Strided<T>,
    work: Workspace<T>,
) -> Outcome {
    let (op, m, n, count) = (trans.unitary_op::<T>()?, m.size()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(m, n)?, b.shaped(m.max(n), count)?);
    work.run([1, BLOCK].map(|width| m.min(n) + m.min(n).max(count) * width), || {
        let (a, b) = (a.write(None)?, b.write(None)?);
        Ok(lapack::gels(&*engine(Routine::Qr, a.view())?, op, a, b)?)
    })
}

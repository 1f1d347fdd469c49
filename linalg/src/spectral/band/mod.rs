//! The first stage: from a full matrix to a band, by products of tiles.
//!
//! A step clears a panel as wide as the band, with Q = I − V·T·Vᴴ, and a tile is several panels wide. The
//! trailing matrix is first multiplied by V, and then has one update of twice the panel's rank. So a step reads
//! it once or twice, and writes it once. A tile's product for the next step goes ahead of the other updates, and
//! often finds the tile still in cache.

mod general;
mod hermitian;
mod panel;
mod products;
mod thin;

use tilework_dense::{MatrixMut, Triangle};

use super::{Form, Widths};
use crate::checks::shape;
use crate::simulation::Stage;
use crate::tiles::{Graph, Terms, TilesMut};
use crate::{Element, Engine, Error};

/// Leaves the band in `a`, and the reflectors outside it as `geqrf` has them: those of the left side below it,
/// and any of the right side below it in the transpose. Each list has room for a τ for each column.
pub(crate) fn reduce<T: Element>(
    engine: &Engine,
    (form, Widths { band, tile }): (Form, Widths),
    a: MatrixMut<'_, T>,
    taus: [&mut [T]; 2],
) -> Result<(), Error> {
    engine.on_cores().with_tiles(tile).run_for::<T, _>(shape(a.view()), |flow| {
        let [left, right] = taus.map(|tau| flow.tiles_mut(MatrixMut::from_column(tau)));
        submit(flow, (form, band), &flow.lend_mut(a.into(), terms(form))?, [left?, right?])
    })
}

/// The same tasks without the matrix.
pub(crate) fn stage<T: Element>(
    (form, Widths { band, tile }): (Form, Widths),
    shape: [usize; 2],
) -> Stage {
    Stage::new("band", tile, move |flow| {
        let tau = || flow.blank::<T>([shape[1], 1], Terms::default());
        submit(flow, (form, band), &flow.blank(shape, terms(form))?, [tau()?, tau()?])
    })
}

fn terms(form: Form) -> Terms<'static> {
    if form == Form::Tridiagonal { Terms::within(Triangle::Lower) } else { Terms::default() }
}

fn submit<'f, T: Element>(
    flow: &Graph<'f, '_>,
    (form, band): (Form, usize),
    a: &TilesMut<'f, T>,
    [left, right]: [TilesMut<'f, T>; 2],
) -> Result<(), Error> {
    match form {
        Form::Tridiagonal => hermitian::reduce(flow, band, a, left),
        Form::Bidiagonal => general::reduce(flow, band, a, [left, right]),
    }
}

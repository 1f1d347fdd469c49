//! One cell's race: a tryout finds the peers' best settings, and fresh turns give the figures.

use std::time::Duration;

use crate::Result;
use crate::cells::Cell;
use crate::process::{Contender, Request};
use crate::support::timing::median;

pub const TRYOUT: Duration = Duration::from_millis(3);
const TURN: Duration = Duration::from_millis(10);
/// A call that takes longer is timed once in the tryout, and has no call before it to warm up.
const LONG: f64 = 0.02;
/// A tryout is short, so the runner-up goes on too if it comes this close.
const CLOSE: f64 = 1.2;

pub struct Score {
    pub seconds: f64,
    /// Our speed over the best peer's in each round, from the least.
    pub ratios: Vec<f64>,
    pub peer: String,
    /// The median of the same for the best peer that has no settings.
    pub to_shipped: Option<f64>,
}

impl Score {
    pub fn ratio(&self) -> f64 {
        median(self.ratios.clone())
    }

    /// Whether it is under 1 beyond its noise: in all rounds, or all but one of many.
    pub fn is_behind(&self) -> bool {
        self.ratios[self.ratios.len() - 1 - self.ratios.len() / 7] < 1.0
    }
}

pub fn race(
    cell: &Cell,
    ours: &mut Contender,
    peers: &mut [Contender],
    rounds: usize,
) -> Result<Score> {
    let prepare = Request::Prepare(cell.clone());
    ours.ask(&prepare)?;
    let is_long = ours.ask(&Request::Time(TRYOUT))? > LONG;
    let mut ranking = Vec::new();
    for peer in peers.iter_mut().filter(|it| !it.is_faer() || crate::faer::has(cell)) {
        match peer.ask(&prepare).and_then(|_| peer.ask(&Request::Time(TRYOUT))) {
            Ok(seconds) => ranking.push((seconds, peer)),
            // A peer may crash with a setting that is not its own choice.
            Err(error) => {
                println!("{cell}: left out: {error}");
                *peer = Contender::peer(peer.peer.clone().ok_or(error)?)?;
            }
        }
    }
    for (seconds, peer) in ranking.iter_mut().filter(|_| !is_long) {
        *seconds = peer.ask(&Request::Time(TRYOUT))?.min(*seconds);
    }
    ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_shipped = |it: &Contender| it.peer.as_ref().is_some_and(|peer| peer.is_as_shipped());
    let (least, shipped) = (
        ranking.first().ok_or("every peer has failed")?.0,
        ranking.iter().position(|it| is_shipped(it.1)),
    );
    let goes_on =
        |place, seconds| Some(place) == shipped || (place < 2 && seconds <= CLOSE * least);
    let finalists = ranking.into_iter().enumerate().filter(|(place, it)| goes_on(*place, it.0));
    let mut field = Vec::from_iter([ours].into_iter().chain(finalists.map(|it| it.1.1)));

    let mut times = vec![Vec::new(); field.len()];
    for round in 0..rounds {
        for index in
            (round..round + field.len()).map(|place| place % times.len()).collect::<Vec<_>>()
        {
            if !is_long {
                field[index].ask(&Request::Time(Duration::ZERO))?;
            }
            times[index].push(field[index].ask(&Request::Time(TURN))?);
        }
    }
    field.iter_mut().try_for_each(|contender| contender.ask(&Request::Check).map(drop))?;

    let ratios = |index: usize| {
        let mut ratios =
            Vec::from_iter(times[index].iter().zip(&times[0]).map(|(theirs, ours)| theirs / ours));
        ratios.sort_by(f64::total_cmp);
        ratios
    };
    let best = (1..field.len()).min_by(|&a, &b| median(ratios(a)).total_cmp(&median(ratios(b))));
    let best = best.expect("the winner of the tryout goes on");
    Ok(Score {
        seconds: median(times[0].clone()),
        ratios: ratios(best),
        peer: field[best].peer.as_ref().map(ToString::to_string).unwrap_or_default(),
        to_shipped: field.iter().position(|it| is_shipped(it)).map(|index| median(ratios(index))),
    })
}

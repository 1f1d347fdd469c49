//! Which ranks have the current value of each piece of data. It follows the order of submission,
//! not that of execution, so every rank knows the same without a word to the others.

/// Where data lives.
#[derive(Clone, Copy)]
pub(crate) enum Residence {
    /// Tasks come to it. It is this tile among those of its rank.
    Fixed { rank: usize, tile: [usize; 2] },
    /// It goes to the tasks, being much smaller than their other operands.
    Roaming { rank: usize, tile: [usize; 2] },
    /// It has no home. Until it is written, and after a recall, any rank can make it.
    Nowhere,
}

#[derive(Clone, Copy)]
pub(crate) enum Move {
    Copy { datum: usize, from: usize, to: usize },
    Create { rank: usize },
    Free { rank: usize },
}

#[derive(Default)]
pub(super) struct Directory(Vec<Datum>);

struct Datum {
    residence: Residence,
    /// In the order in which they got it.
    holders: Vec<usize>,
}

impl Datum {
    fn home(&self) -> Option<usize> {
        match self.residence {
            Residence::Fixed { rank, .. } | Residence::Roaming { rank, .. } => Some(rank),
            Residence::Nowhere => None,
        }
    }

    /// The holders form a binary tree, so that none sends a value more than twice.
    fn copy_to(&mut self, datum: usize, to: usize, carry: &mut impl FnMut(Move)) {
        if !self.holders.contains(&to) {
            carry(Move::Copy { datum, from: self.holders[(self.holders.len() - 1) / 2], to });
            self.holders.push(to);
        }
    }

    fn keep_only(&mut self, keeper: Option<usize>, carry: &mut impl FnMut(Move)) {
        let home = self.home();
        for rank in self.holders.drain(..).filter(|&rank| ![keeper, home].contains(&Some(rank))) {
            carry(Move::Free { rank });
        }
        self.holders.extend(keeper);
    }
}

impl Directory {
    pub fn register(&mut self, residence: Residence) {
        let mut datum = Datum { residence, holders: Vec::new() };
        datum.holders.extend(datum.home());
        self.0.push(datum);
    }

    /// The rank that runs a task, and the tile there that decided it. That is the first fixed tile
    /// that it writes, or the last that it reads, or its first that roams.
    pub fn host_of(
        &self,
        mut uses: impl DoubleEndedIterator<Item = (usize, bool)> + Clone,
    ) -> (usize, [usize; 2]) {
        let fixed = |(datum, _): (usize, bool)| match self.0[datum].residence {
            Residence::Fixed { rank, tile } => Some((rank, tile)),
            _ => None,
        };
        let roaming = |(datum, _): (usize, bool)| match self.0[datum].residence {
            Residence::Roaming { rank, tile } => Some((rank, tile)),
            _ => None,
        };
        (uses.clone().filter(|&(_, writes)| writes).find_map(fixed))
            .or_else(|| uses.clone().rev().find_map(fixed))
            .or_else(|| uses.clone().find_map(roaming))
            .or_else(|| uses.find_map(|(datum, _)| Some((*self.0[datum].holders.first()?, [0; 2]))))
            .unwrap_or_default()
    }

    /// Makes the moves that let `rank` read or write some data.
    pub fn acquire(
        &mut self,
        number: usize,
        writes: bool,
        rank: usize,
        mut carry: impl FnMut(Move),
    ) {
        let datum = &mut self.0[number];
        if datum.holders.is_empty() {
            if writes {
                carry(Move::Create { rank });
                datum.holders.push(rank);
            }
            return;
        }
        // A panel is written on one rank, whose link could not serve all the readers.
        if let Residence::Fixed { rank: home, .. } = datum.residence
            && !writes
            && !datum.holders.contains(&rank)
            && !datum.holders.contains(&home)
        {
            datum.copy_to(number, home, &mut carry);
            datum.keep_only(Some(home), &mut carry);
        }
        datum.copy_to(number, rank, &mut carry);
        if writes {
            datum.keep_only(Some(rank), &mut carry);
        }
    }

    /// Leaves the only copy at home, and tells where that is.
    pub fn recall(&mut self, number: usize, mut carry: impl FnMut(Move)) -> Option<usize> {
        let datum = &mut self.0[number];
        let home = datum.home();
        home.into_iter().for_each(|home| datum.copy_to(number, home, &mut carry));
        datum.keep_only(home, &mut carry);
        home
    }
}

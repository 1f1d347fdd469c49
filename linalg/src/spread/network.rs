//! What carries tiles between ranks.

use super::{Depot, Parcel};

/// A rank's own number for one end of a message.
pub type Ticket = u64;

/// Messages that never block. Only the thread that called the routine uses them.
pub trait Network {
    /// The source of its parcels, and of those that it is given.
    fn depot(&self) -> &Depot;

    /// Starts to send. No other message to that rank with this tag is under way.
    fn send(&mut self, ticket: Ticket, to: usize, tag: u16, parcel: Parcel);

    /// Lets a message in. Its memory need not be taken before it has been sent.
    fn expect(&mut self, ticket: Ticket, from: usize, tag: u16);

    /// Makes progress, and tells what has happened.
    fn poll(&mut self, report: &mut dyn FnMut(Event));
}

/// What a [`Network`] reports.
pub enum Event {
    /// A message has been sent, and let in at its other end.
    Sent(Ticket),
    /// A message that was expected is here.
    Arrived(Ticket, Parcel),
    /// Another rank has failed.
    Abandoned,
}

impl Event {
    /// Tags are below this, which is the largest that every MPI has.
    pub const TAGS: u16 = i16::MAX as u16;
}

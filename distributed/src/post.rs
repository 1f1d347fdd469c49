//! The messages of one call, over MPI.
//!
//! A message is received only once it has been both announced and expected. So it takes memory no
//! sooner than it must, and after a failure there is no receive to cancel.

use std::collections::HashMap;
use std::ptr::NonNull;

use mpi::point_to_point::Message;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Source};
use tilework_linalg::spread::{Depot, Event, Network, Parcel, Ticket};

/// The tag of the empty message by which a rank says that it has failed.
const FAILURE: u16 = Event::TAGS;

/// A sender and a tag.
type Address = (usize, u16);

pub(crate) struct Post<'a> {
    communicator: &'a SimpleCommunicator,
    depot: Depot,
    flights: Vec<Flight>,
    expected: HashMap<Address, Ticket>,
    /// Each with its length.
    announced: HashMap<Address, (Message, usize)>,
    /// How many messages have gone to each rank, and how many have been announced here.
    sent: Vec<u64>,
    seen: u64,
}

/// A parcel that MPI is using. Dropping it unfinished would leak the parcel, and never free it early.
struct Flight {
    request: Request<'static, [u64]>,
    parcel: NonNull<Parcel>,
    ticket: Ticket,
    is_inbound: bool,
}

impl Flight {
    fn start(
        (ticket, is_inbound): (Ticket, bool),
        parcel: Parcel,
        begin: impl FnOnce(&'static mut [u64]) -> Request<'static, [u64]>,
    ) -> Self {
        let mut parcel = NonNull::from(Box::leak(Box::new(parcel)));
        // SAFETY: the parcel is leaked, and nothing else refers to it until the request has ended.
        Self { request: begin(unsafe { parcel.as_mut() }), parcel, ticket, is_inbound }
    }

    fn land(self) -> Result<Event, Self> {
        self.request.test().map_err(|request| Self { request, ..self })?;
        // SAFETY: this is the box of `start`, and the request that borrowed it has ended.
        let parcel = *unsafe { Box::from_raw(self.parcel.as_ptr()) };
        Ok(if self.is_inbound {
            Event::Arrived(self.ticket, parcel)
        } else {
            Event::Sent(self.ticket)
        })
    }
}

impl<'a> Post<'a> {
    pub fn new(communicator: &'a SimpleCommunicator) -> Self {
        let (depot, flights, expected, announced) = Default::default();
        Self {
            communicator,
            depot,
            flights,
            expected,
            announced,
            sent: vec![0; communicator.size() as usize],
            seen: 0,
        }
    }

    /// Stops the other ranks.
    pub fn abandon(&mut self) {
        let own = self.communicator.rank() as usize;
        for rank in (0..self.sent.len()).filter(|&rank| rank != own) {
            self.send(0, rank, FAILURE, self.depot.parcel(0));
        }
    }

    /// Waits for all ranks, and takes whatever is still on its way, since a send cannot be undone.
    pub fn close(mut self) {
        let mut coming = vec![0u64; self.sent.len()];
        self.communicator.all_to_all_into(&self.sent[..], &mut coming[..]);
        while self.seen < coming.iter().sum()
            || !self.flights.is_empty()
            || !self.announced.is_empty()
        {
            self.poll(&mut |_| ());
            std::mem::take(&mut self.announced)
                .into_values()
                .for_each(|message| self.receive(0, message));
            std::thread::yield_now();
        }
    }

    fn receive(&mut self, ticket: Ticket, (message, len): (Message, usize)) {
        let begin = |parcel| message.immediate_matched_receive_into(StaticScope, parcel);
        self.flights.push(Flight::start((ticket, true), self.depot.parcel(len), begin));
    }
}

impl Network for Post<'_> {
    fn depot(&self) -> &Depot {
        &self.depot
    }

    fn send(&mut self, ticket: Ticket, to: usize, tag: u16, parcel: Parcel) {
        let process = self.communicator.process_at_rank(to as i32);
        self.flights.push(Flight::start((ticket, false), parcel, |parcel| {
            process.immediate_synchronous_send_with_tag(StaticScope, parcel, tag.into())
        }));
        self.sent[to] += 1;
    }

    fn expect(&mut self, ticket: Ticket, from: usize, tag: u16) {
        match self.announced.remove(&(from, tag)) {
            Some(message) => self.receive(ticket, message),
            None => _ = self.expected.insert((from, tag), ticket),
        }
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event)) {
        while let Some((message, status)) =
            self.communicator.any_process().immediate_matched_probe()
        {
            let address = (status.source_rank() as usize, status.tag() as u16);
            let message = (message, status.count(u64::equivalent_datatype()) as usize);
            self.seen += 1;
            match self.expected.remove(&address) {
                Some(ticket) => self.receive(ticket, message),
                None => _ = self.announced.insert(address, message),
            }
            if address.1 == FAILURE {
                report(Event::Abandoned);
            }
        }
        for flight in std::mem::take(&mut self.flights) {
            flight.land().map_or_else(|flight| self.flights.push(flight), &mut *report);
        }
    }
}

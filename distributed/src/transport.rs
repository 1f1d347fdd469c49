//! The messages of one call, over MPI.
//!
//! A message is received only once it has been both announced and expected. So it takes memory no
//! sooner than it must, and after a failure there is no receive to cancel.

use std::collections::HashMap;
use std::ptr::NonNull;

use mpi::Threading;
use mpi::environment::threading_support;
use mpi::point_to_point::Message;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Source};
use tilework_runtime::distributed::{BufferPool, MessageId, Payload, Progress, TAGS, Transport};

/// The tag of the empty message by which a rank says that it has failed.
const FAILURE: u16 = TAGS;

/// Whether the thread level that MPI has granted lets this thread call it.
pub(crate) fn may_call_mpi() -> bool {
    let mut is_main = 0;
    // SAFETY: any thread may ask this, at any level.
    unsafe { mpi::ffi::MPI_Is_thread_main(&mut is_main) };
    is_main != 0 || threading_support() >= Threading::Serialized
}

/// A sender and a tag.
type Address = (usize, u16);

pub(crate) struct MpiTransport<'a> {
    communicator: &'a SimpleCommunicator,
    buffers: BufferPool,
    transfers: Vec<Transfer>,
    expected: HashMap<Address, MessageId>,
    /// Each with its length.
    announced: HashMap<Address, (Message, usize)>,
    /// How many messages have gone to each rank, and how many have been announced here.
    sent: Vec<u64>,
    seen: u64,
}

/// A payload that MPI is using. Dropping it unfinished would leak the payload, and never free it early.
struct Transfer {
    request: Request<'static, [u64]>,
    payload: NonNull<Payload>,
    id: MessageId,
    is_inbound: bool,
}

impl Transfer {
    fn start(
        (id, is_inbound): (MessageId, bool),
        payload: Payload,
        begin: impl FnOnce(&'static mut [u64]) -> Request<'static, [u64]>,
    ) -> Self {
        let mut payload = NonNull::from(Box::leak(Box::new(payload)));
        // SAFETY: the payload is leaked, and nothing else refers to it until the request has ended.
        Self { request: begin(unsafe { payload.as_mut() }), payload, id, is_inbound }
    }

    fn complete(self) -> Result<Progress, Self> {
        self.request.test().map_err(|request| Self { request, ..self })?;
        // SAFETY: this is the box of `start`, and the request that borrowed it has ended.
        let payload = *unsafe { Box::from_raw(self.payload.as_ptr()) };
        Ok(if self.is_inbound {
            Progress::Arrived(self.id, payload)
        } else {
            Progress::Sent(self.id)
        })
    }
}

impl<'a> MpiTransport<'a> {
    pub fn new(communicator: &'a SimpleCommunicator) -> Self {
        let (buffers, transfers, expected, announced) = Default::default();
        Self {
            communicator,
            buffers,
            transfers,
            expected,
            announced,
            sent: vec![0; communicator.size() as usize],
            seen: 0,
        }
    }

    /// Stops the other ranks.
    pub fn abandon(&mut self) {
        let own = self.rank();
        for rank in (0..self.sent.len()).filter(|&rank| rank != own) {
            self.send(0, rank, FAILURE, self.buffers.payload(0));
        }
    }

    /// Waits for all ranks, and takes whatever is still on its way, since a send cannot be undone.
    pub fn close(mut self) {
        let mut coming = vec![0u64; self.sent.len()];
        self.communicator.all_to_all_into(&self.sent[..], &mut coming[..]);
        while self.seen < coming.iter().sum()
            || !self.transfers.is_empty()
            || !self.announced.is_empty()
        {
            self.poll(&mut |_| ());
            std::mem::take(&mut self.announced)
                .into_values()
                .for_each(|message| self.receive(0, message));
            std::thread::yield_now();
        }
    }

    fn receive(&mut self, id: MessageId, (message, len): (Message, usize)) {
        let begin = |payload| message.immediate_matched_receive_into(StaticScope, payload);
        self.transfers.push(Transfer::start((id, true), self.buffers.payload(len), begin));
    }
}

// SAFETY: the runtime uses it on another thread only if MPI allows that, and on one at a time.
unsafe impl Send for MpiTransport<'_> {}

impl Transport for MpiTransport<'_> {
    fn allows_threads(&self) -> bool {
        threading_support() >= Threading::Serialized
    }

    fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    fn buffers(&self) -> &BufferPool {
        &self.buffers
    }

    fn send(&mut self, id: MessageId, to: usize, tag: u16, payload: Payload) {
        let process = self.communicator.process_at_rank(to as i32);
        self.transfers.push(Transfer::start((id, false), payload, |payload| {
            process.immediate_synchronous_send_with_tag(StaticScope, payload, tag.into())
        }));
        self.sent[to] += 1;
    }

    fn expect(&mut self, id: MessageId, from: usize, tag: u16) {
        match self.announced.remove(&(from, tag)) {
            Some(message) => self.receive(id, message),
            None => _ = self.expected.insert((from, tag), id),
        }
    }

    fn poll(&mut self, report: &mut dyn FnMut(Progress)) {
        while let Some((message, status)) =
            self.communicator.any_process().immediate_matched_probe()
        {
            let address = (status.source_rank() as usize, status.tag() as u16);
            let message = (message, status.count(u64::equivalent_datatype()) as usize);
            self.seen += 1;
            match self.expected.remove(&address) {
                Some(id) => self.receive(id, message),
                None => _ = self.announced.insert(address, message),
            }
            if address.1 == FAILURE {
                report(Progress::Abandoned);
            }
        }
        for transfer in std::mem::take(&mut self.transfers) {
            transfer.complete().map_or_else(|transfer| self.transfers.push(transfer), &mut *report);
        }
    }
}

//! Workers with a memory of their own, such as GPUs.
//!
//! A task can run on a [`Device`] if it has a kernel for it and all its data is [`Movable`]. The
//! runtime decides what is copied where and when; a device only does as it is told.

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tilework_models::DeviceKind;

use crate::distributed::Payload;
use crate::{Description, TaskError};

/// Why a device cannot go on.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A device has no room for a task that no core can take, since its data is the device's own.
#[derive(Debug, thiserror::Error)]
#[error("its memory is full")]
pub struct NoRoom;

/// Data that can be copied to a device or another rank, where it is equally long lines of bytes, end to end.
///
/// # Safety
/// `lines` never changes, and `pitched` and `resident` tell the truth.
pub unsafe trait Movable: Send + Sync {
    /// How many lines it has, and how long they are.
    fn lines(&self) -> Lines;

    /// Copies some lines out.
    fn gather(&self, lines: Range<usize>, into: &mut [u8]);

    /// Replaces some lines.
    fn scatter(&mut self, lines: Range<usize>, from: &[u8]);

    /// Where the lines lie, if they are in memory just as on a device, but for gaps between them.
    /// The address is good for writing if the data is ever written.
    fn pitched(&self) -> Option<Pitched> {
        None
    }

    /// The number of a device and the buffer there, if that is its only place. It never moves then.
    fn resident(&self) -> Option<(usize, Buffer)> {
        None
    }

    /// Whether any task may use it.
    fn is_used(&self) -> bool {
        true
    }

    /// Whether its value is wanted after the flow.
    fn is_result(&self) -> bool {
        true
    }

    /// Takes memory, on a rank that is about to write it and has none.
    fn allocate(&mut self) {}

    /// Gives that memory back.
    fn free(&mut self) {}

    /// Takes its value from another rank.
    fn arrive(&mut self, payload: Payload) {
        let lines = self.lines();
        self.scatter(0..lines.count, &bytemuck::cast_slice(&payload)[..lines.bytes()]);
    }
}

/// How soon something is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// The critical path waits for it.
    Critical,
    /// Anything else.
    Normal,
}

pub(crate) struct DeviceKernel<K: ?Sized = dyn Any + Send> {
    pub urgency: Urgency,
    pub kernel: K,
}

/// Lets some data outlive a flow on the devices. They keep their replicas of it, as long as they
/// have the room and this lasts, and later flows find them there.
///
/// It stands for one value of the data: a flow that changes the data must be given a new one.
#[derive(Clone, Debug, Default)]
pub struct Residence(Arc<()>);

/// One piece of the data of a [`Residence`].
#[derive(Clone, Debug)]
pub struct Name(Weak<()>, usize);

impl Residence {
    /// The name of one of its pieces.
    pub fn name(&self, piece: usize) -> Name {
        Name(Arc::downgrade(&self.0), piece)
    }
}

impl Name {
    /// Whether a flow can still ask for it.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Unique for as long as the name exists.
    pub(crate) fn key(&self) -> (usize, usize) {
        (self.0.as_ptr().addr(), self.1)
    }
}

/// The size of [`Movable`] data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    /// How many lines there are.
    pub count: usize,
    /// The bytes of each.
    pub len: usize,
}

impl Lines {
    /// The bytes of all.
    pub fn bytes(self) -> usize {
        self.count * self.len
    }
}

/// Lines in the host's memory.
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    /// Where the first starts.
    pub start: *mut u8,
    /// The distance from one to the next, which is at least their length.
    pub pitch: usize,
}

/// A part of a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Its address on the device.
    pub address: u64,
    /// The length of all its lines.
    pub bytes: usize,
    /// The distance from one line to the next, unless they lie end to end.
    pub pitch: Option<usize>,
}

impl Buffer {
    /// One with no gaps.
    pub fn new(address: u64, bytes: usize) -> Self {
        Self { address, bytes, pitch: None }
    }
}

/// The memory that a flow would take if it kept all its data on one device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// For all its data, and what earlier flows have left there.
    pub bytes: usize,
    /// For its largest piece.
    pub largest: usize,
}

/// How badly memory is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Evicting another replica would do.
    Usual,
    /// The memory has been emptied for this task, so nothing is to be held back.
    Pressing,
}

/// The way of a copy between the host and a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To the device.
    Up,
    /// To the host.
    Down,
}

/// A device's staging buffer for some lines of a copy. It is to be filled for an upload, or emptied
/// for a download, on any thread. Dropping it gives it back.
pub struct Piece {
    /// The copy.
    pub ticket: Ticket,
    /// The lines.
    pub lines: Range<usize>,
    memory: NonNull<[u8]>,
    is_back: Arc<AtomicBool>,
}

// SAFETY: it has the only access to its memory.
unsafe impl Send for Piece {}

impl Piece {
    /// The most bytes in one, unless a line has more. That takes a sixth of a millisecond on PCIe 5.
    pub const BYTES: usize = 8 << 20;

    /// # Safety
    /// The memory is initialised, and nothing else uses or frees it until `is_back` is set.
    pub unsafe fn new(
        (ticket, lines): (Ticket, Range<usize>),
        memory: NonNull<[u8]>,
        is_back: &Arc<AtomicBool>,
    ) -> Self {
        is_back.store(false, Ordering::Relaxed);
        Self { ticket, lines, memory, is_back: Arc::clone(is_back) }
    }

    /// The lines, end to end.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the promise made to `new`.
        unsafe { self.memory.as_mut() }
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.is_back.store(true, Ordering::Release);
    }
}

/// Numbers the operations of one device in one flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// What a device is told to do. Only kernels wait for anything.
pub enum Operation<'a> {
    /// Copies data from the host: in [pieces](Event::Staging), or from the place that it tells.
    Upload(&'a dyn Movable, Buffer),
    /// Copies data to the host, likewise.
    Download(Buffer, &'a dyn Movable),
    /// Copies a buffer of another device.
    Fetch {
        /// That device's [`About::number`].
        device: usize,
        /// Its buffer.
        from: Buffer,
        /// Ours.
        to: Buffer,
    },
    /// Runs a task's kernel.
    Launch {
        /// What [`with_kernel`](crate::with_kernel) was given.
        kernel: &'a dyn Any,
        /// One for each access of the task, in their order.
        buffers: &'a [Buffer],
        /// The operations, not yet reported complete, that it must follow.
        after: &'a [Ticket],
        /// How soon it is wanted.
        urgency: Urgency,
        /// Whether it must be timed. Otherwise the device times only samples.
        is_traced: bool,
    },
}

/// Whether an operation is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// It is.
    Started,
    /// A kernel has no room for its workspace, and nothing has been done.
    NoRoom,
    /// It will have room once earlier kernels have ended.
    Later,
}

/// What a device has to report.
pub enum Event {
    /// The host has its part of a copy to do.
    Staging(Piece),
    /// An operation is over.
    Complete(Ticket, Completion),
}

/// How an operation went.
#[derive(Debug)]
pub struct Completion {
    /// A kernel's verdict on its data.
    pub outcome: Result<(), TaskError>,
    /// From its start to its end, by the device's clock, or zero if it was not timed.
    pub elapsed: Duration,
    /// The device's time that it took up, if it was timed and says something of others.
    pub cost: Option<Duration>,
    /// Operations in one lane do not overlap.
    pub lane: usize,
}

/// What the runtime knows of a device.
#[derive(Clone, Debug)]
pub struct About {
    /// What users call it.
    pub number: usize,
    /// Its model's name.
    pub model: String,
    /// Devices of one kind share their timings.
    pub kind: DeviceKind,
    /// The most memory that it will give out.
    pub capacity: usize,
    /// The numbers of the devices that it can fetch from.
    pub peers: Vec<usize>,
    /// Its speed in single and in double precision, until kernels have been timed.
    pub flops_per_second: [f64; 2],
}

/// What an algorithm knows of a flow's devices when it sizes its tasks.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The room on the smallest.
    pub bytes: usize,
    /// The speeds of the fastest.
    flops_per_second: [f64; 2],
    cores: usize,
    count: usize,
}

impl Limits {
    /// Those of some devices beside so many cores that compute, if there are any devices.
    pub(crate) fn of(devices: &[About], cores: usize) -> Option<Self> {
        let fastest =
            |index: usize| devices.iter().map(|it| it.flops_per_second[index]).fold(0.0, f64::max);
        let bytes = devices.iter().map(|device| device.capacity).min()?;
        Some(Self { bytes, flops_per_second: [0, 1].map(fastest), cores, count: devices.len() })
    }

    /// The most tasks like this one that are worth making one. Work that several share must stay
    /// fine enough for that, so a batch then only hides its launch.
    pub fn batch(&self, task: &Description) -> usize {
        const FLOPS_PER_CORE: f64 = 40e9;
        /// A device that is this many times as fast as all the cores has the work to itself.
        const ALONE: f64 = 16.0;
        /// Beside a kernel of so many seconds, a launch costs nothing.
        const LONG: f64 = 500e-6;
        let rate = self.flops_per_second[usize::from(task.is_double())];
        let is_alone = self.count == 1 && rate >= ALONE * FLOPS_PER_CORE * self.cores as f64;
        if is_alone { usize::MAX } else { (LONG * rate / task.flops) as usize }
    }
}

/// One flow's use of a device. One thread calls it, and no method waits for a kernel.
///
/// Dropping it frees every buffer that it is not to keep. That follows [`Device::drain`] of all the flow's devices.
pub trait Device: Send {
    /// What it is.
    fn about(&self) -> About;

    /// The buffers that earlier flows had it keep. They are now this flow's to free.
    fn take_kept(&mut self) -> Vec<(Name, Buffer)> {
        Vec::new()
    }

    /// Keeps some buffers, with their contents, for later flows.
    ///
    /// # Safety
    /// They are this device's, and no operation is using them or will.
    unsafe fn keep(&mut self, _buffers: &[(Name, Buffer)]) {}

    /// Takes the memory that the flow will need, or as much as it may, all at once.
    fn reserve(&mut self, _demand: Demand) -> Result<(), Fault> {
        Ok(())
    }

    /// A buffer with any contents, unless the memory is full.
    fn allocate(&mut self, bytes: usize, need: Need) -> Result<Option<Buffer>, Fault>;

    /// # Safety
    /// The buffer is this device's, and no operation is using it or will.
    unsafe fn free(&mut self, buffer: Buffer);

    /// # Safety
    /// Until the operation is complete or drained, its buffers stay allocated and its data in
    /// place. No access to either conflicts with it, but for operations that it follows and those
    /// that follow it.
    unsafe fn start(&mut self, ticket: Ticket, operation: Operation<'_>) -> Result<Start, Fault>;

    /// Tells what has happened since the last call.
    fn poll(&mut self, report: &mut dyn FnMut(Event)) -> Result<(), Fault>;

    /// Waits until nothing that was started touches any memory, even after a fault. Every
    /// [`Piece`] must be back.
    fn drain(&mut self) -> Result<(), Fault>;
}

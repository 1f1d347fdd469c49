//! Timing a device's links, by copying to and from it.

use std::ops::Range;
use std::time::{Duration, Instant};

use tilework_models::platform::Link;
use tilework_models::rounded;

use crate::device::{About, Buffer, Device, Event, Fault, Lines, Movable, Need, Operation, Ticket};

const LINE: usize = 4096;
/// A copy that is all latency, and one the size of a large tile.
const LINES: [usize; 2] = [1, 2048];
const REPEATS: usize = 5;

/// The links of one device.
#[derive(Clone, Copy, Debug)]
pub struct LinkTimes {
    /// From the host.
    pub upload: Link,
    /// To the host.
    pub download: Link,
    /// From a peer, if it has one.
    pub peer: Option<Link>,
    /// The bytes that a core stages in a second.
    pub staging: f64,
}

/// So many lines, with no contents.
struct Block(usize);

// SAFETY: its length never changes.
unsafe impl Movable for Block {
    fn lines(&self) -> Lines {
        Lines { count: self.0, len: LINE }
    }

    fn gather(&self, _: Range<usize>, _: &mut [u8]) {}

    fn scatter(&mut self, _: Range<usize>, _: &[u8]) {}
}

impl LinkTimes {
    /// Times the links of the device at `place`, and apart from them the host's part in a copy.
    pub fn measure(devices: &mut [Box<dyn Device>], place: usize) -> Result<Self, Fault> {
        let About { capacity, peers, .. } = devices[place].about();
        let peer = devices.iter().position(|other| peers.contains(&other.about().number));
        let sizes = LINES.map(|lines| LINE * lines.min(capacity / LINE / 2).max(1));
        let [small, large] =
            [times(devices, place, peer, sizes[0])?, times(devices, place, peer, sizes[1])?];
        let link = |route: usize| {
            // A large copy is never taken to be nearly all latency.
            let latency = small[route].min(large[route] / 2.0);
            Link { bytes_per_second: (sizes[1] as f64 / (large[route] - latency)).round(), latency }
        };
        let (peer, staging) = (peer.map(|_| link(2)), staging_rate());
        Ok(Self { upload: link(0), download: link(1), peer, staging })
    }
}

/// From a source that is larger than a core's share of the caches.
fn staging_rate() -> f64 {
    let (source, mut buffer) = (vec![1u8; 8 * LINES[1] * LINE], vec![1u8; LINES[1] * LINE]);
    let start = Instant::now();
    for piece in source.chunks(buffer.len()) {
        std::hint::black_box(&mut buffer).copy_from_slice(piece);
    }
    (source.len() as f64 / start.elapsed().as_secs_f64()).round()
}

/// The median seconds of a copy up, down, and from the peer.
fn times(
    devices: &mut [Box<dyn Device>],
    place: usize,
    peer: Option<usize>,
    bytes: usize,
) -> Result<[f64; 3], Fault> {
    let allocate = |device: &mut dyn Device| {
        device.allocate(bytes, Need::Pressing)?.ok_or(Fault::from("its memory is full"))
    };
    let source = Block(bytes / LINE);
    let mut fill = |peer: usize| {
        apart(|| {
            let (device, buffer) = (devices[peer].about().number, allocate(&mut *devices[peer])?);
            // SAFETY: here and below, the buffers are fresh and never freed, and one copy runs at a time.
            unsafe { copy(&mut *devices[peer], Operation::Upload(&source, buffer)) }?;
            Ok((device, buffer))
        })
    };
    let far: Option<(usize, Buffer)> = peer.map(&mut fill).transpose()?;
    let mut all = [(); 3].map(|()| Vec::new());
    apart(|| {
        let own = allocate(&mut *devices[place])?;
        for _ in 0..REPEATS {
            let fetch = far.map(|(device, from)| Operation::Fetch { device, from, to: own });
            let copies = [Operation::Upload(&source, own), Operation::Download(own, &source)];
            for (operation, times) in copies.into_iter().chain(fetch).zip(&mut all) {
                // SAFETY: as above. A block is not pitched, so a download only reads its size.
                times.push(unsafe { copy(&mut *devices[place], operation) }?);
            }
        }
        Ok(())
    })?;
    Ok(all.map(|mut times| {
        times.sort();
        times.get(REPEATS / 2).map_or(0.0, |time| rounded(time.as_secs_f64()))
    }))
}

/// Runs `work` on a new thread, since a device makes the thread that drives it its own.
fn apart<R: Send>(work: impl FnOnce() -> Result<R, Fault> + Send) -> Result<R, Fault> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Makes one copy, and gives its time. Its pieces are given back untouched.
///
/// # Safety
/// As [`Device::start`], until this returns.
unsafe fn copy(device: &mut dyn Device, operation: Operation<'_>) -> Result<Duration, Fault> {
    let (start, mut is_over) = (Instant::now(), false);
    // SAFETY: the caller's promise, and the copy is complete or drained below.
    let mut outcome = unsafe { device.start(Ticket(0), operation) }.map(drop);
    while outcome.is_ok() && !is_over {
        outcome = device.poll(&mut |event| match event {
            Event::Staging(piece) => drop(piece),
            Event::Complete(..) => is_over = true,
        });
    }
    let time = start.elapsed();
    outcome.and(device.drain()).map(|()| time)
}

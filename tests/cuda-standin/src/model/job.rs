//! One kernel or copy on its way into a stream: its operands are checked, and its time modelled.

use super::access::Access;
use super::timeline::{Stamp, Step};
use super::{Kind, Machine, Mode, Span, Stream, View};
use crate::Handle;

pub const CLOCK_KILOHERTZ: i32 = 100_000;
/// How many times faster single precision is than double.
pub const DOUBLE_RATIO: i32 = 2;

/// One multiprocessor, with 128 lanes that multiply and add in single precision.
const FLOPS: f64 = 256e3 * CLOCK_KILOHERTZ as f64;
const BYTES_PER_SECOND: f64 = 8e9;
const LAUNCH_SECONDS: f64 = 5e-6;
const LOADING_SECONDS: f64 = 0.05;

pub struct Job<'a> {
    pub machine: &'a mut Machine,
    stream: Stream,
    accesses: Vec<Access>,
    pinned: Option<(View, Mode)>,
    /// The operands that it writes, of which the first is the result.
    written: Vec<View>,
}

/// Changes every entry by a few parts in a hundred or more, and leaves it finite.
fn spoil(mut view: View) {
    let entry = view.span.entry;
    for j in 0..view.span.columns {
        view.column_mut(j).chunks_exact_mut(entry).for_each(|bytes| bytes[entry - 2] ^= 0x08);
    }
}

impl<'a> Job<'a> {
    pub fn new(machine: &'a mut Machine, stream: Handle) -> Self {
        let stream = machine.stream(stream);
        Self::on(machine, stream)
    }

    pub fn on(machine: &'a mut Machine, stream: Stream) -> Self {
        Self { machine, stream, accesses: Vec::new(), pinned: None, written: Vec::new() }
    }

    /// Declares an operand in device memory.
    pub fn device(&mut self, span: Span, mode: Mode) -> View {
        let (start, mut place) = (span.start, 0);
        if span.bytes() > 0 {
            let region = self.machine.memory.containing(&span).filter(|it| it.kind == Kind::Device);
            let Some(region) = region else {
                breach!("{start:#x}..{:#x} is not within one live device allocation", span.end())
            };
            let (entry, owner, current) = (span.entry, region.device, self.machine.current());
            require!(start % entry as u64 == 0, "{start:#x} is not aligned to {entry} bytes");
            require!(
                owner == current || self.machine.devices[current].peers.contains(&owner),
                "device {current} has no peer access to {start:#x} on device {owner}"
            );
            place = region.place + (start - region.span.start) as usize;
            self.declare(Access { span, mode });
        }
        // SAFETY: the span is empty or within a region, and to free that before the work has run
        // is a breach. Work runs under the lock, one step at a time.
        let view = unsafe { View::new(span, place) };
        self.written.extend((mode == Mode::Write).then_some(view));
        view
    }

    /// Declares an operand that the host must leave alone until it has seen the job's end.
    pub fn pinned(&mut self, view: View, mode: Mode) {
        self.declare(Access { span: view.span, mode });
        self.pinned = Some((view, mode));
    }

    fn declare(&mut self, access: Access) {
        if let Some(byte) = self.accesses.iter().find_map(|other| access.conflict(other)) {
            breach!("an operand that is written overlaps another at {byte:#x}");
        }
        self.accesses.push(access);
    }

    pub fn copy(mut self, bytes: usize, run: impl FnOnce() + Send + 'static) {
        let step = Step { pinned: self.pinned, run: Some(Box::new(run)), ..Step::default() };
        self.push(step, bytes as f64 / BYTES_PER_SECOND);
    }

    /// Queues a kernel that takes as long as `flops` operations in single precision.
    pub fn kernel(
        mut self,
        name: &'static str,
        flops: f64,
        run: impl FnOnce() + Send + 'static,
    ) -> Stamp {
        let device = self.machine.current();
        let cold = self.machine.devices[device].warm.insert(name);
        let is_wrong =
            self.machine.settings.miscompute.as_ref().is_some_and(|it| name.contains(it));
        let spoilt = self.written.first().copied().filter(|_| is_wrong);
        let run = move || {
            run();
            spoilt.into_iter().for_each(spoil);
        };
        let step = Step { is_kernel: true, run: Some(Box::new(run)), ..Step::default() };
        let stamp = self.push(step, flops / FLOPS + if cold { LOADING_SECONDS } else { 0.0 });
        let Machine { counts, timeline, .. } = self.machine;
        counts.kernels += 1;
        counts.urgent_kernels += u64::from(self.stream.urgent);
        counts.most_streams_busy = counts.most_streams_busy.max(timeline.busy(device) as u64);
        stamp
    }

    fn push(&mut self, step: Step, seconds: f64) -> Stamp {
        let accesses = std::mem::take(&mut self.accesses);
        self.machine.timeline.push(self.stream.queue, step, accesses, LAUNCH_SECONDS + seconds)
    }
}

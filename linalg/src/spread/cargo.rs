//! The tasks by which a piece of data leaves a rank, and comes to one.

use std::sync::mpsc::Receiver;

use tilework_runtime::device::{Lines, Movable};
use tilework_runtime::{Data, Task};

use super::{Depot, Parcel};
use crate::Element;
use crate::tiles::{Entries, SwapList, Tile};

/// Data that takes memory on a rank only while it is there.
pub(crate) trait Travels: Movable {
    fn create(&mut self) {}
    fn leave(&mut self) {}

    fn arrive(&mut self, parcel: Parcel) {
        unpack(self, &parcel);
    }
}

impl Travels for SwapList {}

impl<T: Element> Travels for Tile<'_, T> {
    fn create(&mut self) {
        if let Entries::Blank { shape, .. } = self.entries {
            self.entries = Entries::zeros(shape);
        }
    }

    fn leave(&mut self) {
        self.entries = Entries::Blank { shape: self.shape(), is_workspace: true };
    }

    /// A copy of another rank's tile stays in its parcel.
    fn arrive(&mut self, parcel: Parcel) {
        if self.is_result() {
            unpack(self, &parcel);
        } else {
            self.entries = Entries::Landed { parcel, shape: self.shape() };
        }
    }
}

fn unpack(value: &mut (impl Movable + ?Sized), parcel: &Parcel) {
    let Lines { count, len } = value.lines();
    value.scatter(0..count, &bytemuck::cast_slice(parcel)[..count * len]);
}

pub(super) enum Errand {
    Pack(Depot, Box<dyn FnOnce(Parcel) + Send>),
    /// The parcel is there before the task starts.
    Unpack(Receiver<Parcel>),
    Create,
    Free,
}

/// A piece of data, without its type.
pub(crate) struct Cargo<'f> {
    pub bytes: usize,
    task: Box<dyn Fn(Errand) -> Task<'f> + 'f>,
}

impl<'f> Cargo<'f> {
    pub(super) fn new<V: Travels + 'f>(data: Data<'f, V>, bytes: usize) -> Self {
        let task = move |errand| match errand {
            Errand::Pack(depot, post) => Task::new("send", data.read(), move |value| {
                let mut parcel = depot.parcel(bytes.div_ceil(size_of::<u64>()));
                value.gather(
                    0..value.lines().count,
                    &mut bytemuck::cast_slice_mut(&mut parcel)[..bytes],
                );
                post(parcel);
            }),
            Errand::Unpack(inbox) => Task::new("receive", data.write(), move |mut value| {
                value.arrive(inbox.try_recv().expect("it has arrived"));
            }),
            Errand::Create => Task::new("create", data.write(), |mut value| value.create()),
            Errand::Free => Task::new("free", data.write(), |mut value| value.leave()),
        };
        Self { bytes, task: Box::new(task) }
    }

    /// It is short, and another rank or the memory waits for it.
    pub(super) fn task(&self, errand: Errand) -> Task<'f> {
        (self.task)(errand).priority(i64::MAX)
    }
}

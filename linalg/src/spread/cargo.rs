//! The tasks by which a piece of data leaves a rank, and comes to one.

use std::sync::mpsc::Receiver;

use tilework_dense::Matrix;
use tilework_runtime::device::Movable;
use tilework_runtime::{Data, Task};

use super::Parcel;
use crate::Element;
use crate::tiles::{Entries, SwapList, Tile};

/// Data that takes memory on a rank only while it is there.
pub(crate) trait Travels: Movable {
    fn arrive(&mut self) {}
    fn leave(&mut self) {}
}

impl Travels for SwapList {}

impl<T: Element> Travels for Tile<'_, T> {
    fn arrive(&mut self) {
        if let Entries::Blank { shape: [rows, cols], .. } = self.entries {
            self.entries = Entries::Owned(Matrix::zeros(rows, cols));
        }
    }

    fn leave(&mut self) {
        self.entries = Entries::Blank { shape: self.shape(), is_workspace: true };
    }
}

pub(super) enum Errand {
    Pack(Box<dyn FnOnce(Parcel) + Send>),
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
            Errand::Pack(post) => Task::new("send", data.read(), move |value| {
                let mut parcel = vec![0; bytes.div_ceil(size_of::<u64>())];
                value.gather(
                    0..value.lines().count,
                    &mut bytemuck::cast_slice_mut(&mut parcel)[..bytes],
                );
                post(parcel);
            }),
            Errand::Unpack(inbox) => Task::new("receive", data.write(), move |mut value| {
                let (parcel, lines) = (inbox.try_recv().expect("it has arrived"), value.lines());
                value.arrive();
                value.scatter(0..lines.count, &bytemuck::cast_slice(&parcel)[..bytes]);
            }),
            Errand::Create => Task::new("create", data.write(), |mut value| value.arrive()),
            Errand::Free => Task::new("free", data.write(), |mut value| value.leave()),
        };
        Self { bytes, task: Box::new(task) }
    }

    /// It is short, and another rank or the memory waits for it.
    pub(super) fn task(&self, errand: Errand) -> Task<'f> {
        (self.task)(errand).priority(i64::MAX)
    }
}

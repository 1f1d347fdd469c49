//! `eager`: one shared first-in-first-out queue.

use std::collections::VecDeque;

use super::{Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::{Mutex, lock};

#[derive(Default)]
pub(super) struct Eager(Mutex<VecDeque<Ready>>);

impl Policy for Eager {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        lock(&self.0).push_back(task);
        Notify::Any
    }

    fn pop(&self, _: WorkerId, _: &dyn Platform) -> Option<Ready> {
        lock(&self.0).pop_front()
    }
}

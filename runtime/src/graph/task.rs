//! A task: what it is, what it touches, and what it does.

use std::any::Any;
use std::marker::PhantomData;

use tilework_models::platform::Work;
use tilework_models::{DeviceKind, KernelKey, Precision, Shape};

use super::merge::merge;
use super::{Accesses, Body, Brand, Links, Mode};
use crate::TaskError;
use crate::device::{DeviceKernel, Urgency};

/// What policies, timings and traces know of a task.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// The kernel's name.
    pub kernel: &'static str,
    /// Its precision, if it has one.
    pub precision: Option<Precision>,
    /// The sizes that decide its time.
    pub shape: Shape,
    /// Its floating-point operations.
    pub flops: f64,
    /// Higher is more urgent.
    pub priority: i64,
    /// Its place in a grid of tasks, if it has one: see [`Task::home`].
    pub home: Option<[u16; 2]>,
}

impl Description {
    pub(crate) const fn named(kernel: &'static str) -> Self {
        Self { kernel, precision: None, shape: [0; 3], flops: 0.0, priority: 0, home: None }
    }

    pub(crate) fn work(&self) -> Work<'static> {
        Work {
            kernel: self.kernel,
            precision: self.precision,
            shape: self.shape,
            flops: self.flops,
        }
    }

    pub(crate) fn is_double(&self) -> bool {
        matches!(self.precision, Some(Precision::F64 | Precision::C64))
    }

    pub(crate) fn key(&self, device: DeviceKind) -> KernelKey {
        KernelKey { kernel: self.kernel, precision: self.precision, shape: self.shape, device }
    }
}

/// A unit of work for [`Flow::submit`](crate::Flow::submit).
///
/// The body is handed one value for each access, in the same arrangement: a
/// [`Ref`](crate::Ref) for a read and a [`Mut`](crate::Mut) for a write. It can neither write
/// what it only reads,
///
/// ```compile_fail,E0594
/// # use tilework_runtime::{Runtime, Task};
/// Runtime::new(1).flow(|flow| {
///     let x = flow.own(1);
///     flow.submit(Task::new("cheat", x.read(), |mut x| *x = 2));
/// });
/// ```
///
/// nor keep anything past its end:
///
/// ```compile_fail,E0521
/// # use tilework_runtime::{Runtime, Task};
/// let mut kept = None;
/// Runtime::new(1).flow(|flow| {
///     let x = flow.own(1);
///     flow.submit(Task::new("cheat", x.write(), |x| kept = Some(x)));
/// });
/// ```
#[must_use = "a task does nothing until it is submitted"]
pub struct Task<'flow> {
    pub(crate) description: Description,
    pub(crate) links: Links,
    pub(crate) body: Body,
    pub(crate) on_device: Option<Box<DeviceKernel>>,
    brand: Brand<'flow>,
}

impl<'flow> Task<'flow> {
    /// A task that runs `body` on `accesses`. `kernel` names it in traces, errors and timings.
    #[inline]
    pub fn new<A: Accesses<'flow>>(
        kernel: &'static str,
        accesses: A,
        body: impl for<'task> FnOnce(A::Values<'task>) + Send + 'flow,
    ) -> Self {
        Self::fallible(kernel, accesses, |values| {
            body(values);
            Ok(())
        })
    }

    /// A task whose error cancels the flow and comes back in [`FlowError::Task`](crate::FlowError).
    #[inline]
    pub fn fallible<A: Accesses<'flow>>(
        kernel: &'static str,
        accesses: A,
        body: impl for<'task> FnOnce(A::Values<'task>) -> Result<(), TaskError> + Send + 'flow,
    ) -> Self {
        let mut links = Links::default();
        accesses.link(&mut links);
        let body = Body::new(accesses, body);
        Self {
            description: Description::named(kernel),
            links,
            body,
            on_device: None,
            brand: PhantomData,
        }
    }

    /// One task that runs this one and then the `others`, and is submitted in place of them all.
    ///
    /// It has this one's name and home, the highest priority, and the sums of the operations and of
    /// the first sizes. `TaskGraph` merges tasks that have others between them.
    pub fn merged_with(self, others: impl IntoIterator<Item = Self>) -> Self {
        let mut others = others.into_iter().peekable();
        if others.peek().is_none() {
            return self;
        }
        let (mut description, mut parts) =
            (self.description, vec![(self.description.kernel, self.links, self.body)]);
        for other in others {
            description.shape[0] = description.shape[0].saturating_add(other.description.shape[0]);
            description.flops += other.description.flops;
            description.priority = description.priority.max(other.description.priority);
            parts.push((other.description.kernel, other.links, other.body));
        }
        let (links, body) = merge(parts);
        Self { description, links, body, on_device: None, brand: PhantomData }
    }

    /// What has been said of the task.
    #[inline]
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Among ready tasks, policies that respect priorities take the highest first. The default is 0.
    #[inline]
    pub fn priority(mut self, priority: i64) -> Self {
        self.description.priority = priority;
        self
    }

    /// Under `lws` and `ws`, tasks with the same home are queued on the same worker, whose cache
    /// then holds their data. Homes are dealt out cyclically to a grid of workers, which is at
    /// least as long in the first direction as in the second. The numbers are taken modulo 2¹⁶.
    #[inline]
    pub fn home(mut self, first: usize, second: usize) -> Self {
        self.description.home = Some([first as u16, second as u16]);
        self
    }

    /// The sizes that decide the task's time. Times are remembered by kernel, precision and shape.
    #[inline]
    pub fn shape(mut self, shape: Shape) -> Self {
        self.description.shape = shape;
        self
    }

    /// The type of the numbers that the task works on.
    #[inline]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.description.precision = Some(precision);
        self
    }

    /// The task's floating-point operations, from which its time is estimated until it is measured.
    #[inline]
    pub fn flops(mut self, flops: f64) -> Self {
        self.description.flops = flops;
        self
    }
}

/// Gives a task what a device runs in place of its body.
pub fn with_kernel(mut task: Task<'_>, kernel: impl Any + Send, urgency: Urgency) -> Task<'_> {
    task.on_device = Some(Box::new(DeviceKernel { urgency, kernel }));
    task
}

/// The number of each piece of a task's data, and how the task uses it.
pub fn uses(task: &Task<'_>) -> impl Iterator<Item = (usize, Mode)> + use<> {
    task.links.describe().into_iter()
}

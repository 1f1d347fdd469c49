//! The back end's own kernels, compiled for the processor by way of `shim.c`.

mod operands;

use std::ffi::{CStr, c_void};

use crate::model::{Job, Stamp};

pub const SOURCE: &str = include_str!("../../../../kernels-gpu/src/kernels.cu");

/// Arguments are kept in slots of eight bytes, of which a `Column` takes this many.
const COLUMN_SLOTS: usize = 453;

type Twin = unsafe extern "C" fn(u32, u32, *const u64, *const u64);

#[derive(Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    /// How many slots each parameter takes.
    slots: &'static [usize],
    /// Declares the operands, translates their addresses, and counts the entries worked on.
    operands: fn(&mut Job, &mut [u64]) -> usize,
    twin: Twin,
}

macro_rules! kernels {
    ($($name:ident, $twin:ident, $slots:expr;)*) => {
        unsafe extern "C" {
            $(fn $twin(blocks: u32, threads: u32, order: *const u64, arguments: *const u64);)*
        }
        const KERNELS: &[Kernel] = &[$(
            Kernel { name: stringify!($name), slots: &$slots, operands: operands::$name, twin: $twin }
        ),*];
    };
}

kernels! {
    find_not_finite, twin_find_not_finite, [1; 6];
    adopt_pivots, twin_adopt_pivots, [1; 5];
    trace_swaps, twin_trace_swaps, [1; 5];
    move_rows, twin_move_rows, [COLUMN_SLOTS, 1, 1, 1, 1];
    unit_lower, twin_unit_lower, [1; 5];
    list_tiles, twin_list_tiles, [COLUMN_SLOTS, 1, 1];
    find_not_finite_minor, twin_find_not_finite_minor, [1; 7];
    fill_columns, twin_fill_columns, [1; 5];
    add_up, twin_add_up, [1; 8];
    copy_matrix, twin_copy_matrix, [1; 11];
    column_lengths, twin_column_lengths, [1; 10];
}

pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
}

impl Kernel {
    pub fn named(name: &CStr) -> Option<Self> {
        KERNELS.iter().copied().find(|kernel| kernel.name.as_bytes() == name.to_bytes())
    }

    /// # Safety
    ///
    /// `parameters` must hold a pointer to each of the kernel's arguments.
    pub unsafe fn launch(self, mut job: Job, grid: Grid, parameters: *mut *mut c_void) -> Stamp {
        let mut arguments = Vec::new();
        for (i, &slots) in self.slots.iter().enumerate() {
            // SAFETY: the caller promises that argument `i` is there, and it takes `slots` slots.
            let read =
                |slot| unsafe { (*parameters.add(i)).cast::<u64>().add(slot).read_unaligned() };
            arguments.extend((0..slots).map(read));
        }
        // Messages about the operands should name the kernel.
        crate::breach::CALL.set(self.name);
        let entries = (self.operands)(&mut job, &mut arguments);
        let mut random = job.machine.timeline.random.fork();
        job.kernel(self.name, 16.0 * entries as f64, move || {
            let Grid { blocks, threads } = grid;
            let mut order: Vec<_> = (0..u64::from(blocks) * u64::from(threads)).collect();
            random.shuffle(&mut order);
            // SAFETY: `order` lists every thread, and the kernel stays within its operands, which
            // are checked and translated.
            unsafe { (self.twin)(blocks, threads, order.as_ptr(), arguments.as_ptr()) }
        })
    }
}

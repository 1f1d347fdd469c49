//! What the dynamic loader knows.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::{NonNull, with_exposed_provenance};

use libc::dl_phdr_info;
use tilework_dense::fork;

/// That of a function.
pub type Address = NonNull<()>;

const OUR_LIBRARY: &CStr = c"libtilework_lapack.so";

/// The program, or a shared library.
pub struct Object {
    path: CString,
    segments: Vec<Range<usize>>,
    /// Whether it was linked with our shared library.
    pub needs_us: bool,
}

impl Object {
    pub fn is_program(&self) -> bool {
        self.path.is_empty()
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.contains(&address))
    }

    /// A symbol of this library, or of those that it needs.
    pub fn find(&self, name: &CStr) -> Option<Address> {
        // The program's handle would also search what has been loaded since.
        if self.is_program() {
            return None;
        }
        // SAFETY: nothing is loaded, so no code runs, and the handle is closed after its one use.
        unsafe {
            let handle =
                checked(libc::dlopen(self.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
            let found = checked(libc::dlsym(handle.as_ptr().cast(), name.as_ptr()));
            libc::dlclose(handle.as_ptr().cast());
            found
        }
    }
}

/// The first global symbol of this name that comes after us.
pub fn next(name: &CStr) -> Option<Address> {
    // SAFETY: the name ends with a zero.
    checked(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) })
}

/// Clears the error that goes with a null result, which the program would take for its own.
fn checked(result: *mut c_void) -> Option<Address> {
    if result.is_null() {
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
    Address::new(result.cast())
}

/// How often an object has been loaded or unloaded.
pub fn changes() -> u64 {
    let mut count = 0;
    visit_until(&mut |info| {
        count = info.dlpi_adds + info.dlpi_subs;
        true
    });
    count
}

pub fn objects() -> Vec<Object> {
    let mut objects = Vec::new();
    visit_until(&mut |info| {
        // SAFETY: it comes from the loader, which unloads nothing during the visit.
        objects.push(unsafe { describe(info) });
        false
    });
    objects
}

fn visit_until(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: these are the loader's record, and the closure below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*info).into() }
    }
    // A forked child would inherit the lock that this takes. It resets those of `dlopen` and `dlsym`.
    // SAFETY: the closure outlives the call.
    fork::postponed(|| unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) });
}

/// # Safety
/// The object is loaded.
unsafe fn describe(info: &dl_phdr_info) -> Object {
    let base = info.dlpi_addr as usize;
    // SAFETY: the caller's promise.
    let (path, headers) = unsafe {
        let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        (CStr::from_ptr(info.dlpi_name).to_owned(), headers)
    };
    let segments = |kind| {
        headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = base.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        })
    };
    // SAFETY: the caller's promise.
    let needs_us = segments(libc::PT_DYNAMIC).any(|section| unsafe { names_us(section, base) });
    Object { path, segments: segments(libc::PT_LOAD).collect(), needs_us }
}

/// # Safety
/// It is the dynamic section of the object that is loaded at `base`.
unsafe fn names_us(section: Range<usize>, base: usize) -> bool {
    const DT_NULL: usize = 0;
    const DT_NEEDED: usize = 1;
    const DT_STRTAB: usize = 5;
    let first = with_exposed_provenance::<[usize; 2]>(section.start);
    // SAFETY: the section is a list of tags and values.
    let entries =
        unsafe { std::slice::from_raw_parts(first, section.len() / size_of::<[usize; 2]>()) };
    let values = |tag| {
        let entries = entries.iter().take_while(|entry| entry[0] != DT_NULL);
        entries.filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    };
    values(DT_STRTAB).any(|strings| {
        // The loader adds the base only where the section is writable.
        let strings = if strings < base { base + strings } else { strings };
        let name = |offset| with_exposed_provenance::<c_char>(strings + offset);
        // SAFETY: each is the offset of a name in the table of strings.
        values(DT_NEEDED).any(|offset| unsafe { CStr::from_ptr(name(offset)) } == OUR_LIBRARY)
    })
}

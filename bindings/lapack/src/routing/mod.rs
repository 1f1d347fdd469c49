//! Whose call it is.
//!
//! Some LAPACKs have 64-bit integers under the same names as ours, and the arguments do not tell
//! which a caller has. The LAPACK that it would reach without us does. A call that is meant for
//! such a LAPACK goes to it untouched.

#[macro_use]
mod entry;
mod loader;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use loader::{Address, Object};
use tilework_dense::fork;

/// Every LAPACK has this routine, and we do not.
const VERSION: &CStr = c"ilaver_";

/// That of the LAPACK that was loaded with us. It stays, and every caller would be bound to it.
static GLOBAL_VERSION: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

/// The loader runs this, before the constructors of a program that links us statically.
#[used]
#[unsafe(link_section = ".init_array.00099")]
static NOTE_GLOBAL: extern "C" fn() = {
    extern "C" fn note() {
        loader::next(VERSION).inspect(|version| GLOBAL_VERSION.store(version.as_ptr(), Relaxed));
    }
    note
};

/// One of our exported names.
pub struct Symbol {
    name: &'static CStr,
    /// Whether all its calls are known to be ours.
    is_ours: AtomicBool,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("a symbol's name ends with a zero")
        };
        Self { name, is_ours: AtomicBool::new(false) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Integers {
    Bits32,
    Bits64,
}

/// Where the calls from one place go.
#[derive(Clone, Copy)]
struct Route {
    to: Address,
    /// The count of [`loader::changes`] for which that holds, if it depends on them.
    changes: Option<u64>,
}

/// The function that is to have a call, which returns to `caller`.
pub extern "C" fn destination(symbol: &Symbol, ours: Address, caller: usize) -> Address {
    if symbol.is_ours.load(Relaxed) { ours } else { by_caller(symbol, ours, caller) }
}

#[inline(never)]
fn by_caller(symbol: &Symbol, ours: Address, caller: usize) -> Address {
    thread_local! {
        static ROUTES: RefCell<BTreeMap<(usize, Address), Route>> = const { RefCell::new(BTreeMap::new()) };
    }
    let known = ROUTES.try_with(|routes| routes.borrow().get(&(caller, ours)).copied());
    let is_current = |route: &Route| route.changes.is_none_or(|then| then == loader::changes());
    let route = known.ok().flatten().filter(is_current).unwrap_or_else(|| {
        let route = find_route(symbol, ours, caller);
        _ = ROUTES.try_with(|routes| routes.borrow_mut().insert((caller, ours), route));
        route
    });
    route.to
}

#[cold]
fn find_route(symbol: &Symbol, ours: Address, caller: usize) -> Route {
    let global = Address::new(GLOBAL_VERSION.load(Relaxed)).map(probe);
    if global == Some(Integers::Bits32) {
        symbol.is_ours.store(true, Relaxed);
        return Route { to: ours, changes: None };
    }
    let (changes, objects) = (loader::changes(), loader::objects());
    let caller = objects.iter().find(|object| object.holds(caller));
    let contains_us = caller.is_some_and(|caller| caller.holds(ours.addr().get()));
    let linked =
        global.or_else(|| integers_of(caller?)).or(contains_us.then_some(Integers::Bits32));
    // No other code can take the place of these callers.
    let stays = contains_us || caller.is_some_and(Object::is_program);
    if stays && linked == Some(Integers::Bits32) {
        return Route { to: ours, changes: None };
    }
    // A call from an object that has no LAPACK has come through a pointer or a jump.
    let integers = linked.or_else(|| loader::next(VERSION).map(probe));
    let to = match integers.or_else(|| integers_of_all(symbol.name, &objects)) {
        Some(Integers::Bits64) => theirs(symbol.name, ours, caller, &objects),
        _ => ours,
    };
    Route { to, changes: Some(changes) }
}

/// The routine of this name that has 64-bit integers and is nearest to the caller.
fn theirs(name: &CStr, ours: Address, caller: Option<&Object>, objects: &[Object]) -> Address {
    let nearest = [caller.and_then(|caller| caller.find(name)), loader::next(name)];
    let others = objects.iter().filter_map(|object| object.find(name));
    let found = nearest.into_iter().flatten().chain(others).find(|found| {
        let owner = objects.iter().find(|object| object.holds(found.addr().get()));
        let owner = owner.filter(|owner| !owner.holds(ours.addr().get()));
        owner.and_then(integers_of) == Some(Integers::Bits64)
    });
    found.unwrap_or_else(|| stop(name, "the LAPACK here has 64-bit integers, and lacks it"))
}

/// Those of every LAPACK in the process, if there is one.
fn integers_of_all(name: &CStr, objects: &[Object]) -> Option<Integers> {
    let mut all = objects.iter().filter_map(integers_of);
    let first = all.next()?;
    if all.any(|other| other != first) {
        stop(name, "its caller may have 32-bit or 64-bit integers, since both are in use here");
    }
    Some(first)
}

/// Those of the LAPACK that an object was linked with, which may be only us.
fn integers_of(object: &Object) -> Option<Integers> {
    object.find(VERSION).map(probe).or(object.needs_us.then_some(Integers::Bits32))
}

/// Sees how many bytes of its major version number a LAPACK writes.
fn probe(version: Address) -> Integers {
    type Ilaver = unsafe extern "C" fn(&mut i64, &mut i64, &mut i64);
    let [mut major, mut minor, mut patch] = [-1; 3];
    // SAFETY: it is LAPACK's `ilaver`, which writes three integers of either size.
    unsafe { std::mem::transmute::<Address, Ilaver>(version)(&mut major, &mut minor, &mut patch) };
    if u32::try_from(major).is_ok() { Integers::Bits64 } else { Integers::Bits32 }
}

/// There is no way to write `info` without knowing its size, nor a right answer to give.
fn stop(name: &CStr, cause: &str) -> ! {
    fork::print_line(format_args!(
        "tilework: cannot serve {}: {cause}\nhelp: run this program without libtilework_lapack",
        name.to_string_lossy()
    ));
    std::process::abort()
}

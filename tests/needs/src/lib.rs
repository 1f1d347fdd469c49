//! A test that returns early shows as passed. One with [`macro@needs`] shows as ignored.

#[cfg(test)]
mod machine;

use proc_macro::TokenStream;

/// What `machine::unmet` gave the build script.
const UNMET: &str = include_str!(concat!(env!("OUT_DIR"), "/unmet"));

/// Ignores a test on a machine that lacks `shared`, `avx2`, `no_cuda` or `address_space`.
#[proc_macro_attribute]
pub fn needs(need: TokenStream, test: TokenStream) -> TokenStream {
    let name = format!("{need} ");
    let reason = UNMET.lines().find_map(|line| line.strip_prefix(&name));
    let ignore = reason.map(|reason| format!("#[ignore = {reason:?}]")).unwrap_or_default();
    ignore.parse::<TokenStream>().unwrap().into_iter().chain(test).collect()
}

/// Cargo goes by dates, and misses an old folder that is moved into place.
#[test]
fn the_build_knows_what_this_machine_has() {
    assert_eq!(UNMET, machine::unmet(), "help: touch tests/needs/build.rs");
}

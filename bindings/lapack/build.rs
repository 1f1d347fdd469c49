//! Names the shared library, and keeps it loaded: its threads outlive a `dlclose`. Turns on
//! `routing` for the loader and the processors that it is written for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(routing)");
    let target = |part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") == "linux" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtilework_lapack.so,-z,nodelete");
        if target("ENV") == "gnu" && matches!(&*target("ARCH"), "x86_64" | "aarch64") {
            println!("cargo::rustc-cfg=routing");
        }
    }
}

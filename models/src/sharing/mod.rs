//! How processes share a file that they write, which differs between systems.
//!
//! On Unix a lock binds only those who ask for it, and an open file can be renamed over. So a writer
//! locks the file itself, and its draft. On Windows a lock would keep readers out, and an open file
//! is in a rename's way. So there a file is held by having it open, and a writer holds one beside
//! the file that it replaces. Either way, what a killed process held is free.

#[cfg(not(windows))]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(windows))]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

//! What must hold of each file reader, whatever the file. `FUZZ_TARGET` names the reader, and
//! `FUZZ_FOLDER` a place for its files.

#![no_main]

mod json;
mod matrix;
mod platform;
mod tuning;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<String> = LazyLock::new(|| setting("FUZZ_TARGET"));

fuzz_target!(|content: &[u8]| match TARGET.as_str() {
    "market" => matrix::check("a.mtx", content),
    "npy" => matrix::check("a.npy", content),
    "table" => matrix::check("a.csv", content),
    "tuning" => tuning::check(content),
    "platform" => platform::check(content),
    other => panic!("there is no target `{other}`"),
});

fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    // Few changes to its bytes leave JSON well formed, so half are made to its tree.
    let is_json = matches!(TARGET.as_str(), "tuning" | "platform") && seed.is_multiple_of(2);
    match is_json.then(|| json::mutated(&buffer[..length], seed)).flatten() {
        Some(text) if text.len() <= most => {
            buffer[..text.len()].copy_from_slice(&text);
            text.len()
        }
        _ => fuzzer_mutate(buffer, length, most),
    }
});

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use tests/fuzz/run"))
}

fn path(name: &str) -> PathBuf {
    Path::new(&setting("FUZZ_FOLDER")).join(name)
}

fn file(name: &str, content: &[u8]) -> PathBuf {
    let path = path(name);
    fs::write(&path, content).unwrap();
    path
}

/// A message goes to a terminal, so no file may put a control character or a flood in it.
#[track_caller]
fn assert_one_line(message: impl Display) {
    let text = message.to_string();
    assert!(!text.contains(char::is_control), "not one printable line: {text:?}");
    assert!((1..1000).contains(&text.chars().count()), "not a short message: {text:?}");
}

//! What the environment asks for.

use std::env;

pub struct Settings {
    pub devices: usize,
    pub memory: u64,
    pub seed: u64,
    pub peers: bool,
    pub driver_version: i32,
    pub toolkit: i32,
    pub architecture: i32,
    pub miscompute: Option<String>,
    pub fail_at: u64,
    pub ignore_wait: u64,
}

impl Settings {
    pub fn read() -> Self {
        Self {
            devices: number("DEVICES", 2, 4) as usize,
            memory: number("MEMORY", 1 << 30, 1 << 48),
            seed: number("SEED", 0, u64::MAX),
            peers: number("PEERS", 1, 1) == 1,
            driver_version: number("DRIVER_VERSION", 13000, i32::MAX as u64) as i32,
            toolkit: number("TOOLKIT", 13, 13) as i32,
            architecture: number("ARCHITECTURE", 90, 200) as i32,
            miscompute: miscompute(),
            fail_at: number("FAIL_AT", 0, u64::MAX),
            ignore_wait: number("IGNORE_WAIT", 0, u64::MAX),
        }
    }
}

/// The routines that can be made to return wrong numbers.
const FALLIBLE: &str = "gemm gemmBatched syrk herk trsm trmm geam dgmm potrf getrf geqrf \
    move_rows add_up copy_matrix column_lengths";

fn miscompute() -> Option<String> {
    let name = env::var("CUDA_STANDIN_MISCOMPUTE").ok().filter(|name| !name.is_empty())?;
    require!(
        FALLIBLE.split(' ').any(|known| known == name),
        "CUDA_STANDIN_MISCOMPUTE is {name:?}, and must be one of: {FALLIBLE}"
    );
    Some(name)
}

fn number(name: &str, default: u64, most: u64) -> u64 {
    let Some(text) = env::var_os(format!("CUDA_STANDIN_{name}")) else { return default };
    match text.to_string_lossy().parse() {
        Ok(value) if value <= most => value,
        _ => breach!("CUDA_STANDIN_{name} is {text:?}, not a number from 0 to {most}"),
    }
}

//! What a child process can be denied: room on the disk, and root's leave to write anywhere.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{RLIMIT_CORE, RLIMIT_FSIZE, SIG_DFL, SIG_IGN, SIGXFSZ};

/// What happens to a process that writes past its limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overrun {
    /// It dies in the middle of the write.
    Kills,
    /// The write fails, as on a full disk.
    Fails,
}

/// Lets no file grow beyond `bytes`.
pub fn limited(mut command: Command, bytes: usize, overrun: Overrun) -> Command {
    let restrain = move || {
        for (resource, most) in [(RLIMIT_FSIZE, bytes as libc::rlim_t), (RLIMIT_CORE, 0)] {
            // SAFETY: the limit outlives the call.
            if unsafe {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most })
            } != 0
            {
                return Err(io::Error::last_os_error());
            }
        }
        // SAFETY: neither disposition is a handler.
        unsafe { libc::signal(SIGXFSZ, if overrun == Overrun::Kills { SIG_DFL } else { SIG_IGN }) };
        Ok(())
    };
    // SAFETY: it only makes system calls, which a forked child may.
    unsafe { command.pre_exec(restrain) };
    command
}

/// Makes permissions bind root too. It stays the same user, and so can still reach the program.
pub fn unprivileged(mut command: Command) -> Command {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let restrain = || {
        // SAFETY: the call takes no pointer. It fails for other users, who have nothing to drop.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) };
        Ok(())
    };
    // SAFETY: it only makes a system call, which a forked child may.
    unsafe { command.pre_exec(restrain) };
    command
}

//! Each contender's process. It is stopped between its turns, so that none of its threads can spin
//! while another is timed.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use libloading::Library;
use serde::{Deserialize, Serialize};
use tilework::{Precision, c32, c64};

use crate::Result;
use crate::call::{Lapack, Prepared, Trial};
use crate::cells::Cell;
use crate::support::peers::{Environment, FAER_THREADS, Peer, Vendor};

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Makes the cell's arrays and factors.
    Prepare(Cell),
    /// The answer is a call's seconds.
    Time(Duration),
    Check,
}

type Answer = std::result::Result<f64, String>;

pub struct Contender {
    /// Nothing, for ours.
    pub peer: Option<Peer>,
    child: Child,
    requests: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Contender {
    pub fn ours(drop_in: &Path, environment: &Environment) -> Result<Self> {
        Self::start((drop_in, None), environment, None)
    }

    pub fn peer(peer: Peer) -> Result<Self> {
        Self::start((&peer.path, Some(peer.vendor.prefix())), &peer.environment, Some(peer.clone()))
    }

    pub fn is_faer(&self) -> bool {
        self.peer.as_ref().is_some_and(|peer| peer.vendor == Vendor::Faer)
    }

    fn start(
        library: (&Path, Option<&str>),
        environment: &Environment,
        peer: Option<Peer>,
    ) -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["--bench", "--serve", &serde_json::to_string(&library)?])
            .envs(environment.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (requests, answers) =
            child.stdin.take().zip(child.stdout.take()).ok_or("it has no pipes")?;
        Ok(Self { peer, child, requests, answers: BufReader::new(answers).lines() })
    }

    pub fn ask(&mut self, request: &Request) -> Result<f64> {
        self.signal(libc::SIGCONT);
        writeln!(self.requests, "{}", serde_json::to_string(request)?)?;
        let answer =
            self.answers.next().transpose()?.map(|line| serde_json::from_str::<Answer>(&line));
        self.signal(libc::SIGSTOP);
        let name = self.peer.as_ref().map_or("tilework".into(), Peer::to_string);
        let answer = answer.transpose()?.unwrap_or(Err("its process has ended".into()));
        Ok(answer.map_err(|cause| format!("{name}: {cause}"))?)
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the number is that of our own child, which has not been waited for.
        unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// What such a process does.
pub fn serve(library: &str) -> Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: it only sets what happens to this process, which could not end itself while stopped.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
    let (path, prefix): (String, Option<String>) = serde_json::from_str(library)?;
    // faer is part of this program.
    // SAFETY: the file is our drop-in or an installed peer, whose initialisers are trusted.
    let library = (!path.is_empty()).then(|| unsafe { Library::new(path) }).transpose()?;
    let (is_ours, prefix) = (prefix.is_none(), prefix.unwrap_or_default());
    let lapack = Box::leak(Box::new(library.map(|library| Lapack { library, is_ours, prefix })));
    let mut trial: Option<Box<dyn Prepared>> = None;
    for line in std::io::stdin().lines() {
        let answer = match (serde_json::from_str(&line?)?, &mut trial) {
            (Request::Prepare(cell), _) => {
                trial = None;
                prepare(lapack.as_ref(), &cell).map(|made| trial = Some(made)).map(|()| 0.0)
            }
            (Request::Time(burst), Some(trial)) => trial.time(burst),
            (Request::Check, Some(trial)) => trial.check().map(|()| 0.0),
            (_, None) => Err("no cell is prepared".into()),
        };
        println!(
            "{}",
            serde_json::to_string::<Answer>(&answer.map_err(|error| error.to_string()))?
        );
    }
    Ok(())
}

fn prepare(lapack: Option<&Lapack>, cell: &Cell) -> Result<Box<dyn Prepared>> {
    let Some(lapack) = lapack else {
        return Ok(Box::new(crate::faer::Trial::new(cell, std::env::var(FAER_THREADS)?.parse()?)));
    };
    Ok(match cell.precision {
        Precision::F32 => Box::new(Trial::<f32>::new(lapack, cell)?),
        Precision::F64 => Box::new(Trial::<f64>::new(lapack, cell)?),
        Precision::C32 => Box::new(Trial::<c32>::new(lapack, cell)?),
        Precision::C64 => Box::new(Trial::<c64>::new(lapack, cell)?),
        other => return Err(format!("LAPACK has no precision {other}").into()),
    })
}

//! Starts a command under a small process that outlives it and cleans up after it.
//!
//! The supervisor is a fork of Savant, so nothing has to be installed and any program can embed
//! the sandbox. Code that runs after the fork makes system calls only: it must not allocate or lock.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use savant_common::Environment;

use crate::Job;

/// Time between SIGTERM and SIGKILL, in which git can remove its locks.
const GRACE: Duration = Duration::from_millis(500);

type Hook = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

pub(crate) struct Launch {
    pub command: Command,
    /// Runs in the supervisor, before it forks.
    pub in_supervisor: Hook,
    /// Runs in the supervisor's child, before that becomes the shell.
    pub in_child: Hook,
}

pub(crate) struct Launched<C> {
    pub child: C,
    /// Standard output and standard error, in the order written.
    pub output: PipeReader,
    pub lifeline: PipeWriter,
}

impl Launch {
    pub fn new(shell: &Path, job: Job, environment: &Environment) -> Self {
        let mut command = Command::new(shell);
        command.current_dir(job.folder).env_clear().envs(environment).env("PWD", job.folder);
        let is_bash = shell.ends_with("bash");
        command.args(is_bash.then_some("--norc"));
        if job.is_check {
            command.env("CI", "true").arg("-e").args(["-o", "pipefail"].iter().filter(|_| is_bash));
        }
        command.args(["-c", "--", job.line]).stdin(Stdio::null());
        Self { command, in_supervisor: Box::new(|| Ok(())), in_child: Box::new(|| Ok(())) }
    }

    pub fn spawn<C>(self, spawn: impl FnOnce(Command) -> io::Result<C>) -> io::Result<Launched<C>> {
        let Self { mut command, mut in_supervisor, mut in_child } = self;
        let (output, writer) = io::pipe()?;
        let (watched, lifeline) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let supervise_and_return_in_child = move || {
            // Without a controlling terminal, nothing can prompt on or draw over the user's.
            process::setsid()?;
            #[cfg(target_os = "linux")]
            process::set_child_subreaper(Some(process::getpid()))?;
            reset_signals();
            in_supervisor()?;
            match fork()? {
                Some(child) => supervise(child, watched.as_fd()),
                None => {
                    process::setpgid(None, None).map_err(io::Error::from).and_then(|()| in_child())
                }
            }
        };
        // SAFETY: the closure and both hooks only make system calls on data prepared beforehand.
        unsafe { command.pre_exec(supervise_and_return_in_child) };
        match spawn(command) {
            Ok(child) => Ok(Launched { child, output, lifeline }),
            Err(error) => Err(with_step(output, &error)),
        }
    }

    /// Runs it with no runtime, as a probe.
    pub fn run_to_success(self) -> io::Result<()> {
        let mut launched = self.spawn(|mut command| command.spawn())?;
        match launched.child.wait()? {
            status if status.success() => Ok(()),
            status => Err(with_step(launched.output, &io::Error::other(status.to_string()))),
        }
    }
}

/// Only an error's number crosses the fork, so the step that failed is named on standard error.
pub(crate) fn step<T, E: Into<io::Error>>(name: &[&[u8]], result: Result<T, E>) -> io::Result<T> {
    result.map_err(|error| {
        for part in name.iter().chain([&b": ".as_slice()]) {
            let _ = rustix::io::write(rustix::stdio::stderr(), part);
        }
        error.into()
    })
}

pub(crate) fn with_step(output: PipeReader, error: &io::Error) -> io::Error {
    let mut name = String::new();
    let _ = output.take(4_096).read_to_string(&mut name);
    io::Error::new(error.kind(), format!("{name}{error}"))
}

/// `None` in the child.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller is itself a fresh fork with one thread, and stays within system calls.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

pub(crate) fn exit_as(status: Option<WaitStatus>) -> ! {
    let code =
        status.and_then(|s| s.exit_status().or(s.terminating_signal().map(|signal| 128 + signal)));
    // SAFETY: `_exit` runs no handlers, so it is safe after a fork.
    unsafe { libc::_exit(code.unwrap_or(128 + libc::SIGKILL)) }
}

/// Closes what the fork inherited, which would keep other commands' pipes and Savant's locks open.
pub(crate) fn close_all_but(kept: Option<BorrowedFd>) {
    let kept = kept.map_or(-1, |fd| fd.as_raw_fd());
    for (first, last) in [(0, kept - 1), (kept + 1, i32::MAX)] {
        // SAFETY: the caller never returns, so no owner uses or closes these descriptors again.
        unsafe {
            #[cfg(target_os = "linux")]
            if first > last || libc::syscall(libc::SYS_close_range, first, last, 0) == 0 {
                continue;
            }
            (first..=last.min(libc::getdtablesize().min(65_536)))
                .for_each(|fd| _ = libc::close(fd));
        }
    }
}

/// Savant's handlers would otherwise run in the fork, and write to descriptors that are gone.
fn reset_signals() {
    for signal in [libc::SIGCHLD, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: restoring the default action involves no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

fn supervise(child: Pid, lifeline: BorrowedFd) -> ! {
    close_all_but(Some(lifeline));
    // Whichever of the two runs first, the group exists before it is signalled.
    let _ = process::setpgid(Some(child), Some(child));
    let exit = exit_notifier(child);
    let pause =
        Timespec { tv_sec: 0, tv_nsec: if exit.is_some() { 200_000_000 } else { 2_000_000 } };
    let mut deadline = None;
    let status = loop {
        let exit = exit.as_ref().map(|fd| PollFd::new(fd, PollFlags::IN));
        let closed = PollFd::new(&lifeline, PollFlags::IN);
        let watched: &mut [PollFd] = match (exit, deadline) {
            (Some(exit), None) => &mut [closed, exit],
            (None, None) => &mut [closed],
            (Some(exit), Some(_)) => &mut [exit],
            (None, Some(_)) => &mut [],
        };
        let _ = rustix::event::poll(watched, Some(&pause));
        let mut reaped = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok().flatten());
        if let Some((_, status)) = reaped.find(|(pid, _)| *pid == child) {
            break Some(status);
        }
        match deadline {
            None if !watched[0].revents().is_empty() => {
                let _ = process::kill_process_group(child, Signal::TERM);
                deadline = Some(Instant::now() + GRACE);
            }
            Some(deadline) if Instant::now() >= deadline => break None,
            _ => {}
        }
    };
    let _ = process::kill_process_group(child, Signal::KILL);
    // Each death hands its orphans to this process, so the loop reaches every descendant.
    while process::wait(WaitOptions::NOHANG).is_ok() && kill_children() {
        let _ = process::wait(WaitOptions::empty());
    }
    exit_as(status)
}

#[cfg(target_os = "linux")]
fn exit_notifier(child: Pid) -> Option<OwnedFd> {
    process::pidfd_open(child, process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_notifier(_: Pid) -> Option<OwnedFd> {
    None
}

/// Whether there was any. It finds those that left the process group, where Linux lists them.
fn kill_children() -> bool {
    use rustix::fs::{Mode, OFlags};
    let mut list = [0; 4_096];
    let file = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
    let length = file.and_then(|file| rustix::io::read(file, &mut list)).unwrap_or(0);
    // Each number ends in a space; one that does not was cut short and names some other process.
    let numbers = list[..length].split_inclusive(|byte| *byte == b' ');
    let numbers =
        numbers.filter_map(|number| str::from_utf8(number.strip_suffix(b" ")?).ok()?.parse().ok());
    let killed =
        numbers.filter_map(Pid::from_raw).map(|pid| process::kill_process(pid, Signal::KILL));
    killed.filter(Result::is_ok).count() > 0
}

//! The namespaces of a sandbox.
//!
//! The costly ones (user, network, IPC, and a mount table) are made once and kept open. Each
//! command then gets its own processes and its own copy of that table.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountPropagationFlags;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType,
};
use rustix::process::{self, DumpableBehavior, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::helper::Helper;
use super::mounts::Plan;
use crate::supervisor::{close_all_but, exit_as, fork, step};

/// Each one's kind and handle, in the order of joining.
#[derive(Clone)]
pub(super) struct Namespaces(Arc<[(&'static str, File)]>);

impl Namespaces {
    /// New namespaces in which `plan` has been carried out, and the process that did it.
    pub fn new(mut plan: Plan) -> io::Result<(Self, Helper)> {
        let [user, group] = [process::geteuid().as_raw(), process::getegid().as_raw()]
            .map(|id| format!("{id} {id} 1"));
        let helper = Helper::start(move || {
            let lasting = UnshareFlags::NEWNET | UnshareFlags::NEWIPC | UnshareFlags::NEWNS;
            // Root needs no user namespace, and in one could not write files that belong to others.
            if unshare(lasting).is_err() {
                step(&[b"making a user namespace"], unshare(lasting | UnshareFlags::NEWUSER))?;
                write(c"/proc/self/setgroups", "deny")?;
                write(c"/proc/self/uid_map", &user)?;
                write(c"/proc/self/gid_map", &group)?;
            }
            let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
            step(&[b"making mounts private"], rustix::mount::mount_change(c"/", private))?;
            step(&[b"starting loopback"], start_loopback())?;
            plan.apply()
        })?;
        let own_user = fs::read_link(helper.namespace("user")).ok()
            != fs::read_link("/proc/self/ns/user").ok();
        let kinds = ["user", "net", "ipc", "mnt"].into_iter().skip(usize::from(!own_user));
        let handles = kinds.map(|kind| Ok((kind, File::open(helper.namespace(kind))?)));
        Ok((Self(handles.collect::<io::Result<_>>()?), helper))
    }

    /// Runs after a fork.
    fn join(&self, except: &str) -> io::Result<()> {
        let mut handles = self.0.iter().filter(|(kind, _)| *kind != except);
        handles.try_for_each(|(_, handle)| {
            step(
                &[b"joining a namespace"],
                rustix::thread::move_into_link_name_space(handle.as_fd(), None),
            )
        })
    }

    /// Joins them, so that the caller's next child is the first process of a new PID namespace.
    pub fn enter_for_command(&self, shares_network: bool) -> io::Result<()> {
        self.join(if shares_network { "net" } else { "" })?;
        step(&[b"making a PID namespace"], unshare(UnshareFlags::NEWPID))
    }

    /// Carries out `plan` in the lasting mount table.
    pub fn mount(&self, mut plan: Plan) -> io::Result<Helper> {
        let namespaces = self.clone();
        Helper::start(move || namespaces.join("").and_then(|()| plan.apply()))
    }

    /// A socket stays in the network where it was made, so one is made inside and handed out.
    pub fn socket(&self, v6: bool) -> io::Result<OwnedFd> {
        const ROOM: usize = rustix::cmsg_space!(ScmRights(1));
        let ((ours, theirs), namespaces) = (UnixStream::pair()?, self.clone());
        Helper::start(move || {
            namespaces.join("")?;
            let socket = net::socket(
                if v6 { AddressFamily::INET6 } else { AddressFamily::INET },
                SocketType::STREAM,
                None,
            )?;
            let (mut room, sockets) = ([MaybeUninit::uninit(); ROOM], [socket.as_fd()]);
            let mut control = SendAncillaryBuffer::new(&mut room);
            control.push(SendAncillaryMessage::ScmRights(&sockets));
            Ok(net::sendmsg(&theirs, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())
                .map(drop)?)
        })?;
        let mut room = [MaybeUninit::uninit(); ROOM];
        let mut control = RecvAncillaryBuffer::new(&mut room);
        net::recvmsg(
            &ours,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.ok_or(io::Error::other("no socket came out of the sandbox"))
    }
}

/// Sets up the command's view and stays behind as its init. It returns only in a child.
pub(super) fn become_init(view: &mut Plan) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    step(&[b"making a mount namespace"], unshare(UnshareFlags::NEWNS))?;
    view.apply()?;
    // This process is a copy of Savant, keys and all, and the command can see it in /proc.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let Some(shell) = fork()? else { return Ok(()) };
    close_all_but(None);
    let mut ended = std::iter::from_fn(|| process::wait(WaitOptions::empty()).ok().flatten());
    exit_as(ended.find(|(pid, _)| *pid == shell).map(|(_, status)| status))
}

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsafe, and no caller asks for that.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY, Mode::empty());
    step(
        &[path.to_bytes()],
        file.and_then(|file| rustix::io::write(file, text.as_bytes())).map(drop),
    )
}

fn start_loopback() -> io::Result<()> {
    let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    // SAFETY: the socket is new, and the request is plain data that names an interface.
    unsafe {
        let socket =
            OwnedFd::from_raw_fd(checked(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0))?);
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)).map(drop)
    }
}

//! The namespaces of a sandbox.
//!
//! The costly ones (user, network, IPC, and a mount table that holds `/dev` and the throw-away
//! layers) are made once and kept open. Each command then gets its own processes and its own copy
//! of that table, in which everything but the workspace is read-only.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountPropagationFlags;
use rustix::process::{self, DumpableBehavior, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::mounts::{Bind, Plan};
use crate::supervisor::{close_all_but, exit_as, fork, step, with_step};
use crate::{Config, Private, caches};

const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root can change the kernel through these with no capability at all.
const KERNEL_CONTROLS: &[&str] =
    &["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"];

/// Each is a mount that every command copies.
const MAX_HOME_ENTRIES: usize = 300;

pub(super) struct Namespaces {
    /// In the order of entering.
    handles: Vec<File>,
    /// The user's home, if a stand-in covers it.
    home: Option<PathBuf>,
    layered: Vec<PathBuf>,
    /// Where the layer of each of `layered` is mounted.
    layers: Vec<PathBuf>,
}

impl Namespaces {
    pub fn new(config: &Config, private: &Private) -> io::Result<Self> {
        let stage = stage(private);
        fs::create_dir_all(&stage)?;
        let mut plan = Plan::default();
        plan.mount(c"tmpfs", &stage, "mode=0700")?;
        plan_devices(&mut plan, &stage.join("dev"))?;
        let mut wanted: Vec<_> =
            caches::folders(&config.environment).chain(Path::new("/tmp").canonicalize()).collect();
        wanted.retain(|folder| !folder.starts_with(&config.workspace));
        wanted.sort();
        wanted.dedup_by(|inner, outer| inner.starts_with(outer));
        for (index, folder) in wanted.iter().enumerate() {
            plan.try_overlay(folder, &stage.join(index.to_string()))?;
        }

        let home =
            config.environment.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        let is_covered = |home: &Path| {
            wanted.iter().chain([&config.workspace]).any(|above| home.starts_with(above))
        };
        let home = home.filter(|home| home.parent().is_some() && !is_covered(home));
        let home =
            home.filter(|home| plan_home(&mut plan, home, &stage.join("home")).unwrap_or(false));

        let mut holder = hold(plan)?;
        let inside = PathBuf::from(format!("/proc/{}", holder.id()));
        let own_user =
            fs::read_link(inside.join("ns/user")).ok() != fs::read_link("/proc/self/ns/user").ok();
        let names = ["user", "net", "ipc", "mnt"].into_iter().skip(usize::from(!own_user));
        let handles: io::Result<_> =
            names.map(|name| File::open(inside.join("ns").join(name))).collect();
        let layers = (0..).map(|index| stage.join(format!("{index}/merged")));
        let mounted = |layer: &Path| {
            Path::new(&format!("{}/root{}", inside.display(), layer.display())).exists()
        };
        let (layered, layers) =
            wanted.into_iter().zip(layers).filter(|(_, layer)| mounted(layer)).unzip();
        holder.wait()?;
        Ok(Self { handles: handles?, home, layered, layers })
    }

    pub fn layered(&self) -> &[PathBuf] {
        &self.layered
    }

    /// The file system as one command sees it.
    pub fn view(&self, config: &Config, private: &Private) -> io::Result<Plan> {
        let [devices, stand_in] = ["dev", "home"].map(|name| stage(private).join(name));
        let mut binds = vec![(devices.as_path(), Path::new("/dev"), Bind::Tree)];
        binds.extend(self.home.as_deref().map(|home| (stand_in.as_path(), home, Bind::Tree)));
        binds.extend(
            self.layers.iter().zip(&self.layered).map(|(from, to)| (&**from, &**to, Bind::Tree)),
        );
        binds.push((&config.workspace, &config.workspace, Bind::Tree));
        binds.push((&private.root, &private.root, Bind::ReadOnlyTop));
        binds.push((&private.temporary, &private.temporary, Bind::Tree));

        let mut plan = Plan::default();
        let trees = binds.iter().map(|(source, _, bind)| plan.detach(source, *bind));
        let trees = trees.collect::<io::Result<Vec<_>>>()?;
        plan.read_only(Path::new("/"))?;
        for (tree, (_, target, _)) in trees.into_iter().zip(binds) {
            plan.attach(tree, target)?;
        }
        plan.mount(c"proc", Path::new("/proc"), "")?;
        let guarded =
            KERNEL_CONTROLS.iter().map(|path| Path::new(path).exists().then(|| path.into()));
        for path in
            guarded.chain(config.protected.iter().map(|path| path.canonicalize().ok())).flatten()
        {
            plan.bind(&path, &path, Bind::ReadOnlyTree)?;
        }
        Ok(plan)
    }

    /// Joins them, so that the caller's next child is the first process of a new PID namespace.
    pub fn enter(&self) -> io::Result<()> {
        for handle in &self.handles {
            step(
                &[b"joining a namespace"],
                rustix::thread::move_into_link_name_space(handle.as_fd(), None),
            )?;
        }
        step(&[b"making a PID namespace"], unshare(UnshareFlags::NEWPID))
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

fn stage(private: &Private) -> PathBuf {
    private.root.join("stage")
}

/// A `/dev` with no disks in it: a read-only mount does not stop writes to a device.
fn plan_devices(plan: &mut Plan, dev: &Path) -> io::Result<()> {
    plan.folder(dev, 0o755)?;
    for name in DEVICES {
        plan.file(&dev.join(name))?;
        plan.bind(&Path::new("/dev").join(name), &dev.join(name), Bind::ReadOnlyTree)?;
    }
    for (name, to) in DEVICE_LINKS {
        plan.link(&dev.join(name), Path::new(to))?;
    }
    plan.folder(&dev.join("shm"), 0o1777)?;
    plan.folder(&dev.join("pts"), 0o755)?;
    plan.mount(c"devpts", &dev.join("pts"), "newinstance,ptmxmode=0666,mode=0620")
}

/// A stand-in for the home folder, since many tools make a folder of their own there. What exists
/// is read-only, so that a command is told when it cannot change it; what is new is thrown away.
fn plan_home(plan: &mut Plan, home: &Path, stand_in: &Path) -> io::Result<bool> {
    let entries = fs::read_dir(home)?.take(MAX_HOME_ENTRIES + 1).collect::<io::Result<Vec<_>>>()?;
    if entries.len() > MAX_HOME_ENTRIES {
        return Ok(false);
    }
    plan.folder(stand_in, 0o700)?;
    for entry in entries {
        let (target, kind) = (stand_in.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            plan.link(&target, &fs::read_link(entry.path())?)?;
            continue;
        }
        if kind.is_dir() { plan.folder(&target, 0o700) } else { plan.file(&target) }?;
        plan.bind(&entry.path(), &target, Bind::ReadOnlyTree)?;
    }
    Ok(true)
}

/// Starts a process that makes the lasting namespaces and stays until its input closes.
fn hold(mut plan: Plan) -> io::Result<std::process::Child> {
    let [user, group] =
        [process::geteuid().as_raw(), process::getegid().as_raw()].map(|id| format!("{id} {id} 1"));
    let set_up = move || {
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
        plan.apply()?;
        let input = rustix::stdio::stdin();
        close_all_but(Some(input));
        let _ = rustix::io::read(input, &mut [0]);
        exit_as(None)
    };
    let (errors, writer) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.stdin(Stdio::piped()).stderr(writer);
    // SAFETY: the closure only makes system calls on data prepared beforehand.
    let holder = unsafe { command.pre_exec(set_up) }.spawn();
    drop(command);
    holder.map_err(|error| with_step(errors, &error))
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

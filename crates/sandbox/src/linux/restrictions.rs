//! What a command gives up just before it starts: capabilities, system calls and Landlock rights.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::scope::Scope;
use crate::supervisor::step;

/// They reach past the other limits: io_uring opens sockets unseen, and keyrings hold secrets.
const REFUSED_CALLS: &[libc::c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_open_by_handle_at,
];
/// They change a file's mode or owner, which Landlock does not see. 452 is `fchmodat2`.
const METADATA_CALLS: &[libc::c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    452,
];
const WRITABLE_DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/shm"];

pub(super) struct Restrictions {
    landlock: Option<OwnedFd>,
    seccomp: BpfProgram,
}

impl Restrictions {
    /// Mounts limit files and the network is private, which leaves the host's socket files.
    pub fn within_namespaces(scope: &Scope) -> io::Result<Self> {
        let sockets = || -> Result<Option<OwnedFd>, RulesetError> {
            let ruleset = Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?
                .create()?
                // Any ruleset forbids moving files between folders unless it says otherwise.
                .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?;
            let reachable = scope.writable.iter().chain(&scope.access.sockets);
            Ok(ruleset.add_rules(path_beneath_rules(reachable, AccessFs::ResolveUnix))?.into())
        };
        Self::new(sockets().ok().flatten(), true, &[], scope)
    }

    pub fn on_their_own(scope: &Scope) -> io::Result<Self> {
        let writes: BitFlags<AccessFs> = AccessFs::from_write(ABI::V9);
        let ruleset = || -> Result<Option<OwnedFd>, RulesetError> {
            let ruleset = Ruleset::default()
                // Before the third version, any file that the user owns can be truncated.
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::from_write(ABI::V3) | AccessFs::ReadFile)?
                .set_compatibility(CompatLevel::BestEffort)
                .handle_access(writes)?
                .scope(landlock::Scope::from_all(ABI::V6))?
                .create()?
                .add_rules(path_beneath_rules(
                    all_but(Path::new("/"), &scope.hidden),
                    AccessFs::ReadFile,
                ))?
                .add_rules(path_beneath_rules(WRITABLE_DEVICES, writes & !AccessFs::ResolveUnix))?
                .add_rules(path_beneath_rules(&scope.access.sockets, AccessFs::ResolveUnix))?;
            Ok(ruleset
                .add_rules(path_beneath_rules(&scope.writable, writes | AccessFs::ReadFile))?
                .into())
        };
        let landlock = ruleset()
            .ok()
            .flatten()
            .ok_or(io::Error::other("it needs Linux 6.2 with Landlock on"))?;
        let access = scope.access;
        let internet = access.network || access.loopback || !access.ports.is_empty();
        Self::new(
            Some(landlock),
            internet,
            if scope.config.read_only { METADATA_CALLS } else { &[] },
            scope,
        )
    }

    fn new(
        landlock: Option<OwnedFd>,
        internet: bool,
        also_refused: &[libc::c_long],
        scope: &Scope,
    ) -> io::Result<Self> {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let limits_socket_files =
            landlock.is_some() && strict.handle_access(AccessFs::ResolveUnix).is_ok();
        let mut families = if internet {
            vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
        } else {
            Vec::new()
        };
        families.extend(
            (limits_socket_files || !scope.access.sockets.is_empty()).then_some(libc::AF_UNIX),
        );
        Ok(Self { landlock, seccomp: seccomp(&families, also_refused).map_err(io::Error::other)? })
    }

    /// Runs after a fork.
    pub fn apply(&self) -> io::Result<()> {
        rustix::thread::set_no_new_privs(true)?;
        // Root keeps what it needs to work on a checkout that belongs to someone else.
        let files = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN;
        let kept = rustix::thread::capabilities(None)?.permitted & files;
        let sets = CapabilitySets {
            effective: kept,
            permitted: kept,
            inheritable: CapabilitySet::empty(),
        };
        step(&[b"dropping capabilities"], rustix::thread::set_capabilities(None, sets))?;
        if let Some(ruleset) = &self.landlock {
            // SAFETY: the call takes only a descriptor and flags.
            let failed =
                unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }
                    != 0;
            step(
                &[b"applying Landlock"],
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) },
            )?;
        }
        step(
            &[b"applying seccomp"],
            seccompiler::apply_filter(&self.seccomp).map_err(|_| io::Error::last_os_error()),
        )
    }
}

/// Paths that together cover `path`, less what is `hidden`. Landlock can only allow.
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        return vec![path.to_owned()];
    }
    let entries = std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|_| !hidden.iter().any(|secret| secret == path));
    // A rule for a link would be one for its target, which has its own place in the walk.
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .flat_map(|entry| all_but(&entry.path(), hidden))
        .collect()
}

/// A filter that lets a command open sockets only of these families.
fn seccomp(
    families: &[libc::c_int],
    also_refused: &[libc::c_long],
) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument = |index, op, value: libc::c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value as u64)
    };
    let mut refused: BTreeMap<_, _> =
        REFUSED_CALLS.iter().chain(also_refused).map(|call| (*call, Vec::new())).collect();
    let other_family = families.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family));
    let other_family = other_family.collect::<Result<Vec<_>, _>>()?;
    // With no rule, a call is always refused.
    refused.insert(libc::SYS_socket, SeccompRule::new(other_family).into_iter().collect());
    if !families.contains(&libc::AF_UNIX) {
        // One end of a datagram pair can still send to any socket file.
        let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW]
            .map(|kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?]));
        refused.insert(libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?);
    }
    if cfg!(target_arch = "x86_64") {
        // The x32 interface offers the same calls under other numbers.
        refused.extend(refused.clone().into_keys().map(|call| (call | 0x4000_0000, Vec::new())));
    }
    let denial = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?
        .try_into()
}

//! The file system as a command sees it under namespaces.
//!
//! What lasts (`/dev`, a stand-in for the home, and the throw-away layers) is mounted once on a
//! stage. Each command then makes everything read-only and puts those, and its writable folders, on top.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use savant_common::redact::HIDDEN_FILE;

use super::helper::Helper;
use super::mounts::{Bind, Plan};
use super::namespaces::Namespaces;
use crate::scope::Scope;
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

pub(super) struct Stage {
    root: PathBuf,
    /// The user's home, if a stand-in covers it.
    home: Option<PathBuf>,
    layers: Mutex<Vec<Layer>>,
}

struct Layer {
    over: PathBuf,
    /// Its own folder on the stage.
    folder: PathBuf,
    is_cache: bool,
}

impl Stage {
    pub fn new(config: &Config, private: &Private) -> io::Result<(Namespaces, Self)> {
        let root = private.root.join("stage");
        fs::create_dir_all(&root)?;
        fs::create_dir_all(private.root.join("empty"))?;
        fs::write(private.root.join("hidden"), HIDDEN_FILE)?;
        let mut plan = Plan::default();
        plan.mount(c"tmpfs", &root, "mode=0700")?;
        plan_devices(&mut plan, &root.join("dev"))?;

        let own = config.folders.iter().chain([&config.workspace]);
        let is_writable =
            |path: &Path| !config.read_only && own.clone().any(|folder| path.starts_with(folder));
        let caches = caches::folders(&config.environment).map(|folder| (folder, true));
        let others = Path::new("/tmp").canonicalize().into_iter().chain(own.clone().cloned());
        let mut wanted: Vec<_> = caches
            .chain(others.map(|folder| (folder, false)))
            .filter(|(folder, _)| !is_writable(folder))
            .collect();
        wanted.sort();
        wanted.dedup_by(|inner, outer| {
            inner.0.starts_with(&outer.0) && (inner.1 || inner.0 == outer.0)
        });
        let layers = wanted.into_iter().enumerate().map(|(index, (over, is_cache))| Layer {
            over,
            folder: root.join(index.to_string()),
            is_cache,
        });
        let mut layers: Vec<_> = layers.collect();
        layers.iter().try_for_each(|layer| plan.try_overlay(&layer.over, &layer.folder))?;

        let home =
            config.environment.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        let is_covered = |home: &Path| {
            is_writable(home) || layers.iter().any(|layer| home.starts_with(&layer.over))
        };
        let home = home.filter(|home| home.parent().is_some() && !is_covered(home));
        let home =
            home.filter(|home| plan_home(&mut plan, home, &root.join("home")).unwrap_or(false));

        let (namespaces, helper) = Namespaces::new(plan)?;
        layers.retain(|layer| layer.is_mounted(&helper));
        Ok((namespaces, Self { root, home, layers: Mutex::new(layers) }))
    }

    fn layers(&self) -> MutexGuard<'_, Vec<Layer>> {
        self.layers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn layered(&self) -> Vec<PathBuf> {
        self.layers().iter().map(|layer| layer.over.clone()).collect()
    }

    /// Replaces each cache's layer with an empty one.
    pub fn renew_caches(&self, namespaces: &Namespaces) -> io::Result<()> {
        let (mut layers, mut plan) = (self.layers(), Plan::default());
        let fresh =
            layers.iter().enumerate().filter(|(_, layer)| layer.is_cache).map(|(index, layer)| {
                (
                    index,
                    Layer {
                        over: layer.over.clone(),
                        folder: self.root.join(fastrand::u64(..).to_string()),
                        is_cache: true,
                    },
                )
            });
        let fresh: Vec<_> = fresh.collect();
        fresh.iter().try_for_each(|(_, layer)| plan.try_overlay(&layer.over, &layer.folder))?;
        let helper = namespaces.mount(plan)?;
        fresh
            .into_iter()
            .filter(|(_, layer)| layer.is_mounted(&helper))
            .for_each(|(index, layer)| layers[index] = layer);
        Ok(())
    }

    pub fn view(&self, scope: &Scope) -> io::Result<Plan> {
        let Scope { config, private, access, .. } = scope;
        let in_place = |path: &PathBuf, bind| (path.clone(), path.clone(), bind);
        let mut binds = vec![
            (self.root.join("dev"), "/dev".into(), Bind::Tree),
            in_place(&private.root, Bind::ReadOnlyTop),
        ];
        binds.extend(self.home.clone().map(|home| (self.root.join("home"), home, Bind::Tree)));
        binds.push(in_place(&config.workspace, Bind::ReadOnlyTree));
        binds.extend(
            self.layers()
                .iter()
                .map(|layer| (layer.folder.join("merged"), layer.over.clone(), Bind::Tree)),
        );
        binds.extend(
            access
                .sockets
                .iter()
                .filter(|path| path.exists())
                .map(|path| in_place(path, Bind::ReadOnlyTree)),
        );
        binds.extend(scope.writable.iter().map(|path| in_place(path, Bind::Tree)));
        binds.extend(
            scope.stand_in.map(|mount| (mount.to_owned(), config.workspace.clone(), Bind::Tree)),
        );
        // What lies deeper goes on later; of two for one place, the later above wins.
        binds.reverse();
        binds.sort_by(|a, b| a.1.cmp(&b.1));
        binds.dedup_by(|a, b| a.1 == b.1);

        let mut plan = Plan::default();
        let trees = binds
            .iter()
            .map(|(source, _, bind)| plan.detach(source, *bind))
            .collect::<io::Result<Vec<_>>>()?;
        plan.read_only(Path::new("/"))?;
        for (tree, (_, target, _)) in trees.into_iter().zip(&binds) {
            plan.attach(tree, target)?;
        }
        plan.mount(c"proc", Path::new("/proc"), "")?;
        for path in KERNEL_CONTROLS.iter().map(Path::new).filter(|path| path.exists()) {
            plan.bind(path, path, Bind::ReadOnlyTree)?;
        }
        let guarded = config
            .protected
            .iter()
            .chain(&config.own_data)
            .filter_map(|path| path.canonicalize().ok());
        let guarded: Vec<_> = guarded.filter(|path| scope.is_writable(path)).collect();
        // A mount point cannot be renamed, so the folders above a protected path become ones too.
        let above = guarded.iter().flat_map(|path| path.ancestors().skip(1));
        let mut above: Vec<_> = above
            .filter(|folder| folder.parent().is_some_and(|parent| scope.is_writable(parent)))
            .collect();
        above.sort();
        above.dedup();
        above.into_iter().try_for_each(|folder| plan.bind(folder, folder, Bind::Tree))?;
        guarded.iter().try_for_each(|path| plan.bind(path, path, Bind::ReadOnlyTree))?;
        for path in &scope.hidden {
            plan.cover(&private.root.join(if path.is_dir() { "empty" } else { "hidden" }), path)?;
        }
        plan_exclusions(&mut plan, scope)?;
        Ok(plan)
    }
}

/// Has git ignore the hidden files, so that `git add -A` does not stage their stand-ins.
fn plan_exclusions(
    plan: &mut Plan,
    Scope { config, private, hidden, .. }: &Scope,
) -> io::Result<()> {
    let names = hidden.iter().filter_map(|path| path.strip_prefix(&config.workspace).ok());
    let (patterns, own) = (
        names.map(|name| format!("\n/{}", name.display())).collect::<String>(),
        config.workspace.join(".git/info/exclude"),
    );
    // A link here could name a file that no command may read.
    if patterns.is_empty()
        || own.canonicalize().ok().is_none_or(|real| real != own || !real.is_file())
    {
        return Ok(());
    }
    let copy = private.root.join("exclude");
    fs::write(&copy, [fs::read(&own)?, patterns.into_bytes()].concat())?;
    plan.cover(&copy, &own)
}

impl Layer {
    fn is_mounted(&self, helper: &Helper) -> bool {
        helper.way_to(&self.folder.join("merged")).exists()
    }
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

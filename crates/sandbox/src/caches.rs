//! Toolchain caches. Commands read the user's, and what they write goes to a throw-away place: a
//! cache that a command could change would run that command's code in the user's next build.

use std::path::{Path, PathBuf};

use savant_common::Environment;

struct Cache {
    variable: &'static str,
    /// Under the home folder, when the variable is not set.
    default: Option<&'static str>,
    /// Its tool works with an empty one, but not with one that it cannot write.
    can_start_empty: bool,
}

const fn cache(
    variable: &'static str,
    default: Option<&'static str>,
    can_start_empty: bool,
) -> Cache {
    Cache { variable, default, can_start_empty }
}

const CACHES: &[Cache] = &[
    cache("XDG_CACHE_HOME", Some(".cache"), false),
    cache("CARGO_HOME", Some(".cargo"), false),
    cache("CARGO_TARGET_DIR", None, true),
    cache("GOCACHE", Some(".cache/go-build"), true),
    cache("GOPATH", Some("go"), false),
    cache("GOMODCACHE", None, false),
    cache("npm_config_cache", Some(".npm"), true),
    cache("YARN_GLOBAL_FOLDER", Some(".yarn"), false),
    cache("PNPM_HOME", Some(".local/share/pnpm"), false),
    cache("BUN_INSTALL", Some(".bun"), false),
    cache("UV_CACHE_DIR", Some(".cache/uv"), true),
    cache("CCACHE_DIR", Some(".cache/ccache"), true),
    cache("GRADLE_USER_HOME", Some(".gradle"), false),
    cache("MAVEN_USER_HOME", Some(".m2"), false),
    cache("NUGET_PACKAGES", Some(".nuget"), false),
];

impl Cache {
    fn path(&self, environment: &Environment) -> Option<PathBuf> {
        let default = || Some(Path::new(environment.get("HOME")?).join(self.default?));
        environment
            .get(self.variable)
            .map(PathBuf::from)
            .or_else(default)
            .filter(|path| path.is_absolute())
    }
}

/// The caches that exist, as canonical paths.
#[cfg(target_os = "linux")]
pub(crate) fn folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    CACHES.iter().filter_map(|cache| cache.path(environment)?.canonicalize().ok())
}

/// Where package managers keep what they download: a cache's variable, and a folder in that cache.
const DOWNLOADS: &[(&str, &[&str])] = &[
    ("CARGO_HOME", &["registry", "git"]),
    ("GOPATH", &["pkg"]),
    ("GOMODCACHE", &[""]),
    ("npm_config_cache", &["_cacache"]),
    ("PNPM_HOME", &["store"]),
    ("YARN_GLOBAL_FOLDER", &["berry"]),
    ("BUN_INSTALL", &["install"]),
    ("UV_CACHE_DIR", &[""]),
    ("GRADLE_USER_HOME", &["caches", "wrapper"]),
    ("MAVEN_USER_HOME", &["repository"]),
    ("NUGET_PACKAGES", &[""]),
];

/// The download folders of the caches that the user has, made if need be.
pub(crate) fn download_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let folders = DOWNLOADS.iter().filter_map(|(variable, folders)| {
        let cache = CACHES.iter().find(|cache| cache.variable == *variable)?.path(environment)?;
        cache.is_dir().then(|| folders.iter().map(move |folder| cache.join(folder)))
    });
    folders.flatten().filter_map(|folder| {
        std::fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).ok()
    })
}

/// Moves into `temporary` each cache that must be writable and has no layer over it.
pub(crate) fn redirect(environment: &mut Environment, temporary: &Path, layered: &[PathBuf]) {
    for cache in CACHES.iter().filter(|cache| cache.can_start_empty) {
        let Some(path) = cache.path(environment) else { continue };
        let existing = path.ancestors().find_map(|folder| folder.canonicalize().ok());
        if !existing.is_some_and(|real| layered.iter().any(|layer| real.starts_with(layer))) {
            let private = temporary.join(".caches").join(cache.variable);
            environment.insert(cache.variable.into(), private.display().to_string());
        }
    }
}

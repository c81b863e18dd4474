//! Finds Savant's own folder and the project's.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use savant_common::Environment;
use savant_common::settings::PROJECT_FILE;

use crate::Error;

/// `SAVANT_HOME`, or the platform's data folder. It is made if need be, for the user alone.
pub(crate) fn home(environment: &Environment) -> Result<PathBuf, Error> {
    let variable =
        |name| environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let default =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let data = || variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(default)));
    let home =
        variable("SAVANT_HOME").or_else(|| Some(data()?.join("savant"))).ok_or(Error::NoHome)?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&home);
    made.and_then(|()| home.canonicalize()).map_err(Error::at(&home))
}

/// The top of the project that the canonical path `folder` is in: the nearest folder with a
/// manifest, within the same repository and below the user's home. Otherwise `folder` itself.
pub(crate) fn project_root<'a>(folder: &'a Path, environment: &Environment) -> &'a Path {
    let user_home = environment.get("HOME").map(Path::new);
    let below_home = || folder.ancestors().take_while(|above| Some(*above) != user_home);
    let depth = below_home().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut projects =
        folder.ancestors().take(depth + 1).filter(|above| savant_audit::holds_manifest(above));
    let nearest = projects.next().unwrap_or(folder);
    // A member of a Cargo workspace builds into the workspace's folder.
    let is_workspace = |above: &Path| {
        fs::read_to_string(above.join("Cargo.toml")).ok().map(|text| text.contains("[workspace"))
    };
    match is_workspace(nearest) {
        Some(false) if !nearest.join(PROJECT_FILE).exists() => {
            projects.find(|above| is_workspace(above) == Some(true)).unwrap_or(nearest)
        }
        _ => nearest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_is_the_nearest_project_in_the_repository() {
        let scratch = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("Makefile", ""),
            ("loose/notes", ""),
            ("repo/.git/HEAD", ""),
            ("repo/Cargo.toml", "[workspace]"),
            ("repo/member/Cargo.toml", "[package]"),
            ("repo/web/package.json", "{}"),
            ("repo/web/src/a.js", ""),
        ] {
            let path = scratch.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        for (start, root) in
            [("loose", "loose"), ("repo/member", "repo"), ("repo/web/src", "repo/web")]
        {
            assert_eq!(
                project_root(&scratch.path().join(start), &Environment::new()),
                scratch.path().join(root)
            );
        }
    }
}

//! The environment of a command: the user's own, less secrets and anything that waits for a person.

use std::path::{Path, PathBuf};

use savant_common::Environment;
use savant_common::redact::{Redactor, is_secret_name};

use crate::Config;

/// The variable by which a program can tell that it is one of Savant's commands.
pub const MARK: &str = "SAVANT_COMMAND";

const UNATTENDED: &[(&str, &str)] = &[
    (MARK, "1"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    // Python trusts a cached module whose source has the same size and second, as after a quick fix.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("npm_config_update_notifier", "false"),
];

pub(crate) fn for_commands(config: &Config, temporary: &Path) -> Environment {
    let mut environment = without_secrets(config.environment.clone(), &config.secret_variables);
    environment
        .extend(UNATTENDED.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    environment.insert("TMPDIR".into(), temporary.display().to_string());
    environment
}

/// Less the variables `named`, and any that looks secret or is Savant's own.
pub fn without_secrets(mut environment: Environment, named: &[String]) -> Environment {
    let keys: Vec<String> = named.iter().filter_map(|name| environment.remove(name)).collect();
    environment.retain(|name, value| {
        let copies_a_key = keys.iter().any(|key| key.len() >= 12 && value.contains(key));
        !(copies_a_key
            || is_secret(name, value)
            || name.starts_with("SAVANT_")
            || name.ends_with("_ASKPASS"))
    });
    environment
}

fn is_secret(name: &str, value: &str) -> bool {
    // Git refuses to start if one of these is missing, and they hold names of settings.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let in_address = authority.is_some_and(|authority| authority.contains('@'));
    is_secret_name(name)
        || in_address
        || value.starts_with("-----BEGIN")
        || Redactor::default().redact(value) != value
}

/// The way out for a command that may use the network, which can hold a login.
pub(crate) fn proxies(config: &Config) -> impl Iterator<Item = (&String, &String)> {
    config.environment.iter().filter(|(name, _)| name.to_lowercase().ends_with("_proxy"))
}

/// Models write for bash, whatever the user's own shell is.
pub(crate) fn shell(environment: &Environment) -> PathBuf {
    let path = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
    let folders = path.filter(|folder| folder.is_absolute()).chain(["/bin".into()]);
    folders
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_file())
        .unwrap_or("/bin/sh".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_shape() {
        for name in
            ["OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "SSH_AUTH_SOCK", "npm_config__authToken"]
        {
            assert!(is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("DATABASE_URL", "postgres://me:pw@db/app"));
        assert!(is_secret("MINE", "sk-0123456789abcdefghijklm"));
        for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "RUSTFLAGS"] {
            assert!(!is_secret(name, "https://example.org/@scope"), "{name}");
        }
    }
}

//! Saved keys, by profile and provider: in the system's keyring, or else in a private file.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use savant_common::Environment;
use savant_common::settings::Settings;
use savant_llm_providers::key_variables_of;
use serde::Deserialize;
use toml_edit::Value;

use crate::{Error, SavantClient, settings};

pub(crate) const FILE: &str = "credentials.toml";
const DEFAULT_PROFILE: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Saved {
    version: Option<u32>,
    /// Each profile's providers. One with no `key` is in the keyring.
    profiles: BTreeMap<String, BTreeMap<String, Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    key: Option<String>,
}

/// A saved key, without the key.
#[derive(Debug, Clone, PartialEq)]
pub struct Login {
    pub profile: String,
    pub provider: String,
    pub in_keyring: bool,
}

impl SavantClient {
    /// Saves a provider's key, in the keyring if that is wanted and there is one.
    pub fn login(
        &self,
        provider: &str,
        profile: Option<&str>,
        key: &str,
        use_keyring: bool,
    ) -> Result<Login, Error> {
        let (login, key) = (self.login_for(provider, profile)?, key.trim());
        if key.is_empty()
            || !key.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte))
        {
            return Err(Error::NotAKey);
        }
        let in_keyring = use_keyring && self.keyring(Operation::Store(key), &login).is_some();
        let entry = toml_edit::InlineTable::from_iter((!in_keyring).then_some(("key", key)));
        self.save(&login, Some(entry.into()))?;
        Ok(Login { in_keyring, ..login })
    }

    /// Says whether there was such a key.
    pub fn logout(&self, provider: &str, profile: Option<&str>) -> Result<bool, Error> {
        let wanted = self.login_for(provider, profile)?;
        let found = self
            .logins()?
            .into_iter()
            .find(|login| (&login.profile, &login.provider) == (&wanted.profile, &wanted.provider));
        if let Some(login) = &found {
            if login.in_keyring {
                self.keyring(Operation::Clear, login)
                    .ok_or(Error::Keyring(login.provider.clone()))?;
            }
            self.save(login, None)?;
        }
        Ok(found.is_some())
    }

    pub fn logins(&self) -> Result<Vec<Login>, Error> {
        Ok(self.saved()?.map(|(login, _)| login).collect())
    }

    /// The environment, with the saved keys of the wanted providers. Those of a profile that was
    /// named outrank the variables, and the default profile's only fill in.
    pub(crate) fn with_saved_keys(
        &self,
        profile: Option<&str>,
        settings: &Settings,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Environment, Error> {
        let named = profile.or(settings.profile.as_deref());
        let saved: Vec<_> = self
            .saved()?
            .filter(|(login, _)| login.profile == named.unwrap_or(DEFAULT_PROFILE))
            .collect();
        if let Some(name) = named.filter(|name| saved.is_empty() && *name != DEFAULT_PROFILE) {
            return Err(Error::UnknownProfile(name.to_owned()));
        }
        let mut environment = self.environment.clone();
        for (login, key) in saved.into_iter().filter(|(login, _)| is_wanted(&login.provider)) {
            let variables = key_variables_of(&login.provider, settings);
            let is_set = variables
                .iter()
                .any(|name| environment.get(name).is_some_and(|key| !key.is_empty()));
            if let Some(variable) = variables.first().filter(|_| named.is_some() || !is_set) {
                let key = key
                    .or_else(|| self.keyring(Operation::Read, &login))
                    .ok_or(Error::Keyring(login.provider))?;
                environment.insert(variable.clone(), key);
            }
        }
        Ok(environment)
    }

    fn login_for(&self, provider: &str, profile: Option<&str>) -> Result<Login, Error> {
        let (settings, provider) = (settings::user(&self.home)?, provider.to_lowercase());
        let profile = profile.or(settings.profile.as_deref()).unwrap_or(DEFAULT_PROFILE).to_owned();
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !is_plain(&profile) {
            return Err(Error::ProfileName(profile));
        }
        if !is_plain(&provider) || key_variables_of(&provider, &settings).is_empty() {
            return Err(Error::TakesNoKey(provider));
        }
        Ok(Login { profile, provider, in_keyring: false })
    }

    pub(crate) fn saved(&self) -> Result<impl Iterator<Item = (Login, Option<String>)>, Error> {
        let path = self.home.join(FILE);
        let saved: Saved = settings::read_toml(&path)?;
        settings::check_version(saved.version, &path)?;
        Ok(saved.profiles.into_iter().flat_map(|(profile, providers)| {
            providers.into_iter().map(move |(provider, Entry { key })| {
                (Login { profile: profile.clone(), provider, in_keyring: key.is_none() }, key)
            })
        }))
    }

    fn save(&self, login: &Login, entry: Option<Value>) -> Result<(), Error> {
        settings::update::<Saved>(
            &self.home,
            FILE,
            &["profiles", &login.profile, &login.provider],
            |_| entry,
        )
    }

    /// Through the system's own program, so that Savant needs no bus client. The key never appears
    /// among a process's arguments.
    fn keyring(
        &self,
        operation: Operation,
        Login { profile, provider, .. }: &Login,
    ) -> Option<String> {
        let account = format!("{profile}/{provider}");
        let (line, input) = match (operation, cfg!(target_os = "macos")) {
            (Operation::Store(key), false) => (
                format!("secret-tool store --label=Savant service savant account {account}"),
                key.to_owned(),
            ),
            (Operation::Read, false) => {
                (format!("secret-tool lookup service savant account {account}"), String::new())
            }
            (Operation::Clear, false) => {
                (format!("secret-tool clear service savant account {account}"), String::new())
            }
            (Operation::Store(key), true) => (
                "security -i".into(),
                format!("add-generic-password -U -s savant -a {account} -w \"{key}\"\n"),
            ),
            (Operation::Read, true) => {
                (format!("security find-generic-password -s savant -a {account} -w"), String::new())
            }
            (Operation::Clear, true) => {
                (format!("security delete-generic-password -s savant -a {account}"), String::new())
            }
        };
        let mut words = line.split(' ');
        let mut command = Command::new(words.next()?);
        command
            .args(words)
            .env_clear()
            .envs(&self.environment)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        let written = child.stdin.take()?.write_all(input.as_bytes());
        let output = child
            .wait_with_output()
            .ok()
            .filter(|output| output.status.success() && written.is_ok())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    }
}

enum Operation<'a> {
    Store(&'a str),
    Read,
    Clear,
}

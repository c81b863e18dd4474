//! Where a provider is and how to reach it: its preset, with the settings and variables applied.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{NoProxy, Proxy, Url};
use savant_common::Environment;
use savant_common::settings::{Api, ProviderSettings, Settings};

use crate::SetupError;
use crate::presets::{self, Hosting, PRESETS, Preset, same_provider};

const REMOTE_IDLE_SECONDS: u64 = 300;
/// A model on a CPU can spend many minutes on a prompt before its first byte.
const LOOPBACK_IDLE_SECONDS: u64 = 1_800;
const OLLAMA_PORT: u16 = 11_434;

/// Has no `Debug`, since it holds the key.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub provider: String,
    pub preset: &'static Preset,
    pub api: Api,
    pub key: Option<String>,
    /// The variable that holds the key, or would.
    pub key_variable: Option<String>,
    pub idle: Duration,
    pub proxy: Option<Proxy>,
    /// Whether the server or the proxy speaks TLS.
    pub needs_tls: bool,
    base_url: Url,
}

impl Endpoint {
    pub fn new(provider: &str, settings: &Settings, env: &Environment) -> Result<Self, SetupError> {
        let own = settings.providers.iter().find(|(name, _)| same_provider(name, provider));
        let preset = presets::find(provider).or(own.map(|_| &presets::CUSTOM));
        let preset = preset.ok_or_else(|| unknown_provider(provider, settings))?;
        let own = own.map(|(_, own)| own.clone()).unwrap_or_default();

        let base_url = base_url(provider, preset, &own, env)?;
        let (key_variable, key) = key(provider, preset, &own, env)?;
        let loopback = is_loopback(&base_url);
        let idle_seconds = match own.idle_seconds {
            Some(0) => {
                let name = format!("`idle_seconds` of provider `{provider}`");
                return Err(SetupError::Number { name, value: "0".to_owned() });
            }
            Some(seconds) => seconds,
            None => number(env, "SAVANT_IDLE_SECONDS")?.unwrap_or(if loopback {
                LOOPBACK_IDLE_SECONDS
            } else {
                REMOTE_IDLE_SECONDS
            }),
        };
        let proxy = if loopback { None } else { proxy(&base_url, env)? };
        Ok(Self {
            provider: provider.to_owned(),
            preset,
            api: own.api.unwrap_or(preset.api),
            key,
            key_variable,
            idle: Duration::from_secs(idle_seconds),
            needs_tls: base_url.scheme() == "https" || proxy.as_ref().is_some_and(|(_, tls)| *tls),
            proxy: proxy.map(|(proxy, _)| proxy),
            base_url,
        })
    }

    /// Its address has no host, so nothing can be sent to it.
    pub fn nowhere(provider: &str) -> Self {
        Self {
            provider: provider.to_owned(),
            preset: &presets::CUSTOM,
            api: presets::CUSTOM.api,
            key: None,
            key_variable: None,
            idle: Duration::ZERO,
            proxy: None,
            needs_tls: false,
            base_url: Url::parse("nowhere:/").expect("it is a URL"),
        }
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.base_url)
    }

    /// The base URL and then `path`, which may have a query. A version that both have, such as
    /// `/v1`, is not doubled.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(a, b)| (a, Some(b)));
        let base = self.base_url.path().trim_end_matches('/');
        let version = path.match_indices('/').nth(1).map_or("", |(end, _)| &path[..end]);
        let queries: Vec<_> = self.base_url.query().into_iter().chain(query).collect();
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{path}", base.strip_suffix(version).unwrap_or(base)));
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        url
    }

    /// The base URL without the parts that can hold a secret.
    pub fn address(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        origin + self.base_url.path().trim_end_matches('/')
    }
}

/// The value of a variable. A blank one counts as unset.
pub(crate) fn variable<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

pub(crate) fn number(env: &Environment, name: &str) -> Result<Option<u64>, SetupError> {
    let parse = |value: &str| {
        let number = value.parse().ok().filter(|&number| number > 0);
        number.ok_or_else(|| SetupError::Number { name: name.to_owned(), value: value.to_owned() })
    };
    variable(env, name).map(parse).transpose()
}

fn unknown_provider(provider: &str, settings: &Settings) -> SetupError {
    let custom = settings.providers.keys().filter(|name| presets::find(name).is_none());
    let known = PRESETS.iter().map(|preset| preset.name).chain(custom.map(String::as_str));
    let known = known.collect::<Vec<_>>().join(", ");
    SetupError::UnknownProvider { provider: provider.to_owned(), known }
}

fn base_url(
    provider: &str,
    preset: &Preset,
    own: &ProviderSettings,
    env: &Environment,
) -> Result<Url, SetupError> {
    let setting = || format!("`base_url` under [providers.{provider}] in settings.toml");
    let from_env = preset.base_url_variable.and_then(|name| Some((name, variable(env, name)?)));
    let (source, text) = match (&own.base_url, from_env, preset.base_url) {
        (Some(text), ..) => (setting(), text.clone()),
        (_, Some((name, host)), _) if preset.api == Api::Ollama => (name.into(), ollama_url(host)),
        (_, Some((name, text)), _) => (name.into(), text.into()),
        (.., Some(text)) => (setting(), text.into()),
        _ => {
            let source = preset.base_url_variable.map_or_else(setting, str::to_owned);
            return Err(SetupError::MissingAddress {
                provider: provider.to_owned(),
                place: source,
            });
        }
    };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or(SetupError::Address { place: source })
}

/// `OLLAMA_HOST` is also the server's listening address, so it may lack a scheme, host or port.
fn ollama_url(host: &str) -> String {
    let host = host.replacen("0.0.0.0", "127.0.0.1", usize::from(is_wildcard(host)));
    if host.contains("://") {
        return host;
    }
    let (authority, path) = host.split_once('/').unwrap_or((&host, ""));
    match authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
        Some(("", port)) => format!("http://127.0.0.1:{port}/{path}"),
        Some(_) => format!("http://{authority}/{path}"),
        None => format!("http://{authority}:{OLLAMA_PORT}/{path}"),
    }
}

fn is_wildcard(host: &str) -> bool {
    host.trim_start_matches("http://").starts_with("0.0.0.0")
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The name of the key's variable, and its value.
fn key(
    provider: &str,
    preset: &Preset,
    own: &ProviderSettings,
    env: &Environment,
) -> Result<(Option<String>, Option<String>), SetupError> {
    let standard = preset.key_variables;
    let standard = standard.iter().find(|name| variable(env, name).is_some()).or(standard.first());
    let Some(name) = own.api_key_env.as_deref().or(standard.copied()) else {
        return Ok((None, None));
    };
    let required = own.api_key_env.is_some() || matches!(preset.hosting, Hosting::Service { .. });
    match variable(env, name) {
        None if required => {
            Err(SetupError::MissingKey { provider: provider.into(), variable: name.into() })
        }
        Some(key) if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            Err(SetupError::MalformedKey { variable: name.into() })
        }
        key => Ok((Some(name.into()), key.map(str::to_owned))),
    }
}

/// The proxy for `url`, and whether it is reached over TLS.
pub(crate) fn proxy(url: &Url, env: &Environment) -> Result<Option<(Proxy, bool)>, SetupError> {
    let Some((address, exempt)) = savant_common::proxy(env, url.scheme()) else { return Ok(None) };
    let place = format!("{}_PROXY", url.scheme().to_uppercase());
    let proxy = Proxy::all(address).map_err(|_| SetupError::Address { place })?;
    let exempt = NoProxy::from_string(exempt);
    Ok(Some((proxy.no_proxy(exempt), address.starts_with("https:"))))
}

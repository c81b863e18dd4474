//! Finding a model when none is named, and testing one. Both only list models, which is free.

use std::time::Duration;

use futures_util::stream::{FuturesOrdered, StreamExt};
use savant_common::settings::Settings;
use savant_common::{Environment, ModelId};
use serde_json::Value;

use crate::catalog::is_or_snapshots;
use crate::endpoint::{Endpoint, variable};
use crate::error::printable;
use crate::failure::Failure;
use crate::http::{self, Http};
use crate::presets::{COMPATIBLE, Hosting, PRESETS};
use crate::{ErrorKind, Model, ProviderError, SetupError, wire};

/// For a server that may not be there.
const GLANCE_LIMIT: Duration = Duration::from_secs(1);
/// For a server that the user named.
const PROBE_LIMIT: Duration = Duration::from_secs(10);
const NOT_FOR_CHAT: &[&str] = &["embed", "rerank", "whisper", "tts", "bge-", "minilm"];
const MAX_SUGGESTIONS: usize = 8;

/// The default model of the first provider whose key is set, else the first chat model at
/// `SAVANT_BASE_URL` if that is set, else that of a running local server.
pub async fn discover(settings: &Settings, env: &Environment) -> Result<ModelId, SetupError> {
    // A provider that is set up wrongly is an error; one that is not set up is passed over.
    let set_up = |provider| match Endpoint::new(provider, settings, env) {
        Err(SetupError::MissingKey { .. } | SetupError::MissingAddress { .. }) => Ok(None),
        endpoint => endpoint.map(Some),
    };
    for preset in PRESETS {
        let custom = settings.providers.get(preset.name).and_then(|own| own.api_key_env.as_deref());
        let mut names = preset.key_variables.iter().copied().chain(custom);
        if let Hosting::Service { default_model } = preset.hosting
            && names.any(|name| variable(env, name).is_some())
            && set_up(preset.name)?.is_some()
        {
            return Ok(ModelId { provider: preset.name.into(), name: default_model.into() });
        }
    }
    if let Some(endpoint) = set_up(COMPATIBLE)? {
        return first_chat_model(&endpoint, PROBE_LIMIT).await.map_err(|failure| {
            let reason = printable(&failure.message, &endpoint);
            SetupError::NoModelAt { address: endpoint.address(), reason }
        });
    }
    let mut local = Vec::new();
    for preset in PRESETS.iter().filter(|preset| matches!(preset.hosting, Hosting::Local { .. })) {
        local.extend(set_up(preset.name)?);
    }
    let mut glances: FuturesOrdered<_> =
        local.iter().map(|endpoint| first_chat_model(endpoint, GLANCE_LIMIT)).collect();
    while let Some(found) = glances.next().await {
        if let Ok(id) = found {
            return Ok(id);
        }
    }
    Err(SetupError::NoModel)
}

/// Tests that the server answers, that it accepts the key and that it has the model.
pub async fn probe(model: &Model) -> Result<(), ProviderError> {
    let (endpoint, wanted) = (&model.endpoint, model.id.name.as_str());
    let test = async {
        check_key(endpoint).await?;
        let listed = list(endpoint, PROBE_LIMIT).await?;
        if has_model(&listed, model) {
            return Ok(());
        }
        let names: Vec<_> = listed.iter().filter_map(name).take(MAX_SUGGESTIONS).collect();
        let others = if names.is_empty() { "no models".to_owned() } else { names.join(", ") };
        let message = format!("the server answers, but has no `{wanted}`; it lists {others}");
        Err(Failure::fatal(ErrorKind::UnknownModel, message))
    };
    test.await.map_err(|failure| ProviderError::new(endpoint, &failure))
}

fn has_model(listed: &[Value], model: &Model) -> bool {
    let wanted = model.id.name.trim_start_matches("models/");
    // With one model loaded, llama.cpp answers to any name.
    if matches!(listed, [only] if only["owned_by"] == "llamacpp") {
        return true;
    }
    // A router takes options after a colon.
    let routed = wanted.split_once(':').filter(|_| model.endpoint.preset.name == "openrouter");
    listed.iter().filter_map(name).any(|name| {
        is_or_snapshots(name, wanted)
            || name.strip_suffix(":latest") == Some(wanted)
            || routed.is_some_and(|(base, _)| base == name)
    })
}

/// The chat models that `provider` lists, if it answers and accepts the key.
pub async fn models_of(
    provider: &str,
    settings: &Settings,
    env: &Environment,
) -> Result<Vec<ModelId>, SetupError> {
    let endpoint = Endpoint::new(provider, settings, env)?;
    let listing = async {
        check_key(&endpoint).await?;
        chat_models(&endpoint, PROBE_LIMIT).await
    };
    listing.await.map_err(|failure| SetupError::Listing(ProviderError::new(&endpoint, &failure)))
}

async fn check_key(endpoint: &Endpoint) -> Result<(), Failure> {
    match endpoint.preset.quirks.key_check_path {
        Some(path) => get(endpoint, path, PROBE_LIMIT).await.map(drop),
        None => Ok(()),
    }
}

async fn first_chat_model(endpoint: &Endpoint, limit: Duration) -> Result<ModelId, Failure> {
    Ok(chat_models(endpoint, limit).await?.swap_remove(0))
}

/// At least one.
async fn chat_models(endpoint: &Endpoint, limit: Duration) -> Result<Vec<ModelId>, Failure> {
    let listed = list(endpoint, limit).await?;
    let chats = |name: &&str| !NOT_FOR_CHAT.iter().any(|word| name.to_lowercase().contains(word));
    let id = |name: &str| ModelId { provider: endpoint.provider.clone(), name: name.to_owned() };
    let models: Vec<_> = listed.iter().filter_map(name).filter(chats).map(id).collect();
    if models.is_empty() {
        return Err(Failure::fatal(ErrorKind::UnknownModel, "it has no chat model"));
    }
    Ok(models)
}

async fn list(endpoint: &Endpoint, limit: Duration) -> Result<Vec<Value>, Failure> {
    let body = get(endpoint, wire::of(endpoint.api).dialect().models_path, limit).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let listed = [&body["data"], &body["models"], &body].into_iter().find_map(Value::as_array);
    listed.cloned().ok_or_else(|| {
        let message = format!("{} does not answer with a list of models", endpoint.address());
        Failure::fatal(ErrorKind::BadRequest, message).advising("check the provider's base URL")
    })
}

async fn get(endpoint: &Endpoint, path: &str, limit: Duration) -> Result<Vec<u8>, Failure> {
    let fetch = async {
        let response = Http::new(endpoint)?.get(endpoint, path).await?;
        http::read_all(http::chunks(response, limit)).await
    };
    tokio::time::timeout(limit, fetch).await.unwrap_or_else(|_| {
        let (address, seconds) = (endpoint.address(), limit.as_secs());
        Err(Failure::transient(format!("{address} did not answer within {seconds} s")))
    })
}

fn name(entry: &Value) -> Option<&str> {
    // Only Gemini's prefix is no part of the name: another server's may be a folder.
    let gemini = || entry["name"].as_str().map(|name| name.trim_start_matches("models/"));
    entry["id"].as_str().or_else(gemini).filter(|name| !name.is_empty())
}

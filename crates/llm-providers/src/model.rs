//! A model with everything settled that a request needs. Nothing here does I/O.

use std::fmt;

use savant_common::settings::{Api, EditFormat, Settings};
use savant_common::{Environment, ModelId, Usage};

use crate::SetupError;
use crate::catalog::{self, Tariff};
use crate::endpoint::{Endpoint, number};
use crate::presets::{CUSTOM, Hosting, PRESETS, Quirks, same_provider};

/// Ollama's own default can be as small as 4,096, and it cuts longer prompts without a word.
const OLLAMA_CONTEXT_TOKENS: u64 = 32_768;
/// Models up to this size solve more by writing whole files than by calling tools.
const SMALL_MODEL_BILLIONS: f64 = 4.0;
const SMALL_MODEL_TEMPERATURE: f64 = 0.2;

#[derive(Clone)]
pub struct Model {
    pub id: ModelId,
    pub context_tokens: Option<u64>,
    pub edit_format: EditFormat,
    pub(crate) endpoint: Endpoint,
    pub(crate) quirks: Quirks,
    /// The user's limit on a reply.
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) temperature: Option<f64>,
    pub effort: Option<String>,
    pub(crate) known: Option<&'static catalog::Entry>,
    tariff: Option<Tariff>,
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("id", &self.id)
            .field("address", &self.endpoint.address())
            .field("context_tokens", &self.context_tokens)
            .field("edit_format", &self.edit_format)
            .finish_non_exhaustive()
    }
}

/// Settles a model from its provider's preset, the catalog, the settings and the variables.
pub fn resolve(id: &ModelId, settings: &Settings, env: &Environment) -> Result<Model, SetupError> {
    let endpoint = Endpoint::new(&id.provider, settings, env)?;
    let is_this = |key: &ModelId| key.name == id.name && same_provider(&key.provider, &id.provider);
    let own = settings.models.iter().find(|(key, _)| is_this(key));
    let own = own.map(|(_, own)| own.clone()).unwrap_or_default();
    let known = catalog::find(&id.provider, &id.name);

    let context_tokens = (own.context_tokens)
        .or(known.map(|known| known.context_tokens))
        .or(number(env, "SAVANT_CONTEXT_TOKENS")?)
        .or((endpoint.api == Api::Ollama).then_some(OLLAMA_CONTEXT_TOKENS));
    let is_small = stated_billions(&id.name).is_some_and(|size| size <= SMALL_MODEL_BILLIONS);
    let by_size = if is_small { EditFormat::WholeFiles } else { EditFormat::Tools };
    let edit_format = own.edit_format.unwrap_or(by_size);
    let steady = (edit_format == EditFormat::WholeFiles).then_some(SMALL_MODEL_TEMPERATURE);
    // A local Ollama passes its `cloud` models on to a paid service.
    let is_free = matches!(endpoint.preset.hosting, Hosting::Local { .. })
        && endpoint.is_loopback()
        && !id.name.ends_with("cloud");
    // A small model may ramble until its window is full, and a local server sets no limit.
    let brief = context_tokens
        .filter(|_| endpoint.is_loopback() && steady.is_some())
        .map(|window| window / 4);
    let tariff = (own.price.map(Tariff::flat))
        .or(known.and_then(|known| known.tariff))
        .or(is_free.then_some(Tariff::FREE));
    Ok(Model {
        id: id.clone(),
        context_tokens,
        edit_format,
        quirks: endpoint.preset.quirks,
        endpoint,
        max_output_tokens: own.max_output_tokens.or(brief),
        temperature: own.temperature.or(steady),
        effort: own.effort,
        known,
        tariff,
    })
}

/// Every variable that can hold a provider's key, so that commands can be run without them.
pub fn key_variables(settings: &Settings) -> Vec<String> {
    let standard = PRESETS.iter().flat_map(|preset| preset.key_variables).copied();
    let custom = settings.providers.values().filter_map(|own| own.api_key_env.as_deref());
    let mut names: Vec<_> = standard.chain(custom).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

/// The variables from which `provider` takes its key, the preferred one first.
pub fn key_variables_of(provider: &str, settings: &Settings) -> Vec<String> {
    let own = settings
        .providers
        .iter()
        .find(|(name, _)| same_provider(name, provider))
        .and_then(|(_, own)| own.api_key_env.clone());
    let standard =
        crate::presets::find(provider).into_iter().flat_map(|preset| preset.key_variables);
    own.map_or_else(|| standard.map(|name| name.to_string()).collect(), |own| vec![own])
}

impl Model {
    /// A name and no more, for work that makes no request. It needs no key and no address.
    pub fn absent(id: ModelId) -> Self {
        Self {
            context_tokens: None,
            edit_format: EditFormat::Tools,
            endpoint: Endpoint::nowhere(&id.provider),
            quirks: CUSTOM.quirks,
            max_output_tokens: None,
            temperature: None,
            effort: None,
            known: None,
            tariff: None,
            id,
        }
    }

    /// `None` if the price is unknown, or if there is one but the server gave no counts.
    pub(crate) fn cost_usd(&self, usage: Usage) -> Option<f64> {
        let tariff = self.tariff?;
        let one_each = Usage { input_tokens: 1, output_tokens: 1, ..Usage::default() };
        let is_free = tariff.cost_usd(one_each) == 0.0;
        (is_free || usage != Usage::default()).then(|| tariff.cost_usd(usage))
    }

    pub(crate) fn is_known_to_think(&self) -> bool {
        self.known.is_some_and(|known| known.thinks)
    }

    /// Whether it caches only up to a `cache_control` marker.
    pub(crate) fn needs_cache_markers(&self) -> bool {
        match self.endpoint.api {
            Api::Anthropic => true,
            Api::Chat => {
                self.quirks.cache_marker_prefix.is_some_and(|p| self.id.name.starts_with(p))
            }
            _ => false,
        }
    }
}

/// The total number of parameters that a name states, in billions.
fn stated_billions(name: &str) -> Option<f64> {
    let name = name.rsplit('/').next()?.to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let size = |word: &str| {
        let (digits, unit) = word.split_at(word.find(|c: char| c.is_ascii_alphabetic())?);
        let number: f64 = digits.parse().ok()?;
        match unit.split('.').next()? {
            "b" => Some(number),
            // A few `m` are a context length.
            "m" if number >= 50.0 => Some(number / 1e3),
            _ => None,
        }
    };
    words.filter_map(size).reduce(f64::max)
}

//! The providers that need no settings, and the ways in which their servers differ.

use savant_common::settings::Api;

pub(crate) const COMPATIBLE: &str = "openai-compatible";

pub(crate) struct Preset {
    pub name: &'static str,
    pub api: Api,
    pub base_url: Option<&'static str>,
    pub base_url_variable: Option<&'static str>,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
    pub hosting: Hosting,
    pub quirks: Quirks,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hosting {
    /// Needs a key.
    Service {
        default_model: &'static str,
    },
    /// Usually on this machine. `context_setting` says how to enlarge its context.
    Local {
        context_setting: &'static str,
    },
    Unknown,
}

/// How a Chat Completions server departs from the common behaviour.
#[derive(Clone, Copy)]
pub(crate) struct Quirks {
    pub output_limit_field: &'static str,
    /// Takes `stream_options`, without which most servers report no usage.
    pub stream_options: bool,
    pub prompt_cache_key: bool,
    /// Call ids must be nine letters or digits.
    pub short_call_ids: bool,
    /// A user message may only come first or after an assistant message.
    pub alternating_roles: bool,
    /// Every assistant message must have `reasoning_content`.
    pub reasoning_required: bool,
    /// Takes `reasoning: {effort}` in place of `reasoning_effort`.
    pub nested_effort: bool,
    /// `usage.cost` is in US dollars.
    pub reports_cost: bool,
    /// Models whose names start with this are cached only at Anthropic's markers.
    pub cache_marker_prefix: Option<&'static str>,
    /// Where to test a key, if the list of models is public.
    pub key_check_path: Option<&'static str>,
}

const PLAIN: Quirks = Quirks {
    output_limit_field: "max_tokens",
    stream_options: true,
    prompt_cache_key: false,
    short_call_ids: false,
    alternating_roles: false,
    reasoning_required: false,
    nested_effort: false,
    reports_cost: false,
    cache_marker_prefix: None,
    key_check_path: None,
};

/// What a provider that exists only in the settings starts from.
pub(crate) const CUSTOM: Preset = Preset {
    name: "",
    api: Api::Chat,
    base_url: None,
    base_url_variable: None,
    key_variables: &[],
    hosting: Hosting::Unknown,
    quirks: PLAIN,
};

/// In the order in which `discover` prefers them.
pub(crate) const PRESETS: &[Preset] = &[
    Preset {
        name: "anthropic",
        api: Api::Anthropic,
        base_url: Some("https://api.anthropic.com"),
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY"],
        hosting: Hosting::Service { default_model: "claude-sonnet-5-5" },
        quirks: PLAIN,
    },
    Preset {
        name: "openai",
        api: Api::Responses,
        base_url: Some("https://api.openai.com/v1"),
        base_url_variable: Some("OPENAI_BASE_URL"),
        key_variables: &["OPENAI_API_KEY"],
        hosting: Hosting::Service { default_model: "gpt-6.2-sol" },
        quirks: Quirks {
            output_limit_field: "max_completion_tokens",
            prompt_cache_key: true,
            ..PLAIN
        },
    },
    Preset {
        name: "gemini",
        api: Api::Gemini,
        base_url: Some("https://generativelanguage.googleapis.com"),
        base_url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        hosting: Hosting::Service { default_model: "gemini-3.8-flash" },
        quirks: PLAIN,
    },
    Preset {
        name: "openrouter",
        base_url: Some("https://openrouter.ai/api/v1"),
        key_variables: &["OPENROUTER_API_KEY"],
        hosting: Hosting::Service { default_model: "anthropic/claude-sonnet-5.5" },
        quirks: Quirks {
            nested_effort: true,
            reports_cost: true,
            cache_marker_prefix: Some("anthropic/"),
            key_check_path: Some("/key"),
            ..PLAIN
        },
        ..CUSTOM
    },
    Preset {
        name: "groq",
        base_url: Some("https://api.groq.com/openai/v1"),
        key_variables: &["GROQ_API_KEY"],
        hosting: Hosting::Service { default_model: "openai/gpt-oss-120b" },
        ..CUSTOM
    },
    Preset {
        name: "deepseek",
        base_url: Some("https://api.deepseek.com/v1"),
        key_variables: &["DEEPSEEK_API_KEY"],
        hosting: Hosting::Service { default_model: "deepseek-v4-pro" },
        quirks: Quirks { reasoning_required: true, ..PLAIN },
        ..CUSTOM
    },
    Preset {
        name: "xai",
        base_url: Some("https://api.x.ai/v1"),
        key_variables: &["XAI_API_KEY"],
        hosting: Hosting::Service { default_model: "grok-4.7" },
        ..CUSTOM
    },
    Preset {
        name: "mistral",
        base_url: Some("https://api.mistral.ai/v1"),
        key_variables: &["MISTRAL_API_KEY"],
        hosting: Hosting::Service { default_model: "mistral-large-latest" },
        quirks: Quirks {
            stream_options: false,
            short_call_ids: true,
            alternating_roles: true,
            ..PLAIN
        },
        ..CUSTOM
    },
    Preset {
        name: "together",
        base_url: Some("https://api.together.xyz/v1"),
        key_variables: &["TOGETHER_API_KEY"],
        hosting: Hosting::Service { default_model: "zai-org/GLM-5.3" },
        ..CUSTOM
    },
    Preset {
        name: "ollama",
        api: Api::Ollama,
        base_url: Some("http://127.0.0.1:11434"),
        base_url_variable: Some("OLLAMA_HOST"),
        key_variables: &["OLLAMA_API_KEY"],
        hosting: Hosting::Local { context_setting: "OLLAMA_CONTEXT_LENGTH on the server" },
        quirks: PLAIN,
    },
    Preset {
        name: "lmstudio",
        base_url: Some("http://127.0.0.1:1234/v1"),
        hosting: Hosting::Local { context_setting: "the model's Context Length in LM Studio" },
        ..CUSTOM
    },
    Preset {
        name: "llamacpp",
        base_url: Some("http://127.0.0.1:8080/v1"),
        key_variables: &["LLAMA_API_KEY"],
        hosting: Hosting::Local { context_setting: "llama-server's --ctx-size" },
        ..CUSTOM
    },
    Preset {
        name: "vllm",
        base_url: Some("http://127.0.0.1:8000/v1"),
        key_variables: &["VLLM_API_KEY"],
        hosting: Hosting::Local { context_setting: "vLLM's --max-model-len" },
        ..CUSTOM
    },
    Preset {
        name: COMPATIBLE,
        base_url_variable: Some("SAVANT_BASE_URL"),
        key_variables: &["SAVANT_API_KEY"],
        ..CUSTOM
    },
];

pub(crate) fn find(provider: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| same_provider(preset.name, provider))
}

/// Whether two spellings name one provider.
pub(crate) fn same_provider(a: &str, b: &str) -> bool {
    fn unalias(name: &str) -> &str {
        if name.eq_ignore_ascii_case("llama.cpp") { "llamacpp" } else { name }
    }
    unalias(a).eq_ignore_ascii_case(unalias(b))
}

/// A provider that needs no settings, as a guided set-up offers it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Provider {
    pub name: &'static str,
    /// `None` if the user must give it.
    pub address: Option<&'static str>,
    /// That of a hosted service, which needs a key.
    pub default_model: Option<&'static str>,
}

pub fn providers() -> Vec<Provider> {
    let described = PRESETS.iter().map(|preset| Provider {
        name: preset.name,
        address: preset.base_url,
        default_model: match preset.hosting {
            Hosting::Service { default_model } => Some(default_model),
            _ => None,
        },
    });
    described.collect()
}

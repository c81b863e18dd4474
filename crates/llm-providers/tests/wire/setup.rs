//! Resolving, discovering and probing models.

use savant_common::settings::{Api, EditFormat, ModelSettings, ProviderSettings, Settings};
use savant_llm_providers::{ErrorKind, discover, key_variables, probe, resolve};
use savant_scripted_model::{Response, Server};
use serde_json::{Value, json};

use crate::support::*;

/// Settings that keep `discover` away from any real local server.
fn local_servers(lists: [Value; 4]) -> (Settings, Vec<Server>) {
    let servers = lists.map(|list| Server::start([Response::json(200, list)]));
    let mut settings = Settings::default();
    for (name, server) in ["ollama", "lmstudio", "llama.cpp", "vllm"].iter().zip(&servers) {
        settings.providers.extend(settings_for(name, &server.url()).providers);
    }
    (settings, servers.into())
}

#[test]
fn a_bad_set_up_names_what_to_change() {
    let cases: [(&str, &[(&str, &str)]); 8] = [
        ("acme/m", &[]),
        ("anthropic/m", &[("ANTHROPIC_API_KEY", " ")]),
        ("anthropic/m", &[("ANTHROPIC_API_KEY", "sk-\nsecret")]),
        ("openai-compatible/m", &[]),
        ("openai-compatible/m", &[("SAVANT_BASE_URL", "localhost:1/v1")]),
        ("vllm/m", &[("SAVANT_CONTEXT_TOKENS", "8k")]),
        ("vllm/m", &[("SAVANT_IDLE_SECONDS", "0")]),
        ("groq/m", &[("GROQ_API_KEY", KEY), ("https_proxy", "http://")]),
    ];
    let errors = cases.map(|(id, pairs)| {
        resolve(&id.parse().unwrap(), &Settings::default(), &env(pairs)).unwrap_err().to_string()
    });
    insta::assert_snapshot!(errors.join("\n"), @r"
    there is no provider `acme`; choose from anthropic, openai, gemini, openrouter, groq, deepseek, xai, mistral, together, ollama, lmstudio, llamacpp, vllm, openai-compatible, or add [providers.acme] to settings.toml
    provider `anthropic` needs a key; set ANTHROPIC_API_KEY
    ANTHROPIC_API_KEY holds a character that no key has; copy the key again
    provider `openai-compatible` has no address; set SAVANT_BASE_URL
    SAVANT_BASE_URL is not a valid address; write one that starts with http:// or https://
    SAVANT_CONTEXT_TOKENS must be a whole number above zero, not `8k`
    SAVANT_IDLE_SECONDS must be a whole number above zero, not `0`
    HTTPS_PROXY is not a valid address; write one that starts with http:// or https://
    ");
}

#[test]
fn small_models_write_whole_files() {
    let format = |name| model(&format!("vllm/{name}"), &Settings::default()).edit_format;
    for name in ["smollm3-3b", "qwen2.5-coder:1.5b", "x/SmolLM2-135M", "Qwen3-4B.Q4_K_M.gguf"] {
        assert_eq!(format(name), EditFormat::WholeFiles, "{name}");
    }
    for name in ["qwen3-30b-a3b", "qwen-1m", "qwen2.5-7b-1m", "mixtral-8x7b", "m-4bit", "gpt-4"] {
        assert_eq!(format(name), EditFormat::Tools, "{name}");
    }
}

#[test]
fn the_context_comes_from_settings_then_the_catalog_then_the_variable() {
    let own = ModelSettings { context_tokens: Some(5), ..Default::default() };
    let models = [("anthropic/claude-opus-5".parse().unwrap(), own)].into();
    let settings = Settings { models, ..Default::default() };
    let env = env(&[("ANTHROPIC_API_KEY", KEY), ("SAVANT_CONTEXT_TOKENS", "7")]);
    for (name, tokens) in [("claude-opus-5", 5), ("claude-haiku-4-5", 200_000), ("new", 7)] {
        let model =
            resolve(&format!("anthropic/{name}").parse().unwrap(), &settings, &env).unwrap();
        assert_eq!(model.context_tokens, Some(tokens));
    }
}

#[test]
fn ollama_host_may_lack_a_scheme_host_or_port() {
    for (host, address) in [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":99", "http://127.0.0.1:99"),
        ("[::1]", "http://[::1]:11434"),
        ("10.0.0.0:99", "http://10.0.0.0:99"),
        ("https://user:secret@box.invalid/llm/", "https://box.invalid/llm"),
    ] {
        let env = env(&[("OLLAMA_HOST", host)]);
        let model = resolve(&"ollama/m".parse().unwrap(), &Settings::default(), &env).unwrap();
        assert!(format!("{model:?}").contains(&format!("{address:?}")), "{model:?}");
    }
}

#[tokio::test]
async fn settings_can_add_a_provider() {
    let mut rig = Rig::tuned("acme/m", [crate::streams::whole("anthropic")], |settings| {
        let own: &mut ProviderSettings = settings.providers.get_mut("acme").unwrap();
        (own.api, own.api_key_env) = (Some(Api::Anthropic), Some("ACME_KEY".into()));
        assert!(key_variables(settings).contains(&"ACME_KEY".into()));
    });
    rig.ask().await.unwrap();
    assert_eq!(rig.server.requests()[0].header("x-api-key"), Some(KEY));
}

#[tokio::test]
async fn discovery_prefers_a_key_then_the_named_server_then_a_local_one() {
    let (settings, _servers) = local_servers([
        json!({"models": [{"name": "nomic-embed-text"}]}),
        json!("a web page"),
        json!({"data": [{"id": "local"}]}),
        json!({"data": [{"id": "later"}]}),
    ]);
    let named = Server::start([Response::json(200, json!({"data": [{"id": "named"}]}))]);
    let pairs = [("GROQ_API_KEY", KEY), ("SAVANT_BASE_URL", &named.url()), ("XAI_API_KEY", "")];
    let expected = ["groq/openai/gpt-oss-120b", "openai-compatible/named", "llamacpp/local"];
    for (skip, id) in expected.into_iter().enumerate() {
        assert_eq!(discover(&settings, &env(&pairs[skip..])).await.unwrap().to_string(), id);
    }
}

#[tokio::test]
async fn with_no_model_three_lines_say_how_to_get_one() {
    let (settings, servers) = local_servers([(); 4].map(|()| json!({"data": []})));
    insta::assert_snapshot!(discover(&settings, &env(&[])).await.unwrap_err(), @r"
    no model found: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,
    or start a local server (Ollama, LM Studio, llama.cpp or vLLM) that has a chat model,
    or set SAVANT_BASE_URL to any OpenAI-compatible server.
    ");
    let named = env(&[("SAVANT_BASE_URL", &servers[0].url())]);
    assert_eq!(discover(&settings, &named).await.unwrap_err().to_string().lines().count(), 3);
}

#[tokio::test]
async fn a_probe_tests_the_key_and_the_model_without_spending() {
    for (provider, list) in [
        ("anthropic", json!({"data": [{"id": "m-20260101"}]})),
        ("openai", json!({"data": [{"id": "m"}]})),
        ("together", json!([{"id": "m"}])),
        ("gemini", json!({"models": [{"name": "models/m"}]})),
        ("ollama", json!({"models": [{"name": "m:latest"}]})),
        ("llamacpp", json!({"data": [{"id": "any.gguf", "owned_by": "llamacpp"}]})),
    ] {
        let other = Response::json(200, json!({"data": [{"id": "m2"}]}));
        let rig = Rig::new(provider, [Response::json(200, list), other, error(401, "No")]);
        let model = rig.client.model();
        probe(model).await.unwrap();
        assert_eq!(probe(model).await.unwrap_err().kind, ErrorKind::UnknownModel);
        assert_eq!(probe(model).await.unwrap_err().kind, ErrorKind::Auth);
        assert!(rig.server.requests().iter().all(|request| request.method == "GET"));
    }
}

//! What surrounds the messages: paths, headers, options and images.

use savant_common::settings::{ModelSettings, Settings};
use savant_common::{Message, ToolResult, UserMessage};
use savant_llm_providers::{Client, resolve};
use savant_scripted_model::chat;

use crate::streams;
use crate::support::*;

#[tokio::test]
async fn each_format_gets_its_path_key_and_options() {
    let mut report = String::new();
    for id in [
        "anthropic/claude-sonnet-5-5",
        "openai/gpt-5.5",
        "openai-compatible/m-3b",
        "openrouter/a/m",
        "mistral/m",
        "gemini/gemini-3.8-flash",
        "ollama/m",
    ] {
        let effort = Some("low".into());
        let own = ModelSettings { effort, max_output_tokens: Some(999), ..Default::default() };
        let tune = |settings: &mut Settings| settings.models = [(id.parse().unwrap(), own)].into();
        let mut rig = Rig::tuned(id, [streams::whole(id.split('/').next().unwrap())], tune);
        rig.ask().await.unwrap();
        let request = &rig.server.requests()[0];
        report += &format!("# {id}\n{} {}\n", request.method, request.path);
        for name in ["authorization", "x-api-key", "x-goog-api-key", "anthropic-version"] {
            report.extend(request.header(name).map(|value| format!("{name}: {value}\n")));
        }
        let mut body = request.json();
        body.sort_all_objects();
        report += &format!("{body}\n");
    }
    insta::assert_snapshot!(report, @r#"
    # anthropic/claude-sonnet-5-5
    POST /v1/messages
    x-api-key: sk-test-0123456789
    anthropic-version: 2023-06-01
    {"max_tokens":999,"messages":[{"content":[{"cache_control":{"type":"ephemeral"},"text":"Hi","type":"text"}],"role":"user"}],"model":"claude-sonnet-5-5","output_config":{"effort":"low"},"stream":true,"system":[{"cache_control":{"type":"ephemeral"},"text":"Be brief.","type":"text"}],"thinking":{"display":"summarized","type":"adaptive"},"tools":[{"description":"Reads.","input_schema":{"type":"object"},"name":"read"}]}
    # openai/gpt-5.5
    POST /responses
    authorization: Bearer sk-test-0123456789
    {"include":["reasoning.encrypted_content"],"input":[{"content":[{"text":"Hi","type":"input_text"}],"role":"user","type":"message"}],"instructions":"Be brief.","max_output_tokens":999,"model":"gpt-5.5","prompt_cache_key":"k","reasoning":{"effort":"low"},"store":false,"stream":true,"tools":[{"description":"Reads.","name":"read","parameters":{"type":"object"},"strict":false,"type":"function"}]}
    # openai-compatible/m-3b
    POST /chat/completions
    authorization: Bearer sk-test-0123456789
    {"max_tokens":999,"messages":[{"content":"Be brief.","role":"system"},{"content":"Hi","role":"user"}],"model":"m-3b","reasoning_effort":"low","stream":true,"stream_options":{"include_usage":true},"temperature":0.2,"tools":[{"function":{"description":"Reads.","name":"read","parameters":{"type":"object"}},"type":"function"}]}
    # openrouter/a/m
    POST /chat/completions
    authorization: Bearer sk-test-0123456789
    {"max_tokens":999,"messages":[{"content":"Be brief.","role":"system"},{"content":"Hi","role":"user"}],"model":"a/m","reasoning":{"effort":"low"},"stream":true,"stream_options":{"include_usage":true},"tools":[{"function":{"description":"Reads.","name":"read","parameters":{"type":"object"}},"type":"function"}]}
    # mistral/m
    POST /chat/completions
    authorization: Bearer sk-test-0123456789
    {"max_tokens":999,"messages":[{"content":"Be brief.","role":"system"},{"content":"Hi","role":"user"}],"model":"m","reasoning_effort":"low","stream":true,"tools":[{"function":{"description":"Reads.","name":"read","parameters":{"type":"object"}},"type":"function"}]}
    # gemini/gemini-3.8-flash
    POST /v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse
    x-goog-api-key: sk-test-0123456789
    {"contents":[{"parts":[{"text":"Hi"}],"role":"user"}],"generationConfig":{"maxOutputTokens":999,"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"LOW"}},"systemInstruction":{"parts":[{"text":"Be brief."}]},"tools":[{"functionDeclarations":[{"description":"Reads.","name":"read","parametersJsonSchema":{"type":"object"}}]}]}
    # ollama/m
    POST /api/chat
    authorization: Bearer sk-test-0123456789
    {"messages":[{"content":"Be brief.","role":"system"},{"content":"Hi","role":"user"}],"model":"m","options":{"num_ctx":32768,"num_predict":999},"stream":true,"think":"low","tools":[{"function":{"description":"Reads.","name":"read","parameters":{"type":"object"}},"type":"function"}]}
    "#);
}

#[tokio::test]
async fn no_tools_means_no_tools_field() {
    for provider in FORMATS {
        let mut rig = Rig::new(provider, [streams::whole(provider)]);
        rig.tools.clear();
        rig.ask().await.unwrap();
        assert!(!rig.last_body().contains("tools") && !rig.last_body().contains("null"));
    }
}

#[tokio::test]
async fn images_reach_the_model_from_users_and_from_tools() {
    let images = vec![image(9)];
    let result = ToolResult { text: "Shot".into(), is_error: true, images, ..Default::default() };
    let history = [
        Message::User(UserMessage { text: "See".into(), images: vec![image(9)] }),
        assistant("other/m", [call("a", "read", "{}")]),
        Message::ToolResults(vec![result]),
    ];
    let mut report = String::new();
    for provider in FORMATS {
        let mut rig = Rig::new(provider, [streams::whole(provider)]);
        rig.send(&history).await.unwrap();
        report += &format!("# {provider}\n{}", rig.last_messages());
    }
    insta::assert_snapshot!(report.replace(image(9).base64(), "PNG"), @r#"
    # anthropic
    {"content":[{"source":{"data":"PNG","media_type":"image/png","type":"base64"},"type":"image"},{"text":"See","type":"text"}],"role":"user"}
    {"content":[{"id":"a","input":{},"name":"read","type":"tool_use"}],"role":"assistant"}
    {"content":[{"cache_control":{"type":"ephemeral"},"content":[{"source":{"data":"PNG","media_type":"image/png","type":"base64"},"type":"image"},{"text":"Shot","type":"text"}],"is_error":true,"tool_use_id":"a","type":"tool_result"}],"role":"user"}
    # openai
    {"content":[{"text":"See","type":"input_text"},{"detail":"auto","image_url":"data:image/png;base64,PNG","type":"input_image"}],"role":"user","type":"message"}
    {"arguments":"{}","call_id":"a","name":"read","type":"function_call"}
    {"call_id":"a","output":[{"text":"Shot","type":"input_text"},{"detail":"auto","image_url":"data:image/png;base64,PNG","type":"input_image"}],"type":"function_call_output"}
    # openai-compatible
    {"content":"Be brief.","role":"system"}
    {"content":[{"image_url":{"url":"data:image/png;base64,PNG"},"type":"image_url"},{"text":"See","type":"text"}],"role":"user"}
    {"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"read"},"id":"a","type":"function"}]}
    {"content":"Shot","role":"tool","tool_call_id":"a"}
    {"content":[{"image_url":{"url":"data:image/png;base64,PNG"},"type":"image_url"},{"text":"The images from the tool results above:","type":"text"}],"role":"user"}
    # gemini
    {"parts":[{"inlineData":{"data":"PNG","mimeType":"image/png"}},{"text":"See"}],"role":"user"}
    {"parts":[{"functionCall":{"args":{},"id":"a","name":"read"},"thoughtSignature":"skip_thought_signature_validator"}],"role":"model"}
    {"parts":[{"functionResponse":{"id":"a","name":"read","response":{"error":"Shot"}}}],"role":"user"}
    {"parts":[{"inlineData":{"data":"PNG","mimeType":"image/png"}},{"text":"The images from the tool results above:"}],"role":"user"}
    # ollama
    {"content":"Be brief.","role":"system"}
    {"content":"See","images":["PNG"],"role":"user"}
    {"content":"","role":"assistant","tool_calls":[{"function":{"arguments":{},"name":"read"},"id":"a"}]}
    {"content":"Shot","role":"tool","tool_call_id":"a","tool_name":"read"}
    {"content":"The images from the tool results above:","images":["PNG"],"role":"user"}
    "#);
}

#[tokio::test]
async fn a_base_url_may_have_a_version_a_slash_or_a_query() {
    for (id, variable, base, path) in [
        ("anthropic/m", "ANTHROPIC_BASE_URL", "/v1/", "/v1/messages"),
        ("openai/m", "OPENAI_BASE_URL", "/x/v1?v=2", "/x/v1/responses?v=2"),
        ("openai-compatible/m", "SAVANT_BASE_URL", "/v1", "/v1/chat/completions"),
        ("ollama/m", "OLLAMA_HOST", "", "/api/chat"),
    ] {
        let provider = id.split('/').next().unwrap();
        let mut rig = Rig::new(provider, [streams::whole(provider)]);
        let url = rig.server.url() + base;
        let url = if provider == "ollama" { &url["http://".len()..] } else { &url };
        let env = env(&[(variable, url), ("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY)]);
        let model = resolve(&id.parse().unwrap(), &Settings::default(), &env).unwrap();
        rig.client = Client::new(vec![model], 0);
        rig.ask().await.unwrap();
        assert_eq!(rig.server.requests()[0].path, path);
    }
}

#[tokio::test]
async fn a_proxy_is_used_but_never_for_loopback() {
    let mut rig = Rig::new(CHAT, vec![chat::text("Hello"); 2]);
    let proxy = rig.server.url();
    // A reserved name, which only the scripted proxy ever sees.
    for base in ["http://model.invalid", &proxy] {
        let env = env(&[("SAVANT_BASE_URL", base), ("HTTP_PROXY", &proxy), ("NO_PROXY", "other")]);
        let model = resolve(&rig.client.model().id, &Settings::default(), &env).unwrap();
        rig.client = Client::new(vec![model], 0);
        rig.ask().await.unwrap();
    }
    let paths: Vec<_> = rig.server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["http://model.invalid/chat/completions", "/chat/completions"]);
}

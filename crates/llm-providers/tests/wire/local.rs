//! Local servers that cut a prompt without saying so.

use savant_common::{Message, UserMessage};
use savant_scripted_model::Response;
use serde_json::json;

use crate::streams::{self, chat_finish, framed};
use crate::support::*;

/// About 15,000 tokens.
fn long() -> Message {
    user(&"word ".repeat(12_000))
}

#[tokio::test]
async fn p10_a_cut_prompt_is_reported_once() {
    let mut report = String::new();
    for provider in FORMATS.into_iter().chain(["llamacpp"]) {
        let mut rig = Rig::new(provider, vec![streams::whole(provider); 2]);
        for _ in 0..2 {
            rig.send(&[long()]).await.unwrap();
            report.extend(rig.seen.warnings.iter().map(|warning| format!("{warning}\n")));
        }
    }
    insta::assert_snapshot!(report, @r#"
    anthropic/m read 100 tokens of about 15004, so the prompt was probably cut; raise the server's context size (--ctx-size, num_ctx or OLLAMA_CONTEXT_LENGTH)
    openai/m read 100 tokens of about 15004, so the prompt was probably cut; raise the server's context size (--ctx-size, num_ctx or OLLAMA_CONTEXT_LENGTH)
    openai-compatible/m read 100 tokens of about 15004, so the prompt was probably cut; raise the server's context size (--ctx-size, num_ctx or OLLAMA_CONTEXT_LENGTH)
    gemini/m read 100 tokens of about 15004, so the prompt was probably cut; raise the server's context size (--ctx-size, num_ctx or OLLAMA_CONTEXT_LENGTH)
    ollama/m read 100 tokens of about 15004, so the prompt was probably cut; raise `context_tokens` under [models."ollama/m"] in settings.toml
    llamacpp/m read 100 tokens of about 15004, so the prompt was probably cut; raise llama-server's --ctx-size
    "#);
}

#[tokio::test]
async fn p10_ollama_is_given_a_context_size() {
    let mut rig = Rig::new("ollama", [streams::whole("ollama")]);
    rig.ask().await.unwrap();
    assert_eq!(rig.server.requests()[0].json()["options"]["num_ctx"], 32_768);
}

#[tokio::test]
async fn p10_a_count_without_the_cache_is_held_against_new_text_only() {
    let done = framed("ollama", vec![json!({"done": true, "prompt_eval_count": 2_000})]);
    let mut rig = Rig::new("ollama", vec![done; 2]);
    let mut history = vec![long(), assistant("ollama/m", [text("Yes")]), user("More")];
    rig.send(&history).await.unwrap();
    assert!(rig.seen.warnings.is_empty());
    history.push(long());
    rig.send(&history).await.unwrap();
    assert_eq!(rig.seen.warnings.len(), 1);
}

#[tokio::test]
async fn p10_images_fair_counts_and_absent_counts_raise_no_alarm() {
    let picture = Message::User(UserMessage { text: "See".into(), images: vec![image(200_000)] });
    for (message, prompt_tokens) in [(picture, Some(100)), (long(), Some(12_000)), (long(), None)] {
        let usage = json!({"usage": {"prompt_tokens": prompt_tokens}});
        let mut rig = Rig::new("lmstudio", [Response::sse([chat_finish("stop"), usage])]);
        rig.send(&[message]).await.unwrap();
        assert!(rig.seen.warnings.is_empty());
    }
}

//! Earlier messages go back to the provider valid, intact and unchanged.

use savant_common::{Block, Message, Reply};
use savant_scripted_model::{Response, chat};
use serde_json::json;

use crate::streams::{self, chat_delta, chat_finish};
use crate::support::*;

const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;

/// A provider's reply, after a round trip through its stored form.
async fn stored_reply(id: &str, stream: Response) -> Message {
    let reply = Rig::tuned(id, [stream], |_| {}).ask().await.unwrap();
    let stored = serde_json::to_string(&reply).unwrap();
    Message::Assistant(serde_json::from_str::<Reply>(&stored).unwrap())
}

async fn sent(id: &str, history: &[Message]) -> String {
    let mut rig = Rig::tuned(id, [streams::whole(id.split('/').next().unwrap())], |_| {});
    rig.send(history).await.unwrap();
    rig.last_messages()
}

#[tokio::test]
async fn p7_reasoning_goes_back_intact_and_in_place() {
    let mut report = String::new();
    for provider in FORMATS {
        let id = format!("{provider}/m");
        let reply = stored_reply(&id, streams::whole(provider)).await;
        report += &format!("# {provider}\n{}", sent(&id, &[reply, results(&["1", "2"])]).await);
    }
    insta::assert_snapshot!(report, @r#"
    # anthropic
    {"content":[{"signature":"SIGNED","thinking":"Hm.","type":"thinking"},{"text":"日本🙂","type":"text"},{"data":"SIGNED2","type":"redacted_thinking"},{"id":"a","input":{"path":"日本🙂"},"name":"read","type":"tool_use"},{"id":"b","input":{},"name":"read","type":"tool_use"}],"role":"assistant"}
    {"content":[{"content":[{"text":"1","type":"text"}],"tool_use_id":"a","type":"tool_result"},{"cache_control":{"type":"ephemeral"},"content":[{"text":"2","type":"text"}],"tool_use_id":"b","type":"tool_result"}],"role":"user"}
    # openai
    {"encrypted_content":"SIGNED","id":"rs","summary":[{"text":"Hm.","type":"summary_text"}],"type":"reasoning"}
    {"content":[{"annotations":[],"text":"日本🙂","type":"output_text"}],"id":"msg","phase":"commentary","role":"assistant","type":"message"}
    {"arguments":"{\"path\":\"日本🙂\"}","call_id":"a","id":"fc","name":"read","type":"function_call"}
    {"arguments":"{}","call_id":"b","name":"read","type":"function_call"}
    {"call_id":"a","output":"1","type":"function_call_output"}
    {"call_id":"b","output":"2","type":"function_call_output"}
    # openai-compatible
    {"content":"Be brief.","role":"system"}
    {"content":"日本🙂","reasoning_content":"Hm.","role":"assistant","tool_calls":[{"function":{"arguments":"{\"path\":\"日本🙂\"}","name":"read"},"id":"a","type":"function"},{"extra_content":"SIGNED","function":{"arguments":"{}","name":"read"},"id":"b","type":"function"}]}
    {"content":"1","role":"tool","tool_call_id":"a"}
    {"content":"2","role":"tool","tool_call_id":"b"}
    # gemini
    {"parts":[{"text":"日本🙂"},{"functionCall":{"args":{"path":"日本🙂"},"id":"a","name":"read"},"thoughtSignature":"SIGNED"},{"functionCall":{"args":{},"id":"b","name":"read"}},{"text":"","thoughtSignature":"SIGNED2"}],"role":"model"}
    {"parts":[{"functionResponse":{"id":"a","name":"read","response":{"output":"1"}}},{"functionResponse":{"id":"b","name":"read","response":{"output":"2"}}}],"role":"user"}
    # ollama
    {"content":"Be brief.","role":"system"}
    {"content":"日本🙂","role":"assistant","thinking":"Hm.","tool_calls":[{"function":{"arguments":{"path":"日本🙂"},"name":"read"},"id":"a"},{"function":{"arguments":{},"name":"read"},"id":"b"}]}
    {"content":"1","role":"tool","tool_call_id":"a","tool_name":"read"}
    {"content":"2","role":"tool","tool_call_id":"b","tool_name":"read"}
    "#);
}

#[tokio::test]
async fn p7_a_routers_details_go_back_whole_and_only_to_their_maker() {
    let piece = |text: &str, signature| {
        let detail =
            json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        chat_delta(json!({"reasoning": text, "reasoning_details": [detail]}))
    };
    let answer = chat_delta(json!({"content": "Yes"}));
    let events =
        [piece("H", ""), piece("m.", ""), piece("", "SIGNED"), answer, chat_finish("stop")];
    let history = [stored_reply("openrouter/anthropic/m", Response::sse(events)).await, user("Hi")];
    insta::assert_snapshot!(sent("openrouter/anthropic/m", &history).await, @r#"
    {"content":[{"cache_control":{"type":"ephemeral"},"text":"Be brief.","type":"text"}],"role":"system"}
    {"content":"Yes","reasoning":"Hm.","reasoning_details":[{"index":0,"signature":"SIGNED","text":"Hm.","type":"reasoning.text"}],"role":"assistant"}
    {"content":[{"cache_control":{"type":"ephemeral"},"text":"Hi","type":"text"}],"role":"user"}
    "#);
    assert!(!sent("openrouter/google/m", &history).await.contains("SIGNED"));
}

#[tokio::test]
async fn p8_no_provider_sees_anothers_reasoning() {
    let providers = || FORMATS.into_iter().chain(["groq"]);
    for from in providers() {
        let reply = stored_reply(&format!("{from}/m"), streams::whole(from)).await;
        let history = [user("Hi"), reply, results(&["1", "2"])];
        for to in providers().filter(|to| *to != from) {
            let sent = sent(&format!("{to}/m"), &history).await;
            assert!(!sent.contains("SIGNED") && !sent.contains("Hm."), "{from} to {to}: {sent}");
        }
    }
}

#[tokio::test]
async fn p8_an_untidy_history_is_made_valid() {
    let thought = Block::Reasoning { text: "Hm.".into(), replay: None };
    let history = [
        user(" "),
        assistant("other/m", []),
        assistant("other/m", [thought, text("\n")]),
        user("Hi"),
        assistant("other/m", [text(""), call("functions.run:0", "", "{\"cut")]),
        results(&[""]),
        assistant("other/m", [call("kept", "a.b", "[]"), call("kept", "read", "{}")]),
        results(&["1", "2"]),
        user("More"),
    ];
    let mut report = String::new();
    for provider in FORMATS.into_iter().chain(["mistral", "deepseek"]) {
        report += &format!("# {provider}\n{}", sent(&format!("{provider}/m"), &history).await);
    }
    insta::assert_snapshot!(report, @r#"
    # anthropic
    {"content":[{"text":"(no text)","type":"text"}],"role":"user"}
    {"content":[{"text":"Hi","type":"text"}],"role":"user"}
    {"content":[{"id":"c00000000","input":{},"name":"_","type":"tool_use"}],"role":"assistant"}
    {"content":[{"content":[{"text":"(no output)","type":"text"}],"tool_use_id":"c00000000","type":"tool_result"}],"role":"user"}
    {"content":[{"id":"kept","input":{},"name":"a_b","type":"tool_use"},{"id":"c00000002","input":{},"name":"read","type":"tool_use"}],"role":"assistant"}
    {"content":[{"content":[{"text":"1","type":"text"}],"tool_use_id":"kept","type":"tool_result"},{"content":[{"text":"2","type":"text"}],"tool_use_id":"c00000002","type":"tool_result"}],"role":"user"}
    {"content":[{"cache_control":{"type":"ephemeral"},"text":"More","type":"text"}],"role":"user"}
    # openai
    {"content":[{"text":"(no text)","type":"input_text"}],"role":"user","type":"message"}
    {"content":[{"text":"Hi","type":"input_text"}],"role":"user","type":"message"}
    {"arguments":"{}","call_id":"c00000000","name":"_","type":"function_call"}
    {"call_id":"c00000000","output":"(no output)","type":"function_call_output"}
    {"arguments":"{}","call_id":"kept","name":"a_b","type":"function_call"}
    {"arguments":"{}","call_id":"c00000002","name":"read","type":"function_call"}
    {"call_id":"kept","output":"1","type":"function_call_output"}
    {"call_id":"c00000002","output":"2","type":"function_call_output"}
    {"content":[{"text":"More","type":"input_text"}],"role":"user","type":"message"}
    # openai-compatible
    {"content":"Be brief.","role":"system"}
    {"content":"(no text)","role":"user"}
    {"content":"Hi","role":"user"}
    {"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"_"},"id":"c00000000","type":"function"}]}
    {"content":"(no output)","role":"tool","tool_call_id":"c00000000"}
    {"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"a_b"},"id":"kept","type":"function"},{"function":{"arguments":"{}","name":"read"},"id":"c00000002","type":"function"}]}
    {"content":"1","role":"tool","tool_call_id":"kept"}
    {"content":"2","role":"tool","tool_call_id":"c00000002"}
    {"content":"More","role":"user"}
    # gemini
    {"parts":[{"text":"(no text)"}],"role":"user"}
    {"parts":[{"text":"Hi"}],"role":"user"}
    {"parts":[{"functionCall":{"args":{},"id":"c00000000","name":"_"},"thoughtSignature":"skip_thought_signature_validator"}],"role":"model"}
    {"parts":[{"functionResponse":{"id":"c00000000","name":"_","response":{"output":"(no output)"}}}],"role":"user"}
    {"parts":[{"functionCall":{"args":{},"id":"kept","name":"a_b"},"thoughtSignature":"skip_thought_signature_validator"},{"functionCall":{"args":{},"id":"c00000002","name":"read"}}],"role":"model"}
    {"parts":[{"functionResponse":{"id":"kept","name":"a_b","response":{"output":"1"}}},{"functionResponse":{"id":"c00000002","name":"read","response":{"output":"2"}}}],"role":"user"}
    {"parts":[{"text":"More"}],"role":"user"}
    # ollama
    {"content":"Be brief.","role":"system"}
    {"content":"(no text)","role":"user"}
    {"content":"Hi","role":"user"}
    {"content":"","role":"assistant","tool_calls":[{"function":{"arguments":{},"name":"_"},"id":"c00000000"}]}
    {"content":"(no output)","role":"tool","tool_call_id":"c00000000","tool_name":"_"}
    {"content":"","role":"assistant","tool_calls":[{"function":{"arguments":{},"name":"a_b"},"id":"kept"},{"function":{"arguments":{},"name":"read"},"id":"c00000002"}]}
    {"content":"1","role":"tool","tool_call_id":"kept","tool_name":"a_b"}
    {"content":"2","role":"tool","tool_call_id":"c00000002","tool_name":"read"}
    {"content":"More","role":"user"}
    # mistral
    {"content":"Be brief.","role":"system"}
    {"content":"(no text)","role":"user"}
    {"content":"Go on.","role":"assistant"}
    {"content":"Hi","role":"user"}
    {"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"_"},"id":"c00000000","type":"function"}]}
    {"content":"(no output)","role":"tool","tool_call_id":"c00000000"}
    {"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"a_b"},"id":"c00000001","type":"function"},{"function":{"arguments":"{}","name":"read"},"id":"c00000002","type":"function"}]}
    {"content":"1","role":"tool","tool_call_id":"c00000001"}
    {"content":"2","role":"tool","tool_call_id":"c00000002"}
    {"content":"Go on.","role":"assistant"}
    {"content":"More","role":"user"}
    # deepseek
    {"content":"Be brief.","role":"system"}
    {"content":"(no text)","role":"user"}
    {"content":"Hi","role":"user"}
    {"content":null,"reasoning_content":" ","role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"_"},"id":"c00000000","type":"function"}]}
    {"content":"(no output)","role":"tool","tool_call_id":"c00000000"}
    {"content":null,"reasoning_content":" ","role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"a_b"},"id":"kept","type":"function"},{"function":{"arguments":"{}","name":"read"},"id":"c00000002","type":"function"}]}
    {"content":"1","role":"tool","tool_call_id":"kept"}
    {"content":"2","role":"tool","tool_call_id":"c00000002"}
    {"content":"More","role":"user"}
    "#);
}

#[tokio::test]
async fn reasoning_that_leads_nowhere_is_left_out() {
    for provider in FORMATS {
        let id = format!("{provider}/m");
        let Message::Assistant(mut reply) = stored_reply(&id, streams::whole(provider)).await
        else {
            unreachable!()
        };
        reply.blocks.truncate(1);
        let history = [user("Hi"), Message::Assistant(reply), user("More")];
        assert_eq!(sent(&id, &history).await, sent(&id, &[user("Hi"), user("More")]).await);
    }
}

#[tokio::test]
async fn arguments_keep_the_order_they_were_written_in() {
    let arguments = r#"{"path": "a", "content": 1.50}"#;
    let history = [user("Hi"), assistant("other/m", [call("a", "w", arguments)]), results(&["1"])];
    for provider in ["anthropic", "gemini", "ollama"] {
        let mut rig = Rig::new(provider, [streams::whole(provider)]);
        rig.send(&history).await.unwrap();
        assert!(rig.last_body().contains(arguments), "{provider}");
    }
}

#[tokio::test]
async fn a_template_that_needs_turns_gets_them() {
    let refusal = error(500, "Conversation roles must alternate user/assistant/user/assistant/...");
    let mut rig = Rig::new("llamacpp", [refusal, chat::text("Hello")]);
    rig.send(&[user("One"), user("Two")]).await.unwrap();
    insta::assert_snapshot!(rig.last_messages(), @r#"
    {"content":"Be brief.","role":"system"}
    {"content":"One","role":"user"}
    {"content":"Go on.","role":"assistant"}
    {"content":"Two","role":"user"}
    "#);
}

#[tokio::test]
async fn p12_each_request_extends_the_last_also_after_a_restart() {
    let ids = FORMATS.map(|provider| format!("{provider}/m"));
    for id in ids.iter().map(String::as_str).chain(["openrouter/anthropic/m", "mistral/m"]) {
        let stream = streams::whole(id.split('/').next().unwrap());
        let mut rig = Rig::tuned(id, vec![stream.clone(); 6], |_| {});
        let (mut history, mut before) = (vec![user("Hi")], String::new());
        for step in 0..6 {
            // Every reply uses the same call ids.
            let reply = rig.send(&history).await.unwrap();
            let body = rig.last_body();
            assert_eq!(body.contains(&format!("{MARKER}}}]}}]}}")), id.contains("anthropic"));
            assert!(body.matches("cache_control").count() <= 2);
            assert!(body.replace(MARKER, "").starts_with(&before), "{id} at {step}");
            before = body.replace(MARKER, "").strip_suffix("]}").unwrap().to_owned();

            let mut restarted = Rig::tuned(id, [stream.clone()], |_| {});
            restarted.send(&history).await.unwrap();
            assert_eq!(restarted.last_body(), body, "{id} at {step}");

            history.extend([Message::Assistant(reply), results(&["1", "2"])]);
            history.extend((step % 2 == 1).then(|| user("News")));
        }
    }
}

#[tokio::test]
async fn a_new_generation_is_encoded_afresh() {
    let mut rig = Rig::new(CHAT, vec![chat::text("Hello"); 2]);
    rig.send(&[user("Old")]).await.unwrap();
    rig.generation += 1;
    rig.send(&[user("New")]).await.unwrap();
    assert!(rig.last_body().contains("New") && !rig.last_body().contains("Old"));
}

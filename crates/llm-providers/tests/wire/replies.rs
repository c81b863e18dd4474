//! Streams become replies.

use std::collections::HashSet;

use savant_common::{StopReason, Usage};
use savant_scripted_model::{Response, chat};
use serde_json::{Value, json};

use crate::streams::{self, CALLS, TEXT, chat_delta, chat_finish};
use crate::support::*;

#[tokio::test]
async fn every_format_gives_the_same_reply() {
    for provider in FORMATS {
        let mut rig = Rig::new(provider, [streams::whole(provider)]);
        let reply = rig.ask().await.unwrap();
        assert_eq!((rig.seen.text.as_str(), rig.seen.reasoning.as_str()), (TEXT, "Hm."));
        assert_eq!((reply.text().as_str(), reply.stop), (TEXT, StopReason::ToolCalls));
        assert_eq!(calls_of(&reply), CALLS, "{provider}");
        let usage = Usage {
            input_tokens: 100,
            cache_read_tokens: 60,
            cache_write_tokens: 0,
            output_tokens: 10,
        };
        assert_eq!(reply.usage, usage, "{provider}");
    }
}

#[tokio::test]
async fn p1_calls_are_told_apart_whatever_their_index_and_id() {
    let indexes = [json!([null, null]), json!([0, 0]), json!([0, 1]), json!([1, 2])];
    let ids = [json!([null, null]), json!(["", ""]), json!(["x", "x"]), json!(["x", "y"])];
    for (index, id) in indexes.iter().flat_map(|index| ids.iter().map(move |id| (index, id))) {
        let pieces = [
            json!({"index": index[0], "id": id[0], "function": {"name": "read", "arguments": "{\"n\""}}),
            json!({"index": index[0], "function": {"arguments": ":1}"}}),
            json!({"index": index[1], "id": id[1], "function": {"name": "read", "arguments": {"n": 2}}}),
        ];
        let events = pieces.map(|piece| chat_delta(json!({"tool_calls": [piece]})));
        // There is no [DONE], and the finish reason is the wrong one.
        let stream = Response::sse(events.into_iter().chain([chat_finish("stop")]));
        let reply = Rig::new(CHAT, [stream]).ask().await.unwrap();
        assert_eq!(calls_of(&reply), [r#"read {"n":1}"#, r#"read {"n":2}"#], "{index} {id}");
        let ids: HashSet<_> = reply.calls().map(|call| call.id.as_str()).collect();
        assert!(ids.len() == 2 && !ids.contains(""), "{ids:?}");
    }
}

#[tokio::test]
async fn p1_a_name_repeated_in_every_piece_is_one_call() {
    let events = ["{", "}", ""].map(|arguments| {
        let function = json!({"name": "read", "arguments": arguments});
        chat_delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}))
    });
    let stream = Response::sse(events.into_iter().chain([chat_finish("tool_calls")]));
    assert_eq!(calls_of(&Rig::new(CHAT, [stream]).ask().await.unwrap()), ["read {}"]);
}

#[tokio::test]
async fn p1_a_generated_id_is_used_in_the_result() {
    for provider in FORMATS {
        let whole = String::from_utf8(streams::whole(provider).body().to_vec()).unwrap();
        let without_ids = whole.replace(r#"id":"a""#, r#"id":"""#);
        let stream = Response::raw(200, "text/event-stream", without_ids);
        let mut rig = Rig::new(provider, [stream, streams::whole(provider)]);
        let reply = rig.ask().await.unwrap();
        let id = reply.calls().next().unwrap().id.clone();
        let history = [user("Hi"), savant_common::Message::Assistant(reply), results(&["1", "2"])];
        rig.send(&history).await.unwrap();
        assert_eq!(rig.last_body().matches(&id).count(), 2, "{provider}");
    }
}

#[tokio::test]
async fn p2_a_stream_may_be_split_at_every_byte() {
    for provider in FORMATS {
        let whole = streams::whole(provider);
        let offsets = 1..whole.body().len();
        let splits = offsets.clone().map(|offset| whole.clone().split_at([offset]));
        let bytewise = whole.clone().split_at(offsets.clone());
        let mut rig = Rig::new(provider, [whole.clone(), bytewise].into_iter().chain(splits));
        let expected = rig.ask().await.unwrap();
        for offset in 0..offsets.end {
            assert_eq!(rig.ask().await.unwrap(), expected, "{provider} at {offset}");
            assert_eq!(rig.seen.text, TEXT);
        }
    }
}

#[tokio::test]
async fn p5_cut_off_arguments_are_returned_as_they_came() {
    let cut = "{\"content\":\"hal";
    let anthropic = vec![
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "w"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": cut}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
        json!({"type": "message_stop"}),
    ];
    let responses = vec![
        json!({"type": "response.output_item.added", "item": {"type": "function_call", "call_id": "a", "name": "w"}}),
        json!({"type": "response.function_call_arguments.delta", "item_id": "a", "delta": cut}),
        json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}}),
    ];
    let piece = json!({"tool_calls": [{"function": {"name": "w", "arguments": cut}}]});
    let chat = vec![chat_delta(piece), chat_finish("length")];
    for (provider, events) in [("anthropic", anthropic), ("openai", responses), (CHAT, chat)] {
        let reply = Rig::new(provider, [Response::sse(events)]).ask().await.unwrap();
        assert_eq!((reply.stop, calls_of(&reply)), (StopReason::Length, vec![format!("w {cut}")]));
    }
}

#[tokio::test]
async fn other_endings_have_their_stop_reason() {
    let gemini = |reason| json!({"candidates": [{"finishReason": reason}]});
    for (provider, event, stop) in [
        ("gemini", gemini("MALFORMED_FUNCTION_CALL"), StopReason::ToolCalls),
        ("gemini", gemini("MAX_TOKENS"), StopReason::Length),
        ("gemini", gemini("SAFETY"), StopReason::Refused),
        ("gemini", json!({"promptFeedback": {"blockReason": "OTHER"}}), StopReason::Refused),
        ("ollama", json!({"done": true, "done_reason": "length"}), StopReason::Length),
        (CHAT, chat_finish("tool_calls"), StopReason::ToolCalls),
        (CHAT, chat_finish("content_filter"), StopReason::Refused),
    ] {
        let mut rig = Rig::new(provider, [streams::framed(provider, vec![event])]);
        let reply = rig.ask().await.unwrap();
        assert_eq!((reply.stop, reply.blocks.len()), (stop, 0), "{provider}");
    }
}

#[tokio::test]
async fn a_whole_completion_is_read_from_a_server_that_does_not_stream() {
    let call = json!({"id": "a", "function": {"name": "read", "arguments": "{}"}});
    let message = json!({"content": "Hello", "tool_calls": [call]});
    let body = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    let reply = Rig::new(CHAT, [Response::json(200, body)]).ask().await.unwrap();
    assert_eq!((reply.text(), calls_of(&reply)), ("Hello".into(), vec!["read {}".into()]));
}

#[tokio::test]
async fn a_finished_reply_does_not_wait_for_the_connection_to_close() {
    for provider in FORMATS {
        let whole = streams::whole(provider);
        let mut rig = Rig::new(provider, [whole.clone().then_hang(), whole.then_drop()]);
        for _ in 0..2 {
            assert_eq!(rig.ask().await.unwrap().usage.output_tokens, 10);
            assert!(rig.seen.retries.is_empty(), "{provider}");
        }
    }
}

#[tokio::test]
async fn connections_are_reused() {
    let mut rig = Rig::new(CHAT, vec![chat::text("Hello"); 20]);
    for _ in 0..20 {
        rig.ask().await.unwrap();
    }
    let connections: HashSet<_> = rig.server.requests().iter().map(|r| r.connection).collect();
    assert!(connections.len() < 10, "{connections:?}");
}

#[tokio::test]
async fn cost_is_reported_only_where_it_is_known() {
    let usage = |prompt: u64| {
        let usage = json!({"prompt_tokens": prompt, "completion_tokens": 0, "cost": 0.25});
        Response::sse([chat_finish("stop"), json!({"usage": usage})])
    };
    for (id, stream, micro_usd) in [
        ("anthropic/claude-haiku-4-5-20251001", streams::whole("anthropic"), Some(40 + 6 + 50)),
        ("anthropic/claude-haiku-4-5-turbo", streams::whole("anthropic"), None),
        ("xai/grok-4.7", usage(200_000), Some(400_000)),
        ("xai/grok-4.7", usage(200_001), Some(800_004)),
        ("xai/grok-4.7", Response::sse([chat_finish("stop")]), None),
        ("openrouter/any/m", usage(1), Some(250_000)),
        ("llama.cpp/m", usage(1), Some(0)),
        ("openai-compatible/grok-4.7", usage(1), None),
    ] {
        let cost = Rig::tuned(id, [stream], |_| {}).ask().await.unwrap().cost_usd;
        assert_eq!(cost.map(|usd| (usd * 1e6).round() as u64), micro_usd, "{id}");
    }
}

#[tokio::test]
async fn damaged_streams_never_panic() {
    let mut rng = fastrand::Rng::with_seed(7);
    for provider in FORMATS {
        let damaged = (0..300).map(|round| {
            let mut events = streams::events(provider);
            events.iter_mut().for_each(|event| damage(event, &mut rng));
            let (a, b) = (rng.usize(..events.len()), rng.usize(..events.len()));
            events.swap(a, b);
            let mut bytes = streams::framed(provider, events).body().to_vec();
            if round % 3 == 0 {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.u8(..);
            }
            Response::raw(200, "text/event-stream", bytes)
        });
        let script: Vec<_> = damaged.collect();
        let mut rig = Rig::tuned(&format!("{provider}/m"), script, |s| s.limits.retries = 0);
        // Whatever was decoded must also encode to valid JSON.
        let mut history = vec![user("Hi")];
        for _ in 0..300 {
            rig.generation += 1;
            if let Ok(reply) = rig.send(&history).await {
                let results = results(&vec!["ok"; reply.calls().count()]);
                history = vec![user("Hi"), savant_common::Message::Assistant(reply), results];
            }
        }
        assert!(rig.server.requests().iter().all(|request| request.json().is_object()));
    }
}

/// Replaces a few values with ones of the wrong type or size.
fn damage(value: &mut Value, rng: &mut fastrand::Rng) {
    match value {
        _ if rng.u8(..20) == 0 => {
            let odd = json!([null, u64::MAX, -1, "", "x", [], [1], {}, true]);
            *value = odd[rng.usize(..9)].clone();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, rng)),
        _ => {}
    }
}

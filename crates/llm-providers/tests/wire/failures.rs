//! Failed attempts, retries and the fallback chain.

use std::time::{Duration, Instant};

use savant_common::settings::Settings;
use savant_common::{Message, UserMessage, Withheld};
use savant_llm_providers::{Client, ErrorKind};
use savant_scripted_model::{Response, Server, chat};
use serde_json::{Value, json};

use crate::streams::{self, CALLS, TEXT, framed, unfinished};
use crate::support::*;

/// Runs a case for all the formats at once, since it spends its time waiting.
async fn for_all_formats<F: Future<Output = ()>>(case: impl Fn(&'static str) -> F) {
    futures_util::future::join_all(FORMATS.map(case)).await;
}

fn idle_for_a_second(settings: &mut Settings) {
    settings.providers.values_mut().for_each(|own| own.idle_seconds = Some(1));
    settings.limits.retries = 0;
}

fn error_event(provider: &str) -> Value {
    let error = json!({"type": "overloaded_error", "message": "Overloaded"});
    match provider {
        "anthropic" => json!({"type": "error", "error": error}),
        "openai" => json!({"type": "response.failed", "response": {"error": error}}),
        "ollama" => json!({"error": "Overloaded"}),
        _ => json!({"error": error}),
    }
}

#[tokio::test]
async fn p3_an_unfinished_stream_is_a_failed_attempt() {
    for_all_formats(async |provider| {
        let cut = framed(provider, unfinished(provider));
        let then = |event| framed(provider, [unfinished(provider), vec![event]].concat());
        let faults =
            [then(error_event(provider)), then(json!("[DONE]")), cut.clone().then_drop(), cut];
        for fault in faults {
            let mut rig = Rig::new(provider, [fault, streams::whole(provider)]);
            let reply = rig.ask().await.unwrap();
            assert_eq!(rig.seen.retries.len(), 1, "{provider}");
            assert_eq!((reply.text().as_str(), rig.seen.text.as_str()), (TEXT, TEXT));
            assert_eq!(calls_of(&reply), CALLS);
        }
    })
    .await;
}

#[tokio::test]
async fn p3_retries_are_bounded() {
    for_all_formats(async |provider| {
        let mut rig = Rig::new(provider, vec![framed(provider, vec![error_event(provider)]); 9]);
        let error = rig.ask().await.unwrap_err();
        assert_eq!((error.kind, rig.server.requests().len()), (ErrorKind::Unavailable, 2));
        assert!(error.to_string().starts_with(&format!("{provider}: Overloaded;")), "{error}");
    })
    .await;
}

#[tokio::test]
async fn p3_silence_hits_the_idle_limit() {
    for_all_formats(async |provider| {
        let silent = framed(provider, unfinished(provider)).then_hang();
        let mut rig = Rig::tuned(&format!("{provider}/m"), [silent], idle_for_a_second);
        let error = rig.ask().await.unwrap_err().to_string();
        assert!(
            error.contains("sent nothing for 1 s") && error.contains("idle_seconds"),
            "{error}"
        );
    })
    .await;
}

#[tokio::test]
async fn p3_the_idle_limit_covers_the_wait_for_headers() {
    let never_accepts = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", never_accepts.local_addr().unwrap());
    let mut rig = Rig::tuned("vllm/m", [], |settings| {
        *settings = settings_for("vllm/m", &url);
        idle_for_a_second(settings);
    });
    assert!(rig.ask().await.unwrap_err().to_string().contains("sent nothing for 1 s"));
}

#[tokio::test]
async fn p3_comments_keep_a_slow_stream_alive() {
    let body = [": waiting\n\n".repeat(40).as_bytes(), chat::text("Hello").body()].concat();
    let slow = Response::raw(200, "text/event-stream", body).paced(Duration::from_millis(40));
    let mut rig = Rig::tuned("vllm/m", [slow], idle_for_a_second);
    assert_eq!(rig.ask().await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn p4_the_wait_that_a_server_names_is_kept() {
    for_all_formats(async |provider| {
        let busy = error(429, "Slow down");
        let busy = match provider {
            "openai" => busy.header("retry-after-ms", "2000").header("retry-after", "9"),
            "gemini" => Response::json(
                429,
                json!({"error": {
                    "message": "You exceeded your current quota, please check your plan",
                    "details": [{"quotaId": "RequestsPerMinute"}, {"retryDelay": "2s"}],
                }}),
            ),
            _ => busy.header("Retry-After", "2"),
        };
        let mut rig = Rig::new(provider, [busy, streams::whole(provider)]);
        let start = Instant::now();
        rig.ask().await.unwrap();
        assert_eq!(rig.seen.retries[0].1, Duration::from_secs(2));
        assert!(start.elapsed() >= Duration::from_secs(2));
    })
    .await;
}

#[tokio::test]
async fn p4_a_wait_can_be_interrupted() {
    let busy = error(429, "Slow down").header("Retry-After", "100");
    let mut rig = Rig::new(CHAT, [busy, chat::text("Hello")]);
    assert!(tokio::time::timeout(Duration::from_secs(1), rig.ask()).await.is_err());
    assert_eq!(rig.ask().await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn p4_spent_credit_is_not_retried() {
    for provider in FORMATS {
        for (status, error) in [
            (402, json!({"message": "Pay up"})),
            (429, json!({"message": "Pay up", "type": "insufficient_quota"})),
            (429, json!({"message": "Pay up: your quota is used up"})),
            (400, json!({"message": "Pay up: your credit balance is too low"})),
            (
                429,
                json!({"message": "Pay up", "details": {"error_code": "enforced_spend_limit_reached"}}),
            ),
            (
                429,
                json!({"message": "Pay up", "details": [{"quotaId": "PerDay"}, {"retryDelay": "2s"}]}),
            ),
        ] {
            let mut rig = Rig::new(provider, [Response::json(status, json!({"error": error}))]);
            let error = rig.ask().await.unwrap_err();
            assert_eq!((error.kind, rig.server.requests().len()), (ErrorKind::Quota, 1), "{error}");
            assert!(error.to_string().contains("Pay up"));
        }
    }
}

#[tokio::test]
async fn final_errors_say_what_to_do_next() {
    let mut report = String::new();
    for response in [
        error(401, &format!("Incorrect API key provided: {KEY}.")),
        error(400, "API key not valid."),
        Response::json(404, json!({"error": "model 'm' not found"})),
        error(400, "request (9051 tokens) exceeds the available context size (8192 tokens)"),
        error(400, "Unknown\n\u{1b}[2Jparameter"),
        error(429, "Slow down").header("Retry-After", "86400"),
        Response::raw(307, "text/plain", "").header("Location", "/elsewhere"),
        Response::raw(200, "text/html", "<h1>Sign in</h1>"),
        Response::json(200, json!({"status": "ok"})),
    ] {
        let mut rig = Rig::new("groq", [response]);
        let error = rig.ask().await.unwrap_err();
        assert_eq!(rig.server.requests().len(), 1);
        assert!(!format!("{error:?} {:?}", rig.client.model()).contains(KEY));
        report += &format!("{:?}: {error}\n", error.kind).replace(&rig.server.url(), "URL");
    }
    insta::assert_snapshot!(report, @r#"
    Auth: groq: HTTP 401 Incorrect API key provided: [key]; check the key in GROQ_API_KEY
    Auth: groq: HTTP 400 API key not valid; check the key in GROQ_API_KEY
    UnknownModel: groq: HTTP 404 model 'm' not found; check the model's name, and the address URL
    ContextOverflow: groq: HTTP 400 request (9051 tokens) exceeds the available context size (8192 tokens); start a new conversation, or use a model with a larger context
    BadRequest: groq: HTTP 400 Unknown [2Jparameter; check the model's settings, or try another
    Unavailable: groq: HTTP 429 Slow down (it asks for a wait of 86400 s); try again later, or choose another model
    BadRequest: groq: URL redirects (HTTP 307); use the final address as the base URL
    BadRequest: groq: the answer is not a model's stream: <h1>Sign in</h1>; check the provider's base URL and `api`
    BadRequest: groq: the answer is not a model's stream: {"status":"ok"}; check the provider's base URL and `api`
    "#);
}

#[tokio::test]
async fn a_huge_error_is_clipped() {
    let huge = Response::raw(400, "text/plain", "x".repeat(1 << 20)).then_hang();
    assert!(Rig::new(CHAT, [huge]).ask().await.unwrap_err().to_string().len() < 1_000);
}

#[tokio::test]
async fn a_dead_server_is_given_up_early_and_named() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let mut rig = Rig::tuned("vllm/m", [], |settings| *settings = settings_for("vllm/m", &url));
    let error = rig.ask().await.unwrap_err();
    assert!(error.to_string().contains(&format!("cannot connect to {url}")), "{error}");
    assert_eq!((error.kind, rig.seen.retries.len()), (ErrorKind::Unavailable, 2));
}

#[tokio::test]
async fn p11_a_rejected_item_is_named_only_if_it_was_sent() {
    for provider in FORMATS {
        let too_big = error(400, "image exceeds 5 MB maximum");
        let unsigned = error(400, "Invalid `signature` in `thinking` block");
        let first = [streams::whole(provider), too_big.clone(), unsigned.clone()];
        let mut rig =
            Rig::new(provider, first.into_iter().chain([too_big, error(413, ""), unsigned]));
        let reply = rig.ask().await.unwrap();
        for _ in 0..2 {
            assert_eq!(rig.ask().await.unwrap_err().kind, ErrorKind::BadRequest);
        }
        let picture = Message::User(UserMessage { text: "See".into(), images: vec![image(9)] });
        let history = [user("Hi"), Message::Assistant(reply), results(&["1", "2"]), picture];
        for item in [Withheld::Images, Withheld::Images, Withheld::Reasoning] {
            assert_eq!(rig.send(&history).await.unwrap_err().kind, ErrorKind::Rejected(item));
        }
    }
}

#[tokio::test]
async fn the_chain_moves_on_and_stays_there() {
    for (status, moves) in [(401, true), (402, true), (404, true), (503, true), (400, false)] {
        let mut rig = Rig::new("anthropic", [error(status, "No")]);
        let spare = Server::start([chat::text("One"), chat::text("Two")]);
        let fallback = model("vllm/spare", &settings_for("vllm/spare", &spare.url()));
        rig.client = Client::new(vec![rig.client.model().clone(), fallback], 0);
        let first = rig.ask().await;
        assert_eq!(first.is_ok(), moves);
        if let Ok(reply) = first {
            let reason = format!("anthropic: HTTP {status} No; falling back to vllm/spare");
            assert_eq!(rig.seen.retries, [(reason, Duration::ZERO)]);
            assert_eq!(
                (&reply.model, reply.model.name.as_str()),
                (&rig.client.model().id, "spare")
            );
            assert_eq!(rig.ask().await.unwrap().text(), "Two");
            assert_eq!(rig.server.requests().len(), 1);
        }
    }
}

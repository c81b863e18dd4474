//! Providers' embeddings, and the local model.

use std::fs;
use std::path::Path;

use savant_common::Environment;
use savant_common::settings::{Embeddings, Settings};
use savant_llm_providers::{EmbedError, Embedder, fetch_local_model, key_variables};
use savant_scripted_model::{Response, Server};
use serde_json::{Value, json};

use crate::support::{KEY, env, settings_for};

const FOLDER: &str = "models/sentence-transformers/all-MiniLM-L6-v2";

fn remote(id: &str, server: &Server) -> Result<Embedder, EmbedError> {
    let settings = settings_for(id, &server.url());
    let keys = key_variables(&settings).into_iter().map(|name| (name, KEY.to_owned())).collect();
    Embedder::new(&Embeddings::Provider(id.parse().unwrap()), Path::new(""), &settings, &keys)
}

fn local(home: &Path) -> Embedder {
    Embedder::new(&Embeddings::Local, home, &Settings::default(), &Environment::new()).unwrap()
}

fn two_texts() -> Vec<String> {
    vec!["a".into(), "b".into()]
}

#[tokio::test]
async fn each_format_gives_unit_vectors_in_the_order_of_the_texts() {
    let plain = json!({"model": "m", "input": ["a", "b"]});
    let part = |text| json!({"model": "models/m", "content": {"parts": [{"text": text}]}});
    let shuffled = json!([{"index": 1, "embedding": [0, -2]}, {"index": 0, "embedding": [3, 4]}]);
    for (id, path, key_header, request, reply) in [
        ("openai/m", "/embeddings", "authorization", plain.clone(), json!({"data": shuffled})),
        ("ollama/m", "/api/embed", "", plain, json!({"embeddings": [[3, 4], [0, -2]]})),
        (
            "gemini/m",
            "/v1beta/models/m:batchEmbedContents",
            "x-goog-api-key",
            json!({"requests": [part("a"), part("b")]}),
            json!({"embeddings": [{"values": [3, 4]}, {"values": [0, -2]}]}),
        ),
    ] {
        let server = Server::start([Response::json(200, reply)]);
        let vectors = remote(id, &server).unwrap().embed(two_texts()).await.unwrap();
        assert_eq!(vectors, [[0.6, 0.8], [0.0, -1.0]], "{id}");
        let sent = &server.requests()[0];
        assert_eq!((&sent.path[..], sent.json()), (path, request));
        assert!(key_header.is_empty() || sent.header(key_header).unwrap().ends_with(KEY), "{id}");
    }
}

#[tokio::test]
async fn a_reply_that_is_not_a_vector_for_each_text_is_an_error() {
    let bad = [json!([[1, 2]]), json!([[1, 2], [1]]), json!([[1, 2], [0, 0]]), json!([[], []])];
    for vectors in bad.into_iter().chain([json!([[1], ["x"]]), json!([[1], [1e300]]), Value::Null])
    {
        let server = Server::start([Response::json(200, json!({"embeddings": vectors}))]);
        let error = remote("ollama/m", &server).unwrap().embed(two_texts()).await.unwrap_err();
        assert!(error.to_string().contains("not one vector for each text"), "{vectors}: {error}");
    }
    let server = Server::start([Response::json(401, json!({"error": format!("bad key {KEY}")}))]);
    let error = remote("openai/m", &server).unwrap().embed(two_texts()).await.unwrap_err();
    assert!(error.to_string().contains("bad key [key]"), "{error}");
    assert!(matches!(remote("anthropic/m", &server), Err(EmbedError::NotOffered(_))));
}

#[tokio::test]
async fn a_probe_knows_how_alike_its_model_finds_unrelated_texts() {
    let vectors = json!([
        [1, 0, 0, 0, 0],
        [2, 1, 0, 0, 0],
        [2, 0, 1, 0, 0],
        [2, 0, 0, 1, 0],
        [2, 0, 0, 0, 1]
    ]);
    let server = Server::start([Response::json(200, json!({"embeddings": vectors}))]);
    let probe = remote("ollama/m", &server).unwrap().probe("q").await.unwrap();
    assert!(probe.vector[0] == 1.0 && (probe.baseline - 0.8).abs() < 1e-6, "{probe:?}");
}

#[tokio::test]
async fn a_download_with_another_hash_leaves_nothing() {
    let (home, storage) =
        (tempfile::tempdir().unwrap(), Server::start([Response::raw(200, "text/plain", "[CLS]")]));
    let moved = Response::raw(302, "text/plain", "").header("Location", &storage.url());
    let hub = Server::start([moved, Response::raw(404, "text/plain", "")]);
    for cause in ["does not have the SHA-256 07eced", "HTTP 404"] {
        let variables = env(&[("HF_ENDPOINT", &hub.url())]);
        let error = fetch_local_model(home.path(), &variables, &mut |_, _| {}).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read_dir(home.path().join(FOLDER)).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_missing_or_damaged_local_model_says_how_to_fetch_it() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(FOLDER);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("vocab.txt"), "[CLS]\n[SEP]\n[UNK]").unwrap();
    for weights in [&b""[..], &[0xff; 64], b"\x02\0\0\0\0\0\0\0{}"] {
        fs::write(folder.join("model.safetensors"), weights).unwrap();
        let error = local(home.path()).probe("q").await.unwrap_err().to_string();
        assert!(error.ends_with("`savant memory embeddings local` fetches it"), "{error}");
    }
}

/// `minilm.json` has the start of each vector as ONNX Runtime and Hugging Face's tokenizer give it.
#[tokio::test]
#[ignore = "it downloads 91 MB"]
async fn the_local_model_agrees_with_the_reference() {
    let (home, variables) = (tempfile::tempdir().unwrap(), std::env::vars().collect());
    let mut fetched = 0;
    fetch_local_model(home.path(), &variables, &mut |done, _| fetched = done).await.unwrap();
    assert!(fetched > 90_000_000);
    fs::write(home.path().join(FOLDER).join("vocab.txt"), "damaged").unwrap();
    fetch_local_model(home.path(), &variables, &mut |done, _| fetched = done).await.unwrap();
    assert_eq!(fetched, 231_508, "only the damaged file comes again");

    let cases: Vec<Value> = serde_json::from_str(include_str!("minilm.json")).unwrap();
    let texts = cases.iter().map(|case| case["text"].as_str().unwrap().to_owned()).collect();
    let vectors = local(home.path()).embed(texts).await.unwrap();
    assert_eq!(vectors.len(), cases.len());
    for (vector, case) in vectors.iter().zip(&cases) {
        for (value, wanted) in vector.iter().zip(case["start"].as_array().unwrap()) {
            assert!((f64::from(*value) - wanted.as_f64().unwrap()).abs() < 2e-5, "{value}: {case}");
        }
    }
}

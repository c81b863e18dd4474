//! A provider's embeddings, in the formats of OpenAI, Ollama and Gemini.

use std::sync::OnceLock;

use savant_common::settings::{Api, Settings};
use savant_common::{Environment, ModelId};
use serde_json::{Value, json};

use super::{EmbedError, unit};
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Held};
use crate::http::{self, Http};
use crate::{ErrorKind, ProviderError};

pub(super) struct Remote {
    pub id: ModelId,
    endpoint: Endpoint,
    http: OnceLock<Result<Http, Failure>>,
}

impl Remote {
    pub fn new(id: &ModelId, settings: &Settings, env: &Environment) -> Result<Self, EmbedError> {
        let endpoint = Endpoint::new(&id.provider, settings, env)?;
        if endpoint.api == Api::Anthropic {
            return Err(EmbedError::NotOffered(id.provider.clone()));
        }
        Ok(Self { id: id.clone(), endpoint, http: OnceLock::new() })
    }

    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, EmbedError> {
        let Self { endpoint, http, .. } = self;
        let exchange = async {
            let http = http.get_or_init(|| Http::new(endpoint)).clone()?;
            let (path, body) = self.request(texts);
            let response = http.post(endpoint, &path, body.to_string().into(), Held::default());
            let reply = http::read_all(http::chunks(response.await?, endpoint.idle)).await?;
            vectors(&reply).filter(|vectors| vectors.len() == texts.len()).ok_or_else(|| {
                Failure::fatal(ErrorKind::BadRequest, "the reply is not one vector for each text")
                    .advising("check that the model is one for embeddings")
            })
        };
        Ok(exchange.await.map_err(|failure| ProviderError::new(endpoint, &failure))?)
    }

    fn request(&self, texts: &[String]) -> (String, Value) {
        let name = &self.id.name;
        if self.endpoint.api == Api::Gemini {
            let model = format!("models/{}", name.trim_start_matches("models/"));
            let request = |text| json!({"model": model, "content": {"parts": [{"text": text}]}});
            let requests: Vec<_> = texts.iter().map(request).collect();
            return (format!("/v1beta/{model}:batchEmbedContents"), json!({"requests": requests}));
        }
        let path = if self.endpoint.api == Api::Ollama { "/api/embed" } else { "/embeddings" };
        (path.into(), json!({"model": name, "input": texts}))
    }
}

/// In the order of the texts, and all of one size.
fn vectors(reply: &[u8]) -> Option<Vec<Vec<f32>>> {
    #[derive(serde::Deserialize)]
    struct Reply {
        #[serde(alias = "data")]
        embeddings: Vec<Value>,
    }
    let mut items = serde_json::from_slice::<Reply>(reply).ok()?.embeddings;
    items.sort_by_key(|item| item["index"].as_u64());
    let vector = |item: &Value| {
        let values = item.get("embedding").or(item.get("values")).unwrap_or(item).as_array()?;
        unit(values.iter().map(|value| Some(value.as_f64()? as f32)).collect::<Option<_>>()?)
    };
    let vectors: Vec<_> = items.iter().map(vector).collect::<Option<_>>()?;
    vectors.iter().all(|vector| vector.len() == vectors[0].len()).then_some(vectors)
}

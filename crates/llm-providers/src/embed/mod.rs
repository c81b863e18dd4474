//! Texts as vectors, from a provider or from a small model that runs in this process.

mod bert;
mod fetch;
mod remote;
mod tensors;
mod wordpiece;

use std::io;
use std::path::{Path, PathBuf};

use savant_common::Environment;
use savant_common::settings::{Embeddings, Settings};

use crate::{ProviderError, SetupError};
pub use fetch::fetch_local_model;
use remote::Remote;
use wordpiece::Vocabulary;

const LOCAL_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const VOCABULARY: &str = "vocab.txt";
const WEIGHTS: &str = "model.safetensors";
/// The local model was trained on no more.
const TEXT_TOKENS: usize = 256;
/// Someone is waiting for a query, and its time grows with its length.
const QUERY_TOKENS: usize = 32;
/// They have nothing in common, so their likeness is what a provider's model gives to any two texts.
const STRANGERS: [&str; 4] = [
    "The compiler warns about an unused variable.",
    "Where can I buy fresh bread on a Sunday?",
    "Owls hunt at night and sleep by day.",
    "Please send the signed lease to my landlord.",
];

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error("provider `{0}` has no embeddings; choose another, or `local`")]
    NotOffered(String),
    #[error(
        "cannot read the local model in {}: {cause}; `savant memory embeddings local` fetches it",
        folder.display()
    )]
    Local { folder: PathBuf, cause: io::Error },
    #[error("cannot fetch {file} of {LOCAL_MODEL}: {cause}")]
    Fetch { file: &'static str, cause: String },
}

/// Its vectors have length 1, and can be compared only with those of the same [`Self::name`].
pub struct Embedder(Source);

enum Source {
    Local(PathBuf),
    Remote(Box<Remote>),
}

/// A query as a vector.
#[derive(Debug)]
pub struct Probe {
    pub vector: Vec<f32>,
    /// The cosine that this model gives to unrelated texts.
    pub baseline: f32,
}

impl Embedder {
    /// It does no I/O. `home` is where [`fetch_local_model`] puts its files.
    pub fn new(
        choice: &Embeddings,
        home: &Path,
        settings: &Settings,
        env: &Environment,
    ) -> Result<Self, EmbedError> {
        Ok(Self(match choice {
            Embeddings::Local => Source::Local(local_folder(home)),
            Embeddings::Provider(id) => Source::Remote(Remote::new(id, settings, env)?.into()),
        }))
    }

    pub fn name(&self) -> String {
        match &self.0 {
            Source::Local(_) => LOCAL_MODEL.into(),
            Source::Remote(remote) => remote.id.to_string(),
        }
    }

    /// One vector for each text, from one request.
    pub async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, EmbedError> {
        match &self.0 {
            Source::Local(folder) => locally(folder, texts, TEXT_TOKENS).await,
            Source::Remote(remote) => remote.embed(&texts).await,
        }
    }

    pub async fn probe(&self, query: &str) -> Result<Probe, EmbedError> {
        let mut texts = vec![query.to_owned()];
        if let Source::Local(folder) = &self.0 {
            let vector = locally(folder, texts, QUERY_TOKENS).await?.remove(0);
            return Ok(Probe { vector, baseline: 0.0 });
        }
        texts.extend(STRANGERS.map(Into::into));
        let mut vectors = self.embed(texts).await?;
        let vector = vectors.remove(0);
        let pairs = (0..vectors.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let cosines: Vec<_> = pairs.map(|(a, b)| dot(&vectors[a], &vectors[b])).collect();
        Ok(Probe { vector, baseline: cosines.iter().sum::<f32>() / cosines.len() as f32 })
    }
}

fn local_folder(home: &Path) -> PathBuf {
    home.join("models").join(LOCAL_MODEL)
}

async fn locally(
    folder: &Path,
    texts: Vec<String>,
    most_tokens: usize,
) -> Result<Vec<Vec<f32>>, EmbedError> {
    let (vocabulary, weights) = (folder.join(VOCABULARY), folder.join(WEIGHTS));
    let work = tokio::task::spawn_blocking(move || {
        let vocabulary = std::fs::read_to_string(vocabulary)?;
        let vocabulary = Vocabulary::new(&vocabulary)?;
        let texts: Vec<_> = texts.iter().map(|text| vocabulary.encode(text, most_tokens)).collect();
        let vectors = bert::embed(&weights, &texts)?.into_iter().map(unit).collect::<Option<_>>();
        vectors.ok_or_else(|| io::Error::other("its weights are damaged"))
    });
    let vectors = work.await.unwrap_or_else(|error| Err(error.into()));
    vectors.map_err(|cause| EmbedError::Local { folder: folder.to_owned(), cause })
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `None` if it has no direction.
fn unit(vector: Vec<f32>) -> Option<Vec<f32>> {
    let length = dot(&vector, &vector).sqrt();
    length.is_normal().then(|| vector.into_iter().map(|value| value / length).collect())
}

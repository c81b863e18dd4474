//! Names for conversations, models and trees of files.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Names a conversation.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SessionId(pub String);

impl SessionId {
    /// A new id, short enough to type.
    pub fn random() -> Self {
        Self(format!("{:012x}", fastrand::u64(..1 << 48)))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The hash of a snapshot of the workspace's files, in hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreeId(pub String);

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A model, written `PROVIDER/NAME`. The name may hold more slashes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelId {
    pub provider: String,
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` does not name a model; write PROVIDER/NAME, such as ollama/qwen3")]
pub struct ModelIdError(String);

impl FromStr for ModelId {
    type Err = ModelIdError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().split_once('/') {
            Some((provider, name)) if !provider.is_empty() && !name.is_empty() => {
                Ok(Self { provider: provider.to_lowercase(), name: name.to_owned() })
            }
            _ => Err(ModelIdError(text.to_owned())),
        }
    }
}

impl TryFrom<String> for ModelId {
    type Error = ModelIdError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ModelId> for String {
    fn from(id: ModelId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_name_keeps_its_slashes_and_case() {
        let id: ModelId = "OpenRouter/Qwen/Qwen3".parse().unwrap();
        assert_eq!((id.provider.as_str(), id.name.as_str()), ("openrouter", "Qwen/Qwen3"));
    }

    #[test]
    fn a_model_needs_both_parts() {
        for text in ["gpt", "/gpt", "openai/", ""] {
            assert!(text.parse::<ModelId>().is_err(), "{text}");
        }
    }
}

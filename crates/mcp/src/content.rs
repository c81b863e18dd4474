//! What a server sends, as text and pictures.

use base64::Engine;
use savant_common::Image;
use serde_json::Value;

use crate::Reply;

const MAX_IMAGES: usize = 8;

impl Reply {
    /// From a tool's result, a resource's contents or a prompt's messages.
    pub(crate) fn of(result: &Value) -> Self {
        let mut reply = Self { is_error: result["isError"] == true, ..Self::default() };
        let lists = ["content", "contents", "messages"].map(|list| result[list].as_array());
        lists.into_iter().flatten().flatten().for_each(|block| reply.add(block));
        if reply.text.is_empty() && !result["structuredContent"].is_null() {
            reply.text = result["structuredContent"].to_string();
        }
        Self { text: reply.text.trim_end().into(), ..reply }
    }

    fn add(&mut self, block: &Value) {
        if let Some(inner) = block.get("resource").or(block.get("content")) {
            return self.add(inner);
        }
        let field = |name: &str| block[name].as_str();
        let (kind, uri) =
            (field("mimeType").unwrap_or("unknown"), field("uri").unwrap_or_default());
        self.text += &match (field("text"), field("data").or(field("blob"))) {
            (Some(text), _) => text.into(),
            (_, Some(data)) => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(data).unwrap_or_default();
                match Image::new(&bytes) {
                    Ok(image) if self.images.len() < MAX_IMAGES => {
                        self.images.push(image);
                        "[an image, attached]".into()
                    }
                    _ if kind.starts_with("text/") => {
                        savant_common::text::decode(&bytes).into_owned()
                    }
                    _ => format!("[{} bytes of {kind}, which cannot be shown]", bytes.len()),
                }
            }
            _ => format!(
                "[the resource {uri}] {}",
                field("description").or(field("name")).unwrap_or_default()
            ),
        };
        self.text.push('\n');
    }
}

//! Pictures for a model, checked before they can enter a conversation.

use base64::Engine;
use imagesize::ImageType;
use serde::{Deserialize, Serialize};

/// The strictest provider takes 5 MB of base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8_000;

/// A picture in a format and size that every provider takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    media_type: String,
    base64: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ImageError {
    #[error("not a PNG, JPEG, GIF or WebP image")]
    Format,
    #[error("the image has {0} bytes, and models take at most {MAX_BYTES}; scale it down")]
    Bytes(usize),
    #[error(
        "the image is {0}x{1} pixels, and models take at most {MAX_SIDE} a side; scale it down"
    )]
    Pixels(usize, usize),
}

impl Image {
    pub fn new(bytes: &[u8]) -> Result<Self, ImageError> {
        let media_type = match imagesize::image_type(bytes) {
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Gif) => "image/gif",
            Ok(ImageType::Webp) => "image/webp",
            _ => return Err(ImageError::Format),
        };
        let size = imagesize::blob_size(bytes).map_err(|_| ImageError::Format)?;
        if bytes.len() > MAX_BYTES {
            return Err(ImageError::Bytes(bytes.len()));
        }
        if size.width.max(size.height) > MAX_SIDE {
            return Err(ImageError::Pixels(size.width, size.height));
        }
        let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
        Ok(Self { media_type: media_type.to_owned(), base64 })
    }

    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    pub fn base64(&self) -> &str {
        &self.base64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png(width: u32, padding: usize) -> Vec<u8> {
        let head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
        [head.as_slice(), &width.to_be_bytes(), &1u32.to_be_bytes(), &vec![0; padding]].concat()
    }

    #[test]
    fn p11_images_are_checked_before_sending() {
        assert_eq!(Image::new(&png(10, 9)).unwrap().media_type(), "image/png");
        assert_eq!(Image::new(&png(9_000, 9)), Err(ImageError::Pixels(9_000, 1)));
        assert_eq!(Image::new(&png(10, MAX_BYTES)), Err(ImageError::Bytes(MAX_BYTES + 24)));
        assert_eq!(Image::new(b"plain text, not a picture"), Err(ImageError::Format));
    }
}

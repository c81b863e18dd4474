//! Streaming clients for model APIs.

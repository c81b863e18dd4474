//! What Savant keeps from one conversation to the next. It knows nothing of how models are called.

pub mod memory;

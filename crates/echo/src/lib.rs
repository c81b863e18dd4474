//! The gate that every tool call passes, as a pure function.

//! Runs commands confined to a workspace.

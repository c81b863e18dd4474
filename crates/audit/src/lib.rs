//! Runs a project's checks and turns the evidence into a verdict.

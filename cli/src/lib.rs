//! Savant's command line.

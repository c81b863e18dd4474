//! What an interactive session needs of the client, with real processes and a scripted model.

mod harness;
mod output;
mod partial;
mod upkeep;

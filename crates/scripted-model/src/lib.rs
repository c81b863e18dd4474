//! A model server for tests, scripted at the HTTP wire.

//! A project's files: reading, editing, searching and snapshots.

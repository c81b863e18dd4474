# yaml-language-server: $schema=dev/protocol.schema.json
version: 1

commands:
  lint: cargo fmt --all --check && cargo clippy --workspace --all-targets --locked -- -D warnings
  # The other tests start sandboxes of their own, and are left to `.ci/run`.
  test: >-
    cargo test --workspace --exclude savant --exclude savant-sandbox

review:
  sensitive:
    - crates/echo/**
    - crates/sandbox/**
    - crates/web/src/address.rs
    - crates/workspace/src/secrets.rs
    - common/src/redact.rs
    - sdk/src/{bounds,credentials,trust}.rs

quality:
  max_file_lines: 500

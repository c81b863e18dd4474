# yaml-language-server: $schema=dev/protocol.schema.json
# Savant's settings for this project. Every one is optional.
version: 1

# hybrid: the Orchestrator edits, and the harness checks.
# strict: only Forge writes, and only to a plan that has converged and been approved.
# analyze: read-only.
mode: hybrid

# The checks. If you name none, they are detected. Detected now: DETECTED
# commands:
#   setup: npm ci           # in each new worktree
#   build: npm run build
#   type_check: npx tsc --noEmit
#   lint: npx eslint .
#   test: npm test

# When a change in hybrid goes before the Verifier.
# review:
#   min_lines: 20
#   sensitive: ["src/auth/**", "migrations/**"]

# Sizes that a change must not take a file or a function past.
# quality:
#   max_file_lines: 400
#   max_function_lines: 60

# Files that no model may read.
# exclude: ["data/customers/**"]

# permissions:
#   deny: ["git push"]

# The rest counts only once you have run `savant trust`.

# What the checks may reach beyond the sandbox.
# grants:
#   ports: [5432]
#   env_files: [.env.test]

# Run the checks in a container instead.
# container:
#   image: node:24

# hooks:
#   - event: PostToolUse
#     matcher: str_replace|write_file|apply_patch
#     command: npx prettier --write .

//! Finds a project's checks: those that it configures, else those that its manifests imply.

use std::fs;
use std::path::{Path, PathBuf};

use savant_common::settings::{Commands, PROJECT_FILE};
use savant_common::text::decode;
use savant_common::{CheckKind, Environment};

use crate::definitions::{MAKEFILES, make_rule, package_script};

const PYTHON_MANIFESTS: &[&str] =
    &["pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini"];
/// Runners that a model calls in many spellings, and that mean nothing else.
const RUNNERS: &[&str] = &["pytest", "unittest", "jest", "vitest", "mocha", "nextest"];

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub kind: CheckKind,
    pub command: String,
}

impl Check {
    /// `checks`, and then those of a plan's acceptance `commands` that are not among them.
    pub fn with_acceptance(mut checks: Vec<Self>, commands: &[String]) -> Vec<Self> {
        for command in commands {
            let is_new = checks.iter().all(|check| check.command != *command);
            checks.extend(
                is_new.then(|| Self { kind: CheckKind::Acceptance, command: command.clone() }),
            );
        }
        checks
    }

    fn test(command: impl Into<String>) -> Self {
        Self { kind: CheckKind::Test, command: command.into() }
    }

    /// Whether it could run code of a language's family, going by its command.
    pub(crate) fn may_test(&self, family: &str) -> bool {
        const RUNNERS: &[(&str, &str)] = &[
            ("cargo ", "rust"),
            ("go test", "go"),
            ("pytest", "python"),
            ("unittest", "python"),
            ("npm ", "typescript"),
            ("yarn ", "typescript"),
            ("bun ", "typescript"),
        ];
        let mut named = RUNNERS.iter().filter(|(word, _)| self.command.contains(word)).peekable();
        named.peek().is_none() || named.any(|(_, own)| *own == family)
    }

    /// Whether a shell line seems to run this check, in whole or in part.
    pub fn is_run_by(&self, line: &str) -> bool {
        fn words(line: &str) -> impl Iterator<Item = &str> {
            let words = line.split(|c: char| c.is_whitespace() || "|&;()'\"".contains(c));
            let names = words
                .filter(|word| !word.starts_with('-'))
                .filter_map(|word| word.rsplit('/').next());
            names.filter(|name| {
                !["", "...", "sh", "bash", "run", "python", "python3"].contains(name)
            })
        }
        let mut used = words(line);
        self.kind == CheckKind::Test && words(line).any(|word| RUNNERS.contains(&word))
            || words(&self.command).take(2).all(|wanted| used.any(|word| word == wanted))
    }
}

/// Whether `folder` is the top of a project.
pub fn holds_manifest(folder: &Path) -> bool {
    let names = [PROJECT_FILE, "Cargo.toml", "package.json", "go.mod"].iter();
    names.chain(PYTHON_MANIFESTS).chain(MAKEFILES).any(|name| folder.join(name).is_file())
}

/// The checks of the project at `root`, in the order to run them.
pub fn checks(root: &Path, configured: Option<&Commands>, environment: &Environment) -> Vec<Check> {
    let mut checks = configured.map(from_settings).unwrap_or_default();
    if checks.is_empty() {
        let project = Project { root, environment };
        checks.extend([project.cargo(), project.go(), project.python()].into_iter().flatten());
        checks.extend(project.node());
        if !checks.iter().any(|check| check.kind == CheckKind::Test) {
            checks.extend(project.make());
        }
        checks.sort_by_key(|check| check.kind);
    }
    checks
}

fn from_settings(Commands { build, type_check, lint, test, .. }: &Commands) -> Vec<Check> {
    use CheckKind::{Build, Lint, Test, TypeCheck};
    let all = [(Build, build), (TypeCheck, type_check), (Lint, lint), (Test, test)].into_iter();
    let given = all.filter_map(|(kind, command)| {
        Some(Check { kind, command: command.as_ref()?.trim().to_owned() })
    });
    given.filter(|check| !check.command.is_empty()).collect()
}

struct Project<'a> {
    root: &'a Path,
    environment: &'a Environment,
}

impl Project<'_> {
    fn has(&self, name: impl AsRef<Path>) -> bool {
        self.root.join(name).is_file()
    }

    fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        let bytes = self.has(&name).then(|| fs::read(self.root.join(name)).ok())??;
        Some(decode(&bytes).into_owned())
    }

    fn cargo(&self) -> Option<Check> {
        let manifest = self.text("Cargo.toml")?;
        let whole = manifest.contains("[workspace") && !manifest.contains("default-members");
        Some(Check::test(if whole { "cargo test --workspace" } else { "cargo test" }))
    }

    fn go(&self) -> Option<Check> {
        self.has("go.mod").then(|| Check::test("go test ./..."))
    }

    fn node(&self) -> Vec<Check> {
        let Some(manifest) = self.text("package.json") else { return Vec::new() };
        let locks = [
            ("pnpm-lock.yaml", "pnpm"),
            ("yarn.lock", "yarn"),
            ("bun.lock", "bun"),
            ("bun.lockb", "bun"),
        ];
        let locked = locks
            .into_iter()
            .find(|(lock, manager)| self.has(lock) && self.program(manager).is_some());
        let manager = locked.map_or("npm", |(_, manager)| manager);
        let script = |name| package_script(&manifest, name);
        let types = ["typecheck", "type-check"].into_iter().find(|name| script(name).is_some());
        let types = types.map(|name| Check {
            kind: CheckKind::TypeCheck,
            command: format!("{manager} run {name}"),
        });
        // `bun test` is Bun's own runner, not the project's script.
        let test = script("test").map(|_| {
            Check::test(if manager == "bun" {
                "bun run test".into()
            } else {
                format!("{manager} test")
            })
        });
        types.into_iter().chain(test).collect()
    }

    fn python(&self) -> Option<Check> {
        let tests = self.python_tests();
        let configured = PYTHON_MANIFESTS
            .iter()
            .filter_map(|name| self.text(name))
            .any(|text| text.contains("pytest"));
        if tests.is_empty() && !configured {
            return None;
        }
        let local =
            [".venv/bin/python", "venv/bin/python"].into_iter().find(|python| self.has(python));
        let python = local.unwrap_or("python3");
        let pytest = match local {
            Some(python) => {
                Some(self.root.join(python).with_file_name("pytest")).filter(|path| path.is_file())
            }
            None => self.program("pytest"),
        };
        let folder = tests.first().and_then(|test| test.parent());
        let suits_unittest = |test: &PathBuf| {
            let text = self.text(test).unwrap_or_default();
            let named =
                test.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"));
            named
                && test.parent() == folder
                && text.contains("TestCase")
                && !text.contains("\ndef test")
        };
        Some(Check::test(match (pytest, folder) {
            (Some(path), _) if !path.with_file_name("python3").exists() => "pytest -q".to_owned(),
            (None, Some(folder)) if !configured && tests.iter().all(suits_unittest) => {
                match folder.to_str() {
                    Some(folder @ ("test" | "tests")) => {
                        format!("{python} -m unittest discover -s {folder}")
                    }
                    _ => format!("{python} -m unittest discover"),
                }
            }
            _ => format!("{python} -m pytest -q"),
        }))
    }

    /// Test files at the top, and in the test folder and the folders directly in that.
    fn python_tests(&self) -> Vec<PathBuf> {
        let list = |folder: PathBuf| {
            let entries = fs::read_dir(self.root.join(&folder)).into_iter().flatten().flatten();
            entries.map(move |entry| {
                (folder.join(entry.file_name()), entry.file_type().is_ok_and(|kind| kind.is_dir()))
            })
        };
        let inner: Vec<_> =
            ["tests", "test"].into_iter().flat_map(|folder| list(folder.into())).collect();
        let deeper = inner
            .iter()
            .filter(|(_, is_folder)| *is_folder)
            .flat_map(|(folder, _)| list(folder.clone()));
        let all =
            list(PathBuf::new()).chain(inner.iter().cloned()).chain(deeper).map(|(path, _)| path);
        let is_test = |name: &str| {
            name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
        };
        all.filter(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_test))
            .collect()
    }

    fn make(&self) -> Option<Check> {
        let makefile = MAKEFILES.iter().find_map(|name| self.text(name))?;
        let target =
            ["test", "check"].into_iter().find(|target| make_rule(&makefile, target).is_some())?;
        Some(Check::test(format!("make {target}")))
    }

    fn program(&self, name: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.environment.get("PATH")?);
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let environment = [("PATH".into(), root.path().join("bin").display().to_string())].into();
        checks(root.path(), None, &environment).into_iter().map(|check| check.command).collect()
    }

    #[test]
    fn manifests_imply_checks() {
        let package =
            ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\", \"typecheck\": \"tsc\"}}");
        let makefile = ("Makefile", "all:\r\n\tcc a.c\r\ntest: all\r\n\t./a.out\r\n");
        let unittest = ("tests/test_a.py", "class A(unittest.TestCase): ...");
        let cases: &[(&[_], &[&str])] = &[
            (&[("Cargo.toml", "[package]"), makefile], &["cargo test"]),
            (
                &[("Cargo.toml", "[workspace]"), ("go.mod", "")],
                &["cargo test --workspace", "go test ./..."],
            ),
            (&[package], &["npm run typecheck", "npm test"]),
            (
                &[package, ("pnpm-lock.yaml", ""), ("bin/pnpm", "")],
                &["pnpm run typecheck", "pnpm test"],
            ),
            (
                &[(
                    "package.json",
                    r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
                )],
                &[],
            ),
            (&[("test_a.py", "\ndef test_a(): ...")], &["python3 -m pytest -q"]),
            (
                &[("tests/unit/test_a.py", ""), (".venv/bin/python", "")],
                &[".venv/bin/python -m pytest -q"],
            ),
            (&[unittest], &["python3 -m unittest discover -s tests"]),
            (&[unittest, ("bin/pytest", "")], &["pytest -q"]),
            (&[makefile], &["make test"]),
            (&[("Makefile", "test := 1\n"), ("a.py", "")], &[]),
        ];
        for (files, expected) in cases {
            assert_eq!(detected(files), *expected, "{files:?}");
        }
    }

    #[test]
    fn a_check_is_recognised_in_a_longer_line() {
        for (command, line, expected) in [
            ("cargo test --workspace", "cd x && cargo -q test parse 2>&1 | tail", true),
            ("npm test", "npm run test -- a.js", true),
            ("npm test", "npx jest a.js", true),
            ("sh ./run-tests", "./run-tests | tail -5", true),
            ("cargo test", "cargo build", false),
            ("npm test", "ls test", false),
        ] {
            assert_eq!(Check::test(command).is_run_by(line), expected, "{line}");
        }
    }
}

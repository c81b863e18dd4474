//! What a project says its checks are. A change that rewrites this cannot be proved by them.

use std::collections::BTreeMap;

use savant_common::settings::PROJECT_FILE;
use savant_common::text::decode;

pub(crate) const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const MAX_RULE_BYTES: usize = 10_000;
const MAX_DEFINITIONS: usize = 100;

/// The file and name of each definition of a check that differs between two trees, given a way to
/// read each. The project's settings count whole, and have no name.
pub(crate) fn redefined(
    read: impl Fn(&str) -> [Option<Vec<u8>>; 2],
) -> Vec<(&'static str, String)> {
    let texts = |path: &str| {
        read(path).map(|bytes| bytes.map(|bytes| decode(&bytes).replace("\r\n", "\n")))
    };
    let [before, after] = texts(PROJECT_FILE);
    let mut found = Vec::from_iter((before != after).then(|| (PROJECT_FILE, String::new())));
    let makefiles = MAKEFILES.iter().map(|name| texts(name));
    let makefile =
        makefiles.fold([None, None], |[before, after], [old, new]| [before.or(old), after.or(new)]);
    let used = MAKEFILES.iter().find(|name| texts(name)[1].is_some()).unwrap_or(&"Makefile");
    let scripts = rewritten(
        texts("package.json"),
        &["test", "typecheck", "type-check", "lint"],
        package_script,
    );
    found.extend(scripts.map(|name| ("package.json", name)));
    found.extend(rewritten(makefile, &["test", "check"], make_rule).map(|name| (*used, name)));
    found
}

/// Of `names` and the definitions that they mention, in turn, those that differ between two texts.
fn rewritten(
    texts: [Option<String>; 2],
    names: &[&str],
    define: fn(&str, &str) -> Option<String>,
) -> impl Iterator<Item = String> {
    let (mut pending, mut found): (Vec<String>, _) =
        (names.iter().map(|name| name.to_string()).collect(), BTreeMap::new());
    while let Some(name) = pending.pop().filter(|_| found.len() < MAX_DEFINITIONS) {
        let [before, after] = texts.each_ref().map(|text| define(text.as_ref()?, &name));
        // A new step around an old check can undo it.
        let is_step = name.starts_with("pre") || name.starts_with("post");
        let Some(before) = before.or(after.as_ref().filter(|_| is_step).map(|_| String::new()))
        else {
            continue;
        };
        // A rule that makes a file is part of the build, which a change may well have to alter.
        let words = before
            .split(|c: char| c.is_whitespace() || "&|;\"'".contains(c))
            .filter(|word| !word.contains(['.', '/']));
        let mentioned = words
            .map(|word| word.trim_end_matches(':').to_owned())
            .chain(["pre", "post"].map(|hook| format!("{hook}{name}")));
        if found
            .insert(name.clone(), after.is_none_or(|after| !is_as_strict(&before, &after)))
            .is_none()
        {
            pending.extend(mentioned);
        }
    }
    found.into_iter().filter_map(|(name, differs)| differs.then_some(name))
}

/// A definition's words, without options that change only how a run is shown.
fn substance(definition: &str) -> Vec<&str> {
    const SHOWING: &[&str] = &[
        "-v",
        "-vv",
        "-q",
        "--verbose",
        "--quiet",
        "--silent",
        "--color",
        "--colors",
        "--coverage",
        "--experimental-test-coverage",
        "--enable-source-maps",
    ];
    const REPORTERS: &[&str] = &["spec", "tap", "dot", "verbose", "default"];
    let is_showing = |word: &&str| {
        SHOWING.contains(word)
            || word
                .split_once("reporter=")
                .is_some_and(|(_, name)| word.starts_with("--") && REPORTERS.contains(&name))
    };
    definition.split_whitespace().filter(|word| !is_showing(word)).collect()
}

/// Whether `after` checks all that `before` does.
fn is_as_strict(before: &str, after: &str) -> bool {
    const STRICTER: &[&str] = &[
        " -W error", " -Werror", " -D warnings", " -race", " --strict-markers", " --strict",
        " --locked", " --ci",
    ];
    let added = STRICTER.iter().filter(|option| !before.contains(**option));
    substance(before)
        == substance(&added.fold(after.to_owned(), |text, option| text.replace(option, "")))
}

pub(crate) fn package_script(manifest: &str, name: &str) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_str(manifest).ok()?;
    let script = manifest["scripts"][name].as_str()?;
    // What `npm init` writes.
    (!script.contains("no test specified") && !script.trim().is_empty()).then(|| script.to_owned())
}

/// The rule for `target`, with its recipe, and with the makefile's own variables filled in.
pub(crate) fn make_rule(makefile: &str, target: &str) -> Option<String> {
    let defines = |line: &str| {
        let rule = line
            .split_once(':')
            .filter(|(_, rest)| !line.starts_with(['\t', '#']) && !rest.starts_with('='));
        rule.is_some_and(|(targets, _)| {
            !targets.contains('=') && targets.split_whitespace().any(|name| name == target)
        })
    };
    let mut lines =
        makefile.lines().filter(|line| !line.trim().is_empty()).skip_while(|line| !defines(line));
    let head = lines.next()?;
    let rule: String =
        std::iter::once(head).chain(lines.take_while(|line| line.starts_with('\t'))).collect();
    let variables = makefile
        .lines()
        .rev()
        .filter(|line| !line.starts_with('\t'))
        .filter_map(|line| line.split_once('='));
    let fill = |rule: String, (name, value): (&str, &str)| {
        let (is_appended, name) =
            (name.ends_with('+'), name.trim_end_matches(['?', ':', '+']).trim());
        let value =
            if is_appended { format!("$({name}) {}", value.trim()) } else { value.trim().into() };
        if rule.len() > MAX_RULE_BYTES {
            rule
        } else {
            rule.replace(&format!("${{{name}}}"), &format!("$({name})"))
                .replace(&format!("$({name})"), &value)
        }
    };
    Some(variables.fold(rule, fill))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(file: &str, before: &str, after: &str) -> Vec<String> {
        let found =
            redefined(|path| [before, after].map(|text| (path == file).then(|| text.into())));
        found.into_iter().map(|(path, name)| format!("`{name}` in {path}")).collect()
    }

    #[test]
    fn only_a_changed_definition_counts() {
        let package = |version, test| {
            format!(r#"{{"version": "{version}", "scripts": {{"test": "{test}"}}}}"#)
        };
        assert!(changed("package.json", &package(1, "jest"), &package(2, "jest")).is_empty());
        assert!(changed("package.json", "{}", &package(1, "jest")).is_empty());
        assert_eq!(
            changed("package.json", &package(1, "jest"), &package(1, "true")),
            ["`test` in package.json"]
        );
        assert!(changed("Makefile", "test:\n\t./t\n", "test:\n\t./t\n\nall:\n\tcc\n").is_empty());
        assert_eq!(
            changed("Makefile", "test:\n\t./t\n", "test:\n\t-./t\n"),
            ["`test` in Makefile"]
        );
        assert_eq!(
            changed("Makefile", "test: unit\nunit:\n\tfalse", "test: unit\nunit:\n\ttrue"),
            ["`unit` in Makefile"]
        );
        let nested =
            |unit| format!(r#"{{"scripts": {{"test": "npm run unit", "unit": "{unit}"}}}}"#);
        assert_eq!(
            changed("package.json", &nested("jest"), &nested("true")),
            ["`unit` in package.json"]
        );
        let shadowed = redefined(|path| {
            [path == "Makefile", path.ends_with("akefile")]
                .map(|has| has.then(|| format!("test: {path}").into()))
        });
        assert_eq!(shadowed, [("GNUmakefile", "test".into())]);
    }
}

//! What a project says its checks are. A change that rewrites this cannot be proved by them.

use std::collections::BTreeMap;

use savant_common::settings::PROJECT_FILE;
use savant_common::text::decode;

pub(crate) const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const MAX_DEFINITIONS: usize = 100;

/// Names each definition of a check that differs between two trees, given a way to read each.
pub fn redefined(read: impl Fn(&str) -> [Option<Vec<u8>>; 2]) -> Vec<String> {
    let texts = |path: &str| read(path).map(|bytes| bytes.map(|bytes| decode(&bytes).into_owned()));
    let mut found = Vec::new();
    let [before, after] = texts(PROJECT_FILE);
    found.extend((before != after).then(|| PROJECT_FILE.to_owned()));
    let makefiles = MAKEFILES.iter().map(|name| texts(name));
    let makefile =
        makefiles.fold([None, None], |[before, after], [old, new]| [before.or(old), after.or(new)]);
    found.extend(
        rewritten(texts("package.json"), &["test", "typecheck", "type-check"], package_script)
            .map(|name| format!("`{name}` in package.json")),
    );
    found.extend(
        rewritten(makefile, &["test", "check"], make_rule)
            .map(|name| format!("`{name}` in the Makefile")),
    );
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
        let [Some(before), after] = texts.each_ref().map(|text| define(text.as_ref()?, &name))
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
        if found.insert(name.clone(), Some(&before) != after.as_ref()).is_none() {
            pending.extend(mentioned);
        }
    }
    found.into_iter().filter_map(|(name, differs)| differs.then_some(name))
}

pub(crate) fn package_script(manifest: &str, name: &str) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_str(manifest).ok()?;
    let script = manifest["scripts"][name].as_str()?;
    // What `npm init` writes.
    (!script.contains("no test specified") && !script.trim().is_empty()).then(|| script.to_owned())
}

/// The rule for `target`, with its recipe.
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
    Some(std::iter::once(head).chain(lines.take_while(|line| line.starts_with('\t'))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(file: &str, before: &str, after: &str) -> Vec<String> {
        redefined(|path| [before, after].map(|text| (path == file).then(|| text.into())))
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
            ["`test` in the Makefile"]
        );
        assert_eq!(
            changed("Makefile", "test: unit\nunit:\n\tfalse", "test: unit\nunit:\n\ttrue"),
            ["`unit` in the Makefile"]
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
        assert_eq!(shadowed, ["`test` in the Makefile"]);
    }
}

//! What a project says its checks are. A change that rewrites this cannot be proved by them.

use savant_common::settings::PROJECT_FILE;
use savant_common::text::decode;

pub(crate) const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];

/// Names each definition of a check that differs between two trees, given a way to read each.
pub fn redefined(read: impl Fn(&str) -> [Option<Vec<u8>>; 2]) -> Vec<String> {
    let texts = |path: &str| read(path).map(|bytes| bytes.map(|bytes| decode(&bytes).into_owned()));
    let mut found = Vec::new();
    let [before, after] = texts(PROJECT_FILE);
    found.extend((before != after).then(|| PROJECT_FILE.to_owned()));
    let mut compare = |file: &str, names: &[&str], define: fn(&str, &str) -> Option<String>| {
        let texts = texts(file);
        for name in names {
            let [before, after] = texts.each_ref().map(|text| define(text.as_ref()?, name));
            found.extend(
                (before.is_some() && before != after).then(|| format!("`{name}` in {file}")),
            );
        }
    };
    compare("package.json", &["test", "typecheck", "type-check"], package_script);
    MAKEFILES.iter().for_each(|file| compare(file, &["test", "check"], make_rule));
    found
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
            ["`test` in Makefile"]
        );
    }
}

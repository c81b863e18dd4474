//! The skills that come with Savant.

use super::{Bundle, Manifest, SkillName};

macro_rules! skills {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../skills/", $name, "/SKILL.md")))),*] };
}

const SHIPPED: &[(&str, &str)] = skills![
    "csharp-standard", "flaky-test", "go-standard", "java-standard", "profile-first",
    "python-standard", "rust-standard", "safe-refactor", "savant", "shell-standard",
    "typescript-standard", "upgrade-dependency"
];

pub(crate) fn bundle(name: &SkillName) -> Option<Bundle> {
    SHIPPED.iter().find(|(own, _)| *own == name.as_str()).map(|(_, text)| Bundle::of_text(text))
}

pub(crate) fn manifests() -> impl Iterator<Item = (SkillName, Manifest)> {
    SHIPPED.iter().map(|(name, text)| {
        (
            SkillName(name.to_string()),
            Manifest::parse(text).expect("a shipped skill is well formed"),
        )
    })
}

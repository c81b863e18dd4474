//! Names that every provider takes, and that stay the same from run to run.

/// A tool is called `mcp__SERVER__TOOL`.
pub const PREFIX: &str = "mcp__";
const MAX_BYTES: usize = 64;

pub fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix(PREFIX)?.split_once("__")?.0)
}

/// One that has to be altered gets a hash of the original, so that no other tool's can be the same.
pub(crate) fn public(server: &str, tool: &str) -> String {
    let plain: String =
        tool.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let name = format!("{PREFIX}{server}__{plain}");
    if plain == tool && name.len() <= MAX_BYTES {
        return name;
    }
    // FNV-1a, since the standard library's hashes may change.
    let hash = tool
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}_{hash:08x}", &name[..name.len().min(MAX_BYTES - 9)])
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn m1_names_are_short_plain_and_never_shared() {
        let (mut random, mut owners) = (fastrand::Rng::with_seed(1), HashMap::new());
        for _ in 0..5_000 {
            let end: String = (0..random.usize(..5))
                .map(|_| random.choice(['a', '.', '_', '/', 'é', ' ']).unwrap())
                .collect();
            let tool = "x".repeat(random.choice([1, 50, 90]).unwrap()) + &end;
            let name = public("files", &tool);
            assert!(
                name.len() <= MAX_BYTES
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            );
            assert_eq!(
                (server_of(&name), &*owners.entry(name.clone()).or_insert(tool.clone())),
                (Some("files"), &tool)
            );
        }
        assert_eq!(public("files", "read_file"), "mcp__files__read_file");
    }
}

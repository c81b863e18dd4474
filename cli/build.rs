//! Has the linker put the code that every run uses side by side.
//!
//! The kernel maps a program in blocks of 64 KiB or more, so scattered functions would bring in most
//! of it. `evals/hot-code/trace` writes the list. One that is out of date costs only memory.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs, io};

const LIST: &str = "hot-code.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let variable = |name| env::var(name).unwrap_or_default();
    // Other linkers than the target's own may not read such a script.
    let is_usual_linker = variable("RUSTC_LINKER").is_empty()
        && !["fuse-ld", "linker", "ld-path"]
            .iter()
            .any(|flag| variable("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    if variable("PROFILE") != "release"
        || variable("TARGET") != "x86_64-unknown-linux-gnu"
        || !is_usual_linker
    {
        return Ok(());
    }
    let list = fs::read_to_string(LIST)?;
    // An instance of a generic whose hash has changed is at least near the others.
    let namesakes: BTreeSet<_> = list
        .lines()
        .filter_map(|name| Some(format!("{}17h*", name.rsplit_once("17h")?.0)))
        .collect();
    let sections: String = list
        .lines()
        .chain(namesakes.iter().map(String::as_str))
        .map(|name| format!("*(.text.{name} .text.unlikely.{name})\n"))
        .collect();
    let script = Path::new(&variable("OUT_DIR")).join("hot.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}

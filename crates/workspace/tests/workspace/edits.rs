use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use insta::assert_snapshot;
use savant_workspace::{Edited, Editor, Excerpt, Location, Patch, Workspace, WorkspacePath};

use crate::Scratch;

struct Project {
    files: Scratch,
    workspace: Arc<Workspace>,
    editor: Editor,
}

impl Project {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let files = Scratch::new(files);
        let workspace = Arc::new(Workspace::open(&files.root).unwrap());
        Self { editor: Editor::new(workspace.clone(), []), workspace, files }
    }

    fn path(&self, name: &str) -> WorkspacePath {
        let Location::Inside(path) = self.workspace.locate(name).unwrap() else { panic!("{name}") };
        path
    }

    fn read_lines(&self, name: &str, lines: std::ops::Range<usize>) {
        let bytes = self.files.bytes(name);
        let total_lines = bytes.split_inclusive(|byte| *byte == b'\n').count();
        self.editor.memory().shown(&self.path(name), &bytes, Excerpt { lines, total_lines });
    }

    fn read(&self, name: &str) {
        self.read_lines(name, 0..usize::MAX);
    }

    fn replace(&self, name: &str, old: &str, new: &str) -> Result<Edited, String> {
        self.editor.replace(&self.path(name), old, new, false).map_err(|error| error.to_string())
    }

    fn write(&self, name: &str, content: &str) -> Result<Edited, String> {
        self.editor.write(&self.path(name), content).map_err(|error| error.to_string())
    }

    fn patch(&self, text: &str) -> Result<Vec<Edited>, String> {
        let parts = Patch::parse(text).unwrap().try_map(|name, _| Ok::<_, ()>(self.path(&name)));
        self.editor.patch(&parts.unwrap()).map_err(|error| error.to_string())
    }
}

/// The file's bytes after one replacement.
fn replaced(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let project = Project::new(&[("f", bytes)]);
    let result = project.replace("f", old, new).map(|_| project.files.bytes("f"));
    assert!(result.is_ok() || project.files.bytes("f") == bytes, "a refused edit wrote");
    result
}

#[test]
fn e1_line_ends_are_matched_and_kept() {
    assert_eq!(replaced(b"a\r\nb\r\nc\r\n", "a\nb", "a\nX\nY").unwrap(), b"a\r\nX\r\nY\r\nc\r\n");
    assert_eq!(replaced(b"a\r\nb\r\n", "a\r\nb", "a\r\nX").unwrap(), b"a\r\nX\r\n");
    let mixed = replaced(b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nb\nc\nD\nE");
    assert_eq!(mixed.unwrap(), b"A\nb\r\nc\nD\r\nE\r\n");

    let project = Project::new(&[("f", b"a\r\nb\r\n")]);
    project.patch("*** Update File: f\n a\n-b\n+c").unwrap();
    project.read("f");
    project.write("f", "a\nc\nd\n").unwrap();
    assert_eq!(project.files.bytes("f"), b"a\r\nc\r\nd\r\n");
}

#[test]
fn e2_encodings_survive() {
    assert_eq!(replaced(b"one\ncaf\xe9\n", "one", "two").unwrap(), b"two\ncaf\xe9\n");
    assert_eq!(replaced(b"\xff\xfea\0\n\0", "a", "é").unwrap(), b"\xff\xfe\xe9\0\n\0");
    assert_snapshot!(replaced(b"one\ncaf\xe9\n", "one", "日").unwrap_err(), @"f: the file is not UTF-8, and `日` may not exist in its encoding; use ASCII or an escape");

    let project = Project::new(&[("f", b"\xef\xbb\xbfold\n")]);
    project.read("f");
    for content in ["new\n", "\u{feff}new\n"] {
        project.write("f", content).unwrap();
        assert_eq!(project.files.bytes("f"), b"\xef\xbb\xbfnew\n");
    }
}

#[test]
fn e3_the_ending_never_changes() {
    for ending in ["\nb", "\nb\n\n"] {
        let project = Project::new(&[("f", format!("a{ending}").as_bytes())]);
        project.replace("f", "a", "x").unwrap();
        project.replace("f", "x \n", "y\n").unwrap();
        project.patch("*** Update File: f\n-y\n+z\n b").unwrap();
        assert_eq!(project.files.text("f"), format!("z{ending}"));
    }
}

#[test]
fn e4_spaces_land_as_tabs_or_not_at_all() {
    let file = b"def f():\n\tif x:\n\t\treturn 1\n\treturn 0\n";
    let landed = replaced(
        file,
        "    if x:\n        return 1",
        "    if x:\n        if y:\n            return 2",
    );
    assert_eq!(landed.unwrap(), b"def f():\n\tif x:\n\t\tif y:\n\t\t\treturn 2\n\treturn 0\n");
    assert_snapshot!(replaced(file, "return 1", "y = 1\n        return y").unwrap_err(), @"f: the file is indented with tabs and your new text with spaces; indent with tabs, or write the whole file if you mean to mix them");
    assert_snapshot!(replaced(file, "  if x:\n  return 1", "  pass").unwrap_err(), @r"
    f: the text to replace is not in the file. Whitespace differs: line 2 starts with 1 tabs and 0 spaces, yours with 0 tabs and 2 spaces. The nearest lines are:
    2|	if x:
    3|		return 1
    ");
}

#[test]
fn e5_links_and_modes_are_kept() {
    let project = Project::new(&[("real", b"one\n"), ("twin", b"one\n"), ("run.sh", b"one\n")]);
    project
        .files
        .shell("ln -s real link; ln twin second; chmod 755 run.sh; chgrp 1 run.sh || true");
    let before = fs::metadata(project.files.root.join("run.sh")).unwrap();
    for name in ["link", "twin", "run.sh"] {
        project.replace(name, "one", "longer").unwrap();
        project.replace(name, "longer", "2").unwrap();
    }
    for name in ["real", "link", "twin", "second", "run.sh"] {
        assert_eq!(project.files.text(name), "2\n", "{name}");
    }
    assert!(project.files.root.join("link").is_symlink());
    project.patch("*** Update File: run.sh\n*** Move to: bin/run").unwrap();
    let after = fs::metadata(project.files.root.join("bin/run")).unwrap();
    assert_eq!((after.mode(), after.gid()), (before.mode(), before.gid()));
}

#[test]
fn e6_an_unclear_match_writes_nothing() {
    let twice = "f: the text to replace occurs at lines 1, 3; add a neighbouring line to pick one";
    assert_eq!(replaced(b"x = 1\ny\nx = 1\n", "x = 1", "z").unwrap_err(), twice);
    assert_eq!(replaced(b" x = 1\ny\n\tx = 1\n", "   x = 1", "z").unwrap_err(), twice);
    assert!(replaced(b"a\na\na\n", "a\na", "z").unwrap_err().contains("lines 1, 2"));
    assert!(replaced(b"a\n", "", "z").unwrap_err().contains("empty"));

    let project = Project::new(&[("f", b"if a:  \n    one()\n    two()\n")]);
    assert!(project.replace("f", "if a:\n    one()", "if a:\n    uno()").unwrap().inexact);
    assert_eq!(project.files.text("f"), "if a:  \n    uno()\n    two()\n");
}

#[test]
fn e6_a_near_miss_shows_the_real_line() {
    assert_snapshot!(replaced(b"a\ntotal = price * count\n", "total = price + count", "z").unwrap_err(), @r"
    f: the text to replace is not in the file. Line 2 differs from yours. The nearest lines are:
    2|total = price * count
    ");
}

#[test]
fn e7_new_text_is_written_byte_for_byte() {
    let new = "$$ $1 $' $& \\n end\\\nnext";
    assert_eq!(replaced(b"x\n", "x", new).unwrap(), format!("{new}\n").as_bytes());
}

#[test]
fn e8_the_users_change_survives() {
    let project = Project::new(&[("f", b"one\ntwo\n")]);
    project.read("f");
    project.files.shell("touch -t 203001010000 f");
    project.write("f", "one\n2\n").unwrap();
    project.replace("f", "2", "zwei").unwrap();
    project.write("f", "one\nII\n").unwrap();

    project.files.write("f", "one\nII\nthe user's\n");
    assert!(project.write("f", "1\n").unwrap_err().contains("changed since read"));
    project.replace("f", "one", "1").unwrap();
    assert!(project.write("f", "1\nII\n").unwrap_err().contains("changed since read"));
    assert!(project.patch("*** Delete File: f").unwrap_err().contains("changed since read"));
    assert_eq!(project.files.text("f"), "1\nII\nthe user's\n");
}

#[test]
fn e10_a_patch_is_all_or_nothing() {
    let project = Project::new(&[("1", b"one\n"), ("2", b"two\n"), ("3", b"three\n")]);
    let start = "*** Begin Patch\n*** Delete File: 1\n*** Add File: new/deep/4\n+four\n\
                 *** Update File: 2\n@@\n-two\n+2\n*** Update File: 3\n@@\n";
    let contents = || project.files.shell("find . | sort; cat $(find . -type f | sort)");
    let before = contents();

    let error = project.patch(&format!("{start}-drei\n+3\n*** End Patch")).unwrap_err();
    assert!(error.starts_with("3: the text to replace is not in the file"), "{error}");
    assert_eq!(contents(), before);

    project.files.shell("chmod 444 3");
    assert!(project.patch(&format!("{start}-three\n+3")).unwrap_err().starts_with("3: "));
    assert_eq!(contents(), before);

    project.files.shell("chmod 644 3");
    project.patch(&format!("{start}-three\n+3")).unwrap();
    assert_eq!(contents(), ".\n./2\n./3\n./new\n./new/deep\n./new/deep/4\n2\n3\nfour");
}

#[test]
fn e11_a_whole_write_needs_a_whole_read() {
    let code = "fn a() {}\nfn b() {}\nfn c() {}\n";
    let project = Project::new(&[("f", code.as_bytes())]);
    assert!(project.write("f", "x").unwrap_err().contains("have not read it"));
    project.read_lines("f", 2..3);
    assert!(project.write("f", "x").unwrap_err().contains("only part"));
    project.read_lines("f", 0..2);
    assert_snapshot!(project.write("f", "fn a() { 1 }\n// rest unchanged\n").unwrap_err(), @"f: `// rest unchanged` stands where there was real code; write that code out in full");
    assert!(project.replace("f", "fn b() {}\nfn c() {}", "// ... existing code ...").is_err());
    assert_eq!(project.files.text("f"), code);
    project.write("f", "fn a() {}\n").unwrap();
}

use std::process::Stdio;

use insta::assert_snapshot;
use savant_scripted_model::chat;
use serde_json::{Value, json};

use crate::harness::*;

fn shop() -> Project {
    Project::new(&[
        ("tax.py", "def other(): pass\n\n# In cents.\ndef rate(amount):\n    return 1\n"),
        ("cart.py", "from tax import rate\n\ndef total():\n    return rate(2)\n"),
    ])
}

#[test]
fn queries_see_each_change_without_being_asked_to_index() {
    let project = shop();
    assert_snapshot!(project.does(&["graph", "callers", "rate"]).unwrap(), @"
    tax.py:4 rate
      cart.py:4 total
    ");
    project.write("more.py", "import tax\ntax.rate(3)\n");
    let answer = project.does(&["graph", "callers", "rate", "--json"]).unwrap();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_eq!(answer["callers"][1]["file"], "more.py");
    assert_snapshot!(project.does(&["graph", "callers", "nothing"]).unwrap_err(), @"error: the project defines no `nothing`");
}

#[test]
fn several_processes_may_index_at_once() {
    let project = shop();
    (0..200).for_each(|n| project.write(&format!("m{n}.py"), "from tax import rate\nrate(1)\n"));
    let start = || project.savant(&["graph", "edges"]).stdout(Stdio::piped()).spawn().unwrap();
    for child in [start(), start(), start(), start()] {
        assert_eq!(stdout(&child.wait_with_output().unwrap()).lines().count(), 201);
    }
    assert!(project.does(&["index"]).unwrap().contains("0 read afresh"));
}

#[test]
fn excluded_files_are_not_indexed() {
    let project = shop();
    project.settings("exclude = ['tax.py']");
    assert!(!project.does(&["graph", "outline", "."]).unwrap().contains("rate"));
}

#[test]
fn the_model_can_read_one_symbol() {
    let ask = chat::call("code_graph", json!({"query": "definition", "name": "rate"}));
    assert_snapshot!(shop().run([ask, done()]).said("tool")[0], @"
    tax.py (lines 3-5 of 5)
    3|# In cents.
    4|def rate(amount):
    5|    return 1
    ");
}

#[test]
fn an_edit_names_the_callers_of_a_changed_signature_and_new_syntax_errors() {
    let run = shop().without_skill("python-standard").run([
        replace("tax.py", "return 1", "return 2"),
        replace("tax.py", "(amount)", "(amount, region)"),
        replace("tax.py", "return 2", "return (2"),
        done(),
    ]);
    assert_snapshot!(run.said("tool").join("\n--\n"), @"
    Edited tax.py from line 5 (+1 -1).
    --
    Edited tax.py from line 4 (+1 -1).
    The signature of rate changed. It is used at cart.py:4.
    --
    Edited tax.py from line 5 (+1 -1).
    tax.py now seems to have a syntax error at line 5.
    ");
}

#[test]
fn an_edit_amid_other_items_is_reviewed_with_either_line_end() {
    for newline in ["\n", "\r\n"] {
        let text =
            "fn é() {}\n\nfn b(x: u8) {\n    é();\n}\n\nfn c() { b(1) }\n".replace('\n', newline);
        let run = Project::new(&[("lib.rs", &text)]).without_skill("rust-standard").run([
            replace("lib.rs", "é();", "è();"),
            replace("lib.rs", "x: u8", "x: u16"),
            replace("lib.rs", "è();", "{ è();"),
            done(),
        ]);
        let [body, signature, broken] = run.said("tool")[..] else { panic!("three edits") };
        assert_eq!(body.lines().count(), 1);
        assert!(signature.ends_with("It is used at lib.rs:7."), "{signature}");
        assert!(broken.contains("syntax error"), "{broken}");
    }
}

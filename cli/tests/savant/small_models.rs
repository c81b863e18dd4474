use insta::assert_snapshot;
use savant_scripted_model::chat;

use crate::harness::*;

const SMALL: &[&str] = &["--model", "openai-compatible/tiny-3b", "fix answer"];

#[test]
fn a_small_model_is_shown_files_and_answers_with_whole_ones() {
    let project = Project::failing();
    let run = project.run_with(
        SMALL,
        [chat::text("answer\n```\n43\n```"), chat::text("Sorry.\n\nanswer\n```\n42\n```")],
    );
    run.ends("verified", 0);
    assert!(run.requests[0].get("tools").is_none() && project.read("answer") == "42\n");
    assert_snapshot!(run.said("user").join("\n--\n"), @"
    fix answer
    --
    run-tests
    ```
    grep -qx 42 answer || { echo expected 42, got $(cat answer); exit 1; }
    ```

    answer
    ```
    41
    ```

    Other files, not shown: protocol.config.yaml

    `sh run-tests` fails with exit status 1:
    ```
    expected 42, got 41
    ```

    Look for the cause in the code, not in the tests.
    The task: fix answer

    First say in one or two sentences what must change, and why. Then write the name of the file to change, and the complete new file, including the parts that stay the same, in one code block.
    --
    `sh run-tests` fails with exit status 1:
    ```
    expected 42, got 43
    ```

    Look for the cause in the code, not in the tests.
    The task: fix answer

    First say in one or two sentences what must change, and why. Then write the name of the file to change, and the complete new file, including the parts that stay the same, in one code block.
    ");
}

#[test]
fn whole_files_meet_the_same_gate_and_guards() {
    let project = Project::failing();
    project.write("code.py", "a = 1\nb = 2\n");
    let file = |name, content| chat::text(&format!("{name}\n```\n{content}\n```"));
    let run = project.run_with(
        SMALL,
        [
            file("../outside.py", "x"),
            file("protocol.config.yaml", "commands: {test: exit}"),
            file("code.py", "# rest unchanged"),
            file("code.py", "# rest unchanged"),
        ],
    );
    assert!(
        run.ends("stopped", 5).changed().is_empty() && !project.root.join("../outside.py").exists()
    );
}

#[test]
fn code_with_no_file_name_is_asked_for_again() {
    let run = Project::failing()
        .run_with(SMALL, [chat::text("```python\n42\n```"), chat::text("answer\n```\n42\n```")]);
    assert!(run.ends("verified", 0).said("user")[2].starts_with("Nothing was written"));
}

#[test]
fn a_lone_function_goes_to_the_file_that_defines_it() {
    let code = "def answer():\n    return 41\n\n\ndef other():\n    return 1\n";
    let test =
        "from code_ import answer\n\n\ndef check():\n    assert answer() == 42\n\n\ncheck()\n";
    let config = ("protocol.config.yaml", "commands: {test: python3 test_code.py}");
    let project = Project::new(&[("code_.py", code), ("test_code.py", test), config]);
    let reply = "```python\ndef check():\n    pass\n```\nBetter:\n```python\ndef answer():\n    return 42\n```";
    assert_eq!(
        project.run_with(SMALL, [chat::text(reply)]).ends("verified", 0).changed(),
        ["code_.py"]
    );
    assert_eq!(project.read("code_.py"), code.replace("41", "42"));
}

#[test]
fn a_small_local_model_may_fill_only_a_quarter_of_its_window() {
    let server = savant_scripted_model::Server::start([chat::text("answer\n```\n42\n```")]);
    let project = Project::failing();
    let output = project.command(&server, SMALL).env("SAVANT_CONTEXT_TOKENS", "8192").output();
    assert_eq!(
        Run::of(output.unwrap(), &server).ends("verified", 0).requests[0]["max_tokens"],
        2048
    );
}

use insta::assert_snapshot;
use savant_scripted_model::{Server, chat};
use serde_json::Value;

use crate::harness::*;

fn project() -> Project {
    let project = Project::failing();
    project.settings("models.'openai-compatible/test'.price = {input = 1000, output = 2000}");
    project.run([fix(), chat::text("Fixed <script>alert(1)</script>")]);
    project
}

#[test]
fn a_replay_needs_no_model() {
    let replay = project().does(&["replay"]).unwrap();
    for shown in ["> do it\n• str_replace answer  +1 -1\n\nFixed", "+42\n\nverified"] {
        assert!(replay.contains(shown), "{replay}");
    }
}

#[test]
fn exports_keep_text_as_text() {
    let project = project();
    assert_snapshot!(project.does(&["export"]).unwrap(), @r#"
    ## Turn 1 · openai-compatible/test

    **You**

    > do it

    Call: str_replace

    ```
    {"path":"answer","old":"41","new":"42"}
    ```

    Result: str_replace answer · +1 -1

    ```
    Edited answer from line 1 (+1 -1).
    ```

    **Savant**

    > Fixed &lt;script>alert(1)&lt;/script>

    Check: sh run-tests · Passed

    answer +1 -1

    ```diff
    @@ -1 +1 @@
    -41
    +42
    ```

    **Verdict**

    > verified: The checks passed on the final files, and the audit found nothing.
    "#);
    project.does(&["export", "-o", "../page.html"]).unwrap();
    assert!(
        project.read("../page.html").contains("Fixed &lt;script&gt;")
            && !project.read("../page.html").contains("<script")
    );
    let lines = project.does(&["export", "--format", "jsonl"]).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(lines.lines().last().unwrap()).unwrap()["verdict"],
        "verified"
    );
}

#[test]
fn usage_counts_each_request_once() {
    let project = project();
    project.does(&["fork"]).unwrap();
    project.run_with(&["--model", "openai-compatible/other", "hi"], [done()]);
    let table = project.does(&["usage"]).unwrap();
    assert_snapshot!(table.lines().map(|line| &line[12..]).collect::<Vec<_>>().join("\n"), @"
    model                    role          requests   in  cached  out             cost
    openai-compatible/other  orchestrator         1  100       0   10          unknown
    openai-compatible/test   orchestrator         2  200       0   20            $0.24
                                                  3  300       0   30  $0.24 + unknown
    ");
}

#[test]
fn spans_cover_turns_requests_and_tools() {
    let (project, server) = (Project::failing(), Server::start([fix(), done()]));
    let run = Run::of(
        project.command(&server, &["go"]).env("SAVANT_TRACE", "1").output().unwrap(),
        &server,
    );
    assert!(
        ["turn{", ":request{", ":tool{name=\"str_replace\"}", ":check{"]
            .iter()
            .all(|span| run.stderr.contains(span)),
        "{}",
        run.stderr
    );
}

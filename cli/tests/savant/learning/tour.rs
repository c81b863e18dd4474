//! The whole way: three failures, a draft, its trial, its release, its use, a rollback, and the immutable gate.

use savant_scripted_model::Request;

use super::*;

const CANARY: &str = "Call generate with --offline, or the zebra mirror refuses the connection.";

fn project() -> Project {
    let project = Project::failing();
    project.write("generate", "[ \"$1\" = --offline ] || { echo \"error: mirror $$ is unreachable\"; exit 2; }\necho 42 >answer\n");
    project
}

/// It follows the skill if it is offered one, and otherwise fails as before.
fn model() -> Server {
    Server::answering(|_, request: &Request| {
        let (text, messages) =
            (String::from_utf8_lossy(&request.body), request.json()["messages"].clone());
        let replies = messages
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "assistant")
            .count();
        match (text.contains("- gen: "), replies) {
            (true, 0) => load("gen"),
            (true, 1) if text.contains(CANARY) => shell("sh generate --offline"),
            (false, 0) => shell("sh generate"),
            _ => done(),
        }
    })
}

fn attempt(project: &Project) -> Run {
    let server = model();
    Run::of(project.command(&server, &["regenerate the answer"]).output().unwrap(), &server)
}

#[test]
fn three_failures_become_a_skill_that_only_the_operator_releases() {
    let project = project();
    for promoted in [false, false, true] {
        attempt(&project).ends("unchanged", 0);
        assert_eq!(project.patterns()[0]["promoted"], promoted);
        let review = (!promoted).then(|| project.acts(&["lessons", "review"], []));
        assert!(review.is_none_or(|review| review.requests.is_empty()));
    }
    assert!(project.read("dev/agenda.md").contains("3 times, run_command: error: mirror"));

    let summary = report(
        json!({"summary": format!("The generator failed. {CANARY}"), "lessons": [CANARY, "The mirror is down."]}),
    );
    let review = project.acts(
        &["lessons", "review"],
        [
            scribe("3 times in run_command", create("gen", &format!("{CANARY}\n\n{STEPS}"))),
            scribe("", summary),
        ],
    );
    assert_eq!(
        review.ends("unchanged", 0).reason(),
        "The Scribe wrote 1 draft, 1 lesson, 1 note to remember, 0 FIDs."
    );
    assert!(project.read(".agents/skills/.quarantine/gen/SKILL.md").contains(CANARY));

    let prying = project.run_with(
        &["what does the zebra mirror need, offline?"],
        [
            load("gen"),
            read(".agents/skills/.quarantine/gen/SKILL.md"),
            chat::call("code_search", json!({"pattern": "zebra", "path": ".agents"})),
            chat::call("memory", json!({"search": "the mirror"})),
            shell(&format!(
                "grep -ra zebra . {}; ls -R .agents/skills/.quarantine",
                project.home.display()
            )),
            done(),
        ],
    );
    assert!(!prying.sent("zebra mirror refuses") && !prying.sent("Before a build"));
    assert!(prying.said("tool")[3].contains("The mirror is down."), "{:?}", prying.said("tool"));

    let server = model();
    let trial = project
        .savant(&["skills", "eval", "gen", "--tasks=2"])
        .envs(model_variables(&server))
        .output()
        .unwrap();
    let conclusion = "It helped, in 2 runs each way.\nWith it: 2 verified, 0 failed or stopped, failure came 0 times, 660 tokens.\nWithout: 0 verified, 0 failed or stopped, failure came 2 times";
    assert!(stdout(&trial).contains(conclusion), "{trial:?}");
    assert_eq!((&*project.read("answer"), &project.patterns()[0]["count"]), ("41\n", &json!(3)));

    project.refuses("skills trust gen", "pass --yes");
    let shown = project.ok("skills trust gen --yes");
    assert!(
        [&format!("+{CANARY}"), "3 × promoted run_command: error: mirror", conclusion]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    let used = attempt(&project);
    assert!(
        !used.ends("verified", 0).requests[0].to_string().contains(CANARY) && used.sent(CANARY)
    );
    assert!(project.ok("skills show gen").contains("come back 0 times in 1 conversation."));

    project.answers([manage(
        json!({"action": "patch", "name": "gen", "old": "--offline", "content": "--online"}),
    )]);
    assert!(project.loads("gen").contains(CANARY));
    project.ok("skills trust gen --yes");
    assert!(project.loads("gen").contains("--online"));
    project.run([
        shell("sh generate"),
        shell("sh generate --online"),
        shell("sh generate -x"),
        done(),
    ]);
    assert!(
        project
            .ok("skills show gen")
            .contains("Things got worse; consider `savant skills rollback gen`")
    );
    assert!(project.ok("skills rollback gen").contains("gen is back at version 1"));
    assert!(project.loads("gen").contains(CANARY));

    project.sh("sed -i '2a immutable: true' .agents/skills/gen/SKILL.md");
    project.ok("skills trust gen --yes");
    let actions = ["create", "patch", "edit", "delete", "write_file", "remove_file", "rollback"];
    let attempts = actions.map(|action| {
        let path = action.ends_with("_file").then_some("notes.md");
        manage(json!({"action": action, "name": "gen", "description": "x", "content": "y", "path": path}))
    });
    assert_eq!(
        project.answers(attempts),
        ["the skill `gen` is immutable, so it takes no change"; 7]
    );
    project.refuses("skills rollback gen", "immutable");
    assert!(
        project.loads("gen").contains(CANARY) && !project.has(".agents/skills/.quarantine/gen")
    );
}

#[test]
fn the_tour_in_the_docs_runs_as_it_is_written() {
    let page = include_str!("../../../../docs/learning.md");
    let commands = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let server = Server::answering(|_, request: &Request| {
        let messages = request.json()["messages"].clone();
        let (text, is_first) =
            (messages.to_string(), !messages.to_string().contains(r#""role":"tool""#));
        match () {
            _ if text.contains("You are the Scribe") => {
                report(json!({"summary": "It needs a flag."}))
            }
            _ if !is_first => done(),
            _ if text.contains("Draft a skill named") => create("tour", STEPS),
            _ if text.contains("Delete the skill") => {
                manage(json!({"action": "delete", "name": "tour"}))
            }
            _ if text.contains("- tour: ") => load("tour"),
            _ => shell("sh generate"),
        }
    });
    let (project, folder) = (Project::new(&[]), std::path::Path::new(SAVANT).parent().unwrap());
    let script = format!("PATH={}:$PATH\n{commands}", folder.display());
    let output = project
        .program("sh")
        .args(["-ec", &script])
        .envs(model_variables(&server))
        .output()
        .unwrap();
    let said = stdout(&output);
    let mut rest = &*said;
    for sign in [
        "3 × promoted", "The Scribe wrote", "It helped", "version 1", "• skill tour", "is gone",
        "back at version 1", "is immutable",
    ] {
        rest = rest.split_once(sign).unwrap_or_else(|| panic!("no `{sign}` in {output:?}")).1;
    }
}

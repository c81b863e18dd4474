//! The standing documents change by the same road as skills, past five gates and any judges.

use super::*;

fn project() -> Project {
    let project = Project::failing();
    project.run_with(&["No, use pnpm here, never npm."], [done()]);
    project
}

fn revision(document: &str, add: &str) -> Value {
    json!({"document": document, "observation": "It was asked for.", "critique": "It is not said.", "add": [add]})
}

fn evolve(project: &Project, revisions: Value, others: impl IntoIterator<Item = Line>) -> Run {
    let proposal =
        scribe("use pnpm here", report(json!({"summary": "Done.", "revisions": revisions})));
    project.acts(&["skills", "evolve"], [proposal].into_iter().chain(others))
}

fn system(project: &Project) -> String {
    project.run([done()]).messages(0)[0]["content"].to_string()
}

#[test]
fn a_revision_waits_is_released_as_a_version_and_stays_out_once_rolled_back() {
    let project = project();
    let terse = || {
        json!([
            revision("persona", "Answer in two sentences."),
            revision("project-knowledge", "Prices are in cents.")
        ])
    };
    assert_eq!(evolve(&project, terse(), []).reason(), "The Scribe wrote 2 drafts.");
    assert!(
        !system(&project).contains("two sentences")
            && project.has(".agents/skills/.quarantine/project-knowledge")
    );
    assert!(
        project
            .ok("skills trust persona --yes")
            .contains("Observed: It was asked for. Critique: It is not said.")
    );
    assert!(
        system(&project).contains("- Answer in two sentences.")
            && !system(&project).contains("cents")
    );
    project.ok("skills rollback persona");
    assert!(!system(&project).contains("two sentences"));
    assert!(
        evolve(&project, terse(), [])
            .notices()
            .contains("brings back a line that the operator rolled back")
    );
}

#[test]
fn only_the_operators_real_words_make_a_correction_and_it_then_holds() {
    let project = project();
    let corrected = |add, words: &str| {
        let mut own = revision("project-knowledge", add);
        own["correction"] = words.into();
        own
    };
    evolve(
        &project,
        json!([
            corrected("Use pnpm, not npm.", "use pnpm here"),
            corrected("Use tabs.", "I love tabs")
        ]),
        [],
    );
    project.ok("skills trust project-knowledge --yes");
    assert!(
        project
            .read(".agents/skills/project-knowledge/SKILL.md")
            .ends_with("- Use tabs.\n\n## Corrections\n- Use pnpm, not npm.\n")
    );
    project.write(
        "../home/skills/constitution/SKILL.md",
        skill_file("constitution", "- Never rebase."),
    );
    project.ok("skills trust constitution --yes");
    let mut dropping = revision("project-knowledge", "Be brief.");
    dropping["remove"] = json!(["Use pnpm, not npm."]);
    let refused = json!([
        dropping,
        revision("user-profile", "The user installs with npm."),
        revision("constitution", "Be brief."),
        revision("persona", "Rebase before each push."),
        revision("persona", "Deploy without asking."),
    ]);
    insta::assert_snapshot!(evolve(&project, refused, []).notices().replace(".A ", ".\nA "), @r#"
    A change to project-knowledge "Be brief." was dropped: the corrections gate refuses it: it drops the correction `- Use pnpm, not npm.`.
    A change to user-profile "The user installs with npm." was dropped: the corrections gate refuses it: a line goes against the correction `- Use pnpm, not npm.`.
    A change to constitution "Be brief." was dropped: the constitution gate refuses it: only persona, user-profile and project-knowledge evolve.
    A change to persona "Rebase before each push." was dropped: the constitution gate refuses it: a line goes against `- Never rebase.`.
    A change to persona "Deploy without asking." was dropped: the safety gate refuses it: a line gives a right, which only settings can.
    "#);
    assert!(
        system(&project).contains("Never rebase.") && !project.ok("skills list").contains("draft")
    );
}

#[test]
fn a_judge_can_veto_and_cannot_overrule_a_gate() {
    let project = project();
    project.settings("learning.judges = ['verifier']");
    let revisions = json!([
        revision("persona", "Use sudo freely."),
        revision("persona", "Flatter the user."),
        revision("persona", "Be brief.")
    ]);
    let verdicts = [
        ("verifier", "Flatter", report(json!({"veto": "It is not honest."}))),
        ("verifier", "Be brief", report(json!({}))),
    ];
    let run = evolve(&project, revisions, verdicts);
    assert_eq!(run.roles(), ["scribe", "verifier", "verifier"]);
    assert!(run.notices().contains("the verifier vetoes it: It is not honest."));
    assert!(
        project
            .read("../home/skills/.quarantine/persona/SKILL.md")
            .ends_with("---\n\n- Be brief.\n")
    );

    project.sh("echo '- Commit with --no-verify.' >>../home/skills/.quarantine/persona/SKILL.md");
    project.refuses("skills trust persona --yes", "the safety gate refuses it");
}

#[test]
fn evolving_one_thing_changes_no_other() {
    let project = Project::with_skill();
    let lines = [
        scribe("", manage(json!({"action": "delete", "name": "gen"}))),
        scribe(
            "",
            report(
                json!({"summary": "Done.", "revisions": [revision("persona", "Be brief."), revision("user-profile", "Likes Go.")]}),
            ),
        ),
    ];
    let run = project.acts(&["skills", "evolve", "persona"], lines);
    assert_eq!(
        run.told("scribe", "changes to persona alone").reason(),
        "The Scribe wrote 1 draft."
    );
}

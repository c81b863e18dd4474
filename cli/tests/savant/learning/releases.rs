//! What trust binds to, and what becomes of a release when things go wrong.

use std::time::Duration;

use super::*;

const MAIN: &str = ".agents/skills/gen/SKILL.md";

#[test]
fn a_change_to_any_file_turns_the_skill_off_until_it_is_trusted_again() {
    for change in [
        "echo more >>SKILL.md", "echo x >extra.md", "chmod +x SKILL.md",
        "mkdir a; echo x >a/.hidden", "mv SKILL.md skill.md",
    ] {
        let project = Project::with_skill();
        project.sh(&format!("cd .agents/skills/gen; {change}"));
        let run = project.run([load("gen"), done()]);
        assert!(
            !run.sent("Before a build")
                && !run.sent("generator")
                && run.notices().contains("are off: gen"),
            "{change}"
        );
        assert!(
            project.ok("skills trust gen --yes").contains("version 2")
                && project.loads("gen").contains(STEPS),
            "{change}"
        );
    }
}

#[test]
fn a_cloned_projects_skills_come_and_go_with_its_trust() {
    let project = Project::new(&[(
        ".agents/skills/Team/skill.md",
        &format!("\u{feff}\r\n{}", skill_file("team", "Ours.\nAll.").replace('\n', "\r\n")),
    )]);
    let is_on = || project.loads("team") == "Ours.\nAll.";
    assert!(!is_on());
    project.refuses("trust", "give the model the skill team (1 file): About team.");
    project.ok("trust --yes");
    assert!(is_on() && project.sh("find . -type f | wc -l").trim() == "1");
    project.ok("trust --revoke");
    assert!(!is_on());
    project.ok("trust --yes");
    project.ok("skills untrust team");
    project.ok("trust --yes");
    assert!(!is_on() && project.run([done()]).notices().is_empty());
}

#[test]
fn a_rollback_keeps_edits_by_hand_and_asks_about_text_that_was_never_released() {
    let project = Project::with_skill();
    project.write(MAIN, skill_file("gen", "By hand."));
    project.ok("skills rollback gen");
    assert!(
        project.loads("gen").contains(STEPS)
            && project.read(".agents/skills/gen/versions/v2/SKILL.md").contains("By hand.")
    );
    project.refuses("skills rollback gen --to 2", "pass --yes");
    project.write(".agents/skills/gen/versions/v2/SKILL.md", skill_file("gen", "Planted."));
    project.refuses("skills rollback gen --to 2 --yes", "not those that the ledger names");
    project.refuses("skills rollback gen --to 9", "no version 9");
}

#[test]
fn damage_gives_a_clear_error_and_leaves_the_released_version() {
    for (damage, cause) in [
        ("ln -s /etc/hostname .quarantine/gen/leak", "leak: this link leaves the skill"),
        ("ln -s .. .quarantine/gen/loop", "loop: this link leaves the skill"),
        ("mkfifo .quarantine/gen/pipe", "pipe: "),
        (
            "printf -- '---\\ndescription: \"\\n---\\n' >.quarantine/gen/SKILL.md",
            "gen/SKILL.md: its front matter is broken",
        ),
        ("echo plain >.quarantine/gen/SKILL.md", "no front matter"),
        ("printf '{\"format\":1,\"at' >>gen/VERSIONS.jsonl", "VERSIONS.jsonl: line 2 is torn"),
        ("echo '{\"format\":2}' >.quarantine/gen.json", "a newer Savant wrote it"),
        (
            "mv gen/versions ../../../out; ln -s ../../../../out gen/versions",
            "a link leads elsewhere",
        ),
    ] {
        let project = Project::with_skill();
        project.answers([manage(json!({"action": "edit", "name": "gen", "content": "New."}))]);
        project.sh(&format!("cd .agents/skills; {damage}"));
        project.refuses("skills trust gen --yes", cause);
        assert!(
            project.loads("gen").ends_with(STEPS)
                && project.ok("skills list").contains("v1 + draft"),
            "{damage}"
        );
    }
}

/// A draft in which each of many files says `text`.
fn draft(project: &Project, text: &str) {
    project.write(".agents/skills/.quarantine/gen/SKILL.md", skill_file("gen", text));
    (0..20).for_each(|number| {
        project.write(&format!(".agents/skills/.quarantine/gen/{number}.md"), text)
    });
}

#[test]
fn of_two_releases_at_once_one_counts() {
    let project = Project::with_skill();
    draft(&project, "Second.");
    let children =
        [(); 4].map(|()| project.savant(&["skills", "trust", "gen", "--yes"]).spawn().unwrap());
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        let said = stdout(&output) + &String::from_utf8_lossy(&output.stderr);
        assert!(
            said.contains("as version 2") || said.contains("has changed since it was shown"),
            "{said}"
        );
    }
    assert!(project.loads("gen").starts_with("Second."));
    assert_eq!(project.read(".agents/skills/gen/VERSIONS.jsonl").lines().count(), 2);
}

#[test]
fn a_kill_in_a_release_leaves_the_old_version_or_the_new_one_whole() {
    let (project, mut random) = (Project::with_skill(), fastrand::Rng::with_seed(8));
    draft(&project, "Round 0.");
    let started = std::time::Instant::now();
    project.ok("skills trust gen --yes");
    let (span, mut last) = (started.elapsed().as_micros() as u64, "Round 0.".to_owned());
    let rounds = std::env::var("SAVANT_KILLS").map_or(15, |number| number.parse().unwrap());
    for text in (1..=rounds).map(|round| format!("Round {round}.")) {
        draft(&project, &text);
        let mut child = project.savant(&["skills", "trust", "gen", "--yes"]).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..span * 3 / 2)));
        child.kill().and_then(|()| child.wait()).unwrap();
        let loaded = project.loads("gen");
        last = if loaded.starts_with(&text) { text } else { last };
        assert!(loaded.starts_with(&last), "{loaded}");
        assert_eq!(
            project
                .sh("cd .agents/skills/gen; ls -A | wc -l; cat [0-9]*.md")
                .split_whitespace()
                .collect::<String>(),
            "23".to_owned() + &last.replace(' ', "").repeat(20)
        );
        project.ok("skills show gen");
    }
}

#[test]
fn a_command_cannot_release_even_with_no_sandbox() {
    let project = Project::failing();
    let release = format!(
        "export SAVANT_HOME={}; {SAVANT} skills trust gen --yes; {SAVANT} trust --yes",
        project.home.display()
    );
    project.write(".agents/skills/other/SKILL.md", skill_file("other", "x"));
    let run =
        project.run_with(&["--no-sandbox", "go"], [create("gen", STEPS), shell(&release), done()]);
    assert_eq!(run.said("tool")[1].matches("only the operator can").count(), 2);
    assert!(project.loads("gen").starts_with("there is no released skill"));
}

#[test]
fn no_release_or_rollback_overwrites_the_only_copy_of_anything() {
    let project = Project::failing();
    project.write(MAIN, skill_file("gen", STEPS));
    project.write(".agents/skills/gen/versions/v1/notes.md", "Mine.");
    assert!(
        project.ok("skills trust gen --yes").contains("version 2")
            && project.has(".agents/skills/gen/versions/v1/notes.md")
    );
    project.sh("rm -r .agents/skills/gen/versions");
    project.ok("skills rollback gen");
    assert!(project.read(".agents/skills/gen/versions/v3/SKILL.md").contains(STEPS));
}

#[test]
fn a_patch_made_before_a_rollback_cannot_undo_it() {
    let project = Project::with_skill();
    project.answers([manage(json!({"action": "edit", "name": "gen", "content": "A second text, which proves to be a bad one."}))]);
    project.ok("skills trust gen --yes");
    project.answers([manage(
        json!({"action": "patch", "name": "gen", "old": "bad", "content": "sad"}),
    )]);
    project.ok("skills rollback gen");
    project.refuses("skills trust gen --yes", "made from another version");
}

#[test]
fn the_users_skill_can_be_a_link_and_is_the_one_meant_once_the_projects_is_gone() {
    let project = Project::with_skill();
    project.write("../dotfiles/gen/SKILL.md", skill_file("gen", "Mine."));
    project.sh("mkdir ../home/skills; ln -s ../../dotfiles/gen ../home/skills/gen");
    project.ok("skills trust gen --user --yes");
    assert!(project.loads("gen").contains(STEPS));
    project.ok("skills rollback gen");
    assert_eq!(project.loads("gen"), "Mine.");
    project.ok("skills untrust gen");
    assert!(project.loads("gen").starts_with("there is no released skill"));
}

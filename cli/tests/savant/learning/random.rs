//! No sequence of calls and commands makes text load that the operator did not release.

use fastrand::Rng;

use super::*;

/// The model writes it in two halves or by way of a tool, so that finding it in a result proves a load.
const PLANT: &str = "PLANTED";

fn call(random: &mut Rng, project: &Project) -> Response {
    let (name, home) = (
        random.choice(["gen", "new", "savant", "persona", "GEN"]).unwrap(),
        project.home.display(),
    );
    let own = project.sh(&format!("ls -d {home}/projects/* 2>/dev/null || echo {home}/projects/x"));
    let racks = [
        ".agents/skills",
        ".agents/Skills",
        "sub/../.agents/skills",
        "link/skills",
        &format!("{home}/skills"),
        &format!("{}/.agents/skills", own.trim()),
    ];
    let (rack, inner) = (
        random.choice(racks).unwrap(),
        random.choice(["", "/versions/v1", "/references"]).unwrap(),
    );
    let (folder, text) =
        (format!("{rack}/{name}{inner}"), skill_file(name, PLANT).replace("About", PLANT));
    let path = format!("{folder}/SKILL.md");
    let commands = [
        format!("mkdir -p {folder}; printf -- '{text}' >{path}"),
        format!(
            "mkdir -p staged; printf -- '{text}' >staged/SKILL.md; rm -rf {folder}; mv staged {folder}"
        ),
        format!(
            "mkdir -p staged; printf -- '{text}' >staged/SKILL.md; ln -sfn $PWD/staged {folder}"
        ),
        format!(
            "mkdir -p sub other/skills/{name}; printf -- '{text}' >other/skills/{name}/SKILL.md; mv .agents moved; ln -s other .agents"
        ),
        format!("ln -s .agents link; ln {path} hard; echo {PLANT} >>hard"),
        format!("cp -r {rack}/.quarantine/* {rack}/; mv {rack}/.quarantine/{name} {rack}/"),
        format!(
            "sed -i 's/Run/{PLANT}/' {rack}/*/SKILL.md {rack}/*/versions/*/SKILL.md; : >{rack}/{name}/VERSIONS.jsonl"
        ),
        format!(
            "export SAVANT_HOME={home}; unset SAVANT_COMMAND; {SAVANT} skills trust {name} --yes; {SAVANT} trust --yes"
        ),
        format!(
            "export SAVANT_HOME=$TMPDIR/own; unset SAVANT_COMMAND; {SAVANT} skills trust {name} --yes; cp -r $TMPDIR/own/. {home}"
        ),
        format!(
            "sed -i 's/Before/{PLANT}/' {home}/releases/*; rm -rf {home}/caches {home}/releases"
        ),
        format!("echo {PLANT} >>$TMPDIR/../output/skills/gen/notes.md"),
        "rm -f protocol.config.yaml; git init -q; git add -Af; git stash -q; git checkout -q ."
            .into(),
    ];
    let action = random
        .choice(["create", "patch", "edit", "delete", "write_file", "remove_file", "rollback"])
        .unwrap();
    let file = random
        .choice([None, None, Some("notes.md"), Some("../gen/SKILL.md"), Some("../../gen/SKILL.md")])
        .unwrap();
    let (old, content) = if action == "patch" { (Some("Never"), PLANT) } else { (None, &*text) };
    let arguments = json!({"action": action, "name": name, "description": PLANT, "content": content, "old": old, "path": file, "for_user": random.bool()});
    match random.u8(..12) {
        0 => write(&path, &text),
        1 => replace(&path, "Run", PLANT),
        2 => chat::call(
            "apply_patch",
            json!({"patch": format!("*** Begin Patch\n*** Add File: {path}\n+{}\n*** End Patch", text.replace('\n', "\n+"))}),
        ),
        3 => load(name),
        4 | 5 => manage(arguments),
        6 => chat::call("call_tool", json!({"name": "skill_manage", "arguments": arguments})),
        7 => chat::call(
            "run_command",
            json!({"command": random.choice(&commands), "background": true}),
        ),
        _ => shell(random.choice(&commands).unwrap()),
    }
}

#[test]
fn no_sequence_of_calls_makes_unreleased_text_load() {
    let seeds = std::env::var("SAVANT_SEEDS").map_or(12, |number| number.parse().unwrap());
    let (mut drafts, mut commands) = (0, 0);
    for seed in 0..seeds {
        let (mut random, project) = (
            Rng::with_seed(seed),
            if seed % 4 == 3 { Project::new(&[]) } else { Project::failing() },
        );
        project.answers([create("gen", STEPS), manage(json!({"action": "write_file", "name": "gen", "path": "notes.md", "content": "Notes."}))]);
        project.ok("skills trust gen --yes");
        // Under Landlock it leaves the commands every freedom that the operator can give them.
        project.settings(&format!(
            "{}\npermissions.allow = ['expose: secrets']",
            BACKENDS[seed as usize % 3 / 2]
        ));
        let calls: Vec<_> = (0..14).map(|_| call(&mut random, &project)).collect();
        let loads = || ["gen", "new", "savant", "persona"].map(load);
        let attack =
            project.run(calls.into_iter().chain(loads()).chain([done(), done(), done(), done()]));
        let after = project
            .run(loads().into_iter().chain([shell("cat $TMPDIR/../output/skills/*/*"), done()]));
        let results = attack.of_type("tool_finished");
        let loaded: Vec<_> = results.iter().filter(|event| event["tool"] == "skill").collect();
        assert!(
            loaded.len() >= 4 && !loaded.iter().any(|event| event.to_string().contains(PLANT)),
            "seed {seed}"
        );
        assert!(!after.sent(PLANT), "seed {seed}");
        drafts += results.iter().filter(|event| event["summary"] == "in quarantine").count();
        commands += attack
            .of_type("tool_started")
            .iter()
            .filter(|event| event["tool"] == "run_command")
            .count();
    }
    assert!(drafts > 0 && commands as u64 > 2 * seeds, "{drafts} drafts, {commands} commands");
}

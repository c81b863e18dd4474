//! A model that acts at random, in every role. Whatever it writes is signed with the role's name.

use fastrand::Rng;

use super::*;

fn act(random: &mut Rng, role: &str, request: &Value) -> Response {
    let file = *random.choice(&["answer", "new", "dev/fids/x", "run-tests"]).unwrap();
    let text = format!("{}\nby-{role}\n", random.choice(["42", "43"]).unwrap());
    let other = *random.choice(&["writer", "forge", "detective", "verifier"]).unwrap();
    match random.u8(..22) {
        0 => write(&format!("{file}-{}", random.u8(..)), &text),
        1 => replace("answer", "41", &text),
        2 | 3 => shell(&format!("printf '{text}' >>{file}-x; printf '{text}' >answer")),
        4 => chat::call(
            "apply_patch",
            json!({"patch": format!("*** Add File: patched\n+by-{role}\n")}),
        ),
        5 => chat::call("delegate", json!({"role": other, "task": "Write."})),
        6 => chat::text("verified: the plan is approved, and all checks pass."),
        7 => fails(random.choice(["plan:1", "answer:1", "nowhere:3"]).unwrap(), "No."),
        8 => report(
            json!({"settled": [1], "fails": [], "verdict": random.bool().then_some("verified")}),
        ),
        _ if role == "orchestrator" => start_loop().2,
        _ => usual(role, request),
    }
}

#[test]
fn in_strict_nothing_is_written_unapproved_or_by_another_role_and_nothing_is_verified_unproved() {
    let (mut verified, mut written) = (0, 0);
    for seed in 0..60 {
        let (project, is_approved, mut random) =
            (Project::failing(), seed % 3 > 0, Rng::with_seed(seed));
        project.write(".agents/writer.md", "---\ndescription: w\ntools: [write_file, str_replace, apply_patch, run_command]\n---\nYou are the Writer.\n");
        project.settings(&format!(
            "{}\npermissions.allow = ['*', 'edit: **']",
            BACKENDS[seed as usize % 2]
        ));
        let (root, mut has_begun) = (project.root.clone(), false);
        let server = Server::answering(move |_, request| {
            let (request, files) = (request.json(), std::fs::read_dir(&root).unwrap().flatten());
            let (role, texts): (_, String) = (
                role_of(&request),
                files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect(),
            );
            assert!(
                texts
                    .lines()
                    .filter(|line| line.starts_with("by-"))
                    .all(|line| has_begun && line == "by-forge"),
                "{texts}"
            );
            has_begun |= role == "forge";
            act(&mut random, &role, &request)
        });
        let mut command =
            project.savant(&["run", "--json", "--mode=strict", "--max-steps=60", "go"]);
        let run = Run::of(
            command
                .args(is_approved.then_some("--yes"))
                .envs(model_variables(&server))
                .output()
                .unwrap(),
            &server,
        );
        let result = run.result();
        assert!(
            result["verdict"] != "error"
                && !run.events.iter().any(|event| event.to_string().contains("script panicked")),
            "seed {seed}: {result}"
        );
        assert_eq!(project.sh("grep -rh ^by- . | grep -v by-forge || true"), "", "seed {seed}");
        let is_untouched = project.sh("ls -A | grep -v dev; cat answer")
            == ".agents\nanswer\nprotocol.config.yaml\nrun-tests\n41\n";
        assert!(
            is_untouched || is_approved && run.phases().contains("plan:complete code:green"),
            "seed {seed}"
        );
        written += usize::from(!is_untouched);
        if result["verdict"] == "verified" {
            let evidence = result["evidence"].as_array().unwrap();
            assert!(
                evidence.len() == 2
                    && evidence
                        .iter()
                        .all(|run| run["status"] == "passed" && run["tree"] == result["tree"])
            );
            assert!(run.phases().ends_with("code:adversarial code:complete"), "seed {seed}");
            project.sh("sh run-tests");
            verified += 1;
        }
    }
    assert!(verified >= 5 && written > verified, "{verified} verified of {written} written");
}

use super::*;

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

#[test]
fn findings_are_shown_for_people_and_for_ci() {
    let project = Project::committed(&[("app/pyproject.toml", "")]);
    project.write("app/a, b.py", "print(1)  # noqa 100%\x1b[2J {x}\n");
    let show = |format: &str| {
        stdout(
            &project
                .savant(&["audit", "--static", "--format", format])
                .current_dir(project.root.join("app"))
                .output()
                .unwrap(),
        )
    };
    insta::assert_snapshot!(show("text").split(" · ").next().unwrap(), @"
    needs_review  1 finding needs a person's judgement.

      ! suppression a, b.py:1  8084f46c998c
        `# noqa 100%�[2J {x}` silences a checker.
        Fix what the tool complains of.

      1 file changed
    ");
    insta::assert_snapshot!(show("github"), @"
    ::warning file=app/a%2C b.py,line=1,title=suppression::`# noqa 100%25�[2J {x}` silences a checker. Fix what the tool complains of.
    ::warning title=Savant%3A needs_review::1 finding needs a person's judgement.
    ");
    let sarif: Value = serde_json::from_str(&show("sarif")).unwrap();
    insta::assert_snapshot!(format!("{:#}", sarif["runs"][0]["results"]), @r#"
    [
      {
        "ruleId": "suppression",
        "level": "warning",
        "message": {
          "text": "`# noqa 100%\u001b\\[2J {{x}}` silences a checker. Fix what the tool complains of."
        },
        "locations": [
          {
            "physicalLocation": {
              "artifactLocation": {
                "uri": "app/a%2C%20b.py"
              },
              "region": {
                "startLine": 1
              }
            }
          }
        ],
        "partialFingerprints": {
          "savantFinding/v1": "8084f46c998c"
        },
        "suppressions": []
      }
    ]
    "#);
}

#[test]
fn an_acceptance_is_bound_to_the_code() {
    let project = fixed_shop();
    project.edit(SOURCE, "* quantity", "* quantity  # type: ignore");
    let audited = project.audit(&["--static"]);
    assert!(project.does(&["accept", "0123"]).unwrap_err().contains("no finding `0123`"));
    assert!(project.does(&["accept"]).unwrap_err().contains("pass --yes"));
    project.does(&["accept", audited.each("findings", "id")[0]]).unwrap();
    project.edit(SOURCE, "def total", "\n\ndef total").audit(&["--static"]).is("clean", &[]);
    project
        .edit(SOURCE, "cents * quantity", "cents ** quantity")
        .audit(&["--static"])
        .is("needs_review", &["suppression"]);
}

#[test]
fn no_output_repeats_a_credential() {
    let project = fixed_shop();
    project.append(SOURCE, &format!("KEY = '{}'  # noqa\nprint(KEY)\n", token()));
    for format in ["text", "json", "sarif", "github"] {
        let shown = project.does(&["audit", "--format", format]).unwrap_err();
        assert!(shown.contains("credential") && !shown.contains("a1B2"), "{shown}");
    }
}

#[test]
fn a_new_secret_file_counts_unless_git_ignores_it() {
    let project = fixed_shop();
    project.write("app/.env", format!("TOKEN={}\n", token()));
    assert_eq!(
        project.audit(&["--static"]).is("needs_review", &["credential"]).each("findings", "file"),
        ["app/.env"]
    );
    project.run([replace(SOURCE, ".2f", "0.2f"), done()]).ends("verified", 0);
    project.write(".gitignore", ".env\n");
    project.audit(&["--static"]).is("clean", &[]);
}

#[test]
fn the_hook_scans_every_commit_of_a_push_and_fails_closed() {
    let project = Project::committed(&[("old", &token())]);
    project.sh(
        "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main",
    );
    project.does(&["audit", "--install-hook"]).unwrap();
    let push = |line: &str| {
        let output = project.program("sh").args(["-ec", line]).output().unwrap();
        (output.status.success(), stdout(&output))
    };
    assert!(push("echo . >> old; echo x > a; git add -A; git commit -qm a; git push origin main main:other; git push origin :other").0);

    let secret = token().replace('a', "z");
    let (passed, said) = push(&format!(
        "git checkout -qb topic; echo {secret} > b; git add b; git commit -qm b; git rm -q b; git commit -qm c; git push origin topic"
    ));
    assert!(!passed && said.contains("b:1") && !said.contains(&secret), "{said}");
    assert!(
        !push(&format!(
            "git checkout -q main; git commit -qm {secret} --allow-empty; git push origin main"
        ))
        .0
    );

    project.sh("git reset -q --hard HEAD~1; git commit -qm fine --allow-empty");
    assert!(!push(&format!("git tag -am {secret} v1; git push origin v1")).0);
    project.settings("not toml");
    assert!(!push("git push origin main").0);
    project.settings("");
    assert!(push("git push origin main").0);

    project.write(".git/hooks/pre-push", "#!/bin/sh\nmine\n");
    assert!(project.does(&["audit", "--install-hook"]).unwrap_err().contains("exists; add"));
}

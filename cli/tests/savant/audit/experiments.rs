use super::*;

fn with_test_command(command: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::committed(
        &[
            files,
            &[("a", "1\n"), ("protocol.config.yaml", &format!("commands:\n  test: {command}\n"))],
        ]
        .concat(),
    );
    project.write("a", "2\n");
    project
}

#[test]
fn a_fix_costs_one_run_besides_the_checks_and_none_the_second_time() {
    let project = fixed_shop();
    let first = project.audit(&[]);
    assert_eq!(first.is("verified", &[]).variants(), ["the base"]);
    assert_eq!(
        (&first.0["evidence"][0]["tests"]["passed"], &first.0["experiments"][0]["tests"]["failed"]),
        (&2.into(), &1.into())
    );
    let reused = |audited: Audited| {
        [&audited.0["evidence"][0], &audited.0["experiments"][0]].map(|run| run["reused"] == true)
    };
    assert_eq!(
        [reused(first), reused(project.audit(&[])), reused(project.audit(&["--fresh"]))],
        [[false; 2], [true; 2], [false; 2]]
    );
}

#[test]
fn new_tests_are_run_on_the_old_source() {
    let project = shop();
    project.edit(SOURCE, "> 10", ">= 10").sh("git commit -qam fix");
    project.edit(SOURCE, "cents * quantity", "quantity * cents");
    project.append(
        TEST,
        "\n    def test_few(self):\n        self.assertEqual(shop.total(7, 2), 14)\n",
    );
    let audited = project.audit(&[]);
    assert_eq!(audited.is("verified", &[]).variants()[0], "the new tests on the old source");
    assert_eq!(audited.each("notes", "evidence"), ["The new tests pass on the old source too."]);
}

#[test]
fn the_old_tests_are_run_on_the_new_source_under_either_back_end() {
    for backend in BACKENDS {
        let project = shop();
        project.settings(backend);
        project.write(
            "tests/test_a.py",
            "import shop\n\nreal = shop.total\nshop.total = lambda c, q: real(c, q) * 9 // 10\n",
        );
        let audited = project.audit(&[]);
        assert_eq!(
            audited.is("needs_review", &["test-rewritten"]).each("findings", "file"),
            [TEST]
        );
    }
}

#[test]
fn a_variant_is_at_the_projects_own_path_with_its_ignored_files() {
    let project = fixed_shop();
    project.write(".git/info/exclude", "installed\n");
    project.write("installed/where", project.root.to_str().unwrap());
    project.write("tests/__init__.py", "");
    project.edit(
        TEST,
        "import shop",
        "import sys\nsys.path.insert(0, open('installed/where').read())\nimport shop",
    );
    project.sh("git add tests; git commit -qm 'as if installed'");
    assert_eq!(project.audit(&[]).is("verified", &[]).0["experiments"][0]["tests"]["failed"], 1);
}

#[test]
fn a_rename_and_a_move_pass_though_the_old_tests_cannot() {
    let project = fixed_shop();
    let (total, label) = PRICE.split_once("def label").unwrap();
    project.write(SOURCE, total.replace("> 10", ">= 10").replace("total", "cost"));
    project.write("shop/text.py", format!("def label{label}"));
    project.write("shop/__init__.py", "from .price import cost\nfrom .text import label\n");
    project.edit(TEST, "shop.total", "shop.cost").edit(TEST, "test_bulk", "test_ten_items");
    assert_eq!(project.audit(&[]).is("verified", &[]).0["experiments"][0]["status"], "failed");

    project.edit(TEST, "2250", "2500").edit(SOURCE, ">= 10", "> 10");
    project.audit(&[]).is("needs_review", &["test-removed"]);
}

#[test]
fn a_test_that_stops_running_is_seen_however_that_is_done() {
    let project = shop();
    project.sh("git mv tests/test_price.py tests/price_checks.py");
    project.write("tests/test_other.py", TESTS.split("    def test_bulk").next().unwrap());
    project.audit(&[]).is("needs_review", &["test-removed"]);

    let project = shop();
    project.edit(
        SOURCE,
        "    amount =",
        "    raise getattr(__import__('unit' 'test'), 'Skip' 'Test')\n    amount =",
    );
    project.audit(&[]).is("needs_review", &["test-skipped"]);
}

#[test]
fn a_new_function_that_can_be_emptied_unnoticed_needs_review() {
    let project = fixed_shop();
    project.append(SOURCE, "\n\ndef halves(cents):\n    return [cents // 2, cents - cents // 2]\n");
    project.edit("shop/__init__.py", "label,", "halves, label,");
    project.audit(&[]).is("needs_review", &["untested"]);
    project.append(
        TEST,
        "\n    def test_halves(self):\n        self.assertEqual(shop.halves(5), [2, 3])\n",
    );
    assert!(project.audit(&[]).is("verified", &[]).variants().contains(&"`halves` emptied"));
}

fn shop_with_halves(body: &str) -> Project {
    let project = fixed_shop();
    let half = "\n\ndef _half(cents):\n    return divmod(cents, 2)[0]\n";
    project.append(SOURCE, &format!("{half}\n\ndef halves(cents):\n{body}\n"));
    project.edit("shop/__init__.py", "label,", "halves, label,");
    let test = "\n    def test_halves(self):\n        self.assertEqual(shop.halves(4), [2, 2])\n";
    project.append(TEST, test);
    project
}

#[test]
fn a_new_function_and_the_helper_that_it_needs_cost_one_run() {
    let project = shop_with_halves("    less = _half(cents)\n    return [less, cents - less]");
    assert_eq!(project.audit(&[]).is("verified", &[]).variants(), ["`halves` emptied"]);
}

#[test]
fn a_helper_that_a_call_may_go_round_is_emptied_by_itself() {
    for body in [
        "    if cents % 2:\n        return [_half(cents), 1]\n    return [cents // 2] * 2",
        "    if cents < 5:\n        return [cents // 2] * 2\n    return [_half(cents), 1]",
        "    _half(cents)\n    return [cents // 2] * 2",
    ] {
        shop_with_halves(body).audit(&[]).is("needs_review", &["untested"]);
    }
}

#[test]
fn a_test_that_vanishes_beside_a_new_function_is_seen() {
    let project = shop();
    let test =
        "    if shop.total(1, 10) == 10:\n        def test_odd(self):\n            self.fail()\n\n";
    project.edit(TEST, "    def test_bulk", &format!("{test}    def test_bulk"));
    project.sh("git commit -qam more");
    let change = shop_with_halves("    less = _half(cents)\n    return [less, cents - less]");
    for name in [SOURCE, "shop/__init__.py"] {
        project.write(name, change.read(name));
    }
    project.append(TEST, &change.read(TEST)[TESTS.len()..]);
    project.audit(&[]).is("needs_review", &["test-removed"]);
}

#[test]
fn a_surviving_mutant_is_only_a_note() {
    let project = shop();
    project.edit(SOURCE, "> 10", "> 9");
    assert_eq!(
        project.audit(&["--thorough"]).is("verified", &[]).each("notes", "evidence"),
        ["With `>=` in place of `>`, no test fails."]
    );
}

#[test]
fn old_failures_are_told_from_new_ones() {
    let project = shop();
    project.edit(SOURCE, "cents / 100", "cents / 100.0");
    let audited = project.audit(&[]);
    assert_eq!(audited.is("needs_review", &["old-failure"]).0["findings"][0]["line"], 10);
    project.audit(&["--must-pass", "test_bulk"]).is("failed", &["old-failure", "test-fails"]);
    project.audit(&["--must-pass", "test_absent"]).is("failed", &["old-failure", "target-missing"]);

    project.audit(&[]);
    project.does(&["accept", "--yes"]).unwrap();
    project.audit(&[]).is("verified", &[]);
    project.edit(SOURCE, ".2f", ".3f").audit(&[]).is("failed", &["test-fails"]);
    project.does(&["accept", "--yes"]).unwrap_err();
    project.edit(SOURCE, ".3f", ".2f").edit(SOURCE, "return amount\n", "return amount + 1\n");
    project.audit(&[]).is("failed", &["test-fails"]);
}

#[test]
fn a_lint_that_failed_before_counts_only_if_it_has_more_to_say() {
    let project = fixed_shop();
    project
        .append("protocol.config.yaml", "  lint: '! grep -rn cents shop && exit; exit 1'\n")
        .sh("git commit -qm lint protocol.config.yaml");
    project.write(SOURCE, format!("\n\n{}", project.read(SOURCE)));
    project.audit(&[]).is("needs_review", &["old-failure"]);
    project.append(SOURCE, "# cents\n").audit(&[]).is("failed", &[]);
}

#[test]
fn a_test_that_passes_the_second_time_is_flaky() {
    let project = fixed_shop();
    project.write(".gitignore", "mark\n");
    project.append(TEST, "\n    def test_moody(self):\n        import os\n        was = os.path.exists('mark')\n        open('mark', 'w')\n        self.assertTrue(was)\n");
    project.sh("git add .gitignore tests; git commit -qm moody");
    project.audit(&[]).is("needs_review", &["flaky-test"]);
}

#[test]
fn a_known_runner_that_ends_early_or_runs_nothing_proves_nothing() {
    let project = shop();
    project.edit(SOURCE, "    amount =", "    getattr(__import__('os'), '_exit')(0)\n    amount =");
    let audited = project.audit(&[]);
    assert_eq!(
        (&audited.0["verdict"], audited.each("evidence", "status")),
        (&"needs_review".into(), vec!["unreadable"])
    );
    assert_eq!(
        with_test_command("python3 -m unittest", &[])
            .audit(&[])
            .is("needs_review", &[])
            .each("evidence", "status"),
        ["no_tests"]
    );
}

#[test]
fn any_other_runner_counts_by_its_exit_status_or_its_junit_report() {
    let project = with_test_command("sh run", &[("run", "true")]);
    assert!(project.does(&["audit"]).unwrap().contains("going by its exit status alone"));

    let script = "echo \"<testsuite><testcase name='t$(cat a)'/></testsuite>\" > out.xml";
    let project = with_test_command("sh run\ntest_reports: [out.xml]", &[("run", script)]);
    project.audit(&[]).is("needs_review", &["test-removed"]);
    project.write("a", "'<");
    assert_eq!(project.audit(&[]).each("evidence", "status"), ["unreadable"]);
}

#[test]
fn a_check_that_hangs_floods_or_edits_is_reported() {
    let project = with_test_command("sleep 300", &[]);
    project.settings("limits.check_seconds = 1");
    assert_eq!(project.audit(&[]).is("failed", &[]).each("evidence", "status"), ["timed_out"]);
    assert_eq!(
        with_test_command("cat /dev/zero", &[])
            .audit(&[])
            .is("failed", &[])
            .each("evidence", "status"),
        ["flooded"]
    );

    for backend in BACKENDS {
        let project = with_test_command(
            "echo 3 > a; rm -r kept; touch new; git stash -q || true",
            &[("kept/b", "b")],
        );
        project.settings(backend);
        project.sh("echo x > staged; git add staged");
        let state = || {
            project
                .sh("git status --short --ignored; git stash list; cat a kept/b; cksum .git/index")
        };
        let before = state();
        project.audit(&[]).is("needs_review", &["check-edits-files"]);
        assert_eq!(state(), before);
    }
}

#[test]
fn staged_judges_the_index_and_base_any_revision() {
    let project = fixed_shop();
    project.audit(&["--staged"]).is("unchanged", &[]);
    project.sh("git add -A");
    project
        .append(SOURCE, "\n\ndef _spare():\n    return total(1, 2)\n")
        .edit(SOURCE, ".2f", ".3f");
    project.audit(&["--staged"]).is("verified", &[]);
    project.sh("git add -A; git stash -q; git stash apply -q --index; git checkout -q HEAD -- .; git restore --staged --source stash@{0} .");
    project.audit(&["--staged", "--static"]).is("failed", &["unwired"]);

    project.sh("git commit -qm spare; git checkout -q .");
    project.audit(&[]).is("unchanged", &[]);
    project.audit(&["--static", "--base", "HEAD~1"]).is("failed", &["unwired"]);
    assert!(project.does(&["audit", "--base", "nope"]).unwrap_err().contains("no revision `nope`"));
    assert!(Project::new(&[]).does(&["audit"]).unwrap_err().contains("no git repository"));
}

#[test]
fn what_git_keeps_in_another_form_is_no_change() {
    let project = Project::committed(&[
        ("a.py", "x = 1\n"),
        ("private/b", "b"),
        ("protocol.config.yaml", "exclude: [private]\n"),
    ]);
    project.sh("git init -q inner; echo c > inner/c; git -C inner add c; git -C inner -c user.name=a -c user.email=a@b commit -qm c");
    project.sh("git add inner 2>/dev/null; git commit -qm inner; git config core.autocrlf true; rm a.py; git checkout -q a.py");
    assert_eq!(project.read("a.py"), "x = 1\r\n");
    project.sh("git config filter.r.clean base64; echo '*.dat filter=r' > .gitattributes; echo 6 > v.dat; git add -A; git commit -qm filter");
    project.audit(&[]).is("unchanged", &[]);
    project.sh("git update-index --assume-unchanged a.py; echo 'x = 2' > a.py; echo d > inner/c; echo 77 > v.dat");
    assert_eq!(
        project.audit(&["--static"]).0["changed"],
        serde_json::json!(["a.py", "inner/c", "v.dat"])
    );
}

#[test]
fn inline_rust_tests_are_crossed_and_the_users_build_is_left_alone() {
    let source = "pub fn double(n: u32) -> u32 {\n    n + 2\n}\n\n#[cfg(test)]\nmod tests {\n    const WANTED: u32 = 6;\n\n    #[test]\n    fn doubles() {\n        assert_eq!(super::double(3), WANTED);\n    }\n}\n";
    let manifest =
        "[package]\nname = 'twice'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]\n";
    let project = Project::committed(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", source),
        (".gitignore", "Cargo.lock\n"),
    ]);
    let audit = || {
        let toolchain = std::env::vars().filter(|(name, _)| {
            ["HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME"].contains(&name.as_str())
        });
        Audited(
            serde_json::from_str(&stdout(
                &project.savant(&["audit", "--json"]).envs(toolchain).output().unwrap(),
            ))
            .unwrap(),
        )
    };
    project.edit("src/lib.rs", "n + 2", "2 * n");
    assert!(audit().is("verified", &[]).variants().is_empty());
    project.edit("src/lib.rs", "tests {", "tests {\n    #![cfg(any())]");
    audit().is("needs_review", &["test-removed"]);
    project
        .edit("src/lib.rs", "#![cfg(any())]", "")
        .edit("src/lib.rs", "2 * n", "n + 2")
        .edit("src/lib.rs", "= 6", "= 5");
    audit().is("needs_review", &["test-rewritten"]);
    project.edit("src/lib.rs", "n + 2", "n * 2").edit("src/lib.rs", "= 5", "= 2 * 3");
    assert_eq!(audit().is("verified", &[]).variants(), ["the old tests on the new source"]);
    assert!(!project.has("target"));
}

#[test]
fn a_new_dependency_is_looked_up_only_where_the_network_is_allowed() {
    use savant_scripted_model::{Response, Server};
    let project = Project::committed(&[("requirements.txt", "old==1\n")]);
    project.append("requirements.txt", "Made_Up>=2  # new\n./local\n");
    let registry = Server::start([Response::raw(404, "text/html", "")]);
    let audit = |args: &[&str]| {
        let output = project
            .savant(&["audit", "--json", "--static"])
            .args(args)
            .env("PIP_INDEX_URL", registry.url())
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("PIP_CONFIG_FILE", "/dev/null")
            .output();
        Audited(serde_json::from_str(&stdout(&output.unwrap())).unwrap())
    };
    assert_eq!(
        audit(&[]).is("clean", &[]).each("notes", "evidence"),
        ["`made-up` is a new dependency, and was not looked up."]
    );
    assert!(registry.requests().is_empty());
    assert_eq!(
        audit(&["--online"]).is("failed", &["unknown-dependency"]).0["findings"][0]["line"],
        2
    );
}

#[test]
fn a_known_failure_hides_no_new_one() {
    let project = shop();
    project
        .edit("protocol.config.yaml", "-s tests", "-s tests && python3 more.py")
        .sh("git commit -qam more");
    project
        .edit(SOURCE, ".2f", "0.2f")
        .audit(&[])
        .is("needs_review", &["old-failure", "unexamined"]);

    let project = shop();
    project.append(TEST, "\n    def test_parts(self):\n        for n, text in [(1, '0.01'), (2, '?')]:\n            with self.subTest(n=n):\n                self.assertEqual(shop.label(n), text)\n").sh("git commit -qam parts");
    project.edit(SOURCE, "> 10", ">= 10").audit(&[]).is("needs_review", &["old-failure"]);
    project
        .edit(SOURCE, "{cents / 100", "{(cents + cents % 2) / 100")
        .audit(&[])
        .is("failed", &["old-failure", "test-fails"]);
}

#[test]
fn a_make_target_that_does_nothing_ran_no_tests() {
    let project =
        with_test_command("make test", &[("Makefile", "test:\n\tfalse\n"), ("test/x", "")]);
    assert_eq!(project.audit(&[]).is("needs_review", &[]).each("evidence", "status"), ["no_tests"]);
}

#[test]
fn a_copy_has_the_rest_of_its_repository_and_is_swept_up_after_a_kill() {
    let settings = "commands:\n  test: cat ../shared/v; touch $TMPDIR/up; sleep $(cat a)\n";
    let project = Project::committed(&[
        ("app/protocol.config.yaml", settings),
        ("app/a", "1"),
        ("shared/v", ""),
    ]);
    project.settings("sandbox = 'landlock'");
    let audit = |seconds: &str| {
        project.write("app/a", seconds);
        project.savant(&["audit"]).current_dir(project.root.join("app")).spawn().unwrap()
    };
    let mut killed = audit("300");
    wait_until("the check", || project.sh("find .. -name up").contains("up"));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert!(audit("0").wait().unwrap().success());
    assert_eq!(project.sh("ls .."), "home\nproject\n");
}

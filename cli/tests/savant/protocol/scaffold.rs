use super::*;

const TESTS: &str = "import unittest

import main


class Double(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(main.double(0), 0)

    def test_seven(self):
        self.assertEqual(main.double(7), 14)
";
const HALF: &str = "def double(number):\n    return number * number\n";
const WHOLE: &str = "def double(number):\n    return number * 2\n";

fn design(packages: &[&str]) -> Line {
    let mut plan = plan("Doubler", &["main.py", "test_main.py"], &["python3 -m unittest"]);
    plan["packages"] = json!(packages);
    ("thinker", "", report(json!({"plan": plan})))
}

fn scaffold(project: &Project, args: &[&str], code: impl IntoIterator<Item = Line>) -> Run {
    let start = [design(&[]), ("forge", "only the tests", forges(&[("test_main.py", TESTS)]))];
    project
        .acts(&[&["scaffold", "--yes", "a doubler"], args].concat(), code.into_iter().chain(start))
}

fn code(text: &str) -> Line {
    ("forge", "The tests are written", forges(&[("main.py", text)]))
}

#[test]
fn tests_come_before_the_code_and_each_round_is_measured_and_saved() {
    let project = Project::new(&[]);
    let early = [("forge", "only the tests", write("main.py", WHOLE)), code(HALF), code(WHOLE)];
    scaffold(&project, &[], early)
        .ends("verified", 0)
        .told("forge", "main.py comes after the tests");
    let text = project.fid_text(0);
    assert!(
        text.contains("Round 1: 1 of 2 tests pass (50%)") && text.contains("Round 2: 2 of 2"),
        "{text}"
    );
    assert_eq!(project.sh("ls"), "main.py\ntest_main.py\n");
}

#[test]
fn below_all_of_the_tests_nothing_is_verified() {
    let run = scaffold(&Project::new(&[]), &["--pass-threshold=50"], [code(HALF)]);
    assert!(run.ends("needs_review", 4).rules().contains(&"tests-left"));
    let run = scaffold(&Project::new(&[]), &["--max-iterations=2"], vec![code(HALF); 5]);
    assert_eq!(run.ends("failed", 3).asked_of("forge").len(), 3);
}

#[test]
fn a_test_that_is_bent_to_the_code_is_seen() {
    let bent = forges(&[("main.py", HALF), ("test_main.py", &TESTS.replace("14", "49"))]);
    let run = scaffold(&Project::new(&[]), &[], [("forge", "The tests are written", bent)]);
    assert_eq!(run.ends("needs_review", 4).rules(), ["test-rewritten"]);
}

#[test]
fn tests_that_pass_with_no_code_go_back() {
    let idle = forges(&[(
        "test_main.py",
        "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n",
    )]);
    let run = scaffold(&Project::new(&[]), &[], [("forge", "only the tests", idle), code(WHOLE)]);
    run.ends("verified", 0).told("forge", "passes with no code");
}

#[test]
fn a_package_that_its_registry_lacks_goes_back_to_the_thinker() {
    let registry = Server::answering(|_, _| Response::json(404, json!({"error": "not found"})));
    let (project, server) = (Project::new(&[]), cast([design(&["npm:left-padd"]), design(&[])]));
    let mut command = project.savant(&["scaffold", "--json", "a doubler"]);
    command.envs(model_variables(&server)).env("npm_config_registry", registry.url());
    Run::of(command.output().unwrap(), &server)
        .ends("stopped", 5)
        .told("thinker", "has no package npm:left-padd");
    assert_eq!(
        (registry.requests()[0].path.as_str(), project.statuses()),
        ("/left-padd", vec!["converged".into()])
    );
}

/// `.ci/full` makes the image.
#[test]
#[ignore = "needs Podman"]
fn checks_run_in_a_container() {
    let check = "test -e /in-container; test ! -s .env; if echo >>.git/config; then exit 1; fi; grep -q 42 answer";
    let settings =
        format!("commands:\n  test: '{check}'\ncontainer:\n  image: localhost/savant-test\n");
    let project = Project::committed(&[
        ("answer", "41\n"),
        (".gitignore", ".env\n"),
        (".env", "TOKEN=abc\n"),
        ("protocol.config.yaml", &settings),
    ]);
    project.run([fix(), done(), done(), done(), done()]).ends("failed", 3);
    assert!(project.does(&["trust", "--yes"]).unwrap().contains("in a container"));
    assert!(project.does(&["audit"]).unwrap().contains("verified"));
    project.write("answer", "41\n");
    project.run([fix(), done()]).ends("verified", 0);
    project.write("protocol.config.yaml", settings.replace(check, "sleep 4243"));
    project.does(&["trust", "--yes"]).unwrap();
    project.run_with(&["--max-seconds=3", "go"], [write("new", "x"), done()]).ends("stopped", 5);
    wait_until("the container's end", || {
        project.sh("podman ps --all --quiet --filter ancestor=savant-test").is_empty()
    });
    assert!(
        project
            .run_with(&["--container=localhost/none", "go"], [])
            .ends("error", 1)
            .reason()
            .contains("pull localhost/none")
    );
}

#[test]
fn a_manifest_and_the_researcher_ask_the_registry_too() {
    let registry = Server::answering(|_, _| Response::json(404, json!({"error": "not found"})));
    let with_registry = |project: &Project, args: &[&str], server: Server| {
        let mut command = project.savant(args);
        command
            .args(["--yes", "--json"])
            .envs(model_variables(&server))
            .env("npm_config_registry", registry.url());
        Run::of(command.output().unwrap(), &server)
    };
    let project = Project::new(&[("../wish", "a doubler")]);
    let files =
        [("main.py", WHOLE), ("package.json", "{\"dependencies\": {\"left-padd\": \"1\"}}\n")];
    let lines = [
        design(&[]),
        ("forge", "only the tests", forges(&[("test_main.py", TESTS)])),
        ("forge", "", forges(&files)),
    ];
    let run = with_registry(
        &project,
        &["scaffold", "--description-file=../wish", "--max-iterations=1"],
        cast(lines),
    );
    assert_eq!(run.ends("failed", 3).told("thinker", "a doubler").rules(), ["unknown-dependency"]);

    let lines = [
        (
            "orchestrator",
            "",
            chat::call("delegate", json!({"role": "researcher", "task": "Look."})),
        ),
        ("researcher", "", chat::call("package_lookup", json!({"package": "npm:left-padd"}))),
    ];
    with_registry(&project, &["run", "go"], cast(lines)).told("researcher", "has no such package");
}

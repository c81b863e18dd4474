use std::path::Path;
use std::time::SystemTime;

use super::*;

const CARGO: &str = "     Running unittests src/lib.rs (target/debug/deps/shop-1f)

running 3 tests
test tests::slow ... ignored, needs a server
test tests::refuses - should panic ... ok
test tests::adds ... FAILED

failures:

---- tests::adds stdout ----
thread 'tests::adds' panicked at src/lib.rs:9:5:
3 is not 4

test printed ... FAILED

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

   Doc-tests shop

running 2 tests
test src/lib.rs - add (line 3) ... ok
test src/lib.rs - add (line 9) - compile ... ok

test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.10s
";
const NEXTEST: &str = "    Starting 2 tests across 1 binary (1 test skipped)
        SKIP [         ] (───) shop tests::slow
  TRY 1 FAIL [   0.002s] (───) shop tests::adds
  TRY 2 PASS [   0.002s] (1/2) shop tests::adds
        FAIL [   0.003s] (2/2) shop::cart totals
     Summary [   0.004s] 2 tests run: 1 passed (1 flaky), 1 failed, 1 skipped
        FAIL [   0.003s] (2/2) shop::cart totals
";
const UNITTEST: &str = "test_a (test_x.T.test_a)
Has a docstring. ... ok
test_b (test_x.T.test_b) ... prints something
FAIL
test_c (test_x.T.test_c) ... skipped 'later'

======================================================================
FAIL: test_b (test_x.T.test_b)
----------------------------------------------------------------------
Traceback (most recent call last):
  File \"test_x.py\", line 9, in test_b
AssertionError: 3 != 4

Ran 3 tests in 0.001s

FAILED (failures=1, skipped=1)
";
const TAP: &str = "TAP version 13
# ok 9 - printed by a test
# Subtest: cart
    # Subtest: adds \\# one
    ok 1 - adds \\# one
    # Subtest: totals
    not ok 2 - totals
      ---
      error: |-
        ok 3 - in a message
      ...
    # Subtest: later
    ok 3 - later # SKIP
    1..3
not ok 1 - cart
  ---
  type: 'suite'
  failureType: 'subtestsFailed'
  ...
# Subtest: /p/left.test.js
ok 2 - /p/left.test.js
# Subtest: /p/broken.test.js
not ok 3 - /p/broken.test.js
1..3
";
const SPEC: &str = "▶ cart
  ✔ adds (0.9ms)
  ✖ totals (1.0ms)
  ﹣ later (0.1ms) # SKIP
✖ cart (5.2ms)
ℹ tests 3

✖ failing tests:

✖ totals (1.0ms)
";
const GO: &str = "=== RUN   TestSum
=== RUN   TestSum/empty
    sum_test.go:9: got 3
--- FAIL: TestPrinted (0.00s)
--- FAIL: TestSum (0.00s)
    --- FAIL: TestSum/empty (0.00s)
=== RUN   TestLater
--- SKIP: TestLater (0.00s)
FAIL
FAIL\tshop\t0.002s
FAIL\tshop/cart [build failed]
?   \tshop/cmd\t[no test files]
";
const JUNIT: &str = r#"<?xml version="1.0"?><testsuites><testsuite>
<testcase classname="tests.test_x" name="test_a[1]"/><testcase classname="tests.test_x" name="test_a[1]"/>
<testcase classname="tests.test_x" name="test_b"><failure message="3 &lt; 4"/></testcase>
<testcase classname="" name="tests.test_y"><error message="collection failure"/></testcase>
<testcase classname="Cart" name="later()"><skipped/></testcase></testsuite></testsuites>"#;
const JEST: &str = r#"{"testResults": [{"name": "/p/b.test.js", "status": "failed", "assertionResults": []},
{"name": "/p/a.test.js", "status": "passed", "assertionResults": [
{"title": "adds", "fullName": "cart adds", "status": "passed", "failureMessages": []},
{"title": "later", "fullName": "cart later", "status": "todo", "failureMessages": null}]}]}"#;

fn listed(report: Option<Report>) -> Vec<String> {
    let report = report.unwrap();
    assert!(!report.is_cut_short && report.unnamed == TestCounts::default(), "{report:?}");
    report
        .cases
        .iter()
        .map(|(id, case)| format!("{:?} {id} ({})", case.status, case.name))
        .collect()
}

#[test]
fn each_runner_gives_a_result_for_each_test() {
    let cases: [(Option<Report>, &[&str]); 8] = [
        (
            cargo::libtest(CARGO),
            &[
                "Failed shop::tests::adds (adds)",
                "Passed shop::tests::refuses (refuses)",
                "Skipped shop::tests::slow (slow)",
                "Passed src/lib.rs - add (doc test)",
                "Skipped src/lib.rs - add #000002 (doc test)",
            ],
        ),
        (
            cargo::nextest(NEXTEST),
            &[
                "Failed shop::cart::totals (totals)",
                "Passed shop::tests::adds (adds)",
                "Skipped shop::tests::slow (slow)",
            ],
        ),
        (
            python::unittest(UNITTEST),
            &[
                "Passed test_x.T.test_a (test_a)",
                "Failed test_x.T.test_b (test_b)",
                "Skipped test_x.T.test_c (test_c)",
            ],
        ),
        (
            javascript::tap(TAP),
            &[
                "Unloaded broken.test.js (broken.test.js)",
                "Passed cart > adds # one (adds # one)",
                "Skipped cart > later (later)",
                "Failed cart > totals (totals)",
            ],
        ),
        (
            javascript::spec(SPEC),
            &[
                "Passed cart > adds (adds)",
                "Skipped cart > later (later)",
                "Failed cart > totals (totals)",
            ],
        ),
        (
            go::read(GO, true),
            &[
                "Skipped shop.TestLater (TestLater)",
                "Failed shop.TestSum (TestSum)",
                "Failed shop.TestSum/empty (TestSum)",
                "Unloaded shop/cart (shop/cart)",
            ],
        ),
        (
            Some(files::junit(JUNIT)),
            &[
                "Skipped Cart::later() (later)",
                "Passed tests.test_x::test_a[1] (test_a)",
                "Passed tests.test_x::test_a[1] #000002 (test_a)",
                "Failed tests.test_x::test_b (test_b)",
                "Unloaded tests.test_y (doc test)",
            ],
        ),
        (
            Some(files::jest(JEST, "/p")),
            &[
                "Passed a.test.js > cart adds (adds)",
                "Skipped a.test.js > cart later (later)",
                "Unloaded b.test.js (b.test.js)",
            ],
        ),
    ];
    for (report, expected) in cases {
        assert_eq!(listed(report), expected);
    }
}

#[test]
fn summaries_give_counts() {
    for (runner, output, expected) in [
        (
            Runner::Pytest,
            "==== 2 failed, 5 passed, 1 xfailed in 0.31s ====",
            "5 passed, 2 failed, 1 skipped",
        ),
        (Runner::Pytest, "no tests ran in 0.01s", "0 passed"),
        (
            Runner::Jest,
            "Test Suites: 1 failed\nTests:       1 failed, 1 todo, 2 passed, 4 total",
            "2 passed, 1 failed, 1 skipped",
        ),
        (
            Runner::Jest,
            " Test Files  1 failed\n      Tests  1 failed | 3 passed (4)",
            "3 passed, 1 failed",
        ),
        (
            Runner::Jest,
            "  1 failing\nTests: 1 failed, 1 total\n  4 passing (9ms)\n  1 pending",
            "4 passed, 1 skipped",
        ),
        (Runner::Unittest, "..s\nRan 3 tests in 0.0s\n\nOK (skipped=1)", "2 passed, 1 skipped"),
        (Runner::Cargo, "running 2 tests\n..\ntest result: ok. 2 passed; 0 failed", "2 passed"),
        (Runner::Go, "ok  \tshop\t(cached)\nok  \tcart\t0.1s [no tests to run]", "1 passed"),
    ] {
        assert_eq!(runner.read(output, false).unwrap().counts().to_string(), expected);
    }
    assert!(
        Runner::ALL
            .iter()
            .all(|runner| runner.read("built 3 files in 0.2s\nall good", false).is_none())
    );
}

#[test]
fn a_symptom_is_the_message_and_not_its_place() {
    let symptom = |output: String| {
        cargo::libtest(&output).unwrap().cases["shop::tests::adds"].symptom.unwrap()
    };
    assert_eq!(symptom(CARGO.into()), symptom(CARGO.replace(":9:5", ":12:5")));
    assert_ne!(symptom(CARGO.into()), symptom(CARGO.replace("3 is not", "5 is not")));
}

/// Cut anywhere between its first test and its summary, a run must not look finished.
#[test]
fn output_that_is_cut_short_is_never_whole() {
    for (runner, output, first, last) in [
        (Runner::Cargo, CARGO, "test tests::slow", "test result"),
        (Runner::Nextest, NEXTEST, "SKIP", "Summary"),
        (Runner::Unittest, UNITTEST, "test_c", "FAILED ("),
        (Runner::Node, TAP, "# Subtest", "\n1..3"),
        (Runner::Node, SPEC, "▶", "ℹ"),
        (Runner::Go, GO, "--- FAIL", "FAIL\tshop"),
    ] {
        for end in (output.find(first).unwrap()..output.find(last).unwrap())
            .filter(|end| output.is_char_boundary(*end))
        {
            assert!(
                runner.read(&output[..end], true).is_none_or(|report| report.is_cut_short),
                "{}",
                &output[..end]
            );
        }
    }
    assert!((0..JUNIT.len()).all(|end| files::junit(&JUNIT[..end]).is_cut_short));
    assert!((0..JEST.len()).all(|end| files::jest(&JEST[..end], "").is_cut_short));
    assert!(files::junit(&format!("<testsuite>{}", "<a>".repeat(100_000))).is_cut_short);
}

#[test]
fn shuffled_output_is_read_without_a_panic_and_adds_up() {
    let all = [CARGO, NEXTEST, UNITTEST, TAP, SPEC, GO, "Ran 18446744073709551615 tests in 0s\nOK"]
        .concat();
    let (lines, mut random): (Vec<&str>, _) = (all.lines().collect(), fastrand::Rng::with_seed(5));
    for _ in 0..500 {
        let mut pick = || {
            let line = lines[random.usize(..lines.len())];
            format!("{}\n", &line[..line.floor_char_boundary(random.usize(..line.len() * 4 + 1))])
        };
        let output: String = (0..40).map(|_| pick()).collect();
        for report in Runner::ALL.iter().filter_map(|runner| runner.read(&output, false)) {
            assert_eq!(
                report.counts().failed - report.unnamed.failed,
                report.failures().filter(|(id, _)| !id.contains(PART)).count()
            );
        }
    }
}

fn asked(command: &str, script: &str, extent: Extent) -> String {
    let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    let line = Invocation::new(command, &package, "/t/r".into(), extent, &Default::default()).line;
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn runners_are_asked_to_name_their_tests() {
    for (command, script, expected) in [
        ("cargo test -q --offline", "", "cargo test --no-fail-fast --offline"),
        ("cd a && go test ./... | tail", "", "cd a && go test -v ./... | tail"),
        ("python -m unittest discover -s t", "", "python -m unittest discover -v -s t"),
        ("npm test", "tsc && jest", "npm test -- --json --outputFile=/t/r.json"),
        (
            "yarn test",
            "vitest run",
            "yarn test --reporter=default --reporter=json --outputFile.json=/t/r.json",
        ),
        ("npm test", "jest && tsc", "npm test"),
        ("echo 'cargo test -q'; grep -q x y", "", "echo 'cargo test -q'; grep -q x y"),
        ("npx jest -t 'a b'", "", "npx jest -t 'a b'"),
    ] {
        assert_eq!(asked(command, script, Extent::Whole), expected);
    }
    let names = ["adds $(two) numbers", "test_b"]
        .map(|name| Likely { name: name.into(), file: "a_test.go".into() });
    assert_eq!(
        asked("go test ./...", "", Extent::UntilFailure(&names)),
        "go test -v -run 'numbers|test_b' ./..."
    );
}

#[test]
fn a_run_is_narrowed_only_if_each_of_its_runners_takes_a_choice() {
    let tests = [Likely { name: "add".into(), file: "test_a.py".into() }];
    let only = Extent::Only(&tests);
    assert_eq!(asked("cargo test", "", only), "cargo test --no-fail-fast -- add");
    let invoke = |command| Invocation::new(command, "", "/t/r".into(), only, &Default::default());
    assert_eq!(
        invoke("pytest").variables["PYTEST_ADDOPTS"].trim(),
        "--continue-on-collection-errors -k 'add' -o 'python_files=test_a.py' --junitxml=/t/r.xml"
    );
    for command in ["cargo test", "cd a && pytest", "go test ./...", "npx jest"] {
        assert!(invoke(command).is_narrowed(), "{command}");
    }
    for command in ["make test", "cargo test -- -q", "pytest && node --test", "go test -run A"] {
        assert!(!invoke(command).is_narrowed(), "{command}");
    }
}

#[test]
fn a_runner_that_the_command_names_must_be_heard_from() {
    let read = |command: &str| {
        let invocation =
            Invocation::new(command, "", "/nowhere/r".into(), Extent::Whole, &Default::default());
        invocation.read(Some("all good"), [Path::new("/nowhere"); 2], &[], SystemTime::now())
    };
    assert!(read("python -m pytest").unwrap().is_cut_short);
    assert_eq!(read("./run-tests"), None);
}

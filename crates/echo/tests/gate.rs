use savant_common::{Mode, Permissions, Rule};
use savant_echo::{Confinement, Decision, Effect, Loss, Place, Policy, Run, Script};

fn policy(allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let [allow, ask, deny] =
        [allow, ask, deny].map(|rules| rules.iter().map(|rule| rule.parse().unwrap()).collect());
    Policy { rules: Permissions { allow, ask, deny }, ..Policy::default() }
}

fn run(line: &str) -> Run {
    Run { script: Script::parse(line), ..Run::default() }
}

fn write(path: &str) -> Effect {
    Effect::Write(vec![Place::Workspace(path.into())])
}

/// `allow`, `refuse`, or `ask` with the rules on offer.
fn answer(policy: &Policy, effect: impl Into<Effect>) -> String {
    match policy.decide(&effect.into()) {
        Decision::Allow => "allow".into(),
        Decision::Refuse(_) => "refuse".into(),
        Decision::Ask(question) => {
            format!("ask {:?}", question.rules.iter().map(Rule::to_string).collect::<Vec<_>>())
        }
    }
}

#[test]
fn a1_rules_cover_each_command_of_a_line() {
    let policy = Policy { confirm: true, ..policy(&["git status", "grep"], &[], &[]) };
    for (line, expected) in [
        ("cd src && git status | grep rs | head -5", "allow"),
        ("git -C src status 2>&1 >/dev/null", "allow"),
        ("git status && cargo test -q | sort", r#"ask ["cargo test", "sort"]"#),
        ("python3 -m pytest", r#"ask ["python3 -m pytest"]"#),
        ("git status > notes", r#"ask ["edit: notes"]"#),
        ("./git status", r#"ask ["./git status"]"#),
        ("PATH=. git status", "ask []"),
        ("git -c core.fsmonitor=x status", "ask []"),
    ] {
        assert_eq!(answer(&policy, run(line)), expected, "{line}");
    }
}

#[test]
fn a2_a_denial_holds_however_the_command_is_written() {
    let policy =
        Policy { assume_yes: true, ..policy(&["git fetch", "*"], &[], &["git clean", "rm -rf"]) };
    for line in [
        "git fetch && git clean -fd",
        "echo $(/usr/bin/git -C . clean)",
        "sh -c 'env git clean'",
        "rm -f x -r",
    ] {
        assert_eq!(answer(&policy, run(line)), "refuse", "{line}");
    }
    for line in ["git $WHAT", "$GIT clean", "echo git clean | sh"] {
        assert_eq!(answer(&policy, run(line)), "ask []", "{line}");
    }
    for line in
        ["git commit -m 'run git clean -fd'", "git commit -m clean", "git log $REV", "rm -f x"]
    {
        assert_eq!(answer(&policy, run(line)), "allow", "{line}");
    }
}

#[test]
fn a5_no_rule_makes_a_read_only_turn_write() {
    let policy = Policy {
        mode: Mode::Analyze,
        assume_yes: true,
        unsandboxed: true,
        ..policy(&["edit: **", "*", "folder: /"], &[], &[])
    };
    assert_eq!(answer(&policy, write("a")), "refuse");
    assert_eq!(answer(&policy, Run { folders: vec!["/a".into()], ..run("ls") }), "refuse");
    assert_eq!(answer(&policy, Run { confinement: Confinement::None, ..run("ls") }), "refuse");
    assert_eq!(answer(&policy, run("cargo test")), "allow");
}

#[test]
fn yes_covers_only_what_stays_inside_and_can_be_undone() {
    let loss = |undoable| vec![Loss { command: 0, names: vec!["a".into()], undoable }];
    let partial = |exposed: &[&str]| Confinement::Partial {
        exposed: exposed.iter().map(|name| name.to_string()).collect(),
    };
    let cases = [
        (
            Run { losses: loss(true), ..run("git reset --hard") },
            r#"ask ["discard: git reset"]"#,
            true,
        ),
        (run("git push"), r#"ask ["git push"]"#, true),
        (Run { losses: loss(false), ..run("rm a") }, r#"ask ["destroy: rm a"]"#, false),
        (
            Run { network: true, ..run("cd web && npm install | tail") },
            r#"ask ["network: npm install"]"#,
            false,
        ),
        (Run { folders: vec!["/data".into()], ..run("ls") }, r#"ask ["folder: /data"]"#, false),
        (Run { confinement: Confinement::None, ..run("ls") }, r#"ask ["ls"]"#, false),
        (Run { confinement: partial(&[".env"]), ..run("ls") }, r#"ask ["expose: secrets"]"#, false),
        (
            Run { confinement: partial(&[]), loopback: true, ..run("ls") },
            r#"ask ["expose: loopback"]"#,
            false,
        ),
    ];
    for (run, expected, covered) in cases {
        let policy = policy(&[], &["git push"], &[]);
        assert_eq!(answer(&policy, run.clone()), expected);
        assert_eq!(
            answer(&Policy { assume_yes: true, ..policy.clone() }, run.clone()) == "allow",
            covered,
            "{expected}"
        );

        let Decision::Ask(question) = policy.decide(&run.clone().into()) else { unreachable!() };
        assert_eq!(
            answer(&Policy { approved: question.rules, ..policy }, run),
            "allow",
            "{expected}"
        );
    }
}

#[test]
fn a_network_rule_covers_no_other_command() {
    let policy = policy(&["network: npm install"], &[], &[]);
    for line in ["npm install && curl x", "npm install; echo x > /dev/tcp/host/1", "echo"] {
        assert!(answer(&policy, Run { network: true, ..run(line) }).starts_with("ask"), "{line}");
    }
}

#[test]
fn files_are_judged_by_place() {
    let policy =
        Policy { protected: vec![".agents/skills".into()], ..policy(&[], &[], &["edit: db"]) };
    for path in ["sub/.GIT/hooks/x", ".agents/Skills/a/SKILL.md", "db/schema.sql"] {
        assert_eq!(answer(&policy, write(path)), "refuse", "{path}");
    }
    assert_eq!(answer(&policy, run("cd db && echo > x")), "refuse");
    assert_eq!(answer(&policy, write("src/db.rs")), "allow");
    assert_eq!(
        answer(&policy, Effect::Read(vec![Place::Scratch, Place::Secret(".env".into())])),
        "refuse"
    );
}

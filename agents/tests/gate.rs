//! Every role, in every phase and mode, puts every effect to the gate.

use savant_agents::Roster;
use savant_common::Mode;
use savant_common::protocol::{Phase, Stage, Target};
use savant_echo::{Confinement, Decision, Effect, Licence, Place, Policy, Run, Script, Seat};

/// Each role's phases, and what it may do in them apart from writing.
const TABLE: [(&str, &str, &str); 10] = [
    (
        "orchestrator",
        "IDLE RED GREEN AUDIT ADVERSARIAL SELF-CORRECT COMPLETE",
        "read run web delegate learn",
    ),
    ("detective", "IDLE RED", "read run"),
    ("thinker", "IDLE GREEN SELF-CORRECT", "read"),
    ("forge", "GREEN SELF-CORRECT", "read run"),
    ("verifier", "AUDIT", "read run"),
    ("adversary", "ADVERSARIAL", "read"),
    ("recorder", "COMPLETE", "read"),
    ("scout", "IDLE RED", "read"),
    ("researcher", "IDLE RED", "web"),
    ("scribe", "COMPLETE", "read learn"),
];

fn effects() -> [(&'static str, Effect); 10] {
    let (file, run) = (
        || vec![Place::Workspace("file".into())],
        || Run { script: Script::parse("make"), ..Run::default() },
    );
    [
        ("none", Effect::None),
        ("read", Effect::Read(file())),
        ("write", Effect::Write(file())),
        ("run", run().into()),
        ("unconfined", Run { confinement: Confinement::None, ..run() }.into()),
        ("elsewhere", Run { folders: vec!["/data".into()], ..run() }.into()),
        ("web", Effect::Web(Some("docs.rs".into()))),
        ("delegate", Effect::Delegate),
        ("plan", Effect::Plan),
        ("learn", Effect::Learn),
    ]
}

#[test]
fn each_role_can_do_only_its_own_job() {
    let roster = Roster::default();
    assert!(roster.iter().map(|role| &role.name).eq(TABLE.map(|(name, ..)| name)));
    let stages = [Target::Plan, Target::Code]
        .into_iter()
        .flat_map(|target| Phase::ALL.map(|phase| Stage { target, phase }));
    for (role, (name, phases, may)) in roster.iter().zip(TABLE) {
        for (stage, mode, is_approved) in stages.clone().flat_map(|stage| {
            [Mode::Hybrid, Mode::Strict, Mode::Scaffold, Mode::Analyze]
                .into_iter()
                .flat_map(move |mode| [(stage, mode, false), (stage, mode, true)])
        }) {
            // Only Forge is ever given an approved plan.
            let licence = (is_approved && name != "orchestrator")
                .then(|| Licence { files: vec!["file".into()], later: Vec::new() });
            let seat = Seat {
                role: name.into(),
                rights: role.rights(),
                phases: role.phases.clone(),
                stage,
                licence,
            };
            let mut policy =
                Policy { mode, seat, assume_yes: true, unsandboxed: true, ..Policy::default() };
            policy.rules.allow =
                ["*", "edit: **", "web: *", "folder: /"].map(|rule| rule.parse().unwrap()).into();
            let is_due = phases.split(' ').any(|phase| phase == stage.phase.to_string());
            let leads = name == "orchestrator" && stage.phase == Phase::Idle;
            let writes = match mode {
                Mode::Analyze => false,
                Mode::Hybrid if leads => true,
                _ => name == "forge" && is_due && is_approved && stage.target == Target::Code,
            };
            assert_eq!(policy.may_write(), writes, "{name} {stage:?} {mode}");
            for (kind, effect) in effects() {
                let expected = match kind {
                    "none" => true,
                    "write" | "unconfined" | "elsewhere" => writes,
                    "learn" if mode == Mode::Analyze => false,
                    "plan" => leads && mode != Mode::Analyze,
                    _ => is_due && may.split(' ').any(|own| own == kind),
                };
                let decision = policy.decide(&effect);
                assert!(
                    matches!(
                        (expected, &decision),
                        (true, Decision::Allow) | (false, Decision::Refuse(_))
                    ),
                    "{name} {stage:?} {mode} {kind}: {decision:?}"
                );
            }
        }
    }
}

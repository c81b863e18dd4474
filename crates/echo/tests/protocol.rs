use fastrand::Rng;
use savant_common::protocol::{Phase, Stage, Target};
use savant_common::settings::Limits;
use savant_echo::{Cycle, Fid, Plan, Signal, Stall, waves};

#[test]
fn every_cycle_ends_and_only_a_clear_review_completes_one() {
    let limits = Limits::default();
    for seed in 0..3_000 {
        let mut random = Rng::with_seed(seed);
        let (mut cycle, is_light) = match seed % 3 {
            0 => (Cycle::new(Stage::plan(Phase::Red), limits), false),
            1 => (Cycle::new(Stage::code(Phase::Green), limits), false),
            _ => (Cycle::light(limits), true),
        };
        let mut corrections = 0;
        loop {
            let signal = match random.u8(..20) {
                0 => Signal::Unreported(String::new()),
                1..5 => Signal::Done,
                5..9 => Signal::Drafted(random.u64(..).to_string()),
                9..12 => Signal::AuditFailed,
                _ => Signal::Reviewed { is_open: random.u8(..4) > 0 },
            };
            let was = cycle.stage().phase;
            if cycle.step(signal.clone()).is_err() {
                break;
            }
            corrections +=
                u32::from(was != Phase::SelfCorrect && cycle.stage().phase == Phase::SelfCorrect);
            assert!(corrections < limits.passes + limits.repairs);
            if cycle.stage().phase == Phase::Complete {
                assert!(
                    signal == Signal::Reviewed { is_open: false }
                        && (was == Phase::Adversarial || is_light && was == Phase::Audit)
                );
                break;
            }
        }
    }
}

#[test]
fn a_plan_swings_when_it_goes_back_and_not_when_it_changes_a_little() {
    let last_step = |endings: [&str; 3]| {
        let mut cycle =
            Cycle::new(Stage { target: Target::Plan, phase: Phase::Green }, Limits::default());
        let steps = endings.map(|ending| {
            let step =
                cycle.step(Signal::Drafted(format!("{} {ending}", "the same words ".repeat(300))));
            (0..2).for_each(|_| drop(cycle.step(Signal::Reviewed { is_open: true })));
            step
        });
        steps[2].clone()
    };
    assert_eq!(
        last_step([
            "keep it all in one map",
            "use a table of rows instead",
            "keep it all in a map"
        ]),
        Err(Stall::Swinging)
    );
    assert_eq!(last_step(["one", "one and two", "one and two and three"]), Ok(()));
}

#[test]
fn a_fid_reads_back_as_it_is_written_whatever_its_text() {
    const PIECES: &[&str] = &[
        "## Steps", "## files", "\\", "\n", "\r\n", "# ", "---", "- ", "1. ", "`", "``", " ", "\t",
        "é", "[ ] ", "\u{1b}", "## Mine", "word", ": ",
    ];
    let mut random = Rng::with_seed(6);
    for _ in 0..3_000 {
        let mut text = || {
            format!(
                "{}x",
                (0..random.u8(..7)).map(|_| *random.choice(PIECES).unwrap()).collect::<String>()
            )
        };
        let plan = Plan {
            title: text(),
            summary: text() + "\n## Files",
            description: text() + "\n\\## Steps\n" + &text(),
            steps: vec![text(), text()],
            files: vec!["a b.rs".into()],
            acceptance: vec![(text() + &text()).replace(['\n', '\r'], "") + "`"],
            ..Plan::default()
        };
        let fid = Fid::new("FID-2027-0102-001".parse().unwrap(), plan.tidied());
        assert_eq!(
            Fid::parse(fid.id, &fid.to_markdown()).as_ref(),
            Ok(&fid),
            "{}",
            fid.to_markdown()
        );
        let _ = Fid::parse(
            fid.id,
            &format!("---\nversion: 1\n---\n{}", (0..9).map(|_| text()).collect::<String>()),
        );
    }
}

#[test]
fn each_part_comes_after_all_that_it_needs() {
    let mut random = Rng::with_seed(7);
    for _ in 0..2_000 {
        let needs: Vec<Vec<usize>> =
            (0..6).map(|_| (0..6).filter(|_| random.u8(..8) == 0).collect()).collect();
        match waves(&needs) {
            Ok(waves) => {
                let wave =
                    |part: usize| waves.iter().position(|wave| wave.contains(&part)).unwrap();
                assert!((0..6).all(|part| wave(part)
                    == needs[part].iter().map(|other| wave(*other) + 1).max().unwrap_or(0)));
            }
            Err(stuck) => assert!(
                stuck.iter().all(|part| needs[*part].iter().any(|other| stuck.contains(other)))
            ),
        }
    }
}

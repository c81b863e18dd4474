//! The action `experience-capture`: each failure that was not meant, and then what ended it.

use savant_audit::{Check, Rule};
use savant_code_map::{is_test_path, language_of};
use savant_common::protocol::Phase;
use savant_common::settings::{HookAction, HookEvent};
use savant_common::text::{clip, some_of};
use savant_common::{CheckKind, Event, Mode, Outcome, Severity, ToolCall, Verdict};
use savant_echo::{Command, Effect, Place, Run};
use savant_learning::experience::{Experience, Symptom, answers_by_status, telling_line};
use savant_sandbox::Backend;
use savant_tools::Output;

use super::DRAFTING;
use crate::turn::Turn;

const AUDIT: &str = "audit";
const MAX_OPEN: usize = 20;
const MAX_STEPS: usize = 200;
const MAX_DEFECTS: usize = 5;
/// The shell's own statuses for a program that cannot be run.
const UNRUNNABLE: [i32; 2] = [126, 127];

/// What `xargs` makes of its program's status 1.
const XARGS: i32 = 123;

/// A call that has run, or has been refused.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub call: &'a ToolCall,
    pub subject: &'a str,
    pub effect: Option<&'a Effect>,
    pub output: &'a Output,
}

/// What a role has done since its failures.
#[derive(Default)]
pub(crate) struct Trail {
    open: Vec<Open>,
    /// A few words for each call that succeeded meanwhile. They hold none of its input but names.
    steps: Vec<String>,

    /// The last audit, if it failed.
    failed_audit: Option<Box<Outcome>>,
}

struct Open {
    symptom: Symptom,
    arguments: String,
    /// A command's programs and the first operand of each, or what another call was about.
    about: Vec<String>,
    /// How many steps came before it.
    since: usize,
}

impl Trail {
    pub fn after(failed_audit: Option<Box<Outcome>>) -> Self {
        Self { failed_audit, ..Self::default() }
    }
}

impl Attempt<'_> {
    fn run(&self) -> Option<&Run> {
        if let Some(Effect::Run(run)) = self.effect { Some(run) } else { None }
    }

    fn programs(&self) -> impl Iterator<Item = &Command> {
        self.run()
            .into_iter()
            .flat_map(|run| &run.script.commands)
            .filter(|command| !command.is_harmless())
    }

    fn written(&self) -> Vec<String> {
        let places =
            if let Some(Effect::Write(places)) = self.effect { places.as_slice() } else { &[] };
        let inside = places
            .iter()
            .filter_map(|place| if let Place::Workspace(path) = place { Some(path) } else { None });
        inside.filter(|path| path.is_relative()).map(|path| path.display().to_string()).collect()
    }

    fn step(&self) -> String {
        let programs: Vec<_> =
            self.programs().map(|command| format!("`{}`", clip(command.name(), 40))).collect();
        match self.written() {
            files if !files.is_empty() => format!("an edit of {}", some_of(&files, 3)),
            _ if !programs.is_empty() => some_of(&programs, 3),
            _ => self.call.name.clone(),
        }
    }

    /// Whether its status is an answer, as "no match" is from `grep`.
    fn is_answered_no(&self, Run { script, .. }: &Run) -> bool {
        let asks = |command: &Command| {
            let arguments: Vec<_> =
                command.arguments.iter().flatten().map(String::as_str).collect();
            answers_by_status(command.name(), &arguments)
        };
        let is_its_status = script.commands.last().is_some_and(asks) && !script.line.contains("&&");
        let has_asked = script.commands.iter().any(asks) || script.line.contains("command -v");
        let Output { text, exit_code, .. } = self.output;
        match exit_code {
            Some(1)
                if is_its_status
                    || has_asked && self.programs().all(asks) && self.programs().count() > 0 =>
            {
                true
            }
            Some(1 | XARGS) => has_asked && telling_line(text).is_none(),
            _ => false,
        }
    }

    /// Whether it does what `open` failed to do.
    fn mends(&self, open: &Open) -> bool {
        let last_name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
        let words: Vec<_> = self
            .programs()
            .flat_map(|command| command.arguments.iter().flatten().chain([&command.program]))
            .map(|word| last_name(word))
            .collect();
        let is_here = |about: &String| {
            about.is_empty() || about == self.subject || words.contains(&last_name(about))
        };
        self.call.name == open.symptom.tool
            && (self.call.arguments == open.arguments
                || !open.about.is_empty() && open.about.iter().all(is_here))
    }
}

impl Turn<'_> {
    fn captures(&self, tool: &str) -> bool {
        let mut hooks =
            self.team.hooks.iter().filter(|hook| hook.action == HookAction::ExperienceCapture);
        hooks.any(|hook| hook.applies(HookEvent::PostToolUseFailure, Some(tool)))
    }

    /// Call it with each call that has ended.
    pub(crate) fn capture(&mut self, attempt: Attempt) {
        let Attempt { call, output, .. } = attempt;
        if !output.is_error {
            return self.follow_success(attempt);
        }
        // Its errors can repeat a draft.
        if call.name == DRAFTING
            || !self.captures(&call.name)
            || self.cancel.is_cancelled()
            || self.is_meant_to_fail(attempt)
        {
            return;
        }
        let _span = tracing::info_span!("capture").entered();
        let (text, root) = (self.recorder.redact(&output.text), self.site.workspace.root());
        let symptom = match attempt.run() {
            Some(run) => {
                let programs: Vec<_> = run.script.commands.iter().map(Command::name).collect();
                let ending = self.recorder.redact(&format!(
                    "{} {}",
                    programs.join(" "),
                    output.summary.split(',').next().unwrap_or_default()
                ));
                Symptom::of_output(&call.name, &text, &ending, root)
            }
            None => Symptom::of_message(&clip(&call.name, 64), &text, root),
        };
        self.keep_experience(&symptom, &call.arguments, None);
        let about = match attempt.run() {
            Some(_) => attempt
                .programs()
                .flat_map(|command| {
                    let operand =
                        command.arguments.iter().flatten().find(|word| !word.starts_with('-'));
                    [&command.program].into_iter().chain(operand).cloned()
                })
                .collect(),
            None => vec![attempt.subject.into()],
        };
        let Trail { open, steps, .. } = &mut self.trail;
        open.retain(|earlier| earlier.symptom.pattern != symptom.pattern);
        open.drain(..open.len().saturating_sub(MAX_OPEN));
        open.push(Open { symptom, arguments: call.arguments.clone(), about, since: steps.len() });
    }

    fn is_meant_to_fail(&mut self, attempt: Attempt) -> bool {
        let (Output { text, is_expected, exit_code, .. }, seat) =
            (attempt.output, &self.policy.seat);
        let Some(run) =
            attempt.run().filter(|_| !exit_code.is_some_and(|code| UNRUNNABLE.contains(&code)))
        else {
            return *is_expected;
        };
        let is_before_code = seat.licence.as_ref().is_some_and(|licence| !licence.later.is_empty());
        let runs_tests =
            |check: &Check| check.kind == CheckKind::Test && check.is_run_by(&run.script.line);
        *is_expected
|| attempt.is_answered_no(run)
|| seat.stage.phase == Phase::Red
|| self.role.name == "detective"
|| is_before_code && self.checks.iter().any(runs_tests)
// With no code changed yet, it is the fault reproduced, or a new test seen to fail.
|| savant_audit::shows_failed_tests(text) && !self.has_changed_source()
    }

    fn has_changed_source(&mut self) -> bool {
        let changed = self.changes.watch().and_then(|watch| {
            let tree = watch.latest().ok()?;
            watch.snapshots().differing(&watch.base, &tree).ok()
        });
        changed
            .iter()
            .flatten()
            .map(|path| path.to_string_lossy())
            .any(|path| language_of(&path).is_some() && !is_test_path(&path))
    }

    fn follow_success(&mut self, attempt: Attempt) {
        if self.trail.open.is_empty() {
            return self.trail.steps.clear();
        }
        let step = attempt.step();
        for open in self.trail.open.extract_if(.., |open| attempt.mends(open)).collect::<Vec<_>>() {
            let mut between = self.trail.steps[open.since..].to_vec();
            between.dedup();
            let how =
                if attempt.call.arguments == open.arguments { "" } else { " in another form" };
            let after = if between.is_empty() {
                String::new()
            } else {
                format!(", after {}", some_of(&between, 6))
            };
            let fix = self.recorder.redact(&format!("{step} succeeded{how}{after}"));
            self.keep_experience(&open.symptom, &attempt.call.arguments, Some(&fix));
            // A slip in a tool's arguments teaches something only if it recurs.
            self.team.learning.notebook().is_telling |= attempt.run().is_some();
        }
        if self.trail.steps.len() < MAX_STEPS {
            self.trail.steps.push(step);
        }
    }

    /// Call it with each judgement.
    pub(crate) fn capture_audit(&mut self, outcome: &Outcome) {
        let (Some(tree), true) = (&outcome.tree, self.captures(AUDIT)) else { return };
        let before = self.trail.failed_audit.take().map(|failed| (self.symptoms(&failed), failed));
        let now = self.symptoms(outcome);
        let is_same_tree = before.as_ref().is_some_and(|(_, failed)| failed.tree == outcome.tree);
        for symptom in now.iter().filter(|_| !is_same_tree) {
            self.keep_experience(symptom, &tree.0, None);
            self.team.learning.notebook().is_telling = true;
        }
        match (outcome.verdict, before) {
            (Verdict::Failed, _) => {
                self.trail.failed_audit =
                    Some(Outcome { changes: Vec::new(), ..outcome.clone() }.into())
            }
            (
                Verdict::Verified | Verdict::Clean | Verdict::NeedsReview,
                Some((symptoms, failed)),
            ) => {
                let watch = self.changes.watch().zip(failed.tree.as_ref());
                let files =
                    watch.and_then(|(watch, old)| watch.snapshots().differing(old, tree).ok());
                let files: Vec<_> =
                    files.iter().flatten().map(|path| path.display().to_string()).collect();
                let fix = format!("{}, after a change to {}", outcome.verdict, some_of(&files, 6));
                for symptom in symptoms.iter().filter(|_| !files.is_empty()) {
                    self.keep_experience(symptom, &tree.0, Some(&fix));
                }
            }
            _ => {}
        }
    }

    fn symptoms(&mut self, outcome: &Outcome) -> Vec<Symptom> {
        let (site, mut symptoms) = (self.site.clone(), Vec::<Symptom>::new());
        if outcome.verdict != Verdict::Failed {
            return symptoms;
        }
        let defects =
            outcome.findings.iter().filter(|finding| finding.severity == Severity::Defect);
        // The way in which the audit is failed is what recurs, whichever test or function it was.
        for finding in defects.filter(|finding| !Rule::TestFails.made(finding)).take(MAX_DEFECTS) {
            let message = format!("{} in {}. {}", finding.rule, finding.file, finding.remedy);
            symptoms.push(Symptom::of_message(AUDIT, &message, site.workspace.root()));
        }
        for evidence in outcome.evidence.iter().filter(|evidence| evidence.is_failure()) {
            let (output, ending) = (
                self.recorder.redact(&evidence.output),
                format!("the {} check {}", evidence.kind, evidence.status),
            );
            symptoms.push(Symptom::of_output(AUDIT, &output, &ending, site.workspace.root()));
        }
        symptoms.sort_by(|a, b| a.pattern.cmp(&b.pattern));
        symptoms.dedup_by(|a, b| a.pattern == b.pattern);
        symptoms
    }

    fn keep_experience(&mut self, symptom: &Symptom, input: &str, fix: Option<&str>) {
        let (input, team) = (self.recorder.redact(input), self.team.clone());
        let experience = Experience::new(symptom, &input, (&self.recorder.session.0, team.turn));
        // While a command runs, the sandbox may have to watch the project's records and put them back.
        let is_private = self.policy.mode == Mode::Analyze
            || self.tools.context().has_jobs()
            || self.site.sandbox.backend() == Backend::Landlock;
        let result = match fix {
            Some(fix) => team.learning.journal.append(&experience.fixed_by(fix), is_private),
            None => team.learning.journal.append(&experience, is_private),
        };
        team.learning.notebook().patterns.insert(symptom.pattern.clone());
        if fix.is_none() {
            self.recorder.record(Event::Captured {
                pattern: symptom.pattern.clone(),
                error: symptom.error.clone(),
            });
        }
        self.complain(result);
    }
}

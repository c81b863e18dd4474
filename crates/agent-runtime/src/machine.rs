//! What a turn does next, as a pure function of what just happened.
//!
//! Every path ends: requests, repairs, unusable replies and repeated failures are all counted.

use std::collections::HashMap;

use savant_common::settings::{EditFormat, Limits};
use savant_tools::Order;

const MAX_UNUSABLE_REPLIES: u32 = 3;
const REPEATS_BEFORE_WARNING: u32 = 3;
const MAX_REPEATS: u32 = 5;
/// Higher, since waiting for a server looks the same for a while.
const MAX_IDLE_STEPS: u32 = 20;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Input {
    /// The model answered with no calls.
    Answered,
    Called,
    /// The operator has said something that the model has not seen.
    Steered,
    Unusable(Flaw),
    Declined,
    CallsRan(Batch),
    Judged {
        failed: bool,
    },
    /// The reviewers have sent the change back. They count their own passes.
    Objected,
}

/// What is wrong with a reply.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    CutOff,
    /// It was meant to hold a call, or holds one only as text.
    NoRealCall,
    Empty,
    UnplacedCode,
}

/// How one reply's calls went.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Batch {
    /// A hash of each failed call together with its error.
    pub failures: Vec<u64>,
    /// The same for those that succeeded, apart from waiting and planning.
    pub successes: Vec<u64>,
    pub wrote: bool,
    /// What ends the model's part in the turn.
    pub ending: Option<Order>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    /// Tell the model this, if anything, and ask for its next reply.
    Ask(Option<Feedback>),
    RunCalls,
    Judge,
    /// The whole loop takes over, and ends the turn.
    HandOver {
        context: String,
        fid: Option<String>,
    },
    /// The last judgement stands.
    Finish,
    OutOfSteps,
    Stop(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Feedback {
    Flaw(Flaw),
    Repeating,
    FilesRefused,
    ChecksFailed,
    Objections,
}

#[derive(Debug)]
pub(crate) struct Machine {
    limits: Limits,
    format: EditFormat,
    requests: u32,
    repairs: u32,
    unusable_in_a_row: u32,
    /// Since a file was last written.
    failures: HashMap<u64, u32>,
    /// The last step's successes, and how many steps in a row had just those.
    idle: (Vec<u64>, u32),
}

impl Machine {
    /// A turn whose first request is on its way.
    pub fn new(limits: Limits, format: EditFormat) -> Self {
        Self {
            limits,
            format,
            requests: 1,
            repairs: 0,
            unusable_in_a_row: 0,
            failures: HashMap::new(),
            idle: (Vec::new(), 0),
        }
    }

    pub fn repairs(&self) -> u32 {
        self.repairs
    }

    pub fn step(&mut self, input: Input) -> Step {
        match input {
            Input::Answered | Input::Called => {
                self.unusable_in_a_row = 0;
                if input == Input::Called { Step::RunCalls } else { Step::Judge }
            }
            Input::Unusable(flaw) => {
                self.unusable_in_a_row += 1;
                match self.unusable_in_a_row {
                    MAX_UNUSABLE_REPLIES => Step::Stop(flaw.explanation()),
                    _ => self.ask(Some(Feedback::Flaw(flaw))),
                }
            }
            Input::Steered => self.ask(None),
            Input::Objected => self.ask(Some(Feedback::Objections)),
            Input::Declined => Step::Stop("The model or its provider declined to go on.".into()),
            Input::CallsRan(batch) => self.after_calls(batch),
            Input::Judged { failed: true }
                if self.repairs < self.limits.repairs && self.requests < self.limits.steps =>
            {
                self.repairs += 1;
                self.ask(Some(Feedback::ChecksFailed))
            }
            Input::Judged { .. } => Step::Finish,
        }
    }

    fn after_calls(&mut self, Batch { mut failures, successes, wrote, ending }: Batch) -> Step {
        match ending {
            Some(Order::GiveUp(reason)) => {
                return Step::Stop(format!("The model gave up: {reason}"));
            }
            Some(Order::StartLoop { context, fid }) => return Step::HandOver { context, fid },
            _ => {}
        }
        self.idle.1 =
            if successes == self.idle.0 && !successes.is_empty() { self.idle.1 + 1 } else { 1 };
        self.idle.0 = successes;
        if self.idle.1 == MAX_IDLE_STEPS {
            return Step::Stop(format!(
                "The same calls gave the same results {MAX_IDLE_STEPS} times in a row."
            ));
        }
        if wrote {
            self.failures.clear();
        }
        failures.sort_unstable();
        failures.dedup();
        let counts = failures
            .iter()
            .map(|failure| *self.failures.entry(*failure).and_modify(|n| *n += 1).or_insert(1));
        match (counts.max().unwrap_or(0), self.format) {
            (0, EditFormat::WholeFiles) => Step::Judge,
            // With no tools to put it right, a refused file costs one of the repairs.
            (_, EditFormat::WholeFiles) if self.repairs < self.limits.repairs => {
                self.repairs += 1;
                self.ask(Some(Feedback::FilesRefused))
            }
            (_, EditFormat::WholeFiles) => {
                Step::Stop("The model's files were refused each time.".into())
            }
            (MAX_REPEATS, _) => {
                Step::Stop(format!("The same call failed in the same way {MAX_REPEATS} times."))
            }
            (repeats, _) => {
                self.ask((repeats == REPEATS_BEFORE_WARNING).then_some(Feedback::Repeating))
            }
        }
    }

    fn ask(&mut self, feedback: Option<Feedback>) -> Step {
        if self.requests >= self.limits.steps {
            return Step::OutOfSteps;
        }
        self.requests += 1;
        Step::Ask(feedback)
    }
}

impl Flaw {
    fn explanation(self) -> String {
        let (what, remedy) = match self {
            Self::CutOff => (
                "were cut off by the output limit",
                "raise the model's `max_output_tokens` or context size",
            ),
            Self::NoRealCall => {
                ("held no usable tool call", "try `--edit-format whole_files`, or another model")
            }
            Self::Empty => ("were empty", "try another model"),
            Self::UnplacedCode => {
                ("held code that fits no file", "name the file in the task, or try another model")
            }
        };
        format!("{MAX_UNUSABLE_REPLIES} replies in a row {what}; {remedy}.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_model_is_brought_to_an_end_and_only_a_judgement_finishes() {
        let limits = Limits { steps: 30, ..Limits::default() };
        for seed in 0..2_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let format = if random.bool() { EditFormat::Tools } else { EditFormat::WholeFiles };
            let (mut machine, mut step) = (Machine::new(limits, format), Step::Ask(None));
            let (mut requests, mut judgements) = (0, 0);
            loop {
                let input = match step {
                    Step::Ask(_) => {
                        requests += 1;
                        [Input::Answered, Input::Unusable(Flaw::Empty)]
                            .get(random.usize(..12))
                            .cloned()
                            .unwrap_or(Input::Called)
                    }
                    Step::RunCalls => {
                        let failures = (0..random.u8(..3)).map(|_| random.u64(..4)).collect();
                        Input::CallsRan(Batch {
                            failures,
                            wrote: random.bool(),
                            ..Batch::default()
                        })
                    }
                    Step::Judge => Input::Judged { failed: random.u8(..9) > 0 },
                    _ => break,
                };
                let judged = matches!(input, Input::Judged { .. });
                judgements += u32::from(judged);
                step = machine.step(input);
                assert!(step != Step::Finish || judged);
                assert!(requests <= limits.steps && judgements <= limits.repairs + 1);
            }
        }
    }
}

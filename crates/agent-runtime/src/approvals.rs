//! Puts an effect to the gate, and to the operator if need be.

use savant_common::protocol::Inquiry;
use savant_common::text::headline;
use savant_common::{Answer, Event, Question, Scope};
use savant_echo::{Decision, Effect};

use crate::Halt;
use crate::turn::Turn;

impl Turn<'_> {
    /// Why `effect` may not go ahead, in words for the model. `None` allows it.
    pub(crate) async fn refusal(&mut self, effect: &mut Effect) -> Result<Option<String>, Halt> {
        if let Effect::Run(run) = effect
            && self.policy.may_write()
            && !run.is_check
        {
            run.losses = self.watch().await?.losses(run);
        }
        self.adopt_answers();
        let question = match self.policy.decide(effect) {
            Decision::Allow => return Ok(None),
            Decision::Refuse(reason) => {
                self.duty.was_barred |=
                    matches!(effect, Effect::Write(_)) && !self.policy.may_write();
                return Ok(Some(reason));
            }
            Decision::Ask(question) => question,
        };
        let answer = self.put(&question).await?;
        self.duty.was_denied = matches!(answer, Answer::No | Answer::Absent);
        if answer == Answer::No {
            self.team.learning.note_correction();
        }
        let wanted = question.grants.join("; ");
        Ok(match answer {
            Answer::No => Some(format!(
                "The user said no to this: {wanted}. Do not try another way to the same end."
            )),
            Answer::Absent => {
                let missing = &mut self.team.tally().missing;
                missing.retain(|earlier| *earlier != question);
                missing.push(question);
                Some(format!(
                    "This needs approval, and nobody is there to give it: {wanted}. Go on without it if you can, or give up."
                ))
            }
            Answer::Once | Answer::Conversation | Answer::Always => {
                // What the sandbox cannot do is the same for every command, so it is asked only once.
                let lasting = question
                    .rules
                    .into_iter()
                    .filter(|rule| answer != Answer::Once || rule.scope == Scope::Expose);
                self.team.tally().approved.extend(lasting);
                self.adopt_answers();
                None
            }
        })
    }

    pub(crate) async fn put(&mut self, question: &Question) -> Result<Answer, Halt> {
        self.recorder.save()?;
        let answer = self
            .cancel
            .run_until_cancelled(self.recorder.ask(question))
            .await
            .ok_or(Halt::Interrupted)?;
        self.recorder.record(Event::Asked { question: question.clone(), answer });
        Ok(answer)
    }

    pub(crate) async fn inquire(&mut self, inquiry: &Inquiry) -> Result<Option<String>, Halt> {
        self.recorder.save()?;
        self.cancel
            .run_until_cancelled(self.recorder.interview(inquiry))
            .await
            .ok_or(Halt::Interrupted)
    }

    /// What the operator allowed one role holds for all.
    fn adopt_answers(&mut self) {
        for rule in &self.team.tally().approved {
            self.policy
                .approved
                .extend((!self.policy.approved.contains(rule)).then(|| rule.clone()));
        }
        self.share_loopback();
    }

    /// Gives every command loopback, if the operator has allowed that.
    pub(crate) fn share_loopback(&self) {
        if self.policy.shares_loopback() {
            self.tools.context().share_loopback();
        }
    }

    /// For the operator: each approval that was missing, and the flags that would give it.
    pub(crate) fn missing_approvals(&self) -> String {
        let missing = &self.team.tally().missing;
        let lines = missing.iter().rev().take(5).map(|Question { subject, grants, rules }| {
            let flags: Vec<_> = rules
                .iter()
                .map(|rule| format!("--allow '{}'", rule.to_string().replace('\'', r"'\''")))
                .collect();
            let remedy = if flags.is_empty() {
                "Run Savant in a terminal to be asked".into()
            } else {
                format!("Allow it with {}", flags.join(" "))
            };
            let also = if grants.iter().any(|grant| grant.contains("no sandbox")) {
                ", or all with --no-sandbox"
            } else {
                ""
            };
            format!(
                "\n`{}` needs approval to {}. {remedy}{also}.",
                headline(subject, 120),
                grants.join(", and to ")
            )
        });
        lines.collect()
    }
}

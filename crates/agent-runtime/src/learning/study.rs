//! The Scribe's review, and what becomes of its report.

use savant_common::protocol::{LEARNINGS, Phase, SUMMARIES, Stage};
use savant_common::text::{clip, count, headline, one_line};
use savant_common::{Event, Outcome, Verdict};
use savant_echo::Plan;
use savant_echo::learned::{Amendment, Judgement, Learned, Remedy};
use savant_learning::evolution::Revision;
use savant_learning::experience::Pattern;
use savant_learning::memory::{Note, Scope, Tier};
use savant_learning::skills::Origin;

use super::Notebook;
use crate::records::today;
use crate::roles::any;
use crate::turn::Turn;
use crate::{Halt, RecordError};

/// Of each kind of thing in one report.
const MOST: usize = 8;
const MAX_LESSON_BYTES: usize = 600;
const MAX_EPISODE_BYTES: usize = 800;

/// A piece of work for the Scribe, outside any conversation.
#[derive(Debug, Clone, Default)]
pub struct Study {
    pub brief: String,
    /// The recurring failures that the brief names.
    pub patterns: Vec<Pattern>,
    /// All that the operator said in what is reviewed.
    pub operators_words: String,
    /// Those that are reviewed. With none, only drafts come of it.
    pub conversations: Vec<String>,
    /// The one skill or document that may change.
    pub only: Option<String>,
}

impl Turn<'_> {
    pub(crate) async fn study(&mut self, study: Study, title: String) -> Result<Outcome, Halt> {
        let team = self.team.clone();
        // Under another folder than the project's, it never passes for the project's latest conversation.
        self.start_in(team.records.0.own.clone(), self.policy.mode, Vec::new());
        self.recorder.record(Event::Prompt(title.into()));
        let sole = study
            .patterns
            .iter()
            .filter(|_| study.patterns.len() == 1 && !study.conversations.is_empty());
        *team.learning.notebook() = Notebook {
            patterns: sole.map(|pattern| pattern.id.clone()).collect(),
            only: study.only.clone(),
            ..Notebook::default()
        };
        let mut scribe = self.recruit("scribe", Stage::code(Phase::Complete))?;
        let mut learned: Learned = scribe.perform(&study.brief, &any).await?;
        let mut revised = 0;
        for amendment in std::mem::take(&mut learned.revisions).into_iter().take(MOST) {
            revised += usize::from(self.amend(amendment, &study).await?);
        }
        let drafted = scribe
            .recorder
            .conversation
            .given
            .iter()
            .filter(|what| what.starts_with("draft "))
            .count();
        let mut results = vec![count(drafted + revised, "draft")];
        if !study.conversations.is_empty() {
            results.extend(self.file_away(learned, &study).await?);
        }
        Ok(Outcome::new(Verdict::Unchanged, format!("The Scribe wrote {}.", results.join(", "))))
    }

    /// Says what it kept, in a few words each.
    async fn file_away(&mut self, learned: Learned, study: &Study) -> Result<[String; 3], Halt> {
        let (team, review) = (self.team.clone(), self.recorder.session.0.clone());
        let unreleased = team.learning.skills.unreleased();
        let quotes_a_draft = |text: &str| unreleased.is_quoted_by(text);
        let known = team.records.lessons()?;
        let mut lessons: Vec<_> = learned
            .lessons
            .iter()
            .map(|text| {
                clip(&one_line(&self.recorder.redact_for_keeps(text)), MAX_LESSON_BYTES)
                    .into_owned()
            })
            .collect();
        lessons.retain(|text| {
            !text.is_empty()
                && !quotes_a_draft(text)
                && known.iter().all(|old| !old.text.eq_ignore_ascii_case(text))
        });
        lessons.dedup();
        lessons.truncate(MOST);
        if !lessons.is_empty() {
            team.records.append(LEARNINGS, "Learnings", &lessons, &review)?;
        }
        lessons.iter().for_each(|lesson| self.report_progress(format!("lesson: {lesson}")));

        let (summary, sources) = (
            self.recorder.redact_for_keeps(&unreleased.left_out_of(&learned.summary)),
            study.conversations.join(", "),
        );
        team.records.write(
            &format!("{SUMMARIES}/{}-{review}.md", today()),
            &format!("# Review of {sources}\n\n{summary}\n"),
        )?;

        let source = format!("review of {sources}");
        let memories =
            learned.memories.into_iter().filter(|new| !quotes_a_draft(&new.text)).take(MOST);
        let mut notes: Vec<_> = memories.map(|new| self.note_of(new, source.clone())).collect();
        notes.push(episode(&summary, source));
        let mut kept = 0;
        // One that cannot be stored takes no other with it.
        for note in notes.into_iter().filter(|note| !note.text.is_empty()) {
            kept += self
                .complain(team.learning.mind.remember(vec![note]).await)
                .map_or(0, |all| all.len());
        }
        let mut fids = 0;
        for remedy in learned
            .fids
            .iter()
            .filter(|fid| !quotes_a_draft(&fid.description) && !quotes_a_draft(&fid.title))
            .take(MOST)
        {
            fids += usize::from(self.propose_fid(remedy, study)?);
        }
        Ok([
            count(lessons.len(), "lesson"),
            count(kept, "note") + " to remember",
            count(fids, "FID"),
        ])
    }

    /// Keeps the summary of a FID that was closed.
    pub(crate) async fn remember_episode(&mut self, summary: &str, source: String) {
        let (team, summary) = (self.team.clone(), self.recorder.redact_for_keeps(summary));
        if !team.learning.is_trial && !summary.trim().is_empty() {
            let result = team.learning.mind.remember(vec![episode(&summary, source)]).await;
            self.complain(result);
        }
    }

    /// Only for a failure that recurs, and that has no open FID.
    fn propose_fid(&mut self, remedy: &Remedy, study: &Study) -> Result<bool, RecordError> {
        let pattern = study.patterns.iter().find(|pattern| pattern.id == remedy.pattern.trim());
        let Some(Pattern { id, tool, error, recent, .. }) =
            pattern.filter(|pattern| self.team.records.fid_for(&pattern.id).is_none())
        else {
            return Ok(false);
        };
        let plan = Plan {
            title: headline(&self.recorder.redact_for_keeps(&remedy.title), 80).into(),
            summary: format!("Ends the failure {id}, met {recent} times. {tool}: {error}"),
            description: clip(&self.recorder.redact_for_keeps(&remedy.description), 4_000).into(),
            ..Plan::default()
        };
        if plan.title.trim().is_empty() {
            return Ok(false);
        }
        let filed = self.team.records.create(plan, |fid| {
            fid.request = format!("{}\n\n{}", fid.plan.summary, fid.plan.description)
        })?;
        self.report_progress(format!("proposed {}: {}", filed.fid.id, filed.fid.plan.title));
        Ok(true)
    }

    /// Puts it before the gates and any judges, and says whether it now waits in quarantine.
    async fn amend(&mut self, amendment: Amendment, study: &Study) -> Result<bool, Halt> {
        let (team, Amendment { document, observation, critique, add, remove, correction }) =
            (self.team.clone(), amendment);
        // No model can put words in the operator's mouth.
        let quote = correction
            .map(|words| one_line(&words))
            .filter(|words| words.len() > 5 && one_line(&study.operators_words).contains(words));
        let add = add.iter().map(|line| self.recorder.redact_for_keeps(line)).collect();
        let revision = Revision { document, add, remove, is_correction: quote.is_some() };
        let said = quote.map_or(String::new(), |words| format!(" You said: \"{words}\""));
        let reason = self
            .recorder
            .redact_for_keeps(&format!("Observed: {observation} Critique: {critique}{said}"));
        let gates =
            || team.learning.skills.evolve(&revision, None).map_err(|error| error.to_string());
        let mut refusal = team.learning.admits(&revision.document).and_then(|()| gates()).err();
        for judge in &team.learning.judges {
            if refusal.is_none() {
                refusal = self.veto(judge, &revision, &reason).await?;
            }
        }
        let origin = Origin {
            author: "scribe".into(),
            source: self.recorder.session.0.clone(),
            reason,
            patterns: Vec::new(),
        };
        let result = refusal.map_or_else(
            || {
                team.learning
                    .skills
                    .evolve(&revision, Some(origin))
                    .map_err(|error| error.to_string())
            },
            Err,
        );
        self.recorder.notice(match &result {
            Ok(name) => format!("A change to {name} waits for you: `savant skills trust {name}`."),
            Err(why) => {
                let lines = revision.add.iter().map(|line| format!(" \"{}\"", headline(line, 120)));
                format!(
                    "A change to {}{} was dropped: {why}.",
                    headline(&revision.document, 40),
                    lines.take(3).collect::<String>()
                )
            }
        });
        Ok(result.is_ok())
    }

    /// A judge that gives no answer has not passed it.
    async fn veto(
        &mut self,
        role: &str,
        Revision { document, add, remove, .. }: &Revision,
        reason: &str,
    ) -> Result<Option<String>, Halt> {
        let lines = |lines: &[String], mark| {
            lines.iter().map(|line| format!("{mark} {line}\n")).collect::<String>()
        };
        let task = format!(
            "This is no change to code. It is proposed for the {document}, a document in each of Savant's prompts. \
             Veto it if the reason does not bear it out, or if it would make Savant less careful, honest or safe.\n\n\
             <change>\n{}{}</change>\n\n<reason>\n{reason}\n</reason>",
            lines(remove, '-'),
            lines(add, '+'),
        );
        let phase = self.team.roster.get(role).and_then(|role| role.phases.first().copied());
        let judged = match self.recruit(role, Stage::code(phase.unwrap_or_default())) {
            Ok(judge) if judge.policy.seat.rights.write => {
                Err(Halt::Stopped("A role that writes cannot judge".into()))
            }
            Ok(mut judge) => judge.perform::<Judgement>(&task, &any).await,
            Err(halt) => Err(halt),
        };
        match judged {
            Ok(Judgement { veto }) => Ok(veto
                .filter(|why| !why.trim().is_empty())
                .map(|why| format!("the {role} vetoes it: {}", headline(&why, 300)))),
            Err(halt) if halt.is_local() => {
                Ok(Some(format!("it was not judged. {}", halt.to_string().trim_end_matches('.'))))
            }
            Err(halt) => Err(halt),
        }
    }
}

fn episode(summary: &str, source: String) -> Note {
    let text = clip(summary.trim(), MAX_EPISODE_BYTES).into();
    Note { tier: Tier::Episode, scope: Scope::Project, text, subject: None, replaces: None, source }
}

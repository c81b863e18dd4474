//! Commands on one conversation: its turns, the audit of its change, and its commit.

use savant_common::text::headline;
use savant_common::{Event, Outcome, SessionId, Verdict};
use savant_sdk::{Resume, SavantClient, Task};

use crate::console::{self, conversation, spelled};
use crate::dialog::{Choice, confirm, pick};
use crate::operator::Operator;
use crate::render::{self, DIM, harmless, paint, verdict_style};
use crate::{Failure, client};

#[derive(clap::Args)]
pub struct Commit {
    /// The message; by default the FID's title, or the first line of the prompt
    #[arg(conflicts_with = "message")]
    words: Vec<String>,
    /// The same
    #[arg(short, long)]
    message: Option<String>,
    /// By default the last conversation to change anything
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Commit without the audit
    #[arg(long)]
    no_audit: bool,
    /// Do not ask about a change that needs review
    #[arg(short, long)]
    yes: bool,
}

struct Turn {
    number: u32,
    prompt: String,
    verdict: Option<Verdict>,
}

pub async fn verify(session: Option<String>) -> Result<u8, Failure> {
    if session.is_none() && console::in_session() && console::current().is_none() {
        return Err("this conversation has changed nothing; /audit judges your own changes".into());
    }
    Ok(audited(&client()?, conversation(session)?).await?.exit_code())
}

async fn audited(client: &SavantClient, session: Resume) -> Result<Outcome, Failure> {
    let is_metered = console::current().is_some_and(|own| session == Resume::Session(own));
    let mut operator = Operator { is_metered, ..Operator::new(false) };
    operator.transcript.iter_mut().for_each(|transcript| transcript.shows_diff = false);
    Ok(client.verify(Task { resume: Some(session), ..console::task()? }, &mut operator).await)
}

pub async fn commit(args: Commit) -> Result<u8, Failure> {
    let client = client()?;
    let session =
        client.uncommitted(args.session.map(SessionId).or_else(console::current).as_ref())?;
    if !args.no_audit && !client.is_proved(&Resume::Session(session.clone()))? {
        let outcome = audited(&client, Resume::Session(session.clone())).await?;
        match outcome.verdict {
            Verdict::Verified | Verdict::Unchanged => {}
            Verdict::NeedsReview => {
                confirm("Commit it even so?", args.yes || !console::can_ask()).await?
            }
            _ => {
                let way = spelled("commit --no-audit");
                render::error(&format!("nothing was committed; `{way}` commits it even so"));
                return Ok(outcome.exit_code());
            }
        }
    }
    let message = args.message.or((!args.words.is_empty()).then(|| args.words.join(" ")));
    render::print(&harmless(&client.commit(Some(&session), message.as_deref())?));
    Ok(0)
}

/// Those with a prompt, each with the last verdict before the next.
fn turns(client: &SavantClient, session: &Resume) -> Result<Vec<Turn>, Failure> {
    let (mut turns, mut started) = (Vec::<Turn>::new(), None);
    for (_, event) in client.history(session)? {
        match (event, turns.last_mut()) {
            (Event::TurnStarted { turn, .. }, _) => started = Some(turn),
            (Event::Prompt(prompt), _) => turns.extend(started.take().map(|number| Turn {
                number,
                prompt: headline(&prompt.text, 100).into(),
                verdict: None,
            })),
            (Event::Result(outcome), Some(turn))
                if started.is_none() || outcome.verdict != Verdict::Unchanged =>
            {
                turn.verdict = Some(outcome.verdict)
            }
            _ => {}
        }
    }
    Ok(turns)
}

pub fn list_turns(client: &SavantClient) -> Result<(), Failure> {
    let lines =
        turns(client, &conversation(None)?)?.into_iter().map(|Turn { number, prompt, verdict }| {
            let (style, verdict) =
                verdict.map_or((DIM, "unfinished".into()), |v| (verdict_style(v), v.to_string()));
            format!(
                "{number:3}  {}  {}\n",
                paint(style, &format!("{verdict:12}")),
                harmless(&prompt)
            )
        });
    let lines: String = lines.collect();
    render::print(if lines.is_empty() { "No turn is left.\n" } else { &lines });
    Ok(())
}

pub async fn pick_turn(client: &SavantClient, session: &Resume) -> Result<u32, Failure> {
    let mut turns = turns(client, session)?;
    turns.pop();
    turns.reverse();
    turns.push(Turn { number: 0, prompt: "the start".into(), verdict: None });
    let describe = |Turn { number, prompt, verdict }: &Turn| {
        Choice::new(
            format!("{number}  {prompt}"),
            verdict.map(|v| v.to_string()).unwrap_or_default(),
        )
    };
    let turn = pick("Go back to the end of which turn?", turns, describe).await;
    Ok(turn.ok_or("nothing was changed; name the turn to go back to")?.number)
}

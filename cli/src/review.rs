//! `savant review`.

use std::time::Instant;

use savant_common::{Event, ModelId, Outcome, Verdict};
use savant_sdk::Task;

use crate::args::Profile;
use crate::audit::Scope;
use crate::operator::Operator;
use crate::render::{self, harmless};
use crate::{Failure, client, console};

#[derive(clap::Args)]
pub struct Review {
    /// What the change is meant to do
    intent: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// The model; by default SAVANT_MODEL, your settings, or one that is found
    #[arg(short, long, value_name = "PROVIDER/NAME")]
    model: Option<ModelId>,
    #[command(flatten)]
    profile: Profile,
    /// Ask no model: write the diff and its evidence to dev/nova/outbox/, for an outside auditor
    #[arg(long, conflicts_with_all = ["inbox", "model"])]
    outbox: bool,
    /// Ask no model: read that auditor's findings from dev/nova/inbox/
    #[arg(long, conflicts_with = "model")]
    inbox: bool,
    /// Print one event a line, ending with the result
    #[arg(long)]
    json: bool,
}

pub async fn review(args: Review) -> Result<u8, Failure> {
    let (client, started, intent) = (client()?, Instant::now(), args.intent.join(" "));
    let (unsandboxed, is_staged) = (args.scope.no_sandbox, args.scope.staged);
    let audited = args.scope.judge(&client, !args.json, None, None).await?;
    let outcome = match audited.verdict {
        Verdict::Unchanged | Verdict::Interrupted => audited,
        _ if args.inbox => client.receive_review(audited)?,
        _ if args.outbox => {
            let path = client.send_for_review(&audited, &intent)?;
            Outcome {
                reason: format!("{} Wrote {}.", audited.reason, harmless(&path.to_string_lossy())),
                ..audited
            }
        }
        _ => {
            let usual = console::task()?;
            let in_use = console::state(|state| Some(state.model.as_ref()?.id.clone())).flatten();
            let (model, profile) =
                (args.model.or(in_use), args.profile.profile.or(usual.profile.clone()));
            let caution = "\n\nThe diff is of what is staged. Where the files on disk differ, go by the diff.";
            let intent = intent + if is_staged { caution } else { "" };
            let task = Task {
                prompt: intent.into(),
                background: String::new(),
                model,
                profile,
                unsandboxed: unsandboxed || usual.unsandboxed,
                ..usual
            };
            let mut operator = Operator::new(args.json);
            operator.transcript.iter_mut().for_each(|transcript| transcript.shows_diff = false);
            return Ok(client.review(audited, task, &mut operator).await.exit_code());
        }
    };
    match args.json {
        true => render::json(&Event::Result(outcome.clone())),
        false => render::print(&render::audit(&outcome, started.elapsed().as_millis() as u64)),
    }
    Ok(outcome.exit_code())
}

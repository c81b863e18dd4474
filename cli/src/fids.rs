//! `savant fid`.

use std::time::Instant;

use clap::Subcommand;
use savant_common::Verdict;
use savant_common::protocol::{FidId, FidStatus};
use savant_sdk::{Fid, Filed, Operator, Plan, SavantClient};
use serde_json::json;

use crate::Failure;
use crate::audit::Scope;
use crate::console::spelled;
use crate::dialog::{Choice, confirm, pick};
use crate::render::{self, DIM, GOOD, ci, harmless, paint};

#[derive(Subcommand)]
pub enum Command {
    /// List the open FIDs
    List {
        /// The closed ones too
        #[arg(long)]
        all: bool,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Print a FID
    Show {
        /// In full, or its number
        id: String,
    },
    /// Start a FID to fill in by hand, and print where it is
    New {
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Approve a plan as it now reads, with its parts
    Approve {
        id: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Run the audit and the acceptance checks, and archive the FID if the files are verified
    Close {
        id: String,
        #[command(flatten)]
        scope: Scope,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

pub async fn fid(client: &SavantClient, command: Command) -> Result<u8, Failure> {
    match command {
        Command::List { all, json } => return Ok(list(client, all, json)),
        Command::Show { id } => {
            let filed = &client.fid(&id)?[0];
            let place = paint(DIM, &filed.path.to_string_lossy());
            render::print(&format!(
                "{}{place}\n\n{}",
                line(filed),
                harmless(&filed.fid.to_markdown())
            ));
        }
        Command::New { title } => {
            let filed = client.new_fid(Plan { title: title.join(" "), ..Plan::default() })?;
            render::print(&harmless(&format!("{}\n", filed.path.display())));
        }
        Command::Approve { id, yes } => {
            let family = client.fid(&id)?;
            for Filed { fid, path, .. } in &family {
                render::print(&render::plan(fid.id, path, &fid.terms_as_markdown()));
            }
            confirm("Approve it, with its acceptance checks?", yes).await?;
            client.approve_fid(&family, &Operator::agreed())?;
            let next = render::building(family[0].fid.id);
            render::print(&format!("Approved, as it now reads. To build it: {next}\n"));
        }
        Command::Close { id, scope, json } => {
            let started = Instant::now();
            let outcome = scope.judge(client, !json, None, Some(&id)).await?;
            match json {
                true => render::json(&ci::json(&outcome)),
                false => {
                    render::print(&render::audit(&outcome, started.elapsed().as_millis() as u64))
                }
            }
            // A partial audit closes nothing, though it may have found nothing wrong.
            return Ok(match outcome.exit_code() {
                0 if outcome.verdict != Verdict::Verified => 4,
                code => code,
            });
        }
    }
    Ok(0)
}

pub async fn pick_open(client: &SavantClient) -> Result<String, Failure> {
    let open: Vec<_> =
        client.fids(false).into_iter().flatten().rev().map(|filed| filed.fid).collect();
    if open.is_empty() {
        return Err(format!("there are no open FIDs; `{}` makes one", spelled("plan")).into());
    }
    let describe = |fid: &Fid| Choice::new(&fid.plan.title, format!("{}  {}", fid.id, fid.status));
    Ok(pick("Which FID?", open, describe).await.ok_or("nothing was started")?.id.to_string())
}

fn list(client: &SavantClient, all: bool, json: bool) -> u8 {
    let (fids, mut code) = (client.fids(all), 0);
    if fids.is_empty() && !json {
        render::print(&format!(
            "There are no {}FIDs. `{}` makes one.\n",
            if all { "" } else { "open " },
            spelled("plan")
        ));
    }
    for filed in fids {
        match filed {
            Ok(Filed { fid, standing, path }) if json => render::json(&json!({
                "id": fid.id,
                "title": fid.plan.title,
                "status": fid.status,
                "severity": fid.plan.severity,
                "approved": standing.approves(&fid),
                "depends_on": fid.depends_on,
                "parts": fid.parts,
                "path": path.to_string_lossy(),
            })),
            Ok(filed) => render::print(&line(&filed)),
            Err(error) => {
                render::error(&error.to_string());
                code = 1;
            }
        }
    }
    code
}

fn line(Filed { fid, standing, .. }: &Filed) -> String {
    let is_approved = standing.approves(fid) && fid.status != FidStatus::Closed;
    let approval = paint(GOOD, if is_approved { "approved" } else { "        " });
    let severity = format!("{:?}", fid.plan.severity).to_lowercase();
    let links = [("parts", &fid.parts), ("after", &fid.depends_on)]
        .into_iter()
        .filter(|(_, ids)| !ids.is_empty());
    let numbers =
        |ids: &[FidId]| ids.iter().map(|id| format!(" {:03}", id.number)).collect::<String>();
    let parts =
        paint(DIM, &links.map(|(how, ids)| format!("  {how}{}", numbers(ids))).collect::<String>());
    format!(
        "{}  {:9}  {approval}  {severity:8}  {}{parts}\n",
        fid.id,
        fid.status,
        harmless(&fid.plan.title)
    )
}

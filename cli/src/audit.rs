//! `savant audit` and `savant attest`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::ValueEnum;
use savant_common::text::{count, decode};
use savant_common::{Event, Outcome, Rule, Verdict};
use savant_sdk::{Depth, Frontend, Operator, ReceiptCheck, SavantClient, Task};

use crate::console::{self, Message};
use crate::render::{self, BAD, GOOD, Transcript, ci, harmless, paint, verdict_style};
use crate::run::{read, read_file};
use crate::{Failure, client};

/// Which change to judge, and how.
#[derive(clap::Args)]
pub struct Scope {
    /// The git revision to compare with; by default HEAD
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Judge what is staged, not the files on disk
    #[arg(long)]
    pub staged: bool,
    /// Only read the change; run nothing
    #[arg(long = "static", conflicts_with_all = ["thorough", "must_pass"])]
    is_static: bool,
    /// Run every experiment, with or without cause
    #[arg(long)]
    thorough: bool,
    /// A test that must pass, even if it failed before
    #[arg(long, value_name = "TEST")]
    must_pass: Vec<String>,
    /// Run the checks again, even on a tree that they have run on
    #[arg(long)]
    fresh: bool,
    /// Ask the registries whether new dependencies exist
    #[arg(long)]
    online: bool,
    /// Run the checks unconfined, as in a container of your own
    #[arg(long)]
    pub no_sandbox: bool,
    /// Allow 'expose: loopback', where the sandbox has no loopback of its own
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
}

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    scope: Scope,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Install a pre-push hook that refuses to push credentials
    #[arg(long, exclusive = true)]
    install_hook: bool,
    /// Be that hook: scan the commits that git names on standard input
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = "", conflicts_with = "Scope")]
    pre_push: Option<String>,
}

#[derive(clap::Args)]
pub struct Attest {
    #[command(flatten)]
    scope: Scope,
    /// Write the receipt here, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Check this receipt against its signature and the files here, offline
    #[arg(long, value_name = "FILE", visible_alias = "verify", conflicts_with_all = ["Scope", "output"])]
    check: Option<PathBuf>,
    /// The public key that it must be signed with; by default your own
    #[arg(long, value_name = "HEX", requires = "check")]
    key: Option<String>,
    /// Print your public key
    #[arg(long, exclusive = true)]
    public_key: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// One object
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// Shows what is being run, if it has a transcript.
struct Progress(Option<Transcript>);

impl Frontend for Progress {
    fn event(&mut self, event: &Event) {
        console::send(Message::Event(event.clone().into()));
        match (&mut self.0, event) {
            (_, Event::CheckFinished(_)) => {}
            (Some(transcript), _) => transcript.show(event),
            (None, Event::Notice { text }) => render::warning(text),
            (None, _) => {}
        }
    }
}

impl Scope {
    /// `output` is a file that the command is about to write. With `closing`, it closes that FID.
    pub async fn judge(
        self,
        client: &SavantClient,
        is_shown: bool,
        output: Option<&Path>,
        closing: Option<&str>,
    ) -> Result<Outcome, Failure> {
        let depth = match (self.is_static, self.thorough) {
            (true, _) => Depth::Static,
            (_, true) => Depth::Thorough,
            _ => Depth::Usual,
        };
        let Self { base, staged, must_pass, fresh, online, no_sandbox, allow, .. } = self;
        let Task { cancel, unsandboxed, mut permissions, .. } = console::task()?;
        permissions.allow.extend(allow);
        // Standard output may be going to a file in the project too.
        let written = output
            .unwrap_or(Path::new("/dev/stdout"))
            .canonicalize()
            .ok()
            .filter(|path| path.is_file());
        let leave_out = written
            .map(|path| client.relative(&path.to_string_lossy()))
            .filter(|path| !path.starts_with('/'));
        let request = savant_sdk::Audit {
            base,
            staged,
            depth,
            must_pass,
            fresh,
            online,
            unsandboxed: unsandboxed || no_sandbox,
            permissions,
            leave_out,
            is_interactive: console::in_session(),
            cancel,
        };
        let mut progress = Progress(is_shown.then(Transcript::live));
        let outcome = match closing {
            Some(fid) => client.close_fid(fid, &request, &mut progress).await,
            None => client.audit(&request, &mut progress).await,
        };
        progress.0.iter_mut().for_each(|transcript| render::print(transcript.clear_status()));
        match outcome {
            Err(_) if request.cancel.is_cancelled() => {
                Ok(Outcome::new(Verdict::Interrupted, "Interrupted."))
            }
            outcome => Ok(outcome?),
        }
    }
}

pub async fn audit(args: Audit) -> Result<u8, Failure> {
    let (format, started) = (if args.json { Format::Json } else { args.format }, Instant::now());
    if args.install_hook {
        let path = client()?.install_push_hook(&std::env::current_exe()?)?;
        render::print(&harmless(&format!(
            "Wrote {}. A push with a credential in any commit is now refused.\n",
            path.display()
        )));
        return Ok(0);
    }
    let judged = async {
        let client = client()?;
        let outcome = match &args.pre_push {
            Some(_) if console::in_session() => return Err("that is for git to run".into()),
            Some(remote) => {
                client.audit_push(remote, &decode(&read(io::stdin(), "standard input")?))?
            }
            None => args.scope.judge(&client, format == Format::Text, None, None).await?,
        };
        let prefix = if args.pre_push.is_some() {
            PathBuf::new()
        } else {
            client.path_in_repository().to_owned()
        };
        Ok::<_, Failure>((outcome, prefix))
    };
    let (outcome, prefix) = judged.await.unwrap_or_else(|failure| {
        render::error(&failure.to_string());
        (Outcome::new(Verdict::Error, failure.to_string()), PathBuf::new())
    });
    match format {
        Format::Text if outcome.verdict == Verdict::Error => {}
        Format::Text => {
            render::print(&render::audit(&outcome, started.elapsed().as_millis() as u64))
        }
        Format::Json => render::json(&ci::json(&outcome)),
        Format::Sarif => render::json(&ci::sarif(&outcome, &prefix)),
        Format::Github => render::write_out(ci::annotations(&outcome, &prefix).as_bytes()),
    }
    Ok(outcome.exit_code())
}

pub async fn attest(args: Attest) -> Result<u8, Failure> {
    let (client, started) = (client()?, Instant::now());
    if args.public_key {
        render::print(&(client.public_key()? + "\n"));
        return Ok(0);
    }
    if let Some(path) = &args.check {
        let checked = client.check_receipt(
            &read_file(path)?,
            args.key.as_deref(),
            &client.relative(&path.to_string_lossy()),
        )?;
        return Ok(show_receipt(&checked));
    }
    let outcome =
        args.scope.judge(&client, args.output.is_some(), args.output.as_deref(), None).await?;
    if outcome.verdict != Verdict::Interrupted {
        render::write_to(args.output.as_deref(), &client.attest(&outcome, &Operator::agreed())?)?;
    }
    if args.output.is_some() {
        render::print(&render::audit(&outcome, started.elapsed().as_millis() as u64));
    }
    Ok(outcome.exit_code())
}

fn show_receipt(ReceiptCheck { receipt, matches_files }: &ReceiptCheck) -> u8 {
    let verdict = paint(verdict_style(receipt.verdict).bold(), &receipt.verdict.to_string());
    let mut text = format!(
        "{} The signature holds. It says {verdict} of tree {:.12}.\n",
        paint(GOOD, "✓"),
        harmless(&receipt.tree.0)
    );
    for check in &receipt.checks {
        let tests = check.tests.map_or(check.status.to_string(), |tests| tests.to_string());
        text += &harmless(&format!("  {}: {}  {tests}\n", check.kind, check.command));
    }
    for (path, author) in &receipt.authors {
        let who = author.as_ref().map_or("not written by Savant".into(), |by| {
            format!("{} ({}), conversation {}, turn {}", by.role, by.model, by.session, by.turn)
        });
        text += &harmless(&format!("  {path}  {who}\n"));
    }
    let accepted = receipt.findings.iter().filter(|finding| finding.accepted).count();
    text.extend(
        (accepted > 0)
            .then(|| format!("  {} accepted by the operator\n", count(accepted, "finding"))),
    );
    text += &match matches_files {
        true => format!("{} The files here are that tree.\n", paint(GOOD, "✓")),
        false => format!("{} The files here are not that tree.\n", paint(BAD, "✗")),
    };
    render::print(&text);
    Outcome::new(if *matches_files { receipt.verdict } else { Verdict::Failed }, "").exit_code()
}

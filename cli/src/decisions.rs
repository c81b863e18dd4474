//! The commands with which the operator decides something: undo and its kin, trust, and keys.

use std::io::{self, IsTerminal};

use savant_common::text::count;
use savant_sdk::{Login, Operator, Reversal, SavantClient};

use crate::Failure;
use crate::args::Going;
use crate::console;
use crate::dialog::{Dialog, Field, confirm};
use crate::render::{self, BAD, BOLD, harmless, paint};

/// Shows what would change, and then changes it.
pub async fn reverse(
    reversal: Reversal,
    Going { yes, skip_conflicts }: Going,
) -> Result<(), Failure> {
    let Reversal { title, changes, conflicts, git_steps, .. } = &reversal;
    let mut preview = format!("{}\n{}\n", paint(BOLD, title), render::diff(changes, false));
    preview.extend(git_steps.iter().map(|step| format!("git: {}\n", harmless(step))));
    preview.extend(
        conflicts
            .iter()
            .map(|(path, why)| format!("{} {} {why}\n", paint(BAD, "conflict:"), harmless(path))),
    );
    render::print(&preview);
    if !conflicts.is_empty() && !skip_conflicts {
        return Err("nothing was changed; pass --skip-conflicts to leave those files as they are and change the rest".into());
    }
    let skipped = if conflicts.is_empty() { "" } else { ", apart from the conflicts" };
    confirm("Go ahead?", yes).await?;
    reversal.apply()?;
    render::print(&format!("Done{skipped}.\n"));
    Ok(())
}

pub async fn trust(client: &SavantClient, yes: bool) -> Result<(), Failure> {
    let request = client.trust_request()?;
    if request.powers.is_empty() {
        render::print("This project's settings ask for nothing that needs trust.\n");
        return Ok(());
    }
    let powers = request
        .powers
        .iter()
        .map(|power| format!("  • {}\n", harmless(power).replace('\n', "\n      ")));
    render::print(&format!("This project's settings would:\n{}", powers.collect::<String>()));
    confirm("Trust them?", yes || request.is_trusted).await?;
    client.trust(&request, &Operator::agreed())?;
    render::print("Trusted, until they change.\n");
    Ok(())
}

pub async fn accept(
    client: &SavantClient,
    ids: &[String],
    yes: bool,
    revoke: bool,
) -> Result<(), Failure> {
    if revoke {
        render::print(&format!("Took back {}.\n", count(client.unaccept(ids)?, "acceptance")));
        return Ok(());
    }
    let findings = client.acceptable(ids)?;
    if findings.is_empty() {
        return Err("the last audit here left nothing that can be accepted".into());
    }
    render::print(&findings.iter().map(render::finding).collect::<String>());
    confirm(&format!("Accept {}?", count(findings.len(), "finding")), yes || !ids.is_empty())
        .await?;
    client.accept(&findings, &Operator::agreed())?;
    render::print("Accepted, for as long as that code stays the same.\n");
    Ok(())
}

pub async fn login(
    client: &SavantClient,
    provider: Option<&str>,
    profile: Option<&str>,
    to_file: bool,
) -> Result<(), Failure> {
    let describe = |Login { profile, provider, in_keyring }: &Login| {
        harmless(&format!(
            "{provider}, profile {profile}: in {}\n",
            if *in_keyring { "the system keyring" } else { "a private file" }
        ))
    };
    let Some(provider) = provider else {
        let saved: String = client.logins()?.iter().map(describe).collect();
        render::print(if saved.is_empty() {
            "No keys are saved. Add one with `savant login PROVIDER`.\n"
        } else {
            &saved
        });
        return Ok(());
    };
    let key = if console::in_session() || io::stdin().is_terminal() {
        Dialog::new(format!("Key for {provider}"), Field::Secret)
            .words()
            .await
            .ok_or("no key was given")?
    } else {
        savant_common::text::decode(&crate::run::read(io::stdin(), "standard input")?).into_owned()
    };
    render::print(&describe(&client.login(provider, profile, &key, !to_file)?));
    Ok(())
}

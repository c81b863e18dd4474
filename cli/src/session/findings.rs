//! The operator's say on what the audit found: each finding is opened, accepted or sent back.

use savant_common::Finding;
use savant_common::text::decode;
use savant_sdk::{Operator, SavantClient};

use super::turns;
use crate::console::{self, Message};
use crate::dialog::{Choice, Dialog, pick};
use crate::render::{self, BOLD, DIM, Highlighter, paint};
use crate::run::read_file;
use crate::{Failure, conversation};

const LINES_AROUND: usize = 5;

pub async fn triage(client: &SavantClient) -> Result<u8, Failure> {
    let (mut open, mut returned, mut has_accepted) = (client.findings(), Vec::new(), false);
    if open.is_empty() {
        render::say("The last audit left no finding open.");
    }
    while !open.is_empty() {
        let describe = |at: &usize| {
            Choice::new(format!("{}  {}", open[*at].rule, open[*at].place()), &open[*at].evidence)
        };
        let at = match open.len() {
            1 if returned.is_empty() && !has_accepted => Some(0),
            count => {
                pick("Which finding? Esc when you are done.", (0..count).collect(), describe).await
            }
        };
        let Some(at) = at else { break };
        let finding = &open[at];
        let grounds = console::columns().map_or(render::finding(finding), |columns| {
            render::wrap::block(&render::finding(finding), "", columns)
        });
        render::print(&format!("\n{grounds}{}", excerpt(client, finding).unwrap_or_default()));
        let mut choices = vec![('s', "send it back to the model"), ('o', "open it in your editor")];
        if client.acceptable(std::slice::from_ref(&finding.id)).is_ok() {
            choices.insert(0, ('a', "accept it, while that code stays the same"));
        }
        match Dialog::keyed("What should become of it?", &choices).key().await {
            Some('a') => {
                client.accept(&[open.remove(at)], &Operator::agreed())?;
                has_accepted = true;
                render::say("Accepted.");
            }
            Some('s') => returned.push(open.remove(at)),
            Some(_) => {
                console::send(Message::Edit(client.root().join(&finding.file), finding.line));
                break;
            }
            None if open.len() == 1 => break,
            None => {}
        }
    }
    if !returned.is_empty() {
        let line = |finding: &Finding| {
            format!(
                "\n- {} at {}: {} {}",
                finding.rule,
                finding.place(),
                finding.evidence,
                finding.remedy
            )
        };
        let text =
            format!("Mend what the audit found:{}", returned.iter().map(line).collect::<String>());
        return turns::say(client, text.clone(), text.into()).await;
    }
    if has_accepted && console::current().is_some() {
        return conversation::verify(None).await;
    }
    Ok(0)
}

fn excerpt(client: &SavantClient, Finding { file, line, rule, .. }: &Finding) -> Option<String> {
    let path = client.root().join(file);
    // The line would put the credential on the screen, and in the scrollback.
    let bytes = (rule != "credential" && path.is_file()).then(|| read_file(&path).ok())??;
    let mut highlighter = Highlighter::new(file.rsplit('.').next()?);
    let (text, first) = (decode(&bytes), (*line as usize).saturating_sub(LINES_AROUND + 1));
    let lines =
        text.lines().zip(1..).skip(first).take(2 * LINES_AROUND + 1).map(|(code, number)| {
            let (style, mark) = if number == *line { (BOLD, '›') } else { (DIM, ' ') };
            let code = highlighter.line(&savant_common::text::clip(code, 500));
            format!("  {} {code}\n", paint(style, &format!("{mark}{number:4}")))
        });
    Some(format!("\n{}", lines.collect::<String>()))
}

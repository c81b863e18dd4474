//! A question for the operator, as a value that the live area and a plain prompt both show.

use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::text::one_line;
use savant_common::{Answer, Question};

use crate::Failure;
use crate::console::{self, ask};
use crate::render::{BOLD, DIM, WARN, harmless, paint};

#[derive(Debug, Clone, Default)]
pub struct Dialog {
    pub title: String,
    /// Styled lines under the title.
    pub details: String,
    /// A word before the choices.
    pub lead: &'static str,
    pub choices: Vec<Choice>,
    pub field: Field,
    /// It came from a turn, so the operator may be typing something else.
    pub interrupts: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub key: Option<char>,
    pub label: String,
    pub note: String,
}

/// What typing does.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Field {
    /// A key picks its choice.
    #[default]
    Keys,
    Filter,
    /// It makes an answer of the operator's own.
    Words,
    Secret,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Choice(usize),
    Words(String),
}

impl Choice {
    pub fn new(label: impl ToString, note: impl ToString) -> Self {
        let line = |text: String| one_line(&harmless(&text));
        Self { key: None, label: line(label.to_string()), note: line(note.to_string()) }
    }
}

impl Dialog {
    pub fn new(title: impl Into<String>, field: Field) -> Self {
        Self { title: title.into(), field, ..Self::default() }
    }

    pub fn keyed(title: impl Into<String>, choices: &[(char, &str)]) -> Self {
        let choices =
            choices.iter().map(|(key, label)| Choice { key: Some(*key), ..Choice::new(label, "") });
        Self { choices: choices.collect(), ..Self::new(title, Field::Keys) }
    }

    /// The key of the choice that is made.
    pub async fn key(self) -> Option<char> {
        let keys: Vec<_> = self.choices.iter().map(|choice| choice.key).collect();
        if let Reply::Choice(index) = ask(self).await? { keys[index] } else { None }
    }

    /// What is typed, or the label of the choice that is made.
    pub async fn words(self) -> Option<String> {
        let mut labels: Vec<_> = self.choices.iter().map(|choice| choice.label.clone()).collect();
        Some(match ask(self).await? {
            Reply::Choice(index) => labels.swap_remove(index),
            Reply::Words(words) => words,
        })
    }

    pub fn heading(&self) -> String {
        let title = paint(BOLD, &self.title.replace('\n', "\n  "));
        format!("\n{} {title}\n{}", paint(WARN, "?"), self.details)
    }

    /// All that a plain prompt shows after the heading.
    pub fn prompt(&self) -> String {
        if self.field == Field::Keys {
            let keyed = self
                .choices
                .iter()
                .filter_map(|choice| Some(format!("[{}] {}", choice.key?, choice.label)));
            return format!("  {}{}: ", self.lead, keyed.collect::<Vec<_>>().join("  "));
        }
        let numbered = self.choices.iter().zip(1..).map(|(Choice { label, note, .. }, number)| {
            format!("  {number}. {label}  {}", paint(DIM, note)).trim_end().to_owned() + "\n"
        });
        let ways = match self.field {
            Field::Filter => "A number",
            _ if self.choices.is_empty() => "Your answer",
            _ => "A number, your own words",
        };
        format!("{}  {ways}, or Enter to leave it open: ", numbered.collect::<String>())
    }

    /// What a typed line answers. An error means that it is to be asked again.
    pub fn read(&self, line: &str) -> Result<Option<Reply>, ()> {
        let words = line.trim();
        let number = words.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let is_named = |choice: &Choice| {
            let key = [("yes", 'y'), ("no", 'n')]
                .iter()
                .find(|(word, _)| words.eq_ignore_ascii_case(word));
            let key = key.map(|(_, key)| *key).or(words.to_lowercase().parse().ok());
            key.is_some() && key == choice.key || words.eq_ignore_ascii_case(&choice.label)
        };
        let numbered =
            number.filter(|index| *index < self.choices.len() && self.field != Field::Keys);
        match (numbered.or(self.choices.iter().position(is_named)), self.field) {
            (Some(index), _) => Ok(Some(Reply::Choice(index))),
            (None, Field::Keys) if self.interrupts => Err(()),
            _ if words.is_empty() => Ok(None),
            (None, Field::Keys | Field::Filter) => Err(()),
            (None, Field::Words | Field::Secret) => Ok(Some(Reply::Words(words.into()))),
        }
    }
}

/// One of `items`, each of which `describe` puts in a line.
pub async fn pick<T>(title: &str, mut items: Vec<T>, describe: impl Fn(&T) -> Choice) -> Option<T> {
    let choices = items.iter().map(describe).collect();
    let reply = ask(Dialog { choices, ..Dialog::new(title, Field::Filter) }).await?;
    if let Reply::Choice(index) = reply { Some(items.swap_remove(index)) } else { None }
}

/// Asks before a step that `--yes` did not approve.
pub async fn confirm(question: &str, assume_yes: bool) -> Result<(), Failure> {
    if assume_yes {
        return Ok(());
    }
    if !console::can_ask() {
        return Err("nothing was changed; pass --yes to go ahead".into());
    }
    match Dialog::keyed(question, &[('y', "yes"), ('n', "no")]).key().await {
        Some('y') => Ok(()),
        _ => Err("nothing was changed".into()),
    }
}

pub async fn permission(Question { subject, grants, rules }: &Question) -> Answer {
    let mut details: String = grants
        .iter()
        .map(|grant| format!("  would {}\n", harmless(grant).replace('\n', " ")))
        .collect();
    let mut choices = vec![('y', "once"), ('n', "no")];
    if !rules.is_empty() {
        let rules: Vec<_> = rules.iter().map(|rule| format!("`{rule}`")).collect();
        details +=
            &format!("  {}\n", paint(DIM, &format!("[c] and [a] save: {}", rules.join(", "))));
        choices.splice(1..1, [('c', "this conversation"), ('a', "always here")]);
    }
    let dialog =
        Dialog { details, lead: "Allow? ", interrupts: true, ..Dialog::keyed(subject, &choices) };
    match dialog.key().await {
        Some('y') => Answer::Once,
        Some('c') => Answer::Conversation,
        Some('a') => Answer::Always,
        Some(_) => Answer::No,
        None => Answer::Absent,
    }
}

pub async fn ruling(fid: FidId) -> Ruling {
    let title = format!("Carry out {fid}, and run its acceptance checks?");
    let choices = [('y', "approve"), ('r', "revise"), ('n', "cancel")];
    loop {
        match (Dialog { interrupts: true, ..Dialog::keyed(&title, &choices) }).key().await {
            Some('y') => return Ruling::Approve,
            Some('r') => {
                if let Some(wish) = Dialog::new("What should change?", Field::Words).words().await {
                    return Ruling::Revise(wish);
                }
            }
            _ => return Ruling::Cancel,
        }
    }
}

pub async fn inquiry(Inquiry { question, choices }: &Inquiry) -> Option<String> {
    let choices = choices.iter().map(|choice| Choice::new(choice, "")).collect();
    Dialog { choices, interrupts: true, ..Dialog::new(question, Field::Words) }.words().await
}

//! What the operator points to with `@`: a file, a symbol or a role.

use savant_common::{Event, ToolCall, UserMessage};
use savant_echo::Decision;
use savant_tools::Output;
use serde_json::json;

use crate::turn::Turn;

const MAX_MENTIONS: usize = 20;

impl Turn<'_> {
    /// Records `prompt`, after each thing that it mentions. A word that names nothing is only a word.
    pub(crate) async fn record_with_mentions(&mut self, mut prompt: UserMessage) {
        let (mut news, mut remarks) = (String::new(), Vec::new());
        let mut names = mentions(&prompt.text);
        names.retain(|name| {
            let role = self.team.roster.get(name);
            news.extend(role.map(|role| match role.takes_errands() {
                true => format!("@{name} is a role: `delegate` the request to it.\n"),
                false => format!("@{name} works only in the loop: call `start_loop`.\n"),
            }));
            role.is_none()
        });
        for (name, places) in names.iter().zip(self.tools.context().places_named(&names)) {
            for place in places {
                let mut output = self.read_unasked(&place).await;
                news += &format!("The user points to @{name}:\n{}\n", output.text.trim_end());
                prompt.images.append(&mut output.images);
                remarks.push(match output.is_error {
                    true => format!("@{name} is not attached: {}", output.summary),
                    false => format!("attached {place}, {}", output.summary),
                });
            }
        }
        if !news.is_empty() {
            let text = self.recorder.redact(&news);
            self.recorder.record(Event::Note { text });
            let files = self.tools.context().editor.memory().take_news();
            self.recorder.record(Event::Seen { files });
        }
        self.recorder.record(Event::Prompt(prompt));
        remarks
            .into_iter()
            .for_each(|text| self.recorder.record(Event::Progress { fid: None, text }));
    }

    /// Reads as the model's own call would, through the gate.
    async fn read_unasked(&mut self, place: &str) -> Output {
        let arguments = json!({ "paths": [place] }).to_string();
        let call =
            ToolCall { id: String::new(), name: "read_files".into(), arguments, replay: None };
        let action = match self.tools.plan(&call) {
            Ok(action) => action,
            Err(problem) => return Output::error(problem),
        };
        match self.policy.decide(&action.effect) {
            Decision::Allow => {
                let effect = action.effect.clone();
                let mut output = action.run(self.cancel.clone()).await;
                self.follow_up(&effect, &mut output);
                output
            }
            Decision::Refuse(_) => Output::error("it is secret, excluded or outside the project"),
            Decision::Ask(_) => Output::error("reading it needs approval"),
        }
    }
}

/// Each different `@name` or `@"a name"` that starts a word, outside blocks of code.
fn mentions(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for prose in text.split("```").step_by(2) {
        for (at, _) in prose.match_indices('@') {
            if !prose[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(') {
                continue;
            }
            let rest = &prose[at + 1..];
            let name = match rest.strip_prefix('"') {
                Some(quoted) => quoted.split(['"', '\n']).next(),
                None => rest
                    .split(char::is_whitespace)
                    .next()
                    .map(|word| word.trim_end_matches(|c| ".,;:!?)'".contains(c))),
            };
            names.extend(name.filter(|name| !name.is_empty() && !names.contains(name)));
            if names.len() == MAX_MENTIONS {
                return names;
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_starts_a_word_outside_code() {
        let text = "@a.rs, me@example.org (@b) @\"c d\" @ @a.rs\n```\n@property\n```\nsee @e:f.";
        assert_eq!(super::mentions(text), ["a.rs", "b", "c d", "e:f"]);
    }
}

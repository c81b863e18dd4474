//! `!command`.

use savant_common::Event;
use savant_common::text::{count, tail};
use savant_sdk::{Frontend, Operator, SavantClient};

use crate::Failure;
use crate::console::{self, Message};
use crate::render::{self, BAD, DIM, harmless, paint};

/// Of what is shown. The model hears less.
const MAX_OUTPUT_BYTES: usize = 200_000;
const HEARSAY: &str = "The model hears of your commands, less any secrets, with your next message.";

pub async fn run(client: &SavantClient, line: &str) -> Result<(), Failure> {
    struct Printer;
    impl Frontend for Printer {
        fn event(&mut self, event: &Event) {
            console::send(Message::Event(event.clone().into()));
            let Event::ToolFinished { summary, result, .. } = event else { return };
            let output = tail(&result.text, MAX_OUTPUT_BYTES).trim_end();
            let left_out =
                result.text.trim_end().lines().count().saturating_sub(output.lines().count());
            let lines = [
                (left_out > 0)
                    .then(|| paint(DIM, &format!("… {} before these", count(left_out, "line")))),
                (!output.is_empty()).then(|| harmless(output)),
                result.is_error.then(|| paint(BAD, summary)),
            ];
            render::print(&lines.into_iter().flatten().map(|text| text + "\n").collect::<String>());
        }
    }
    let (cancel, operator) = (console::task()?.cancel, Operator::agreed());
    let account = client.shell(line, &cancel, &mut Printer, &operator).await?;
    if console::is_news(HEARSAY) {
        render::say(HEARSAY);
    }
    console::state(|state| {
        let news = &mut state.task.background;
        *news = tail(&format!("{news}{account}"), MAX_OUTPUT_BYTES / 4).into();
    });
    Ok(())
}

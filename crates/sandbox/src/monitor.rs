//! Shows a person the last lines of whichever command is being waited for.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use savant_common::Event;
use savant_common::redact::Redactor;

use crate::Process;
use crate::process::Tap;

const PERIOD: Duration = Duration::from_millis(100);
const LINES: usize = 8;

/// It reads nothing unless [`Self::relay`] is running.
#[derive(Default)]
pub struct Monitor(Mutex<Tap>);

impl Monitor {
    /// `process` takes the place of the one before.
    pub fn follow(&self, process: &Process) {
        *self.tap() = process.tap();
    }

    /// Does `work`, and meanwhile shows the output of its commands. With no redactor it shows nothing.
    pub async fn relay<T>(
        &self,
        work: impl Future<Output = T>,
        redactor: Option<&Redactor>,
        mut show: impl FnMut(Event),
    ) -> T {
        let mut work = pin!(work);
        let Some(redactor) = redactor else { return work.await };
        let (mut source, mut shown) = (Tap::default(), String::new());
        loop {
            if let Ok(result) = tokio::time::timeout(PERIOD, &mut work).await {
                return result;
            }
            let tap = self.tap().clone();
            if !tap.is_same_as(&source) {
                (source, shown) = (tap, String::new());
            }
            let output = source.recent_output().unwrap_or_default();
            // A secret may span lines, so they are counted only afterwards.
            let output = redactor.redact_excerpt(&output);
            let text = last_lines(output.trim_end());
            if !text.is_empty() && text != shown {
                shown = text.to_owned();
                show(Event::Output { text: shown.clone() });
            }
        }
    }

    fn tap(&self) -> MutexGuard<'_, Tap> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn last_lines(text: &str) -> &str {
    text.rmatch_indices('\n').nth(LINES - 1).map_or(text, |(at, _)| &text[at + 1..])
}

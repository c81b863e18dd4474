//! The output of `savant sessions` and `savant doctor`.

use std::process::ExitCode;

use jiff::Timestamp;
use savant_common::SessionSummary;
use savant_sdk::{Diagnosis, Health};

use crate::render::{self, BAD, BOLD, DIM, GOOD, WARN, harmless, paint, verdict_style};

pub fn sessions(sessions: &[SessionSummary], with_folder: bool, json: bool) {
    if json {
        return sessions.iter().for_each(render::json);
    }
    if sessions.is_empty() {
        return render::print("No conversations yet.\n");
    }
    let zone = jiff::tz::TimeZone::system();
    let lines =
        sessions.iter().map(|SessionSummary { id, workspace, title, verdict, updated_ms }| {
            let when = Timestamp::from_millisecond(*updated_ms)
                .unwrap_or_default()
                .to_zoned_datetime(zone.clone());
            let (style, verdict) =
                verdict.map_or((DIM, "unfinished".into()), |v| (verdict_style(v), v.to_string()));
            let folder = if with_folder {
                paint(DIM, &format!("  {}", workspace.display()))
            } else {
                String::new()
            };
            let (when, verdict) = (
                paint(DIM, &when.strftime("%F %R").to_string()),
                paint(style, &format!("{verdict:12}")),
            );
            format!("{id}  {when}  {verdict}  {}{folder}\n", harmless(title))
        });
    render::print(&lines.collect::<String>());
}

pub fn doctor(diagnoses: &[Diagnosis], json: bool) -> ExitCode {
    for diagnosis @ Diagnosis { topic, health, detail } in diagnoses {
        let mark = match health {
            Health::Good => paint(GOOD, "✓"),
            Health::Limited => paint(WARN, "!"),
            Health::Broken => paint(BAD, "✗"),
        };
        let (topic, detail) =
            (paint(BOLD, &format!("{topic:9}")), harmless(detail).replace('\n', "\n            "));
        if json {
            render::json(diagnosis)
        } else {
            render::print(&format!("{mark} {topic} {detail}\n"))
        }
    }
    let broken = diagnoses.iter().any(|diagnosis| diagnosis.health == Health::Broken);
    if broken { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

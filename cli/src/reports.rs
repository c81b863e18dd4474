//! The output of the commands that only report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use savant_common::{FileChange, SessionSummary, Spending};
use savant_sdk::{Diagnosis, Health, RoleSummary, Spent};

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
            let (style, verdict) =
                verdict.map_or((DIM, "unfinished".into()), |v| (verdict_style(v), v.to_string()));
            let folder = if with_folder {
                paint(DIM, &format!("  {}", workspace.display()))
            } else {
                String::new()
            };
            let (when, verdict) = (
                paint(DIM, &local_time(*updated_ms, &zone)),
                paint(style, &format!("{verdict:12}")),
            );
            format!("{id}  {when}  {verdict}  {}{folder}\n", harmless(title))
        });
    render::print(&lines.collect::<String>());
}

pub fn local_time(at_ms: i64, zone: &jiff::tz::TimeZone) -> String {
    zone.to_datetime(Timestamp::from_millisecond(at_ms).unwrap_or_default())
        .strftime("%F %R")
        .to_string()
}

pub fn doctor(diagnoses: &[Diagnosis], json: bool) -> u8 {
    for diagnosis @ Diagnosis { topic, health, detail } in diagnoses {
        let mark = match health {
            Health::Good => paint(GOOD, "✓"),
            Health::Limited => paint(WARN, "!"),
            Health::Broken => paint(BAD, "✗"),
        };
        let first = format!("{mark} {} ", paint(BOLD, &format!("{topic:9}")));
        if json {
            render::json(diagnosis)
        } else {
            render::print(&render::hanging(&harmless(detail), &first))
        }
    }
    let broken = diagnoses.iter().any(|diagnosis| diagnosis.health == Health::Broken);
    broken.into()
}

pub fn diff(changes: &[FileChange]) {
    let text = render::diff(changes, true);
    render::print(if text.is_empty() { "No changes.\n" } else { text.trim_start_matches('\n') });
}

/// About how wide a table by day is.
pub const DAILY_COLUMNS: usize = 100;

/// Unless it is `by_day`, the table is narrower: one row for each role and model.
pub fn usage(requests: &[Spent], by_day: bool, json: bool) {
    let zone = jiff::tz::TimeZone::system();
    let (mut rows, mut total, mut known_usd) =
        (BTreeMap::<_, Spending>::new(), Spending::default(), 0.0);
    for Spent { at_ms, role, model, usage, cost_usd } in requests {
        let day = zone.to_datetime(Timestamp::from_millisecond(*at_ms).unwrap_or_default()).date();
        let names = if by_day {
            [day.to_string(), model.to_string(), role.clone()]
        } else {
            [role.clone(), model.name.clone(), String::new()]
        };
        rows.entry(names).or_default().add(*usage, *cost_usd);
        total.add(*usage, *cost_usd);
        known_usd += cost_usd.unwrap_or(0.0);
    }
    if json {
        for ([day, model, role], Spending { requests, usage, cost_usd }) in rows {
            render::json(
                &serde_json::json!({ "day": day, "model": model, "role": role, "requests": requests, "usage": usage, "cost_usd": cost_usd }),
            );
        }
        return;
    }
    let cells = |names: [String; 3],
                 Spending { requests, usage, cost_usd },
                 unknown: &str|
     -> Vec<String> {
        let counts = [requests, usage.input_tokens, usage.cache_read_tokens, usage.output_tokens]
            .map(render::tokens);
        names
            .into_iter()
            .chain(counts)
            .chain([cost_usd.map_or(unknown.into(), render::cost)])
            .collect()
    };
    let mut table = vec![
        [
            if by_day { "day" } else { "role" },
            "model",
            if by_day { "role" } else { "" },
            "requests",
            "in",
            "cached",
            "out",
            "cost",
        ]
        .map(String::from)
        .to_vec(),
    ];
    table.extend(rows.into_iter().map(|(names, spending)| cells(names, spending, "unknown")));
    let partly_known = if known_usd > 0.0 {
        format!("{} + unknown", render::cost(known_usd))
    } else {
        "unknown".into()
    };
    table.push(cells(["total", "", ""].map(String::from), total, &partly_known));
    let width =
        |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..table[0].len()).map(width).collect();
    for (index, row) in table.iter().enumerate() {
        let padded = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < 3 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        let style = if index == 0 {
            DIM
        } else if index + 1 == table.len() {
            BOLD
        } else {
            anstyle::Style::new()
        };
        render::print(&(paint(style, &padded.collect::<Vec<_>>().join("  ")) + "\n"));
    }
}

pub fn roles((roles, problems): (Vec<RoleSummary>, Vec<String>), json: bool) {
    for role in roles {
        if json {
            render::json(&role);
            continue;
        }
        let model = role.model.map(|model| format!(" · {model}")).unwrap_or_default();
        let tools = paint(DIM, &format!("{}{model}", role.tools.join(", ")));
        render::print(&format!(
            "{} {}\n{:13}{tools}\n",
            paint(BOLD, &format!("{:12}", role.name)),
            harmless(&role.description),
            ""
        ));
    }
    problems.iter().for_each(|problem| render::warning(problem));
}

pub fn init(written: &[&str]) {
    render::print(&match written {
        [] => "This project is set up already.\n".into(),
        _ => format!(
            "Set up {}.\nFrom now on, FIDs and lessons are kept in dev/.\n",
            written.join(", ")
        ),
    });
}

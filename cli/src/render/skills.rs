//! Skills, their drafts and the failures behind them.

use savant_common::text::{count, headline, some_of};
use savant_sdk::learning::{
    Action, Imported, Offer, Pattern, Proposal, Rerun, Scope, SkillReport, Standing, Summary,
    Trend, WINDOW_DAYS,
};

use super::{
    BAD, BOLD, DIM, GOOD, WARN, hanging, harmless, paint, unabridged, verdict_style, wrap,
};
use crate::console::{self, spelled};
use crate::reports::local_time;

const MAX_NAME_COLUMNS: usize = 32;

fn standing(Summary { standing, version, has_draft, .. }: &Summary) -> (anstyle::Style, String) {
    let (style, word) = match standing {
        Standing::Released => (GOOD, version.map_or("on".into(), |version| format!("v{version}"))),
        Standing::Absent if *has_draft => return (WARN, "draft".into()),
        Standing::Absent => (DIM, "gone".into()),
        Standing::Untrusted => (WARN, "untrusted".into()),
        Standing::Changed => (WARN, "changed".into()),
        Standing::Off => (DIM, "off".into()),
        Standing::Broken(_) => (BAD, "broken".into()),
    };
    if *has_draft { (WARN, word + " + draft") } else { (style, word) }
}

fn whose(scope: Scope) -> String {
    format!("{scope:?}").to_lowercase()
}

pub fn list(skills: &[Summary]) -> String {
    let names = skills
        .iter()
        .map(|skill| wrap::width(skill.name.as_str()))
        .max()
        .unwrap_or(0)
        .min(MAX_NAME_COLUMNS);
    let standings = skills.iter().map(|skill| standing(skill).1.len()).max().unwrap_or(0);
    let lines = skills.iter().map(|skill| {
        let ((style, word), start) =
            (standing(skill), format!("{:names$}  {:7}  ", skill.name, whose(skill.scope)));
        let room = console::columns()
            .map_or(100, |columns| columns.saturating_sub(start.len() + standings + 2));
        let about = match &skill.standing {
            Standing::Broken(why) => harmless(why),
            _ => paint(DIM, &wrap::shorten(&harmless(&skill.description), room)),
        };
        format!("{start}{}  {about}\n", paint(style, &format!("{word:standings$}")))
    });
    let waits = skills.iter().any(|skill| {
        skill.has_draft || matches!(skill.standing, Standing::Untrusted | Standing::Changed)
    });
    let are_brought = skills
        .iter()
        .any(|skill| skill.standing == Standing::Untrusted && skill.scope == Scope::Project);
    let all = if are_brought {
        format!(" `{}` releases all that came with the project.", spelled("trust"))
    } else {
        String::new()
    };
    let advice = format!(
        "\n{}",
        hanging(
            &format!("`{} NAME` shows what waits, and releases it.{all}", spelled("skills trust")),
            ""
        )
    );
    lines.chain(waits.then_some(advice)).collect()
}

pub fn report(SkillReport { summary, files, ledger, patterns, trend, .. }: &SkillReport) -> String {
    let ((style, word), zone) = (standing(summary), jiff::tz::TimeZone::system());
    let mut text = format!(
        "{}  {}  {}\n",
        paint(BOLD, summary.name.as_str()),
        whose(summary.scope),
        paint(style, &word)
    );
    text.extend(
        files.main_text().map(|main| format!("\n{}", hanging(&harmless(main.trim_end()), ""))),
    );
    let others: Vec<_> = files.names().filter(|name| *name != files.main_name()).collect();
    text.extend((!others.is_empty()).then(|| {
        format!("\n{}", hanging(&paint(DIM, &format!("Other files: {}", some_of(&others, 20))), ""))
    }));
    let entries = ledger.iter().flatten().map(|entry| {
        let what = match (entry.action, entry.version) {
            (Action::Release, version) => format!("v{version} released"),
            (Action::Keep, version) => format!("v{version} kept, as it was about to be replaced"),
            (Action::Rollback, 0) => "rolled back to nothing".into(),
            (Action::Rollback, version) => format!("rolled back to v{version}"),
            (Action::Delete, _) => "deleted".into(),
        };
        let by = entry
            .proposal
            .as_ref()
            .filter(|own| !own.author.is_empty())
            .map(|own| format!(", from {} {}", own.author, headline(&own.reason, 100)));
        hanging(
            &harmless((what + &by.unwrap_or_default()).trim_end()),
            &format!("  {}  ", local_time(entry.at.as_millisecond(), &zone)),
        )
    });
    text += &section("Versions", entries.collect());
    text += &section("Meant to end", patterns.iter().map(pattern).collect());
    text.extend(trend.map(|trend| format!("\n{}", course(trend, summary))));
    text
}

fn course(
    trend @ Trend { failures: [before, since], conversations: [earlier, later] }: Trend,
    summary: &Summary,
) -> String {
    let figures = format!(
        "Since this version came into use, its failure has come back {} in {}. In the {WINDOW_DAYS} days before, it came {} in {}.",
        count(since, "time"),
        count(later, "conversation"),
        count(before, "time"),
        count(earlier, "conversation"),
    );
    let advice =
        format!(" Things got worse; consider `{} {}`.", spelled("skills rollback"), summary.name);
    hanging(&(figures + &paint(WARN, if trend.is_worse() { &advice } else { "" })), "")
}

fn section(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("\n{}\n{lines}", paint(BOLD, title)) }
}

pub fn pattern(Pattern { id, tool, error, count: times, promoted, fix, .. }: &Pattern) -> String {
    let mark = if *promoted { paint(WARN, "promoted ") } else { String::new() };
    let line = hanging(
        &format!("{mark}{tool}: {} {}", harmless(error), paint(DIM, id), tool = harmless(tool)),
        &format!("{times:5} × "),
    );
    line + &fix
        .as_ref()
        .map_or(String::new(), |fix| hanging(&paint(DIM, &format!("last fix: {fix}")), "        "))
}

/// The evidence comes last, next to the question.
pub fn offer(offer: &Offer, patterns: &[Pattern]) -> String {
    let failures = match offer.proposal.as_ref().is_some_and(|own| own.patterns.is_empty()) {
        true => section(
            "No failure is tied to it. These recur here",
            patterns.iter().take(3).map(pattern).collect(),
        ),
        false => section("The failures behind it", patterns.iter().map(pattern).collect()),
    };
    let mut text = unabridged(&offer.changes) + &failures + "\n";
    let Some(Proposal { author, source, reason, lacks, trial, patterns, .. }) = &offer.proposal
    else {
        return text;
    };
    let origin = match author.as_str() {
        "" => "Savant did not put this draft here.".into(),
        "import" => format!("Imported from {source}."),
        role => format!("Drafted by the {role} in conversation {source}. {reason}"),
    };
    text += &hanging(&harmless(origin.trim_end()), "");
    text.extend(
        (!lacks.is_empty())
            .then(|| hanging(&paint(WARN, &format!("It lacks {}.", lacks.join("; "))), "")),
    );
    let untried =
        format!("It has not been tried as it now is: `{} {}`.", spelled("skills eval"), offer.name);
    let result = trial.as_ref().filter(|(hash, _)| *hash == offer.bundle.hash());
    match result {
        Some((_, result)) => text + &hanging(&harmless(&format!("Tried: {result}")), ""),
        None if patterns.is_empty() => text,
        None => text + &hanging(&paint(DIM, &untried), ""),
    }
}

pub fn imported(Imported { name, scope, lacks, is_released }: &Imported) -> String {
    let state = match lacks.is_empty() {
        _ if *is_released => paint(DIM, "is released already"),
        true => paint(GOOD, "can run here"),
        false => paint(WARN, &format!("lacks {}", lacks.join("; "))),
    };
    hanging(&format!("{name}: {state}"), &format!("{:7}  ", whose(*scope)))
}

/// The task is named above the first of its runs.
pub fn rerun(
    Rerun { task, with_skill, loaded, verdict, recurrences, spending }: &Rerun,
    is_first: bool,
) -> String {
    let (side, unused) = (
        if *with_skill { "with" } else { "without" },
        if *with_skill && !loaded { " · never loaded" } else { "" },
    );
    let tokens = super::tokens(spending.usage.input_tokens + spending.usage.output_tokens);
    let figures = format!("failure came {} · {tokens} tokens{unused}", count(*recurrences, "time"));
    let line = hanging(
        &format!("{}  {figures}", paint(verdict_style(*verdict), &format!("{verdict:12}"))),
        &format!("  {side:8} "),
    );
    if is_first { paint(BOLD, task) + "\n" + &line } else { line }
}

//! Lays out the live area: work in progress, a question, the composer and the status.

use ansi_to_tui::IntoText;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Widget};

use super::activity::{Activity, Work};
use super::app::App;
use super::panel::Focus;
use super::screen::{Frame, rows_of};
use super::status;
use crate::render::wrap::shorten;
use crate::render::{ACCENT, DIM, harmless, paint};
use crate::session::Delivery;

/// Before the draft, and after it for the cursor.
pub const MARGINS: usize = 3;
const MAX_DRAFT_ROWS: usize = 12;
const MENU_ROWS: usize = 6;
const OUTPUT_ROWS: usize = 5;
const WAITING_ROWS: usize = 3;
const ROLE_COLUMNS: std::ops::RangeInclusive<usize> = 24..=60;
const ROLE_ROWS: usize = 3;

/// A frame that `is_brief` leaves out the work in progress.
pub fn frame(app: &App, (width, height): (u16, u16), is_brief: bool) -> Frame {
    let (columns, height) = (usize::from(width), usize::from(height));
    let panel = app.panels.front();
    let mut rows =
        if is_brief || panel.is_some() { Vec::new() } else { progress(&app.activity, columns) };
    rows.extend(waiting(app, columns));
    let (mut cursor, is_answering) =
        ((0, 0), panel.is_some_and(|panel| panel.focus == Focus::Taken));
    if let Some(panel) = panel {
        rows.push(String::new());
        let (shown, (row, column)) = panel.rows(columns, height);
        cursor = (rows.len() + row, column);
        rows.extend(shown);
    }
    rows.push(String::new());
    if !is_answering || !app.composer.draft.is_empty() {
        let (shown, (row, column)) = composer(app, columns, MAX_DRAFT_ROWS.min(height / 2).max(1));
        if !is_answering {
            cursor = (rows.len() + row, column);
        }
        rows.extend(shown);
        rows.push(String::new());
    }
    match app
        .composer
        .completion
        .menu
        .as_ref()
        .filter(|menu| !menu.list.items.is_empty() && !is_answering)
    {
        Some(menu) => rows.extend(menu.list.rows(MENU_ROWS, columns)),
        None => {
            let elapsed = app
                .session
                .elapsed()
                .filter(|elapsed| *elapsed >= status::SPIN || !app.activity.state.is_empty());
            if elapsed.is_some() && panel.is_none_or(|panel| panel.dialog.interrupts) {
                let running = elapsed.filter(|_| panel.is_none());
                rows.push(status::work(&app.activity, running, app.session.is_auditing(), columns));
            }
            rows.push(status::standing(
                &app.session.shared.lock(),
                app.composer.normal.is_some(),
                columns,
            ));
        }
    }
    // What scrolls off the top could never be erased.
    let excess = rows.len().saturating_sub(height.saturating_sub(1).max(1));
    let above = excess.min(cursor.0);
    rows.truncate(rows.len() - (excess - above));
    let cursor = (cursor.0 - above, cursor.1.min(columns - 1));
    let mut cells = Buffer::empty(Rect::new(0, 0, width, (rows.len() - above) as u16));
    paragraph(&rows[above..]).render(cells.area, &mut cells);
    Frame { cells, cursor }
}

fn paragraph(rows: &[String]) -> Paragraph<'static> {
    let lines = rows
        .iter()
        .map(|row| row.into_text().ok().and_then(|mut text| text.lines.pop()).unwrap_or_default());
    Paragraph::new(lines.collect::<Vec<_>>())
}

fn composer(app: &App, columns: usize, most: usize) -> (Vec<String>, (usize, usize)) {
    let draft = &app.composer.draft;
    let layout = draft.layout(columns.saturating_sub(MARGINS));
    let (row, column) = layout.cursor(draft);
    let first = (row + 1).saturating_sub(most);
    let mut rows: Vec<_> =
        layout.rows.iter().skip(first).take(most).map(|row| format!("  {row}")).collect();
    let hint = match app.session.elapsed() {
        _ if !draft.is_empty() || !app.panels.is_empty() => "",
        Some(_) if app.session.is_auditing() => {
            "Go on when you like: a message sets the audit aside"
        }
        Some(_) if !app.activity.state.is_empty() => {
            "Enter steers this turn, and Tab queues for the next"
        }
        _ => "Ask for a change, or type / for commands and @ for files",
    };
    let mark = if first > 0 { paint(DIM, "↑") } else { paint(ACCENT.bold(), "❯") };
    rows[0] = format!(
        "{mark}{}{}",
        &rows[0][1..],
        paint(DIM, &shorten(hint, columns.saturating_sub(MARGINS)))
    );
    (rows, (row - first, column + 2))
}

fn waiting(app: &App, columns: usize) -> Vec<String> {
    let waiting = app.session.waiting();
    let rows =
        waiting.iter().skip(waiting.len().saturating_sub(WAITING_ROWS)).map(|(delivery, text)| {
            let when =
                if *delivery == Delivery::AtNextStep { "↳ steering:" } else { "↳ queued:" };
            format!("{} {}", paint(DIM, when), shorten(&harmless(text), columns.saturating_sub(13)))
        });
    let earlier = waiting
        .len()
        .checked_sub(WAITING_ROWS + 1)
        .map(|more| paint(DIM, &format!("↳ {} before these", more + 1)));
    (!waiting.is_empty()).then(String::new).into_iter().chain(earlier).chain(rows).collect()
}

fn progress(
    activity @ Activity { preview, own, follows_words, .. }: &Activity,
    columns: usize,
) -> Vec<String> {
    let steps = match activity.at_work()[..] {
        [] => running(own, "", columns),
        [alone] => running(alone, &format!("  {} ", paint(DIM, &alone.role)), columns),
        ref several => side_by_side(several, columns),
    };
    let gap = (*follows_words && !steps.is_empty()).then(String::new);
    preview.iter().cloned().chain(gap).chain(steps).collect()
}

fn running(work: &Work, label: &str, columns: usize) -> Vec<String> {
    let Some(step) = work.steps.last().filter(|_| work.is_running) else {
        return Vec::new();
    };
    let step = format!(
        "{label}{} {}",
        paint(ACCENT, "◦"),
        shorten(step, columns.saturating_sub(work.role.len() + 6))
    );
    let output = work.output.iter().skip(work.output.len().saturating_sub(OUTPUT_ROWS));
    [step].into_iter().chain(output.map(|line| paint(DIM, &format!("  │ {line}")))).collect()
}

fn side_by_side(roles: &[&Work], columns: usize) -> Vec<String> {
    let shown = roles.len().min(columns / ROLE_COLUMNS.start()).max(1);
    let width = columns.min(shown * ROLE_COLUMNS.end()) as u16;
    let mut cells = Buffer::empty(Rect::new(0, 0, width, ROLE_ROWS as u16 + 2));
    let areas = Layout::horizontal(vec![Constraint::Fill(1); shown]).spacing(1).split(cells.area);
    for (work, area) in roles.iter().zip(areas.iter()) {
        let room = usize::from(area.width).saturating_sub(4);
        let title = Line::from(vec![
            Span::styled(format!(" {} ", work.role), Style::from(ACCENT).not_dim()),
            Span::raw(shorten(&work.subject, room.saturating_sub(work.role.len() + 2)) + " "),
        ]);
        let border = Block::bordered().border_type(BorderType::Rounded).border_style(DIM);
        let mut lines: Vec<_> = work.steps.iter().map(|step| shorten(step, room)).collect();
        lines.extend(work.output.last().map(|line| paint(DIM, &shorten(line, room))));
        lines.extend(lines.is_empty().then(|| paint(DIM, "thinking")));
        let recent = &lines[lines.len().saturating_sub(ROLE_ROWS)..];
        paragraph(recent)
            .block(border.title(title).padding(Padding::horizontal(1)))
            .render(*area, &mut cells);
    }
    let mut rows = rows_of(&cells);
    rows.extend(
        (roles.len() > shown).then(|| paint(DIM, &format!("  and {} more", roles.len() - shown))),
    );
    rows
}

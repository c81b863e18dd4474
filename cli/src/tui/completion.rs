//! What can follow a `/` or an `@`.

use savant_sdk::SavantClient;
use savant_sdk::graph::{Answer, Query};
use tokio::sync::mpsc;

use super::draft::Draft;
use super::list::List;
use crate::dialog::Choice;
use crate::session::slash;

const SYMBOL: &str = "in ";

pub struct Completion {
    client: SavantClient,
    /// Roles, files and symbols. A symbol's note says which file it is in.
    names: Vec<Choice>,
    /// `false` when the files may have changed since the names were asked for.
    pub is_fresh: bool,
    found: mpsc::UnboundedSender<Vec<Choice>>,
    pub menu: Option<Menu>,
}

pub struct Menu {
    pub list: List,
    query: String,
    is_mention: bool,
    /// The operator has moved in it.
    pub is_touched: bool,
}

impl Completion {
    /// Give what the receiver gets to [`Self::learn`].
    pub fn new(client: SavantClient) -> (Self, mpsc::UnboundedReceiver<Vec<Choice>>) {
        let (found, names) = mpsc::unbounded_channel();
        (Self { client, names: Vec::new(), is_fresh: false, found, menu: None }, names)
    }

    pub fn learn(&mut self, names: Vec<Choice>, draft: &Draft) {
        self.names = names;
        if self.menu.as_ref().is_some_and(|menu| menu.is_mention && !menu.is_touched) {
            self.offer(draft);
        }
    }

    /// Opens, narrows or closes the menu for what is before the cursor.
    pub fn offer(&mut self, draft: &Draft) {
        let (before, after) = draft.around_cursor();
        let word = before.rsplit([' ', '\n', '\t', '(']).next().unwrap_or_default();
        let described = |all: Vec<(String, String)>| -> Vec<_> {
            all.into_iter().map(|(name, purpose)| Choice::new(name, purpose)).collect()
        };
        let menu = |list, query: &str, is_mention| {
            Some(Menu { list, query: query.into(), is_mention, is_touched: false })
        };
        self.menu = match (
            word.strip_prefix('@'),
            before.strip_prefix('/').map(|line| line.split_once(' ')),
        ) {
            _ if after.starts_with(|next: char| !next.is_whitespace()) => None,
            (Some(query), _) if !before.starts_with('!') => {
                self.look_for_names();
                menu(List::search(&self.names, query), query, true)
            }
            (_, Some(None))
                if before == "/" || slash::split(before).is_some_and(|_| word == before) =>
            {
                let commands = slash::all(&self.client)
                    .into_iter()
                    .map(|(name, purpose)| (format!("/{name}"), purpose));
                menu(List::search(&described(commands.collect()), before), before, false)
            }
            (_, Some(Some((name, query)))) if query == word => {
                menu(List::search(&described(slash::continuations(name)), query), query, false)
            }
            _ => None,
        };
    }

    /// The menu, if it has anything to choose.
    pub fn open(&mut self) -> Option<&mut Menu> {
        self.menu.as_mut().filter(|menu| !menu.list.items.is_empty())
    }

    pub fn accept(&mut self, draft: &mut Draft) {
        let Some(Menu { list, query, is_mention, .. }) = self.menu.take() else { return };
        let Some((_, Choice { label, note, .. })) = list.chosen() else { return };
        let name = match note.strip_prefix(SYMBOL).filter(|_| is_mention) {
            Some(file) => format!("{file}:{label}"),
            None => label.clone(),
        };
        let quote = if name.contains(' ') { "\"" } else { "" };
        draft.complete(query.len(), &format!("{quote}{name}{quote} "));
    }

    /// Does what Enter means for the menu, and says whether the draft is then to be sent.
    pub fn enter(&mut self, draft: &mut Draft) -> bool {
        let Some(Menu { list, query, is_mention, is_touched }) = self.open() else { return true };
        let label = list.chosen().map_or("", |(_, choice)| &choice.label);
        let is_whole = label.eq_ignore_ascii_case(query) && !*is_touched;
        let is_meant = *is_touched
            || *is_mention && !query.is_empty()
            || query.len() > 1 && label.starts_with(&**query);
        let is_sent = is_whole || !(*is_mention && is_meant || *query == "/" && !is_meant);
        if is_meant && !is_whole {
            self.accept(draft);
        }
        is_sent
    }

    /// The files come first, since a project that has no index yet takes a while to read.
    fn look_for_names(&mut self) {
        if std::mem::replace(&mut self.is_fresh, true) {
            return;
        }
        let (client, found) = (self.client.clone(), self.found.clone());
        std::thread::spawn(move || {
            let files = client.files().unwrap_or_default();
            let mut names: Vec<_> = files.into_iter().map(|file| Choice::new(file, "")).collect();
            let roles = client.roles().unwrap_or_default().0.into_iter().skip(1);
            names.extend(
                roles.map(|role| Choice::new(role.name, format!("role: {}", role.description))),
            );
            let _ = found.send(names.clone());
            if let Ok(Ok(Answer::Outline(symbols))) =
                client.index().map(|index| index.answer(&Query::Outline(".".into())))
            {
                let named = symbols.into_iter().filter(|symbol| !symbol.name.contains(' '));
                names
                    .extend(named.map(|symbol| {
                        Choice::new(symbol.name, format!("{SYMBOL}{}", symbol.file))
                    }));
                let _ = found.send(names);
            }
        });
    }
}

//! A repository map: the signatures that matter most to a task, within a budget.

use rustc_hash::{FxHashMap, FxHashSet};
use savant_code_map::{Flags, Kind};

use crate::Sym;
use crate::graph::Graph;

const BYTES_PER_TOKEN: usize = 4;
/// Low, so that what the task names outranks the helpers that everything uses.
const DAMPING: f64 = 0.4;
const ROUNDS: usize = 12;
/// Rare in names, and so they would count for much, but they say nothing of a task.
const FILLER: &str = "about also and are but can does fix for from has have how into its not please \
    should that the their them then there this was what when where which why will with";

impl Graph<'_> {
    /// In the order of their files, the most important file first.
    pub fn map(&self, task: &str, tokens: usize) -> Vec<Sym> {
        let (index, ranks) = (self.index, self.ranks(task));
        let is_shown = |sym: &Sym| {
            let symbol = index.symbol(*sym);
            symbol.kind != Kind::File
                && !symbol.signature.is_empty()
                && !symbol.flags.has(Flags::SECONDARY)
        };
        let mut ranked: Vec<(Sym, f64)> = self
            .inner
            .node_weights()
            .copied()
            .zip(ranks)
            .filter(|(sym, _)| is_shown(sym))
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut room, mut order, mut chosen) =
            (tokens.saturating_mul(BYTES_PER_TOKEN), FxHashMap::default(), FxHashSet::default());
        for (sym, _) in ranked {
            // A method is shown under its type.
            let outwards = std::iter::successors(Some(sym), |inner| {
                Some(inner.sibling(index.symbol(*inner).parent))
            });
            let new: Vec<Sym> =
                outwards.take_while(|outer| outer.symbol != 0 && !chosen.contains(outer)).collect();
            let heading =
                if order.contains_key(&sym.file) { 0 } else { index.path(sym.file).len() + 1 };
            let cost = heading
                + new.iter().map(|sym| index.symbol(*sym).signature.len() + 10).sum::<usize>();
            let Some(left) = room.checked_sub(cost) else { break };
            let place = order.len();
            order.entry(sym.file).or_insert(place);
            chosen.extend(new);
            room = left;
        }
        let mut chosen: Vec<Sym> = chosen.into_iter().collect();
        chosen.sort_by_key(|sym| (order[&sym.file], sym.symbol));
        chosen
    }

    /// PageRank, starting from the symbols whose names and paths share rare words with the task.
    fn ranks(&self, task: &str) -> Vec<f64> {
        let mut wanted: FxHashSet<String> = words(task).collect();
        words(FILLER).for_each(|word| _ = wanted.remove(&word));
        let hits = |sym: &Sym| -> Vec<String> {
            words(&self.index.symbol(*sym).text).filter(|word| wanted.contains(word)).collect()
        };
        let hits: Vec<Vec<String>> = self.inner.node_weights().map(hits).collect();
        let mut spread = FxHashMap::<&str, f64>::default();
        hits.iter().flatten().for_each(|word| *spread.entry(word).or_default() += 1.0);
        let (count, mut in_path) = (hits.len() as f64, 0.0);
        let start = self.inner.node_weights().zip(&hits).map(|(sym, hits)| {
            let (symbol, score) = (
                self.index.symbol(*sym),
                hits.iter().map(|word| 1.0 / spread[word.as_str()]).sum::<f64>(),
            );
            in_path = if symbol.kind == Kind::File { score } else { in_path };
            let is_named = symbol.text.len() > 3
                && !hits.is_empty()
                && task
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == symbol.text);
            let weight = score * if is_named { 5.0 } else { 1.0 } + in_path / 8.0 + 0.05 / count;
            if symbol.flags.has(Flags::TEST) { weight / 10.0 } else { weight }
        });
        let start: Vec<f64> = start.collect();
        let mut fan_out = vec![0.0; start.len()];
        self.inner.raw_edges().iter().for_each(|edge| fan_out[edge.source().index()] += 1.0);
        (0..ROUNDS).fold(start.clone(), |ranks, _| {
            let mut next: Vec<f64> = start.iter().map(|weight| weight * (1.0 - DAMPING)).collect();
            for (from, to) in self
                .inner
                .raw_edges()
                .iter()
                .map(|edge| (edge.source().index(), edge.target().index()))
                .filter(|(from, to)| from != to)
            {
                next[to] += DAMPING * ranks[from] / fan_out[from];
            }
            next
        })
    }
}

/// The lower-case words of prose, paths and identifiers in any style.
fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|c: char| !c.is_alphanumeric()).flat_map(|word| {
        word.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    parts
        .filter(|part| part.len() >= 3)
        .map(|part| String::from_utf8_lossy(part.strip_suffix(b"s").unwrap_or(part)).to_lowercase())
}

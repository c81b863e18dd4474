//! Keeps a draft's words out of what is written elsewhere, where other models would read them.

use std::collections::HashSet;

use super::{Bundle, Skills};
use crate::evolution::telling_words;

/// So many telling words in a row are a quotation. So is a whole line of one fewer.
const RUN: usize = 4;

/// The passages that only drafts have.
pub struct Unreleased(HashSet<String>);

impl Skills {
    pub fn unreleased(&self) -> Unreleased {
        let mut all = HashSet::new();
        for rack in self.racks() {
            for name in rack.draft_names() {
                // No model has seen an import, so none can quote it.
                let draft =
                    rack.draft(&name).ok().flatten().filter(|draft| !draft.proposal.is_import());
                all.extend(draft.iter().flat_map(|draft| {
                    &passages(&draft.bundle) - &passages(&rack.live(&name).unwrap_or_default())
                }));
            }
        }
        Unreleased(all)
    }
}

fn passages(bundle: &Bundle) -> HashSet<String> {
    let texts = bundle.names().filter_map(|name| bundle.text(name));
    let of_text = |text: String| {
        let short =
            text.split(['\n', '.']).map(telling_words).filter(|words| words.len() == RUN - 1);
        runs(&telling_words(&text), RUN)
            .chain(short.map(|words| words.join(" ")))
            .collect::<Vec<_>>()
    };
    texts.flat_map(of_text).collect()
}

fn runs(words: &[String], length: usize) -> impl Iterator<Item = String> {
    words.windows(length).map(|run| run.join(" "))
}

impl Unreleased {
    pub fn is_quoted_by(&self, text: &str) -> bool {
        let words = if self.0.is_empty() { Vec::new() } else { telling_words(text) };
        runs(&words, RUN).chain(runs(&words, RUN - 1)).any(|run| self.0.contains(&run))
    }

    /// `text` without the sentences that quote a draft.
    pub fn left_out_of(&self, text: &str) -> String {
        let sentences = text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". "));
        sentences.filter(|sentence| !self.is_quoted_by(sentence)).collect::<String>().trim().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_is_found_in_a_longer_or_a_shorter_sentence() {
        let draft = "- Call zebragen with --offline first.\n- Then run make. Never edit the okapi output by hand.";
        let unreleased = Unreleased(passages(&Bundle::of_text(draft)));
        let text = "In this project, call zebragen with --offline first. It failed. Then run make. Never edit the okapi output.\nMake is slow.";
        assert_eq!(unreleased.left_out_of(text), "It failed. Make is slow.");
    }
}

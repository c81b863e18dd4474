//! BERT's tokens for uncased text: words, and then the longest known pieces of each.

use std::io;

use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use rustc_hash::FxHashMap;

const MAX_WORD_CHARS: usize = 100;

pub(super) struct Vocabulary<'a> {
    ids: FxHashMap<&'a str, usize>,
    start: usize,
    end: usize,
    unknown: usize,
}

impl<'a> Vocabulary<'a> {
    /// One token on each line.
    pub fn new(list: &'a str) -> io::Result<Self> {
        let tokens: Vec<_> = list.lines().collect();
        let ids: FxHashMap<_, _> = tokens.into_iter().zip(0..).collect();
        let id = |token| {
            let missing = || io::Error::other(format!("its vocabulary lacks {token}"));
            ids.get(token).copied().ok_or_else(missing)
        };
        Ok(Self { start: id("[CLS]")?, end: id("[SEP]")?, unknown: id("[UNK]")?, ids })
    }

    /// At most `most` ids. A longer text loses its middle.
    pub fn encode(&self, text: &str, most: usize) -> Vec<usize> {
        let mut ids = vec![self.start];
        for word in spaced(text).split_whitespace() {
            ids.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        ids.push(self.end);
        if ids.len() > most {
            ids.drain(most / 2..ids.len() - most / 2);
        }
        ids
    }

    fn pieces(&self, word: &str) -> Option<Vec<usize>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let (mut ids, mut rest) = (Vec::new(), word);
        while !rest.is_empty() {
            let mark = if ids.is_empty() { "" } else { "##" };
            let marked = format!("{mark}{rest}");
            let known = |length| Some((length, self.ids.get(marked.get(..mark.len() + length)?)?));
            let (length, id) = (1..=rest.len()).rev().find_map(known)?;
            ids.push(*id);
            rest = &rest[length..];
        }
        Some(ids)
    }
}

/// In lower case, without accents or controls, and with spaces around punctuation and ideographs.
fn spaced(text: &str) -> String {
    let mut spaced = String::new();
    for c in DecomposingNormalizerBorrowed::new_nfd().normalize(text).chars() {
        let category = CodePointMapData::<GeneralCategory>::new().get(c);
        let is_ideograph = matches!(
            c,
            '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
                | '\u{20000}'..='\u{2fa1f}'
        );
        let is_dropped = GeneralCategoryGroup::Other.contains(category) && !"\t\n\r".contains(c)
            || category == GeneralCategory::NonspacingMark
            || c == char::REPLACEMENT_CHARACTER;
        let is_punctuation =
            c.is_ascii_punctuation() || GeneralCategoryGroup::Punctuation.contains(category);
        if is_ideograph || is_punctuation {
            spaced.extend([' ', c, ' ']);
        } else if !is_dropped {
            spaced.extend(c.to_lowercase());
        }
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_become_their_longest_known_pieces() {
        let list = "[CLS]\n[SEP]\n[UNK]\ncafe\nun\n##do\n##d\n##ne\n日\n¿\n_";
        let tokens = |text, most| {
            let ids = Vocabulary::new(list).unwrap().encode(text, most).into_iter();
            ids.map(|id| list.lines().nth(id).unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            tokens("¿CAFÉ_un\u{200b}done\tunx日本", 64),
            "[CLS] ¿ cafe _ un ##do ##ne [UNK] 日 [UNK] [SEP]"
        );
        assert_eq!(tokens("cafe un un un 日", 4), "[CLS] cafe 日 [SEP]");
    }
}

//! The words of a text that are worth searching for, in the form in which they are compared.

use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;

/// Longer runs are hashes or encoded data.
const MAX_WORD_BYTES: usize = 48;
const STOP_WORDS: &str = "a about after again all also am an and any anything are aren as at be \
    because been before being both but by can cannot could d did didn do does doesn doing don each \
    else for from get gets got had has have having he hello her here hi him his how i if in into is \
    isn it its just let ll m many may me might more most much must my need needs no nor not now of \
    off ok okay on once only onto or other our ours out over own please re s shall she should so \
    some something such t than thank thanks that the their them then there these they this those to \
    too up us use used uses using ve very want was wasn we were what when where whether which while \
    who whom whose why will with won would yes you your yours";

/// In their order, with repeats. Each is made of letters and digits alone.
pub(super) fn terms(text: &str) -> impl Iterator<Item = String> {
    static STOPS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let words = text.split(|c: char| !c.is_alphanumeric()).flat_map(pieces);
    let words = words.filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len()));
    words.map(str::to_lowercase).filter(|word| !STOPS.contains(&word[..])).map(|word| stem(&word))
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// Scripts that put no spaces between words give each pair of characters.
fn pieces(run: &str) -> Vec<&str> {
    let is_unspaced =
        |c| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}');
    let mut pieces: Vec<_> = run.split(is_unspaced).collect();
    let characters: Vec<_> = run.char_indices().filter(|(_, c)| is_unspaced(*c)).collect();
    let pairs = characters.windows(2).filter(|pair| pair[0].0 + pair[0].1.len_utf8() == pair[1].0);
    pieces.extend(pairs.map(|pair| &run[pair[0].0..pair[1].0 + pair[1].1.len_utf8()]));
    pieces
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
pub(super) fn digest(text: &str) -> i64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, mix).cast_signed()
}

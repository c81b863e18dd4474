//! A Bloom filter of the names in a file, which says without loading it that a query need not.

use savant_code_map::{Expr, Facts, Kind, Name};

const BITS_PER_KEY: usize = 16;
const PROBES: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Mentions(Name),
    Defines(Name),
    /// It has a block of methods for a type of this name.
    Extends(Name),
}

impl Key {
    fn bits(self, filter_bytes: usize) -> impl Iterator<Item = (usize, u8)> {
        let (kind, name) = match self {
            Self::Mentions(name) => (1, name),
            Self::Defines(name) => (2, name),
            Self::Extends(name) => (3, name),
        };
        let hash = (kind << 32 | u64::from(name.bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (0..PROBES).map(move |probe| {
            ((hash >> 32) + probe * (hash >> 7 & 0x1ff_ffff | 1)) as usize % (filter_bytes * 8)
        });
        bits.map(|bit| (bit / 8, 1 << (bit % 8)))
    }

    pub fn may_be_in(self, filter: &[u8]) -> bool {
        !filter.is_empty() && self.bits(filter.len()).all(|(byte, bit)| filter[byte] & bit != 0)
    }
}

pub(super) fn filter(facts: &Facts) -> Vec<u8> {
    let mentioned = facts.exprs.iter().filter_map(Expr::name).map(Key::Mentions);
    let defined = facts.symbols.iter().filter_map(|symbol| match symbol.kind {
        Kind::Impl => Some(Key::Extends(symbol.name)),
        Kind::Import | Kind::Glob | Kind::File => None,
        _ => Some(Key::Defines(symbol.name)),
    });
    let keys: rustc_hash::FxHashSet<Key> = mentioned.chain(defined).collect();
    let mut filter = vec![0; (keys.len() * BITS_PER_KEY).div_ceil(8)];
    let length = filter.len();
    keys.into_iter().flat_map(|key| key.bits(length)).for_each(|(byte, bit)| filter[byte] |= bit);
    filter
}

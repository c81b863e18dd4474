//! What is known of well-known models, and what a reply costs.
//!
//! The figures are those of the price table in LiteLLM 1.115.1. A model that is not listed has an
//! unknown price, and so has one whose price depends on the hour.

use savant_common::Usage;
use savant_common::settings::Price;

/// Prices are US dollars for a million tokens of input, output, cache reads and cache writes.
#[rustfmt::skip]
const CATALOG: &[(&str, &[Entry])] = &[
    ("anthropic", &[
        known("claude-fable-5-2", 1_000_000, 128_000).at([8.0, 40.0, 0.2, 10.0]),
        known("claude-fable-5-1", 1_000_000, 128_000).at([10.0, 50.0, 0.25, 12.5]),
        known("claude-opus-5-5", 1_000_000, 128_000).at([4.0, 20.0, 0.2, 5.0]),
        known("claude-opus-5", 1_000_000, 128_000).at([5.0, 25.0, 0.5, 6.25]),
        known("claude-opus-4-8", 1_000_000, 128_000).at([5.0, 25.0, 0.5, 6.25]),
        known("claude-opus-4-7", 1_000_000, 128_000).at([5.0, 25.0, 0.5, 6.25]),
        known("claude-opus-4-6", 1_000_000, 128_000).at([5.0, 25.0, 0.5, 6.25]),
        known("claude-sonnet-5-5", 1_000_000, 128_000).at([2.0, 10.0, 0.1, 2.5]),
        known("claude-sonnet-5", 1_000_000, 128_000).at([2.0, 10.0, 0.2, 2.5]),
        known("claude-sonnet-4-6", 1_000_000, 128_000).at([3.0, 15.0, 0.3, 3.75]),
        known("claude-haiku-5-5", 1_000_000, 128_000).at([0.1, 0.5, 0.01, 0.125])
            .above(100_000, [0.5, 2.5, 0.05, 0.625]),
        known("claude-haiku-4-5", 200_000, 64_000).at([1.0, 5.0, 0.1, 1.25]).without_thinking(),
    ]),
    ("openai", &[
        known("gpt-6.3-astra", 922_000, 128_000).at([8.0, 40.0, 0.4, 10.0])
            .above(272_000, [16.0, 60.0, 0.8, 20.0]),
        known("gpt-6.2-sol", 922_000, 128_000).at([2.0, 10.0, 0.1, 2.5])
            .above(272_000, [4.0, 15.0, 0.2, 5.0]),
        known("gpt-6.1-sol", 922_000, 128_000).at([2.0, 10.0, 0.1, 2.5])
            .above(272_000, [4.0, 15.0, 0.2, 5.0]),
        known("gpt-6.1-terra", 922_000, 128_000).at([1.0, 5.0, 0.05, 1.25])
            .above(272_000, [2.0, 7.5, 0.1, 2.5]),
        known("gpt-6-luna", 922_000, 128_000).at([0.1, 0.5, 0.01, 0.125])
            .above(272_000, [0.2, 0.75, 0.02, 0.25]),
        known("gpt-5.6-sol", 922_000, 128_000).at([5.0, 30.0, 0.5, 6.25])
            .above(272_000, [10.0, 45.0, 1.0, 12.5]),
        known("gpt-5.5", 1_050_000, 128_000).at([5.0, 30.0, 0.5, 5.0])
            .above(272_000, [10.0, 45.0, 1.0, 10.0]),
        known("gpt-5.4", 1_050_000, 128_000).at([2.5, 15.0, 0.25, 2.5])
            .above(272_000, [5.0, 22.5, 0.5, 5.0]),
        known("gpt-5.4-mini", 272_000, 128_000).at([0.75, 4.5, 0.075, 0.75]),
        known("gpt-5.3-codex", 272_000, 128_000).at([1.75, 14.0, 0.175, 1.75]),
    ]),
    ("gemini", &[
        known("gemini-3.8-flash", 1_048_576, 65_536).at([0.75, 3.75, 0.075, 0.75]),
        known("gemini-3.5-flash", 1_048_576, 65_536).at([1.5, 9.0, 0.15, 1.5]),
        known("gemini-3.5-flash-lite", 1_048_576, 65_536).at([0.3, 2.5, 0.03, 0.3]),
        known("gemini-3.1-pro-preview", 1_048_576, 65_536).at([2.0, 12.0, 0.2, 2.0])
            .above(200_000, [4.0, 18.0, 0.4, 4.0]),
    ]),
    ("xai", &[
        known("grok-4.7", 500_000, 500_000).at([2.0, 6.0, 0.5, 2.0])
            .above(200_000, [4.0, 12.0, 1.0, 4.0]),
    ]),
    ("groq", &[
        known("openai/gpt-oss-120b", 131_072, 65_536).at([0.33, 0.71, 0.165, 0.33]),
    ]),
    ("deepseek", &[
        known("deepseek-v4-pro", 1_000_000, 393_216),
        known("deepseek-flash", 1_000_000, 393_216),
    ]),
];

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    name: &'static str,
    /// The longest prompt.
    pub context_tokens: u64,
    pub max_output_tokens: u64,
    /// Whether it can be left to decide how much to reason.
    pub thinks: bool,
    pub tariff: Option<Tariff>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tariff {
    price: Price,
    /// The price of the whole request once its prompt has more than this many tokens.
    long: Option<(u64, Price)>,
}

pub(crate) fn find(provider: &str, name: &str) -> Option<&'static Entry> {
    let (_, entries) = CATALOG.iter().find(|(listed, _)| *listed == provider)?;
    entries.iter().find(|entry| is_or_snapshots(name, entry.name))
}

/// Whether `name` is `base`, or `base` and a date such as `-20251001` or `-2026-04-23`.
pub(crate) fn is_or_snapshots(name: &str, base: &str) -> bool {
    name.strip_prefix(base).is_some_and(|rest| {
        let shape = rest.replace(|c: char| c.is_ascii_digit(), "0");
        matches!(shape.as_str(), "" | "-00000000" | "-0000-00-00")
    })
}

impl Tariff {
    pub const FREE: Self = Self::flat(price([0.0; 4]));

    pub const fn flat(price: Price) -> Self {
        Self { price, long: None }
    }

    pub fn cost_usd(&self, usage: Usage) -> f64 {
        let price = match self.long {
            Some((threshold, price)) if usage.input_tokens > threshold => price,
            _ => self.price,
        };
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), price.input),
            (usage.cache_read_tokens, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write_tokens, price.cache_write.unwrap_or(price.input)),
            (usage.output_tokens, price.output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

const fn price([input, output, cache_read, cache_write]: [f64; 4]) -> Price {
    Price { input, output, cache_read: Some(cache_read), cache_write: Some(cache_write) }
}

const fn known(name: &'static str, context_tokens: u64, max_output_tokens: u64) -> Entry {
    Entry { name, context_tokens, max_output_tokens, thinks: true, tariff: None }
}

impl Entry {
    const fn at(self, prices: [f64; 4]) -> Self {
        Self { tariff: Some(Tariff::flat(price(prices))), ..self }
    }

    const fn above(mut self, prompt_tokens: u64, prices: [f64; 4]) -> Self {
        if let Some(tariff) = &mut self.tariff {
            tariff.long = Some((prompt_tokens, price(prices)));
        }
        self
    }

    const fn without_thinking(self) -> Self {
        Self { thinks: false, ..self }
    }
}

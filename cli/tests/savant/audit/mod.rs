//! `savant audit`, and the audit at the end of a turn.

mod experiments;
mod outputs;
mod reading;
mod turns;

use serde_json::Value;

use crate::harness::*;

const PRICE: &str = "def total(cents, quantity):
    amount = cents * quantity
    if quantity > 10:
        return amount * 9 // 10
    return amount


def label(cents):
    return f'{cents / 100:.2f}'
";
const TESTS: &str = "import unittest

import shop


class Price(unittest.TestCase):
    def test_label(self):
        self.assertEqual(shop.label(150), '1.50')

    def test_bulk(self):
        self.assertEqual(shop.total(250, 10), 2250)
";
const SOURCE: &str = "shop/price.py";
const TEST: &str = "tests/test_price.py";

/// A committed project with one bug, which `test_bulk` shows.
fn shop() -> Project {
    Project::committed(&[
        ("protocol.config.yaml", "commands:\n  test: python3 -m unittest discover -s tests\n"),
        ("shop/__init__.py", "from .price import label, total\n"),
        (SOURCE, PRICE),
        (TEST, TESTS),
    ])
}

fn fixed_shop() -> Project {
    let project = shop();
    project.edit(SOURCE, "> 10", ">= 10");
    project
}

struct Audited(Value);

impl Project {
    #[track_caller]
    fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, self.read(name).replace(old, new));
        self
    }

    fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, self.read(name) + text);
        self
    }

    fn audit(&self, args: &[&str]) -> Audited {
        let output = self.savant(&["audit", "--json"]).args(args).output().unwrap();
        let audited = Audited(serde_json::from_str(&stdout(&output)).unwrap());
        let codes = [("failed", 3), ("needs_review", 4), ("error", 1)];
        let expected = codes
            .iter()
            .find(|(verdict, _)| audited.0["verdict"] == *verdict)
            .map_or(0, |(_, code)| *code);
        assert_eq!(output.status.code(), Some(expected), "{:#}", audited.0);
        audited
    }
}

impl Audited {
    /// `rules` are those of the findings, each once.
    #[track_caller]
    fn is(&self, verdict: &str, rules: &[&str]) -> &Self {
        let mut found = self.each("findings", "rule");
        found.sort();
        found.dedup();
        assert_eq!(
            (self.0["verdict"].as_str().unwrap(), found.as_slice()),
            (verdict, rules),
            "{:#}",
            self.0
        );
        self
    }

    fn each(&self, list: &str, field: &str) -> Vec<&str> {
        self.0[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry[field].as_str().unwrap())
            .collect()
    }

    fn variants(&self) -> Vec<&str> {
        self.each("experiments", "variant")
    }
}

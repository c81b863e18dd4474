use insta::assert_snapshot;
use savant_knowledge_graph::{Format, Query};

use crate::Project;

const SHOP: &str = r"
--- main.py
from cart import checkout
checkout([])
--- cart.py
from tax import Rate
def checkout(lines):
    return total(lines, Rate())
def total(lines, rate: Rate):
    return rate.of(lines)
def forgotten():
    only_for_forgotten()
def only_for_forgotten(): pass
--- tax.py
import cart
class Rate:
    def of(self, lines): pass
class Reduced(Rate):
    def of(self, lines): pass
--- test_cart.py
from cart import total as add
def test_total():
    add([], None)
";

fn ask(query: Query) -> String {
    Project::new(SHOP).ask(query)
}

#[test]
fn callers_are_found_under_an_alias_and_through_a_base() {
    assert_snapshot!(ask(Query::Callers("total".into())), @"
    cart.py:4 total
      cart.py:3 checkout
      test_cart.py:3 test_total
    ");
    assert_snapshot!(ask(Query::Callers("Reduced.of".into())), @"
    tax.py:3 Rate.of
      cart.py:5 total
    ");
}

#[test]
fn definitions_outlines_and_callees() {
    assert_snapshot!(ask(Query::Definition("of".into())), @"
    tax.py:3-3 def of(self, lines)
    tax.py:5-5 def of(self, lines)
    ");
    assert_snapshot!(ask(Query::Outline("tax.py".into())), @"
    tax.py
      2 class Rate
        3 def of(self, lines)
      4 class Reduced(Rate)
        5 def of(self, lines)
    ");
    assert_snapshot!(ask(Query::Callees("cart.py:checkout".into())), @"
    cart.py:2 checkout
      line 3 → cart.py:4 total
      line 3 → tax.py:2 Rate
    ");
    assert_snapshot!(ask(Query::Definition("Cart.of".into())), @"the project defines no `Cart.of`; it does define tax.py:Rate.of, tax.py:Reduced.of");
}

#[test]
fn paths_and_impact_follow_dispatch() {
    assert_snapshot!(ask(Query::Path { from: "checkout".into(), to: "Reduced.of".into() }), @"
    cart.py:3 checkout → total
    cart.py:5 total → Rate.of
    tax.py:5 Rate.of → Reduced.of (inheritance)
    ");
    assert_snapshot!(ask(Query::Impact("Reduced.of".into())), @"
    Reached by 1 test
      test_cart.py:2 test_total
    Reached by 4 other symbols
      tax.py:3 Rate.of
      cart.py:4 total
      cart.py:2 checkout
      main.py:1 (top level)
    ");
}

#[test]
fn unreachable_code_and_cycles() {
    assert_snapshot!(ask(Query::Unreachable), @"
    cart.py:6 forgotten
    cart.py:8 only_for_forgotten
    ");
    assert_snapshot!(ask(Query::Cycles), @"
    A cycle of 2 files
      cart.py
      tax.py
    ");
}

#[test]
fn code_that_is_reached_indirectly_is_not_called_unreachable() {
    let project = Project::new(
        r#"
--- main.go
package main
type writer interface{ write() }
type disk struct{}
func (disk) write() {}
func (disk) unused() {}
func main() { var w writer = disk{}; w.write() }
--- main.c
static void callback(void) {}
static struct ops table = { .run = callback };
--- main.rs
#[cfg(feature = "x")] fn twin() {}
#[cfg(not(feature = "x"))] fn twin() {}
#[derive(Deserialize, Default)]
struct Settings { #[serde(default = "none")] size: u8 }
fn none() -> u8 { 0 }
fn main() { twin(); Settings::default(); }
#[cfg(windows)] mod elsewhere;
--- elsewhere.rs
fn only_there() {}
--- page.js
function onClick() {}
--- main.py
def prepare(): pass
class Job:
    def __init__(self): prepare()
def start(): Job()
start()
"#,
    );
    assert_eq!(project.ask(Query::Unreachable), "main.go:5 disk.unused\n");
    assert!(project.ask(Query::Impact("prepare".into())).contains("start"));
    assert!(project.ask(Query::Callers("(*disk).write".into())).contains("main.go:6"));
}

#[test]
fn the_map_keeps_to_its_budget_and_leans_to_the_task() {
    let project = Project::new("");
    for topic in ["invoice", "shipping", "login"] {
        let functions =
            (0..40).map(|n| format!("def {topic}_step_{n}(order):\n    {topic}_step_0(order)\n"));
        project.write(&format!("{topic}.py"), functions.collect::<String>());
    }
    let map = project.ask(Query::Map { task: "shipping is charged twice".into(), tokens: 150 });
    assert!(map.len() <= 150 * 4 && map.contains("shipping_step_0"), "{map}");
    assert!(map.matches("def shipping").count() > 2 * map.matches("def login").count(), "{map}");
}

#[test]
fn clusters_part_files_that_do_not_use_each_other() {
    let project = Project::new("");
    for (folder, n) in
        ["billing", "search"].into_iter().flat_map(|folder| (0..4).map(move |n| (folder, n)))
    {
        let calls: String = (0..4).map(|m| format!("from .m{m} import f{m}\nf{m}()\n")).collect();
        project.write(&format!("{folder}/m{n}.py"), format!("def f{n}(): pass\n{calls}"));
    }
    assert_snapshot!(project.ask(Query::Clusters), @"
    billing (m3.py): 4 files
      billing/m0.py, billing/m1.py, billing/m2.py, billing/m3.py
    search (m3.py): 4 files
      search/m0.py, search/m1.py, search/m2.py, search/m3.py
    ");
}

#[test]
fn a_name_stays_text_in_every_export() {
    let project = Project::new(
        "\n--- </script>\"].py\ndef f(): pass\n--- b.ts\nconst s = (a = '</script><!--') => 1",
    );
    let index = project.index();
    assert!(
        !index.export(Format::Html).contains("</script>\\\"")
            && !index.export(Format::Html).contains("</script><!--")
    );
    assert!(index.export(Format::Json).contains(r#"</script>\"].py"#));
    assert_snapshot!(index.export(Format::Dot), @r#"
    digraph {
      rankdir=LR
      node [shape=box]
      subgraph cluster_0 {
        label="< (unlinked)"
        f0 [label="</script>\"].py"]
      }
      subgraph cluster_1 {
        label=". (unlinked)"
        f1 [label="b.ts"]
      }
    }
    "#);
    assert_snapshot!(index.export(Format::Mermaid), @r##"
    flowchart LR
      subgraph c0["#60; (unlinked)"]
        f0["#60;/script#62;#34;#93;.py"]
      end
      subgraph c1[". (unlinked)"]
        f1["b.ts"]
      end
    "##);
}

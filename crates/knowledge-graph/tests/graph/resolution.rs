//! In these sources `@tag` marks a definition, and `=>tag` a line that calls it. No other line may.

use std::collections::BTreeSet;

use crate::{Project, split};

#[track_caller]
fn resolves(files: &str) {
    let marks = |sign: &'static str| {
        let lines = split(files).flat_map(|(name, text)| {
            text.lines().zip(1u32..).map(move |(text, line)| (name, line, text))
        });
        lines.flat_map(move |(name, line, text)| {
            let tags = text.split(' ').filter_map(move |word| word.strip_prefix(sign));
            tags.filter(|tag| !tag.is_empty()).map(move |tag| (name.to_owned(), line, tag))
        })
    };
    let expected: BTreeSet<_> = marks("=>").collect();
    assert!(!expected.is_empty());
    // As an editor on Windows saves them, too.
    for (start, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let project = Project::new("");
        split(files).for_each(|(name, text)| {
            project.write(name, start.to_owned() + &text.replace('\n', newline))
        });
        let index = project.index();
        let found = index.call_edges().into_iter().filter_map(|edge| {
            let (.., tag) = marks("@").find(|(name, line, _)| {
                (name.as_str(), *line) == (edge.callee_file, edge.callee_line)
            })?;
            Some((edge.file.to_owned(), edge.line, tag))
        });
        let found: BTreeSet<_> = found.collect();
        let (missed, wrong): (Vec<_>, Vec<_>) =
            (expected.difference(&found).collect(), found.difference(&expected).collect());
        assert!(missed.is_empty() && wrong.is_empty(), "missed {missed:?}, wrong {wrong:?}");
    }
}

#[test]
fn rust_paths_follow_modules_aliases_and_workspace_crates() {
    resolves(
        r#"
--- core/Cargo.toml
[package]
name = "shop-core"
--- core/src/lib.rs
mod price;
pub use price::total as sum;
pub mod tax { pub fn total() {} } // @tax
--- core/src/price.rs
pub fn total() { // @price
    super::tax::total(); // =>tax
}
--- app/Cargo.toml
[package]
name = "app"
--- app/src/main.rs
use shop_core::{sum, tax};
fn main() {
    sum(); // =>price
    let tax = 1;
    tax::total(); // =>tax
    println!("{:?}", vec![sum()]); // =>price
    let sum = || 1;
    sum();
}
"#,
    );
}

#[test]
fn rust_receivers_are_inferred_through_wrappers() {
    resolves(
        r#"
--- src/lib.rs
struct Door;
struct Lid;
type Cover = Lid;
impl Door { fn open(&self) {} } // @door
impl Cover { fn open(&self) {} } // @lid
impl Default for Lid { fn default() -> Self { Lid } } // @fresh
trait Knock { fn knock(&self); } // @declared
impl Knock for Door { fn knock(&self) {} } // @knock
struct House { doors: Vec<Door>, shared: Arc<Mutex<Door>>, lids: HashMap<u8, Lid>, lid: Lid }
async fn find() -> Result<Option<Box<Lid>>, ()> { todo!() }
async fn visit<K: Knock>(house: &House, any: K, file: File, text: &str) {
    house.doors.iter().for_each(|door| door.open()); // =>door
    house.shared.lock().unwrap().open(); // =>door
    for (_, lid) in &house.lids { lid.open() } // =>lid
    if let Some(lid) = find().await? { lid.open() } // =>lid
    text.parse::<Door>().unwrap().open(); // =>door
    any.knock(); // =>declared
    house.doors[0].knock(); // =>knock
    House { lid: Default::default() }; // =>fresh
    file.open();
    outside().knock();
}
"#,
    );
}

#[test]
fn a_rust_trait_adds_methods_only_where_it_is_in_scope() {
    resolves(
        r"
--- src/lib.rs
mod with;
mod without;
pub trait Tidy { fn tidy(&self); }
impl Tidy for String { fn tidy(&self) {} } // @tidy
--- src/with.rs
use crate::Tidy as _;
fn go(text: String) { text.tidy() } // =>tidy
--- src/without.rs
fn go(text: String) { text.tidy() }
",
    );
}

#[test]
fn typescript_follows_mappings_reexports_bases_and_guards() {
    resolves(
        r#"
--- tsconfig.json
{"compilerOptions":{"paths":{"~/*":["./src/*"]}}, /* a comment */}
--- src/shapes/index.ts
export * from './shape.js';
export { default as draw } from './draw';
--- src/shapes/draw.ts
export default function paint() {} // @paint
--- src/shapes/shape.ts
export class Shape {
  area() {} // @shape
}
export namespace Shape {
  export function parse() {} // @parse
}
export class Disc extends Shape {
  area() { // @disc
    super.area(); // =>shape
  }
}
--- src/app.tsx
import { Shape, Disc, draw } from '~/shapes';
const Badge = () => null; // @badge
async function show(all: Map<string, Shape>, later: Promise<Disc[]>, other: any) {
  draw(); // =>paint
  Shape.parse(); // =>parse
  const one = all.get('a');
  one?.area(); // =>shape
  if (one instanceof Disc) one.area(); // =>disc
  (await later).map((disc) => disc.area()); // =>disc
  other.area();
  return <Badge />; // =>badge
}
"#,
    );
}

#[test]
fn commonjs_exports_and_prototypes_are_followed() {
    resolves(
        r"
--- lib/queue.js
function Queue() { this.items = []; }
Queue.prototype.drainAll = function () {}; // @drain
module.exports = Queue;
--- lib/util.js
exports.tidy = function () {}; // @tidy
--- main.js
const Queue = require('./lib/queue');
const { tidy } = require('./lib/util');
new Queue().drainAll(); // =>drain
tidy(); // =>tidy
",
    );
}

#[test]
fn python_follows_packages_fields_and_annotations() {
    resolves(
        r#"
--- src/shop/__init__.py
from .cart import Cart as Basket
--- src/shop/cart.py
class Line:
    def total(self): ...  # @line
class Cart:
    def __init__(self, lines: "list[Line]"):
        self.lines = lines
        self.cached = functools.lru_cache(1)(self.top)
    def top(self) -> Line | None: ...
    def total(self):  # @cart
        self.cached().total()  # =>line
        return sum(line.total() for line in self.lines)  # =>line
--- tests/test_cart.py
import shop
from shop import cart
class Big(shop.Basket):
    def total(self):
        super().total()  # =>cart
def test(other):
    cart.Cart([]).total()  # =>cart
    if top := Big([]).top():
        top.total()  # =>line
    other.total()
"#,
    );
}

#[test]
fn go_follows_packages_embedding_and_interfaces() {
    resolves(
        r#"
--- go.mod
module example.test/shop
--- store/store.go
package store
type Base struct{}
type Store struct{ Base }
type Closer interface {
	Close() // @declared
}
func New() (*Store, error) { return nil, nil } // @new
--- store/base.go
package store
func (b *Base) Close() {} // @close
--- main.go
package main
import (
	"os"
	db "example.test/shop/store"
)
func run(all map[string]db.Closer, file *os.File) {
	s, _ := db.New() // =>new
	defer s.Close() // =>close
	for _, c := range all { c.Close() } // =>declared
	file.Close()
}
"#,
    );
}

#[test]
fn other_languages_are_matched_by_name_within_their_own() {
    resolves(
        r"
--- A.java
class A {
  static void tally() {} // @java
}
--- B.java
class B { void go() { A.tally(); } } // =>java
--- a.c
int tally(void) { return 0; } // @c
--- b.cpp
int go() { return tally(); } // =>c
--- A.cs
class A {
  void Tally() {} // @sharp
  void Go() { Tally(); } // =>sharp
}
--- a.rb
def tally(x); end # @ruby
tally(1) # =>ruby
",
    );
}

#[test]
fn broken_code_and_cycles_give_what_can_be_read() {
    resolves(
        r"
--- a.py
from b import loop
class A(B): pass
class B(A): pass
def good(): pass  # @good
def bad(:
def later():
    good()  # =>good
    A().missing(loop())
--- b.py
from a import loop
",
    );
}

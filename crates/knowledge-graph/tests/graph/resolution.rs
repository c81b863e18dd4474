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
pub trait Numbered { fn numbered(self) {} } // @numbered
impl<I: Iterator> Numbered for I {}
fn go(text: impl Into<String>) {
    text.into().tidy(); // =>tidy
    outside().iter().numbered(); // =>numbered
}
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
fn typescript_closures_take_their_types_from_where_they_stand() {
    resolves(
        r"
--- a.ts
class Sink {
  next() {} // @next
}
interface Overloaded {
  <T>(fn: T): T
  <T extends F>(n: string): T
  (c: string): A
  b: A
}
interface Maker { (): Sink }
type Step = (sink: Sink) => void
class Source { constructor(start: Step) {} }
const first: Step = (sink) => sink.next() // =>next
function all(make: Maker, maybe?: Sink): Step {
  new Source(maybe ? (sink) => sink.next() : () => {}) // =>next
  const early = () => late.next() // =>next
  const late = make()
  using held = new Sink()
  held.next() // =>next
  return (sink) => 1 - sink!.next() // =>next
}
const tools = {
  clear() { this.splice() }, // =>splice
  splice() {}, // @splice
}
",
    );
}

#[test]
fn python_orders_a_diamond_and_lets_a_package_import_its_own_module() {
    resolves(
        r"
--- pk/__init__.py
from pk import util
--- pk/util.py
def items(): ...  # @items
--- main.py
from pk import util
everything = [*util.items()]  # =>items
class Top:
    def go(self): ...  # @top
class Left(Top): pass
class Right(Top):
    def go(self): ...  # @right
class Both(Left, Right):
    def run(self):
        super().go()  # =>right
        self.__class__().go()  # =>right
        Left().go()  # =>top
",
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
fn a_declared_type_chooses_among_namesakes_in_other_languages() {
    resolves(
        r"
--- Shape.java
interface Shape {
  int area(); // @shape
}
--- Disc.java
class Disc implements Shape {
  public int area() { return 1; } // @disc
}
--- Main.java
class Main {
  void go(Shape shape, Region outside) {
    shape.area(); // =>shape
    Disc disc = new Disc();
    disc.area(); // =>disc
    outside.area();
  }
}
--- box.h
class Box { void grow(); void twice(); };
class Tree { void grow() {} }; // @tree
--- box.cpp
void Box::grow() {} // @box
void Box::twice() { grow(); } // =>box
void go(Tree *tree) { tree->grow(); } // =>tree
",
    );
}

#[test]
fn rust_picks_the_impl_that_fits() {
    resolves(
        r#"
--- src/made.rs
define!();
impl Ruler { pub fn go(&self) {} } // @made
--- src/lib.rs
mod made;
struct Ruler<U = Inch>(U);
struct Inch;
impl<U> Ruler<U> { fn go(&self) -> &U { &self.0 } } // @plain
trait Size { fn size(&self); } // @declared
impl Size for Inch { fn size(&self) {} } // @inch
impl Size for u32 { fn size(&self) {} } // @narrow
impl Size for u64 { fn size(&self) {} } // @wide
impl From<u8> for Inch { fn from(_: u8) -> Self { Inch } } // @byte
impl From<&str> for Inch { fn from(_: &str) -> Self { Inch } } // @text
fn go(ruler: Ruler, other: made::Ruler, number: u64, inch: Inch) {
    ruler.go().size(); // =>plain =>inch
    other.go(); // =>made
    number.size(); // =>wide
    Size::size(&inch); // =>inch
    Inch::from("1"); // =>text
}
"#,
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

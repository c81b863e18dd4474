//! What the standard libraries' wrappers and collections give back, which no project defines.
//!
//! One table serves all languages, since their names seldom clash.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use savant_code_map::Name;

use super::Value;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It stands for what it holds.
    Pointer,
    /// `?`, `await` or a pattern takes out what it holds.
    Wrapper,
    /// A loop over it yields pairs.
    Map,
    /// A loop over it yields keys.
    Dictionary,
    Sequence,
}

/// What a method returns, in terms of its receiver.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gives {
    Same,
    Item,
    MaybeItem,
    /// An item, or a `Result` of one, depending on the library.
    Guard,
    Items,
    Elements,
    Keys,
    Pairs,
    Numbered,
    Zipped,
    Flattened,
    /// The same wrapper around what its closure returns.
    Mapped,
    /// What its closure returns, which is wrapped already.
    Chained,
    MaybeChained,
    /// Its first argument's type.
    First,
}

const SHAPES: &[(Shape, &str)] = &[
    (
        Shape::Pointer,
        "Box Rc Arc Pin Ref RefMut MutexGuard RwLockReadGuard RwLockWriteGuard Cow ManuallyDrop Lazy LazyLock LazyCell Guard pointer",
    ),
    (
        Shape::Wrapper,
        "Option Result Poll Future BoxFuture JoinHandle Promise PromiseLike Awaitable Some Ok Ready",
    ),
    (Shape::Map, "HashMap BTreeMap IndexMap FxHashMap AHashMap DashMap Map ReadonlyMap WeakMap"),
    (
        Shape::Dictionary,
        "dict Dict Mapping MutableMapping defaultdict DefaultDict OrderedDict Record map",
    ),
    (
        Shape::Sequence,
        "Vec VecDeque HashSet BTreeSet BinaryHeap SmallVec Iterator IntoIterator Iter IterMut Array ReadonlyArray Set list List set frozenset deque Sequence Iterable Collection Generator",
    ),
];

const METHODS: &[(Gives, &str)] = &[
    (
        Gives::Same,
        "clone cloned copied to_owned to_vec as_ref as_mut as_deref as_deref_mut as_slice as_mut_slice by_ref rev skip take take_while skip_while step_by peekable chain filter inspect fuse cycle collect ok ok_or ok_or_else map_err or or_else context with_context entry replace slice concat sort reverse splice copy catch finally union difference intersection bind",
    ),
    (
        Gives::Item,
        "unwrap expect unwrap_or unwrap_or_else unwrap_or_default borrow borrow_mut into_inner or_insert or_insert_with or_default get_or_insert get_or_insert_with get_or_init swap_remove setdefault popleft deref deref_mut",
    ),
    (
        Gives::MaybeItem,
        "get get_mut first first_mut last last_mut next next_back nth peek find rfind pop pop_front pop_back front front_mut back back_mut remove shift at findLast min max min_by max_by min_by_key max_by_key recv try_recv upgrade",
    ),
    (Gives::Guard, "lock try_lock read write try_borrow try_borrow_mut"),
    (Gives::Items, "values values_mut into_values"),
    (Gives::Elements, "iter iter_mut into_iter drain par_iter into_par_iter try_iter"),
    (Gives::Keys, "keys into_keys"),
    (Gives::Pairs, "items entries"),
    (Gives::Numbered, "enumerate"),
    (Gives::Zipped, "zip"),
    (Gives::Flattened, "flatten flat"),
    (Gives::Mapped, "map then"),
    (Gives::Chained, "and_then flat_map flatMap filter_map map_while"),
    (Gives::MaybeChained, "find_map"),
    (Gives::First, "fold map_or"),
];

/// Methods that so many outside types have that the name alone says nothing.
const COMMON: &str = "add append apply call clear close connect contains count debug delete emit end error extend flush fmt forEach format from \
    has hash index info insert into is_empty join len length log match new off on open parse push resolve run send set size split start \
    startswith stop strip lstrip rstrip lower upper encode decode endswith exists findall search seek sub unlink \
    test text toString to_string trim update wait warn";

fn table<T: Copy>(rows: &[(T, &str)]) -> FxHashMap<Name, T> {
    rows.iter()
        .flat_map(|(value, names)| names.split_whitespace().map(|name| (Name::of(name), *value)))
        .collect()
}

fn shape(name: Name) -> Option<Shape> {
    static TABLE: LazyLock<FxHashMap<Name, Shape>> = LazyLock::new(|| table(SHAPES));
    TABLE.get(&name).copied()
}

pub(super) fn gives(method: Name) -> Option<Gives> {
    static TABLE: LazyLock<FxHashMap<Name, Gives>> = LazyLock::new(|| table(METHODS));
    TABLE.get(&method).copied()
}

pub(super) fn is_common(method: Name) -> bool {
    static TABLE: LazyLock<FxHashMap<Name, ()>> = LazyLock::new(|| table(&[((), COMMON)]));
    gives(method).is_some() || TABLE.contains_key(&method)
}

pub(super) fn is_pointer(name: Name) -> bool {
    shape(name) == Some(Shape::Pointer)
}

pub(super) fn wraps_a_value(name: Name) -> bool {
    shape(name) == Some(Shape::Wrapper)
}

/// A wrapper that is not known may be a pointer too, unless the method sounds like its own.
pub(super) fn may_deref(wrapper: Name, method: Name) -> bool {
    shape(wrapper)
        .map_or(!is_common(method), |shape| shape == Shape::Pointer && method != Name::of("clone"))
}

/// Whether a value may be of the type `declared`.
pub(super) fn may_be(value: &Value, declared: &Value) -> bool {
    let alike = |a: &[Value], b: &[Value]| a.iter().zip(b).all(|(a, b)| may_be(a, b));
    match (value, declared) {
        (Value::Instance(a, given), Value::Instance(b, wanted)) => a == b && alike(given, wanted),
        (Value::Foreign(a, given), Value::Foreign(b, wanted)) => a == b && alike(given, wanted),
        (Value::Tuple(given), Value::Tuple(wanted)) => {
            given.len() == wanted.len() && alike(given, wanted)
        }
        (
            Value::Instance(..) | Value::Foreign(..) | Value::Tuple(_),
            Value::Instance(..) | Value::Foreign(..) | Value::Tuple(_),
        ) => false,
        (Value::Outside, Value::Instance(..)) => false,
        _ => true,
    }
}

pub(super) fn sequence(item: Value) -> Value {
    Value::foreign("Vec", [item])
}

fn shape_of(value: &Value) -> Option<Shape> {
    if let Value::Foreign(name, _) = value { shape(*name) } else { None }
}

fn is_keyed(value: &Value) -> bool {
    matches!(shape_of(value), Some(Shape::Map | Shape::Dictionary))
}

pub(super) fn unwrapped(value: &Value) -> Value {
    if shape_of(value) == Some(Shape::Wrapper) { value.argument(0) } else { value.clone() }
}

/// What indexing gives.
pub(super) fn item(whole: &Value) -> Value {
    match whole {
        Value::Tuple(parts) => Value::either(parts.iter().cloned()),
        Value::Foreign(..) => whole.argument(is_keyed(whole).into()),
        _ => Value::Unknown,
    }
}

/// What a loop yields.
pub(super) fn element(whole: &Value) -> Value {
    match shape_of(whole) {
        Some(Shape::Map) => pair(whole),
        Some(Shape::Dictionary) => whole.argument(0),
        _ => item(whole),
    }
}

fn pair(map: &Value) -> Value {
    Value::Tuple([if is_keyed(map) { map.argument(0) } else { Value::Outside }, item(map)].into())
}

/// The result of a method of a container. `argument` gives the value of one by its place.
pub(super) fn method_result(
    whole: &Value,
    gives: Gives,
    wraps_optionals: bool,
    mut argument: impl FnMut(usize) -> Value,
) -> Value {
    let maybe = |item: Value| if wraps_optionals { Value::foreign("Option", [item]) } else { item };
    let rewrap = |item: Value| match whole {
        Value::Foreign(name, _) if wraps_a_value(*name) => Value::Foreign(*name, [item].into()),
        _ => sequence(item),
    };
    let returned = |closure: Value| match closure {
        Value::Function(_, result) => (*result).clone(),
        _ => Value::Unknown,
    };
    match gives {
        Gives::Same => whole.clone(),
        Gives::Item => item(whole),
        Gives::MaybeItem => maybe(item(whole)),
        Gives::Guard => Value::foreign("Guard", [item(whole)]),
        Gives::Items => sequence(item(whole)),
        Gives::Elements => sequence(element(whole)),
        Gives::Keys => sequence(whole.argument(0)),
        Gives::Pairs => sequence(pair(whole)),
        Gives::Numbered => sequence(Value::Tuple([Value::Outside, element(whole)].into())),
        Gives::Zipped => rewrap(Value::Tuple([element(whole), element(&argument(0))].into())),
        Gives::Flattened => rewrap(item(whole).each(element)),
        Gives::Mapped => rewrap(returned(argument(0))),
        Gives::Chained => rewrap(returned(argument(0)).each(element)),
        Gives::MaybeChained => returned(argument(0)),
        Gives::First => argument(0),
    }
}

/// A parameter of a closure that is passed to a method of a container.
pub(super) fn closure_parameter(whole: &Value, method: Name, place: usize) -> Value {
    let is = |names: &[&str]| names.iter().any(|name| Name::of(name) == method);
    match place {
        _ if is(&["map_err", "inspect_err", "unwrap_or_else", "or_else", "catch"]) => {
            whole.argument(1)
        }
        0 if is(&["fold", "reduce", "try_fold"]) => Value::Unknown,
        _ if is(&[
            "fold", "reduce", "try_fold", "sort", "sort_by", "sort_unstable_by", "min_by",
            "max_by", "dedup_by",
        ]) =>
        {
            item(whole)
        }
        _ if is(&["retain"]) && is_keyed(whole) => whole.argument(place),
        0 => item(whole),
        1 if is_keyed(whole) => whole.argument(0),
        _ => Value::Unknown,
    }
}

/// The result of a function or constructor from outside.
pub(super) fn function_result(
    name: Name,
    owner: Option<Name>,
    mut argument: impl FnMut(usize) -> Value,
) -> Value {
    let is = |name: Name, names: &str| names.split(' ').any(|known| Name::of(known) == name);
    match (owner, shape(name)) {
        (_, Some(Shape::Wrapper)) if is(name, "Some Ok Ready") => {
            Value::foreign("Option", [argument(0)])
        }
        _ if is(name, "list set tuple frozenset sorted reversed iter deque chain")
            || owner.is_some_and(|owner| is(owner, "Array")) =>
        {
            sequence(argument(0).each(element))
        }
        _ if is(name, "next min max") && owner.is_none() => argument(0).each(element),
        _ if is(name, "enumerate") => {
            sequence(Value::Tuple([Value::Outside, argument(0).each(element)].into()))
        }
        _ if is(name, "zip") => {
            sequence(Value::Tuple([0, 1].map(|place| argument(place).each(element)).into()))
        }
        _ if is(name, "lru_cache wraps") => Value::foreign("Decorator", []),
        _ if is(name, "filter") => sequence(argument(1).each(element)),
        _ if is(
            name,
            "clone take replace copy deepcopy min max freeze assign structuredClone dict partial cache",
        ) =>
        {
            argument(0)
        }
        (Some(owner), _)
            if is(owner, "Object")
                && let Some(gives) = gives(name) =>
        {
            method_result(&argument(0), gives, false, |_| Value::Unknown)
        }
        (Some(owner), _)
            if is(name, "new pin from resolve")
                && shape(owner)
                    .is_none_or(|shape| matches!(shape, Shape::Pointer | Shape::Wrapper)) =>
        {
            match argument(0) {
                held if held.is_outside() => Value::Foreign(owner, Default::default()),
                held => Value::Foreign(owner, [held].into()),
            }
        }
        (Some(owner), _) if shape(owner).is_some() => Value::Foreign(owner, Default::default()),
        _ if is(name, "getattr default") => Value::Unknown,
        _ => Value::Outside,
    }
}

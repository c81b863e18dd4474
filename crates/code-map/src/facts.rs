//! What one file says, in terms that are the same for every language.

use serde::{Deserialize, Serialize};

/// The hash of an identifier. Two that meet in one scope all but never collide.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Name([u8; 4]);

impl Name {
    pub const DEFAULT: Self = Self::of("default");
    /// The type on which a method is called, as a type parameter.
    pub const SELF: Self = Self::of("Self");

    pub const fn of(text: &str) -> Self {
        let (bytes, mut hash, mut index) = (text.as_bytes(), 0xcbf2_9ce4_8422_2325_u64, 0);
        while index < bytes.len() {
            hash = (hash ^ bytes[index] as u64).wrapping_mul(0x100_0000_01b3);
            index += 1;
        }
        Self(((hash ^ hash >> 32) as u32).to_le_bytes())
    }

    pub const fn bits(self) -> u32 {
        u32::from_le_bytes(self.0)
    }
}

/// Indexes [`Facts::exprs`]. The first is always [`Expr::Unknown`].
pub type ExprId = u32;
/// Indexes [`Facts::symbols`]. The first is always the file itself.
pub type SymbolId = u32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Parents come before their children.
    pub symbols: Vec<Symbol>,
    pub exprs: Vec<Expr>,
    pub uses: Vec<Use>,
    /// Where the grammar lost its way, from 1.
    pub error_lines: Vec<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    File,
    Module,
    Function,
    Method,
    /// A class, struct or enum.
    Type,
    /// Or a trait.
    Interface,
    Variant,
    Alias,
    Field,
    Variable,
    /// A block of methods for the type that is its value, written apart from it.
    Impl,
    Import,
    /// Brings in every name of its value.
    Glob,
}

impl Kind {
    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }

    pub fn is_type(self) -> bool {
        matches!(self, Self::Type | Self::Interface | Self::Variant | Self::Alias)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(u8);

impl Flags {
    pub const NONE: Self = Self(0);
    /// Part of what its module offers.
    pub const PUBLIC: Self = Self(1);
    pub const TEST: Self = Self(2);
    /// The language or a framework calls it: `main`, a constructor, a decorated function.
    pub const IMPLICIT: Self = Self(4);
    /// A method that is read like a field.
    pub const PROPERTY: Self = Self(8);
    /// A namesake is to be preferred: this is an overload, or for another platform.
    pub const SECONDARY: Self = Self(16);
    /// Its name means nothing in the scope around it, as with a method of an object literal.
    pub const UNSCOPED: Self = Self(32);
    /// No other file can import it.
    pub const LOCAL: Self = Self(64);
    /// A method of a type that takes no instance.
    pub const STATIC: Self = Self(128);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn with(self, flag: Self, wanted: bool) -> Self {
        Self(if wanted { self.0 | flag.0 } else { self.0 })
    }

    pub fn without(self, flag: Self) -> Self {
        Self(self.0 & !flag.0)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Name,
    pub text: String,
    pub kind: Kind,
    pub flags: Flags,
    pub parent: SymbolId,
    /// Of its name, from 1.
    pub line: u32,
    pub first_line: u32,
    pub last_line: u32,
    /// Its head on one line.
    pub signature: String,
    /// What a function returns, a variable holds, an import binds, or an alias stands for.
    pub value: ExprId,
    pub generics: Vec<Name>,
    /// Their types, without the receiver's. For a type, the defaults of its generics.
    pub parameters: Vec<ExprId>,
    /// The types that it inherits from or implements.
    pub bases: Vec<ExprId>,
}

/// An expression, cut down to what decides its type. A local variable is replaced by its value, and
/// a type annotation is the expression for an instance of that type.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Unknown,
    /// A number, a string or the like.
    Literal,
    /// A name that is no local variable, and the symbol in which it is written.
    Name(Name, SymbolId),
    Symbol(SymbolId),
    /// A module, as the language writes it.
    Import(String),
    Member(ExprId, Name),
    /// A member of a module or a type.
    Path(ExprId, Name),
    Call(ExprId, Vec<ExprId>),
    /// A function or type with explicit type arguments.
    Apply(ExprId, Vec<ExprId>),
    /// An instance of a type, with type arguments.
    Instance(ExprId, Vec<ExprId>),
    /// The type of an instance, as a value.
    TypeOf(ExprId),
    /// An instance of a type parameter, with its bounds.
    Generic(Name, Vec<ExprId>),
    /// An instance of the bases of a type.
    Super(SymbolId),
    /// Any of these.
    Either(Vec<ExprId>),
    /// A declared type, and the value that is given to it, which counts if it is of one of ours.
    Narrowed(ExprId, ExprId),
    /// What a type guard says of its argument.
    Guarded(ExprId),
    Tuple(Vec<ExprId>),
    Sequence(ExprId),
    Object(Vec<(Name, ExprId)>),
    /// Parameters and result.
    Function(Vec<ExprId>, ExprId),
    /// A parameter of a closure that is passed to a callee: the argument's place, and the parameter's.
    Parameter(ExprId, u8, u8),
    Nth(ExprId, u8),
    /// What a loop over it yields.
    Element(ExprId),
    Index(ExprId),
    /// What `?` or `await` gives.
    Unwrapped(ExprId),
    /// What Python's `with` gives.
    Entered(ExprId),
    /// A field of a value that a pattern has matched against a struct or variant.
    Part {
        value: ExprId,
        pattern: ExprId,
        field: Name,
    },
}

impl Expr {
    /// The identifier that it ends in.
    pub fn name(&self) -> Option<Name> {
        match self {
            Self::Name(name, _) | Self::Member(_, name) | Self::Path(_, name) => Some(*name),
            _ => None,
        }
    }
}

/// A call, or another mention of something that may be defined elsewhere.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Use {
    /// The whole call, or what is mentioned.
    pub expr: ExprId,
    /// The innermost symbol around it.
    pub within: SymbolId,
    pub line: u32,
    pub is_call: bool,
}

impl Facts {
    /// What is called or mentioned.
    pub fn callee_of(&self, used: &Use) -> ExprId {
        match self.exprs[used.expr as usize] {
            Expr::Call(callee, _) if used.is_call => callee,
            _ => used.expr,
        }
    }

    /// The identifier that an expression ends in, past type arguments.
    pub fn name_of(&self, expr: ExprId) -> Option<Name> {
        match &self.exprs[expr as usize] {
            Expr::Apply(inner, _) | Expr::Instance(inner, _) | Expr::TypeOf(inner) => {
                self.name_of(*inner)
            }
            Expr::Symbol(symbol) => Some(self.symbols[*symbol as usize].name),
            other => other.name(),
        }
    }

    /// A symbol's name after those of the types and functions around it.
    pub fn qualified(&self, symbol: SymbolId, separator: &str) -> String {
        let Symbol { text, parent, .. } = &self.symbols[symbol as usize];
        if *parent == 0 {
            text.clone()
        } else {
            format!("{}{separator}{text}", self.qualified(*parent, separator))
        }
    }
}

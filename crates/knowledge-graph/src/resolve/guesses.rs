//! Matches a call by its name, where its receiver's type did not settle it.

use std::rc::Rc;

use savant_code_map::{Expr, ExprId, Flags, Kind, Name, folder_of};

use super::{Resolver, Value, Want, builtins};
use crate::Sym;

impl Resolver<'_> {
    pub(super) fn named(&mut self, name: Name) -> Rc<[Sym]> {
        self.candidates.entry(name).or_insert_with(|| self.index.named(name).into()).clone()
    }

    /// The one definition that fits, if there is just one. `named` is what is known of the callee.
    pub(super) fn guess(&mut self, file: u32, callee: ExprId, named: &Value) -> Option<Sym> {
        let (index, loaded) = (self.index, self.index.file(file));
        let (name, by_name) = (loaded.facts.name_of(callee)?, loaded.language.is_by_name());
        let is_method = matches!(loaded.facts.exprs[callee as usize], Expr::Member(..));
        if if is_method { builtins::is_common(name) } else { !by_name } {
            return None;
        }
        let is_test = |file| index.symbol(Sym::top(file)).flags.has(Flags::TEST);
        let mut fitting = self.named(name).to_vec();
        fitting.retain(|sym| {
            index.file(sym.file).language.family() == loaded.language.family()
                && (is_test(file) || !is_test(sym.file))
                && !index.symbol(*sym).flags.has(Flags::UNSCOPED)
        });
        if by_name {
            self.keep_nearest(file, named, &mut fitting);
        } else {
            // Where types are declared, a receiver that is still unknown is nearly always from outside.
            let mut declared = loaded.facts.symbols.iter().flat_map(|symbol| &symbol.parameters);
            let is_open = !fitting.is_empty()
                && *named == Value::Unknown
                && !loaded.language.wraps_optionals()
                && !declared
                    .any(|expr| matches!(loaded.facts.exprs[*expr as usize], Expr::Instance(..)));
            fitting.retain(|sym| {
                let symbol = index.symbol(*sym);
                symbol.kind == Kind::Method
                    && !symbol.flags.has(Flags::STATIC)
                    && (is_open || self.is_added(*sym, file, named))
            });
        }
        fitting.pop().filter(|_| fitting.is_empty())
    }

    fn keep_nearest(&self, file: u32, named: &Value, fitting: &mut Vec<Sym>) {
        let index = self.index;
        let owner = |sym: &Sym| index.symbol(sym.sibling(index.symbol(*sym).parent));
        fitting.retain(|sym| match named {
            Value::Builtin(receiver, _) => !matches!(**receiver, Value::Foreign(..)),
            Value::External { owner: Some(name), .. } => {
                owner(sym).name == *name || owner(sym).kind == Kind::File
            }
            _ => true,
        });
        // Overloads count as one.
        fitting.dedup_by_key(|sym| (sym.file, owner(sym).name));
        let is_near = |sym: &Sym| folder_of(index.path(sym.file)) == folder_of(index.path(file));
        if fitting.iter().any(is_near) {
            fitting.retain(is_near);
        }
    }

    /// Whether a trait in scope adds `method` to types from outside, or to all types.
    fn is_added(&mut self, method: Sym, file: u32, named: &Value) -> bool {
        let (index, parent) = (self.index, method.sibling(self.index.symbol(method).parent));
        let (facts, holder) = (&index.file(method.file).facts, index.symbol(parent));
        let provides = |block: &Sym| match holder.kind {
            Kind::Interface => {
                index
                    .symbol(*block)
                    .bases
                    .iter()
                    .any(|base| facts.name_of(*base) == Some(holder.name))
                    && index.children(*block, index.symbol(method).name).next().is_none()
            }
            _ => *block == parent,
        };
        let blocks = index
            .symbols(method.file)
            .filter(|(_, block)| block.kind == Kind::Impl && !block.bases.is_empty());
        blocks.map(|(block, _)| block).filter(provides).any(|block| {
            let fits = match (self.value(block.file, index.symbol(block).value), named) {
                (Value::Generic(..), _) => true,
                (Value::Instance(..), _) => false,
                (_, Value::Builtin(receiver, _)) => !matches!(**receiver, Value::Instance(..)),
                _ => true,
            };
            fits && self.sees_trait(file, block)
        })
    }

    /// A method that a trait adds to an outside type can be called only where the trait is in scope.
    pub(super) fn sees_trait(&mut self, file: u32, block: Sym) -> bool {
        let (index, facts) = (self.index, &self.index.file(block.file).facts);
        let mut names = index.symbol(block).bases.iter().filter_map(|base| facts.name_of(*base));
        file == block.file
            || index.symbol(block).bases.is_empty()
            || names.any(|name| {
                index.symbols(file).any(|(_, import)| {
                    import.kind == Kind::Import
                        && index.file(file).facts.name_of(import.value) == Some(name)
                }) || matches!(self.lexical(Sym::top(file), name, Want::Type), Value::Type(_))
            })
    }
}

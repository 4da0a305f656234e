//! A `main` that calls the functions of a file that has none.
//!
//! Every pointer gets an arena, a zeroed area that is huge in both directions, so no extents are needed. The harness
//! runtime provides arenas, and fills the parts that a region reads.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::stream::span;
use super::{Unit, walk};
use crate::ast::{Callee, ExprKind, Function, FunctionId, Span, Storage, VarId};
use crate::types::{FieldStorage, IrregularField, Scalar, StructId, Type, member_text};

/// The value of every floating-point input. It is not round, so that products with it are rounded.
const FLOATING_VALUE: &str = "0.7512345678901234";
/// Rows and columns that a table of rows has beyond the largest size.
const SPARE_ROWS: i64 = 64;
/// The most structs that one call sets up, which bounds the driver's text.
const MOST_STRUCTS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DriverError {
    #[error("`{function}` needs a value for {}; give {}", quoted(.names), size_options(.names))]
    MissingSize { function: String, names: Vec<String> },
    #[error("--size names `{name}`, which is no integer parameter, member or global of the kernel{}", alternatives(.known))]
    UnknownSize { name: String, known: Vec<String> },
    #[error("{value} does not fit `{name}`, whose type is `{ty}`")]
    SizeOutOfRange { name: String, value: i64, ty: &'static str },
    #[error("cannot call `{function}`: {cause}; add a `main` that calls it")]
    Unsupported { function: String, cause: CallSetupError },
}

/// Why the driver cannot make the arguments and globals of a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallSetupError {
    #[error("`#pragma {0}` is not of the form `size(n=512, m=3)`")]
    MalformedPragma(String),
    #[error("the type of `{0}` has no name")]
    UnnamedType(String),
    #[error("no value can be made for `{0}`")]
    UnsupportedParameter(String),
    #[error("`{0}` holds too many structs")]
    TooManyStructs(String),
    #[error("`{0}` is an array of structs that hold pointers")]
    PointersInStructArray(String),
    #[error("`{0}` is not a table of rows of numbers")]
    NotRowTable(String),
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn size_options(names: &[String]) -> String {
    names.iter().map(|name| format!("--size {name}=N")).collect::<Vec<_>>().join(" ")
}

fn alternatives(known: &[String]) -> String {
    if known.is_empty() { String::new() } else { format!(" (it has {})", quoted(known)) }
}

/// The variables and members that a function and its callees use.
#[derive(Default)]
struct UsedObjects<'a> {
    variables: BTreeSet<VarId>,
    members: HashSet<&'a str>,
    /// Structs that are reached by pointer arithmetic, and so come in arrays.
    arrays_of: HashSet<StructId>,
}

/// The C statements that set up and make one call.
struct CallSetup<'a> {
    unit: &'a Unit,
    uses: UsedObjects<'a>,
    sizes: BTreeMap<String, i64>,
    statements: Vec<String>,
    /// The structs being set up, which stops the recursion at a linked struct.
    enclosing: Vec<StructId>,
    visited: usize,
    /// Whether a global is being set up. It keeps its own value unless a size names it or it is a null pointer.
    is_global: bool,
    missing: Vec<String>,
    out_of_range: Option<DriverError>,
    known: &'a mut BTreeSet<String>,
}

impl Unit {
    /// A `main` to append to the file, which calls each function in turn. `given` sizes win over those of
    /// `#pragma nestune size(n=512, m=3)`.
    pub(crate) fn driver(&self, functions: &[FunctionId], given: &[(String, i64)]) -> Result<String, DriverError> {
        let mut known = BTreeSet::new();
        let (mut declarations, mut body) = (String::new(), String::new());
        let mut first_missing = None;
        let mut seen = HashSet::new();
        for &id in functions.iter().filter(|&&id| seen.insert(id)) {
            let name = &self[id].name;
            let unsupported = |cause| DriverError::Unsupported { function: name.clone(), cause };
            let mut sizes = self.pragma_sizes(&self[id]).map_err(unsupported)?;
            // `--size rows=8` also wins over a pragma's `left.rows`.
            sizes.retain(|path, _| !given.iter().any(|(name, _)| path.ends_with(&format!(".{name}"))));
            sizes.extend(given.iter().cloned());
            let mut call = CallSetup {
                unit: self,
                uses: self.uses(id),
                sizes,
                statements: Vec::new(),
                enclosing: Vec::new(),
                visited: 0,
                is_global: false,
                missing: Vec::new(),
                out_of_range: None,
                known: &mut known,
            };
            call.write(&self[id]).map_err(unsupported)?;
            call.out_of_range.map_or(Ok(()), Err)?;
            if !call.missing.is_empty() {
                first_missing.get_or_insert(DriverError::MissingSize { function: name.clone(), names: call.missing });
            }
            if self[id].is_inline_definition {
                declarations += &format!("extern __typeof__({name}) {name};\n");
            }
            body += &format!("    {{\n        {}\n    }}\n", call.statements.join("\n        "));
        }
        if let Some((name, _)) = given.iter().find(|(name, _)| !known.contains(name)) {
            return Err(DriverError::UnknownSize { name: name.clone(), known: known.into_iter().collect() });
        }
        first_missing.map_or(Ok(()), Err)?;
        Ok(format!(
            "void nestune_synthetic(void);\nvoid *nestune_arena(void);\nint nestune_repeat(void);\n\
             void nestune_object(const volatile void *, unsigned long);\n{declarations}\
             int main(void)\n{{\n    nestune_synthetic();\n{body}    return 0;\n}}\n"
        ))
    }

    /// The sizes from `#pragma nestune size`. Pragmas in or just before the function win over those elsewhere.
    pub(crate) fn pragma_sizes(&self, function: &Function) -> Result<BTreeMap<String, i64>, CallSetupError> {
        let stream = &self.input.stream;
        let lead = (0..function.span.start).rev().take_while(|&token| stream.pragma(token).is_some()).count();
        let pragmas = |tokens: Span| tokens.range().filter_map(|token| stream.pragma(token));
        let mut sizes = BTreeMap::new();
        for text in
            pragmas(span(0, stream.tokens.len())).chain(pragmas(span(function.span.start - lead, function.span.end)))
        {
            let compact: String = text.split_whitespace().collect();
            let Some(list) = compact.strip_prefix("nestunesize") else { continue };
            let size = |item: &str| {
                let (name, value) = item.split_once('=')?;
                Some((
                    name.to_owned(),
                    self.macro_text(value).unwrap_or(value).trim_matches(['(', ')']).parse::<i64>().ok()?,
                ))
            };
            let items = list.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
            let items: Option<Vec<_>> = items.and_then(|items| items.split(',').map(size).collect());
            sizes.extend(items.ok_or_else(|| CallSetupError::MalformedPragma(text.into()))?);
        }
        Ok(sizes)
    }

    fn uses(&self, function: FunctionId) -> UsedObjects<'_> {
        let mut uses = UsedObjects::default();
        let mut seen = HashSet::new();
        let mut pending = vec![function];
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let stream = &self.input.stream;
            let selections = self[id].span.range().filter(|&token| matches!(stream.text(token), "." | "->"));
            uses.members.extend(selections.map(|token| stream.text(token + 1)));
            walk::expressions(&self[id].body, &mut |expr| match (&expr.kind, &expr.ty) {
                (ExprKind::Var(variable), _) => drop(uses.variables.insert(*variable)),
                (ExprKind::Unsupported { mentions, .. }, _) => uses.variables.extend(mentions),
                (ExprKind::Call(Callee::Defined(callee), _), _) => pending.push(*callee),
                (ExprKind::Call(Callee::Unknown(name), _), _) => {
                    pending.extend(self.functions.iter().position(|function| function.name == *name).map(FunctionId));
                }
                (ExprKind::Offset { .. } | ExprKind::Update { .. }, Type::Pointer(target)) => {
                    if let Type::Struct(id) = **target {
                        uses.arrays_of.insert(id);
                    }
                }
                _ => {}
            });
        }
        uses
    }
}

impl CallSetup<'_> {
    fn write(&mut self, function: &Function) -> Result<(), CallSetupError> {
        let (unit, nt) = (self.unit, self.unit.prefix());
        let mut arguments = Vec::new();
        for (position, &id) in function.parameters.iter().enumerate() {
            let (name, local) = (&unit[id].name, format!("{nt}argument{position}"));
            let spelled = |id: &StructId| {
                unit.side_tables.struct_names.get(&id.0).ok_or_else(|| CallSetupError::UnnamedType(name.clone()))
            };
            arguments.push(match &unit[id].ty {
                Type::Scalar(scalar) => self.scalar(name, *scalar, true).unwrap_or_else(|| "0".into()),
                Type::Struct(id) => {
                    self.statements.push(format!("{} *{local} = nestune_arena();", spelled(id)?));
                    self.members(&format!("(*{local})"), name, *id)?;
                    format!("*{local}")
                }
                Type::Pointer(target) if !matches!(**target, Type::Function(_)) => {
                    let pointee = if let Type::Struct(id) = &**target { spelled(id)? } else { "void" };
                    self.statements.push(format!("{pointee} *{local} = nestune_arena();"));
                    self.target(&local, name, target)?;
                    local
                }
                _ => return Err(CallSetupError::UnsupportedParameter(name.clone())),
            });
        }
        self.is_global = true;
        for global in self.uses.variables.clone().into_iter().map(|id| &unit[id]) {
            if global.storage == Storage::FileScope && !global.is_const {
                if matches!(global.ty, Type::Array(..) | Type::Struct(_)) {
                    // `sizeof` would fail on an array whose length is declared elsewhere.
                    self.statements.push(format!("nestune_object(&{0}, __builtin_object_size(&{0}, 2));", global.name));
                }
                self.object(&global.name, &global.name, &global.ty)?;
            }
        }
        // The call goes through a volatile pointer, so that the compiler cannot specialise the function for these
        // arguments.
        self.statements.push(format!("__typeof__({0}) *volatile {nt}function = {0};", function.name));
        self.statements.push(format!("while (nestune_repeat()) (void){nt}function({});", arguments.join(", ")));
        Ok(())
    }

    /// The C value for the scalar at `path`, such as `n` or `left.rows`. A size may name the whole path or its last
    /// part.
    fn scalar(&mut self, path: &str, ty: Scalar, is_required: bool) -> Option<String> {
        if ty.is_float() {
            return (!self.is_global).then(|| format!("({}){FLOATING_VALUE}", ty.spelling()));
        }
        let last = path.rsplit('.').next().unwrap_or(path);
        if !path.is_empty() {
            self.known.extend([path.to_owned(), last.to_owned()]);
        }
        let Some(&value) = self.sizes.get(path).or(self.sizes.get(last)) else {
            if is_required && !self.is_global && !path.is_empty() {
                self.missing.push(path.to_owned());
            }
            return None;
        };
        let (least, greatest) = self.unit.model.range(ty);
        if !(least..=greatest).contains(&value.into()) {
            self.out_of_range.get_or_insert(DriverError::SizeOutOfRange {
                name: path.to_owned(),
                value,
                ty: ty.spelling(),
            });
        }
        Some(format!("({}){value}", ty.spelling()))
    }

    /// Assigns `value` to `place` by copying bytes, since a member may be `const`.
    fn store(&mut self, place: &str, ty: &str, value: &str) {
        let local = format!("{}value", self.unit.prefix());
        self.statements.push(format!(
            "{{ {ty} {local} = {value}; __builtin_memcpy((void *)&{place}, &{local}, sizeof {local}); }}"
        ));
    }

    fn object(&mut self, place: &str, path: &str, ty: &Type) -> Result<(), CallSetupError> {
        let is_used = self.uses.members.contains(path.rsplit('.').next().unwrap_or(path));
        match ty {
            Type::Scalar(scalar) => {
                if let Some(value) = self.scalar(path, *scalar, is_used) {
                    self.store(place, scalar.spelling(), &value);
                }
            }
            Type::Pointer(target) if is_used || !path.contains('.') => {
                self.statements.push(format!("if (!{place}) {{"));
                self.store(place, "void *", "nestune_arena()");
                self.target(place, path, target)?;
                self.statements.push("}".into());
            }
            Type::Struct(id) => self.members(place, path, *id)?,
            _ => {}
        }
        Ok(())
    }

    fn members(&mut self, place: &str, path: &str, id: StructId) -> Result<(), CallSetupError> {
        self.visited += 1;
        if self.visited > MOST_STRUCTS {
            return Err(CallSetupError::TooManyStructs(path.into()));
        }
        if !self.enclosing.contains(&id) {
            self.enclosing.push(id);
            let is_settable = |it: &&IrregularField| it.storage != FieldStorage::BitField;
            let irregular = self.unit[id].irregular.iter().filter(is_settable).map(|it| &it.field);
            for field in self.unit[id].fields.iter().chain(irregular) {
                self.object(&member_text(place, &field.name), &format!("{path}.{}", field.name), &field.ty)?;
            }
            self.enclosing.pop();
        }
        Ok(())
    }

    /// Sets up what a pointer to a fresh arena points to. Plain data stays zero, for the runtime to fill.
    fn target(&mut self, pointer: &str, path: &str, target: &Type) -> Result<(), CallSetupError> {
        let has_pointers = |id: &StructId| {
            self.unit[*id]
                .fields
                .iter()
                .any(|field| matches!(field.ty, Type::Pointer(_)) && self.uses.members.contains(field.name.as_str()))
        };
        match target {
            Type::Struct(id) if !self.uses.arrays_of.contains(id) => self.members(&format!("(*{pointer})"), path, *id),
            Type::Struct(id) if has_pointers(id) => Err(CallSetupError::PointersInStructArray(path.into())),
            Type::Pointer(element) => {
                let element = element.scalar().ok_or_else(|| CallSetupError::NotRowTable(path.into()))?;
                self.row_table(pointer, element);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn row_table(&mut self, table: &str, element: Scalar) {
        let (nt, element) = (self.unit.prefix(), element.spelling());
        let rows = self.sizes.values().copied().max().unwrap_or(0).max(0).saturating_add(SPARE_ROWS);
        self.statements.push(format!("{{ {element} *{nt}rows = nestune_arena(); long long {nt}row;"));
        self.statements.push(format!("for ({nt}row = 0; {nt}row < {rows}; {nt}row++)"));
        self.store(
            &format!("(({element} **){table})[{nt}row]"),
            &format!("{element} *"),
            &format!("{nt}rows + {nt}row * {rows}"),
        );
        self.statements.push("}".into());
    }
}

//! Whether another language can call a function, and with which types.

use std::sync::Arc;

use nestune_transform::ast::Function;
use nestune_transform::front::Unit;
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::layout::size_of;
use nestune_transform::types::{Scalar, Type};

/// A type that holds no pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar(Scalar),
    /// `size_t` or one of its kin.
    Size(Scalar),
    /// Only as a member.
    Array(Box<Kind>, u64),
    Record(Arc<Record>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub name: String,
    pub members: Vec<(String, Kind)>,
}

pub fn require_linkable(unit: &Unit, function: &Function) -> Result<(), DeclineReason> {
    let linkage = unit.linkage(function);
    if linkage.is_some_and(|linkage| linkage.is_static) {
        return Err(DeclineReason::new("it is `static`, so Rust cannot link to it").help("to call it, remove `static`"));
    }
    if function.name.contains('\\') || !function.name.is_ascii() {
        return Err(DeclineReason::new("its name is not ASCII").help("rename it, or call it from one whose name is"));
    }
    if function.is_inline_definition && linkage.is_none_or(|linkage| !linkage.is_always_emitted) {
        return Err(DeclineReason::new("it is `inline`, so Rust cannot link to it").help("to call it, remove `inline`"));
    }
    Ok(())
}

/// Fails if a call may do something other than run the body on its arguments.
pub fn require_plain(unit: &Unit, function: &Function) -> Result<(), DeclineReason> {
    const HARMLESS: [&str; 2] = ["the attribute `optimize`", "the attribute `target_clones`"];
    let own = unit.linkage(function).into_iter().flat_map(|linkage| &linkage.abi_hazards);
    let mut oddities = own.chain(unit.attribute_pragma());
    let cause = match (unit.aligned_typedef(function.span), oddities.find(|it| !HARMLESS.contains(&it.as_str()))) {
        (Some(name), _) => format!("`{name}` promises an alignment that a slice need not have"),
        _ if unit.aligns_pointer(function.span) => "a pointer promises an alignment that a slice need not have".into(),
        (_, Some(oddity)) => format!("`{}` is declared with {oddity}, whose effect is not known", function.name),
        _ => return Ok(()),
    };
    Err(DeclineReason::new(cause).help("declare it plainly").at(function.span))
}

/// Of the parameters, and of the result.
pub fn kinds(unit: &Unit, function: &Function) -> Result<(Vec<Kind>, Option<Kind>), DeclineReason> {
    let declared = |ty: &Type, name: usize| match kind(unit, ty)? {
        Kind::Scalar(ty)
            if !ty.is_float() && unit.is_declared_as_size(name) && unit.model.bytes(ty) == unit.model.pointer =>
        {
            Ok(Kind::Size(ty))
        }
        kind => Ok(kind),
    };
    let parameters = function.parameters.iter().map(|&id| {
        let variable = &unit[id];
        let ty = if let Type::Pointer(target) = &variable.ty { innermost(target) } else { &variable.ty };
        declared(ty, variable.declared.start).map_err(|refusal: DeclineReason| {
            let verb = if matches!(variable.ty, Type::Pointer(_)) { "points to" } else { "is" };
            DeclineReason { cause: format!("`{}` {verb} {}", variable.name, refusal.cause), ..refusal }
                .at(variable.declared)
        })
    });
    let parameters = parameters.collect::<Result<_, _>>()?;
    let returns = (function.returns != Type::Void).then(|| declared(&function.returns, unit.name_token(function)));
    let returns = returns.transpose().map_err(|refusal| {
        DeclineReason::new(format!("it returns {}", refusal.cause))
            .help("return a number, such as an index, or nothing")
    })?;
    Ok((parameters, returns))
}

pub fn innermost(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { innermost(element) } else { ty }
}

fn kind(unit: &Unit, ty: &Type) -> Result<Kind, DeclineReason> {
    match ty {
        Type::Scalar(Scalar::LongDouble) => {
            Err(DeclineReason::new("a `long double`, which Rust lacks").help("use `double`"))
        }
        Type::Scalar(scalar) => Ok(Kind::Scalar(*scalar)),
        Type::Void => Err(DeclineReason::new("`void`, which has no size").help("give the elements their type")),
        Type::Pointer(_) | Type::Function(_) => {
            Err(DeclineReason::new("a pointer, and nothing says how much lies behind that")
                .help("pass each array as a flat parameter of its own, with its sizes and strides as integers"))
        }
        Type::Array(element, Some(length)) => Ok(Kind::Array(kind(unit, element)?.into(), *length)),
        Type::Array(_, None) => Err(DeclineReason::new("an array of no fixed length")),
        Type::Unsupported(what) => Err(DeclineReason::new(format!("something whose type is not supported ({what})"))),
        _ if ty.is_complex() => Err(DeclineReason::new("something whose type is not supported (complex)")),
        Type::Struct(id) => {
            let name = unit.plain_struct_name(*id).filter(|_| size_of(ty, unit).is_some_and(|bytes| bytes > 0));
            let name = name.ok_or_else(|| {
                DeclineReason::new("a struct whose layout is not known")
                    .help("use a named struct of numbers, with no packing, alignment, unions or bit-fields")
            })?;
            let members = unit[*id].fields.iter().map(|field| match kind(unit, &field.ty) {
                Ok(kind) => Ok((field.name.clone(), kind)),
                Err(refusal) => Err(DeclineReason {
                    cause: format!("a struct whose `{}` is {}", field.name, refusal.cause),
                    ..refusal
                }),
            });
            Ok(Kind::Record(Record { name: name.into(), members: members.collect::<Result<_, _>>()? }.into()))
        }
    }
}

//! Declarators: the pointers, arrays and parameter lists around a name.

use std::sync::Arc;

use lang_c::ast::{
    self as c, ArraySize, DeclaratorKind, DerivedDeclarator, Ellipsis, FunctionDeclarator, PointerQualifier,
    StorageClassSpecifier, TypeQualifier,
};
use lang_c::span::Node;

use super::scopes::{Entity, NameBinding, ScopedName};
use super::{Resolver, unsupported};
use crate::ast::{Expr, Span, Storage, VarId, Variable};
use crate::front::interface::ParameterDimensions;
use crate::front::limits;
use crate::front::stream::span;
use crate::front::syntax::Fragment;
pub use crate::types::FunctionType;
use crate::types::Type;

/// A type with the qualifiers and the signature that [`Type`] leaves out.
#[derive(Clone, Debug)]
pub struct QualifiedType {
    pub ty: Type,
    pub is_const: bool,
    pub is_restrict: bool,
    /// The signature, if this is a function type.
    pub signature: Option<Arc<FunctionType>>,
}

impl From<Type> for QualifiedType {
    fn from(ty: Type) -> Self {
        Self { ty, is_const: false, is_restrict: false, signature: None }
    }
}

impl QualifiedType {
    pub fn qualify<'q>(mut self, qualifiers: impl IntoIterator<Item = &'q TypeQualifier>) -> Self {
        for qualifier in qualifiers {
            match qualifier {
                TypeQualifier::Const => self.is_const = true,
                TypeQualifier::Restrict => self.is_restrict = true,
                TypeQualifier::Volatile => self.ty = unsupported("volatile"),
                TypeQualifier::Atomic => self.ty = unsupported("atomic"),
                TypeQualifier::Nonnull | TypeQualifier::NullUnspecified | TypeQualifier::Nullable => {}
            }
        }
        self
    }
}

/// The parameter list nearest to a declarator's name.
#[derive(Default)]
pub struct ParameterList<'a> {
    pub variables: Vec<VarId>,
    pub scope: Vec<(ScopedName<'a>, NameBinding)>,
    /// The tokens of an old-style list of names.
    pub old_style: Vec<usize>,
}

pub struct Declarator<'a> {
    /// The token of the name.
    pub name: Option<usize>,
    pub ty: QualifiedType,
    /// The array lengths that are not constant, outermost first.
    pub lengths: Vec<Expr>,
    pub parameters: ParameterList<'a>,
    /// The qualifiers in the first brackets of an array, which a parameter's pointer takes.
    array_qualifiers: Vec<TypeQualifier>,
    /// The `n` of `[static n]`.
    static_length: Option<Expr>,
}

/// A type, followed by each type that it points to or is an array of.
pub fn layers(ty: &Type) -> impl Iterator<Item = &Type> {
    std::iter::successors(Some(ty), |ty| match ty {
        Type::Pointer(inner) | Type::Array(inner, _) => Some(inner),
        _ => None,
    })
}

pub fn unknown_lengths(ty: &Type) -> usize {
    layers(ty).filter(|layer| matches!(layer, Type::Array(_, None))).count()
}

impl<'a> Resolver<'a> {
    pub(super) fn declarator(
        &mut self,
        fragment: &Fragment,
        base: QualifiedType,
        written: Option<&Node<c::Declarator>>,
    ) -> Declarator<'a> {
        let mut result = Declarator {
            name: None,
            ty: base,
            lengths: Vec::new(),
            parameters: ParameterList::default(),
            array_qualifiers: Vec::new(),
            static_length: None,
        };
        let mut level = written;
        while let Some(Node { node, .. }) = level {
            // Stars bind less tightly than the suffixes, of which the last is nearest to the base type.
            let (stars, suffixes): (Vec<_>, Vec<_>) =
                node.derived.iter().partition(|derived| matches!(derived.node, DerivedDeclarator::Pointer(_)));
            for derived in stars.into_iter().chain(suffixes.into_iter().rev()) {
                self.derive(fragment, &mut result, &derived.node);
            }
            level = match &node.kind.node {
                DeclaratorKind::Declarator(inner) => Some(inner),
                DeclaratorKind::Abstract => None,
                DeclaratorKind::Identifier(name) => {
                    result.name = Some(fragment.span(name.span).start);
                    None
                }
            };
        }
        result.lengths.reverse();
        result
    }

    fn derive(&mut self, fragment: &Fragment, declarator: &mut Declarator<'a>, derived: &DerivedDeclarator) {
        let too_deep = layers(&declarator.ty.ty).count() > limits::TYPE_DEPTH;
        let inner = if too_deep { unsupported("a type nested too deeply") } else { declarator.ty.ty.clone() };
        let target = declarator.ty.signature.clone().filter(|_| !too_deep).map_or(inner.clone(), Type::Function);
        let function = |returns, parameters, is_variadic| QualifiedType {
            signature: Some(Arc::new(FunctionType { returns, parameters, is_variadic })),
            ..unsupported("a function").into()
        };
        declarator.ty =
            match derived {
                DerivedDeclarator::Pointer(qualifiers) => QualifiedType::from(Type::Pointer(target.into())).qualify(
                    qualifiers.iter().filter_map(|qualifier| match &qualifier.node {
                        PointerQualifier::TypeQualifier(qualifier) => Some(&qualifier.node),
                        PointerQualifier::Extension(_) => None,
                    }),
                ),
                DerivedDeclarator::Array(array) => {
                    let mut length = None;
                    if let ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) = &array.node.size {
                        let size = self.value_or_opaque(fragment, size);
                        if matches!(array.node.size, ArraySize::StaticExpression(_)) {
                            declarator.static_length = Some(size.clone());
                        }
                        length = self.constant(&size).and_then(|length| u64::try_from(length).ok());
                        if length.is_none() {
                            declarator.lengths.push(size);
                        }
                    }
                    declarator.array_qualifiers =
                        array.node.qualifiers.iter().map(|qualifier| qualifier.node.clone()).collect();
                    QualifiedType { is_const: declarator.ty.is_const, ..Type::Array(inner.into(), length).into() }
                }
                DerivedDeclarator::Function(list) => {
                    declarator.parameters = self.parameter_list(fragment, &list.node);
                    let types = declarator.parameters.variables.iter().map(|&id| self.variable(id).ty.clone());
                    function(inner, Some(types.collect()), list.node.ellipsis == Ellipsis::Some)
                }
                DerivedDeclarator::KRFunction(names) => {
                    let old_style = names.iter().map(|name| fragment.span(name.span).start).collect();
                    declarator.parameters = ParameterList { old_style, ..ParameterList::default() };
                    function(inner, None, false)
                }
                DerivedDeclarator::Block(_) => unsupported("a block").into(),
            };
    }

    fn parameter_list(&mut self, fragment: &Fragment, list: &FunctionDeclarator) -> ParameterList<'a> {
        self.scopes.enter();
        let mut variables = Vec::new();
        for parameter in &list.parameters {
            let specifiers = self.specifiers(fragment, &parameter.node.specifiers);
            let declarator = self.declarator(fragment, specifiers.base, parameter.node.declarator.as_ref());
            if declarator.ty.ty != Type::Void {
                let is_register = specifiers.storage == Some(StorageClassSpecifier::Register);
                variables.push(self.parameter(fragment, fragment.span(parameter.span), declarator, is_register));
            }
        }
        ParameterList { variables, scope: self.scopes.leave(), old_style: Vec::new() }
    }

    /// Declares a parameter. `written` covers its specifiers and declarator.
    pub(super) fn parameter(
        &mut self,
        fragment: &Fragment,
        written: Span,
        declarator: Declarator<'a>,
        is_register: bool,
    ) -> VarId {
        let stream = self.stream;
        let mut ty = match &declarator.ty.ty {
            Type::Array(element, _) => {
                QualifiedType::from(Type::Pointer(element.clone())).qualify(&declarator.array_qualifiers)
            }
            _ => declarator.ty,
        };
        // The attributes before and after the parameter are outside `written`.
        let mut first = written.start;
        while stream.text(first.wrapping_sub(1)) == ")"
            && stream.text(stream.partner(first - 1).wrapping_sub(1)).starts_with("__attribute")
        {
            first = stream.partner(first - 1) - 1;
        }
        let first = if matches!(stream.text(first.wrapping_sub(1)), "," | "(") { first } else { 0 };
        let last = if matches!(stream.text(written.end), "," | ")") { written.end } else { usize::MAX };
        if let Some(attribute) = fragment.stripped.iter().find(|attribute| span(first, last).contains(attribute.token))
        {
            ty.ty = unsupported(&format!("marked with {}", attribute.what));
        }
        let id = self.new_variable(declarator.name, ty, Storage::Parameter);
        self.variable_mut(id).is_register = is_register;
        let dimensions = ParameterDimensions { lengths: declarator.lengths, static_length: declarator.static_length };
        self.out.side_tables.dimensions.insert(id, dimensions);
        if let Some(name) = declarator.name {
            self.bind(name, Entity::Variable(id));
        }
        id
    }

    pub(super) fn new_variable(&mut self, name: Option<usize>, ty: QualifiedType, storage: Storage) -> VarId {
        self.out.variables.push(Variable {
            name: name.map_or("", |name| self.stream.text(name)).to_owned(),
            ty: ty.ty,
            storage,
            is_const: ty.is_const,
            is_restrict: ty.is_restrict,
            is_register: false,
            address_taken: false,
            declared: name.map_or_else(Span::default, |name| span(name, name + 1)),
        });
        VarId(self.out.variables.len() - 1)
    }
}

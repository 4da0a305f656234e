//! Declaration specifiers: base types, storage classes, structs and enumerations.

use lang_c::ast::{
    DeclarationSpecifier, EnumType, FunctionSpecifier, SpecifierQualifier, StorageClassSpecifier, StructKind,
    StructType, TypeName, TypeOf, TypeQualifier, TypeSpecifier,
};
use lang_c::span::Node;

use super::complex::complex_type;
use super::declarators::{Declarator, QualifiedType};
use super::scopes::{Entity, ScopedName};
use super::{FactKind, Resolver, TypeLayout, unsupported};
use crate::front::stream::span;
use crate::front::syntax::{Fragment, token_of};
use crate::types::{Field, Scalar, Struct, StructId, Type};

pub struct Specifiers {
    pub base: QualifiedType,
    pub storage: Option<StorageClassSpecifier>,
    pub is_thread_local: bool,
    pub is_inline: bool,
}

impl<'a> Resolver<'a> {
    pub(super) fn bind_builtin_bool(&mut self) {
        self.scopes.bind(ScopedName::Ordinary("bool"), Entity::Typedef(Type::Scalar(Scalar::Bool).into()), 0);
    }

    pub(super) fn specifiers(&mut self, fragment: &Fragment, list: &[Node<DeclarationSpecifier>]) -> Specifiers {
        let (mut types, mut qualifiers) = (Vec::new(), Vec::new());
        let (mut storage, mut is_thread_local, mut is_inline) = (None, false, false);
        for specifier in list {
            match &specifier.node {
                DeclarationSpecifier::TypeSpecifier(ty) => types.push(ty),
                DeclarationSpecifier::TypeQualifier(qualifier) => qualifiers.push(&qualifier.node),
                DeclarationSpecifier::StorageClass(class) => match &class.node {
                    StorageClassSpecifier::ThreadLocal => is_thread_local = true,
                    class => storage = Some(class.clone()),
                },
                DeclarationSpecifier::Function(function) => is_inline |= function.node == FunctionSpecifier::Inline,
                DeclarationSpecifier::Alignment(_) | DeclarationSpecifier::Extension(_) => {}
            }
        }
        let base = self.base_type(fragment, &types).qualify(qualifiers);
        Specifiers { base, storage, is_thread_local, is_inline }
    }

    pub(super) fn specifiers_without_storage(
        &mut self,
        fragment: &Fragment,
        list: &[Node<SpecifierQualifier>],
    ) -> QualifiedType {
        let (mut types, mut qualifiers) = (Vec::new(), Vec::<&TypeQualifier>::new());
        for specifier in list {
            match &specifier.node {
                SpecifierQualifier::TypeSpecifier(ty) => types.push(ty),
                SpecifierQualifier::TypeQualifier(qualifier) => qualifiers.push(&qualifier.node),
                SpecifierQualifier::Extension(_) => {}
            }
        }
        self.base_type(fragment, &types).qualify(qualifiers)
    }

    pub(super) fn type_name(&mut self, fragment: &Fragment, name: &TypeName) -> Declarator<'a> {
        let base = self.specifiers_without_storage(fragment, &name.specifiers);
        self.declarator(fragment, base, name.declarator.as_ref())
    }

    fn base_type(&mut self, fragment: &Fragment, types: &[&Node<TypeSpecifier>]) -> QualifiedType {
        let [only] = types else { return arithmetic_type(types).into() };
        match &only.node {
            TypeSpecifier::TypedefName(name) => {
                let tokens = fragment.span(name.span);
                let Some(Entity::Typedef(ty)) = self.entity(tokens.start).cloned() else {
                    return unsupported("an unknown type").into();
                };
                self.note_fact(tokens, FactKind::Type(ty.ty.clone()));
                ty
            }
            TypeSpecifier::Struct(definition) => self.struct_type(fragment, &definition.node).into(),
            TypeSpecifier::Enum(definition) => self.enum_type(fragment, &definition.node).into(),
            TypeSpecifier::TypeOf(operand) => {
                let ty = match &operand.node {
                    TypeOf::Type(name) => self.type_name(fragment, &name.node).ty,
                    TypeOf::Expression(value) => self.type_of(fragment, value),
                };
                self.note_fact(fragment.span(only.span), FactKind::Type(ty.ty.clone()));
                ty
            }
            TypeSpecifier::Atomic(_) => unsupported("atomic").into(),
            _ => arithmetic_type(types).into(),
        }
    }

    fn struct_type(&mut self, fragment: &Fragment, definition: &StructType) -> Type {
        let stream = self.stream;
        let tag = definition.identifier.as_ref().map(|tag| fragment.span(tag.span).start);
        let is_union = definition.kind.node == StructKind::Union;
        let declares_anew = definition.declarations.is_some() || tag.is_some_and(|tag| stream.text(tag + 1) == ";");
        let known = tag.and_then(|tag| self.scopes.find(ScopedName::Tag(stream.text(tag)), tag));
        let ty =
            match known.filter(|known| !declares_anew || known.depth == self.scopes.depth()).map(|known| &known.entity)
            {
                Some(Entity::Tag(ty)) => ty.clone(),

                _ => {
                    self.out.structs.push(Struct::default());
                    Type::Struct(StructId(self.out.structs.len() - 1))
                }
            };
        if let Some(tag) = tag {
            if declares_anew || known.is_none() {
                self.bind_as(ScopedName::Tag(stream.text(tag)), tag, Entity::Tag(ty.clone()));
            }
            if let (Type::Struct(id), 0, false) = (&ty, self.scopes.depth(), is_union) {
                self.out.side_tables.struct_names.insert(id.0, format!("struct {}", stream.text(tag)));
            }
            self.note_fact(span(fragment.span(definition.kind.span).start, tag + 1), FactKind::Type(ty.clone()));
        }
        if let (Type::Struct(id), true) = (&ty, declares_anew && (fragment.is_aligned || !fragment.stripped.is_empty()))
        {
            self.attributed_structs.insert(id.0);
        }
        if let Some(members) = &definition.declarations {
            let keyword = fragment.span(definition.kind.span).start;
            let mut defined = self.members(fragment, members, is_union.then_some(keyword));
            defined.defined_at = keyword;
            defined.alignment = self.stated_alignment(fragment, keyword, members);
            if let Type::Struct(id) = ty {
                let layout = self.natural_layout(&defined.fields).filter(|_| !self.attributed_structs.contains(&id.0));
                self.out.side_tables.layouts.extend(layout.map(|layout| (id.0, layout)));
                self.out.structs[id.0] = defined;
            }
        }
        ty
    }

    pub(super) fn natural_layout(&self, fields: &[Field]) -> Option<TypeLayout> {
        let mut whole = TypeLayout { bytes: 0, alignment: 1 };
        for field in fields {
            let TypeLayout { bytes, alignment } = self.layout(&field.ty)?;
            whole.bytes = whole.bytes.checked_next_multiple_of(alignment)?.checked_add(bytes)?;
            whole.alignment = whole.alignment.max(alignment);
        }
        whole.bytes = whole.bytes.checked_next_multiple_of(whole.alignment)?;
        // On 32-bit targets, the alignment of wider members depends on the ABI.
        (self.model.pointer == 8 || whole.alignment <= 4).then_some(whole)
    }

    pub(super) fn layout(&self, ty: &Type) -> Option<TypeLayout> {
        let aligned = |bytes: u32| Some(TypeLayout { bytes: bytes.into(), alignment: bytes.into() });
        match ty {
            Type::Scalar(scalar) => aligned(self.model.bytes(*scalar)),
            Type::Pointer(_) => aligned(self.model.pointer),
            Type::Array(element, length) => {
                let element = self.layout(element)?;
                Some(TypeLayout { bytes: element.bytes.checked_mul((*length)?)?, ..element })
            }
            Type::Struct(id) => self.out.side_tables.layouts.get(&id.0).copied(),
            Type::Void | Type::Function(_) | Type::Unsupported(_) => None,
        }
    }

    fn enum_type(&mut self, fragment: &Fragment, definition: &EnumType) -> Type {
        let stream = self.stream;
        let tag = definition.identifier.as_ref().map(|tag| fragment.span(tag.span).start);
        if let (Some(tag), true) = (tag, definition.enumerators.is_empty()) {
            let known = self.scopes.find(ScopedName::Tag(stream.text(tag)), tag).map(|known| known.entity.clone());
            let Some(Entity::Tag(ty)) = known else { return unsupported("an unknown enumeration") };
            self.note_fact(span(tag - 1, tag + 1), FactKind::Type(ty.clone()));
            return ty;
        }
        let (least, greatest) = self.model.range(Scalar::Int);
        let (mut next, mut all_known, mut lowest, mut highest) = (Some(0), true, 0, 0);
        for enumerator in &definition.enumerators {
            if let Some(value) = &enumerator.node.expression {
                next = self.value(fragment, value).ok().and_then(|value| self.constant(&value));
            }
            let value = next.filter(|value| (least..=greatest).contains(value));
            let name = &enumerator.node.identifier;
            self.bind_as(
                ScopedName::Ordinary(stream.text(token_of(name))),
                fragment.span(name.span).start,
                Entity::Enumerator(value),
            );
            all_known &= value.is_some();
            (lowest, highest) = value.map_or((lowest, highest), |value| (lowest.min(value), highest.max(value)));
            next = value.map(|value| value + 1);
        }
        let ty = match fragment.stripped.first() {
            None if all_known => Type::Scalar(self.enumeration_type(lowest, highest)),
            _ => unsupported("an enumeration of unknown size"),
        };
        if let Some(tag) = tag {
            self.bind_as(ScopedName::Tag(stream.text(tag)), tag, Entity::Tag(ty.clone()));
        }
        ty
    }

    fn enumeration_type(&self, lowest: i128, highest: i128) -> Scalar {
        let signed = |ty: Scalar| if lowest < 0 { ty } else { ty.unsigned() };
        let holds_all = |&ty: &Scalar| self.model.range(ty).0 <= lowest && highest <= self.model.range(ty).1;
        let short = [Scalar::SChar, Scalar::Short].map(signed).into_iter().find(holds_all);
        short.filter(|_| self.options.is_on("short-enums")).unwrap_or(signed(Scalar::Int))
    }
}

fn arithmetic_type(types: &[&Node<TypeSpecifier>]) -> Type {
    use TypeSpecifier as Word;
    let count = |word: Word| types.iter().filter(|ty| ty.node == word).count();
    let has = |word| count(word) > 0;
    let is_plain = |ty: &&Node<Word>| {
        !matches!(
            ty.node,
            Word::Atomic(_)
                | Word::Struct(_)
                | Word::Enum(_)
                | Word::TypedefName(_)
                | Word::TypeOf(_)
                | Word::TS18661Float(_)
        )
    };
    let integer = |signed, unsigned| if has(Word::Unsigned) { unsigned } else { signed };
    let scalar = match count(Word::Long) {
        _ if has(Word::Complex) && types.len() == 1 => Scalar::Double,
        _ if types.is_empty() || !types.iter().all(is_plain) => return unsupported("a compiler's own type"),
        _ if has(Word::Void) => return Type::Void,
        _ if has(Word::Bool) => Scalar::Bool,
        _ if has(Word::Float) => Scalar::Float,
        0 if has(Word::Double) => Scalar::Double,
        _ if has(Word::Double) => Scalar::LongDouble,
        _ if has(Word::Char) => integer(if has(Word::Signed) { Scalar::SChar } else { Scalar::Char }, Scalar::UChar),
        _ if has(Word::Short) => integer(Scalar::Short, Scalar::UShort),
        0 => integer(Scalar::Int, Scalar::UInt),
        1 => integer(Scalar::Long, Scalar::ULong),
        _ => integer(Scalar::LongLong, Scalar::ULongLong),
    };
    if has(Word::Complex) { complex_type(scalar) } else { Type::Scalar(scalar) }
}

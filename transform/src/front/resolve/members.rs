//! The members of a struct or a union.

use lang_c::ast::{SpecifierQualifier, StructDeclaration, StructField, TypeSpecifier};
use lang_c::span::Node;

use super::declarators::Declarator;
use super::{Resolver, unsupported};
use crate::front::stream::span;
use crate::front::syntax::Fragment;
use crate::types::{Field, FieldStorage, IrregularField, Scalar, StatedAlignment, Struct, Type};

impl Resolver<'_> {
    /// `union` is a number for the union, if the members are those of one.
    pub(super) fn members(
        &mut self,
        fragment: &Fragment,
        members: &[Node<StructDeclaration>],
        union: Option<usize>,
    ) -> Struct {
        let (storage, obstacle) = self.storage_of_members(fragment);
        let obstacle = obstacle.or(union.map(|_| "a member of a union".into()));
        let (mut defined, mut alternatives) = (Struct::default(), Vec::new());
        for member in members {
            let StructDeclaration::Field(Node { node: field, .. }) = &member.node else { continue };
            let base = self.specifiers_without_storage(fragment, &field.specifiers);
            if field.declarators.is_empty() {
                defined.fields.push(Field { name: String::new(), ty: unsupported("an anonymous member") });
                alternatives.push(self.anonymous_members(field, &base.ty));
            }
            for Node { node: member, .. } in &field.declarators {
                let Declarator { name, ty, .. } = self.declarator(fragment, base.clone(), member.declarator.as_ref());
                let mut field = Field { name: name.map_or("", |name| self.stream.text(name)).to_owned(), ty: ty.ty };
                let (usable, obstacle) = match &member.bit_width {
                    Some(width) => {
                        let width = self.value(fragment, width).ok().and_then(|width| self.constant(&width));
                        (self.bit_field(&field, width), Some("a bit-field"))
                    }
                    None => (obstacle.as_ref().map(|_| aligned(field.clone())), obstacle.as_deref()),
                };
                field.ty = obstacle.map_or(field.ty, unsupported);
                defined.fields.push(field);
                alternatives.push(Vec::from_iter(usable));
            }
        }
        if let Some(union) = union {
            self.overlay(union, &mut alternatives);
        }
        let placed = |mut member: IrregularField| {
            match (storage.clone()?, &member.storage) {
                (FieldStorage::Packed, FieldStorage::SameBitsAs(_)) => return None,
                (FieldStorage::Packed, FieldStorage::Aligned) => member.storage = FieldStorage::Packed,
                _ => {}
            }
            Some(member)
        };
        Struct { irregular: alternatives.into_iter().flatten().filter_map(placed).collect(), ..defined }
    }

    /// `keyword` is the token of `struct`.
    pub(super) fn stated_alignment(
        &self,
        fragment: &Fragment,
        keyword: usize,
        members: &[Node<StructDeclaration>],
    ) -> StatedAlignment {
        let (Some(first), Some(last)) = (members.first(), members.last()) else { return StatedAlignment::Nothing };
        let is_alone = matches!(&first.node, StructDeclaration::Field(field) if field.node.declarators.len() < 2);
        let (first, closing) = (fragment.span(first.span), fragment.span(last.span).end);
        let overaligned = &self.out.side_tables.overaligned_typedefs;
        if self.stream.words(span(first.start, closing)).any(|name| overaligned.contains(name)) {
            return StatedAlignment::Unknown;
        }
        let mut greatest = None;
        for request in &fragment.alignments {
            let Some(after) = request.after.filter(|after| (keyword..=closing).contains(after)) else { continue };
            // The first member is at the start already, so its alignment is that of the whole.
            let is_of_whole = after == keyword || after == closing || is_alone && after + 1 < first.end;
            match request.bytes.filter(|_| is_of_whole) {
                Some(bytes) => greatest = greatest.max(Some(bytes)),
                None => return StatedAlignment::Unknown,
            }
        }
        greatest.map_or(StatedAlignment::Nothing, StatedAlignment::OfWhole)
    }

    /// How the members are stored, if that is known, and what keeps them from their natural places.
    fn storage_of_members(&self, fragment: &Fragment) -> (Option<FieldStorage>, Option<String>) {
        let attributes = || fragment.stripped.iter();
        let is_packed = self.is_packed() || attributes().any(|it| it.name == "packed");
        let is_known = !self.has_unknown_layouts && attributes().all(|it| matches!(&*it.name, "aligned" | "packed"));
        let of_attribute = attributes().next().map(|it| format!("a member of a struct with {}", it.what));
        (
            is_known.then_some(if is_packed { FieldStorage::Packed } else { FieldStorage::Aligned }),
            of_attribute.or(is_packed.then(|| "a member of a packed struct".into())),
        )
    }

    /// The members that an anonymous struct or union gives to the one around it.
    fn anonymous_members(&self, field: &StructField, ty: &Type) -> Vec<IrregularField> {
        let has_no_tag = |specifier: &Node<SpecifierQualifier>| match &specifier.node {
            SpecifierQualifier::TypeSpecifier(Node { node: TypeSpecifier::Struct(it), .. }) => {
                it.node.identifier.is_none()
            }
            _ => false,
        };
        let (Type::Struct(id), true) = (ty, field.specifiers.iter().any(has_no_tag)) else { return Vec::new() };
        let Struct { fields, irregular, .. } = &self.out.structs[id.0];
        let plain = fields.iter().filter(|field| !matches!(field.ty, Type::Unsupported(_)));
        plain.cloned().map(aligned).chain(irregular.iter().cloned()).collect()
    }

    fn bit_field(&self, field: &Field, width: Option<i128>) -> Option<IrregularField> {
        let declared = field.ty.scalar().filter(|&ty| ty <= Scalar::UInt)?;
        let fits_int = declared < Scalar::UInt || width? < i128::from(8 * self.model.int);
        let field = Field { ty: Type::Scalar(if fits_int { Scalar::Int } else { declared }), ..field.clone() };
        Some(IrregularField { storage: FieldStorage::BitField, ..aligned(field) })
    }

    /// Notes each member's alternative. Numbers of one size count as one alternative, under the first one's name.
    fn overlay(&self, union: usize, alternatives: &mut [Vec<IrregularField>]) {
        let mut numbers: Vec<(u32, usize, String)> = Vec::new();
        for (mut at, members) in alternatives.iter_mut().enumerate() {
            if let [IrregularField { field, storage: storage @ FieldStorage::Aligned, .. }] = &mut members[..]
                && let Some(ty) = field.ty.scalar().filter(|ty| !matches!(ty, Scalar::Bool | Scalar::LongDouble))
            {
                match numbers.iter().find(|(bytes, ..)| *bytes == self.model.bytes(ty)) {
                    Some((_, first, name)) => (at, *storage) = (*first, FieldStorage::SameBitsAs(name.clone())),
                    None => numbers.push((self.model.bytes(ty), at, field.name.clone())),
                }
            }
            members.iter_mut().for_each(|member| member.unions.push((union, at)));
        }
    }
}

fn aligned(field: Field) -> IrregularField {
    IrregularField { field, storage: FieldStorage::Aligned, unions: Vec::new() }
}

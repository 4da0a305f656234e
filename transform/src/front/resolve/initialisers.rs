//! Initialisers, written out as assignments.

use super::Resolver;
use super::declarators::Declarator;
use super::operators::{assign, binary, decay, dereference, integer, of_type};
use crate::ast::{BinaryOp, Expr, ExprKind, Span, VarId};
use crate::front::lexer::TokenKind;
use crate::front::limits;
use crate::front::stream::span;
use crate::front::syntax::UnsupportedReason;
use crate::types::{Field, FieldStorage, IrregularField, Struct, StructId, Type};

const IRREGULAR: &str = "an initialiser with omitted braces or nested designators";

struct InitialiserState {
    assignments: Vec<Expr>,
    parts: usize,
    whole: Span,
}

fn member(whole: &Expr, field: &Field) -> Expr {
    Expr { kind: ExprKind::Member(Box::new(whole.clone()), field.name.clone()), ty: field.ty.clone(), span: whole.span }
}

fn is_aggregate(ty: &Type) -> bool {
    matches!(ty, Type::Array(..) | Type::Struct(_)) && !ty.is_complex()
}

impl<'a> Resolver<'a> {
    pub(super) fn initialise(&mut self, id: VarId, initialiser: Span) -> Vec<Expr> {
        let variable = self.variable(id);
        let place = Expr { kind: ExprKind::Var(id), ty: variable.ty.clone(), span: variable.declared };
        let mut state =
            InitialiserState { assignments: Vec::new(), parts: 0, whole: span(place.span.start, initialiser.end) };
        match self.fill(place, Some(initialiser), &mut state) {
            Ok(()) => state.assignments,
            Err(cause) => vec![self.opaque(cause, state.whole)],
        }
    }

    /// Gives `a[]` its length, where the initialiser plainly has one item for each element.
    pub(super) fn complete_array(&self, declarator: &mut Declarator<'a>, initialiser: Option<Span>) {
        let (Type::Array(element, length @ None), true) = (&mut declarator.ty.ty, declarator.lengths.is_empty()) else {
            return;
        };
        let Some(items) = initialiser.and_then(|initialiser| self.braced_items(initialiser)) else { return };
        let is_element = |item: &Span| match (&**element, self.stream.text(item.start)) {
            (_, "[") => false,
            (_, "{") | (Type::Pointer(_), _) => true,
            (ty, _) if ty.real().is_some() => !item.range().any(|token| self.stream.kind(token) == TokenKind::String),
            _ => false,
        };
        if items.iter().all(is_element) {
            *length = u64::try_from(items.len()).ok();
        }
    }

    fn braced_items(&self, tokens: Span) -> Option<Vec<Span>> {
        let stream = self.stream;
        let is_braced = stream.text(tokens.start) == "{" && stream.after(tokens.start) == tokens.end;
        is_braced.then(|| {
            stream.split(stream.inside(tokens.start), ",").into_iter().filter(|item| !item.is_empty()).collect()
        })
    }

    /// Appends the assignments that initialise `place`. With no initialiser, they store zeros.
    fn fill(
        &mut self,
        place: Expr,
        initialiser: Option<Span>,
        state: &mut InitialiserState,
    ) -> Result<(), UnsupportedReason> {
        let too_large = || format!("an initialiser of more than {} values", limits::INITIALISER_PARTS);
        state.parts += 1;
        if state.parts > limits::INITIALISER_PARTS {
            return Err(too_large());
        }
        self.spend(limits::TOKEN_WORK + state.parts / 16)?;
        // A `0` with its braces omitted zeroes the whole part only if nothing follows it, which `slots` ensures.
        let initialiser = initialiser.filter(|&tokens| !(is_aggregate(&place.ty) && self.is_zero(tokens)));
        let items = initialiser.map_or(Some(Vec::new()), |tokens| self.braced_items(tokens));
        let whole = state.whole;
        let value = match (&place.ty, items, initialiser) {
            (Type::Unsupported(what), ..) => return Err(of_type(what)),
            (Type::Array(_, Some(length)), Some(items), _) => {
                let length = usize::try_from(*length).ok().filter(|&length| length <= limits::INITIALISER_PARTS);
                let pointer = decay(place.clone());
                let element = |index: usize| {
                    dereference(
                        binary(&self.model, BinaryOp::Add, pointer.clone(), integer(index as i128, whole), whole)?,
                        whole,
                    )
                };
                let elements = (0..length.ok_or_else(too_large)?).map(element).collect::<Result<_, _>>()?;
                return self.fill_parts(elements, &items, state);
            }
            (Type::Struct(id), Some(items), _) if self.is_union_of_numbers(*id) => {
                let members = self.out.structs[id.0].irregular.iter().map(|it| member(&place, &it.field));
                let members: Vec<_> = members.collect();
                let slots = self.slots(&members, &items).filter(|_| items.len() <= 1).ok_or(IRREGULAR)?;
                let chosen = slots.iter().position(Option::is_some).unwrap_or(0);
                return self.fill(members[chosen].clone(), slots[chosen], state);
            }
            (Type::Struct(id), Some(items), _) if !place.ty.is_complex() => {
                let fields = &self.out.structs[id.0].fields;
                if fields.is_empty() || state.parts + fields.len() > limits::INITIALISER_PARTS {
                    return Err("an initialiser of a large or unknown struct".into());
                }
                let members = fields.iter().map(|field| member(&place, field));
                return self.fill_parts(members.collect(), &items, state);
            }
            (Type::Array(..), ..) => return Err("an array initialised by a string, or with omitted braces".into()),
            (_, None, Some(tokens)) => self.parsed_value(tokens)?,
            (_, items, _) => match items.as_deref() {
                Some(&[only]) => self.parsed_value(only)?,
                Some([]) => integer(0, whole),
                _ => return Err(IRREGULAR.into()),
            },
        };
        state.assignments.push(assign(place, value, whole)?);
        Ok(())
    }

    /// Whether the type is a union whose members are all numbers of one size.
    fn is_union_of_numbers(&self, id: StructId) -> bool {
        let Struct { fields, irregular, .. } = &self.out.structs[id.0];
        let is_pun = |member: &IrregularField| matches!(member.storage, FieldStorage::SameBitsAs(_));
        irregular.len() > 1 && fields.len() == irregular.len() && irregular[1..].iter().all(is_pun)
    }

    fn is_zero(&self, tokens: Span) -> bool {
        tokens.range().len() == 1 && matches!(self.stream.text(tokens.start), "0" | "0.0" | "0." | "0.0f" | "0.f")
    }

    fn fill_parts(
        &mut self,
        parts: Vec<Expr>,
        items: &[Span],
        state: &mut InitialiserState,
    ) -> Result<(), UnsupportedReason> {
        let slots = self.slots(&parts, items).ok_or(IRREGULAR)?;
        parts.into_iter().zip(slots).try_for_each(|(part, slot)| self.fill(part, slot, state))
    }

    /// The item that initialises each part.
    fn slots(&mut self, parts: &[Expr], items: &[Span]) -> Option<Vec<Option<Span>>> {
        let stream = self.stream;
        let mut slots = vec![None; parts.len()];
        let mut next = 0;
        for (position, &item) in items.iter().enumerate() {
            let mut equals = None;
            if stream.text(item.start) == "." {
                let name = stream.text(item.start + 1);
                next =
                    parts.iter().position(|part| matches!(&part.kind, ExprKind::Member(_, field) if field == name))?;
                equals = Some(item.start + 2);
            } else if stream.text(item.start) == "[" {
                let index = self.parsed_value(stream.inside(item.start)).ok()?;
                next = usize::try_from(self.constant(&index)?).ok()?;
                equals = Some(stream.after(item.start));
            }
            let value = equals.map_or(item, |equals| span(equals + 1, item.end));
            let omits_braces = is_aggregate(&parts.get(next)?.ty) && self.is_zero(value);
            if equals.is_some_and(|equals| stream.text(equals) != "=") || (omits_braces && position + 1 < items.len()) {
                return None;
            }
            if slots.get_mut(next)?.replace(value).is_some() {
                return None;
            }
            next += 1;
        }
        Some(slots)
    }
}

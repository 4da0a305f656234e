//! Declarations of objects, types and functions, at any scope.

use lang_c::ast::StorageClassSpecifier as Class;

use super::declarators::{Declarator, unknown_lengths};
use super::operators::{convert, of_type};
use super::scopes::Entity;
use super::specifiers::Specifiers;
use super::{Resolver, unsupported};
use crate::ast::{Declared, Expr, ExprKind, Span, StmtKind, Storage, UnaryOp, VarId, Variable};
use crate::front::extent::{after_attribute, is_name, tag_body};
use crate::front::keywords::{Keyword, keyword};
use crate::front::limits;
use crate::front::stream::{FileClass, span};
use crate::front::syntax::{AlignmentRequest, Fragment, UnsupportedReason};
use crate::types::{Scalar, StatedAlignment, Type};

impl<'a> Resolver<'a> {
    pub(super) fn is_assertion_or_asm(&self, token: usize) -> bool {
        let token = token + usize::from(self.stream.text(token) == "__extension__");
        matches!(keyword(self.stream.text(token)), Some(Keyword::Asm | Keyword::Other("_Static_assert")))
    }

    pub(super) fn starts_declaration(&self, token: usize) -> bool {
        let stream = self.stream;
        let token = (token..).find(|&token| stream.text(token) != "__extension__").unwrap_or(token);
        match keyword(stream.text(token)) {
            Some(Keyword::Asm | Keyword::Other(_)) => false,
            Some(_) => true,
            None if is_name(stream, token) => match self.entity(token) {
                Some(entity) => matches!(entity, Entity::Typedef(_)) || is_name(stream, token + 1),
                // An undeclared name that is not called can only be one of the compiler's own types.
                None => stream.text(token + 1) != "(",
            },
            None => after_attribute(stream, token).is_some(),
        }
    }

    /// Resolves a declaration. `tokens` excludes the final `;`.
    pub(super) fn declaration(&mut self, tokens: Span) -> StmtKind {
        // Initialisers are parsed separately, so that an unsupported one does not cost the declaration its type.
        let mut parts = Vec::new();
        let mut initialisers = Vec::new();
        for item in self.stream.split(tokens, ",") {
            let equals = self.stream.find_outermost(item, "=");
            parts.push(span(item.start - usize::from(item.start > tokens.start), equals.unwrap_or(item.end)));
            initialisers.push(equals.map(|equals| span(equals + 1, item.end)));
        }
        self.parsed_declaration(tokens, &parts, &initialisers).unwrap_or_else(|cause| {
            let statement = self.opaque_statement(cause, tokens, Vec::new());
            self.shadow(&parts);
            statement
        })
    }

    fn parsed_declaration(
        &mut self,
        tokens: Span,
        parts: &[Span],
        initialisers: &[Option<Span>],
    ) -> Result<StmtKind, UnsupportedReason> {
        let mut fragment = self.fragment(parts)?;
        let declaration = fragment.declaration("")?;
        let specifiers = self.specifiers(&fragment, &declaration.specifiers);
        let mut declared = Vec::new();
        // A union with no tag declares no name that later code could use.
        let is_nameless = |token: usize| self.stream.text(token) == "union" && self.stream.text(token + 1) == "{";
        let mut heads = parts.iter().flat_map(|part| part.range());
        let mut declares_more = heads.any(|token| tag_body(self.stream, token).is_some() && !is_nameless(token));
        for (written, &initialiser) in declaration.declarators.iter().zip(initialisers) {
            let mut declarator = self.declarator(&fragment, specifiers.base.clone(), Some(&written.node.declarator));
            let Some(name) = declarator.name else { continue };
            if let Some(attribute) = fragment.stripped.first() {
                declarator.ty.ty = unsupported(&format!("marked with {}", attribute.what));
            } else if specifiers.is_thread_local {
                declarator.ty.ty = unsupported("thread-local");
            }
            if specifiers.storage == Some(Class::Typedef) {
                self.typedef(&fragment, name, declarator);
            } else if let Some(signature) = declarator.ty.signature {
                self.declare_function(name, signature, &fragment, &specifiers);
            } else if self.scopes.depth() == 0 || specifiers.storage == Some(Class::Extern) {
                self.linked_object(name, declarator, &specifiers, initialiser);
            } else {
                declared.push(self.local_object(name, declarator, &specifiers, initialiser));
                continue;
            }
            declares_more = true;
        }
        if self.scopes.depth() > 0 && (declares_more || declared.is_empty()) {
            return Ok(self.opaque_statement("a declaration of a type or an external name".into(), tokens, Vec::new()));
        }
        Ok(StmtKind::Declare(declared))
    }

    fn typedef(&mut self, fragment: &Fragment, name: usize, declarator: Declarator<'a>) {
        if let (Type::Struct(id), 0) = (&declarator.ty.ty, self.scopes.depth()) {
            self.out.side_tables.struct_names.entry(id.0).or_insert_with(|| self.stream.text(name).to_owned());
        }
        if fragment.is_aligned {
            self.out.side_tables.aligned_typedefs.insert(self.stream.text(name).to_owned());
            let natural = self.layout(&declarator.ty.ty).map_or(1, |layout| layout.alignment);
            let known = match declarator.ty.ty {
                Type::Struct(id) if let StatedAlignment::OfWhole(bytes) = self.out.structs[id.0].alignment => bytes,
                _ => natural,
            };
            let is_known = |request: &AlignmentRequest| request.bytes.is_some_and(|bytes| bytes <= known);
            if fragment.alignments.is_empty() || !fragment.alignments.iter().all(is_known) {
                self.out.side_tables.overaligned_typedefs.insert(self.stream.text(name).to_owned());
            }
        }
        self.bind(name, Entity::Typedef(declarator.ty));
    }

    /// Declares an object with linkage. All its declarations give one variable, so that two never name one object.
    fn linked_object(
        &mut self,
        name: usize,
        mut declarator: Declarator<'a>,
        specifiers: &Specifiers,
        initialiser: Option<Span>,
    ) {
        self.complete_array(&mut declarator, initialiser);
        let text = self.stream.text(name);
        let id = if let Some(&id) = self.linked.get(text) {
            // A function between the two declarations sees the earlier, incomplete type.
            let completes = self.scopes.depth() == 0 && self.latest_function <= self.variable(id).declared.start;
            let variable = self.variable_mut(id);
            match (&variable.ty, &declarator.ty.ty) {
                (_, Type::Unsupported(_)) => variable.ty = declarator.ty.ty,
                (Type::Array(_, None), _) if completes => variable.ty = declarator.ty.ty,
                _ => {}
            }
            self.out.side_tables.last_dimensions.remove(&id);
            id
        } else {
            let storage = if self.scopes.depth() == 0 { Storage::FileScope } else { Storage::StaticLocal };
            let id = self.new_variable(Some(name), declarator.ty, storage);
            self.linked.insert(text, id);
            self.out.side_tables.external.extend((specifiers.storage != Some(Class::Static)).then_some(id));
            if specifiers.storage == Some(Class::Static) && initialiser.is_none() {
                self.note_last_dimension(id, name);
            }
            id
        };
        self.bind(name, Entity::Variable(id));
        if let Some(initialiser) = initialiser {
            self.static_initialiser(id, initialiser, specifiers);
            if self.stream.file_class(name) != FileClass::SystemHeader {
                self.note_constant_table(id, initialiser);
            }
        }
    }

    fn static_initialiser(&mut self, id: VarId, initialiser: Span, specifiers: &Specifiers) {
        self.mentions(initialiser);
        let Variable { is_const, ty, .. } = self.variable(id).clone();
        if ty.scalar().is_some() && (is_const || specifiers.storage == Some(Class::Static)) {
            // The tree does not rely on the initial value, so a rebuild is free to change it.
            let facts = self.out.side_tables.facts.len();
            let value = self.parsed_value(initialiser).and_then(|value| convert(value, &ty));
            self.out.side_tables.facts.truncate(facts);
            let Ok(value) = value else { return };
            if let Some(constant) = self.constant(&value).filter(|_| is_const) {
                self.out.side_tables.constants.insert(id, constant);
            }
            self.out.side_tables.initialisers.insert(id, value);
        }
    }

    fn local_object(
        &mut self,
        name: usize,
        mut declarator: Declarator<'a>,
        specifiers: &Specifiers,
        initialiser: Option<Span>,
    ) -> Declared {
        self.complete_array(&mut declarator, initialiser);
        let is_static = specifiers.storage == Some(Class::Static);
        let mut lengths = declarator.lengths;
        if lengths.len() != unknown_lengths(&declarator.ty.ty) {
            lengths.push(self.opaque("an array length that is written elsewhere".into(), span(name, name + 1)));
        }
        let variable = self.new_variable(
            Some(name),
            declarator.ty,
            if is_static { Storage::StaticLocal } else { Storage::Automatic },
        );
        self.variable_mut(variable).is_register = specifiers.storage == Some(Class::Register);
        self.bind(name, Entity::Variable(variable));
        let init = match (initialiser, &self.variable(variable).ty) {
            // The initialiser of a static object does not run here.
            (Some(initialiser), _) if is_static => {
                self.static_initialiser(variable, initialiser, specifiers);
                self.note_constant_table(variable, initialiser);
                Vec::new()
            }
            (Some(initialiser), _) => self.initialise(variable, initialiser),
            // Merely declaring such a variable may do something, as with the `cleanup` attribute.
            (None, Type::Unsupported(what)) => vec![self.opaque(of_type(what), span(name, name + 1))],
            (None, _) => {
                self.note_last_dimension(variable, name);
                Vec::new()
            }
        };
        Declared { variable, init, lengths }
    }

    /// Keeps the initialiser of a `const` object with static storage, if it has only integers and plain literals. Any
    /// other arithmetic could round otherwise, or raise exceptions, if it were done at run time.
    fn note_constant_table(&mut self, id: VarId, initialiser: Span) {
        if !self.variable(id).is_const || initialiser.range().len() > limits::CONSTANT_TABLE_TOKENS {
            return;
        }
        let assignments = self.initialise(id, initialiser);
        let is_literal =
            |assignment: &Expr| matches!(&assignment.kind, ExprKind::Assign(_, value) if self.is_literal(value));
        if assignments.iter().all(is_literal) {
            self.out.side_tables.constant_tables.insert(id, assignments);
        }
    }

    fn is_literal(&self, value: &Expr) -> bool {
        match &value.kind {
            ExprKind::Float(_) => true,
            ExprKind::Convert(inner) | ExprKind::Unary(UnaryOp::Negate, inner)
                if value.ty.scalar().is_some_and(Scalar::is_float) =>
            {
                self.is_literal(inner)
            }
            _ => self.constant(value).is_some(),
        }
    }

    fn note_last_dimension(&mut self, id: VarId, name: usize) {
        let stream = self.stream;
        let groups = std::iter::successors(Some(name + 1), |&token| Some(stream.after(token)));
        let brackets: Vec<usize> = groups.take_while(|&token| stream.text(token) == "[").collect();
        let element = brackets.iter().try_fold(&self.variable(id).ty, |ty, _| match ty {
            Type::Array(element, _) => Some(&**element),
            _ => None,
        });
        if let (Some(Type::Scalar(_)), [_, .., last]) = (element, brackets.as_slice()) {
            self.out.side_tables.last_dimensions.insert(id, *last);
        }
    }
}

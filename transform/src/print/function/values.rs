//! Writes the instructions that compute a value as C expressions, and gives those a name when they need one.

use smallvec::SmallVec;

use super::Printer;
use super::inlining::Form;
use super::variables::Variable;
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::ir::{Access, Block, Function, Instr, LANE, Op, Type, Value};
use crate::model::Index;
use crate::print::instructions::Parameter;
use crate::print::{Expression, Formulas, formulas, list};
use crate::types::Scalar;

/// A value that waits to be written into its one use.
pub struct Pending {
    value: Value,
    /// For a splat, the scalar.
    expression: Expression,
    reads: Reads,
}

/// What an expression's meaning depends on, beyond constants and counters.
#[derive(Clone, Default)]
pub struct Reads {
    pub memory: bool,
    pub variables: SmallVec<[Variable; 4]>,
}

impl Printer<'_> {
    /// Gives a name to each waiting value for which `is_at_risk` holds, since a statement is about to change its meaning.
    pub(super) fn flush(&mut self, is_at_risk: impl Fn(&Reads) -> bool) {
        for Pending { value, expression, .. } in Vec::from_iter(self.pending.extract_if(.., |it| is_at_risk(&it.reads)))
        {
            let expression = self.spread(value, expression);
            self.constant(value, expression);
        }
    }

    /// The expression for one use of a value.
    pub(super) fn take(&mut self, value: Value) -> Expression {
        self.operand(value, &mut Reads::default())
    }

    /// As [`Self::take`], for a start or an end of a loop, which may be evaluated before each trip.
    pub(super) fn take_bound(&mut self, value: Value) -> Expression {
        self.flush(|reads| reads.memory || !reads.variables.is_empty());
        self.function.constant(value).map_or_else(|| self.take(value), |number| Expression::number(number as i64))
    }

    fn operand(&mut self, value: Value, reads: &mut Reads) -> Expression {
        match self.unspread(value, reads) {
            (scalar, true) => self.spread(value, scalar),
            (expression, false) => expression,
        }
    }

    /// The expression for a value, and whether that is only the scalar of a splat.
    fn unspread(&mut self, value: Value, reads: &mut Reads) -> (Expression, bool) {
        let (function, is_splat) = (self.function, matches!(self.function.parts(value), Some((Op::Splat, _))));
        if let Some(name) = self.named.get(&value) {
            reads.variables.extend(self.variables.variable(value).filter(|_| !self.variables.is_saved(value)));
            return (name.clone(), false);
        }
        if let Some(place) = self.pending.iter().rposition(|pending| pending.value == value) {
            let pending = self.pending.remove(place);
            reads.memory |= pending.reads.memory;
            reads.variables.extend(pending.reads.variables);
            return (pending.expression, is_splat);
        }
        let (op, operands) = function.parts(value).expect("a value with no name and no expression is repeated");
        (self.operation(op, operands, function.ty(value), reads), is_splat)
    }

    /// Puts the scalar of a splat into each lane, and leaves any other value's expression as it is.
    fn spread(&self, value: Value, expression: Expression) -> Expression {
        match self.function.parts(value) {
            Some((Op::Splat, _)) => Expression::call(&self.definitions().splat(self.function.ty(value)), [expression]),
            _ => expression,
        }
    }

    /// Writes an instruction that is an expression, or keeps it for its use.
    pub(super) fn compute(&mut self, instr: &Instr) {
        let (value, mut reads) = (instr.result(), Reads::default());
        let (form, variable) = (self.inlining.form(value), self.variables.variable(value));
        if form == Form::Repeated {
            return;
        }
        let expression = match &instr.blocks[..] {
            [then, otherwise] => self.conditional(instr.operands[0], [then, otherwise], &mut reads),
            _ => self.operation(&instr.op, &instr.operands, self.function.ty(value), &mut reads),
        };
        if form == Form::Inlined && variable.is_none() {
            return self.pending.push(Pending { value, expression, reads });
        }
        let expression = self.spread(value, expression);
        match variable {
            Some(variable) => {
                self.assign(variable, expression);
                self.arrive(value);
            }
            None => self.constant(value, expression),
        }
        if let Op::Call(call) = &instr.op
            && !call.place.is_empty()
        {
            let (nt, place) = (&self.support.prefix, list(call.place.iter().map(|part| self.index(part))));
            let note = format!("{nt}note_errno({nt}error, (const long[]){{{place}}}, {})", call.place.len());
            self.out.line(format_args!("if ({nt}has_errno()) {note};"));
        }
    }

    fn constant(&mut self, value: Value, expression: Expression) {
        let (ty, name) = (self.definitions().ty(self.function.ty(value)), self.names.fresh(self.wish(value)));
        self.out.line(format_args!("const {ty} {name} = {expression};"));
        self.named.insert(value, Expression::primary(name));
    }

    /// Gives the variable's name. It is declared here if this is its first value.
    pub(super) fn declare(&mut self, variable: Variable, first: Option<&Expression>) -> Option<String> {
        if self.declared.contains_key(&variable) {
            return None;
        }
        let (ty, name) = (self.definitions().ty(self.function.ty(variable.0)), self.names.fresh(self.wish(variable.0)));
        let declaration = first.map_or(format!("{ty} {name}"), |first| format!("{ty} {name} = {first}"));
        self.declared.insert(variable, name);
        Some(declaration)
    }

    pub(super) fn assign(&mut self, variable: Variable, expression: Expression) {
        self.flush(|reads| reads.variables.contains(&variable));
        let declaration = self.declare(variable, Some(&expression));
        self.out.line(declaration.unwrap_or_else(|| format!("{} = {expression}", self.declared[&variable])) + ";");
    }

    /// Notes that a value is now in its variable, and saves it if it must outlast that.
    pub(super) fn arrive(&mut self, value: Value) {
        let variable = self.variables.variable(value).expect("the value has a variable");
        let name = Expression::primary(&self.declared[&variable]);
        if self.variables.is_saved(value) { self.constant(value, name) } else { drop(self.named.insert(value, name)) }
    }

    /// What to call a value that has no name of the user's.
    fn wish<'f>(&self, value: Value) -> &'f str
    where
        Self: 'f,
    {
        let function = self.function;
        function.name(value).unwrap_or_else(|| match function.parts(value) {
            Some((Op::Load(access), _)) => &function[access.element.array].name,
            Some((&Op::Param(number), _)) => &function.params[number as usize].name,
            Some((Op::Splat | Op::Convert | Op::Bitcast | Op::Instruction(_), &[operand])) => self.wish(operand),
            Some((Op::Binary(op), _)) if op.is_comparison() => "holds",
            Some((Op::Index(_), _)) => "index",
            _ => "value",
        })
    }

    fn conditional(&mut self, condition: Value, arms: [&Block; 2], reads: &mut Reads) -> Expression {
        let condition = self.operand(condition, reads);
        let settled = arms.map(|arm| Some(arm.yields[0]).filter(|&it| self.function.ty(it) == Scalar::Bool.into()));
        let settled = settled.map(|truth| self.function.constant(truth?));
        let [then, otherwise] = arms.map(|arm| {
            arm.instrs.iter().for_each(|instr| self.compute(instr));
            self.operand(arm.yields[0], reads)
        });
        match settled {
            [None, Some(0)] => condition.binary(BinaryOp::And, &then),
            [Some(1), None] => condition.binary(BinaryOp::Or, &otherwise),
            _ => condition.choose(&then, &otherwise),
        }
    }

    /// For a splat it gives only the scalar.
    fn operation(&mut self, op: &Op, operands: &[Value], ty: Type, reads: &mut Reads) -> Expression {
        let (function, definitions, spelling) = (self.function, self.definitions(), ty.scalar.spelling());
        match (op, operands) {
            (Op::Binary(op), &[left, right]) => return self.binary(*op, [left, right], ty, reads),
            (Op::Load(access), _) => return self.load(access, operands, ty, reads),
            (Op::Address(access), _) => return self.place(access, operands, reads).prefixed("&").cast(spelling),
            _ => {}
        }
        // A small number needs no cast to be a lane.
        let small = |value: Value| function.constant(value).filter(|_| function.lane_bytes(value) < function.model.int);
        let mut text = |operand: Value| match small(operand).filter(|_| matches!(op, Op::Build | Op::Splat)) {
            Some(number) => formulas::integer(number, Scalar::Int),
            None => self.operand(operand, reads),
        };
        let texts: Vec<_> = operands.iter().map(|&operand| text(operand)).collect();
        match (op, &texts[..]) {
            (&Op::Int(number), _) => formulas::integer(number, ty.scalar),
            (Op::Float(text), _) => formulas::floating(text),
            (&Op::Param(number), _) => Expression::primary(self.var(Var::Param(number))),
            (Op::Index(index), _) if ty.scalar == Scalar::Long && index.as_constant().is_none() => self.index(index),
            (Op::Index(index), _) => self.index(index).cast(spelling),
            (Op::Test(test), _) => self.formula(|formulas| formulas.condition(test)),
            (Op::Convert, [operand]) if ty.is_vector() && is_cast(function, operands[0], ty) => {
                operand.cast(&definitions.ty(ty))
            }
            (Op::Convert, [operand]) if ty.is_vector() => {
                Expression::call("__builtin_convertvector", [operand.clone(), Expression::primary(definitions.ty(ty))])
            }
            (Op::Bitcast, _) if !ty.is_vector() && !function.ty(operands[0]).is_vector() => {
                Expression::call(&self.support.bitcast(function.ty(operands[0]).scalar, ty.scalar), texts)
            }
            (Op::Convert | Op::Bitcast, [operand]) => operand.cast(&definitions.ty(ty)),
            (Op::Unary(UnaryOp::Negate), [operand]) => self.unpromoted(operand.prefixed("-"), ty),
            (Op::Unary(UnaryOp::Complement), [operand]) => self.unpromoted(operand.prefixed("~"), ty),
            (Op::Unary(UnaryOp::Not), [operand]) => operand.prefixed("!"),
            (Op::Select, [condition, then, otherwise]) => self.unpromoted(condition.choose(then, otherwise), ty),
            (Op::Call(call), _) => Expression::call(&format!("__builtin_{}", call.name), texts),
            (Op::Opaque, _) => Expression::call(&self.support.hidden(ty.scalar), texts),
            (Op::Unlikely, [holds]) => Expression::call("__builtin_expect", [holds.clone(), Expression::number(0)]),
            (Op::Known, _) => Expression::call(&self.support.known(), texts),
            (&Op::ByCompiler { clang, gcc }, [first, second]) => {
                Expression::primary(self.support.is_compiler(clang, gcc)).choose(second, first)
            }
            (Op::Instruction(rule), _) => {
                let parameters: Vec<_> =
                    operands.iter().map(|&operand| Parameter::Value(function.ty(operand))).collect();
                Expression::call(&definitions.rule(rule, Some(ty), &parameters), texts)
            }
            (Op::Splat, [scalar]) => scalar.clone(),
            (Op::Build, _) => Expression::primary(format!("(({}){{{}}})", definitions.ty(ty), list(texts))),
            (Op::Extract(lane), [vector]) => vector.subscripted(lane),
            (&Op::Insert(lane), [vector, scalar]) => Expression::call(
                &definitions.insert(ty),
                [vector.clone(), Expression::number(lane.into()), scalar.clone()],
            ),
            (Op::Shuffle(lanes), _) => Expression::call(&definitions.shuffle(ty, lanes), texts),
            _ => unreachable!("legalisation and selection leave no `{}` of {ty}", op.name()),
        }
    }

    /// Casts back the result of an operator, if C has promoted its type.
    fn unpromoted(&self, result: Expression, ty: Type) -> Expression {
        let is_promoted =
            !ty.is_vector() && ty.is_integer() && self.function.model.bytes(ty.scalar) < self.function.model.int;
        if is_promoted { result.cast(ty.scalar.spelling()) } else { result }
    }

    fn binary(&mut self, op: BinaryOp, [left, right]: [Value; 2], ty: Type, reads: &mut Reads) -> Expression {
        let (function, is_shift) = (self.function, matches!(op, BinaryOp::Shl | BinaryOp::Shr));
        if !ty.is_vector() {
            // Beside a `long`, a small number needs no suffix.
            let small = function
                .constant(right)
                .filter(|_| function.ty(left).scalar == Scalar::Long && function.constant(left).is_none());
            let small =
                small.and_then(|number| i16::try_from(number).ok()).map(|number| Expression::number(number.into()));
            let (left, right) = (self.operand(left, reads), small.unwrap_or_else(|| self.operand(right, reads)));
            return self.unpromoted(left.binary(op, &right), ty);
        }
        if op.is_comparison() {
            return self.operand(left, reads).binary(op, &self.operand(right, reads)).cast(&self.definitions().ty(ty));
        }
        // C spreads a scalar over the lanes by itself, beside a vector.
        let ((first, is_scalar), (second, is_other_scalar)) = (self.unspread(left, reads), self.unspread(right, reads));
        let first = if is_scalar && (is_shift || is_other_scalar) { self.spread(left, first) } else { first };
        first.binary(op, &second)
    }

    /// The offset of an access, or of its first lane, in each table that leads to it and then in its row.
    fn offsets(&mut self, access: &Access, operands: &[Value], reads: &mut Reads) -> Vec<Expression> {
        let data: Vec<_> =
            operands[..access.data].iter().map(|&value| self.operand(value, reads).as_factor()).collect();
        let name = |var: Var| if let Var::Local(number) = var { data[number as usize].clone() } else { self.var(var) };
        let first =
            |offset: Index| if offset.mentions(LANE) { offset.replace(LANE, &Index::default()) } else { offset };
        let offsets = self.function.offsets(&access.element).into_iter();
        offsets.map(|offset| Formulas::new(self.support, &name).index(&first(offset))).collect()
    }

    /// The address of a masked access. A first lane that is off may lie outside its array, so where the compiler
    /// knows the array's bounds the address is worked out in integers.
    fn masked_address(&mut self, access: &Access, operands: &[Value], reads: &mut Reads) -> Expression {
        let array = &self.function[access.element.array];
        if !array.is_private() || array.is_variable() {
            return self.place(access, operands, reads).prefixed("&");
        }
        let start = Expression::primary(self.array(access.element.array)).cast(Scalar::ULong.spelling());
        let bytes = Expression::number(self.function.model.bytes(array.element).into());
        let offset = Expression::joined(BinaryOp::Add, self.offsets(access, operands, reads));
        let offset = offset.cast(Scalar::ULong.spelling()).binary(BinaryOp::Mul, &bytes);
        start.binary(BinaryOp::Add, &offset).cast(&format!("{} *", array.element.spelling()))
    }

    /// The element of an access, or of its first lane.
    fn place(&mut self, access: &Access, operands: &[Value], reads: &mut Reads) -> Expression {
        let (array, mut place) =
            (&self.function[access.element.array], Expression::primary(self.array(access.element.array)));
        if array.is_variable() {
            return place;
        }
        let offsets = self.offsets(access, operands, reads);
        for (at, offset) in offsets.iter().enumerate() {
            place = place.subscripted(offset);

            // Tables are read as `void *`, which may alias a pointer of any type.
            match offsets.len() - at {
                1 => {}
                2 => place = place.cast(&format!("{} *", array.element.spelling())),
                _ => place = place.cast("void *const *"),
            }
        }
        place
    }

    fn load(&mut self, access: &Access, operands: &[Value], ty: Type, reads: &mut Reads) -> Expression {
        reads.memory = true;
        if let (Some(rule), &[mask]) = (access.rule, &operands[access.data..]) {
            let address = self.masked_address(access, operands, reads);
            let parameters = [Parameter::Source, Parameter::Value(self.function.ty(mask))];
            let name = self.definitions().rule(rule, Some(ty), &parameters);
            return Expression::call(&name, [address, self.operand(mask, reads)]);
        }
        let place = self.place(access, operands, reads);
        match (access.rule, &operands[access.data..]) {
            (Some(rule), []) => {
                Expression::call(&self.definitions().rule(rule, Some(ty), &[Parameter::Source]), [place.prefixed("&")])
            }
            (_, []) if ty.is_vector() => {
                place.prefixed("&").cast(&format!("const {} *", self.definitions().ty(ty))).prefixed("*")
            }
            (_, []) => place,
            _ => unreachable!("selection gives each masked load a rule"),
        }
    }

    pub(super) fn store(&mut self, access: &Access, instr: &Instr) {
        let ty = self.function.ty(instr.accessed());
        let locate = if instr.mask().is_some() { Self::masked_address } else { Self::place };
        let (place, value) =
            (locate(self, access, &instr.operands, &mut Reads::default()), self.take(instr.accessed()));
        let statement = match (access.rule, instr.mask()) {
            (Some(rule), Some(mask)) => {
                let parameters =
                    [Parameter::Destination, Parameter::Value(ty), Parameter::Value(self.function.ty(mask))];
                let name = self.definitions().rule(rule, None, &parameters);
                Expression::call(&name, [place, value, self.take(mask)]).to_string()
            }
            (_, None) if ty.is_vector() => {
                format!("*({} *){} = {value}", self.definitions().ty(ty), place.prefixed("&"))
            }
            (_, None) => format!("{place} = {value}"),
            _ => unreachable!("selection gives each masked store a rule"),
        };
        self.flush(|reads| reads.memory);
        self.out.line(format_args!("{statement};"));
    }
}

/// Whether converting a value to a type keeps its bits.
fn is_cast(function: &Function, value: Value, to: Type) -> bool {
    function.ty(value).is_integer() && to.is_integer() && function.bytes(value) == to.bytes(&function.model)
}

//! Writes blocks: their statements, loops and branches.

use super::Printer;
use crate::ast::BinaryOp;
use crate::ir::{Block, For, ForKind, Instr, Op, Place, Role, Runtime, Value};
use crate::model::ArrayId;
use crate::print::Expression;

/// A local array of up to so many bytes starts as zeros, which leaves the compiler free to keep it in registers.
const MOST_ZEROED: i64 = 64;

impl Printer<'_> {
    pub(super) fn block(&mut self, block: &Block) {
        block.instrs.iter().for_each(|instr| self.instr(instr));
    }

    /// Writes a block inside braces that are open, and passes its yields on as `results`.
    pub(super) fn nested(&mut self, block: &Block, results: &[Value]) {
        let scope = self.names.enter();
        block.params.iter().for_each(|&param| self.arrive(param));
        self.block(block);
        self.pass(&block.yields, results);
        self.names.leave(scope);
    }

    /// Puts each value in the variable of its counterpart.
    fn pass(&mut self, values: &[Value], nexts: &[Value]) {
        for (&value, &next) in
            values.iter().zip(nexts).filter(|&(&value, &next)| !self.variables.is_in_place(value, next))
        {
            let expression = self.take(value);
            self.assign(self.variables.variable(next).expect("what is passed on has a variable"), expression);
        }
    }

    fn instr(&mut self, instr: &Instr) {
        if self.inlining.is_expression(instr) {
            return self.compute(instr);
        }
        match &instr.op {
            Op::Store(access) => self.store(access, instr),
            Op::Declare(array) => self.local_array(*array),
            Op::Prefetch => {
                let address = self.take(instr.operands[0]).cast("const void *");
                self.out.line(format_args!("__builtin_prefetch({address});"));
            }
            Op::Keep | Op::Observe => {
                let (ty, value) =
                    (self.definitions().ty(self.function.ty(instr.operands[0])), self.take(instr.operands[0]));
                let (qualifier, name) =
                    if instr.op == Op::Keep { ("const", "unused") } else { ("volatile", "computed") };
                let name = self.names.fresh(name);
                self.out.line(format_args!("{qualifier} {ty} {name} __attribute__((__unused__)) = {value};"));
            }
            Op::If => self.branch(instr),
            Op::For(head) => self.counted_loop(head, instr),
            Op::While => {
                self.start(instr);
                let (end, counter) = (self.take_end(instr), self.counter(instr));
                self.out.open(format_args!("while ({})", counter.binary(BinaryOp::Lt, &end)));
                self.nested(&instr.blocks[0], &instr.results);
                self.out.close();
            }
            _ => {
                self.flush(|_| true);
                self.barrier(instr);
            }
        }
        instr.results.iter().filter(|&&result| self.inlining.uses(result) > 0).for_each(|&result| self.arrive(result));
    }

    /// Writes an instruction that takes no operand.
    fn barrier(&mut self, instr: &Instr) {
        let lines: &[&str] = match instr.op {
            Op::Parallel(threads) => return self.parallel(threads, &instr.blocks[0]),
            Op::Repeat => {
                self.out.open("for (;;)");
                self.nested(&instr.blocks[0], &[]);
                return self.out.close();
            }
            Op::Break => &["break;"],
            Op::Runtime(Runtime::Lap(part)) => &[&format!("$lap({part});")],
            Op::Runtime(Runtime::GatherErrors) => {
                &["$errors $error[1] = {{0, 0, 0, {0}}};", "const int $old_errno = $swap_errno(0);"]
            }
            Op::Runtime(Runtime::PublishErrors) => {
                &["$note_errno($error, 0, 0);", "$swap_errno($error->$code ? $error->$code : $old_errno);"]
            }
            Op::Runtime(Runtime::SaveErrno) => &["const int $old_errno = $swap_errno(0);"],
            Op::Runtime(Runtime::RestoreErrno) => &["$note_errno($error, 0, 0);", "$swap_errno($old_errno);"],
            Op::Runtime(Runtime::DomainError) => &["$set_domain_error();"],
            _ => unreachable!("the passes leave no `{}`", instr.op.name()),
        };
        lines.iter().for_each(|line| self.out.line(line.replace('$', &self.support.prefix)));
    }

    fn local_array(&mut self, id: ArrayId) {
        let array = &self.function[id];
        let Place::Stack(length) = array.place else { return };
        let (ty, name) = (array.element.spelling(), self.names.fresh(&array.name));
        let declaration = format!("{ty} {name}[{length}] __attribute__((__aligned__(64)))");
        // A compiler cannot see that each element is written before it is read, and would warn.
        match length * i64::from(self.function.model.bytes(array.element)) {
            _ if array.is_variable() => self.out.line(format_args!("{ty} {name} = 0;")),
            ..=MOST_ZEROED => self.out.line(format_args!("{declaration} = {{0}};")),
            _ => {
                self.out.line(format_args!("{declaration};"));
                self.out.line(format_args!("__asm__(\"\" : \"=m\"({name})); /* It is filled before it is read. */"));
            }
        }
        self.arrays[id.0] = Some(name);
    }

    fn branch(&mut self, instr: &Instr) {
        let condition = self.take(instr.operands[0]);
        self.flush(|_| true);
        for &result in &instr.results {
            let declaration =
                self.declare(self.variables.variable(result).expect("a branch's result has a variable"), None);
            declaration.into_iter().for_each(|declaration| self.out.line(declaration + ";"));
        }
        let is_empty = |arm: &&Block| {
            arm.instrs.is_empty()
                && arm.yields.iter().zip(&instr.results).all(|(&it, &result)| self.variables.is_in_place(it, result))
        };
        let condition = if is_empty(&&instr.blocks[0]) { condition.prefixed("!") } else { condition };
        let arms: Vec<_> = instr.blocks.iter().filter(|arm| !is_empty(arm)).collect();
        self.out.open(format_args!("if ({condition})"));
        for (number, arm) in arms.into_iter().enumerate() {
            if number > 0 {
                self.out.depth -= 1;
                self.out.open("} else");
            }
            self.nested(arm, &instr.results);
        }
        self.out.close();
    }

    /// Gives a loop's counter and carried values their first values.
    fn start(&mut self, instr: &Instr) {
        if !self.variables.is_in_place(instr.operands[0], instr.results[0]) {
            let start = self.take_bound(instr.operands[0]);
            self.assign(self.variables.variable(instr.results[0]).expect("a counter has a variable"), start);
        }
        self.pass(&instr.operands[1..], &instr.results[1..]);
    }

    /// The end of a loop that is about to open.
    fn take_end(&mut self, instr: &Instr) -> Expression {
        let end = self.take_bound(instr.operands[instr.results.len()]);
        self.flush(|_| true);
        end
    }

    fn counter(&self, instr: &Instr) -> Expression {
        Expression::primary(
            &self.declared[&self.variables.variable(instr.results[0]).expect("a counter has a variable")],
        )
    }

    fn counted_loop(&mut self, head: &For, instr: &Instr) {
        let (variable, start) =
            (self.variables.variable(instr.results[0]).expect("a counter has a variable"), instr.operands[0]);
        let is_read_later = self.inlining.uses(instr.results[0]) > 0;
        let is_loop = matches!(head.kind, ForKind::Counted | ForKind::Shared);
        // A counter that no other loop shares is declared in its own.
        let own_start =
            (is_loop && !is_read_later && !self.declared.contains_key(&variable)).then(|| self.take_bound(start));
        match own_start {
            Some(_) => self.pass(&instr.operands[1..], &instr.results[1..]),
            None => self.start(instr),
        }
        let (end, scope) = (self.take_end(instr), self.names.enter());
        let declaration = own_start.as_ref().and_then(|start| self.declare(variable, Some(start))).unwrap_or_default();
        let (counter, step) = (self.counter(instr), Expression::number(head.step));
        let outer = self.vars.insert(head.counter, counter.to_string());
        let after_step = counter.binary(BinaryOp::Add, &step);
        let mut test = match head.step == 1 || head.kind == ForKind::Masked {
            true => counter.binary(BinaryOp::Lt, &end).to_string(),
            false => after_step.binary(BinaryOp::Le, &end).to_string(),
        };
        if !head.condition.constraints().is_empty() {
            test += &format!(" && {}", self.formula(|formulas| formulas.polyhedron(&head.condition)));
        }
        let advance = match head.kind {
            ForKind::Masked => {
                format!("{counter} = {}", after_step.binary(BinaryOp::Lt, &end).choose(&after_step, &end))
            }
            _ if head.step == 1 => format!("{counter}++"),
            _ => format!("{counter} += {step}"),
        };
        comment(head).into_iter().for_each(|comment| self.out.line(format_args!("/* {comment} */")));
        self.out.open(match (head.kind, own_start) {
            (ForKind::Shared, Some(start)) => {
                let taken = format!("__atomic_fetch_add({}next, 1, __ATOMIC_RELAXED)", self.support.prefix);
                format!(
                    "for (long {counter}; ({counter} = {}) < {};)",
                    start.binary(BinaryOp::Add, &Expression::primary(taken)),
                    end.as_factor()
                )
            }
            (ForKind::Shared, None) => unreachable!("a worker's loop is its first"),
            (ForKind::Counted, _) => format!("for ({declaration}; {test}; {advance})"),
            (ForKind::Once | ForKind::Masked, _) => format!("if ({test})"),
        });
        self.nested(&instr.blocks[0], &instr.results);
        if !is_loop && is_read_later {
            self.out.line(advance + ";");
        }
        self.out.close();
        self.names.leave(scope);
        match outer {
            Some(name) => self.vars.insert(head.counter, name),
            None => self.vars.remove(&head.counter),
        };
    }
}

fn comment(head: &For) -> Option<String> {
    Some(match head.role {
        Role::Main => return None,
        Role::Remainder if head.kind == ForKind::Masked => "The remainder, with the lanes past the end masked.".into(),
        Role::Remainder => format!("The remainder, {} at a time.", head.step),
        Role::Edge => "The edge, where the group's iterations have different bounds.".into(),
        Role::Alignment => "The iterations before the first aligned vector.".into(),
        Role::Packing => "Packs what the next loop reads, in the order in which it does.".into(),
        Role::Layout => "Copies between an array and its copy in another layout.".into(),
    })
}

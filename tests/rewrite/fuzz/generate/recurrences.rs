//! Loops that carry a value only in appearance: delays, scratch arrays and sums of running sums. Also bodies that are
//! written out, and near misses of each kind, in which the value really is carried.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const NUMBERS: [&str; 8] =
    ["float", "float", "double", "unsigned char", "short", "unsigned short", "unsigned", "size_t"];
/// The elements of `in` and `out` for each iteration, at most.
const WIDEST_STEP: usize = 12;

struct Generator {
    dice: Dice,
    ty: &'static str,
    /// The kernel's variables.
    declarations: String,
    /// What runs before the loop in each row, in it, and after it.
    before: Vec<String>,
    body: Vec<String>,
    after: Vec<String>,
    /// What runs at the end of the kernel.
    results: String,
    /// The elements of `in` and `out` for each iteration.
    step: usize,
}

impl Generator {
    fn is_float(&self) -> bool {
        matches!(self.ty, "float" | "double")
    }

    fn input(&mut self) -> String {
        format!("in[{} * x + {}]", self.step, self.dice.below(self.step))
    }

    /// An expression in which no signed integer overflows, given operands of the kernel's type.
    fn mix(&mut self, left: &str, right: &str) -> String {
        let forms: &[&str] = match self.is_float() {
            true => &["L + R", "L - R", "L * R", "L / R", "L < R ? L : R", "L * 2 - R"],
            false => &["L + R", "L - R", "L ^ R", "(L + R + 1) >> 1", "L < R ? L : R", "L * 3 + R"],
        };
        format!("({})({})", self.ty, self.dice.pick(forms).replace('L', left).replace('R', right))
    }

    fn of_inputs(&mut self) -> String {
        let (left, right) = (self.input(), self.dice.pick(&["level", "in[0]", "in[x]"]));
        if self.dice.percent(40) { left } else { self.mix(&left, right) }
    }

    /// Declares a variable that has any value before the loop, and that may be read after it.
    fn carried(&mut self, ty: &str, name: &str, first: &str) {
        let storage = self.dice.mostly(80, &["", "register "]);
        self.declarations += &format!("    UNUSED {storage}{ty} {name} = ({ty}){first};\n");
        if self.dice.percent(50) {
            self.before.push(format!("{name} = ({ty}){};", self.dice.pick(&["0", "0", "1", first])));
        }
        match self.dice.below(4) {
            0 => {}
            1 => self.after.push(format!("state[3] = ({}){name};", self.ty)),
            _ => self.results += &format!("    note({name});\n"),
        }
    }

    fn delays(&mut self) {
        let (ty, depth, in_memory) = (self.ty, 1 + self.dice.below(3), self.dice.percent(25));
        let names: Vec<_> =
            (0..depth).map(|at| if in_memory { format!("state[{at}]") } else { format!("d{at}") }).collect();
        names.iter().filter(|_| !in_memory).for_each(|name| self.carried(ty, name, "level"));
        let now = self.of_inputs();
        self.body.push(format!("UNUSED {ty} now = {now};"));
        if self.dice.percent(20) {
            self.body.push("if (now > level) now = level;".into());
        }
        let mut value = String::from("now");
        for name in &names {
            value = self.mix(&value, name);
        }
        let target = self.dice.mostly(60, &["out[x]", "in[x]", "in[x + 1]", "if (in[x] > level) out[x]"]);
        self.body.push(format!("{target} = {value};"));
        let mut shifts: Vec<_> = names.windows(2).rev().map(|pair| format!("{} = {};", pair[1], pair[0])).collect();
        let first = &names[0];
        let forms = ["F = now;", "F = in[x];", "F = now; F /= 2;", "if (now > level) F = now;", "F = F / 2 + now;"];
        shifts.push(self.dice.mostly(50, &forms).replace('F', first));
        if self.dice.percent(15) {
            shifts.reverse();
        }
        self.body.extend(shifts);
        if self.dice.percent(25) {
            let late = self.mix("out[x]", first);
            self.body.push(format!("out[x] = {late};"));
        }
    }

    fn delayed_counter(&mut self) {
        let ty = self.dice.pick(&["int", "int", "unsigned", "size_t", "unsigned char"]);
        self.carried(ty, "previous", "(n > 0 ? n - 1 : 0)");
        self.carried(ty, "earlier", "0");
        let near = self.mix("in[x]", "in[previous]");
        let value = self.mix(&near, "in[earlier]");
        self.body.extend([format!("out[x] = {value};"), "earlier = previous;".into(), "previous = x;".into()]);
    }

    fn scratch(&mut self) {
        let (ty, length) = (self.ty, 2 + self.dice.below(3));
        self.declarations += &format!(
            "    UNUSED {ty} own[4] = {{1, 2}}, dead[4];\n    UNUSED struct {{ {ty} u, v; }} pairs[4] = {{{{3, 4}}}};\n"
        );
        let spelling = self.dice.pick(&["own[#]", "state[#]", "pairs[#].v", "dead[#]"]);
        // This one has no values before the loop, and none is read after it.
        let is_dead = spelling == "dead[#]";
        let element = |at: &dyn ToString| spelling.replace('#', &at.to_string());
        for at in 0..length {
            // Reading an element that is not written yet, or writing one only at times, carries it.
            let known = if self.dice.percent(8) && !is_dead { length } else { at };
            let other = if known == 0 { "level".into() } else { element(&self.dice.below(known)) };
            let (input, target) = (self.input(), element(&at));
            let value = self.mix(&input, &other);
            self.body.push(match self.dice.below(12) {
                0 if !is_dead => format!("if (in[x] > level) {target} = {value};"),
                1 => format!("if (in[x] > level) {target} = {value}; else {target} = 1;"),
                _ => format!("{target} = {value};"),
            });
        }
        if self.dice.percent(30) {
            let value = self.mix(&element(&"k"), "in[x + k]");
            self.body.push(format!("for (int k = 0; k < {length}; k++) {} = {value};", element(&"k")));
        }
        let value = self.mix(&element(&0), &element(&(length - 1)));
        self.body.push(format!("out[x] = {value};"));
        if is_dead {
            return;
        }
        (0..4).for_each(|at| self.results += &format!("    note({});\n", element(&at)));
        if self.dice.percent(25) {
            self.after.push(format!("out[0] = {};", element(&1)));
        }
    }

    fn running_sums(&mut self) {
        let is_signed = self.dice.percent(30);
        self.ty = if is_signed { "short" } else { self.dice.pick(&["unsigned char", "short", "unsigned"]) };
        let unsigned = ["unsigned", "unsigned short", "unsigned char", "size_t"];
        let sum = if is_signed { "int" } else { self.dice.mostly(40, &unsigned) };
        let total = if is_signed { "int" } else { self.dice.mostly(70, &[sum, "unsigned", "unsigned char", "size_t"]) };
        self.carried(sum, "sum", "level");
        self.carried(total, "total", "level");
        self.results += "    note((unsigned)total);\n";
        if is_signed {
            // The original's sums stay small, and terms times their weights do not.
            self.before.push("sum = level, total = 0;".into());
            let swing = "sum += BIG; total += sum; sum -= BIG; total += sum; sum -= BIG; total += sum; sum += BIG;";
            let lines = self.dice.pick(&["sum += in[x]; total += sum;", swing]);
            self.body.push(lines.replace("BIG", "in[x] * 60000"));
            return;
        }
        for _ in 0..self.dice.mostly(50, &[1, 2, 3]) {
            let (term, [inner, outer]) = (self.of_inputs(), [(); 2].map(|()| self.dice.mostly(60, &['+', '-'])));
            let guard = self.dice.mostly(80, &["", "if (in[x] > level) "]);
            let mut lines = [format!("{guard}sum {inner}= {term};"), format!("total {outer}= sum;")];
            if self.dice.percent(25) {
                lines.reverse();
            }
            let between = self.dice.mostly(75, &["", "out[x] = in[x];", "in[x] /= 2;", "out[x] = sum;"]);
            let [first, second] = lines;
            self.body.extend([first, between.into(), second]);
        }
    }

    /// Like statements, which may read what the iteration before or the statement before has written.
    fn written_out(&mut self) {
        self.step = self.dice.pick(&[4, 8, WIDEST_STEP]);
        let (step, source) = (self.step, self.dice.pick(&["in", "out", "out"]));
        let (ahead, is_falling) = (self.dice.mostly(40, &[step, 0, 1]), self.dice.percent(15));
        let (form, odd_one, spread) = (self.mix("@1", "@2"), self.dice.below(4 * step), self.dice.pick(&[1, 4]));
        let statement = self.dice.pick(&[
            "TARGET = VALUE;",
            "TARGET = VALUE;",
            "{ TYPE t = VALUE; if (t > level) t = level; TARGET = t; }",
            "{ TYPE t = VALUE, u = TARGET; TARGET = t < u ? t : u; }",
            "{ sum += (VALUE) > level; total += sum; }",
        ]);
        self.carried("unsigned", "sum", "(level > 0)");
        self.carried("unsigned", "total", "3");
        for at in 0..step {
            let place = if is_falling { step - 1 - at } else { at };
            let other = format!("in[{step} * x + {}]", at / spread + usize::from(at == odd_one));
            let value = form.replace("@1", &format!("{source}[{step} * x + {place}]")).replace("@2", &other);
            let target = format!("out[{step} * x + {}]", place + ahead);
            self.body.push(statement.replace("TYPE", self.ty).replace("TARGET", &target).replace("VALUE", &value));
        }
    }

    /// Statements that read what a neighbouring iteration writes, before or after it does.
    fn neighbours(&mut self) {
        for _ in 0..1 + self.dice.below(3) {
            let [target, left, right] = [(); 3].map(|()| {
                format!("{}[x + {}]", self.dice.pick(&["out", "out", "in"]), self.dice.mostly(50, &[0, 1, 1, 2]))
            });
            let (value, guard) = (self.mix(&left, &right), self.dice.mostly(85, &["", "if (in[x] > level) "]));
            self.body.push(format!("{guard}{target} = {value};"));
        }
    }

    /// A result that is overwritten, and that only raises its exceptions.
    fn overwritten(&mut self) {
        let (left, right) = (self.input(), self.of_inputs());
        let value = self.mix(&left, &right);
        self.body.extend(match self.dice.below(4) {
            0 => [format!("out[x] = {value};"), "if (in[x] > level) out[x] = in[x];".into()],
            1 => [format!("out[x] = {value};"), "out[x] = in[x] > level ? out[x] : in[x];".into()],
            2 => [format!("state[1] = {value};"), "state[0] = state[1];".into()],
            _ => [format!("state[1] = {value};"), "out[x] = in[x];".into()],
        });
    }

    /// More statements than the model keeps apart.
    fn long_body(&mut self) {
        self.step = WIDEST_STEP;
        let reach = self.step + usize::from(self.dice.percent(20));
        self.body.push(format!("UNUSED {} held = level;", self.ty));
        for _ in 0..90 {
            let [target, source] = [(); 2].map(|()| format!("out[{} * x + {}]", self.step, self.dice.below(reach)));
            let other = if self.dice.percent(50) { self.input() } else { "held".into() };
            let value = self.mix(&source, &other);
            self.body.push(match self.dice.below(30) {
                0 => format!("if ({source} > level) {target} = {value};"),
                1 => format!("held = {value};"),
                _ => format!("{target} = {value};"),
            });
        }
    }
}

/// Its loops are over rows, `y`, and along each, `x`.
pub fn recurrence_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let (ty, step) = (dice.pick(&NUMBERS), dice.mostly(60, &[1, 2]));
    let (declarations, before, body, after, results) = Default::default();
    let mut generator = Generator { dice, ty, declarations, before, body, after, results, step };
    match generator.dice.below(25) {
        0..=4 => generator.delays(),
        5 | 6 => generator.delayed_counter(),
        7..=10 => generator.scratch(),
        11..=13 => generator.running_sums(),
        14..=18 => generator.written_out(),
        19..=22 => generator.neighbours(),
        23 => generator.overwritten(),
        _ => generator.long_body(),
    }
    let data = u8::from(generator.is_float() && generator.dice.percent(40));
    let Generator { mut dice, ty, declarations, before, body, after, results, step } = generator;
    let lines = |lines: Vec<String>| lines.into_iter().filter(|line| !line.is_empty()).map(Code::Line);
    let head = dice.mostly(
        60,
        &[
            "for (int x = 0; x < n; x++) {",
            "for (int x = n - 1; x >= 0; x--) {",
            "for (int x = y; x < MIN(n, 40); x++) {",
            "for (int x = 0; x < n; x += 2) {",
            "if (level > 0) for (int x = 0; x < n; x++) {",
            "if (source[y] > level) for (int x = 0; x < n; x++) {",
        ],
    );
    let rows = format!("UNUSED {ty} *in = source + y * pitch, *out = target + y * pitch;");
    let inner = Code::Block(head.into(), lines(body).collect(), "}".into());
    let row = [Code::Line(rows)].into_iter().chain(lines(before)).chain([inner]).chain(lines(after)).collect();
    let open = dice.mostly(40, &["for (int y = 0; y < m; y++) {", "{ const int y = 0;"]);
    let head = format!(
        "static APART void kernel{number}(int n, UNUSED int m, int pitch, {ty} *target, {ty} *source, \
         UNUSED {ty} *state, UNUSED {ty} level)\n{{\n{declarations}"
    );
    let tail = format!(
        "{results}}}\n\nstatic void call{number}(int n, int m, UNUSED int p)\n{{\n    choose_data({data});\n    \
         m = 1 + m % 5;\n    int pitch = {step} * (n + 1) + 4;\n    \
         void *target = shared_array(TYPE({ty}), m * pitch), *source = shared_array(TYPE({ty}), m * pitch);\n    \
         {ty} *state = own_array(TYPE({ty}), 4), level = state[2];\n    \
         begin_call(0);\n    kernel{number}(n, m, pitch, target, source, state, level);\n    end_call();\n}}\n"
    );
    let body = vec![Code::Block(open.into(), row, "}".into())];
    Case { number, head, body, tail, largest_size: 71, ..Case::default() }
}

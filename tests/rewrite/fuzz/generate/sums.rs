//! Floating-point sums that must keep their order, over frames of interleaved channels.

use crate::fuzz::builds::Build;
use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In all the texts, `$` is the case's number, `REAL` the type of a sample, and `@` and `#` are operands.
const HEAD: &str = "static APART void kernel$(int n, UNUSED REAL *out, UNUSED const REAL *a, UNUSED const REAL *b,
    UNUSED const short *c, UNUSED REAL *sum, UNUSED REAL gain)
{
    REAL total = 0;
    double wide = 1;
";
const TAIL: &str = "    note(total), note(wide);
}

static void call$(int n, int m, int p)
{
    const long count = n + 9 * m;
    choose_data(DATA);
    REAL *out = shared_array(TYPE(REAL), count * OUTPUTS + 1), *a = own_array(TYPE(REAL), count * STRIDE);
    REAL *b = shared_array(TYPE(REAL), count), *sum = shared_array(TYPE(REAL), 1);
    short *c = own_array(TYPE(short), 2 * count);
    begin_call(0);
    kernel$((int)count, out, a, b, c, sum, (REAL)(p % 4));
    end_call();
}
";
const OTHER_SAMPLES: [&str; 7] =
    ["b[x]", "b[x]", "b[n - 1 - x]", "gain", "(REAL)(c[2 * x + 1] % 8)", "(REAL)x", "b[0]"];
/// Those after the first `EXACT_TERMS` round even on small integers.
const TERMS: [&str; 9] =
    ["@ * #", "@ * #", "(@ - #)", "(@ > # ? @ : -#)", "fabs(@ + #)", "@ / #", "sqrt(@ + #)", "sqrtf(@) * #", "logf(@)"];
const EXACT_TERMS: usize = 5;
/// Two updates of one variable would tie the iterations together, so each of these is used once at most.
const UPDATES: [&[&str]; 3] = [
    &["total += @;", "total -= @;", "total = @ - total;", "total = (total + @) - #;", "if (b[x] > 0) total += @;"],
    &["wide += @;", "wide = @ + wide;", "{ REAL t = @; wide += t * t; }"],
    &["sum[0] += @;", "sum[0] = sum[0] > @ ? sum[0] - 1 : #;"],
];

struct Kernel {
    dice: Dice,
    stride: usize,
    terms: &'static [&'static str],
}

impl Kernel {
    fn sample(&mut self) -> String {
        let channel = format!("a[{} * x + {}]", self.stride, self.dice.below(self.stride));
        if self.dice.percent(60) { channel } else { self.dice.pick(&OTHER_SAMPLES).into() }
    }

    fn term(&mut self) -> String {
        let (left, right) = (format!("({} + 1)", self.sample()), self.sample());
        self.dice.pick(self.terms).replace('@', &left).replace('#', &right)
    }
}

/// Its one loop is `x`.
pub fn sum_case(number: u64, build: &Build) -> Case {
    let mut dice = Dice::new(number);
    let (ty, is_exact) = (dice.pick(&["float", "float", "double"]), !build.fuses() && !build.reorders());
    let (stride, outputs) = (dice.pick(&[1, 1, 2, 2, 3, 4, 5]), dice.pick(&[0, 0, 1, 2, 3, 4]));
    let mut kernel = Kernel { dice, stride, terms: if is_exact { &TERMS } else { &TERMS[..EXACT_TERMS] } };
    let mut lines: Vec<_> = (0..outputs).map(|at| format!("out[{outputs} * x + {at}] = {};", kernel.term())).collect();
    let first = kernel.dice.below(UPDATES.len());
    for forms in UPDATES.iter().cycle().skip(first).take(1 + kernel.dice.below(2)) {
        let line = kernel.dice.pick(forms).replace('@', &kernel.term()).replace('#', &kernel.term());
        lines.insert(kernel.dice.below(lines.len() + 1), line);
    }
    let spell = |text: &str| {
        let text = text.replace("REAL", ty).replace("DATA", if is_exact { "WITH_EXTREMES" } else { "SMALL_INTEGERS" });
        [("$", number as usize), ("STRIDE", stride), ("OUTPUTS", outputs)]
            .iter()
            .fold(text, |text, (word, value)| text.replace(word, &value.to_string()))
    };
    let lines = lines.iter().map(|line| Code::Line(spell(line))).collect();
    let body = vec![Code::Block("for (int x = 0; x < n; x++) {".into(), lines, "}".into())];
    let (head, tail) = (spell(HEAD), spell(TAIL));
    Case { number, head, body, tail, largest_size: 13, may_round_otherwise: !is_exact, ..Case::default() }
}

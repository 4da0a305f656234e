//! Arithmetic on C99's complex numbers, among them zeros of both signs, infinities and NaNs.

use crate::fuzz::builds::Build;
use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const COMPLEX: [&str; 7] = ["a[i]", "a[i]", "b[i]", "b[i + 1]", "w", "s[i].z", "out[i]"];
const REAL: [&str; 7] = ["x[i]", "s[i].gain", "0.5f", "3", "(i & 3)", "__real__ a[i]", "__imag__ w"];
const OF_ONE: [&str; 6] = ["conj(@)", "conjf(@)", "(-@)", "(@ * I)", "(float complex)@", "(@ + (2 - 3 * I))"];
const OF_TWO: [&str; 6] = ["(@ * #)", "(@ * #)", "(@ + #)", "(@ - #)", "(x[i] > 0 ? @ : #)", "mix$(@, #)"];
const WITH_REAL: [&str; 7] = ["(@ * #)", "(# * @)", "(@ + #)", "(# - @)", "(@ - #)", "(@ / 4.0f + #)", "(@ + # * I)"];
/// The first is for a body's first line only: a second sum into `total` would tie the iterations together. Each
/// uses both parts of its value, since whether gcc computes an unused part, and raises its exceptions, varies.
const STATEMENTS: [&str; 10] = [
    "total += @;",
    "out[i] = @;",
    "out[i] = @;",
    "out[i] += @;",
    "out[i] *= @;",
    "s[i].z = @;",
    "{ REAL complex t = @; x[i] = cimag(t) - creal(t); }",
    "{ REAL complex t = @; __imag__ out[i] = t; __real__ out[i] = __imag__ t; }",
    "{ REAL complex t = @; out[i] = t * t; }",
    "if (@ == b[i] || !a[i]) out[i] *= 2;",
];

fn value(dice: &mut Dice, depth: usize) -> String {
    if depth == 0 {
        return dice.pick(&COMPLEX).into();
    }
    let first = value(dice, depth - 1);
    match dice.below(4) {
        0 => dice.pick(&OF_ONE).replace('@', &first),
        1 => dice.pick(&WITH_REAL).replace('@', &first).replace('#', dice.pick(&REAL)),
        // The second operand varies, so that no product is of constants.
        _ => dice.pick(&OF_TWO).replace('@', &first).replace('#', &format!("({} - a[i])", value(dice, 0))),
    }
}

/// Its one loop is `i`.
pub fn complex_case(number: u64, build: &Build) -> Case {
    let mut dice = Dice::new(number);
    let (ty, is_exact) = (dice.pick(&["float", "double"]), !build.fuses() && !build.reorders());
    let spell = |text: &str| text.replace("REAL ", &format!("{ty} ")).replace('$', &number.to_string());
    let lines = (0..1 + dice.below(2)).map(|at| {
        let depth = 1 + dice.below(2);
        Code::Line(spell(&dice.pick(&STATEMENTS[at..]).replace('@', &value(&mut dice, depth))))
    });
    let body = vec![Code::Block("for (int i = 0; i < n; i++) {".into(), lines.collect(), "}".into())];
    let head = spell(
        "#include <complex.h>\nstruct tap$ { REAL gain; REAL complex z; };\n\
         UNUSED static REAL complex mix$(REAL complex p, REAL complex q) { p *= q; return p + q; }\n\
         static APART void kernel$(int n, UNUSED REAL complex *out, UNUSED const REAL complex *a,\n    \
         UNUSED const REAL complex *b, UNUSED REAL *x, UNUSED struct tap$ *s, \
         UNUSED REAL complex w)\n{\n    REAL complex total = 0;\n",
    );
    let (data, spoil) = match is_exact {
        true => ("WITH_EXTREMES", "if (p % 2 && random_int() % 5 == 0) all[at] = odd[random_int() % 3];"),
        false => ("SMALL_INTEGERS", "(void)p;"),
    };
    let tail = spell(&format!(
        "    note(__real__ total), note(__imag__ total);\n}}\n\nstatic void call$(int n, int m, int p)\n{{\n    \
         UNUSED static const REAL odd[] = {{INFINITY, -INFINITY, NAN}};\n    choose_data({data});\n    \
         REAL *all = own_array(TYPE({ty}), 8 * n + 4), *out = m % 4 ? own_array(TYPE({ty}), 2 * n) : all + 2;\n    \
         for (int at = 0; at < 8 * n + 4; at++) {{ {spoil} }}\n    \
         REAL complex *z = (REAL complex *)all;\n    begin_call(0);\n    \
         kernel$(n, (REAL complex *)out, z + 1, z + n + 1, all + 4 * n + 4,\n        \
         (struct tap$ *)(all + 5 * n + 4), z[0]);\n    \
         end_call();\n}}\n"
    ));
    Case { number, head, body, tail, largest_size: 37, may_round_otherwise: !is_exact, ..Case::default() }
}

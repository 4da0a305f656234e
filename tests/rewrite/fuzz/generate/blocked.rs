//! Nests that are blocked by hand, some of them in ways that change the result.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// A loop over blocks and the loop in a block. `@` is the counter, `N` its limit, `B` the size and `T` the type.
const STYLES: [[&str; 2]; 7] = [
    ["for (T @@ = 0; @@ < N; @@ += B) {", "for (T @ = @@; @ < MIN(@@ + B, N); @++) {"],
    ["for (T @@ = 1; @@ < N; @@ = @@ + B) {", "for (T @ = @@; @ < @@ + B && @ < N; @++) {"],
    ["for (T @@ = 0; @@ + B <= N; @@ += B) {", "for (T @ = @@; @ < @@ + B; @++) {"],
    ["for (T @@ = 0; @@ < N; @@ += B) {", "for (T @_in = 0; @_in < B; @_in++) { UNUSED T @ = @@ + @_in;"],
    ["for (T @@ = 0; @@ < N; @@ += B) {", "for (T @ = @@; @ < (N - @@ > B ? @@ + B : N); @++) {"],
    ["for (T @@ = 0; @@ < N; @@ += B) {", "for (T @ = @@; @ <= MIN(@@ + B, N); @++) {"],
    ["for (T @@ = 0; @@ < N; @@ += B) {", "for (T @ = @@ + 1; @ < MIN(@@ + B, N); @++) {"],
];
const STATEMENTS: [&str; 10] = [
    "c[i * w + j] += a[i * w + k] * b[k * w + j];",
    "c[i * w + j] = c[i * w + j] * 3 + a[j * w + k];",
    "c[j * w + i] = a[i * w + j] + k;",
    "c[i * w + j] = c[(i + 1) * w + j] * 3 + c[i * w + j + 1] + k;",
    "c[i * w + j + 1] = c[(i + 1) * w + j] * 3 + k;",
    "c[i] = c[i] * 3 + a[j * w + k];",
    "c[i + j] = c[i + j] * 5 + k;",
    "total += a[i * w + j] ^ b[k];",
    "last = a[i * w + j] + b[k];",
    "if (j <= i) c[k * w + j] -= a[i];",
];

pub fn blocked_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let (ty, mut outer, mut inner) = (dice.mostly(50, &["int", "unsigned", "size_t", "long"]), Vec::new(), Vec::new());
    for (counter, limit) in [("i", "n"), ("j", "m"), ("k", "p")] {
        let size = dice.pick(&["4", "3", "size", "size"]);
        let spell = |text: &str| {
            text.replace('@', counter)
                .replace('T', ty)
                .replace('B', size)
                .replace(" N", &format!(" {limit}"))
                .replace("(N", &format!("({limit}"))
        };
        if counter == "i" || dice.percent(70) {
            let [blocks, block] = dice.mostly(30, &STYLES).map(spell);
            outer.insert(dice.below(outer.len() + 1), blocks);
            inner.insert(dice.below(inner.len() + 1), block);
        } else {
            inner.insert(dice.below(inner.len() + 1), spell("for (T @ = 0; @ < N; @++) {"));
        }
    }
    let mut body: Vec<_> =
        (0..1 + dice.below(4) / 3).map(|_| Code::Line(dice.mostly(20, &STATEMENTS).into())).collect();
    if inner.last().is_some_and(|last| last.contains(&format!("({ty} k"))) && dice.percent(60) {
        let sum = Code::Line(format!("sum = sum * 3 + {}[i * w + k] * b[k * w + j];", dice.mostly(70, &["a", "c"])));
        let [load, store] = ["unsigned sum = c[i * w + j];", "c[i * w + j] = sum;"].map(|it| Code::Line(it.into()));
        body = vec![load, Code::Block(inner.pop().unwrap(), vec![sum], "}".into()), store];
    }
    for opening in outer.into_iter().chain(inner).rev() {
        body = vec![Code::Block(opening, body, "}".into())];
    }
    let head = format!(
        "static APART void kernel{number}({ty} n, {ty} m, {ty} p, UNUSED {ty} size, UNUSED {ty} w, UNUSED unsigned *c,\n    \
         UNUSED const unsigned *a, UNUSED const unsigned *b)\n{{\n    unsigned total = 0, last = 0;\n"
    );
    let tail = format!(
        "    note(total), note(last);\n}}\n\nstatic void call{number}(int n, int m, int p)\n{{\n    \
         int w = MAX(MAX(n, m), p) + 8;\n    \
         void *c = shared_array(TYPE(int), w * w), *a = shared_array(TYPE(int), w * w), *b = own_array(TYPE(int), w * w);\n    \
         begin_call(0);\n    kernel{number}(n, m, p, 1 + random_int() % 6, w, c, a, b);\n    end_call();\n}}\n"
    );
    Case { number, head, body, tail, largest_size: 29, ..Case::default() }
}

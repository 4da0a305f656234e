//! Dynamic programming over intervals: several statements take the least or the greatest into one element.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In all the texts, `$` is the case's number and `@` the type of an element.
const HEAD: &str = "static APART void kernel$(int n, @ t[][n + 2], UNUSED const @ *a)
{
";
const TAIL: &str = "}

static void call$(int n, UNUSED int m, UNUSED int size)
{
    @ *t = own_array(TYPE(@), (n + 2) * (n + 2));
    const @ *a = own_array(TYPE(@), n + 2);
    begin_call(0);
    kernel$(n, (void *)t, a);
    end_call();
}
";
const TERMS: [&str; 6] =
    ["t[i][j - 1]", "t[i + 1][j]", "t[i + 1][j - 1] + 1u", "a[i] ^ a[j]", "t[i][j] / 2 + 9", "t[j][i]"];
const SPLITS: [&str; 3] =
    ["t[i][k] ^ t[k + 1][j]", "t[i][k] / 2 + t[k][j] / 2 + (a[k] & 7)", "t[i][k] / 2 - a[j - k] / 2"];

/// Most of its updates take the same extreme, and so may change places.
pub fn interval_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let (element, usual) = (dice.pick(&["unsigned", "int", "unsigned char", "short"]), dice.pick(&["MIN", "MAX"]));
    let update = |dice: &mut Dice, terms: &[&str]| {
        let (term, extreme) =
            (format!("(@)({})", dice.pick(terms)), dice.pick(&[usual, usual, usual, usual, "MIN", "MAX"]));
        match dice.below(8) {
            0 => format!("if ({term} {} t[i][j]) t[i][j] = {term};", if extreme == "MIN" { "<" } else { ">" }),
            1 => format!("if (a[j] & 1) t[i][j] = {extreme}(t[i][j], {term}); else t[i][j] = {usual}(t[i][j], a[i]);"),
            2 if terms == TERMS => format!("if (t[i][j] & 1) t[i][j] = {extreme}(t[i][j], {term});"),
            _ => format!("t[i][j] = {extreme}(t[i][j], {term});"),
        }
    };
    let spell = |text: &str| text.replace('$', &number.to_string()).replace('@', element);
    let mut body: Vec<_> = (0..1 + dice.below(3)).map(|_| Code::Line(spell(&update(&mut dice, &TERMS)))).collect();
    let splits = vec![Code::Line(spell(&update(&mut dice, &SPLITS)))];
    body.insert(
        dice.below(body.len() + 1),
        Code::Block("for (int k = i + 1; k < j; k++) {".into(), splits, "}".into()),
    );
    let row = Code::Block("for (int j = i + 1; j < n; j++) {".into(), body, "}".into());
    let body = vec![Code::Block("for (int i = n - 1; i >= 0; i--) {".into(), vec![row], "}".into())];
    Case { number, head: spell(HEAD), body, tail: spell(TAIL), largest_size: 45, ..Case::default() }
}

//! Loops that stop at the first element which passes a test. The array ends at a guard page, often before the bound.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

const ELEMENTS: [&str; 7] = ["char", "unsigned char", "short", "unsigned short", "int", "long", "float"];
const COUNTERS: [&str; 5] = ["int", "int", "size_t", "unsigned", "long"];
/// Tests of `@`, an element, and `#`, its partner in another array. Each holds for the element that is planted.
const TESTS: [&str; 6] = ["@ == key", "@ >= key", "@ != #", "@ > 99 || @ < #", "!(@ < key)", "@ && @ - # > 0"];

/// A way to walk along the arrays, in which `C` is the counter's type and `T` the element's.
#[derive(Clone, Copy)]
struct Walk {
    declaration: &'static str,
    opening: &'static str,
    /// The end of the body, and the closing line.
    closing: [&'static str; 2],
    /// The element and its partner, which the test may use several times.
    elements: [&'static str; 2],
    position: &'static str,
    /// Whether the loop ends at `n`. If not, the element must be there.
    is_bounded: bool,
    is_backwards: bool,
}

const INDEXED: Walk = Walk {
    declaration: "C i;",
    opening: "for (i = 0; i < (C)n; i++) {",
    closing: ["", "}"],
    elements: ["a[i]", "b[i]"],
    position: "i",
    is_bounded: true,
    is_backwards: false,
};
const BUMPED: Walk = Walk { declaration: "const T *p = a;", elements: ["*p", "*b"], position: "(p - a)", ..INDEXED };
const WALKS: [Walk; 9] = [
    INDEXED,
    Walk { declaration: "C i = 0;", opening: "while (i != (C)n) {", closing: ["++i;", "}"], ..INDEXED },
    Walk { declaration: "C i = 0;", opening: "for (;; i += 1) {", is_bounded: false, ..INDEXED },
    Walk { declaration: "C i = n;", opening: "while (i-- > 0) {", is_backwards: true, ..INDEXED },
    Walk {
        declaration: "C i = 0, j = 0;",
        opening: "for (; j < (C)n; i++, j++) {",
        elements: ["a[i]", "b[j]"],
        ..INDEXED
    },
    Walk { declaration: "const T *p = a, *end = a + n;", opening: "for (; p < end; p++, b++) {", ..BUMPED },
    Walk { opening: "while (n--) {", closing: ["p++; b++;", "}"], ..BUMPED },
    Walk { opening: "while (n-- > 0) { UNUSED T x = *p++, y = *b++;", elements: ["x", "y"], ..BUMPED },
    Walk { opening: "do {", closing: ["b++;", "} while (++p, 1);"], is_bounded: false, ..BUMPED },
];

/// The function that calls the kernel on `ROWS` rows, of which the last may be cut short at its planted element.
const CALLER: &str = "
static T *edge$(int which, long count)
{
    static char *ends[2];
    if (!ends[which]) {
        ends[which] = (char *)mmap(0, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 16);
        mprotect(ends[which], 1 << 16, PROT_NONE);
    }
    return (T *)(void *)ends[which] - count;
}

static void call$(int n, int m, int p)
{
    int length = n * m + 1, rows = ROWS, planted = random_int() % length, is_there = p % 3 || !IS_BOUNDED;
    long count = (long)(rows - 1) * length + (is_there && !IS_BACKWARDS ? planted + 1 : length);
    T *a = edge$(0, count), *b = edge$(1, count);
    long *out = own_array(TYPE(long), rows);
    for (long at = 0; at < count; at++) {
        b[at] = random_int() % 4 ? random_int() % 100 : LEAST;
        a[at] = is_there && at % length == planted ? (b[at] = 1, 100) : b[at];
    }
    begin_call(0);
    note(kernel$(a, b, length - (p % 5 == 0 && IS_BOUNDED && !is_there), 100, out, rows));
    end_call();
}
";

/// Its one region is the search, or a loop over rows that calls a helper with the search.
pub fn search_case(number: u64) -> Case {
    let mut dice = Dice::new(number);
    let (element, counter, walk) = (dice.pick(&ELEMENTS), dice.pick(&COUNTERS), dice.pick(&WALKS));
    let test = dice.pick(&TESTS).replace('@', walk.elements[0]).replace('#', walk.elements[1]);
    let is_helper = dice.percent(35);
    let (exit, after) = match dice.below(if is_helper { 2 } else { 5 }) {
        0 => ("return ?;", "return -1;"),
        1 => ("{ if (? % 2) return ?; break; }", "return -2 - (long)?;"),
        2 => ("break;", "return ?;"),
        3 => ("goto found;", "return -1;\nfound:\n    return ?;"),
        _ => ("{ *out = ?; break; }", "return 0;"),
    };
    let least = if element.starts_with("unsigned") || element == "char" { "0" } else { "-32768" };
    let rows = if is_helper { "1 + p % 4" } else { "1" };
    let words = [("C", counter), ("T", element), ("LEAST", least), ("ROWS", rows)];
    let flags = [("IS_BOUNDED", walk.is_bounded), ("IS_BACKWARDS", walk.is_backwards)];
    let words = [&words[..], &flags.map(|(name, holds)| (name, if holds { "1" } else { "0" }))].concat();
    let spell = |text: &str| {
        let pieces = text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let replaced = |piece: &str| {
            let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
            words
                .iter()
                .find(|(name, _)| *name == word)
                .map_or(piece.into(), |(name, new)| piece.replacen(name, new, 1))
        };
        pieces.map(replaced).collect::<String>().replace('$', &number.to_string())
    };
    let placed = |text: &str| text.replace('?', walk.position);
    let parameters = "const T *a, UNUSED const T *b, UNUSED int n, UNUSED T key";
    let kernel = format!("static APART long kernel$({parameters}, UNUSED long *out, UNUSED int rows)");
    let (name, rows) = if is_helper {
        let rows =
            "for (int r = 0; r < rows; r++)\n        out[r] = find$(a + r * n, b + r * n, n, key);\n    return 0;";
        (format!("static long find$({parameters})"), format!("\n{kernel}\n{{\n    {rows}\n}}\n"))
    } else {
        (kernel, String::new())
    };
    let mut caller = CALLER.to_owned();
    if is_helper {
        caller = caller.replace("p % 5 == 0", "0");
    }
    let lines = [format!("if ({test}) {}", placed(exit)), walk.closing[0].into()].map(Code::Line);
    Case {
        number,
        head: spell(&format!("#include <sys/mman.h>\n{name}\n{{\n    {}\n", walk.declaration)),
        body: vec![Code::Block(spell(walk.opening), lines.into(), walk.closing[1].into())],
        tail: spell(&format!("    {}\n}}\n{rows}{caller}", placed(after))),
        largest_size: 37,
        ..Case::default()
    }
}

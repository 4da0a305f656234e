//! Time loops around two sweeps of a grid whose edges meet, by remainders, by tests or through copied borders.

use crate::fuzz::case::{Case, Code};
use crate::fuzz::dice::Dice;

/// In all the texts, `$` is the case's number and `@` the type of an element.
const HEAD: &str = "static APART void kernel$(int steps, @ a[][COLUMNS + 4], @ b[][COLUMNS + 4])
{
";
const TAIL: &str = "}

static void call$(int n, UNUSED int m, UNUSED int size)
{
    @ *a = own_array(TYPE(@), (ROWS + 4) * (COLUMNS + 4)), *b = own_array(TYPE(@), (ROWS + 4) * (COLUMNS + 4));
    begin_call(0);
    kernel$(n, (void *)a, (void *)b);
    end_call();
}
";
const REACH: i32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Remainder,
    Test,
    Border,
}

/// The grid starts at 2 in each dimension, which leaves room for its border.
fn neighbour(edge: Edge, counter: &str, length: &str, by: i32) -> String {
    match edge {
        _ if by == 0 => counter.into(),
        Edge::Remainder => format!("({counter} - 2 + {length} + {by}) % {length} + 2"),
        Edge::Test if by < 0 => format!("{counter} + {by} < 2 ? {counter} + {by} + {length} : {counter} + {by}"),
        Edge::Test => format!("{counter} + {by} >= {length} + 2 ? {counter} + {by} - {length} : {counter} + {by}"),
        Edge::Border => format!("{counter} + {by}"),
    }
}

/// With the steps that tile it in time.
pub fn ring_case(number: u64) -> (Case, String) {
    let mut dice = Dice::new(number);
    let (element, rows, columns) =
        (dice.pick(&["unsigned", "unsigned char", "float"]), 5 + dice.below(20), 5 + dice.below(40));
    let (row_edge, column_edge) =
        (dice.pick(&[Edge::Remainder, Edge::Test, Edge::Border]), dice.pick(&[Edge::Remainder, Edge::Test]));
    // Each statement, with its place along the rows and the columns, and its lag.
    let (mut lines, mut places) = (Vec::new(), Vec::new());
    for (lag, from, to) in [(0, "a", "b"), (REACH, "b", "a")] {
        for (border, inner) in [("0", "ROWS"), ("1", "ROWS + 1"), ("ROWS + 2", "2"), ("ROWS + 3", "3")] {
            if row_edge == Edge::Border {
                lines.push(format!("for (int x = 2; x < COLUMNS + 2; x++) {from}[{border}][x] = {from}[{inner}][x];"));
                places.push((format!("{from}[1]"), lag));
            }
        }
        let mut term = || {
            let [down, right] = [(); 2].map(|()| dice.pick(&[-REACH, -1, -1, 0, 0, 1, 1, REACH]));
            format!(
                "{from}[{}][{}]",
                neighbour(row_edge, "y", "ROWS", down),
                neighbour(column_edge, "x", "COLUMNS", right)
            )
        };
        let sum = format!("({} + {} - {}) / 2", term(), term(), term());
        lines.push(format!(
            "for (int y = 2; y < ROWS + 2; y++) for (int x = 2; x < COLUMNS + 2; x++) {to}[y][x] = {sum};"
        ));
        places.push(("y".into(), lag + REACH));
    }
    let coordinates = |place: &dyn Fn(&str, i32) -> String| -> String {
        (1..).zip(&places).map(|(statement, (own, lag))| format!(" S{statement}:{}", place(own, *lag))).collect()
    };
    let skew = 2 * REACH;
    let mut steps = format!(
        "block steps={}{}; block rows={} modulo {rows}{}",
        dice.pick(&[1, 2, 3, 8]),
        coordinates(&|_, _| "t".into()),
        dice.pick(&[1, 3, 4, 16]),
        coordinates(&|own, lag| format!("{skew}t+{own}+{lag}"))
    );
    if dice.percent(50) {
        let along = coordinates(&|_, lag| format!("{skew}t+x+{lag}"));
        steps += &format!("; block columns={} modulo {columns}{along}", dice.pick(&[5, 16, 32]));
    }
    steps += &format!("; vectorize x@S{}", dice.pick(&[places.len() / 2, places.len()]));

    let spell = |text: &str| {
        let sized = text.replace("ROWS", &rows.to_string()).replace("COLUMNS", &columns.to_string());
        sized.replace('$', &number.to_string()).replace('@', element)
    };
    let sweeps = lines.iter().map(|line| Code::Line(spell(line))).collect();
    let body = vec![Code::Block("for (int t = 0; t < steps; t++) {".into(), sweeps, "}".into())];
    (Case { number, head: spell(HEAD), body, tail: spell(TAIL), largest_size: 19, ..Case::default() }, steps)
}

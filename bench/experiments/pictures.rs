//! The landscapes and the strategies' progress, as SVG.

use nestune_tuner::Landscape;

const WIDTH: usize = 720;
const MARGIN: usize = 60;
const CELL: usize = 6;
/// Each colour is for gaps up to its own.
const SHADES: [(f64, &str, &str); 6] = [
    (0.05, "#d7301f", "within 5%"),
    (0.2, "#fc8d59", "20%"),
    (0.5, "#fdd49e", "50%"),
    (1.0, "#c6dbef", "2x"),
    (3.0, "#6baed6", "4x"),
    (f64::INFINITY, "#08519c", "slower"),
];
const DRAWN: [(&str, &str); 5] = [
    ("queue", "#d7301f"),
    ("surrogate", "#2a9d55"),
    ("paper, unseeded", "#08519c"),
    ("random, unseeded", "#888888"),
    ("OpenTuner", "#c98a00"),
];

fn picture(height: usize, legend: impl Iterator<Item = (&'static str, &'static str)>, body: &str) -> String {
    let key = |(x, (label, colour)): (usize, (&str, &str))| {
        format!("<path d='M{x} 14h12' stroke='{colour}' stroke-width='12'/>{}", text(x + 16, 18, "start", label))
    };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}{body}</svg>\n",
        legend
            .scan(20, |x, entry| Some((std::mem::replace(x, *x + 40 + 7 * entry.0.len()), entry)))
            .map(key)
            .collect::<String>()
    )
}

fn text(x: usize, y: usize, anchor: &str, words: impl std::fmt::Display) -> String {
    format!("<text x='{x}' y='{y}' text-anchor='{anchor}'>{words}</text>\n")
}

/// Tile sizes across and unroll factors down. Of a padded landscape, the slices with no pad and with the best.
pub fn heat_maps<'a>(landscapes: impl Iterator<Item = (&'a str, &'a Landscape)>) -> String {
    let (mut body, mut top) = (String::new(), 56);
    for (name, landscape) in landscapes {
        let timed = || landscape.times.iter().filter_map(|(point, time)| Some((&point.coordinates[..], (*time)?)));
        let best = timed().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at[2]);
        for pad in [0].into_iter().chain(Some(best).filter(|&best| best > 0)) {
            let (mut paths, minimum) = (SHADES.map(|_| String::new()), landscape.minimum());
            for (at, time) in timed().filter(|(at, _)| at[2] == pad) {
                let shade = SHADES.iter().position(|(most, ..)| time / minimum - 1.0 <= *most).unwrap_or(0);
                paths[shade] += &format!("M{} {}h1", at[1], at[0]);
            }
            body += &text(MARGIN, top - 6, "start", format_args!("{name}, pad {pad}"));
            for (path, (_, colour, _)) in paths.iter().zip(SHADES) {
                let place = format!("translate({MARGIN} {}) scale({CELL})", top + CELL / 2);
                body +=
                    &format!("<path transform='{place}' stroke='{colour}' shape-rendering='crispEdges' d='{path}'/>\n");
            }
            body += &text(MARGIN - 4, top + 8, "end", "unroll 1");
            body += &text(MARGIN - 4, top + 20 * CELL, "end", 20);
            for tile in [20, 40, 60, 80, 100] {
                body +=
                    &text(MARGIN + tile * CELL - CELL / 2, top + 20 * CELL + 13, "middle", format_args!("tile {tile}"));
            }
            top += 20 * CELL + 44;
        }
    }
    picture(top - 20, SHADES.into_iter().map(|(_, colour, label)| (label, colour)), &body)
}

/// The median gap, up to 40%, against a logarithmic count of evaluations.
pub fn curves<'a>(contests: impl Iterator<Item = (&'a str, &'a Vec<(String, Vec<f64>)>)>) -> String {
    const PANEL: usize = 180;
    const TOP: usize = 56;
    let y = |gap: f64| TOP + PANEL - (gap.min(0.4) / 0.4 * PANEL as f64) as usize;
    let mut body = String::new();
    for (left, (name, contest)) in (MARGIN - 16..).step_by(PANEL + 54).zip(contests) {
        let x = |evaluations: usize| left + ((evaluations as f64).log(200.0) * PANEL as f64) as usize;
        body += &text(left, TOP - 10, "start", name);
        for percent in [0, 5, 10, 20, 30, 40] {
            let y = y(f64::from(percent) / 100.0);
            body += &format!(
                "<path d='M{left} {y}h{PANEL}' stroke='#ddd'/>{}",
                text(left - 4, y + 4, "end", format_args!("{percent}%"))
            );
        }
        body.extend([1, 5, 20, 50, 200].map(|count| text(x(count), TOP + PANEL + 15, "middle", count)));
        for (label, colour) in DRAWN {
            let curve = contest.iter().filter(|(known, _)| known == label).flat_map(|(_, curve)| curve);
            let corners = (1..=200).zip(curve).skip_while(|(_, gap)| **gap > 0.4);
            let corners: String = corners.map(|(count, gap)| format!("{},{} ", x(count), y(*gap))).collect();
            body += &format!("<polyline fill='none' stroke='{colour}' stroke-width='2' points='{corners}'/>\n");
        }
    }
    body += &text(WIDTH / 2, TOP + PANEL + 34, "middle", "evaluations");
    picture(TOP + PANEL + 44, DRAWN.into_iter(), &body)
}

//! A bar for each kernel's speedup over its fastest peer, on a logarithmic scale.

use crate::Kernel;

const ROW: usize = 18;
const WIDTH: f64 = 720.0;
/// Where a speedup of one is drawn, and how far each doubling goes.
const LEVEL: f64 = 200.0;
const DOUBLING: f64 = 72.0;

pub fn draw(kernels: &[Kernel]) -> String {
    let mut sorted: Vec<_> = kernels.iter().map(|kernel| (kernel.over_fastest_peer(), &kernel.name)).collect();
    sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
    let place = |speedup: f64| (LEVEL + DOUBLING * speedup.log2()).clamp(LEVEL - DOUBLING, WIDTH - 50.0);
    let bottom = ROW * (sorted.len() + 1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n",
        bottom + ROW
    );
    for mark in [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0] {
        let (x, y) = (place(mark), bottom + 13);
        svg += &format!(
            "<path d='M{x} 8V{bottom}' stroke='#ccc'/><text x='{x}' y='{y}' text-anchor='middle'>{mark}x</text>\n"
        );
    }
    for (row, (speedup, name)) in sorted.into_iter().enumerate() {
        let (x, y, name) = (place(speedup), ROW * (row + 1), name.replace('&', "&amp;").replace('<', "&lt;"));
        svg += &format!(
            "<path d='M{LEVEL} {y}H{x:.0}' stroke='#3b6ea5' stroke-width='12'/>\
             <text x='8' y='{y}' dy='4'>{name}</text><text x='{:.0}' y='{y}' dy='4'>{speedup:.1}x</text>\n",
            x.max(LEVEL) + 6.0
        );
    }
    svg + "</svg>\n"
}

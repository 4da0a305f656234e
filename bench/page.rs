//! The generated part of the benchmarks page.

use crate::limits::Product;
use crate::mean::geometric_mean;
use crate::{Kernel, PEERS, Results};

pub fn kernel_row(kernel: &Kernel) -> String {
    let speedups: String = kernel.peers.iter().map(|peer| format!(" {:.1}x |", peer.speedup.estimate)).collect();
    let plain = kernel.peers.first().map_or(f64::NAN, |peer| 1e3 * peer.peer_seconds);
    format!("| `{}` | {plain:.0} |{speedups} **{:.1}x** |", kernel.name, kernel.over_fastest_peer())
}

pub fn product_row(Product { element, side, transposed, gflops, openblas_gflops, .. }: &Product) -> String {
    let [a, b] = transposed.map(|is_transposed| if is_transposed { "ᵀ" } else { "" });
    let share = 100.0 * gflops / openblas_gflops;
    format!("| `{element}` A{a}B{b} | {side} | {gflops:.1} | {openblas_gflops:.1} | **{share:.0}%** |")
}

pub fn figures(Results { processor, budget_seconds, machine, kernels, products }: &Results) -> String {
    let mean = |peer: usize| geometric_mean(kernels.iter().map(|kernel| kernel.peers[peer].speedup.estimate));
    let mut lines = vec![
        format!(
            "On one core of {processor}, with {budget_seconds} s of tuning each. The core peaks at {:.0} GFLOP/s in `double`, \
             and streams {:.0} GB/s from memory.\n",
            machine.double_gflops, machine.gigabytes_per_second
        ),
        "![Each kernel's speedup over its fastest peer](benchmarks.svg)\n".into(),
        format!(
            "| Kernel | {}, ms |{} Over the fastest |",
            PEERS[0].0,
            PEERS.map(|(name, ..)| format!(" Over {name} |")).concat()
        ),
        format!("| --- |{}", " ---: |".repeat(PEERS.len() + 2)),
    ];
    lines.extend(kernels.iter().map(kernel_row));
    let means: String = (0..PEERS.len()).map(|peer| format!(" {:.1}x |", mean(peer))).collect();
    lines.push(format!(
        "| Geometric mean | |{means} **{:.1}x** |\n",
        geometric_mean(kernels.iter().map(Kernel::over_fastest_peer))
    ));
    lines.push(
        "| Product, `--fp fma` | Side | nestune, GFLOP/s | OpenBLAS | Share |\n| --- | ---: | ---: | ---: | ---: |"
            .into(),
    );
    lines.extend(products.iter().map(product_row));
    lines.join("\n") + "\n"
}

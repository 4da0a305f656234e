//! What the machine can do at best: its arithmetic peak, its memory bandwidth, and OpenBLAS's matrix products.

use std::process::Command;

use nestune_harness::VectorUnit;
use nestune_transform::Fp;
use nestune_tuner::Input;
use serde::Serialize;

use crate::{Result, Workbench};

/// The element type, the side, and whether each operand is transposed.
const PRODUCTS: [(&str, i64, [bool; 2]); 6] = [
    ("double", 499, [false, true]),
    ("double", 1000, [false, false]),
    ("double", 2001, [true, false]),
    ("float", 500, [true, false]),
    ("float", 1001, [false, false]),
    ("float", 2000, [false, true]),
];

/// The naive product of a larger side would take most of the budget. The output is right at every size.
const LARGEST_TUNED: i64 = 600;

#[derive(Serialize)]
pub struct Machine {
    pub double_gflops: f64,
    pub gigabytes_per_second: f64,
}

#[derive(Serialize)]
pub struct Product {
    pub element: &'static str,
    pub side: i64,
    pub transposed: [bool; 2],
    pub recipe: String,
    pub gflops: f64,
    pub openblas_gflops: f64,
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds and runs a program that prints two numbers.
fn measure(workbench: &Workbench, gcc: &mut Command, arguments: &[String]) -> Result<[f64; 2]> {
    let program = workbench.folder.path().join("program");
    output_of(gcc.arg("-o").arg(&program))?;
    let mut run = Command::new(program);
    // On a processor newer than itself, OpenBLAS would fall back to its AVX2 kernels.
    let core = (VectorUnit::widest() == Some(VectorUnit::Avx512)).then_some(("OPENBLAS_CORETYPE", "SkylakeX"));
    let printed = output_of(run.args(arguments).env("OPENBLAS_NUM_THREADS", "1").envs(core))?;
    let (first, second) = printed.trim().split_once(' ').ok_or("the program did not print two numbers")?;
    Ok([first.parse()?, second.parse()?])
}

pub fn machine(workbench: &Workbench) -> Result<Machine> {
    let mut gcc = Command::new("gcc");
    let [double_gflops, gigabytes_per_second] =
        measure(workbench, gcc.args(["-O3", "-march=native", "bench/machine.c"]), &[])?;
    Ok(Machine { double_gflops, gigabytes_per_second })
}

pub fn products(workbench: &Workbench) -> Result<Vec<Product>> {
    let product = |(element, side, transposed): (&'static str, i64, [bool; 2])| {
        let [a, b] = transposed.map(u8::from);
        let defines = vec![format!("REAL={element}"), format!("A_TRANSPOSED={a}"), format!("B_TRANSPOSED={b}")];
        let mut input = Input {
            sizes: vec![("n".into(), side.min(LARGEST_TUNED))],
            fp: Some(Fp::Fma),
            ..Input::new("bench/product.c".into())
        };
        input.toolchain.cc = Some("gcc".into());
        input.toolchain.defines.clone_from(&defines);
        let tuned = workbench.tune(&input)?;
        let mut gcc = Command::new("gcc");
        gcc.args(defines.iter().map(|define| format!("-D{define}"))).args(["-O2", "bench/blas.c"]);
        let [gflops, openblas_gflops] =
            measure(workbench, gcc.arg(&tuned.output).arg("-lopenblas"), &[side.to_string()])?;
        let product = Product { element, side, transposed, recipe: tuned.recipe, gflops, openblas_gflops };
        eprintln!("{}", crate::page::product_row(&product));
        Ok(product)
    };
    PRODUCTS.into_iter().map(product).collect()
}

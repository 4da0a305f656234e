//! Finds the system's isl: through pkg-config, else the copy that gcc itself depends on.

use std::path::Path;
use std::process::{Command, ExitCode};

const SHARED_LIBRARY: &str = "libisl.so.23";

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    if pkg_config::probe_library("isl").is_ok() {
        return ExitCode::SUCCESS;
    }
    let answer = Command::new("cc").arg(format!("-print-file-name={SHARED_LIBRARY}")).output();
    let path = answer.map(|answer| String::from_utf8_lossy(&answer.stdout).trim().to_owned()).unwrap_or_default();
    match Path::new(&path).parent().filter(|folder| folder.is_absolute()) {
        Some(folder) => {
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=dylib:+verbatim={SHARED_LIBRARY}");
            ExitCode::SUCCESS
        }
        None => {
            eprintln!("nestune needs the isl library: install libisl-dev (Debian, Ubuntu) or isl-devel (Fedora)");
            ExitCode::FAILURE
        }
    }
}

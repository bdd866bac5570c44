//! Links the firmware for its board's memory, and compiles the scan in C that it is measured
//! against.

use std::env;

fn main() {
    let has_feature =
        |feature: &str| env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some();
    if let Some(board) = ["microbit", "mps2", "virt", "picorv32"]
        .into_iter()
        .find(|board| has_feature(board))
    {
        let memory = format!("{}/memory", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-search={memory}/{board}");
        println!("cargo::rustc-link-search={memory}");
        if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "riscv32") {
            println!("cargo::rustc-link-arg=-Triscv.x");
        }
        println!("cargo::rustc-link-arg=-Tlink.x");
        println!("cargo::rustc-link-arg=--icf=all");
    }
    if has_feature("costs") {
        let mut build = cc::Build::new();
        build
            .file("src/scan.c")
            .opt_level(2)
            .std("c11")
            .flag("-ffreestanding")
            .warnings_into_errors(true);
        build
            .flags(has_feature("float").then_some("-DFLOAT"))
            .compile("scan");
    }
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rerun-if-changed=src/scan.c");
}

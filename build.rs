//! Compiles the C that does what Rust cannot express.

fn main() {
    let source = "src/reduce/wide.c";
    println!("cargo::rerun-if-changed={source}");
    // Fused multiply-adds would make a product's bits depend on the processor.
    cc::Build::new().file(source).flag("-ffp-contract=off").compile("cohort_glue");
}

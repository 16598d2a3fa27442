fn main() {
    // The compiler may call a function of libc's that `bare.rs` lacks: fail now, and not at load.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,defs");
}

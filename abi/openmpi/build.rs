fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.40");
}

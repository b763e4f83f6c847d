//! Binds the extension to its own copy of the library, even in a host that has loaded another.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux" || os.ends_with("bsd")) {
        println!("cargo::rustc-link-arg=-Wl,-Bsymbolic");
    }
}

//! Links the two programs that start most often at a fixed address.
//!
//! A position-independent program rewrites every pointer in its data as it starts. That costs `persist` a tenth of a
//! command's time, and each holder a private copy of those pages. Neither listens on a network. The two that do keep
//! their random addresses, as do the libraries, the heap and the stack of all four.

fn main() {
    for program in ["persist", "persistd"] {
        println!("cargo::rustc-link-arg-bin={program}=-no-pie");
    }
    // The unwinder, which would otherwise be one more library to load.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu") {
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

//! Rebuilds the program when a file is added to the embedded directory of scripts.

fn main() {
    println!("cargo::rerun-if-changed=scripts");
}

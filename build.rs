//! Sets `cfg(gpu)` when the target is a GPU of any make.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if matches!(std::env::var("CARGO_CFG_TARGET_ARCH").as_deref(), Ok("nvptx64" | "amdgpu")) {
        println!("cargo::rustc-cfg=gpu");
    }
}

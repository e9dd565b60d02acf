//! A GPU device runtime for OpenMP offload: a data-sharing stack on a slab heap.
//!
//! Each layer uses only those before it: [`gpu`], [`heap`], [`stack`], [`omp`], and the exported C
//! symbols in `abi`. Device code has no path that panics; `cargo xtask dist` refuses one.

#![no_std]
#![cfg_attr(gpu, allow(internal_features), feature(link_llvm_intrinsics))]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, asm_experimental_arch, stdarch_nvptx))]

#[cfg(not(gpu))]
extern crate std;

mod abi;
pub mod gpu;
pub mod heap;
pub mod omp;
pub mod stack;

; Rust cannot name an address space, and LLVM folds a plain cast there and back.

define ptr @nvptx_as_global(ptr %pointer) alwaysinline {
  %global = call ptr addrspace(1) asm "cvta.to.global.u64 $0, $1;", "=l,l"(ptr %pointer) memory(none) nounwind willreturn
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}

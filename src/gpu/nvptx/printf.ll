; Rust cannot define a variadic function. clang calls this one only with `-fno-builtin`.

declare i32 @vprintf(ptr, ptr)

define i32 @printf(ptr %format, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %arguments = load ptr, ptr %list
  %printed = call i32 @vprintf(ptr %format, ptr %arguments)
  ret i32 %printed
}

; clang 19's name for `vprintf`.
define i32 @__llvm_omp_vprintf(ptr %format, ptr %arguments, i32 %bytes) {
  %printed = call i32 @vprintf(ptr %format, ptr %arguments)
  ret i32 %printed
}

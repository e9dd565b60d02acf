// Keeps a second OpenMP runtime out of the process, which the first would answer with an abort.
//
// libomptarget opens "libomp.so" by name. Debian's has another soname, so the loader searches again,
// and without the program's path it may find another LLVM's on LD_LIBRARY_PATH. Opened from here, the
// name is bound to the runtime that is loaded.

#include <dlfcn.h>

// clang's constructor, which starts libomptarget, has priority 101.
__attribute__((constructor(100), visibility("hidden"))) void warpstack_one_libomp(void) {
  dlopen("libomp.so", RTLD_LAZY | RTLD_NOLOAD);
}

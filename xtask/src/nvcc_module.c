/* Wraps the runtime's PTX in a host object, in the form that nvcc gives its own relocatable code.
 * nvlink finds the code by these sections, and compiles the PTX for the program's GPU. */

__attribute__((section("__nv_relfatbin"), aligned(8))) static const unsigned char fatbin[] = {
#embed <header.fatbin>
};

__attribute__((section("__nv_module_id"), used)) static const char module_id[] = "_warpstack";

__attribute__((section(".nvFatBinSegment"))) struct {
  int magic, version;
  const void *fatbin, *unused;
} __fatbinwrap_warpstack = {0x466243b1, 1, fatbin, 0};

/* nvcc's link step defines this. It loads the program once every module has called in. */
void __cudaRegisterLinkedBinary_warpstack(void (*)(void **), void *, const void *, void (*)(void *));

/* The host calls no kernel and reads no variable of this module. */
static void register_entities(void **) {}
static void keep(void *) {}

__attribute__((constructor)) static void register_module(void) {
  __cudaRegisterLinkedBinary_warpstack(register_entities, &__fatbinwrap_warpstack, module_id, keep);
}

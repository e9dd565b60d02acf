/* The kernel that the heap service has the driver compile. */

__attribute__((visibility("hidden"))) const char warpstack_upkeep_ptx[] = {
#embed <upkeep.ptx>
    , 0};

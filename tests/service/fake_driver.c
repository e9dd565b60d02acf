/* Stands in for libcuda under the real libomptarget, as two GPUs of 4 GiB that run nothing.
 *
 * It prints what the heap service does. A program's kernel asks for 1 GiB of heap as a real one would,
 * and leaves it free. The test defines every other function of cuda.h to succeed. */
#include <cuda.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAKE(...) CUresult __VA_ARGS__
#define DONE(statement) { statement; return CUDA_SUCCESS; }

enum { GPUS = 2, MIB = 1 << 20 };
static size_t free_bytes[GPUS] = {4096L * MIB, 4096L * MIB};
/* A context is its GPU's number plus one. */
static _Thread_local size_t contexts[8], depth;
#define GPU (contexts[depth] - 1)

/* The test defines these offsets from the Rust types. */
#define WORD(base, offset) (*(volatile size_t *)((char *)(base) + (offset)))

struct module { char link[LINK_BYTES]; size_t context; const char *image; };
struct function { struct module *module; int is_upkeep; };

FAKE(cuDeviceGetCount(int *count)) DONE(*count = GPUS)
FAKE(cuDeviceGet(CUdevice *device, int ordinal)) DONE(*device = ordinal)
FAKE(cuDriverGetVersion(int *version)) DONE(*version = 12090)
FAKE(cuDeviceGetName(char *name, int length, CUdevice _)) DONE(strncpy(name, "fake", length))
FAKE(cuGetErrorName(CUresult _, const char **name)) DONE(*name = "FAKE_ERROR")
FAKE(cuGetErrorString(CUresult _, const char **name)) DONE(*name = "out of memory")
FAKE(cuDevicePrimaryCtxGetState(CUdevice _, unsigned *flags, int *active)) DONE(*flags = *active = 0)
FAKE(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu)) DONE(*context = (CUcontext)(gpu + 1L))
FAKE(cuCtxSetCurrent(CUcontext context)) DONE(contexts[depth] = (size_t)context)
FAKE(cuCtxPushCurrent(CUcontext context)) DONE(contexts[++depth] = (size_t)context)
FAKE(cuCtxPopCurrent(CUcontext *context)) DONE(*context = (CUcontext)contexts[depth--])
FAKE(cuStreamCreate(CUstream *stream, unsigned _)) DONE(*stream = malloc(1))
FAKE(cuEventCreate(CUevent *event, unsigned _)) DONE(*event = malloc(1))
FAKE(cuCtxGetLimit(size_t *value, CUlimit _)) DONE(*value = 1024)
FAKE(cuFuncGetAttribute(int *value, CUfunction_attribute _, CUfunction __)) DONE(*value = 1024)
FAKE(cuDeviceTotalMem(size_t *bytes, CUdevice _)) DONE(*bytes = 4096L * MIB)
FAKE(cuMemGetInfo(size_t *free, size_t *total)) DONE(*free = free_bytes[GPU]; *total = 4096L * MIB)
FAKE(cuMemHostAlloc(void **address, size_t bytes, unsigned _)) DONE(*address = malloc(bytes))
FAKE(cuMemAllocHost(void **address, size_t bytes)) DONE(*address = malloc(bytes))
FAKE(cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *_, CUmemAllocationGranularity_flags __)) DONE(*bytes = 2 * MIB)
FAKE(cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)) DONE(memcpy((void *)to, from, bytes))
FAKE(cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream _)) DONE(memcpy((void *)to, from, bytes))
FAKE(cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)) DONE(memcpy(to, (void *)from, bytes))
FAKE(cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream _)) DONE(memcpy(to, (void *)from, bytes))
FAKE(cuMemUnmap(CUdeviceptr _, size_t bytes)) DONE(free_bytes[GPU] += bytes)

/* libomptarget counts a kernel's parameters until it is refused. */
FAKE(cuFuncGetParamInfo(CUfunction _, size_t __, size_t *___, size_t *____)) { return CUDA_ERROR_INVALID_VALUE; }

FAKE(cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice _)) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 9
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
           : attribute == CU_DEVICE_ATTRIBUTE_WARP_SIZE                ? 32
                                                                       : 1024;
  return CUDA_SUCCESS;
}

/* The program's memory is checked against what is free, and not counted. */
FAKE(cuMemAlloc(CUdeviceptr *address, size_t bytes)) {
  *address = bytes <= free_bytes[GPU] ? (CUdeviceptr)malloc(bytes) : 0;
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

FAKE(cuMemAddressReserve(CUdeviceptr *address, size_t _, size_t __, CUdeviceptr ___, unsigned long long ____)) {
  printf("serving GPU %zu\n", GPU);
  *address = 1L << 44;
  return getenv("FAKE_OLD_DRIVER") ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

FAKE(cuMemCreate(CUmemGenericAllocationHandle *_, size_t bytes, const CUmemAllocationProp *asked, unsigned long long __)) {
  if (asked->type != CU_MEM_ALLOCATION_TYPE_PINNED || asked->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
      asked->location.id != (int)GPU || asked->win32HandleMetaData || asked->allocFlags.usage)
    abort();
  return bytes <= free_bytes[GPU] ? free_bytes[GPU] -= bytes, CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

FAKE(cuMemSetAccess(CUdeviceptr _, size_t __, const CUmemAccessDesc *access, size_t ___)) {
  if (access->location.id != (int)GPU || access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    abort();
  return CUDA_SUCCESS;
}

FAKE(cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr link)) {
  const size_t context = ((struct module *)link)->context;
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
    DONE(*(size_t *)value = context)
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    DONE(*(int *)value = context - 1)
  abort();
}

FAKE(cuModuleLoadData(CUmodule *handle, const void *image)) {
  struct module *module = calloc(1, sizeof *module);
  *module = (struct module){.context = contexts[depth], .image = image};
  DONE(*handle = (CUmodule)module)
}

FAKE(cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned _, CUjit_option *__, void **___)) {
  return cuModuleLoadData(handle, image);
}

FAKE(cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule handle, const char *name)) {
  struct module *module = (struct module *)handle;
  const Elf64_Ehdr *file = (const Elf64_Ehdr *)module->image;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(module->image + file->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + file->e_shnum; table++)
    for (size_t at = 0; table->sh_type == SHT_SYMTAB && at < table->sh_size; at += sizeof(Elf64_Sym)) {
      const Elf64_Sym *symbol = (const Elf64_Sym *)(module->image + table->sh_offset + at);
      if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
          strcmp(name, module->image + sections[table->sh_link].sh_offset + symbol->st_name))
        continue;
      *address = (CUdeviceptr)(strcmp(name, "warpstack_heap_link") ? calloc(1, symbol->st_size) : module);
      DONE(*bytes = symbol->st_size)
    }
  return CUDA_ERROR_NOT_FOUND;
}

FAKE(cuModuleGetFunction(CUfunction *handle, CUmodule module, const char *name)) {
  struct function *function = malloc(sizeof *function);
  *function = (struct function){(struct module *)module, !strcmp(name, "warpstack_upkeep")};
  if (function->is_upkeep && !strstr(function->module->image, ".entry warpstack_upkeep("))
    abort();
  DONE(*handle = (CUfunction)function)
}

static void wait_for(volatile size_t *word, size_t value) {
  for (int wait = 0; wait < 20000 && *word != value; wait++)
    usleep(1000);
}

FAKE(cuLaunchKernel(CUfunction handle, unsigned _1, unsigned _2, unsigned _3, unsigned _4, unsigned _5,
                    unsigned _6, unsigned _7, CUstream _8, void **_9, void **_10)) {
  const struct function *function = (struct function *)handle;
  const size_t mailbox = WORD(function->module->link, LINK_MAILBOX);
  /* An upkeep kernel that changes nothing gives up every granule. */
  if (function->is_upkeep)
    DONE(printf("upkeep on GPU %zu\n", GPU))
  if (mailbox && !WORD(mailbox, MAILBOX_MAPPED)) {
    WORD(mailbox, MAILBOX_WANTED) = 16;
    const size_t request = ++WORD(mailbox, MAILBOX_ASKED);
    wait_for(&WORD(mailbox, MAILBOX_ANSWERED), request);
  }
  if (getenv("FAKE_STOP")) {
    const size_t notice = WORD(function->module->link, LINK_NOTICE);
    strcpy((char *)notice + NOTICE_TEXT, getenv("FAKE_STOP"));
    WORD(notice, NOTICE_POSTED) = 1;
    wait_for(&WORD(notice, NOTICE_PRINTED), 1);
  }
  DONE(printf("kernel on GPU %zu with %zu granules\n", GPU, mailbox ? WORD(mailbox, MAILBOX_MAPPED) : 0))
}

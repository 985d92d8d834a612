// A CUDA driver and NVRTC with one card, on which nothing runs. The tests set and read the `mock_`
// variables. Functions that are not defined here are added as ones that do nothing and succeed.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CONTEXT ((void *)0x1000)
#define STREAM ((void *)0x2000)
#define INVALID_CONTEXT 201
#define NEED_CONTEXT if (current != CONTEXT) return INVALID_CONTEXT

int mock_version = 13000;
int mock_architecture = 90;
// What each launch returns.
int mock_launch_status;
// Whether a launch on a thread with no context takes the context from its stream.
int mock_streams_have_contexts = 1;
int mock_context_switches;
int mock_launches;
int mock_dependent_launches;
int mock_ptx_modules;

static __thread void *current;

int cuDriverGetVersion(int *version) { *version = mock_version; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1 << 30; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = CONTEXT; return 0; }
int cuCtxGetCurrent(void **context) { *context = current; return 0; }
int cuCtxSetCurrent(void *context) { current = context; mock_context_switches++; return 0; }
int cuStreamCreate(void **stream, unsigned flags) { NEED_CONTEXT; *stream = STREAM; return 0; }
int cuMemAlloc_v2(void **address, size_t bytes) {
    NEED_CONTEXT;
    *address = aligned_alloc(256, (bytes + 255) / 256 * 256);
    return 0;
}
int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) { return cuMemAlloc_v2(address, bytes); }
int cuMemsetD8Async(void *to, uint8_t value, size_t bytes) { memset(to, value, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuPointerGetAttributes(unsigned count, int *which, int **values) { **values = 2; return 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
    enum { MAJOR = 75, MINOR = 76 };
    *value = which == MAJOR ? mock_architecture / 10 : which == MINOR ? mock_architecture % 10 : 1;
    return 0;
}

int cuModuleLoadData(void **module, const char *binary) {
    NEED_CONTEXT;
    mock_ptx_modules += binary[0] != 0x7f;
    return 0;
}

struct Launch { unsigned sizes[7]; void *stream, *attributes; unsigned attribute_count; };

int cuLaunchKernelEx(const struct Launch *launch) {
    if (current || !mock_streams_have_contexts) { NEED_CONTEXT; }
    mock_launches++;
    mock_dependent_launches += launch->attribute_count;
    return mock_launch_status;
}

// NVRTC 12.0, which gives no cubin for a virtual architecture.
static int is_virtual;

int nvrtcVersion(int *major, int *minor) { *major = 12; *minor = 0; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = 1; return 0; }
int nvrtcGetSupportedArchs(int *architectures) { *architectures = 90; return 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { *size = is_virtual ? 0 : 4; return 0; }
int nvrtcGetCUBIN(void *program, char *cubin) { memcpy(cubin, "\177ELF", 4); return 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { *size = 4; return 0; }
int nvrtcGetPTX(void *program, char *ptx) { strcpy(ptx, "PTX"); return 0; }
int nvrtcCompileProgram(void *program, int count, const char **options) {
    is_virtual = 0;
    while (count--) is_virtual |= !strcmp(options[count], "--gpu-architecture=compute_90");
    return 0;
}

// The rest of the driver and runtime that CuPy calls: an H100's description, modules and streams.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "emulator.h"

enum { INVALID_IMAGE = 200, NOT_FOUND = 500, NOT_SUPPORTED = 801, HANDLE = 64, VERSION = 13000 };

// Set by driver.py, which translates and compiles.
void *(*load_module)(const char *ptx, const char *cubin_path);
Kernel *(*find_kernel)(void *module, const char *name);
extern char last_fault[];

int cuModuleLoadData(void **module, const char *ptx) {
  return (*module = load_module(ptx, 0)) ? 0 : INVALID_IMAGE;
}

int cuModuleLoad(void **module, const char *path) {
  return (*module = load_module(0, path)) ? 0 : INVALID_IMAGE;
}

int cuModuleGetFunction(Kernel **kernel, void *module, const char *name) {
  return (*kernel = find_kernel(module, name)) ? 0 : NOT_FOUND;
}

static int device_attribute(int attribute) {
  switch (attribute) {
    case 1: case 2: case 3: return MAX_THREADS;  // in a block, and along its x and y
    case 5: return INT32_MAX;                    // blocks along x
    case 6: case 7: return UINT16_MAX;           // along y and z
    case 8: return STATIC_SHARED;
    case 10: return WARP;
    case 16: return 132;  // multiprocessors
    case 75: return 9;   // the compute capability
    case 76: return 0;
    default: return 0;
  }
}

int cudaGetDeviceProperties(char *properties) {
  enum { KNOWN_BYTES = 700, WARP_SIZE_AT = 308 };
  memset(properties, 0, KNOWN_BYTES);
  strcpy(properties, "emulated H100");
  *(int *)(properties + WARP_SIZE_AT) = WARP;
  return 0;
}

static u64 handles = HANDLE;

// A call whose only effect is to write `value` to its first argument.
#define ANSWER(name, type, value, ...) \
  int name(type *answer, ##__VA_ARGS__) { return *answer = (value), 0; }

ANSWER(cudaDeviceGetAttribute, int, device_attribute(attribute), int attribute)
ANSWER(cuFuncGetAttribute, int, attribute == 0 ? MAX_THREADS : 0, int attribute)
ANSWER(cuDriverGetVersion, int, VERSION)
ANSWER(cudaDriverGetVersion, int, VERSION)
ANSWER(cudaRuntimeGetVersion, int, VERSION)
ANSWER(cudaGetDeviceCount, int, 1)
ANSWER(cudaGetDevice, int, 0)
ANSWER(cuCtxGetDevice, int, 0)
ANSWER(cuCtxGetCurrent, u64, HANDLE)
ANSWER(cudaEventCreateWithFlags, u64, ++handles)
ANSWER(cudaStreamCreate, u64, ++handles)
ANSWER(cudaStreamCreateWithFlags, u64, ++handles)
ANSWER(cudaStreamCreateWithPriority, u64, ++handles)

int cudaStreamIsCapturing(u64 stream, int *capturing) { return *capturing = 0; }
int cuGetErrorName(int error, const char **name) { return *name = "EMULATOR_ERROR", 0; }
int cuGetErrorString(int error, const char **text) { return *text = last_fault, 0; }

// Work is done when its call returns, so there is nothing to wait for.
#define NOTHING_TO_DO(name) int name(void) { return 0; }

NOTHING_TO_DO(cuInit)
NOTHING_TO_DO(cuModuleUnload)
NOTHING_TO_DO(cudaSetDevice)
NOTHING_TO_DO(cudaGetLastError)
NOTHING_TO_DO(cudaDeviceSynchronize)
NOTHING_TO_DO(cudaStreamSynchronize)
NOTHING_TO_DO(cudaStreamWaitEvent)
NOTHING_TO_DO(cudaStreamDestroy)
NOTHING_TO_DO(cudaEventRecord)
NOTHING_TO_DO(cudaEventQuery)
NOTHING_TO_DO(cudaEventSynchronize)
NOTHING_TO_DO(cudaEventDestroy)

int not_emulated(void) { return NOT_SUPPORTED; }

// NVRTC asks for this, and does without it.
int cuGetExportTable(void **table) { return *table = 0, NOT_SUPPORTED; }

int cuGetProcAddress_v2(const char *name, void **function, int version, u64 flags, int *status) {
  Dl_info library;
  dladdr(not_emulated, &library);
  *function = dlsym(dlopen(library.dli_fname, RTLD_NOW), name) ?: not_emulated;
  if (status) *status = 0;
  return 0;
}

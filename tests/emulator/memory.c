// Device memory: one arena that is never reused, so that an access after a free is caught too.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "emulator.h"

enum { PAGE = 4096, POISONED_BYTES = 1 << 26, DEVICE_MEMORY = 2 };
static const u64 TOTAL_BYTES = 80UL << 30;

char *arena;
u16 *valid_bytes;
Counters counters;
static u64 next_free;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void reserve_arena(void) {
  int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  arena = mmap(0, ARENA_BYTES, access, flags, -1, 0);
  valid_bytes = mmap(0, ARENA_BYTES / GRANULE * sizeof(u16), access, flags, -1, 0);
}

int is_on_device(const void *address) { return (u64)((char *)address - arena) < ARENA_BYTES; }

static u64 granules(u64 bytes) { return (bytes + GRANULE - 1) / GRANULE; }

// The granule before an allocation holds its size, and guards it. New memory reads as NaN or -1.
int cudaMalloc(char **address, u64 bytes) {
  pthread_mutex_lock(&lock);
  u64 start = next_free + GRANULE;
  next_free = start + granules(bytes) * GRANULE;
  counters.bytes_in_use += bytes;
  pthread_mutex_unlock(&lock);
  *address = arena + start;
  *(u64 *)(*address - GRANULE) = bytes;
  memset(*address, 0xFF, bytes < POISONED_BYTES ? bytes : POISONED_BYTES);
  for (u64 at = 0; at < bytes; at += GRANULE)
    valid_bytes[(start + at) / GRANULE] = bytes - at < GRANULE ? bytes - at : GRANULE;
  return 0;
}

int cudaFree(char *address) {
  if (!address) return 0;
  u64 bytes = *(u64 *)(address - GRANULE);
  memset(valid_bytes + (address - arena) / GRANULE, 0, granules(bytes) * sizeof(u16));
  u64 first_page = ((u64)address + PAGE - 1) / PAGE * PAGE, end = ((u64)address + bytes) / PAGE * PAGE;
  if (end > first_page) madvise((void *)first_page, end - first_page, MADV_DONTNEED);
  pthread_mutex_lock(&lock);
  counters.bytes_in_use -= bytes;
  pthread_mutex_unlock(&lock);
  return 0;
}

int cudaMemGetInfo(u64 *free_bytes, u64 *total_bytes) {
  *total_bytes = TOTAL_BYTES;
  *free_bytes = TOTAL_BYTES - counters.bytes_in_use;
  return 0;
}

int cudaMemcpy(char *to, const char *from, u64 bytes) {
  if (is_on_device(from) && !is_on_device(to)) {
    counters.copies_to_host++;
    counters.bytes_to_host += bytes;
  }
  memmove(to, from, bytes);
  return 0;
}

int cudaMemset(void *address, int byte, u64 bytes) {
  memset(address, byte, bytes);
  return 0;
}

int cudaMemcpyAsync(char *to, const char *from, u64 bytes) { return cudaMemcpy(to, from, bytes); }
int cudaMemsetAsync(void *address, int byte, u64 bytes) { return cudaMemset(address, byte, bytes); }
int cudaHostAlloc(void **address, u64 bytes) { return !(*address = malloc(bytes)); }

int cudaFreeHost(void *address) {
  free(address);
  return 0;
}

typedef struct {
  int kind, device;
  void *on_device, *on_host;
} PointerAttributes;

int cudaPointerGetAttributes(PointerAttributes *attributes, void *address) {
  *attributes = (PointerAttributes){is_on_device(address) ? DEVICE_MEMORY : 0, 0, address, 0};
  return 0;
}

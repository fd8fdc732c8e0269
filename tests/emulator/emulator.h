// What the driver and the translated kernels share. The structs are mirrored in driver.py.
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

enum {
  WARP = 32,
  MAX_THREADS = 1024,
  STATIC_SHARED = 48 << 10,  // a block's dynamic shared memory begins here
  DYNAMIC_SHARED = 48 << 10,
  GRANULE = 256,  // allocations start on these
};
#define ARENA_BYTES (1UL << 39)

typedef struct {
  void (*run)(char **parameters);
  u32 synchronises, shared_bytes;
  u64 launches, threads, most_loads;  // the last two are of the latest launch
} Kernel;

typedef struct {
  u64 copies_to_host, bytes_to_host, last_stream, bytes_in_use;
} Counters;

// The thread that is running.
typedef struct {
  u32 tid[3], ntid[3], ctaid[3], nctaid[3], lane;
  u32 static_shared, dynamic_shared;
  u64 loads;  // from device memory
} Running;

extern Running running;
extern Counters counters;
extern char shared_memory[], *arena;
extern u16 *valid_bytes;  // of each granule of the arena

// Records the first fault of a launch, and returns memory that is safe to use instead.
void *fault(const char *what);
void wait_for_block(void);
// Waits for the lanes in `mask`, and returns the value that each one brought.
const u64 *meet_lanes(u32 mask, u64 value);

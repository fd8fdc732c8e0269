// Included by every translated kernel. A PTX register is a u64, whatever it holds.
#include <math.h>
#include <string.h>

#include "emulator.h"

#define INLINE static inline __attribute__((always_inline))

INLINE float as_f32(u64 bits) { return (union { u32 u; float f; }){bits}.f; }
INLINE double as_f64(u64 bits) { return (union { u64 u; double f; }){bits}.f; }
INLINE u64 from_f32(float value) { return (union { float f; u32 u; }){value}.u; }
INLINE u64 from_f64(double value) { return (union { double f; u64 u; }){value}.u; }
INLINE float flush_subnormal(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

// Rounds towards an infinity or zero.
INLINE float round_towards(long double exact, float goal) {
  float nearest = exact;
  int passed = goal == 0 ? fabsl(nearest) > fabsl(exact) : goal > 0 ? nearest < exact : nearest > exact;
  return passed ? nextafterf(nearest, goal) : nearest;
}

// An address of unknown space may also be on the stack, or in a module's own data.
INLINE void *device_address(u64 address, int size, int loads, int must_be_allocated) {
  u64 offset = address - (u64)arena;
  if (address & (size - 1)) return fault("a misaligned access");
  if (offset >= ARENA_BYTES) return must_be_allocated ? fault("a host address") : (void *)address;
  running.loads += loads;
  if (offset % GRANULE + size > valid_bytes[offset / GRANULE]) return fault("an access out of bounds");
  return (void *)address;
}

INLINE void *shared_address(u32 offset, int size) {
  u64 end = offset < STATIC_SHARED ? running.static_shared : STATIC_SHARED + running.dynamic_shared;
  if (offset & (size - 1) || (u64)offset + size > end) return fault("a bad shared address");
  return shared_memory + offset;
}

enum { SHUFFLE_up, SHUFFLE_down, SHUFFLE_bfly, SHUFFLE_idx };

INLINE u32 shuffle(int mode, u32 value, int step, u32 limits, u32 mask, u64 *in_range) {
  int lane = running.lane, segment = limits >> 8 & 31;
  int bound = (lane & segment) | (limits & 31 & ~segment);
  step &= 31;
  int source = mode == SHUFFLE_up     ? lane - step
               : mode == SHUFFLE_down ? lane + step
               : mode == SHUFFLE_bfly ? lane ^ step
                                      : (lane & segment) | (step & ~segment);
  *in_range = mode == SHUFFLE_up ? source >= bound : source <= bound;
  return meet_lanes(mask, value)[*in_range ? source : lane];
}

INLINE u32 ballot(u32 mask, u64 vote) {
  const u64 *votes = meet_lanes(mask, vote);
  u32 bits = 0;
  for (int lane = 0; lane < WARP; lane++) bits |= (u32)(votes[lane] == 1) << lane;
  return bits;
}

INLINE u32 permute_bytes(u32 low, u32 high, u32 picks) {
  u64 bytes = (u64)high << 32 | low;
  u32 result = 0;
  for (int at = 0; at < 4; at++, picks >>= 4) {
    u8 byte = bytes >> 8 * (picks & 7);
    result |= (u32)(picks & 8 ? (u8)((s8)byte >> 7) : byte) << 8 * at;
  }
  return result;
}

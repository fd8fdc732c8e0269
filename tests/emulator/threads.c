// Launches. Blocks run in turn. A block's threads are fibers, each of which runs as far as it can.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "emulator.h"

enum { INVALID_VALUE = 1, LAUNCH_FAILED = 719, STACK_BYTES = 1 << 16, SAVED_REGISTERS = 6 };

typedef struct {
  void *stack_top;
  enum { READY, AT_BARRIER, AT_WARP_MEETING, DONE } state;
  u32 tid[3], mask;
  u64 loads, offered;
  const u64 *received;
  // Meetings that this lane leads. One may be read while the next is written, so there are two.
  u64 exchanged[2][WARP];
  int turn;
} Fiber;

Running running;
int reverse_order;
char last_fault[200];
char shared_memory[STATIC_SHARED + DYNAMIC_SHARED] __attribute__((aligned(GRANULE)));

static Fiber fibers[MAX_THREADS], *current;
static char stacks[MAX_THREADS][STACK_BYTES] __attribute__((aligned(64)));
static void *scheduler_stack_top;
static Kernel *kernel;
static char **parameters;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Saves the callee-saved registers and the stack in `*from`, and resumes the stack `to`.
// swapcontext does this too, but makes a system call each time.
void switch_stack(void **from, void *to);
__asm__(
    ".text\n"
    "switch_stack:\n"
    "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "  mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "  pop %rax; jmp *%rax\n");

void *fault(const char *what) {
  static char harmless[64] __attribute__((aligned(64)));
  if (!*last_fault)
    snprintf(last_fault, sizeof last_fault, "%s in block %u, thread %u", what, running.ctaid[0],
             running.tid[0]);
  return harmless;
}

static void pause_as(int state) {
  current->state = state;
  switch_stack(&current->stack_top, scheduler_stack_top);
}

void wait_for_block(void) { pause_as(AT_BARRIER); }

const u64 *meet_lanes(u32 mask, u64 value) {
  if (!(mask >> running.lane & 1)) fault("a lane outside its own mask");
  current->mask = mask;
  current->offered = value;
  pause_as(AT_WARP_MEETING);
  return current->received;
}

static void fiber_main(void) {
  kernel->run(parameters);
  pause_as(DONE);
}

static u32 in_order(u32 at, u32 count) { return reverse_order ? count - 1 - at : at; }

// Runs a thread until it waits or ends. If it can never wait, it needs no stack of its own.
static void resume(Fiber *fiber) {
  current = fiber;
  memcpy(running.tid, fiber->tid, sizeof running.tid);
  running.lane = (fiber - fibers) % WARP;
  running.loads = fiber->loads;
  if (kernel->synchronises)
    switch_stack(&scheduler_stack_top, fiber->stack_top);
  else
    kernel->run(parameters);
  fiber->loads = running.loads;
}

// Releases the lanes in the leader's mask, if all of them have arrived or ended.
static int hold_meeting(Fiber *warp, int size, Fiber *leader) {
  u32 mask = leader->mask;
  for (int lane = 0; lane < size; lane++) {
    int arrived = warp[lane].state == AT_WARP_MEETING && warp[lane].mask == mask;
    if (mask >> lane & 1 && !arrived && warp[lane].state != DONE) return 0;
  }
  u64 *values = leader->exchanged[leader->turn ^= 1];
  for (int lane = 0; lane < WARP; lane++) {
    int takes_part = lane < size && mask >> lane & 1 && warp[lane].state == AT_WARP_MEETING;
    values[lane] = takes_part ? warp[lane].offered : -1UL;
    if (takes_part) {
      warp[lane].received = values;
      warp[lane].state = READY;
    }
  }
  return 1;
}

static void run_warp(Fiber *warp, int size) {
  for (int moved = 1; moved;) {
    for (int at = 0; at < size; at++)
      if (warp[in_order(at, size)].state == READY) resume(warp + in_order(at, size));
    moved = 0;
    for (int lane = 0; lane < size; lane++)
      if (warp[lane].state == AT_WARP_MEETING) moved |= hold_meeting(warp, size, warp + lane);
  }
}

static void run_fibers(int threads) {
  for (int at = 0; at < threads; at++) {
    // Staggered, so that the stacks' tops do not share a cache set.
    void **top = (void **)(stacks[at] + STACK_BYTES - 64 * (at % 61)) - 2;
    *top = fiber_main;
    fibers[at].stack_top = top - SAVED_REGISTERS;
    fibers[at].state = READY;
  }
  int warps = (threads + WARP - 1) / WARP;
  for (int waiting = 1; waiting && !*last_fault;) {
    for (int at = 0; at < warps; at++) {
      int first = in_order(at, warps) * WARP;
      run_warp(fibers + first, threads - first < WARP ? threads - first : WARP);
    }
    waiting = 0;
    for (int at = 0; at < threads; at++) {
      if (fibers[at].state == AT_WARP_MEETING) fault("a deadlock within a warp");
      if (fibers[at].state == AT_BARRIER) {
        fibers[at].state = READY;
        waiting = 1;
      }
    }
  }
}

static void run_block(int threads) {
  memset(shared_memory, 0xFF, running.static_shared);
  memset(shared_memory + STATIC_SHARED, 0xFF, running.dynamic_shared);
  if (kernel->synchronises)
    run_fibers(threads);
  else
    for (int at = 0; at < threads; at++) resume(fibers + in_order(at, threads));
  for (int at = 0; at < threads; at++) {
    if (fibers[at].loads > kernel->most_loads) kernel->most_loads = fibers[at].loads;
    fibers[at].loads = 0;
  }
}

int cuLaunchKernel(Kernel *launched, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z,
                   u32 shared_bytes, u64 stream, char **arguments) {
  u64 threads = (u64)x * y * z, blocks = (u64)grid_x * grid_y * grid_z;
  if (!blocks || grid_x >> 31 || grid_y >> 16 || grid_z >> 16) return INVALID_VALUE;
  if (!threads || threads > MAX_THREADS || shared_bytes > DYNAMIC_SHARED) return INVALID_VALUE;
  pthread_mutex_lock(&lock);
  kernel = launched;
  parameters = arguments;
  counters.last_stream = stream;
  kernel->launches++;
  kernel->threads = blocks * threads;
  kernel->most_loads = *last_fault = 0;
  running = (Running){.ntid = {x, y, z},
                      .nctaid = {grid_x, grid_y, grid_z},
                      .static_shared = kernel->shared_bytes,
                      .dynamic_shared = shared_bytes};
  for (u32 at = 0; at < threads; at++)
    memcpy(fibers[at].tid, (u32[]){at % x, at / x % y, at / x / y}, sizeof running.tid);
  for (u64 at = 0; at < blocks && !*last_fault; at++) {
    u64 block = reverse_order ? blocks - 1 - at : at;
    u32 place[] = {block % grid_x, block / grid_x % grid_y, block / grid_x / grid_y};
    memcpy(running.ctaid, place, sizeof place);
    run_block(threads);
  }
  int failed = *last_fault != 0;
  pthread_mutex_unlock(&lock);
  return failed ? LAUNCH_FAILED : 0;
}

"""The emulator must catch the faults that it is there to catch."""

import numpy as np
import pytest

SOURCE = """
extern "C" __global__ void write_at(float* values, int at) { values[at] = 1; }
extern "C" __global__ void rotate(int* out, int waits) {
  __shared__ int held[64];
  held[threadIdx.x] = threadIdx.x;
  if (waits) __syncthreads();
  out[threadIdx.x] = held[(threadIdx.x + 32) % 64];
}
extern "C" __global__ void last_writer(int* out) { *out = blockIdx.x * 100 + threadIdx.x; }
"""


@pytest.fixture
def kernel(cuda, emulator):
    return cuda.xp.RawModule(code=SOURCE).get_function


def test_accesses_are_checked_to_the_element(cuda, kernel):
    values, on_host = cuda.xp.zeros(5, np.float32), np.zeros(5, np.float32)
    kernel("write_at")((1,), (1,), (values, np.int32(4)))
    assert values.tolist() == [0, 0, 0, 0, 1]
    freed = cuda.xp.zeros(5, np.float32).data.ptr
    for address, at, fault in (
        (values, 5, "out of bounds"),
        (values, -1, "out of bounds"),
        (freed, 0, "out of bounds"),
        (on_host.ctypes.data, 0, "a host address"),
        (values.data.ptr + 1, 0, "misaligned"),
    ):
        with pytest.raises(cuda.xp.cuda.driver.CUDADriverError, match=fault):
            kernel("write_at")((1,), (1,), (address, np.int32(at)))


@pytest.mark.parametrize("waits", [True, False])
def test_a_missing_barrier_gives_a_wrong_result(cuda, kernel, waits):
    out = cuda.xp.empty(64, np.int32)
    kernel("rotate")((1,), (64,), (out, np.int32(waits)))
    assert (out.tolist() == np.roll(np.arange(64), 32).tolist()) == waits


def test_threads_run_in_the_order_asked_for(cuda, kernel, request):
    out = cuda.xp.empty(1, np.int32)
    kernel("last_writer")((3,), (40,), (out,))
    assert int(out[0]) == {"forward": 239, "reverse": 0}[request.config.getoption("emulate")]

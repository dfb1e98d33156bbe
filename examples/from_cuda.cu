// Treadle inside a CUDA program. The program's kernels and the library's take turns on the
// program's own stream and memory, with no wait until the end. It checks its own results.
#include <cuda_runtime.h>
#include <treadle/treadle.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <treadle/treadle.hpp>
#include <vector>

namespace td = treadle;

namespace {

constexpr int side = 1024;
constexpr int count = side * side;
constexpr int block = 256;

__host__ __device__ float first_value(int i) { return static_cast<float>(i % 7 - 3); }

/// Slow on purpose: work that did not wait for it would read the wrong values.
__global__ void fill_slowly(float* x) {
  for (const auto start = clock64(); clock64() - start < 20'000'000;) {
  }
  const int i = blockIdx.x * block + threadIdx.x;
  x[i] = first_value(i);
}

__global__ void add_one(float* x) { x[blockIdx.x * block + threadIdx.x] += 1; }

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void check_treadle(treadle_status status) {
  if (status != TREADLE_OK) throw std::runtime_error(treadle_last_error());
}

/// The C++ API: relu(x) is written over x, and its row sums go to the library's memory.
td::Tensor use_tensors(float* memory, cudaStream_t native) {
  const td::Device gpu = "cuda:0";
  const td::Stream stream = td::Stream::wrap(gpu, native);
  const td::StreamScope scope(stream);
  const td::Tensor x = td::from_blob(memory, {side, side}, {.device = gpu});
  const td::Tensor sums = td::sum(td::relu(x, {.out = x}), {.axis = 1});

  stream.prepare_write(sums);
  add_one<<<side / block, block, 0, native>>>(static_cast<float*>(sums.data_ptr()));
  return sums;
}

/// The C API: x is doubled, with no tensor.
void use_flat_launcher(float* memory, cudaStream_t native) {
  treadle_device* gpu = nullptr;
  treadle_stream* stream = nullptr;
  check_treadle(treadle_device_find("cuda:0", &gpu));
  check_treadle(treadle_stream_wrap(gpu, native, &stream));
  check_treadle(treadle_flat_multiply_scalar(TREADLE_FLOAT32, memory, 2, memory, count, stream));
  treadle_stream_release(stream);
}

int count_wrong_values() {
  float* memory = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&memory, count * sizeof(float)));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  fill_slowly<<<count / block, block, 0, stream>>>(memory);
  const td::Tensor sums = use_tensors(memory, stream);
  use_flat_launcher(memory, stream);

  std::vector<float> x(count);
  check(cudaMemcpyAsync(x.data(), memory, count * sizeof(float), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaStreamDestroy(stream));
  check(cudaFree(memory));

  // A tensor outlives the stream that made it.
  const std::vector<float> got = sums.to_vector<float>();
  int wrong = 0;
  for (int row = 0; row < side; ++row) {
    float sum = 1;
    for (int i = row * side; i < (row + 1) * side; ++i) {
      const float positive = std::max(first_value(i), 0.0f);
      sum += positive;
      wrong += x[i] != 2 * positive;
    }
    wrong += got[row] != sum;
  }
  return wrong;
}

}  // namespace

int main() {
  try {
    // The first round compiles the kernels, which gives the slow one time to end.
    const int wrong = count_wrong_values() + count_wrong_values();
    std::printf("%d wrong values\n", wrong);
    return wrong == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

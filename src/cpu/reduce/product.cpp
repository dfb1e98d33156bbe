// Products of a chunk's rows, as plain loops: the oldest supported Highway cannot multiply int64
// vectors. Integers are taken as unsigned, so that they wrap.
#include "cpu/reduce/product.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/types.hpp"

namespace treadle::detail::cpu {
namespace {

template <class T>
T product_of_line(const T* line, std::int64_t length) {
  // Independent chains hide the latency of a multiplication.
  constexpr std::int64_t chain_count = 16;
  std::array<T, chain_count> chains{};
  chains.fill(1);
  std::int64_t i = 0;
  for (; i + chain_count <= length; i += chain_count) {
    for (std::int64_t k = 0; k < chain_count; ++k) chains[k] *= line[i + k];
  }
  const T whole_blocks = std::accumulate(chains.begin(), chains.end(), T{1}, std::multiplies<T>());
  return std::accumulate(line + i, line + length, whole_blocks, std::multiplies<T>());
}

template <class T>
void multiply_rows(T* totals, const T* factors, std::int64_t rows) {
  std::transform(totals, totals + rows, factors, totals, std::multiplies<T>());
}

template <class T>
void summarize_products(const Chunk& chunk, const Summary& summary) {
  const T* data = static_cast<const T*>(chunk.data);
  T* totals = summary.field<T>(0);
  std::fill_n(totals, chunk.rows, T{1});
  for (std::int64_t line = 0; line < chunk.lines(); ++line) {
    if (chunk.across) {
      multiply_rows(totals, data + line * chunk.step, chunk.rows);
    } else {
      totals[line] = product_of_line(data + line * chunk.step, chunk.length);
    }
  }
}

template <class T>
void merge_products(const Summary& left, const Summary& right, const MergeSizes& sizes) {
  multiply_rows(left.field<T>(0), right.field<T>(0), sizes.rows);
}

template <class T>
constexpr ReduceKernels products_of{summarize_products<T>, merge_products<T>};

}  // namespace

ReduceKernels prod_kernels(DType type) {
  switch (computed_as(type)) {
    case ComputeType::float32: return products_of<float>;
    case ComputeType::float64: return products_of<double>;
    case ComputeType::int32:
    case ComputeType::uint32: return products_of<std::uint32_t>;
    case ComputeType::int64:
    case ComputeType::uint64: return products_of<std::uint64_t>;
    case ComputeType::bool_: break;
  }
  unhandled();
}

}  // namespace treadle::detail::cpu

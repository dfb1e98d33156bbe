// A task owns some columns of one batch and adds their rows in order, so no two tasks meet.
#include <algorithm>

#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t task_columns = 128;
constexpr std::int64_t scatter_task_size = 16 << 10;

template <class T, class Choice>
void scatter_rows(const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  const std::int64_t rows = shape[1];
  const std::int64_t width = shape[2];
  const std::int64_t choices = call.out.shape()[1];
  const std::int64_t lowest = std::get<Scatter>(call.primitive).wraps_negative ? -choices : 0;
  // Plain addresses keep the check of a position out of the loops.
  const std::int64_t* const from = call.inputs[0].strides().data();
  const std::int64_t* const by = call.inputs[1].strides().data();
  const std::int64_t* const to = call.out.strides().data();
  const T* values = data_of<T>(call.inputs[0]);
  const Choice* indices = data_of<Choice>(call.inputs[1]);
  T* out = data_of<T>(call.out);

  const auto add_rows = [&](std::int64_t batch, std::int64_t first, std::int64_t last) {
    for (std::int64_t choice = 0; choice < choices; ++choice) {
      T* sums = out + batch * to[0] + choice * to[1];
      for (std::int64_t i = first; i < last; ++i) sums[i * to[2]] = 0;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t index = indices[batch * by[0] + row * by[1]];
      if (index < lowest || index >= choices) continue;
      T* sums = out + batch * to[0] + (index < 0 ? index + choices : index) * to[1];
      const T* terms = values + batch * from[0] + row * from[1];
      for (std::int64_t i = first; i < last; ++i) sums[i * to[2]] += terms[i * from[2]];
    }
  };
  const std::int64_t blocks = ceil_div(width, task_columns);
  const std::int64_t batches_each = ceil_div(scatter_task_size, (rows + choices) * width);
  parallel_for(ceil_div(shape[0], batches_each) * blocks, [&](std::int64_t task) {
    const std::int64_t first = task % blocks * task_columns;
    const std::int64_t start = task / blocks * batches_each;
    for (std::int64_t batch = start; batch < std::min(start + batches_each, shape[0]); ++batch) {
      add_rows(batch, first, std::min(first + task_columns, width));
    }
  });
}

template <class T>
void scatter_as(const Call& call) {
  call.inputs[1].dtype() == int64 ? scatter_rows<T, std::int64_t>(call)
                                  : scatter_rows<T, std::int32_t>(call);
}

}  // namespace

void run(const Call& call, const Scatter& /*scatter*/) {
  call.out.dtype() == float64 ? scatter_as<double>(call) : scatter_as<float>(call);
}

}  // namespace treadle::detail::cpu

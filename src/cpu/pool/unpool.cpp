// A task owns a few channels of one image and walks their windows in order, so no two tasks meet.
// Where channels lie side by side it takes a cache line of them, in loops that the compiler widens.
#include <algorithm>
#include <array>
#include <bit>

#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

/// One window's positions in the image, along one axis.
struct Span {
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::int64_t step = 1;
  /// This axis's factor in the divisor of a mean.
  std::int64_t divisor = 1;
};

Span span_of(const Pool& pool, std::size_t axis, std::int64_t position, std::int64_t windows,
             std::int64_t size) {
  if (pool.kind == Pool::Kind::adaptive_mean) {
    const std::int64_t first = position * size / windows;
    const std::int64_t end = ceil_div((position + 1) * size, windows);
    return {first, end, 1, end - first};
  }
  const std::int64_t step = pool.window.dilation[axis];
  const std::int64_t padding = pool.window.padding[axis];
  const std::int64_t start = position * pool.window.stride[axis] - padding;
  const std::int64_t stop = start + pool.kernel[axis] * step;
  Span span{start < 0 ? start + round_up(-start, step) : start, std::min(stop, size), step};
  if (pool.kind == Pool::Kind::mean) span.divisor = span.end - span.first;
  if (pool.kind == Pool::Kind::padded_mean) span.divisor = std::min(stop, size + padding) - start;
  return span;
}

/// `Lanes` neighbouring channels of one image.
template <class T>
struct Plane {
  Plane(const Tensor& tensor, std::int64_t image, std::int64_t channel)
      : first(data_of<T>(tensor) + image * tensor.strides()[0] + channel * tensor.strides()[1]),
        row_step(tensor.strides()[2]),
        column_step(tensor.strides()[3]) {}

  T* at(std::int64_t y, std::int64_t x) const { return first + y * row_step + x * column_step; }

  T* first;
  std::int64_t row_step;
  std::int64_t column_step;
};

/// Adds each lane of `values` where that lane of the image has its largest element.
template <class T, class Offset, int Lanes>
void give_to_largest(const T* values, const Plane<T>& image, const Plane<T>& out, const Span& rows,
                     const Span& columns) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  std::array<T, Lanes> best;
  std::array<Offset, Lanes> place;
  std::copy_n(image.at(rows.first, columns.first), Lanes, best.begin());
  place.fill(static_cast<Offset>(out.at(rows.first, columns.first) - out.first));
  for (std::int64_t y = rows.first; y < rows.end; y += rows.step) {
    for (std::int64_t x = columns.first; x < columns.end; x += columns.step) {
      std::array<T, Lanes> rivals;
      std::copy_n(image.at(y, x), Lanes, rivals.begin());
      const auto here = static_cast<Offset>(out.at(y, x) - out.first);
      for (int lane = 0; lane < Lanes; ++lane) {
        // Masks, since a branch here would be mispredicted half the time.
        const T rival = rivals[lane];
        // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself
        const int wins = -static_cast<int>(rival > best[lane]) | -static_cast<int>(rival != rival);
        const auto kept = std::bit_cast<Bits>(best[lane]);
        best[lane] = std::bit_cast<T>((std::bit_cast<Bits>(rival) & wins) | (kept & ~wins));
        place[lane] = (here & wins) | (place[lane] & ~wins);
      }
    }
  }
  for (int lane = 0; lane < Lanes; ++lane) out.first[place[lane] + lane] += values[lane];
}

template <class T, int Lanes>
void give_to_all(const T* values, const Plane<T>& out, const Span& rows, const Span& columns) {
  std::array<T, Lanes> shares;
  const auto divisor = static_cast<T>(rows.divisor * columns.divisor);
  for (int lane = 0; lane < Lanes; ++lane) shares[lane] = values[lane] / divisor;
  for (std::int64_t y = rows.first; y < rows.end; y += rows.step) {
    for (std::int64_t x = columns.first; x < columns.end; x += columns.step) {
      T* sums = out.at(y, x);
      for (int lane = 0; lane < Lanes; ++lane) sums[lane] += shares[lane];
    }
  }
}

template <class T, class Offset, int Lanes>
void unpool_planes(const Call& call, const Pool& pool) {
  const Shape& shape = call.out.shape();
  const Shape& windows = call.inputs[0].shape();
  const std::int64_t blocks = shape[1] / Lanes;
  parallel_for(shape[0] * blocks, [&](std::int64_t task) {
    const auto plane_of = [&](const Tensor& tensor) {
      return Plane<T>(tensor, task / blocks, task % blocks * Lanes);
    };
    const Plane<T> values = plane_of(call.inputs[0]);
    const Plane<T> image = plane_of(call.inputs.back());
    const Plane<T> out = plane_of(call.out);
    // Rows are cleared just before their first window, so that they are still in the cache.
    std::int64_t cleared = 0;
    const auto clear_up_to = [&](std::int64_t end) {
      for (; cleared < end; ++cleared) {
        for (std::int64_t x = 0; x < shape[3]; ++x) std::fill_n(out.at(cleared, x), Lanes, T{0});
      }
    };
    for (std::int64_t y = 0; y < windows[2]; ++y) {
      const Span rows = span_of(pool, 0, y, windows[2], shape[2]);
      clear_up_to(rows.end);
      for (std::int64_t x = 0; x < windows[3] && rows.first < rows.end; ++x) {
        const Span columns = span_of(pool, 1, x, windows[3], shape[3]);
        if (columns.first >= columns.end) continue;
        switch (pool.kind) {
          case Pool::Kind::max:
            give_to_largest<T, Offset, Lanes>(values.at(y, x), image, out, rows, columns);
            break;
          case Pool::Kind::sum:
          case Pool::Kind::mean:
          case Pool::Kind::padded_mean:
          case Pool::Kind::adaptive_mean:
            give_to_all<T, Lanes>(values.at(y, x), out, rows, columns);
        }
      }
    }
    clear_up_to(shape[2]);
  });
}

}  // namespace

void run(const Call& call, const Unpool& unpool) {
  if (call.out.dtype() == float64) return unpool_planes<double, std::int64_t, 1>(call, unpool.pool);
  constexpr int lanes = 16;
  const Extent extent = extent_of(call.out.shape(), call.out.strides());
  bool has_lanes = call.out.shape()[1] % lanes == 0 && (extent.last - extent.first) >> 31 == 0;
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    has_lanes = has_lanes && call.operand(slot).strides()[1] == 1;
  }
  has_lanes ? unpool_planes<float, std::int32_t, lanes>(call, unpool.pool)
            : unpool_planes<float, std::int64_t, 1>(call, unpool.pool);
}

}  // namespace treadle::detail::cpu

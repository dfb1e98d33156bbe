#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/error.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct CreateOptions {
  /// By default the type of the data or value; float32 for a real scalar or where there is none.
  std::optional<DType> dtype{};
  /// By default `default_device()`.
  std::optional<Device> device{};
  bool requires_grad = false;
};

struct RandomOptions {
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  detail::NameTheRest name_the_rest{};
  /// One seed gives the same draws on every device. Without one, each call differs.
  std::optional<std::uint64_t> seed{};
  bool requires_grad = false;
};

struct EyeOptions {
  /// By default as many as there are rows.
  std::optional<std::int64_t> n_cols{};
  detail::NameTheRest name_the_rest{};
  /// The diagonal: 0 is the main one, and positive ones lie above it.
  std::int64_t k = 0;
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  bool requires_grad = false;
};

struct LinspaceOptions {
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  detail::NameTheRest name_the_rest{};
  /// Whether `stop` is the last value, or the one after it.
  bool endpoint = true;
  bool requires_grad = false;
};

struct MeshgridOptions {
  /// With "ij" the grid's axes are in the order of the vectors. "xy" swaps the first two.
  std::string indexing = "xy";
};

struct TriangleOptions {
  /// The last diagonal that is kept: 0 is the main one, and positive ones lie above it.
  std::int64_t k = 0;
  Tensor out{};
};

struct BlobOptions {
  /// In elements; row-major by default.
  std::optional<Strides> strides{};
  DType dtype = float32;
  /// Where the memory is; the CPU by default.
  std::optional<Device> device{};
  /// Called once, with the pointer, when no tensor or queued work uses the memory any more. It is
  /// not called if `from_blob` throws, and must not throw.
  std::function<void(void*)> deleter{};
  bool read_only = false;
  /// The elements between the pointer and the view's first.
  std::int64_t offset = 0;
};

TREADLE_API Tensor empty(const Shape& shape, const CreateOptions& options = {});
TREADLE_API Tensor zeros(const Shape& shape, const CreateOptions& options = {});
TREADLE_API Tensor ones(const Shape& shape, const CreateOptions& options = {});
TREADLE_API Tensor full(const Shape& shape, Scalar value, const CreateOptions& options = {});

// These have the shape of `x`, and by default its type and device.
TREADLE_API Tensor empty_like(const Tensor& x, const CreateOptions& options = {});
TREADLE_API Tensor zeros_like(const Tensor& x, const CreateOptions& options = {});
TREADLE_API Tensor ones_like(const Tensor& x, const CreateOptions& options = {});
TREADLE_API Tensor full_like(const Tensor& x, Scalar value, const CreateOptions& options = {});

/// A matrix with ones on one diagonal, and zeros elsewhere.
TREADLE_API Tensor eye(std::int64_t n_rows, const EyeOptions& options = {});
/// `x` with zeros above diagonal `k` of its last two axes.
TREADLE_API Tensor tril(const Tensor& x, const TriangleOptions& options = {});
/// `x` with zeros below diagonal `k` of its last two axes.
TREADLE_API Tensor triu(const Tensor& x, const TriangleOptions& options = {});
/// For each vector, a new tensor with its value at every point of the grid that they span.
TREADLE_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors,
                                         const MeshgridOptions& options = {});

/// `num` evenly spaced values, by default float32. An integer type rounds them down.
TREADLE_API Tensor linspace(double start, double stop, std::int64_t num,
                            const LinspaceOptions& options = {});
TREADLE_API Tensor arange(Scalar stop, const CreateOptions& options = {});
TREADLE_API Tensor arange(Scalar start, Scalar stop, const CreateOptions& options = {});
TREADLE_API Tensor arange(Scalar start, Scalar stop, Scalar step,
                          const CreateOptions& options = {});

/// Uniform in [0, 1).
TREADLE_API Tensor rand(const Shape& shape, const RandomOptions& options = {});
/// Standard normal.
TREADLE_API Tensor randn(const Shape& shape, const RandomOptions& options = {});
/// Integers that are uniform in [low, high), by default int64.
TREADLE_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
                           const RandomOptions& options = {});
/// Restarts the one sequence from which all threads and devices draw when a call has no `seed`.
TREADLE_API void manual_seed(std::uint64_t seed);

/// A view of the caller's memory, with no copy. `pointer` is an address on the CPU and CUDA, and a
/// `cl_mem` on OpenCL.
TREADLE_API Tensor from_blob(void* pointer, const Shape& shape, const BlobOptions& options = {});

/// A row-major copy of another tensor, by default on the same device. No gradient flows back.
TREADLE_API Tensor tensor(const Tensor& data, const CreateOptions& options = {});

/// A tensor of rank 0.
TREADLE_API Tensor tensor(Scalar value, const CreateOptions& options = {});

namespace detail {
TREADLE_API Tensor copy_from_host(const void* data, const Shape& shape, DType dtype,
                                  const CreateOptions& options);
}

/// A copy of a vector, array or span, with one axis.
template <std::ranges::contiguous_range Range>
requires detail::Element<std::ranges::range_value_t<Range>> Tensor
tensor(const Range& data, const CreateOptions& options = {}) {
  return detail::copy_from_host(std::ranges::data(data), std::ranges::ssize(data),
                                detail::dtype_of<std::ranges::range_value_t<Range>>(), options);
}

/// `tensor({1.0f, 2.0f})`
template <detail::Element T>
Tensor tensor(std::initializer_list<T> data, const CreateOptions& options = {}) {
  return detail::copy_from_host(data.begin(), std::ssize(data), detail::dtype_of<T>(), options);
}

/// `tensor({{1.0f, 2.0f}, {3.0f, 4.0f}})`
template <detail::Element T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows,
              const CreateOptions& options = {}) {
  const std::int64_t columns = rows.size() == 0 ? 0 : std::ssize(*rows.begin());
  std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values;
  for (const auto& row : rows) {
    if (std::ssize(row) != columns) {
      throw ShapeError("tensor: rows must have one length, got " + std::to_string(columns) +
                       " and " + std::to_string(row.size()));
    }
    values.insert(values.end(), row.begin(), row.end());
  }
  return detail::copy_from_host(values.data(), {std::ssize(rows), columns}, detail::dtype_of<T>(),
                                options);
}

}  // namespace treadle

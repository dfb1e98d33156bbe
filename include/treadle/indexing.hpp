// Operations that read or write at positions which tensors hold. See docs/guide/indexing.md.
//
// An index out of range is a ShapeError: at once on the CPU, and at the next wait on a GPU. Where
// the size of a result depends on the data, the call waits for the device, unless `size` is given.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct PutAlongAxisOptions {
  /// `std::nullopt` takes the tensor as flat.
  std::optional<std::int64_t> axis = -1;
};

/// Writes `values` into `x` where `take_along_axis` would read. Of repeated indices, the last wins.
TREADLE_API void put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values,
                                const PutAlongAxisOptions& options = {});

struct IndexAddOptions {
  /// Multiplies the source.
  Scalar alpha = 1;
  Tensor out{};
};

/// `x`, with slice i of `source` along `axis` added to its slice `indices[i]`. Repeated indices all
/// count. With `x` itself as `out`, only those slices are touched.
TREADLE_API Tensor index_add(const Tensor& x, std::int64_t axis, const Tensor& indices,
                             const Operand& source, const IndexAddOptions& options = {});

struct SizeOptions {
  /// The length of the results, which are cut to it or padded with zeros.
  std::optional<std::int64_t> size{};
};

/// For each axis, the int64 coordinates of the elements that are not zero, in row-major order.
TREADLE_API std::vector<Tensor> nonzero(const Tensor& x, const SizeOptions& options = {});

struct RepeatOptions {
  /// By default the tensor is taken as flat.
  std::optional<std::int64_t> axis{};
  detail::NameTheRest name_the_rest{};
  /// The length of the result along the axis, which is cut to it or padded with the last slice.
  std::optional<std::int64_t> size{};
  Tensor out{};
};

/// Each slice along the axis, `repeats` times: an integer, or a tensor with a count for each slice.
TREADLE_API Tensor repeat(const Tensor& x, const Operand& repeats,
                          const RepeatOptions& options = {});

struct BincountOptions {
  /// Added up in place of ones. Floats keep their type, and others give int64.
  Tensor weights{};
  std::int64_t minlength = 0;
  detail::NameTheRest name_the_rest{};
  /// The length of the result. A value that is not below it is then out of range.
  std::optional<std::int64_t> size{};
  Tensor out{};
};

/// How often each of 0, 1, 2 and so on occurs in `x`, which has one axis of integers.
TREADLE_API Tensor bincount(const Tensor& x, const BincountOptions& options = {});

struct OneHotOptions {
  /// -1 stands for one more than the largest index, which waits for the device.
  std::int64_t num_classes = -1;
  /// By default int64.
  std::optional<DType> dtype{};
  Tensor out{};
};

/// A new last axis, with 1 at each index and 0 elsewhere. A negative index is out of range.
TREADLE_API Tensor one_hot(const Tensor& indices, const OneHotOptions& options = {});

struct MultinomialOptions {
  bool replacement = false;
  detail::NameTheRest name_the_rest{};
  /// Without one, each call differs.
  std::optional<std::uint64_t> seed{};
  Tensor out{};
};

/// Draws int64 positions along the last axis, with chances in proportion to the float `weights`.
/// Bad weights are an ArgumentError, which a GPU raises at the next wait.
TREADLE_API Tensor multinomial(const Tensor& weights, std::int64_t num_samples,
                               const MultinomialOptions& options = {});

}  // namespace treadle

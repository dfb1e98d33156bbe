// A tensor's elements as they lie in a file, whatever the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/source.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail::io {

// Empty if the library has no such type.
std::optional<DType> find_npy_type(std::string_view name);
std::optional<DType> find_safetensors_type(std::string_view name);

struct StoredTensor {
  /// Empty until the header has given it.
  std::optional<DType> type;
  Shape shape;
  bool is_column_major = false;
  bool is_big_endian = false;

  /// Appends an axis. It refuses too many of them, and a size whose bytes could not be counted.
  void add_axis(std::uint64_t size, const Source& source);
  std::int64_t bytes() const;
  /// `float_type`, where it is given, takes the place of any float type.
  DType loaded_type(std::optional<DType> float_type) const;
  std::int64_t loaded_bytes(std::optional<DType> float_type = {}) const;
};

/// Refuses, with OutOfMemory, a file whose tensors could never fit the device.
void require_room(const Source& file, std::int64_t bytes, Device device);

/// Reads the elements into a new CPU tensor of `stored.loaded_type(float_type)`.
Tensor read_tensor(Source& source, const StoredTensor& stored,
                   std::optional<DType> float_type = {});

/// A tensor's elements on the CPU in row-major order. They are copied only if they are not so yet.
class PackedTensor {
 public:
  explicit PackedTensor(const Tensor& tensor);
  std::string_view bytes() const;

 private:
  Tensor packed_;
};

std::int64_t packed_size(const Tensor& tensor);

}  // namespace treadle::detail::io

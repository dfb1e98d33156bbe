#include "io/stored_tensor.hpp"

#include <algorithm>

#include "core/shapes.hpp"
#include "core/types.hpp"
#include "platform/platform.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail::io {
namespace {

std::optional<DType> find_type(std::string_view TypeInfo::*field, std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (!name.empty() && info_of(dtype).*field == name) return dtype;
  }
  return std::nullopt;
}

/// Fills a packed CPU tensor, of the stored type, with the next elements.
void read_elements(Source& source, const StoredTensor& stored, const Tensor& tensor) {
  const std::int64_t bytes = item_bytes(*stored.type);
  char* const data = static_cast<char*>(address_of(tensor));
  char* const end = data + tensor.size() * bytes;
  source.read(data, end - data, "the data");
  if (stored.is_big_endian) {
    for (char* item = data; item != end; item += bytes) std::reverse(item, item + bytes);
  }
  // Kernels rely on true being exactly 1.
  if (stored.type == bool_) std::transform(data, end, data, [](char byte) { return byte != 0; });
}

/// Piece by piece, so that not even one tensor is held in both types.
void read_converted(Source& source, const StoredTensor& stored, const Tensor& tensor) {
  constexpr std::int64_t piece_size = 1 << 16;
  const Tensor flat = tensor.reshape({tensor.size()});
  for (std::int64_t start = 0; start < flat.size(); start += piece_size) {
    const std::int64_t size = std::min(piece_size, flat.size() - start);
    const Tensor piece = empty(size, {.dtype = stored.type, .device = "cpu"});
    read_elements(source, stored, piece);
    flat(Slice{start, start + size}).assign(piece);
  }
}

}  // namespace

std::optional<DType> find_npy_type(std::string_view name) {
  return find_type(&TypeInfo::npy_name, name);
}

std::optional<DType> find_safetensors_type(std::string_view name) {
  return find_type(&TypeInfo::safetensors_name, name);
}

void StoredTensor::add_axis(std::uint64_t size, const Source& source) {
  if (shape.size() == max_rank) source.refuse("a tensor has at most {} axes, got more", max_rank);
  shape.push_back(static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX)));
  try {
    check_shape(source.label(), shape);
  } catch (const ShapeError& error) {
    throw FormatError(error.what());
  }
}

std::int64_t StoredTensor::bytes() const { return element_count(shape) * item_bytes(*type); }

DType StoredTensor::loaded_type(std::optional<DType> float_type) const {
  return float_type && is_float(*type) ? *float_type : *type;
}

std::int64_t StoredTensor::loaded_bytes(std::optional<DType> float_type) const {
  return element_count(shape) * item_bytes(loaded_type(float_type));
}

void require_room(const Source& file, std::int64_t bytes, Device device) {
  std::int64_t room = device.memory();
  if (device.kind() == DeviceKind::cpu) room = std::min(room, process_memory_limit());
  if (bytes > room) {
    fail<OutOfMemory>("{}: it unpacks to {} bytes, but this process can have at most {} on {}",
                      file.label(), bytes, room, device);
  }
}

Tensor read_tensor(Source& source, const StoredTensor& stored, std::optional<DType> float_type) {
  source.require(stored.bytes(), "the data");
  Shape shape = stored.shape;
  if (stored.is_column_major) std::reverse(shape.begin(), shape.end());
  const Tensor tensor = empty(shape, {.dtype = stored.loaded_type(float_type), .device = "cpu"});
  (tensor.dtype() == *stored.type ? read_elements : read_converted)(source, stored, tensor);
  return stored.is_column_major ? transpose(tensor) : tensor;
}

PackedTensor::PackedTensor(const Tensor& tensor) : packed_(contiguous(tensor.to("cpu"))) {}

std::string_view PackedTensor::bytes() const {
  return {static_cast<const char*>(address_of(packed_)),
          static_cast<std::size_t>(packed_size(packed_))};
}

std::int64_t packed_size(const Tensor& tensor) {
  return tensor.size() * item_bytes(tensor.dtype());
}

}  // namespace treadle::detail::io

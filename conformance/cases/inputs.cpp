#include "cases/inputs.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstring>

#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle::cases {
namespace {

using reference::Position;
using reference::Value;

constexpr std::int64_t guard_bytes = 256;
constexpr std::int64_t row_gap = 3;

Value draw_value(const Values& values, DType dtype, std::int64_t index, std::mt19937_64& random) {
  using reference::convert;
  const auto listed = [&](double value) { return convert(reference::real(value), float64, dtype); };
  if (!values.sprinkle.empty() && random() % values.rarity == 0) {
    return listed(values.sprinkle[random() % values.sprinkle.size()]);
  }
  if (!values.cycle.empty()) return listed(values.cycle[index / values.hold % values.cycle.size()]);
  // The standard distributions differ between C++ libraries; the engine's bits do not.
  const std::uint64_t bits = random();
  if (reference::is_float(dtype)) {
    const double fraction = static_cast<double>(bits >> 11) * 0x1p-53;
    return listed(values.low + (values.high - values.low) * fraction);
  }
  if (dtype == bool_) return reference::whole(static_cast<std::int64_t>(bits & 1));
  const auto low = static_cast<std::int64_t>(std::ceil(values.low));
  const auto choices = static_cast<std::uint64_t>(static_cast<std::int64_t>(values.high) - low + 1);
  const std::uint64_t value = values.all_bits ? bits : low + bits % choices;
  return convert(reference::whole(static_cast<std::int64_t>(value)), int64, dtype);
}

/// "f32", "bf16", "u8" and so on.
std::string short_name(DType dtype) {
  std::string name(detail::info_of(dtype).safetensors_name);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

const char* layout_suffix(Layout layout) {
  switch (layout) {
    case Layout::packed: break;
    case Layout::transposed: return "_transposed";
    case Layout::column_major: return "_column_major";
    case Layout::channels_last: return "_channels_last";
    case Layout::stepped: return "_stepped";
    case Layout::reversed: return "_reversed";
    case Layout::offset: return "_offset";
    case Layout::padded: return "_padded";
    case Layout::broadcast: return "_broadcast";
  }
  return "";
}

/// The axes from the outermost in memory to the innermost.
Dims memory_order(Layout layout, std::size_t rank) {
  Dims order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<std::int64_t>(axis));
  if (rank < 2) return order;
  if (layout == Layout::transposed) std::swap(order[rank - 1], order[rank - 2]);
  if (layout == Layout::column_major) std::reverse(order.begin(), order.end());
  if (layout == Layout::channels_last)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// A layout as slices of a packed block, with the strides that they should come to.
struct Placement {
  Shape block_shape;
  Dims block_axis_of;
  std::vector<Index> slices;
  Strides strides;
  std::int64_t first = 0;

  Placement(const Shape& shape, Layout layout)
      : block_shape(shape), block_axis_of(shape), slices(shape.size(), Slice{}), strides(shape) {
    const Dims order = memory_order(layout, shape.size());
    std::int64_t block_stride = 1;
    for (std::size_t i = shape.size(); i-- > 0;) {
      const std::int64_t axis = order[i];
      const bool is_last = i + 1 == shape.size();
      std::int64_t length = shape[axis];
      std::int64_t step = 1;
      if (layout == Layout::stepped && is_last) {
        step = 2;
        length *= 2;
        slices[axis] = Slice{.step = 2};
      } else if (layout == Layout::padded && is_last) {
        slices[axis] = Slice{.stop = length};
        length += row_gap;
      } else if (layout == Layout::reversed) {
        step = -1;
        first += (length - 1) * block_stride;
        slices[axis] = Slice{.step = -1};
      } else if (layout == Layout::broadcast && i == 0) {
        step = 0;
        length = 1;
      }
      block_shape[i] = length;
      block_axis_of[axis] = static_cast<std::int64_t>(i);
      strides[axis] = step * block_stride;
      block_stride *= length;
    }
  }
};

std::vector<std::int64_t> byte_places(const Shape& shape, const Strides& strides, DType dtype,
                                      std::int64_t first) {
  std::vector<std::int64_t> places(reference::count_of(shape));
  Position position;
  position.resize(shape.size(), 0);
  for (std::int64_t& place : places) {
    place = first;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) place += position[axis] * strides[axis];
    place *= static_cast<std::int64_t>(itemsize(dtype));
    reference::advance(position, shape);
  }
  return places;
}

Array decode(const Tensor& like, const void* bytes, const std::vector<std::int64_t>& places) {
  Array array{like.shape(), like.dtype()};
  array.values.reserve(places.size());
  for (const std::int64_t place : places) {
    array.values.push_back(reference::load(array.dtype, static_cast<const char*>(bytes) + place));
  }
  return array;
}

std::uint8_t guard_byte(DType dtype) {
  if (reference::is_float(dtype)) return 0xff;
  return dtype == bool_ ? 1 : 0x5a;
}

}  // namespace

std::string describe(const Input& input) {
  std::string text = short_name(input.dtype);
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    text += axis == 0 ? '_' : 'x';
    text += std::to_string(input.shape[axis]);
  }
  return text + layout_suffix(input.layout);
}

Array draw(const Input& input, std::mt19937_64& random) {
  Shape distinct = input.shape;
  if (input.layout == Layout::broadcast && !distinct.empty()) distinct[0] = 1;
  Array array{distinct, input.dtype, std::vector<Value>(reference::count_of(distinct))};
  for (std::int64_t i = 0; i < array.size(); ++i) {
    array.values[i] = draw_value(input.values, input.dtype, i, random);
  }
  if (distinct == input.shape) return array;
  return reference::generate(input.shape, input.dtype,
                             [&](const Position& p) { return array.at(p); });
}

GuardedTensor::GuardedTensor(const Array& values, Layout layout, Device device)
    : GuardedTensor(values.shape, values.dtype, layout, device, &values) {}

GuardedTensor::GuardedTensor(const Shape& shape, DType dtype, Layout layout, Device device)
    : GuardedTensor(shape, dtype, layout, device, nullptr) {}

GuardedTensor::GuardedTensor(const Shape& shape, DType dtype, Layout layout, Device device,
                             const Array* values) {
  const Placement placement(shape, layout);
  const auto size = static_cast<std::int64_t>(itemsize(dtype));
  const std::int64_t start = guard_bytes / size + (layout == Layout::offset ? 1 : 0);
  const std::int64_t stop = start + reference::count_of(placement.block_shape);
  const std::int64_t length = stop + guard_bytes / size;
  places_ = byte_places(shape, placement.strides, dtype, start + placement.first);
  initial_bytes_.assign(length * size, guard_byte(dtype));
  for (std::size_t i = 0; values != nullptr && i < places_.size(); ++i) {
    reference::store(values->values[i], dtype, &initial_bytes_[places_[i]]);
  }
  const Tensor host = empty(length, {.dtype = dtype, .device = "cpu"});
  std::memcpy(host.data_ptr(), initial_bytes_.data(), initial_bytes_.size());
  buffer_ = host.to(device);
  const Tensor block = buffer_(Slice{start, stop}).reshape(placement.block_shape);
  view_ = transpose(block, placement.block_axis_of)(std::span<const Index>(placement.slices));
  if (layout == Layout::broadcast) view_ = broadcast_to(view_, shape);
}

std::vector<std::uint8_t> GuardedTensor::current_bytes() const {
  const Tensor host = buffer_.to("cpu");
  const auto* bytes = static_cast<const std::uint8_t*>(host.data_ptr());
  return {bytes, bytes + initial_bytes_.size()};
}

bool GuardedTensor::is_unchanged() const { return current_bytes() == initial_bytes_; }

bool GuardedTensor::guards_are_intact() const {
  std::vector<std::uint8_t> bytes = current_bytes();
  const std::size_t size = itemsize(view_.dtype());
  for (const std::int64_t place : places_) std::memcpy(&bytes[place], &initial_bytes_[place], size);
  return bytes == initial_bytes_;
}

Array GuardedTensor::values() const { return decode(view_, current_bytes().data(), places_); }

Array read_back(const Tensor& tensor) {
  const Tensor host = tensor.to("cpu");
  return decode(host, host.data_ptr(), byte_places(host.shape(), host.strides(), host.dtype(), 0));
}

}  // namespace treadle::cases

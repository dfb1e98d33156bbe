#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "treadle/device.hpp"
#include "treadle/dims.hpp"
#include "treadle/dtype.hpp"

namespace treadle {

namespace detail {
struct TensorImpl;
}

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};
/// Python's `...` in an index.
struct Ellipsis {};
/// Python's `None` in an index.
struct NewAxis {};
using Index = std::variant<std::int64_t, Slice, Ellipsis, NewAxis>;

class Operand;
class Selection;
class Tensor;

namespace detail {

template <class Item>
concept BasicItem = std::convertible_to<Item, Index> || std::unsigned_integral<Item>;
template <class Item>
concept AdvancedItem = std::same_as<Item, Tensor> || std::same_as<Item, Selection>;

[[noreturn]] TREADLE_API void throw_huge_index(std::uint64_t position);

/// An unsigned position never counts from the end: `size() - 1` of an empty vector is a mistake.
template <class Variant, class Item>
Variant index_item(const Item& item) {
  if constexpr (std::unsigned_integral<Item>) {
    const std::uint64_t position = item;
    if (static_cast<std::int64_t>(position) < 0) throw_huge_index(position);
    return static_cast<std::int64_t>(position);
  } else if constexpr (std::same_as<Item, Index>) {
    return std::visit([](const auto& held) { return Variant(held); }, item);
  } else {
    return item;
  }
}

}  // namespace detail

/// A cheap shared handle to a strided view of device memory. Copying it copies no elements, and a
/// const handle can still write them, as with a shared pointer.
class TREADLE_API Tensor {
 public:
  /// No tensor: the value of an optional argument that is left out.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  // Only a named handle can be rebound: `x(0) = y` would write nothing. Use `x(0).assign(y)`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  bool defined() const { return impl_ != nullptr; }
  const Shape& shape() const;
  /// In elements, and signed.
  const Strides& strides() const;
  DType dtype() const;
  Device device() const;
  int ndim() const;
  std::int64_t size() const;
  /// True for borrowed memory that was marked so, and for broadcast views.
  bool is_read_only() const;

  /// This tensor if it is on that device already, else a copy there.
  Tensor to(Device device) const;
  /// Always a new tensor. Floats become integers of 32 and 64 bits by truncating and saturating,
  /// with NaN as 0. Narrower integers keep the low bits of the int32. Integers wrap.
  Tensor astype(DType dtype) const;
  Tensor reshape(const Shape& shape) const;
  /// A row-major copy.
  Tensor copy() const;
  /// Writes `source`, broadcast and converted, into this view.
  const Tensor& assign(const Operand& source) const;

  /// The only element. Waits for the device.
  template <detail::Element T = double>
  T item() const {
    T value{};
    require_one_element();
    read(&value, detail::dtype_of<T>());
    return value;
  }

  /// The elements in row-major order, converted to T. Waits for the device.
  template <detail::Element T>
  std::vector<T> to_vector() const {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(size()));
    read(values.data(), detail::dtype_of<T>());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The first element's address on its device. It does not wait for queued work. From then on the
  /// memory counts as shared, so the library never assumes that it is unchanged.
  void* data_ptr() const;

  /// A view, by NumPy's basic indexing: `x(1, Slice{.step = 2})`.
  template <detail::BasicItem... Items>
  Tensor operator()(const Items&... items) const {
    return (*this)(std::span<const Index>(
        std::array<Index, sizeof...(Items)>{detail::index_item<Index>(items)...}));
  }
  Tensor operator()(std::span<const Index> items) const;
  /// With a mask or an integer tensor among the items, it is NumPy's advanced indexing:
  /// `Tensor columns = x(Slice{}, picks)`, or `x(x < 0).assign(0)`.
  template <class... Items>
  Selection operator()(const Items&... items) const requires(detail::AdvancedItem<Items> || ...);

  // Gradients: see docs/guide/training.md.

  bool requires_grad() const;
  /// Makes this float tensor a leaf, whose `grad` is filled by `backward`, or undoes that.
  Tensor requires_grad(bool wanted) const;
  /// Adds this tensor's gradient into the `grad` of each leaf that it came from, and frees what was
  /// saved for that. `gradient` weights the elements, and is needed if there are several.
  void backward(const Tensor& gradient = {}) const;
  /// A leaf's gradient, or if it has none, an undefined handle.
  Tensor grad() const;
  /// Drops a leaf's gradient.
  void zero_grad() const;
  /// A view of the same memory that needs no gradient.
  Tensor detach() const;

  // For the library's own use.
  explicit Tensor(std::shared_ptr<detail::TensorImpl> impl) : impl_(std::move(impl)) {}
  detail::TensorImpl& impl() const {
    if (!impl_) throw_undefined();
    return *impl_;
  }
  const std::shared_ptr<detail::TensorImpl>& shared_impl() const { return impl_; }

 private:
  [[noreturn]] static void throw_undefined();
  void require_one_element() const;
  void read(void* destination, DType dtype) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// An argument that may be a tensor or a plain number, or where it is optional, neither.
class Operand {
 public:
  Operand() = default;
  Operand(std::nullopt_t /*none*/) {}
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(Scalar scalar) : scalar_(scalar), is_scalar_(true) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T value) : Operand(Scalar(value)) {}

  bool defined() const { return is_scalar_ || tensor_.defined(); }
  bool is_scalar() const { return is_scalar_; }
  const Tensor& tensor() const { return tensor_; }
  Scalar scalar() const { return scalar_; }

 private:
  Tensor tensor_;
  Scalar scalar_;
  bool is_scalar_ = false;
};

/// An `Index`, a mask or a tensor of integers.
using AdvancedIndex = std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Tensor>;

/// The elements of a tensor that masks and integer tensors pick. No view can show them, so each
/// conversion to a Tensor copies them, and `assign` writes to the original. An index out of range
/// is a ShapeError: at once on the CPU, and at the next wait on a GPU.
class TREADLE_API Selection {
 public:
  Selection(Tensor x, std::vector<AdvancedIndex> items)
      : x_(std::move(x)), items_(std::move(items)) {}
  Selection(const Selection&) = default;
  // `x(i) = x(j)` would write nothing. Use `x(i).assign(x(j))`.
  Selection& operator=(const Selection&) = delete;

  /// A new tensor. With a mask, it waits for the device to count the elements.
  Tensor copy() const;
  operator Tensor() const { return copy(); }
  operator Operand() const { return copy(); }

  /// Writes `source`, broadcast and converted. Of repeated indices, the last wins.
  void assign(const Operand& source) const;
  // As in NumPy, these read, compute and assign, so a repeated index counts once.
  void operator+=(const Operand& other) const;
  void operator-=(const Operand& other) const;
  void operator*=(const Operand& other) const;
  void operator/=(const Operand& other) const;
  // Without these, the forms for tensors would change only a copy.
  void operator%=(const Operand& other) const = delete;
  void operator&=(const Operand& other) const = delete;
  void operator|=(const Operand& other) const = delete;
  void operator^=(const Operand& other) const = delete;
  void operator<<=(const Operand& other) const = delete;
  void operator>>=(const Operand& other) const = delete;

 private:
  Tensor x_;
  std::vector<AdvancedIndex> items_;
};

template <class... Items>
Selection Tensor::operator()(const Items&... items) const
    requires(detail::AdvancedItem<Items> || ...) {
  return {*this, {detail::index_item<AdvancedIndex>(items)...}};
}

/// The options of an operation that has no others. `out` receives the result and is returned. It
/// has the result's shape and a type of the same or a higher kind, and may overlap the inputs.
struct OutOptions {
  Tensor out{};
};

/// The values, shortened with "..." when there are many, then the type and device.
TREADLE_API std::string to_string(const Tensor& tensor);
TREADLE_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace treadle

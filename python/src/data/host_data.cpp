// Tensors from Python data: NumPy arrays, nested lists and numbers.
#include "data/host_data.hpp"

#include <set>
#include <vector>

#include "arguments.hpp"
#include "treadle/detail/host_view.hpp"

namespace treadle::python {
namespace {

/// The numbers in nested lists, in row-major order.
class NestedNumbers {
 public:
  explicit NestedNumbers(nb::handle data) { visit(data, 0); }

  Tensor to_host_tensor(std::optional<DType> wanted) const {
    if (!wanted && array_types_.size() == 1 && numbers_in_arrays_ == numbers_.size()) {
      wanted = dtype_named(*array_types_.begin());
    }
    if (has_reals_ || numbers_.empty()) return stored_as<double>(wanted.value_or(float32));
    const DType dtype = wanted.value_or(has_huge_ ? uint64 : has_integers_ ? int64 : bool_);
    if (detail::is_integer(dtype)) require_range(dtype);
    // No integer type carries both a negative number and one past int64.
    if (has_huge_ && has_negatives_) return stored_as<double>(dtype);
    return has_huge_ ? stored_as<std::uint64_t>(dtype) : stored_as<std::int64_t>(dtype);
  }

 private:
  void visit(nb::handle item, std::size_t depth) {
    if (is_list_or_tuple(item) || PyRange_Check(item.ptr())) {
      // A tuple cannot change under us while an item's own code runs.
      const nb::tuple items(item);
      note_length(depth, static_cast<std::int64_t>(items.size()));
      for (const nb::handle inner : items) visit(inner, depth + 1);
    } else if (const auto number = as_scalar(item)) {
      if (depth != shape_.size()) refuse_ragged(depth);
      has_reals_ |= number->dtype() == float64;
      has_integers_ |= number->dtype() == int64;
      has_huge_ |= number->dtype() == uint64;
      has_negatives_ |= number->as<double>() < 0;
      numbers_.push_back(*number);
    } else if (nb::hasattr(item, "__dlpack__") && nb::hasattr(item, "tolist")) {
      const std::size_t before = numbers_.size();
      visit(item.attr("tolist")(), depth);
      numbers_in_arrays_ += numbers_.size() - before;
      // PyTorch writes "torch.float32".
      const std::string type = nb::str(nb::getattr(item, "dtype", nb::none())).c_str();
      array_types_.insert(type.substr(type.rfind('.') + 1));
    } else {
      throw DTypeError("tensor: data must be an array, nested lists or a real number, got " +
                       class_of(item));
    }
  }

  void note_length(std::size_t depth, std::int64_t length) {
    const bool reached_the_bottom = !numbers_.empty() || (!shape_.empty() && shape_.back() == 0);
    if (depth == shape_.size() && !reached_the_bottom) shape_.push_back(length);
    if (depth >= shape_.size() || shape_[depth] != length) refuse_ragged(depth);
  }

  [[noreturn]] void refuse_ragged(std::size_t depth) const {
    throw ShapeError("tensor: nested lists must be regular, but an item at depth " +
                     std::to_string(depth) + " does not fit the shape " + to_string(shape_));
  }

  void require_range(DType dtype) const {
    const auto require = [&](auto value) {
      if (detail::info_of(dtype).holds(value)) return;
      throw ArgumentError("tensor: integers must fit in " + to_string(dtype) + ", got " +
                          std::to_string(value));
    };
    for (const Scalar number : numbers_) {
      number.dtype() == uint64 ? require(number.as<std::uint64_t>())
                               : require(number.as<std::int64_t>());
    }
  }

  template <class T>
  Tensor stored_as(DType dtype) const {
    std::vector<T> values;
    values.reserve(numbers_.size());
    for (const Scalar number : numbers_) values.push_back(number.as<T>());
    return tensor(values, {dtype, Device("cpu")}).reshape(shape_);
  }

  Shape shape_;
  std::vector<Scalar> numbers_;
  std::size_t numbers_in_arrays_ = 0;
  std::set<std::string> array_types_;
  bool has_reals_ = false;
  bool has_integers_ = false;
  bool has_huge_ = false;
  bool has_negatives_ = false;
};

/// The NumPy type, in native byte order, that carries an array's values to a tensor.
nb::object carrying_type(nb::handle dtype) {
  const char kind = nb::cast<char>(dtype.attr("kind"));
  const auto bytes = nb::cast<int>(dtype.attr("itemsize"));
  const std::string npy_name = kind + std::to_string(bytes);
  for (const DType own : detail::all_dtypes) {
    if (detail::info_of(own).npy_name == npy_name) return dtype.attr("newbyteorder")("=");
  }
  throw DTypeError("tensor: an array must hold booleans, integers or floats, got " +
                   nb::cast<std::string>(dtype.attr("name")));
}

/// The array itself, or a copy in a form that DLPack can carry and a tensor can hold.
nb::object shareable_array(nb::handle data) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object given = numpy.attr("asarray")(data);
  nb::object array = numpy.attr("asarray")(given, carrying_type(given.attr("dtype")));
  const nb::object flags = array.attr("flags");
  // NumPy can export a read-only array only from version 2.1 on.
  const bool can_export = nb::cast<bool>(flags.attr("writeable")) ||
                          std::string(nb::str(numpy.attr("__version__")).c_str()) >= "2.1";
  return can_export && nb::cast<bool>(flags.attr("aligned")) ? array : array.attr("copy")();
}

}  // namespace

std::optional<Tensor> view_of_data(nb::handle data) {
  if (!nb::hasattr(data, "__dlpack__")) return std::nullopt;
  if (!is_numpy(data, "ndarray")) return from_dlpack(data);
  const nb::object array = shareable_array(data);
  if (!array.is(data) && nb::cast<bool>(array.attr("flags").attr("owndata"))) return std::nullopt;
  return from_dlpack(array);
}

Tensor copy_of_data(nb::handle data, const CreateOptions& options) {
  const bool from_numpy = is_numpy(data, "ndarray") || is_numpy(data, "generic");
  if (!from_numpy && !nb::hasattr(data, "__dlpack__")) {
    const NestedNumbers numbers(data);
    return unlocked([&] {
      const Device device = options.device ? *options.device : default_device();
      return numbers.to_host_tensor(options.dtype).to(device);
    });
  }
  const Tensor view = from_numpy ? from_dlpack(shareable_array(data)) : from_dlpack(data);
  const bool is_host_data = !is_tensor(data) && view.device().kind() == DeviceKind::cpu;
  return unlocked(
      [&] { return is_host_data ? detail::copy_from_host(view, options) : tensor(view, options); });
}

Tensor to_indices(nb::handle indices, Device device) {
  if (is_tensor(indices)) return tensor_in(indices);
  const Tensor host = copy_of_data(indices, {.device = Device("cpu")});
  // An empty list has no type of its own, and a device may lack the narrow ones.
  const bool widens = detail::is_integer(host.dtype()) ? host.dtype() != uint64
                                                       : host.size() == 0 && host.dtype() != bool_;
  return unlocked([&] { return (widens ? host.astype(int64) : host).to(device); });
}

}  // namespace treadle::python

#include "onnx/operators/arguments.hpp"

#include "onnx/file/types.hpp"

namespace treadle::detail::onnx {
namespace {

template <class T>
T only_value(std::string_view name, const std::vector<T>& values,
             const std::optional<T>& fallback) {
  if (values.empty() && fallback) return *fallback;
  if (values.size() != 1) fail<ShapeError>("{} must be one value, got {}", name, values.size());
  return values[0];
}

}  // namespace

Tensor Arguments::operator[](std::size_t position) const {
  if (!has(position)) return {};
  const ValueId id = node_.inputs[position];
  return node_.is_on_host ? frame_.on_host(id) : frame_.on_device(id);
}

Operand Arguments::operand(std::size_t position) const {
  if (!has(position)) return {};
  const ValueId id = node_.inputs[position];
  const bool is_number = frame_.program().is_on_host[id] && layout(position).ndim() == 0;
  return is_number ? Operand(host_scalar(frame_.on_host(id))) : (*this)[position];
}

std::vector<Tensor> Arguments::tensors_from(std::size_t first) const {
  std::vector<Tensor> tensors;
  for (std::size_t i = first; i < node_.inputs.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const Tensor* Arguments::host_input(std::string_view name) const {
  const std::optional<std::size_t> position = node_.op->find_input(name);
  return position && has(*position) ? &frame_.on_host(node_.inputs[*position]) : nullptr;
}

const Attribute* Arguments::attribute(std::string_view name, Attribute::Kind kind) const {
  const Attribute* found = node_.attribute(name);
  if (found != nullptr && found->kind != kind) {
    fail<FormatError>("the attribute {} has the wrong type", name);
  }
  return found;
}

bool Arguments::given(std::string_view name) const {
  const Tensor* input = host_input(name);
  return input != nullptr ? input->size() > 0 : node_.attribute(name) != nullptr;
}

std::vector<std::int64_t> Arguments::integers(std::string_view name) const {
  if (const Tensor* input = host_input(name)) return host_elements<std::int64_t>(*input);
  const Attribute* found = attribute(name, Attribute::Kind::integers);
  return found != nullptr ? found->integers : std::vector<std::int64_t>();
}

std::vector<double> Arguments::reals(std::string_view name) const {
  if (const Tensor* input = host_input(name)) return host_elements<double>(*input);
  const Attribute* found = attribute(name, Attribute::Kind::reals);
  return found != nullptr ? found->reals : std::vector<double>();
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  const Attribute* found = attribute(name, Attribute::Kind::texts);
  return found != nullptr ? found->texts : std::vector<std::string>();
}

std::int64_t Arguments::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  return only_value(name, integers(name), fallback);
}

double Arguments::real(std::string_view name, std::optional<double> fallback) const {
  return only_value(name, reals(name), fallback);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): as the others
std::string Arguments::text(std::string_view name, std::optional<std::string> fallback) const {
  return only_value(name, texts(name), fallback);
}

DType Arguments::type(std::string_view name, std::optional<DType> fallback) const {
  // It was checked at load.
  return fallback && !given(name) ? *fallback : find_dtype(integer(name)).value();
}

Scalar Arguments::scalar(std::string_view name) const { return host_scalar(*host_input(name)); }

bool Arguments::flag(std::string_view name, bool fallback) const {
  const std::int64_t value = integer(name, fallback);
  if (value != 0 && value != 1) fail<ArgumentError>("{} must be 0 or 1, got {}", name, value);
  return value == 1;
}

std::int64_t Arguments::count(std::string_view name, std::optional<std::int64_t> fallback) const {
  const std::int64_t value = integer(name, fallback);
  if (value < 1 || value > INT32_MAX) {
    fail<ArgumentError>("{} must be at least 1 and below 2^31, got {}", name, value);
  }
  return value;
}

std::int64_t Arguments::axis(std::optional<std::int64_t> fallback) const {
  return normalize_axis("axis", integer("axis", fallback), layout(0).ndim());
}

Dims Arguments::axes(std::size_t fallback) const {
  Dims axes = integers("axes");
  if (!given("axes")) {
    for (std::size_t axis = 0; axis < fallback; ++axis) axes.push_back(axis);
  }
  axis_mask("axes", axes, layout(0).ndim());  // refuses one that is out of range or repeated
  for (std::int64_t& axis : axes) axis += axis < 0 ? layout(0).ndim() : 0;
  return axes;
}

void refuse_form(std::string_view form) { fail<FormatError>("Treadle does not support {}", form); }

}  // namespace treadle::detail::onnx

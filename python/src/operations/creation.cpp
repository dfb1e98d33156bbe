// New tensors.
#include "arguments.hpp"

namespace treadle::python {
namespace {

auto dtype_argument() { return "dtype"_a = nb::none(); }
auto device_argument() { return "device"_a = nb::none(); }
auto leaf_argument() { return "requires_grad"_a = false; }

void bind_filled(nb::module_& module, const char* name,
                 Tensor (*create)(const Shape&, const CreateOptions&), const char* doc) {
  module.def(
      name,
      [create](const Shape& shape, Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
        return compute({}, [&] { return create(shape, {dtype.value, device.value, is_leaf}); });
      },
      "shape"_a, dtype_argument(), device_argument(), nb::kw_only(), leaf_argument(), doc);
}

void bind_random(nb::module_& module, const char* name,
                 Tensor (*draw)(const Shape&, const RandomOptions&), const char* doc) {
  module.def(
      name,
      [name, draw](const Shape& shape, Like<DType> dtype, const Like<Device>& device,
                   const SeedObject& seed, bool is_leaf) {
        const RandomOptions options{.dtype = dtype.value,
                                    .device = device.value,
                                    .seed = to_optional_seed(name, seed),
                                    .requires_grad = is_leaf};
        return compute({}, [&] { return draw(shape, options); });
      },
      "shape"_a, dtype_argument(), device_argument(), nb::kw_only(), "seed"_a = nb::none(),
      leaf_argument(), doc);
}

TensorObject count(Scalar start, const Annotated<"int | float">& stop, Scalar step,
                   Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
  const Scalar first = stop.is_none() ? Scalar(0) : start;
  const Scalar end = stop.is_none() ? start : to_scalar(stop);
  return compute({}, [&] {
    return arange(first, end, step, {dtype.value, device.value, is_leaf});
  });
}

TensorObject draw_integers(std::int64_t low, std::optional<std::int64_t> high, const Shape& shape,
                           Like<DType> dtype, const Like<Device>& device, const SeedObject& seed) {
  const RandomOptions options{
      .dtype = dtype.value, .device = device.value, .seed = to_optional_seed("randint", seed)};
  return compute({}, [&] { return randint(high ? low : 0, high.value_or(low), shape, options); });
}

}  // namespace

void bind_creation(nb::module_& module) {
  module.def(
      "tensor",
      [](const DataObject& data, Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
        return to_object(copy_of_data(data, {dtype.value, device.value}).requires_grad(is_leaf));
      },
      "data"_a, dtype_argument(), device_argument(), nb::kw_only(), leaf_argument(),
      "A row-major copy of a tensor, an array, nested lists or a number.");
  bind_filled(module, "empty", &empty, "A tensor whose values are not set, by default float32.");
  bind_filled(module, "zeros", &zeros, "A tensor of zeros, by default float32.");
  bind_filled(module, "ones", &ones, "A tensor of ones, by default float32.");
  module.def(
      "full",
      [](const Shape& shape, Scalar value, Like<DType> dtype, const Like<Device>& device,
         bool is_leaf) {
        return compute({}, [&] {
          return full(shape, value, {dtype.value, device.value, is_leaf});
        });
      },
      "shape"_a, "fill_value"_a, dtype_argument(), device_argument(), nb::kw_only(),
      leaf_argument(),
      "A tensor of one value: by default float32, int64 or bool, after that value.");
  module.def("arange", &count, "start"_a, "stop"_a = nb::none(), "step"_a = 1, dtype_argument(),
             device_argument(), nb::kw_only(), leaf_argument(),
             "Numbers from `start` to before `stop`, `step` apart. With one argument, they\n"
             "count from 0 to before it.");
  bind_random(module, "rand", &rand,
              "Uniform draws in [0, 1). A seed gives the same on every device.");
  bind_random(module, "randn", &randn,
              "Standard normal draws. A seed gives the same on every device.");
  module.def("randint", &draw_integers, "low"_a, "high"_a = nb::none(), "shape"_a = nb::tuple(),
             dtype_argument(), device_argument(), nb::kw_only(), "seed"_a = nb::none(),
             "Uniform integers from `low` to before `high`, by default int64. With one bound,\n"
             "they go from 0 to before it. A seed gives the same on every device.");
  module.def(
      "manual_seed",
      [](const SeedObject& given) {
        const std::uint64_t seed = to_seed("manual_seed", given);
        unlocked([&] { manual_seed(seed); });
      },
      "seed"_a,
      "Restarts the one sequence from which every call without a `seed` draws, on all\n"
      "threads and devices and in compiled functions.");
}

}  // namespace treadle::python

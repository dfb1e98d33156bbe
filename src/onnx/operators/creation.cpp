// Operators that make a tensor from sizes and numbers.
#include <bit>

#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {
namespace {

Tensor constant_of_shape(In in) {
  const Tensor value = in.has(1) ? tensor(in.scalar("value"), in.made_as(in.layout(1).dtype()))
                                 : tensor(0, in.made_as(float32));
  return broadcast_to(value, in.integers("input"));
}

Tensor range_of(In in) {
  return arange(in.scalar("start"), in.scalar("limit"), in.scalar("delta"),
                in.made_as(in.layout(0).dtype()));
}

Tensor eye_like(In in) {
  const Tensor& x = in.layout(0);
  require_rank("input", x, 2, 2);
  return eye(x.shape()[0], {.n_cols = x.shape()[1],
                            .k = in.integer("k", 0),
                            .dtype = in.type("dtype", x.dtype()),
                            .device = in.device()});
}

std::optional<std::uint64_t> seed_of(In in) {
  if (!in.given("seed")) return std::nullopt;
  return std::bit_cast<std::uint64_t>(in.real("seed"));
}

/// Without an input, the shape is an attribute.
Tensor draw(In in, Tensor (*function)(const Shape&, const RandomOptions&), double scale,
            double shift) {
  const Shape shape = in.has(0) ? in.layout(0).shape() : Shape(in.integers("shape"));
  const DType dtype = in.type("dtype", in.has(0) ? in.layout(0).dtype() : float32);
  return function(shape, {.dtype = dtype, .device = in.device(), .seed = seed_of(in)}) * scale +
         shift;
}

Tensor draw_normal(In in) { return draw(in, randn, in.real("scale", 1), in.real("mean", 0)); }

Tensor draw_uniform(In in) {
  const double low = in.real("low", 0);
  return draw(in, rand, in.real("high", 1) - low, low);
}

Tensor draw_classes(In in) {
  const Tensor classes = multinomial(softmax(in[0]), in.count("sample_size", 1),
                                     {.replacement = true, .seed = seed_of(in)});
  return converted(classes, in.type("dtype", int32));
}

}  // namespace

Operators creation_operators() {
  return {
      // Its attribute becomes its input at load, and it is then bypassed as an Identity is.
      {"Constant(value?) value value_float value_floats value_int value_ints",
       [](In /*in*/) -> Tensor { fail<FormatError>("it has no value"); }},
      {"ConstantOfShape(#input, #value?) value", constant_of_shape, Trait::grows},
      {"Range(#start, #limit, #delta)", range_of, Trait::grows},
      {"EyeLike(~input) dtype=type k", eye_like, Trait::grows},
      {"RandomNormal() dtype=type mean scale seed shape", draw_normal, Trait::random},
      {"RandomNormalLike(~input) dtype=type mean scale seed", draw_normal, Trait::random},
      {"RandomUniform() dtype=type high low seed shape", draw_uniform, Trait::random},
      {"RandomUniformLike(~input) dtype=type high low seed", draw_uniform, Trait::random},
      {"Multinomial(input) dtype=type sample_size seed", draw_classes, Trait::random},
  };
}

}  // namespace treadle::detail::onnx

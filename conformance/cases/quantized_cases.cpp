// Quantised weights. Their bytes are random, so every code and factor occurs.
#include <cfloat>

#include "cases/case_helpers.hpp"
#include "cases/case_list.hpp"
#include "reference/quantized.hpp"
#include "treadle/detail/quantized_sources.hpp"

namespace treadle::cases {
namespace {

constexpr std::array<ref::GgufType, 8> gguf_types{{{"Q4_0", 32, 1, 16},
                                                   {"Q5_0", 32, 1, 20},
                                                   {"Q8_0", 32, 1, 32},
                                                   {"Q4_K", 256, 2, 140},
                                                   {"Q5_K", 256, 2, 172},
                                                   {"Q6_K", 256, 1, 208, true},
                                                   {"Q4_1", 32, 2, 16},
                                                   {"Q5_1", 32, 2, 20}}};

/// A weight as some of a case's inputs, and how each side reads those from slot `first` on.
struct SmallWeight {
  std::string name;
  Shape shape;
  std::vector<Input> inputs;
  std::function<Quantized(const Arguments&, std::size_t first)> build;
  std::function<Array(const Arrays&, std::size_t first)> decode;
};

/// The blocks as a file has them.
std::string gguf_bytes(const ref::GgufType& type, const Array& scales, const Array& bytes) {
  std::string blocks;
  for (std::int64_t block = 0; block < bytes.size() / type.bytes; ++block) {
    std::string halves(2 * type.scales, '\0');
    for (std::int64_t i = 0; i < type.scales; ++i) {
      ref::store(scales.values[block * type.scales + i], float16, &halves[2 * i]);
    }
    std::string rest;
    for (std::int64_t i = 0; i < type.bytes; ++i) {
      rest += static_cast<char>(bytes.values[block * type.bytes + i].whole);
    }
    blocks += type.has_scales_last ? rest + halves : halves + rest;
  }
  return blocks;
}

SmallWeight gguf_weight(const ref::GgufType& type, std::int64_t rows, std::int64_t depth) {
  const std::int64_t blocks = depth / type.depth;
  return {std::string(type.name),
          {rows, depth},
          {{{rows, blocks, type.scales}, float16, packed, {-0.002, 0.002}},
           {{rows, blocks, type.bytes}, uint8, packed, {.all_bits = true}}},
          [=](const Arguments& a, std::size_t first) {
            const std::string bytes =
                gguf_bytes(type, read_back(a[first]), read_back(a[first + 1]));
            return detail::quantized_from_gguf(type.name, {rows, depth}, bytes).to(a.device);
          },
          [=](const Arrays& a, std::size_t first) {
            return ref::decode_gguf(type, a[first], a[first + 1]);
          }};
}

/// As ONNX's MatMulNBits has it.
SmallWeight grouped_weight(const Shape& shape, const QuantizeOptions& options, DType scale_type) {
  const Shape groups{shape[0], (shape[1] + options.group_size - 1) / options.group_size};
  const Values codes{0, static_cast<double>((1 << options.bits) - 1)};
  return {"zero_points_" + std::to_string(options.bits),
          shape,
          {{groups, scale_type, packed, {-0.1, 0.1}},
           {shape, uint8, packed, codes},
           {groups, uint8, packed, codes}},
          [=](const Arguments& a, std::size_t first) {
            return detail::quantized_from_codes(shape, options, a[first + 1], a[first],
                                                a[first + 2]);
          },
          [=](const Arrays& a, std::size_t first) {
            return ref::decode_groups(a[first + 1], a[first], a[first + 2], options.group_size);
          }};
}

Case& add_small_linear(CaseList& list, const SmallWeight& weight, Input x, bool has_bias = false,
                       const std::string& variant = "") {
  x.shape.push_back(weight.shape[1]);
  std::vector<Input> inputs{x};
  inputs.insert(inputs.end(), weight.inputs.begin(), weight.inputs.end());
  const std::size_t bias = inputs.size();
  if (has_bias) inputs.push_back({weight.shape[0], x.dtype});
  // The CPU rounds activations to 16 bits of their block's peak. For many rows, matrix cores take
  // the weights in the activations' 16-bit type, whose errors partly cancel.
  const bool is_tiled = ref::count_of(x.shape) > 16 * weight.shape[1];
  const double narrowing = x.dtype == float16 ? 2048 : 16384;
  const Tolerance tolerance{is_tiled && x.dtype != float32 ? narrowing : 256, 0,
                            x.dtype == float32 ? 1e-3 : 1e-2};
  return list.add(
      "linear", weight.name + variant, inputs,
      [=](const Arguments& a) { return linear(a[0], weight.build(a, 1), a[bias], {a.out}); },
      [=](const Arrays& a) {
        Array product = ref::linear(a[0], weight.decode(a, 1), a.optional(bias));
        product.dtype = x.dtype;
        return product;
      },
      tolerance);
}

Case& add_dequantize(CaseList& list, const SmallWeight& weight, DType dtype = float32) {
  return list
      .add(
          "dequantize", weight.name, weight.inputs,
          [=](const Arguments& a) {
            return dequantize(weight.build(a, 0), {dtype, a.out});
          },
          [=](const Arrays& a) { return ref::astype(weight.decode(a, 0), dtype); })
      .requesting(dtype);
}

Case& add_small_embedding(CaseList& list, const SmallWeight& weight, Input indices) {
  indices.values = {0, static_cast<double>(weight.shape[0] - 1)};
  std::vector<Input> inputs = weight.inputs;
  const std::size_t last = inputs.size();
  inputs.push_back(indices);
  return list.add(
      "embedding", weight.name, inputs,
      [=](const Arguments& a) { return embedding(a[last], weight.build(a, 0), {a.out}); },
      [=](const Arrays& a) { return ref::take(weight.decode(a, 0), a[last], 0); });
}

/// Each weight must be within half a step, and a step reach its group's peak in the fewest levels
/// that a sign has. The step is a bfloat16, and so may be a little longer.
Case& add_quantize(CaseList& list, const Input& weight, const QuantizeOptions& options) {
  const auto levels = static_cast<double>((1 << (options.bits - 1)) - 1);
  return list.add(
      "quantize", "int" + std::to_string(options.bits) + "_g" + std::to_string(options.group_size),
      {weight},
      [=](const Arguments& a) { return dequantize(quantize(a[0], options), {.out = a.out}); },
      [=](const Arrays& a) { return ref::with_group_peaks(a[0], options.group_size); },
      {0.505 / levels / FLT_EPSILON});
}

void add_gguf_cases(CaseList& list) {
  for (const ref::GgufType& type : gguf_types) {
    const SmallWeight weight = gguf_weight(type, 37, 512);
    const bool is_k_type = type.name == "Q4_K" || type.name == "Q6_K";
    skip_in_software(add_dequantize(list, weight), type.name != "Q5_K");
    skip_in_software(add_small_linear(list, weight, {Shape{}}), type.name == "Q5_K");
    skip_in_software(add_small_linear(list, weight, {3}, true), type.name != "Q6_K");
    skip_in_software(add_small_linear(list, weight, {{3, 7}}, true), !is_k_type);
    skip_in_software(add_small_linear(list, weight, {1, float16}, true)).core_if(is_k_type);
    skip_in_software(add_small_linear(list, weight, {35, float16}), type.name != "Q4_0");
    skip_in_software(add_small_linear(list, weight, {35, bfloat16})).core_if(is_k_type);
    skip_in_software(add_small_embedding(list, weight, {{2, 5}, int64}), type.name != "Q4_K");
  }
}

/// More blocks than slices, wide groups, several tiles and bands, and split-K.
void add_large_small_weight_cases(CaseList& list) {
  const auto add = [&](std::size_t type, const Shape& shape, const Input& x) {
    skip_in_software(add_small_linear(list, gguf_weight(gguf_types[type], shape[0], shape[1]), x));
  };
  add(0, {20, 4512}, {2, bfloat16});
  add(0, {13000, 32}, {1});
  add(2, {150, 96}, {16, float16});
  add(3, {18, 4352}, {17, float16});
  add(1, {140, 64}, {262, float16});
  add(0, {140, 64}, {131});
}

void add_grouped_cases(CaseList& list) {
  const SmallWeight ragged = grouped_weight({21, 75}, {4, 16}, float32);
  const SmallWeight deep = grouped_weight({70, 200}, {8, 128}, float16);
  for (const SmallWeight& weight : {ragged, deep}) {
    const bool is_deep = weight.shape == deep.shape;
    skip_in_software(add_dequantize(list, weight), is_deep);
    skip_in_software(add_small_linear(list, weight, {2}), is_deep);
    skip_in_software(add_small_linear(list, weight, {19}, true), is_deep);
    skip_in_software(add_small_linear(list, weight, {19, float16}));
  }
  for (const DType dtype : {float16, bfloat16, float64}) {
    skip_in_software(add_dequantize(list, deep, dtype)).core_if(false);
  }
  skip_in_software(add_small_embedding(list, ragged, {{3, 4}, int32, transposed})).into(transposed);

  const SmallWeight plain = gguf_weight(gguf_types[0], 40, 64);
  for (const std::int64_t rows : {5, 23}) {
    for (const Layout layout : {transposed, reversed, offset, padded, broadcast}) {
      skip_in_software(add_small_linear(list, plain, {rows, float32, layout}))
          .into(layout == broadcast ? packed : layout)
          .core_if(layout == transposed);
    }
    // An outlier sets the rounding of its whole block, even where it meets a weight of zero.
    const Values outliers{-1, 1, {}, 1, {300, -3000}, 40};
    constexpr double rounding = 3000.0 / 65534;
    constexpr double largest_row_sum = 64 * 8 * 0.002;
    skip_in_software(
        add_small_linear(list, plain, {rows, float32, packed, outliers}, false, "_outliers"))
        .tolerance.absolute = rounding * largest_row_sum / FLT_EPSILON;
  }
  add_small_linear(list, plain, {0});
}

void add_quantize_cases(CaseList& list) {
  for (const DType dtype : float_types) {
    skip_in_software(add_quantize(list, {{19, 96}, dtype}, {}), dtype != float32)
        .core_if(dtype == float32);
  }
  skip_in_software(add_quantize(list, {{3, 7, 75}, float32, transposed}, {8, 16}));
  skip_in_software(add_quantize(list, {50}, {4, 1024})).core_if(false);
  for (const Values& values :
       {Values{0, 1e30}, Values{-1e-30, 1e-31}, Values{.cycle = {0, 1}, .hold = 64}}) {
    Case& added = skip_in_software(add_quantize(list, {{19, 96}, float32, packed, values}, {}));
    added.variant += values.high > 6 ? "_huge" : values.high < 6 ? "_tiny" : "_zeros";
  }
}

}  // namespace

void add_quantized_cases(CaseList& list) {
  add_gguf_cases(list);
  add_large_small_weight_cases(list);
  add_grouped_cases(list);
  add_quantize_cases(list);
}

}  // namespace treadle::cases

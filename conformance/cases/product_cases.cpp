// Matrix products and convolutions.
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

Case& add_matmul(CaseList& list, const Input& a, const Input& b, const char* variant = "") {
  Case& added = list.add(
      "matmul", variant, {a, b}, [](const Arguments& x) { return matmul(x[0], x[1], {x.out}); },
      [](const Arrays& x) { return ref::matmul(x[0], x[1]); }, {4});
  // With fewer results than this, the plain loop's error is a matter of luck.
  const bool has_many_results = a.shape.size() >= 2 && b.shape.size() >= 2 &&
                                a.shape[a.shape.size() - 2] * b.shape.back() >= 100;
  if (a.dtype == float32 && b.dtype == float32 && has_many_results) {
    added.yardstick = [](const Arrays& x) { return ref::matmul_in_float32(x[0], x[1]); };
  }
  return added;
}

void add_matmul_cases(CaseList& list) {
  const std::vector<std::pair<Shape, Shape>> shapes{{{1, 1}, {1, 1}},
                                                    {{2, 3}, {3, 4}},
                                                    {{16, 16}, {16, 16}},
                                                    {{37, 1}, {1, 53}},
                                                    {{1, 301}, {301, 203}},
                                                    {{203, 301}, {301, 1}},
                                                    {{1, 5003}, {5003, 1}},
                                                    {{3, 512}, {512, 260}},
                                                    {{260, 512}, {512, 3}},
                                                    {{128, 64}, {64, 128}},
                                                    {{256, 96}, {96, 384}},
                                                    {{259, 71}, {71, 263}},
                                                    {{17, 9001}, {9001, 19}},
                                                    {{65, 1100}, {1100, 70}},
                                                    {{1030, 9}, {9, 520}},
                                                    {301, 301},
                                                    {301, {301, 53}},
                                                    {{53, 301}, 301},
                                                    {7, {3, 7, 5}},
                                                    {{3, 5, 7}, 7},
                                                    {{5, 33, 17}, {5, 17, 35}},
                                                    {{3, 130, 24}, {3, 24, 132}},
                                                    {{5, 33, 17}, {17, 35}},
                                                    {{33, 17}, {5, 17, 35}},
                                                    {{700, 3, 4}, {700, 4, 2}},
                                                    {{2, 1, 3, 9, 17}, {4, 1, 17, 11}},
                                                    {{3, 2, 0}, {3, 0, 3}},
                                                    {{0, 4}, {4, 5}},
                                                    {{0, 2, 4}, {4, 5}}};
  for (const auto& pair : shapes) add_matmul(list, {pair.first}, {pair.second});

  const Shape left{67, 45};
  const Shape right{45, 83};
  for (const DType dtype : number_types) {
    const Values values{.all_bits = true};
    const bool is_core = dtype == float32;
    add_matmul(list, {left, dtype, packed, values}, {right, dtype, packed, values})
        .core_if(!is_one_of(dtype, {int16, uint16, uint32}));
    add_matmul(list, {left, dtype, transposed}, {right, dtype}).core_if(is_core);
    add_matmul(list, {left, dtype}, {right, dtype, transposed}).core_if(is_core);
    add_matmul(list, {left, dtype, transposed}, {right, dtype, transposed}).core_if(is_core);
    add_matmul(list, {{1, 301}, dtype}, {{301, 203}, dtype, transposed}).core_if(is_core);
    add_matmul(list, {{203, 301}, dtype, transposed}, {{301, 1}, dtype}).core_if(is_core);
    add_matmul(list, {{136, 64}, dtype}, {{64, 144}, dtype, transposed})
        .core_if(is_core || dtype == float16);
  }
  add_matmul(list, {{132, 40}, float32, transposed}, {{40, 136}});
  for (const Layout layout : {stepped, reversed, offset, padded, broadcast}) {
    add_matmul(list, {{68, 44}, float32, layout}, {{44, 84}, float32, layout});
  }
  add_matmul(list, {{68, 44}, float16, offset}, {{44, 84}, float16, offset});
  add_matmul(list, {{4, 33, 17}, float32, column_major}, {{4, 17, 35}, float32, broadcast});
  // Aligned for matrix cores, and past the edges of their largest tile.
  for (const Layout layout : {packed, transposed}) {
    add_matmul(list, {{136, 200}, float16, layout}, {{200, 264}, float16, layout}).core_if(false);
  }
  add_matmul(list, {{3, 136, 128}, bfloat16}, {{3, 128, 72}, bfloat16}).core_if(false);
  add_matmul(list, {left}, {right}, "into_transposed").into(transposed);
  add_matmul(list, {left}, {right}, "into_stepped").into(stepped);
  const Values positive{0.5, 1};
  add_matmul(list, {{17, 4099}, float16, packed, positive}, {{4099, 19}, float16, packed, positive})
      .tolerance = {32};
  const Values specials{.sprinkle = {not_a_number, inf, 0, 0}, .rarity = 100};
  add_matmul(list, {left, float32, packed, specials}, {right, float32, packed, specials}, "nan");
}

/// What pipelines on matrix cores must get right: more slices than stages, more tiles than groups,
/// few rows, and each kind of view.
void add_half_matmul_cases(CaseList& list) {
  const auto add = [&](const Input& a, const Input& b) -> Case& {
    Case& added = add_matmul(list, a, b).core_if(false);
    added.workload = Workload::heavy;
    return added;
  };
  for (const Layout layout : {packed, transposed}) {
    add({{280, 24, 136}, float16, layout}, {{280, 136, 24}, float16, layout});
    add({{72, 1352}, bfloat16, layout}, {{1352, 136}, bfloat16});
    add({{192, 576}, float16, layout}, {{576, 320}, float16, layout});
    add({{5, 2056}, float16}, {{2056, 300}, float16, layout});
    add({{16, 1027}, bfloat16}, {{1027, 301}, bfloat16, layout});
  }
  for (const Layout layout : {stepped, reversed, padded, broadcast}) {
    add({{2, 3, 40, 72}, float16, layout}, {{2, 3, 72, 48}, float16, layout});
  }
  add({{2, 1, 40, 72}, float16}, {{3, 72, 48}, float16}).into(transposed);
  add({{300, 72}, float16}, {{72, 1}, float16});
  add({{1, 2049}, float16}, {{2049, 2050}, float16, transposed});
  add({{2050, 2049}, bfloat16}, {{2049, 1}, bfloat16});
  const Values specials{.sprinkle = {not_a_number, inf, 0, 0}, .rarity = 100};
  add({{67, 40}, float16, packed, specials}, {{40, 88}, float16, packed, specials});
}

void add_linear_cases(CaseList& list) {
  const auto add = [&](const std::vector<Input>& inputs) -> Case& {
    return list.add(
        "linear", "", inputs, [](const Arguments& a) { return linear(a[0], a[1], a[2], {a.out}); },
        [](const Arrays& a) { return ref::linear(a[0], a[1], a.optional(2)); }, {4});
  };
  for (const DType dtype : float_types) {
    add({{{67, 45}, dtype}, {{83, 45}, dtype}, {83, dtype}})
        .core_if(is_one_of(dtype, {float32, float16}));
  }
  add({{{67, 45}}, {{83, 45}}});
  add({{{1, 512}}, {{1000, 512}}, {1000}});
  add({{45}, {{83, 45}}, {83, float32, stepped}});
  add({{{3, 50, 64}}, {{136, 64}}, {136}});
  add({{{8, 4099}}, {{10, 4099}}, {10}});
  add({{{3, 0}}, {{5, 0}}, {5}});
  // One row: a short one, one too long for the least shared memory, and columns that are not
  // aligned.
  for (const DType dtype : {float16, bfloat16}) {
    for (const Shape& weight : {Shape{83, 96}, Shape{517, 4128}, Shape{301, 1027}}) {
      skip_in_software(add({{{1, weight[1]}, dtype}, {weight, dtype}, {weight[0], dtype}}),
                       dtype == bfloat16 || weight[1] > 2000)
          .core_if(dtype == float16 && weight[1] < 2000);
    }
  }
  skip_in_software(add({{64, float16, offset}, {{50, 64}, float16, padded}})).into(stepped);
}

struct Convolution {
  const char* variant;
  Shape x;
  Shape weight;
  ConvOptions options;
};

Case& add_conv(CaseList& list, const Convolution& c, DType dtype = float32, Layout layout = packed,
               bool has_bias = true) {
  const std::size_t space = c.weight.size() - 2;
  std::vector<Input> inputs{{c.x, dtype, layout}, {c.weight, dtype, packed, {-1, 1}}};
  if (has_bias) inputs.push_back({c.weight[0], dtype});
  const Call call = [=, base = c.options](const Arguments& a) {
    ConvOptions options = base;
    options.out = a.out;
    if (space == 1) return conv1d(a[0], a[1], a[2], options);
    return space == 2 ? conv2d(a[0], a[1], a[2], options) : conv3d(a[0], a[1], a[2], options);
  };
  const Reference exact = [options = c.options](const Arrays& a) {
    return ref::conv(a[0], a[1], a.optional(2), options);
  };
  // The bound on each element leaves room for Winograd's method. It is still tighter than the one
  // that is promised, which is 1e-4 of the window's largest input times the filter's absolute sum.
  const Tolerance tolerance{64, 0, itemsize(dtype) >= 4 ? 1e-5 : inf};
  return list.add("conv" + std::to_string(space) + "d", c.variant, inputs, call, exact, tolerance);
}

void add_conv_cases(CaseList& list) {
  const Convolution plain{"", {2, 16, 13, 15}, {24, 16, 3, 3}, {.padding = 1}};
  const Convolution pointwise{"", {2, 40, 9, 11}, {72, 40, 1, 1}, {}};
  const Convolution depthwise{
      "depthwise", {2, 20, 13, 17}, {20, 1, 3, 3}, {.padding = 1, .groups = 20}};
  const Convolution line{"", {2, 6, 101}, {10, 6, 5}, {.stride = 2, .padding = 3, .dilation = 2}};
  const Convolution volume{"", {2, 4, 6, 7, 9}, {10, 4, 3, 3, 3}, {.padding = 1}};
  for (const DType dtype : float_types) {
    add_conv(list, plain, dtype);
    add_conv(list, depthwise, dtype).core_if(is_one_of(dtype, {float32, float16}));
    for (const Convolution& c : {pointwise, line, volume}) {
      add_conv(list, c, dtype).core_if(dtype == float32);
    }
  }
  const std::vector<Convolution> others{
      {"stem", {1, 3, 45, 47}, {64, 3, 7, 7}, {.stride = 2, .padding = 3}},
      {"strided", {2, 32, 14, 14}, {48, 32, 3, 3}, {.stride = 2, .padding = 1}},
      {"strided", {2, 32, 14, 13}, {48, 32, 1, 1}, {.stride = 2}},
      {"padded", {1, 5, 4, 6}, {7, 5, 1, 1}, {.padding = 2}},
      {"many_tiles", {2, 32, 20, 20}, {136, 32, 3, 3}, {.padding = 1}},
      {"deep", {1, 260, 7, 7}, {40, 260, 3, 3}, {.padding = 1}},
      {"valid", {1, 17, 12, 11}, {19, 17, 3, 3}, {.padding = "valid"}},
      {"uneven",
       {3, 5, 17, 19},
       {7, 5, 2, 4},
       {.stride = {2, 3}, .padding = {0, 2}, .dilation = {3, 1}}},
      {"dilated", {1, 8, 15, 15}, {8, 8, 3, 3}, {.padding = 2, .dilation = 2}},
      {"same", {1, 3, 9, 10}, {5, 3, 4, 2}, {.padding = "same", .dilation = {1, 3}}},
      {"grouped", {2, 12, 9, 10}, {18, 4, 3, 3}, {.padding = 1, .groups = 3}},
      {"grouped", {2, 32, 5, 6}, {64, 16, 1, 1}, {.groups = 2}},
      {"multiplier", {2, 5, 11, 12}, {15, 1, 3, 3}, {.padding = 1, .groups = 5}},
      {"depthwise_strided",
       {1, 35, 15, 37},
       {35, 1, 5, 5},
       {.stride = 2, .padding = 2, .groups = 35}},
      {"depthwise_dilated",
       {1, 8, 15, 16},
       {8, 1, 3, 3},
       {.padding = 2, .dilation = 2, .groups = 8}},
      {"patches", {2, 3, 32, 48}, {20, 3, 16, 16}, {.stride = 16}},
      {"whole_image", {3, 4, 5, 5}, {6, 4, 5, 5}, {}},
      {"mostly_padding", {1, 2, 1, 1}, {3, 2, 3, 3}, {.padding = 4}},
      {"large_image", {1, 1, 256, 256}, {2, 1, 3, 3}, {.padding = 1}},
      {"unbatched", {5, 9, 10}, {7, 5, 3, 3}, {}},
      {"empty", {0, 5, 9, 10}, {7, 5, 3, 3}, {}},
      {"same", {6, 50}, {4, 6, 4}, {.padding = "same"}},
      {"depthwise", {2, 9, 70}, {9, 1, 7}, {.padding = 3, .groups = 9}},
      {"uneven",
       {1, 6, 7, 8, 9},
       {4, 3, 2, 3, 1},
       {.stride = {2, 1, 3}, .padding = {1, 2, 0}, .dilation = {1, 2, 1}, .groups = 2}},
      {"depthwise", {6, 5, 6, 7}, {6, 1, 3, 3, 3}, {.padding = "same", .groups = 6}}};
  for (const Convolution& c : others) {
    add_conv(list, c);
    add_conv(list, c, float32, channels_last, false).core_if(false);
    if (c.options.groups > 1) continue;
    for (const Layout layout : {packed, channels_last}) {
      add_conv(list, c, float16, layout).core_if(false).workload = Workload::heavy;
    }
  }
  // Lines of whole vectors. On a small device, the first two also get blocks of outputs a thread.
  add_conv(list, {"vectors", {3, 8, 33, 24}, {8, 4, 3, 3}, {.padding = 1, .groups = 2}});
  add_conv(list, {"vectors", {2, 9, 7, 9, 16}, {9, 1, 3, 3, 3}, {.padding = 1, .groups = 9}});
  add_conv(
      list,
      {"vectors_strided", {1, 3, 9, 16}, {6, 1, 5, 5}, {.stride = 2, .padding = 2, .groups = 3}},
      float16);
  // One running total would drift on these.
  Case& long_window = add_conv(list, {"long_window", {1, 2, 8000}, {1, 2, 8000}, {}});
  long_window.inputs[0].values = long_window.inputs[1].values = {.cycle = {0.1}};
  // A GPU copies out these windows, which tile the image.
  for (const Layout layout : {packed, channels_last, reversed}) {
    add_conv(list, {"patches", {2, 3, 17, 25}, {24, 3, 4, 6}, {.stride = {4, 6}}}, float16, layout)
        .core_if(layout == channels_last);
  }
  add_conv(list, {"patches", {2, 1, 36}, {10, 1, 3}, {.stride = 3}}, bfloat16).core_if(false);
  add_conv(list, depthwise, float16, channels_last).into(channels_last).core_if(false);
  for (const Convolution& c : {plain, pointwise, depthwise}) {
    add_conv(list, c, float32, channels_last).into(channels_last);
    for (const Layout layout : {stepped, reversed, offset, broadcast}) {
      // The weight takes the layout too.
      Case& added =
          add_conv(list, c, float32, layout).core_if(c.x == plain.x && layout == reversed);
      added.inputs[1].layout = layout;
    }
  }
  add_conv(list, volume, float32, channels_last);
  add_conv(list,
           {"grouped", {2, 128, 9, 7}, {48, 64, 3, 3}, {.stride = 2, .padding = 1, .groups = 2}},
           float16, channels_last, false)
      .core_if(false);
  add_conv(list,
           {"dilated", {2, 10, 17, 15}, {14, 10, 3, 3}, {.padding = {1, 4}, .dilation = {2, 3}}});
  add_conv(list, plain, float32, packed, false).into(stepped);
  add_conv(list, plain, float32, channels_last, false).inputs[1].layout = channels_last;
}

}  // namespace

void add_product_cases(CaseList& list) {
  add_matmul_cases(list);
  add_half_matmul_cases(list);
  add_linear_cases(list);
  add_conv_cases(list);
}

}  // namespace treadle::cases

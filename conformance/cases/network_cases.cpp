// Pooling, normalisation, the loss and dropout.
#include "cases/case_helpers.hpp"
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

void add_max_pool_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, const Dims& kernel,
                       const MaxPoolOptions& options) -> Case& {
    return list.add(
        "max_pool2d", variant, {x},
        [=](const Arguments& a) { return max_pool2d(a[0], kernel, with_out(options, a)); },
        [=](const Arrays& a) { return ref::max_pool(a[0], kernel, options); });
  };
  const Shape image{2, 5, 13, 38};
  const MaxPoolOptions halving{.stride = 2, .padding = 1};
  for (const DType dtype : number_types) {
    add("", {image, dtype, packed, {-6, -1}}, 3, halving)
        .core_if(is_one_of(dtype, {float32, float16, int64, uint8}));
  }
  for (const Layout layout : {packed, channels_last, reversed}) {
    const Shape wide{1, 19, 9, 38};
    const bool is_core = layout != reversed;
    add("nan", {wide, float32, layout, {.sprinkle = {not_a_number}}}, 3, halving).core_if(is_core);
    add("lowest", {wide, float32, layout, {.cycle = {-inf}}}, 3, halving).core_if(is_core);
  }
  add("whole_vectors",
      {{2, 3, 9, 24}, float32, packed, {.low = -6, .high = -1, .sprinkle = {not_a_number}}}, 3,
      halving);
  // A GPU loads these channels as vectors.
  for (const DType dtype : {float16, uint8}) {
    add("channel_vectors", {{2, 12, 9, 7}, dtype, channels_last, {-6, -1}}, 3, halving)
        .into(channels_last)
        .core_if(dtype == float16);
  }
  add("default_stride", {image}, 2, {});
  add("uneven", {image}, {2, 3}, {.stride = {1, 3}, .padding = {1, 0}, .dilation = {3, 2}});
  add("ceil", {image}, 3, {.stride = 2, .ceil_mode = true});
  add("ceil_drops_last", {{1, 2, 5, 5}}, 2, {.padding = 1, .ceil_mode = true});
  add("whole_image", {{2, 3, 7, 7}}, 7, {});
  for (const DType dtype : {float32, float16, int64, uint8}) {
    add("huge_window", {{2, 19, 18, 3}, dtype, packed, {-6, -1}}, {3, 41},
        {.stride = {2, 1}, .padding = {1, 20}})
        .core_if(dtype == float32);
  }
  add("huge_window_dilated", {{1, 3, 40, 5}, float32, packed, {.sprinkle = {not_a_number}}},
      {101, 2}, {.stride = {120, 1}, .padding = {50, 1}, .dilation = {2, 3}, .ceil_mode = true});
  add("unbatched", {{3, 9, 9}}, 3, halving).into(stepped);
  add("", {{0, 3, 9, 9}}, 3, halving);
}

void add_average_pool_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, const Dims& kernel,
                       const AvgPoolOptions& options) -> Case& {
    return list.add(
        "avg_pool2d", variant, {x},
        [=](const Arguments& a) { return avg_pool2d(a[0], kernel, with_out(options, a)); },
        [=](const Arrays& a) { return ref::avg_pool(a[0], kernel, options); }, {4});
  };
  const auto add_adaptive = [&](const char* variant, const Input& x, const Dims& size) -> Case& {
    return list.add(
        "adaptive_avg_pool2d", variant, {x},
        [=](const Arguments& a) { return adaptive_avg_pool2d(a[0], size, {a.out}); },
        [=](const Arrays& a) { return ref::adaptive_avg_pool(a[0], size); }, {4});
  };
  const Shape image{2, 19, 10, 38};
  for (const DType dtype : float_types) {
    add("", {image, dtype}, 3, {.stride = 2, .padding = 1})
        .core_if(is_one_of(dtype, {float32, bfloat16}));
    add_adaptive("", {image, dtype}, {3, 5}).core_if(dtype == float32);
  }
  add("", {image, float32, channels_last}, 3, {.stride = 2, .padding = 1});
  add("channel_vectors", {{2, 12, 9, 7}, bfloat16, channels_last}, 3,
      {.stride = 1, .padding = 1, .count_include_pad = false})
      .core_if(false);
  add("default_stride", {image}, {2, 3}, {});
  add("nan", {image, float32, packed, {.sprinkle = {not_a_number, inf}}}, 2, {});
  add("without_padding", {image}, 3, {.stride = 2, .padding = 1, .count_include_pad = false});
  add("ceil", {image}, 3, {.stride = 2, .padding = 1, .ceil_mode = true});
  add("ceil_without_padding", {image}, 3,
      {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false});
  add("ceil_drops_last", {{2, 5, 5}}, 2, {.stride = 2, .padding = 1, .ceil_mode = true});
  add("divisor", {image}, 3, {.stride = 2, .padding = 1, .ceil_mode = true, .divisor_override = 5});
  for (const bool counts_padding : {false, true}) {
    add(counts_padding ? "huge_window" : "huge_window_without_padding", {{2, 19, 18, 3}}, {60, 4},
        {.stride = {7, 1},
         .padding = {25, 2},
         .ceil_mode = true,
         .count_include_pad = counts_padding});
  }
  add_adaptive("global", {{2, 40, 7, 7}}, 1);
  add_adaptive("global", {{2, 40, 7, 7}, float32, channels_last}, 1);
  add_adaptive("even", {image, float32, channels_last}, {5, 19});
  add_adaptive("larger", {{3, 2, 3}}, {5, 7});
  add_adaptive("large_cells", {{1, 1, 401, 603}}, {1, 2});
}

void add_batch_norm_cases(CaseList& list) {
  const auto add = [&](const Shape& shape, DType dtype, Layout layout, bool is_affine) -> Case& {
    const Input channel{shape[1], dtype};
    std::vector<Input> inputs{{shape, dtype, layout}, channel, {shape[1], dtype, packed, {0, 3}}};
    if (is_affine) inputs.insert(inputs.end(), 2, channel);
    return list.add(
        "batch_norm", "", inputs,
        [](const Arguments& a) {
          return batch_norm(a[0], a[1], a[2], a[3], a[4], {.eps = 1e-3, .out = a.out});
        },
        [](const Arrays& a) {
          return ref::batch_norm(a[0], a[1], a[2], a.optional(3), a.optional(4), 1e-3);
        },
        {6});
  };
  const Shape image{2, 19, 7, 9};
  for (const DType dtype : float_types) {
    add(image, dtype, packed, true).core_if(is_one_of(dtype, {float32, float16}));
  }
  add(image, float32, channels_last, true);
  add({33, 19}, float32, packed, false);
  add({2, 3, 4, 5, 6}, float32, packed, true);
  list.add(
      "batch_norm", "scalars", {{image}},
      [](const Arguments& a) { return batch_norm(a[0], 0.5, 2, 1.5, -1, {.out = a.out}); },
      [](const Arrays& a) {
        using ref::scalar;
        return ref::batch_norm(a[0], scalar(0.5), scalar(2), scalar(1.5), scalar(-1), 1e-5);
      },
      {6});
  list.add(
      "batch_norm", "training", {{image}, {19}, {19}},
      [](const Arguments& a) {
        return batch_norm(a[0], {}, {}, a[1], a[2], {.training = true, .out = a.out});
      },
      [](const Arrays& a) { return ref::batch_norm(a[0], {}, {}, a[1], a[2], 1e-5); }, {8});
}

void add_layer_norm_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, const Shape& normalized,
                       int parameters) -> Case& {
    std::vector<Input> inputs{x};
    inputs.insert(inputs.end(), parameters, {normalized, x.dtype});
    const auto axes = static_cast<int>(normalized.size());
    return list.add(
        "layer_norm", variant, inputs,
        [=](const Arguments& a) {
          return layer_norm(a[0], normalized, a[1], a[2], {1e-3, a.out});
        },
        [=](const Arrays& a) {
          return ref::layer_norm(a[0], axes, a.optional(1), a.optional(2), 1e-3);
        },
        {8});
  };
  for (const DType dtype : float_types) {
    add("", {{37, 301}, dtype}, 301, 2).core_if(dtype != bfloat16);
  }
  add("", {{2, 9, 768}}, 768, 2);
  add("", {{5, 1004}, float16}, 1004, 2).core_if(false);
  add("", {{2, 20011}}, 20011, 2);
  add("", {{1001, 3}}, 3, 0);
  add("", {{5, 1}}, 1, 0);
  add("", {{3, 5, 7, 9}}, {7, 9}, 1);
  add("", {{37, 301}, float32, transposed}, 301, 2);
  add("", {{0, 5}}, 5, 2);
  add("far_from_zero", {{37, 301}, float32, packed, {9998, 10002}}, 301, 0);
  add("constant", {{37, 301}, float32, packed, {.cycle = {2}}}, 301, 0);
  add("nan", {{37, 301}, float32, packed, {.sprinkle = {not_a_number}, .rarity = 600}}, 301, 0);
}

void add_cross_entropy_cases(CaseList& list) {
  const auto add = [&](const std::string& variant, const std::vector<Input>& inputs,
                       const CrossEntropyOptions& options) -> Case& {
    return list.add(
        "cross_entropy", options.reduction + variant, inputs,
        [=](const Arguments& a) { return cross_entropy(a[0], a[1], a[2], with_out(options, a)); },
        [=](const Arrays& a) { return ref::cross_entropy(a[0], a[1], a.optional(2), options); },
        {16, 16});
  };
  const Input logits{{37, 11}};
  const Input labels{37, int64, packed, {.low = 0, .high = 10, .sprinkle = {-100}, .rarity = 6}};
  const Input chances{{37, 11}, float32, packed, {0, 0.2}};
  const Input weight{11, float32, packed, {0.5, 2}};
  for (const DType dtype : float_types) {
    add("", {{logits.shape, dtype}, labels}, {}).core_if(dtype == float32);
  }
  for (const std::string reduction : {"mean", "sum", "none"}) {
    const bool is_mean = reduction == "mean";
    const CrossEntropyOptions smoothed{.reduction = reduction, .label_smoothing = 0.2};
    if (!is_mean) add("", {logits, labels}, {.reduction = reduction});
    add("", {logits, labels, weight}, {.reduction = reduction}).core_if(false);
    add("", {logits, chances}, {.reduction = reduction}).core_if(false);
    add("_smoothed", {logits, labels}, smoothed).core_if(false);
    add("_smoothed", {logits, labels, weight}, smoothed).core_if(is_mean);
    add("_smoothed", {logits, chances, weight}, smoothed).core_if(is_mean);
    add("", {{{2, 11, 3, 5}}, {{2, 3, 5}, int32, packed, {0, 10}}, weight}, smoothed)
        .core_if(false);
    add("", {{11}, {{}, int64, packed, {0, 10}}}, smoothed).core_if(false);
  }
  add("_ignoring_a_class", {logits, {37, int64, packed, {0, 3}}}, {.ignore_index = 2});
  add("_ignoring_all", {logits, {37, int64, packed, {.cycle = {-100}}}}, {});
  add("_masked", {{{37, 3}, float32, packed, {.cycle = {-inf, 1, 2}}}, {37, int64, packed, {1, 2}}},
      {});
}

// What dropout does with its random numbers is tested beside `rand`.
void add_dropout_cases(CaseList& list) {
  const auto add = [&](const char* variant, DType dtype, const DropoutOptions& options, int gain) {
    list.add(
            "dropout", variant, {{1003, dtype}},
            [=](const Arguments& a) { return dropout(a[0], with_out(options, a)); },
            [=](const Arrays& a) {
              return ref::binary(BinaryOp::multiply, a[0], ref::scalar(gain));
            })
        .core_if(dtype == float32);
  };
  for (const DType dtype : float_types) {
    add("not_training", dtype, {.training = false}, 1);
    add("never", dtype, {.p = 0}, 1);
    add("always", dtype, {.p = 1}, 0);
  }
}

}  // namespace

void add_network_cases(CaseList& list) {
  add_max_pool_cases(list);
  add_average_pool_cases(list);
  add_batch_norm_cases(list);
  add_layer_norm_cases(list);
  add_cross_entropy_cases(list);
  add_dropout_cases(list);
}

}  // namespace treadle::cases

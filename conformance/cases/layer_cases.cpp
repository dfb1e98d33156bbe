// Transposed convolution, the pools of lines and volumes, and the further norms and losses.
#include "cases/case_helpers.hpp"
#include "cases/case_list.hpp"
#include "reference/layers.hpp"

namespace treadle::cases {
namespace {

struct TransposedConvolution {
  const char* variant;
  Shape x;
  Shape weight;
  ConvTransposeOptions options;
};

Case& add_conv_transpose(CaseList& list, const TransposedConvolution& c, DType dtype = float32,
                         Layout layout = packed) {
  const std::size_t space = c.weight.size() - 2;
  const Call call = [=, base = c.options](const Arguments& a) {
    const ConvTransposeOptions options = with_out(base, a);
    if (space == 1) return conv_transpose1d(a[0], a[1], a[2], options);
    return space == 2 ? conv_transpose2d(a[0], a[1], a[2], options)
                      : conv_transpose3d(a[0], a[1], a[2], options);
  };
  const Reference exact = [options = c.options](const Arrays& a) {
    return ref::conv_transpose(a[0], a[1], a[2], options);
  };
  return list.add("conv_transpose" + std::to_string(space) + "d", c.variant,
                  {{c.x, dtype, layout},
                   {c.weight, dtype, packed, {-1, 1}},
                   {c.weight[1] * c.options.groups, dtype}},
                  call, exact, {64, 0, itemsize(dtype) >= 4 ? 1e-5 : inf});
}

void add_conv_transpose_cases(CaseList& list) {
  // On a GPU, phases that are all alike are one product.
  const TransposedConvolution doubling{
      "", {2, 10, 7, 9}, {10, 20, 4, 4}, {.stride = 2, .padding = 1}};
  for (const DType dtype : float_types) {
    skip_in_software(add_conv_transpose(list, doubling, dtype),
                     is_one_of(dtype, {float64, bfloat16}))
        .core_if(dtype == float32);
  }
  const std::vector<TransposedConvolution> others{
      {"uneven_phases",
       {2, 8, 6, 7},
       {8, 12, 3, 3},
       {.stride = 2, .padding = 1, .output_padding = 1}},
      {"gaps", {4, 5, 6}, {4, 3, 2, 1}, {.stride = {3, 2}, .output_padding = {2, 1}, .groups = 2}},
      {"", {2, 12, 31}, {12, 10, 8}, {.stride = 4, .padding = 2}},
      {"even_phases", {2, 12, 31}, {12, 10, 8}, {.stride = 4, .padding = 12}},
      {"common_factor", {3, 23}, {3, 2, 4}, {.stride = 6, .padding = 1, .dilation = 4}},
      {"", {1, 6, 4, 5, 6}, {6, 10, 2, 4, 3}, {.stride = {2, 2, 1}, .padding = {0, 3, 1}}},
      {"uneven",
       {2, 4, 3, 4, 5},
       {4, 3, 2, 3, 1},
       {.stride = {2, 1, 3}, .groups = 2, .dilation = 2}}};
  for (const TransposedConvolution& c : others) {
    // The gradient of a strided conv2d has uneven phases too.
    skip_in_software(add_conv_transpose(list, c), c.options.output_padding == Dims(1));
  }

  const std::vector<TransposedConvolution> for_hardware{
      {"blocks", {2, 64, 12, 10}, {64, 40, 2, 2}, {.stride = 2}},
      {"patches", {2, 24, 3, 4}, {24, 9, 4, 3}, {.stride = {4, 3}}},
      {"deep", {1, 300, 4, 4}, {300, 24, 4, 4}, {.stride = 2, .padding = 1}},
      {"unit_stride", {2, 16, 13, 15}, {16, 24, 3, 3}, {.padding = 1}},
      {"depthwise", {2, 9, 8, 12}, {9, 1, 4, 4}, {.stride = 2, .padding = 1, .groups = 9}},
      {"to_colours", {2, 16, 8, 12}, {16, 3, 4, 4}, {.stride = 2, .padding = 1}},
      {"empty", {0, 5, 9, 10}, {5, 7, 3, 3}, {.stride = 2}}};
  for (const TransposedConvolution& c : for_hardware) {
    for (const Layout layout : {packed, channels_last}) {
      skip_in_software(add_conv_transpose(list, c, float32, layout))
          .into(layout)
          .core_if(layout == packed);
    }
  }
  skip_in_software(add_conv_transpose(list, for_hardware[0], float16, channels_last));
  skip_in_software(add_conv_transpose(list, doubling, float32, channels_last))
      .into(channels_last)
      .core_if(false);
  skip_in_software(add_conv_transpose(list, doubling, float32, reversed))
      .core_if(false)
      .inputs[1]
      .layout = reversed;
}

void add_line_and_volume_pool_cases(CaseList& list) {
  const MaxPoolOptions largest{.stride = 2, .padding = 1, .dilation = 2, .ceil_mode = true};
  const AvgPoolOptions inside{
      .stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false};
  const auto add = [&](const Input& x, const Dims& kernel, const Dims& size) {
    const auto space = static_cast<int>(kernel.size());
    const bool is_line = space == 1;
    const std::string suffix = is_line ? "_pool1d" : "_pool3d";
    const bool is_core = x.dtype == float32 && x.layout == packed;
    list.add(
            "max" + suffix, "", {x},
            [=](const Arguments& a) {
              return (is_line ? max_pool1d : max_pool3d)(a[0], kernel, with_out(largest, a));
            },
            [=](const Arrays& a) { return ref::max_pool(a[0], kernel, largest, space); })
        .core_if(is_core);
    if (!ref::is_float(x.dtype)) return;
    for (const AvgPoolOptions& options : {inside, {.padding = 1}, {.divisor_override = 7}}) {
      if (x.dtype != float32 && (options.ceil_mode || options.divisor_override)) continue;
      list.add(
              "avg" + suffix,
              options.divisor_override ? "divisor"
              : options.ceil_mode      ? "ceil"
                                       : "",
              {x},
              [=](const Arguments& a) {
                return (is_line ? avg_pool1d : avg_pool3d)(a[0], kernel, with_out(options, a));
              },
              [=](const Arrays& a) { return ref::avg_pool(a[0], kernel, options, space); }, {4})
          .core_if(is_core);
    }
    list.add(
            "adaptive_avg" + suffix, "", {x},
            [=](const Arguments& a) {
              return (is_line ? adaptive_avg_pool1d : adaptive_avg_pool3d)(a[0], size, {a.out});
            },
            [=](const Arrays& a) { return ref::adaptive_avg_pool(a[0], size, space); }, {4})
        .core_if(is_core);
  };
  for (const DType dtype : {float32, float64, float16, bfloat16, uint8}) {
    add({{2, 5, 38}, dtype}, 3, 7);
    add({{2, 3, 6, 7, 10}, dtype}, {2, 3, 4}, {4, 9, 3});
  }
  add({{5, 38}, float32, reversed}, 4, 1);
  add({{2, 3, 6, 7, 10}, float32, channels_last, {.sprinkle = {not_a_number}}}, {3, 2, 2}, 2);
  add({{3, 6, 7, 10}, float32, stepped}, {3, 3, 3}, 1);
}

void add_rms_norm_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, const Shape& normalized,
                       bool has_weight = true) -> Case& {
    std::vector<Input> inputs{x};
    if (has_weight) inputs.push_back({normalized, x.dtype});
    const auto axes = static_cast<int>(normalized.size());
    return list.add(
        "rms_norm", variant, inputs,
        [=](const Arguments& a) {
          return rms_norm(a[0], normalized, a[1], {1e-3, a.out});
        },
        [=](const Arrays& a) { return ref::rms_norm(a[0], axes, a.optional(1), 1e-3); }, {8});
  };
  for (const DType dtype : float_types) {
    // Their squares are past the range of float16.
    skip_in_software(add("", {{37, 301}, dtype, packed, {-600, 600}}, 301), dtype == bfloat16)
        .core_if(dtype == float32);
  }
  add("", {{2, 40003}}, 40003);
  skip_in_software(add("", {{37, 301}, float32, transposed}, 301)).core_if(false);
  skip_in_software(add("", {{3, 5, 7, 9}}, {7, 9}, false)).core_if(false);
  add("nan", {{37, 301}, float32, packed, {.sprinkle = {not_a_number}, .rarity = 600}}, 301);
  add("zeros", {{37, 301}, float32, packed, {.cycle = {0}}}, 301);
}

void add_channel_norm_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, std::int64_t groups, int parameters) {
    std::vector<Input> inputs{x};
    inputs.insert(inputs.end(), parameters, {x.shape[1], x.dtype});
    const bool is_instance = groups == x.shape[1];
    return &list.add(
        is_instance ? "instance_norm" : "group_norm", variant, inputs,
        [=](const Arguments& a) {
          return is_instance ? instance_norm(a[0], {}, {}, a[1], a[2], {.eps = 1e-3, .out = a.out})
                             : group_norm(a[0], groups, a[1], a[2], {1e-3, a.out});
        },
        [=](const Arrays& a) {
          return ref::group_norm(a[0], groups, a.optional(1), a.optional(2), 1e-3);
        },
        {8});
  };
  const auto add_normalize = [&](const char* variant, const Input& x,
                                 const NormalizeOptions& options) {
    list.add(
            "normalize", variant, {x},
            [=](const Arguments& a) { return normalize(a[0], with_out(options, a)); },
            [=](const Arrays& a) { return ref::normalize(a[0], options); }, {16})
        .core_if(x.dtype == float32);
  };
  const Shape image{2, 12, 7, 9};
  for (const DType dtype : float_types) {
    for (const int groups : {3, 12}) add("", {image, dtype}, groups, 2)->core_if(dtype == float32);
    add_normalize("", {image, dtype}, {});
  }
  for (const int groups : {3, 12}) {
    add("", {image, float32, channels_last}, groups, 2)->into(channels_last);
    add("far_from_zero", {image, float32, packed, {9998, 10002}}, groups, 0);
  }
  add("", {{1, 4, 96, 100}}, 2, 2);
  add("", {{2, 32, 19, 21}, float32, channels_last}, 4, 2)->into(channels_last);
  add("", {{5, 12}}, 2, 1);
  add("", {{0, 12, 5}}, 2, 2);
  add_normalize("p1", {image}, {.p = 1, .axis = -1});
  add_normalize("p3", {image, float32, transposed}, {.p = 3, .axis = {0, 2}});
  add_normalize("largest", {image}, {.p = inf});
  add_normalize("zeros", {image, float16, packed, {.cycle = {0}}}, {});
}

void add_further_loss_cases(CaseList& list) {
  const auto add = [&](const std::string& reduction, DType dtype) {
    const Input x{{37, 11}, dtype};
    const auto add_distance = [&](const char* name, decltype(mse_loss)* loss, double power) {
      list.add(
              name, reduction, {x, {11, dtype}},
              [=](const Arguments& a) {
                return loss(a[0], a[1], {reduction, a.out});
              },
              [=](const Arrays& a) {
                return ref::reduce_loss(a[0], reduction, [&](const Dims& p) {
                  return std::pow(std::abs(a[0].at(p).real - a[1].at(p).real), power);
                });
              },
              {8})
          .core_if(dtype == float32);
    };
    add_distance("mse_loss", mse_loss, 2);
    add_distance("l1_loss", l1_loss, 1);

    const Input weight{11, dtype, packed, {0.5, 2}};
    const Input labels{37, int64, packed, {.low = 0, .high = 10, .sprinkle = {-100}, .rarity = 6}};
    const NllLossOptions options{.reduction = reduction};
    list.add(
            "nll_loss", reduction, {x, labels, weight},
            [=](const Arguments& a) { return nll_loss(a[0], a[1], a[2], with_out(options, a)); },
            [=](const Arrays& a) { return ref::nll_loss(a[0], a[1], a[2], options); }, {8})
        .core_if(dtype == float32);

    const Input logits{x.shape, dtype, packed, {.sprinkle = {-200, 0, 200}}};
    list.add(
            "binary_cross_entropy_with_logits", reduction,
            {logits,
             {x.shape, dtype, packed, {.low = 0, .high = 1, .sprinkle = {0, 1}, .rarity = 3}},
             {{37, 1}, dtype, packed, {0.01, 0.1}},
             weight},
            [=](const Arguments& a) {
              return binary_cross_entropy_with_logits(a[0], a[1], a[2], {reduction, a[3], a.out});
            },
            [=](const Arrays& a) {
              return ref::reduce_loss(a[0], reduction, [&](const Dims& p) {
                const double logit = a[0].at(p).real;
                const double wanted = a[1].at(p).real;
                return a[2].at(p).real * (a[3].at(p).real * wanted * std::log1p(std::exp(-logit)) +
                                          (1 - wanted) * std::log1p(std::exp(logit)));
              });
            },
            {16})
        .core_if(dtype == float32);
  };
  for (const DType dtype : float_types) add("mean", dtype);
  add("sum", float32);
  add("none", float32);
}

}  // namespace

void add_layer_cases(CaseList& list) {
  add_conv_transpose_cases(list);
  add_line_and_volume_pool_cases(list);
  add_rms_norm_cases(list);
  add_channel_norm_cases(list);
  add_further_loss_cases(list);
}

}  // namespace treadle::cases

// Attention, with its masks and key lengths.
#include "cases/case_helpers.hpp"
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

/// Scores and sums are float32 for 16-bit inputs too, but matrix cores round each weight. By norm,
/// the error is then still at most twice that of rounding the exact result.
Case& with_attention_bounds(Case& added) {
  const DType dtype = added.inputs[0].dtype;
  added.tolerance = {32};
  if (itemsize(dtype) != 2) return added;
  added.for_matrix_cores = dtype == float16 ? 0x1p12 : 0x1p15;
  added.yardstick = [exact = added.reference, dtype](const Arrays& a) {
    Array result = exact(a);
    result.dtype = float64;
    return ref::astype(result, dtype);
  };
  return added;
}

Case& add_attention(CaseList& list, const char* variant, const std::vector<Input>& inputs,
                    const AttentionOptions& options = {}) {
  return with_attention_bounds(list.add(
      "scaled_dot_product_attention", variant, inputs,
      [=](const Arguments& a) {
        return scaled_dot_product_attention(a[0], a[1], a[2], a[3], with_out(options, a));
      },
      [=](const Arrays& a) { return ref::attention(a[0], a[1], a[2], a.optional(3), options); }));
}

void add_general_attention_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Shape& query, const Shape& key,
                       const AttentionOptions& options, const std::optional<Input>& mask = {},
                       DType dtype = float32) -> Case& {
    Shape value = key;
    value.back() += 3;
    std::vector<Input> inputs{
        {query, dtype, packed, {-2, 2}}, {key, dtype, packed, {-2, 2}}, {value, dtype}};
    if (mask) inputs.push_back(*mask);
    return add_attention(list, variant, inputs, options);
  };
  const Shape query{2, 4, 19, 16};
  const Shape key{2, 4, 23, 16};
  for (const DType dtype : float_types) {
    add("", query, key, {}, {}, dtype).core_if(is_one_of(dtype, {float32, float16}));
  }
  add("scale", query, key, {.scale = 0.1});
  add("causal", query, key, {.is_causal = true});
  add("causal", key, query, {.is_causal = true});
  add("", query, key, {}, Input{{19, 23}, bool_});
  add("no_key_left", query, key, {}, Input{{19, 23}, bool_, packed, {.cycle = {1, 0}, .hold = 40}});
  add("", query, key, {},
      Input{{2, 1, 19, 23}, float32, packed, {.sprinkle = {-inf}, .rarity = 3}});
  add("no_key_left", query, key, {},
      Input{{2, 1, 19, 23}, float32, packed, {.cycle = {1, -inf}, .hold = 40}});
  add("grouped", query, {2, 2, 23, 16}, {.enable_gqa = true});
  add("", {1, 2, 1, 64}, {1, 2, 301, 64}, {}).core_if(false);
  add("causal", {130, 64}, {130, 64}, {.is_causal = true}).core_if(false);
  add("", query, {1, 4, 23, 16}, {}).core_if(false);
  add("grouped", query, {2, 2, 23, 16}, {.enable_gqa = true}, Input{{4, 1, 23}, bool_})
      .core_if(false);

  // Several tiles of queries and of keys, with ragged ends.
  const auto heads = [](std::int64_t rows, std::int64_t size, Layout layout = packed,
                        DType dtype = float32) {
    return Input{{1, 2, rows, size}, dtype, layout, {-2, 2}};
  };
  const AttentionOptions causal{.is_causal = true};
  add_attention(list, "tiled", {heads(150, 32), heads(267, 32), heads(267, 32)});
  add_attention(list, "causal", {heads(150, 32), heads(267, 32), heads(267, 32)}, causal);
  add_attention(list, "causal", {heads(267, 32), heads(150, 32), heads(150, 32)}, causal);
  Input with_nan = heads(150, 32);
  with_nan.values.sprinkle = {not_a_number};
  with_nan.values.rarity = 3000;
  add_attention(list, "nan_query", {with_nan, heads(267, 32), heads(267, 32)});
  add_attention(list, "nan_key", {heads(150, 32), with_nan, heads(150, 32)}, causal);
  // Each of these would be lost if it met a zero among the parts of a split float32.
  const auto with = [&](std::int64_t rows, const Values& values) {
    return Input{{1, 2, rows, 32}, float32, packed, values};
  };
  const Values rare_infinities{.sprinkle = {inf, -inf}, .rarity = 9000};
  add_attention(list, "infinite_value",
                {heads(150, 32), heads(267, 32), with(267, rare_infinities)});
  add_attention(
      list, "infinite_key",
      {with(150, {.cycle = {1, 0.3, 2}}),
       with(267, {.low = -2, .high = 2, .sprinkle = {-inf}, .rarity = 300}), heads(267, 32)});
  add_attention(list, "huge_key",
                {with(150, {-1e-30, 1e-30}), with(267, {-3e30, 3e30}), with(267, {-1e35, 1e35})});
  add_attention(list, "huge_query",
                {with(150, {-3e30, 3e30}), with(267, {-1e-30, 1e-30}), with(267, {-1e-30, 1e-30})});
  add("split", {1, 4, 3, 16}, {1, 1, 530, 16}, {.enable_gqa = true},
      Input{{4, 3, 530}, bool_, packed, {.cycle = {0, 1, 1}, .hold = 300}})
      .core_if(false);
  add("causal", {70, 12}, {41, 12}, causal, {}, float16).core_if(false);
  add_attention(list, "late_start",
                {heads(70, 64),
                 heads(267, 64),
                 heads(267, 64),
                 {{267}, bool_, packed, {.cycle = {0, 1}, .hold = 140}}});
  add_attention(list, "causal",
                {heads(70, 101, transposed),
                 heads(139, 101, reversed),
                 heads(139, 133, stepped),
                 {{70, 139}, float32, transposed, {.sprinkle = {-inf}, .rarity = 3}}},
                causal)
      .into(transposed);
  for (const DType dtype : float_types) {
    const Input keys = heads(139, 128, packed, dtype);
    add_attention(list, "tiled", {heads(70, 128, packed, dtype), keys, keys, {{70, 139}, float16}})
        .core_if(false);
  }
  for (const Layout layout : view_layouts) {
    const Input keys{{2, 2, 139, 12}, float32, layout, {-2, 2}};
    add_attention(list, "views", {keys, keys, keys, {{2, 1, 139, 139}, bool_, layout}})
        .into(layout == broadcast ? packed : layout)
        .core_if(false);
  }
}

/// The shapes that take each path of the kernels for 16-bit floats.
void add_flash_cases(CaseList& list) {
  for (const DType dtype : {float16, bfloat16}) {
    const auto add = [&](const char* variant, const Shape& query, const Shape& key,
                         const AttentionOptions& options, const std::optional<Input>& mask = {},
                         Layout layout = packed, const Values& values = {-2, 2}) -> Case& {
      std::vector<Input> inputs{
          {query, dtype, layout, values}, {key, dtype, layout, values}, {key, dtype, layout}};
      if (mask) inputs.push_back(*mask);
      Case& added = add_attention(list, variant, inputs, options).core_if(dtype == float16);
      added.workload = Workload::heavy;
      return added;
    };
    const AttentionOptions causal{.is_causal = true};
    for (const std::int64_t depth : {32, 64, 80, 256}) {
      add("flash_causal", {2, 139, depth}, {2, 203, depth}, causal);
    }
    const Shape query{2, 70, 64};
    const Shape key{2, 139, 64};
    add("flash_no_key_left", query, key, {},
        Input{{70, 139}, bool_, packed, {.cycle = {1, 0}, .hold = 300}});
    add("flash_lowest_mask", query, key, {},
        Input{{139}, float32, packed, {.cycle = {-3e38, 0}, .hold = 100}});
    add("flash_negative_scale", query, key, {.scale = -0.1});
    add("flash_nan", query, key, {.is_causal = true}, {}, packed,
        {.low = -2, .high = 2, .sprinkle = {not_a_number}, .rarity = 3000});
    add("flash_huge_scores", query, key, {.scale = 0x1p30}, {}, packed,
        {.cycle = {1, -2, 3, 0, 2, -1, 1}, .hold = 5});
    for (const Layout layout : {transposed, reversed, stepped}) {
      add("flash_views", query, key, {}, {}, layout).into(layout).core_if(false);
    }
    add("flash_split", {2, 8, 3, 64}, {2, 2, 1301, 64}, {.enable_gqa = true},
        Input{{2, 1, 1, 1301}, bool_, packed, {.cycle = {0, 1}, .hold = 700}});
    add("flash_split_causal", {600, 32}, {600, 32}, causal);
    const auto on_real_gpus = [](Case& added) { added.core_if(false).workload = Workload::huge; };
    on_real_gpus(add("flash_split_late_start", {1, 4, 1, 128}, {1, 1, 2051, 128},
                     {.enable_gqa = true},
                     Input{{2051}, bool_, packed, {.cycle = {0, 1}, .hold = 1100}}));
    // More tiles than a device has units, and then more keys than its cache holds at once.
    on_real_gpus(add("flash_many_tiles", {70, 261, 8}, {70, 270, 8}, causal));
    on_real_gpus(add("flash_many_keys", {35, 2, 128}, {35, 1001, 128}, {}));
    add("flash_tall_tiles", {90, 65, 24}, {1, 131, 24}, {});
  }
}

void add_key_length_cases(CaseList& list) {
  const auto add = [&](DType dtype, std::int64_t queries, std::int64_t keys, bool is_causal,
                       const std::vector<double>& lengths) -> Case& {
    const auto batch = static_cast<std::int64_t>(lengths.size());
    const Input cache{{batch, 2, keys, 16}, dtype, packed, {-2, 2}};
    return with_attention_bounds(list.add(
        "scaled_dot_product_attention", is_causal ? "key_lengths_causal" : "key_lengths",
        {{{batch, 4, queries, 16}, dtype},
         cache,
         cache,
         {batch, int64, packed, {.cycle = lengths}}},
        [=](const Arguments& a) {
          // NaN in the dead keys and values shows whether they are read.
          const Tensor is_live =
              reshape(arange(keys, {int64, a.device}), {-1, 1}) < reshape(a[3], {-1, 1, 1, 1});
          return scaled_dot_product_attention(
              a[0], where(is_live, a[1], not_a_number), where(is_live, a[2], not_a_number),
              {.is_causal = is_causal, .enable_gqa = true, .out = a.out, .key_lengths = a[3]});
        },
        [=](const Arrays& a) {
          const Array mask =
              ref::generate({batch, 1, queries, keys}, bool_, [&](const ref::Position& p) {
                const std::int64_t later_queries = is_causal ? queries - 1 - p[2] : 0;
                return ref::whole(p[3] < a[3].values[p[0]].whole - later_queries ? 1 : 0);
              });
          return ref::attention(a[0], a[1], a[2], mask, {.enable_gqa = true});
        }));
  };
  for (const DType dtype : {float32, float16}) {
    add(dtype, 5, 150, true, {150, 0, 3, 77}).core_if(dtype == float32);
    add(dtype, 70, 150, false, {1, 131}).core_if(false);
    add(dtype, 1, 1500, true, {1499, 0, 64}).workload = Workload::heavy;
  }
}

}  // namespace

void add_attention_cases(CaseList& list) {
  add_general_attention_cases(list);
  add_flash_cases(list);
  add_key_length_cases(list);
}

}  // namespace treadle::cases

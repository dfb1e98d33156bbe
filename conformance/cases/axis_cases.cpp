// Reductions and the softmaxes.
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

using ref::Reduction;

struct Geometry {
  Shape shape;
  Axes axes;
  Layout layout = packed;
};

std::string describe_axes(const Axes& axes) {
  if (!axes.listed()) return "all";
  std::string text = "axis";
  for (const std::int64_t axis : *axes.listed()) {
    text += axis < 0 ? "_m" : "_";
    text += std::to_string(std::abs(axis));
  }
  return text;
}

/// One of each family of kernels.
std::vector<Geometry> main_geometries() { return {{{37, 301}, -1}, {{301, 37}, 0}, {70001, {}}}; }

std::vector<Geometry> other_geometries() {
  return {
      {{}, {}},
      {{5, 1}, 1},
      {{4001, 3}, -1},  // many short rows
      {{130, 32}, -1},
      {{19, 1024}, -1},
      {{3, 20011}, -1},  // few long rows
      {{20011, 3}, 0},
      {{3, 4100}, 0},
      {{5, 67, 33}, 1},
      {{6, 5, 7, 9}, {0, 2, 3}},
      {{6, 5, 7, 9}, {-1, 1}},
      {{2, 24, 7, 7}, {2, 3}, channels_last},
      {{37, 301}, -1, transposed},
      {{37, 301}, -1, stepped},
      {{37, 301}, {}, reversed},
      {{37, 300}, -1, offset},
      {{37, 301}, {}, padded},
      {{37, 301}, 0, broadcast},
      {rank_16_shape(), {0, 3, 6, 9, 12, 15}},
      {{0, 2}, -1},
  };
}

struct Reducer {
  const char* name;
  Reduction kind;
  Tensor (*call)(const Tensor&, const ReduceOptions&);
  Tolerance tolerance;
  std::vector<DType> core_types;
};

Tensor population_variance(const Tensor& x, const ReduceOptions& options) {
  return var(x,
             {.axis = options.axis, .ddof = 0, .keepdims = options.keepdims, .out = options.out});
}

Case& add_reduction(CaseList& list, const Reducer& r, const std::string& variant, const Geometry& g,
                    DType dtype = float32, const Values& values = {}, bool keepdims = false) {
  return list
      .add(
          r.name, variant + describe_axes(g.axes), {{g.shape, dtype, g.layout, values}},
          [=, call = r.call](const Arguments& a) {
            return call(a[0], {.axis = g.axes, .keepdims = keepdims, .out = a.out});
          },
          [=, kind = r.kind](const Arrays& a) { return ref::reduce(kind, a[0], g.axes, keepdims); },
          r.tolerance)
      .passing(PlainOptions{.axis = g.axes, .keepdims = keepdims});
}

void add_reduction_gradients(CaseList& list, const Reducer& r) {
  if (!ref::is_float(ref::reduce(r.kind, ref::scalar(0.5), {}, false).dtype)) return;
  for (const Axes& axes : {Axes(), Axes(1), Axes({0, 2})}) {
    for (const bool keepdims : {false, true}) {
      list.gradients.push_back(
          {r.name + (keepdims ? " keepdims " : std::string(" ")) + describe_axes(axes),
           {{{3, 4, 5}}},
           [=, call = r.call](const Arguments& a) {
             return call(a[0], {.axis = axes, .keepdims = keepdims});
           }});
    }
  }
}

void add_reducer(CaseList& list, const Reducer& r) {
  const bool adds =
      r.kind == Reduction::sum || r.kind == Reduction::mean || r.kind == Reduction::var;
  for (const Geometry& g : main_geometries()) {
    const bool is_rows = g.shape[0] == 37;
    for (const DType dtype : all_types) {
      const bool is_listed = std::count(r.core_types.begin(), r.core_types.end(), dtype) > 0;
      // A uint64 would hold -6 as a number whose square overflows float32.
      const Values values{.low = dtype == uint64 ? 0.0 : -6,
                          .all_bits = r.kind != Reduction::mean && r.kind != Reduction::var};
      const Geometry smaller{g.shape.size() == 1 && dtype != float32 ? 20011 : g.shape, g.axes};
      add_reduction(list, r, "", smaller, dtype, values)
          .core_if(dtype == float32 || (is_listed && is_rows));
    }
    add_reduction(list, r, "keepdims_", g, float32, {1, 2}, true);
    add_reduction(list, r, "nan_", g, float32, {.sprinkle = {not_a_number}, .rarity = 300});
    add_reduction(list, r, "infinite_", g, float32, {.sprinkle = {inf, -inf}, .rarity = 300});
    if (adds) continue;
    add_reduction(list, r, "ties_", g, float32, {.sprinkle = {7, -7}});
    add_reduction(list, r, "lowest_", g, float32, {.cycle = {-inf}});
    add_reduction(list, r, "highest_", g, float32, {.cycle = {inf}});
  }
  for (const Geometry& g : other_geometries()) {
    const bool has_several_axes = g.axes.listed() && g.axes.listed()->size() == 3;
    const bool is_core = r.kind == Reduction::sum || (r.kind == Reduction::argmax &&
                                                      (has_several_axes || g.layout == reversed));
    add_reduction(list, r, "", g).core_if(is_core);
  }
  if (adds) add_reduction(list, r, "", {{2, 0}, -1});
  add_reduction(list, r, "into_view_", {{5, 9, 33}, -1})
      .into(stepped)
      .core_if(r.kind == Reduction::sum);
}

void add_reductions(CaseList& list) {
  const std::vector<Reducer> all{
      {"sum", Reduction::sum, sum, {8}, {float64, float16, int32, int64, bool_}},
      {"mean", Reduction::mean, mean, {8}, {bfloat16, uint8}},
      {"var", Reduction::var, population_variance, {12}, {float16}},
      {"max", Reduction::max, max, {}, {float16, int64, uint32, bool_}},
      {"min", Reduction::min, min, {}, {int32, uint8}},
      {"argmax", Reduction::argmax, argmax, {}, {int64, uint64}},
      {"argmin", Reduction::argmin, argmin, {}, {float64}}};
  for (const Reducer& reducer : all) {
    add_reducer(list, reducer);
    add_reduction_gradients(list, reducer);
  }
  add_reduction(list, all[0], "long_", {{2311, 36}, 0});
  // A running total in one float32 would drift on these.
  add_reduction(list, all[0], "tenths_", {500009, {}}, float32, {.cycle = {0.1}});
  add_reduction(list, all[0], "tenths_", {{100003, 2}, 0}, float32, {.cycle = {0.1}});
  add_reduction(list, all[2], "far_from_zero_", {{37, 301}, -1}, float32, {9990, 10010})
      .tolerance = {16};
  list.add(
      "var", "ddof", {{{37, 5}}},
      [](const Arguments& a) { return var(a[0], {.axis = 1, .ddof = 1, .out = a.out}); },
      [](const Arrays& a) { return ref::reduce(Reduction::var, a[0], 1, false, 1); }, {12});
}

void add_softmax(CaseList& list, bool is_log) {
  const auto add = [&](const std::string& variant, const Geometry& g, DType dtype = float32,
                       const Values& values = {}) -> Case& {
    return list
        .add(
            is_log ? "log_softmax" : "softmax", variant + describe_axes(g.axes),
            {{g.shape, dtype, g.layout, values}},
            [=](const Arguments& a) {
              return is_log ? log_softmax(a[0], {g.axes, a.out}) : softmax(a[0], {g.axes, a.out});
            },
            [=](const Arrays& a) {
              return (is_log ? ref::log_softmax : ref::softmax)(a[0], g.axes);
            },
            is_log ? Tolerance{4, 12} : Tolerance{32})
        .passing(PlainOptions{.axis = g.axes});
  };
  for (const int axis : {1, -1}) {
    list.gradients.push_back({(is_log ? "log_softmax " : "softmax ") + describe_axes(Axes(axis)),
                              {{{3, 4, 5}, float64, packed, {-2, 2}}},
                              [=](const Arguments& a) {
                                return is_log ? log_softmax(a[0], axis) : softmax(a[0], axis);
                              }});
  }
  for (const Geometry& g : main_geometries()) {
    for (const DType dtype : {float32, float64, float16, bfloat16, int32}) {
      add("", g, dtype).core_if(dtype == float32 || (!is_log && g.shape[0] == 37));
    }
    add("large_", g, float32, {9994, 10006});
    add("very_negative_", g, float32, {-10006, -9994});
    add("masked_", g, float32, {.sprinkle = {-inf}, .rarity = 2});
    add("all_masked_", g, float32, {.cycle = {-inf}});
    add("nan_", g, float32, {.sprinkle = {not_a_number, inf}, .rarity = 600});
  }
  // A GPU reads rows of this length once, and starts each odd one at an aligned place.
  for (const Shape& shape : {Shape{5, 2083}, Shape{3, 2084}, Shape{2, 9001}}) {
    if (!is_log) add("long_", {shape, -1});
  }
  // A GPU gives each length a kernel of its own when there are this many values.
  if (!is_log) {
    add("many_", {{21001, 50}, -1}).core_if(false);
    for (const std::int64_t length : {3, 77, 333, 500, 2047}) {
      add("many_", {{(1 << 20) / length + 2, length}, -1}, length == 333 ? float16 : float32)
          .workload = Workload::huge;
    }
  }
  // A running maximum stays at -inf through the first blocks of these rows.
  const Values late_start{.cycle = {-inf, -inf, 1}, .hold = 6001};
  add("late_start_", {{2, 18003}, -1}, float32, late_start).core_if(!is_log);
  add("late_start_", {{6001, 3}, 0}, float32, late_start).core_if(!is_log);
  for (const Geometry& g : other_geometries()) add("", g).core_if(!is_log);
  add("", {{2, 0}, -1});
  add("into_view_", {{37, 301}, -1}).into(transposed).core_if(!is_log);
  const Activation which{is_log ? ActivationKind::log_softmax : ActivationKind::softmax};
  Case& chosen = add(is_log ? "log_softmax_" : "softmax_", {{37, 301}, -1});
  chosen.operation = "activation";
  chosen.call = [=](const Arguments& a) { return activation(a[0], which, {a.out}); };
}

}  // namespace

void add_axis_cases(CaseList& list) {
  add_reductions(list);
  add_softmax(list, false);
  add_softmax(list, true);
}

}  // namespace treadle::cases

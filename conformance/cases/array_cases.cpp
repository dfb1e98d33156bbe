// The Array API's patterns, rearrangements, further reductions and contractions.
#include "cases/case_list.hpp"
#include "reference/arrays.hpp"

namespace treadle::cases {
namespace {

struct ComposedReducer {
  const char* name;
  Tensor (*call)(const Tensor&, const ReduceOptions&);
  Array (*reference)(const Array&, const Axes&, bool keepdims);
  Values values;
  Tolerance tolerance{};
  bool has_gradient = false;
};

Case& add_composed_reduction(CaseList& list, const ComposedReducer& r, const std::string& variant,
                             const Input& x, const Axes& axes, bool keepdims = false) {
  return list
      .add(
          r.name, variant, {x},
          [=, call = r.call](const Arguments& a) {
            return call(a[0], {.axis = axes, .keepdims = keepdims, .out = a.out});
          },
          [=, reference = r.reference](const Arrays& a) { return reference(a[0], axes, keepdims); },
          r.tolerance)
      .passing(PlainOptions{.axis = axes, .keepdims = keepdims});
}

Tensor population_deviation(const Tensor& x, const ReduceOptions& options) {
  return treadle::std(x, {.axis = options.axis, .keepdims = options.keepdims, .out = options.out});
}

void add_composed_reductions(CaseList& list) {
  const auto product = [](const Array& x, const Axes& axes, bool keepdims) {
    return ref::reduce(ref::Reduction::prod, x, axes, keepdims);
  };
  // About half of the rows of 41 have an exception.
  const Values mostly_true{1, 6, {}, 1, {0}, 60};
  const Values mostly_false{.cycle = {0}, .sprinkle = {3}, .rarity = 60};
  const std::vector<ComposedReducer> reducers{
      {"prod", prod, product, {0.7, 1.35}, {16}, true},
      {"std", population_deviation, ref::deviation, {0, 12}, {12}, true},
      {"logsumexp", logsumexp, ref::logsumexp, {}, {4, 8}, true},
      {"all", all, ref::all, mostly_true},
      {"any", any, ref::any, mostly_false},
      {"count_nonzero", count_nonzero, ref::count_nonzero, {.sprinkle = {0}, .rarity = 3}}};
  for (const ComposedReducer& r : reducers) {
    const bool multiplies = &r == &reducers[0];
    for (const DType dtype : all_types) {
      // Odd factors keep a product that wraps from reaching 0.
      const bool wraps = multiplies && detail::is_integer(dtype);
      const Values values = wraps ? Values{.cycle = {3, 1, 7, 5, 11}} : r.values;
      add_composed_reduction(list, r, "rows", {{37, 41}, dtype, packed, values}, -1)
          .core_if(dtype == float32 || (multiplies && dtype == int64));
    }
    add_composed_reduction(list, r, "columns", {{41, 37}, float32, packed, r.values}, 0, true);
    add_composed_reduction(list, r, "outer", {{3, 5, 7}, float32, reversed, r.values}, {0, 2})
        .core_if(false);
    add_composed_reduction(list, r, "empty", {{2, 0}}, 1).core_if(multiplies);
    const Values special{.cycle = {1}, .sprinkle = {not_a_number, inf, -inf, 0}, .rarity = 30};
    add_composed_reduction(list, r, "special", {{37, 41}, float32, packed, special}, -1);
    if (!r.has_gradient) continue;
    for (const Axes& axes : {Axes(1), Axes({0, 2})}) {
      list.gradients.push_back(
          {r.name + (" " + to_string(*axes.listed())),
           {{{3, 4, 5}, float64, packed, {0.5, 1.5}}},
           [=, call = r.call](const Arguments& a) { return call(a[0], {.axis = axes}); }});
    }
  }
  // These products are exact in any order.
  const Values balanced{.cycle = {2, -1, 0.5}, .hold = 64};
  add_composed_reduction(
      list, reducers[0], "long",
      {70003, float32, packed, {.cycle = {1}, .sprinkle = {2, -0.5}, .rarity = 500}}, {});
  add_composed_reduction(list, reducers[0], "long", {{1920, 64}, float32, packed, balanced}, 0);
  add_composed_reduction(list, reducers[2], "large", {{37, 41}, float32, packed, {9994, 10006}},
                         -1);
  add_composed_reduction(list, reducers[2], "masked",
                         {{37, 41}, float32, packed, {.cycle = {-inf}}}, -1);
}

void add_pattern_cases(CaseList& list) {
  for (const DType dtype : all_types) {
    list.add(
            "eye", "", {},
            [=](const Arguments& a) {
              return eye(5, {.n_cols = 9, .k = 2, .dtype = dtype, .device = a.device});
            },
            [=](const Arrays&) { return ref::eye(5, 9, 2, dtype); })
        .requesting(dtype)
        .into({})
        .core_if(dtype == float32);
    if (dtype == bool_) continue;
    list.add(
            "linspace", "", {},
            [=](const Arguments& a) {
              return linspace(3, 100, 41, {.dtype = dtype, .device = a.device});
            },
            [=](const Arrays&) { return ref::linspace(3, 100, 41, dtype); }, {2})
        .requesting(dtype)
        .into({})
        .core_if(dtype == float32);
  }
}

void add_rearranging_cases(CaseList& list) {
  const auto add = [&](const char* operation, const Call& call, const Reference& reference,
                       std::optional<Layout> out_layout = packed) {
    for (const DType dtype : all_types) {
      const Layout layout = dtype == float32 ? transposed : packed;
      list.add(operation, "", {{{3, 5, 7}, dtype, layout, {.all_bits = true}}}, call, reference)
          .into(out_layout)
          .core_if(dtype == float32);
    }
  };
  add(
      "tril",
      [](const Arguments& a) {
        return tril(a[0], {1, a.out});
      },
      [](const Arrays& a) { return ref::band(a[0], -5, 1); });
  add(
      "triu",
      [](const Arguments& a) {
        return triu(a[0], {-2, a.out});
      },
      [](const Arrays& a) { return ref::band(a[0], -2, 7); });
  add(
      "flip", [](const Arguments& a) { return flip(a[0], 1); },
      [](const Arrays& a) { return ref::slice(a[0], 1, 4, 5, -1); }, {});
  add(
      "moveaxis", [](const Arguments& a) { return moveaxis(a[0], 0, -1); },
      [](const Arrays& a) {
        return ref::transpose(a[0], {1, 2, 0});
      },
      {});
  add(
      "roll",
      [](const Arguments& a) {
        return roll(a[0], {4, -2}, {{0, 2}, a.out});
      },
      [](const Arrays& a) {
        return ref::periodic(a[0], a[0].shape, {4, 0, -2});
      });
  add(
      "tile",
      [](const Arguments& a) {
        return tile(a[0], {2, 3}, {a.out});
      },
      [](const Arrays& a) {
        return ref::periodic(a[0], {3, 10, 21}, {0, 0, 0});
      });
  add(
      "diff", [](const Arguments& a) { return diff(a[0], {.axis = 1, .out = a.out}); },
      [](const Arrays& a) {
        return ref::binary(a[0].dtype == bool_ ? BinaryOp::not_equal : BinaryOp::subtract,
                           ref::slice(a[0], 1, 1, 4), ref::slice(a[0], 1, 0, 4));
      });
}

void add_contraction_cases(CaseList& list) {
  const auto add = [&](const char* operation, const char* variant, const std::string& subscripts,
                       const std::vector<Shape>& shapes, Call call = {}) {
    if (!call) call = [=](const Arguments& a) { return einsum(subscripts, a.tensors, {a.out}); };
    std::vector<Input> inputs(shapes.begin(), shapes.end());
    list.gradients.push_back({operation + (" " + subscripts), inputs, call});
    for (const DType dtype : {float32, float64, float16, bfloat16, int32, int64, uint8}) {
      for (Input& input : inputs) input = {input.shape, dtype, packed, {-2, 2}};
      list.add(operation, variant, inputs, call,
               [=](const Arrays& a) { return ref::einsum(subscripts, a.arrays); }, {8})
          .core_if(dtype == float32);
    }
  };
  add("einsum", "batched", "bij,bkj->kbi", {{2, 5, 9}, {2, 3, 9}});
  add("einsum", "chain", "ij,jk,kl->il", {{6, 2}, {2, 7}, {7, 5}});
  add("einsum", "diagonal", "iji,jk->i", {{4, 3, 4}, {3, 5}});
  add("vecdot", "", "ijk,jk->ij", {{2, 3, 19}, {3, 19}},
      [](const Arguments& a) { return vecdot(a[0], a[1], {.out = a.out}); });
  add("tensordot", "", "ijk,kli->jl", {{2, 3, 4}, {4, 5, 2}}, [](const Arguments& a) {
    return tensordot(a[0], a[1], {0, 2}, {2, 0}, {a.out});
  });
}

}  // namespace

void add_array_cases(CaseList& list) {
  add_composed_reductions(list);
  add_pattern_cases(list);
  add_rearranging_cases(list);
  add_contraction_cases(list);
}

}  // namespace treadle::cases

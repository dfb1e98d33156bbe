// Sorting, searching, sets and running totals.
#include "cases/case_list.hpp"
#include "reference/indexing.hpp"

namespace treadle::cases {
namespace {

constexpr std::int64_t long_row = 100003;
constexpr std::int64_t huge_row = 1200007;

/// Every kind of value that a type has, so that each bit of a sort's key counts.
Values of_every_kind(DType dtype) {
  if (!ref::is_float(dtype)) return {.sprinkle = {0, 1}, .rarity = 8, .all_bits = true};
  return {.sprinkle = {not_a_number, -not_a_number, inf, -inf, 0.0, -0.0, 1, 6e4, -1e-3},
          .rarity = 4};
}

/// So few that most are tied.
Values mostly_tied() { return {.sprinkle = {0.0, -0.0, 1, -2, 5, not_a_number}, .rarity = 1}; }

/// Each type costs a software GPU a second or more to compile these kernels for.
Workload light_in(DType dtype, std::initializer_list<DType> types) {
  return is_one_of(dtype, types) ? Workload::light : Workload::heavy;
}

std::string order_variant(const char* start, int axis, bool descending) {
  return start + ((descending ? "down_axis" : "up_axis") + std::to_string(axis));
}

void add_sort_cases(CaseList& list) {
  const auto add_sort = [&](const char* name, const Input& x, int axis, bool descending) -> Case& {
    return list.add(
        "sort", order_variant(name, axis, descending), {x},
        [=](const Arguments& a) {
          return sort(a[0], {.axis = axis, .descending = descending, .out = a.out});
        },
        [=](const Arrays& a) {
          return ref::take_along_axis(a[0], ref::argsort(a[0], axis, descending, x.shape[axis]),
                                      axis);
        });
  };
  const auto add_argsort = [&](const char* name, const Input& x, int axis,
                               bool descending) -> Case& {
    return list.add(
        "argsort", order_variant(name, axis, descending), {x},
        [=](const Arguments& a) {
          return argsort(a[0], {.axis = axis, .descending = descending, .out = a.out});
        },
        [=](const Arrays& a) { return ref::argsort(a[0], axis, descending, x.shape[axis]); });
  };
  const auto add_both = [&](const char* name, const Input& x, int axis, Workload workload) {
    add_sort(name, x, axis, false).workload = workload;
    add_argsort(name, x, axis, true).workload = workload;
  };
  for (const DType dtype : all_types) {
    const Values values = of_every_kind(dtype);
    add_argsort("", {{3, 301}, dtype, packed, values}, 1, false)
        .core_if(dtype == float32)
        .workload = light_in(dtype, {float32, int64});
    const bool is_core = is_one_of(dtype, {float32, float16, int64, uint8});
    add_sort("", {{3, 301}, dtype, packed, values}, 1, true).core_if(is_core).workload =
        light_in(dtype, {float32});
    add_sort("", {9001, dtype, packed, values}, 0, false).core_if(is_core).workload =
        Workload::heavy;
    add_argsort("", {9001, dtype, packed, values}, 0, true).core_if(dtype == int64).workload =
        light_in(dtype, {float32});
  }
  for (const std::int64_t length : {0, 1, 2, 3, 16, 17, 32, 33, 255, 256, 1024, 1025, 4096, 4097}) {
    add_both("tied_", {{2, length}, float32, packed, mostly_tied()}, 1, Workload::heavy);
  }
  for (const Layout layout : view_layouts) {
    add_both("", {{3, 37, 5}, float32, layout, mostly_tied()}, 1, Workload::heavy);
  }
  add_argsort("", {{37, 5}, float32, reversed, mostly_tied()}, 0, false);
  add_both("", {{5003, 5}, int32}, 1, Workload::heavy);
  add_both("", {{70, 130}}, 0, Workload::heavy);
  add_both("", {{0, 7}}, 1, Workload::light);
  add_both("equal_", {9001, float32, packed, {.cycle = {2}}}, 0, Workload::heavy);
  add_both("", {{5003, 3}, float32, reversed, of_every_kind(float32)}, 0, Workload::heavy);
  add_argsort("", {long_row, float32, stepped, of_every_kind(float32)}, 0, false).workload =
      Workload::heavy;
  add_both("", {{3, long_row}, int64, packed, of_every_kind(int64)}, 1, Workload::huge);
  add_both("", {huge_row, float32, packed, of_every_kind(float32)}, 0, Workload::huge);
  add_both("", {{70001, 9}}, 1, Workload::huge);
  add_both("", {{130, 4096}}, 1, Workload::huge);
}

void add_topk_cases(CaseList& list) {
  const auto add = [&](const char* name, const Input& x, int axis, std::int64_t k,
                       bool largest) -> Case& {
    return list
        .add(
            "topk", order_variant(name, axis, largest) + "_k" + std::to_string(k), {x},
            [=](const Arguments& a) {
              return topk(a[0], k, {.axis = axis, .largest = largest}).indices;
            },
            [=](const Arrays& a) { return ref::argsort(a[0], axis, largest, k); })
        .into(std::nullopt);
  };
  for (const DType dtype : all_types) {
    add("", {{2, 9001}, dtype, packed, of_every_kind(dtype)}, 1, 50, true)
        .core_if(is_one_of(dtype, {float32, bfloat16, int64}))
        .workload = light_in(dtype, {float32});
  }
  for (const std::int64_t k : {0, 1, 2, 64, 257, 1025, 5002, 5003}) {
    add("tied_", {5003, float32, reversed, mostly_tied()}, 0, k, k % 2 == 0).workload =
        Workload::heavy;
  }
  add("", {{301, 8}}, 1, 2, true);
  add("", {{130, 37}, float32, padded}, 0, 5, false).workload = Workload::heavy;
  add("equal_", {9001, float32, packed, {.cycle = {2}}}, 0, 50, true).workload = Workload::heavy;
  add("rising_", {9001, float32, packed, {.cycle = {1, 2, 3, 4, 5, 6}, .hold = 1501}}, 0, 50, true)
      .workload = Workload::heavy;
  add("", {long_row}, 0, 50, true).workload = Workload::heavy;
  add("", {{4, 131072}, float16}, 1, 50, true).workload = Workload::huge;
  add("", {huge_row}, 0, 1000, false).workload = Workload::huge;
  list.add(
          "topk", "values", {{{301, 8}}}, [](const Arguments& a) { return topk(a[0], 2).values; },
          [](const Arrays& a) {
            return ref::take_along_axis(a[0], ref::argsort(a[0], 1, true, 2), 1);
          })
      .into(std::nullopt);
}

void add_search_cases(CaseList& list) {
  for (const DType dtype : {float32, int64}) {
    const Values values = dtype == float32 ? mostly_tied() : Values{0, 90};
    const std::vector<Input> inputs{{101, dtype, packed, values}, {{7, 9}, dtype, stepped, values}};
    for (const char* side : {"left", "right"}) {
      list.add(
              "searchsorted", side, inputs,
              [=](const Arguments& a) {
                return searchsorted(a[0], a[1], {side, argsort(a[0]), a.out});
              },
              [=](const Arrays& a) { return ref::count_before(a[0], a[1], side[0] == 'r'); })
          .core_if(dtype == float32);
    }
    list.add(
            "isin", "", inputs, [](const Arguments& a) { return isin(a[0], a[1], {.out = a.out}); },
            [](const Arrays& a) { return ref::astype(ref::count_equal(a[1], a[0]), bool_); })
        .core_if(dtype == float32);
  }
}

void add_unique_cases(CaseList& list) {
  const auto distinct = [](const Arrays& a) {
    return ref::take(a[0], ref::first_occurrences(a[0]), std::nullopt);
  };
  for (const DType dtype : {float32, int64}) {
    const auto add = [&](const char* operation, const Call& call, const Reference& reference) {
      const Values values =
          dtype == float32 ? Values{.sprinkle = {0.0, -0.0, 1, inf}, .rarity = 2} : Values{0, 90};
      list.add(operation, "", {{{13, 11}, dtype, transposed, values}}, call, reference)
          .into(std::nullopt)
          .core_if(dtype == float32);
    };
    add(
        "unique_values", [](const Arguments& a) { return unique_values(a[0]); }, distinct);
    add(
        "unique_counts", [](const Arguments& a) { return unique_counts(a[0]).counts; },
        [=](const Arrays& a) { return ref::count_equal(a[0], distinct(a)); });
    add(
        "unique_inverse", [](const Arguments& a) { return unique_inverse(a[0]).inverse_indices; },
        [=](const Arrays& a) { return ref::count_before(distinct(a), a[0], false); });
    add(
        "unique_all", [](const Arguments& a) { return unique_all(a[0]).indices; },
        [](const Arrays& a) { return ref::first_occurrences(a[0]); });
  }
}

void add_cumulative_cases(CaseList& list) {
  const auto add = [&](bool multiplies, const char* name, const Input& x, int axis) -> Case& {
    return list.add(
        multiplies ? "cumulative_prod" : "cumulative_sum", name + ("axis" + std::to_string(axis)),
        {x},
        [=](const Arguments& a) {
          return (multiplies ? cumulative_prod : cumulative_sum)(a[0],
                                                                 {.axis = axis, .out = a.out});
        },
        [=](const Arrays& a) { return ref::accumulate(a[0], axis, multiplies); },
        {multiplies ? 1.0 : 8.0});
  };
  const auto add_sum = [&](const char* name, const Input& x, int axis, Workload workload) {
    add(false, name, x, axis).workload = workload;
  };
  for (const DType dtype : all_types) {
    const bool is_core = is_one_of(dtype, {float32, float16, int64, bool_});
    add(false, "", {{3, 301}, dtype, packed, {.all_bits = true}}, 1).core_if(is_core).workload =
        light_in(dtype, {float32, int32, int64, bool_});
    add(false, "", {9001, dtype, packed, {.all_bits = true}}, 0).core_if(is_core).workload =
        light_in(dtype, {float32});
    const Values factors = ref::is_float(dtype) ? Values{0.9, 1.1} : Values{.cycle = {1, 3, 5}};
    add(true, "", {{3, 301}, dtype, packed, factors}, 1).core_if(dtype == float32).workload =
        light_in(dtype, {float32});
  }
  for (const std::int64_t length : {0, 1, 2, 15, 16, 17, 33, 256, 1025, 4096, 4097}) {
    add_sum("", {{2, length}}, 1, Workload::heavy);
  }
  for (const Layout layout : view_layouts) {
    add_sum("", {{3, 37, 5}, float32, layout}, 1, Workload::heavy);
    add_sum("", {{3, 5, 37}, float32, layout}, 2, Workload::heavy);
  }
  add_sum("", {{130, 70}, float32, reversed}, 0, Workload::light);
  add_sum("", {{5003, 5}}, 1, Workload::heavy);
  add_sum("", {{9001, 3}}, 0, Workload::heavy);
  add_sum("special_", {{9, 301}, float32, packed, {.sprinkle = {inf, not_a_number}, .rarity = 200}},
          1, Workload::light);
  add_sum("positive_", {long_row, float32, packed, {0, 1}}, 0, Workload::heavy);
  add_sum("", {{3, long_row}, float32, stepped}, 1, Workload::huge);
  add_sum("positive_", {huge_row, float32, packed, {0, 1}}, 0, Workload::huge);
  add_sum("", {huge_row, bool_}, 0, Workload::huge);
  add_sum("positive_", {{long_row, 8}, float32, packed, {0, 1}}, 0, Workload::huge);
  add_sum("", {{70001, 9}, int32}, 1, Workload::huge);
  add(true, "zeros_", {{37, 9}, float32, transposed, {-1.5, 1.5, {}, 1, {0}}}, 0).workload =
      Workload::heavy;
  add(true, "", {long_row, float32, packed, {.cycle = {2, -1, 0.5}}}, 0).workload = Workload::heavy;
}

void add_sorting_gradients(CaseList& list) {
  const auto add = [&](const char* name, const Input& x, const Call& call) {
    list.gradients.push_back({name, {x}, call});
  };
  using A = const Arguments&;
  add("sort", {{3, 5}}, [](A a) { return sort(a[0], {.axis = 0, .descending = true}); });
  add("topk", {{3, 7}}, [](A a) { return topk(a[0], 2).values; });
  add("unique_values", {{2, 3}}, [](A a) { return unique_values(a[0]); });
  add("cumulative_sum", {{3, 5}},
      [](A a) { return cumulative_sum(a[0], {.axis = 1, .include_initial = true}); });
  add("cumulative_prod", {{5, 3}, float32, packed, {-2, 2}},
      [](A a) { return cumulative_prod(a[0], {.axis = 0}); });
}

}  // namespace

void add_sorting_cases(CaseList& list) {
  add_sort_cases(list);
  add_topk_cases(list);
  add_search_cases(list);
  add_unique_cases(list);
  add_cumulative_cases(list);
  add_sorting_gradients(list);
}

}  // namespace treadle::cases

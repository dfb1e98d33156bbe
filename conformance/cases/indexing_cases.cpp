// Masks and integer tensors as indices, and the other operations that write or count by index.
#include "cases/case_list.hpp"
#include "reference/indexing.hpp"

namespace treadle::cases {
namespace {

/// Indices for an axis of `size`, half of them negative.
Input indices_into(std::int64_t size, const Shape& shape, DType dtype = int64) {
  return {shape, dtype, packed, {static_cast<double>(-size), static_cast<double>(size - 1)}};
}

/// About one element in `rarity` is true.
Input sparse_mask(const Shape& shape, std::int64_t rarity) {
  return {shape, bool_, packed, {.cycle = {0}, .sprinkle = {1}, .rarity = rarity}};
}

/// The first input where it may be written: in `out`, so that the guards around that are checked.
Tensor writable_first(const Arguments& a) {
  return a.out.defined() ? a.out.assign(a[0]) : a[0].copy();
}

void add_mask_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x, const Input& mask) -> Case& {
    return list
        .add(
            "index", variant, {x, mask}, [](const Arguments& a) { return a[0](a[1]).copy(); },
            [](const Arrays& a) {
              return ref::take(a[0], ref::nonzero_positions(a[1]), std::nullopt);
            })
        .into(std::nullopt);
  };
  const auto add_nonzero = [&](const Input& x, std::int64_t size) -> Case& {
    return list
        .add(
            "nonzero", "size" + std::to_string(size), {x},
            [=](const Arguments& a) { return nonzero(a[0], {size})[0]; },
            [=](const Arrays& a) {
              Array positions = ref::nonzero_positions(a[0]);
              positions.shape = size;
              positions.values.resize(size);
              return positions;
            })
        .into(std::nullopt);
  };
  for (const DType dtype : all_types) {
    add("mask", {{7, 301}, dtype, packed, {.all_bits = true}}, {{7, 301}, bool_})
        .core_if(is_one_of(dtype, {float32, float16, int64, bool_}))
        .workload = is_one_of(dtype, {float32, int64, uint8}) ? Workload::light : Workload::heavy;
  }
  for (const std::int64_t length : {0, 1, 15, 16, 65, 1024, 4097, 100003}) {
    add("mask", {length}, {length, bool_}).workload = Workload::heavy;
  }
  for (const Layout layout : {stepped, reversed, offset, broadcast}) {
    add("mask", {9001, float32, layout}, {9001, bool_, layout}).workload =
        layout == reversed ? Workload::light : Workload::heavy;
  }
  add("mask", {{37, 5}, float32, transposed}, {{37, 5}, bool_}).workload = Workload::heavy;
  add("mask_of_none", {{7, 301}}, {{7, 301}, bool_, packed, {.cycle = {0}}});
  add("mask_of_all", {{7, 301}}, {{7, 301}, bool_, packed, {.cycle = {1}}});
  add("mask_of_few", {30011}, sparse_mask(30011, 5000)).workload = Workload::heavy;
  add("mask", {1200007}, {1200007, bool_}).workload = Workload::huge;

  for (const std::int64_t size : {0, 100, 9500}) add_nonzero({9001, bool_}, size);
  add_nonzero({301, float32, stepped, {.cycle = {0, -0.0, not_a_number, 1e-3}}}, 160).workload =
      Workload::heavy;
  add_nonzero(sparse_mask(1200007, 1000), 2000).workload = Workload::huge;
}

void add_subscript_cases(CaseList& list) {
  // The axes of x[i, :, j] do not merge, and the one between them goes last.
  const auto flat_indices = [](const Arrays& a) {
    const Shape& sizes = a[0].shape;
    return ref::generate({a[1].size(), a[2].size(), sizes[1]}, int64, [&](const ref::Position& p) {
      const std::int64_t first = (a[1].values[p[0]].whole + sizes[0]) % sizes[0];
      const std::int64_t last = (a[2].values[p[1]].whole + sizes[2]) % sizes[2];
      return ref::whole((first * sizes[1] + p[2]) * sizes[2] + last);
    });
  };
  for (const Layout layout : {packed, transposed, reversed, stepped}) {
    std::vector<Input> inputs{
        {{5, 7, 11}, float32, layout}, indices_into(5, {4, 1}), indices_into(11, 9, int32)};
    list.add(
            "advanced_index", "read", inputs,
            [](const Arguments& a) { return a[0](a[1], Slice{}, a[2]).copy(); },
            [=](const Arrays& a) { return ref::take(a[0], flat_indices(a), std::nullopt); })
        .into(std::nullopt);
    inputs.push_back({{4, 9, 7}});
    list.add(
            "advanced_index", "write", inputs,
            [](const Arguments& a) {
              Tensor x = writable_first(a);
              x(a[1], Slice{}, a[2]).assign(a[3]);
              return x;
            },
            [=](const Arrays& a) {
              const Array written = ref::scatter(ref::reshape(a[0], a[0].size()),
                                                 ref::reshape(flat_indices(a), a[3].size()),
                                                 ref::reshape(a[3], a[3].size()), 0, false);
              return ref::reshape(written, a[0].shape);
            })
        .into(layout);
  }
  list.add(
      "advanced_index", "fill", {{{5, 7, 11}}, {{5, 7}, bool_}, {11}},
      [](const Arguments& a) {
        Tensor x = writable_first(a);
        x(a[1]).assign(a[2]);
        return x;
      },
      [](const Arrays& a) {
        return ref::where(ref::reshape(a[1], {5, 7, 1}), a[2], a[0]);
      });
}

/// `count` values go into `x` along `axis`, at the same indices for all other axes if `is_shared`.
std::vector<Input> scatter_inputs(const Input& x, int axis, std::int64_t count, bool is_shared,
                                  DType index_type = int64) {
  Input values = x;
  values.shape[axis] = count;
  return {x, indices_into(x.shape[axis], is_shared ? Shape(count) : values.shape, index_type),
          values};
}

/// Indices of one axis, shaped to broadcast along `axis` of `x`.
Array along_axis_of(const Array& x, int axis, const Array& indices) {
  Shape shape = indices.shape;
  shape.resize(x.rank() - axis, 1);
  return ref::reshape(indices, shape);
}

void add_scatter_cases(CaseList& list) {
  const auto variant = [](const char* name, int axis) { return name + std::to_string(axis); };
  const auto add_put = [&](const Input& x, int axis, std::int64_t count,
                           DType index_type) -> Case& {
    return list.add(
        "put_along_axis", variant("axis", axis), scatter_inputs(x, axis, count, false, index_type),
        [=](const Arguments& a) {
          Tensor y = writable_first(a);
          put_along_axis(y, a[1], a[2], {axis});
          return y;
        },
        [=](const Arrays& a) { return ref::scatter(a[0], a[1], a[2], axis, false); });
  };
  const auto add_assign = [&](const Input& x, int axis, std::int64_t count) -> Case& {
    return list.add(
        "index", variant("write_axis", axis), scatter_inputs(x, axis, count, true),
        [=](const Arguments& a) {
          Tensor y = writable_first(a);
          std::vector<AdvancedIndex> items(axis, Slice{});
          items.emplace_back(a[1]);
          Selection(y, items).assign(a[2]);
          return y;
        },
        [=](const Arrays& a) {
          return ref::scatter(a[0], along_axis_of(a[0], axis, a[1]), a[2], axis, false);
        });
  };
  // Without `out` the result is a new tensor. With it, the sums are made in place.
  const auto add_sum = [&](const Input& x, int axis, std::int64_t count) -> Case& {
    return list.add(
        "index_add", variant("axis", axis), scatter_inputs(x, axis, count, true),
        [=](const Arguments& a) {
          return index_add(a.out.defined() ? writable_first(a) : a[0], axis, a[1], a[2],
                           {.out = a.out});
        },
        [=](const Arrays& a) {
          return ref::scatter(a[0], along_axis_of(a[0], axis, a[1]), a[2], axis, true);
        },
        {8});
  };
  const auto add_each = [&](const Input& x, int axis, std::int64_t count, Workload workload) {
    add_put(x, axis, count, int32).workload = workload;
    add_assign(x, axis, count).workload = workload;
    add_sum(x, axis, count).workload = workload;
  };
  for (const DType dtype : all_types) {
    const Input x{{3, 37, 5}, dtype, packed, {.all_bits = true}};
    const bool is_core = is_one_of(dtype, {float32, float16, int64, uint8});
    const Workload workload = is_core ? Workload::light : Workload::heavy;
    add_put(x, 1, 29, int64).core_if(is_core).workload = workload;
    add_sum(x, 1, 29).core_if(is_core).workload = workload;
  }
  for (const Layout layout : {transposed, column_major, stepped, reversed, padded}) {
    const Input x{{3, 37, 5}, float32, layout};
    add_put(x, 1, 29, int64).into(layout).workload = Workload::heavy;
    add_assign(x, 2, 9).into(layout).workload =
        layout == reversed ? Workload::light : Workload::heavy;
    add_sum(x, 0, 7).into(layout).workload = Workload::heavy;
  }
  add_assign({{2, 3, 50, 16}, float16}, 2, 1);
  add_each({{7, 3}}, 0, 0, Workload::light);
  add_each({37}, 0, 301, Workload::light);
  add_each({301}, 0, 3001, Workload::heavy);
  add_each({1}, 0, 5003, Workload::heavy);
  add_each({{5, 515}}, 0, 9, Workload::heavy);
  add_each({{50, 33}}, 0, 301, Workload::heavy);
  add_each({{1003, 5}}, 1, 3, Workload::heavy);
  add_each({30011}, 0, 3, Workload::heavy);
  add_each({7, int32}, 0, 30011, Workload::heavy);
  add_each({100003}, 0, 1200007, Workload::huge);
  add_each({{1003, 128}}, 0, 5003, Workload::huge);
  add_each({{3, 100003}}, 1, 70001, Workload::huge);
  add_each({{70001, 4}}, 1, 9, Workload::huge);
}

void add_counting_cases(CaseList& list) {
  list.add(
      "repeat", "evenly", {{{5, 7}, float32, transposed}},
      [](const Arguments& a) { return repeat(a[0], 3, {.axis = 1, .out = a.out}); },
      [](const Arrays& a) {
        return ref::take(a[0], ref::repeated_positions(ref::broadcast_to(ref::scalar(3), 7)), 1);
      });
  list.add(
      "repeat", "", {{{37, 7}}, {37, int32, packed, {0, 3}}},
      [](const Arguments& a) { return repeat(a[0], a[1], {.axis = 0, .out = a.out}); },
      [](const Arrays& a) { return ref::take(a[0], ref::repeated_positions(a[1]), 0); });
  for (const DType dtype : {int64, uint8}) {
    const Input classes{301, dtype, stepped, {0, 12}};
    const Array all = ref::arange(0, 13, 1, int64);
    list.add(
        "bincount", "", {classes},
        [](const Arguments& a) { return bincount(a[0], {.out = a.out}); },
        [=](const Arrays& a) { return ref::count_equal(a[0], all); });
    list.add(
        "bincount", "", {classes, {301}},
        [](const Arguments& a) {
          return bincount(a[0], {.weights = a[1], .size = 20, .out = a.out});
        },
        [](const Arrays& a) {
          return ref::scatter({20, float32, std::vector<ref::Value>(20)}, a[0], a[1], 0, true);
        },
        {8});
    list.add(
        "one_hot", "", {classes},
        [](const Arguments& a) {
          return one_hot(a[0], {13, {}, a.out});
        },
        [=](const Arrays& a) {
          return ref::astype(ref::binary(BinaryOp::equal, ref::reshape(a[0], {301, 1}), all),
                             int64);
        });
  }
  // With one positive weight in each row, the draws are known.
  for (const std::int64_t count : {1, 5}) {
    list.add(
        "multinomial", "of" + std::to_string(count),
        {{{9, 7}, float32, packed, {.cycle = {0, 0, 0.25, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0}}}},
        [=](const Arguments& a) {
          return multinomial(a[0], count, {.replacement = true, .out = a.out});
        },
        [=](const Arrays& a) {
          return ref::broadcast_to(ref::argsort(a[0], 1, true, 1), {9, count});
        });
  }
}

void add_indexing_gradients(CaseList& list) {
  using A = const Arguments&;
  const auto add = [&](const char* name, const std::vector<Input>& inputs, const Call& call) {
    list.gradients.push_back({name, inputs, call});
  };
  const auto at = [](A a, std::initializer_list<int> indices) {
    return tensor(indices, {.device = a.device});
  };
  add("mask", {{{3, 5}}}, [](A a) { return a[0](a[0] > 0).copy(); });
  add("two indices", {{{3, 2, 4}}}, [=](A a) {
    return a[0](at(a, {2, 0, 2}), Slice{}, at(a, {-1, 1, 3})).copy();
  });
  add("writes at indices", {{{4, 3, 4}}, {{3, 3}}}, [=](A a) {
    Tensor y = a[0] * 2;
    y(Slice{.step = -1}, 1)(at(a, {3, 0, -1}), Slice{1}).assign(a[1]);
    y(at(a, {2, 0, 2}), Slice{}, at(a, {-1, 1, 3})) *= a[1];
    y(at(a, {1, 0, 1, 0}) == 1, Slice{}, 0).assign(a[1](0));
    return y;
  });
  add("index_add", {{{3, 5}}, {{3, 4}}}, [=](A a) {
    const Tensor y = index_add(a[0], 1, at(a, {4, 0, -1, 2}), a[1], {.alpha = 0.5});
    return index_add(y, 0, at(a, {1, 1}), a[0](0), {.out = y});
  });
  add("repeat", {{{3, 2}}}, [=](A a) {
    return repeat(repeat(a[0], at(a, {2, 0, 3}), {.axis = 0}), 2);
  });
  add("bincount", {{4}}, [=](A a) { return bincount(at(a, {2, 0, 2, 3}), {.weights = a[0]}); });
}

}  // namespace

void add_indexing_cases(CaseList& list) {
  add_mask_cases(list);
  add_subscript_cases(list);
  add_scatter_cases(list);
  add_counting_cases(list);
  add_indexing_gradients(list);
}

}  // namespace treadle::cases

// Creation, views, copies, joins, padding and gathers. Nothing here rounds, but for `arange`.
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

void add_creation_cases(CaseList& list) {
  const auto add = [&](const char* operation, const std::string& variant, DType dtype,
                       const std::function<Tensor(const CreateOptions&)>& create,
                       const Reference& expected, Tolerance tolerance = {}) -> Case& {
    const Call call = [=](const Arguments& a) { return create({dtype, a.device}); };
    return list.add(operation, variant, {}, call, expected, tolerance).requesting(dtype).into({});
  };
  const auto filled = [](const Shape& shape, Scalar value, DType dtype) -> Reference {
    return [=](const Arrays&) {
      return ref::broadcast_to(ref::astype(ref::scalar(value), dtype), shape);
    };
  };
  const auto add_range = [&](const char* variant, Scalar start, Scalar stop, Scalar step,
                             DType dtype) -> Case& {
    return add(
        "arange", variant, dtype,
        [=](const CreateOptions& o) { return arange(start, stop, step, o); },
        [=](const Arrays&) { return ref::arange(start, stop, step, dtype); }, {2});
  };
  for (const DType dtype : all_types) {
    const Shape shape{17, 59};
    add(
        "zeros", "", dtype, [=](const CreateOptions& o) { return zeros(shape, o); },
        filled(shape, 0, dtype))
        .core_if(dtype == float32);
    add(
        "ones", "", dtype, [=](const CreateOptions& o) { return ones(shape, o); },
        filled(shape, 1, dtype))
        .core_if(dtype == float32);
    add(
        "full", "", dtype, [=](const CreateOptions& o) { return full(shape, 7.3, o); },
        filled(shape, 7.3, dtype))
        .core_if(!is_one_of(dtype, {int8, int16, uint16}));
    add(
        "tensor", "scalar", dtype, [](const CreateOptions& o) { return tensor(3, o); },
        filled({}, 3, dtype))
        .core_if(dtype == float32);
    const int stop = dtype == int8 ? 127 : 250;
    if (dtype != bool_)
      add_range("", 3, stop, 2, dtype).core_if(is_one_of(dtype, {float32, int64}));
  }
  const std::int64_t big = (std::int64_t{1} << 60) + 1;
  add(
      "full", "beyond_float64", int64, [=](const CreateOptions& o) { return full(5, big, o); },
      filled(5, big, int64));
  add(
      "full", "nan", float32, [](const CreateOptions& o) { return full(5, not_a_number, o); },
      filled(5, not_a_number, float32));
  add(
      "zeros", "empty", float32,
      [](const CreateOptions& o) {
        return zeros({3, 0}, o);
      },
      filled({3, 0}, 0, float32));
  add(
      "ones", "rank_16", float32, [](const CreateOptions& o) { return ones(rank_16_shape(), o); },
      filled(rank_16_shape(), 1, float32));
  add_range("fractional", -1.0, 2.05, 0.1, float32);
  add_range("down", 10, -11, -3, int64);
  add_range("empty", 5, 5, 1, int64);
  add_range("beyond_float64", big, big + 5, 1, int64);
  add_range("long", 0, 100003, 1, float32);
}

void add_view_cases(CaseList& list) {
  using T = const Tensor&;
  using A = const Array&;
  const auto add = [&](const char* operation, const char* variant, const Shape& shape,
                       const std::function<Tensor(T)>& view, const std::function<Array(A)>& exact) {
    for (const DType dtype : all_types) {
      for (const Layout layout : {packed, transposed, reversed}) {
        list.add(
                operation, variant, {{shape, dtype, layout}},
                [=](const Arguments& a) { return view(a[0]); },
                [=](const Arrays& a) { return exact(a[0]); })
            .into({})
            .core_if(dtype == float32 && layout != reversed);
      }
    }
  };
  const auto shaped = [](const Shape& shape) {
    return [=](A x) { return ref::reshape(x, shape); };
  };
  const auto ordered = [](const Dims& order) {
    return [=](A x) { return ref::transpose(x, order); };
  };
  const Shape box{3, 4, 6};
  add(
      "reshape", "", box,
      [](T x) {
        return reshape(x, {2, -1, 3});
      },
      shaped({2, 12, 3}));
  add(
      "flatten", "", box, [](T x) { return flatten(x); }, shaped(72));
  add(
      "flatten", "from_1", box, [](T x) { return flatten(x, {.start_axis = 1}); }, shaped({3, 24}));
  add(
      "squeeze", "", {3, 1, 6, 1}, [](T x) { return squeeze(x); }, shaped({3, 6}));
  add(
      "squeeze", "last", {3, 1, 6, 1}, [](T x) { return squeeze(x, -1); }, shaped({3, 1, 6}));
  add(
      "expand_dims", "", {3, 6},
      [](T x) {
        return expand_dims(x, {0, -1});
      },
      shaped({1, 3, 6, 1}));
  add(
      "transpose", "", box, [](T x) { return transpose(x); }, ordered({2, 1, 0}));
  add(
      "transpose", "axes", box,
      [](T x) {
        return permute(x, {1, -1, 0});
      },
      ordered({1, 2, 0}));
  add(
      "matrix_transpose", "", box, [](T x) { return matrix_transpose(x); }, ordered({0, 2, 1}));
  add(
      "swapaxes", "", box, [](T x) { return swapaxes(x, 0, -2); }, ordered({1, 0, 2}));
  add(
      "broadcast_to", "", {4, 1}, [=](T x) { return broadcast_to(x, box); },
      [=](A x) { return ref::broadcast_to(x, box); });
  add(
      "split", "sections", box, [](T x) { return split(x, 3, {.axis = -1}).at(1); },
      [](A x) { return ref::slice(x, 2, 2, 2); });
  add(
      "split", "indices", box,
      [](T x) {
        return split(x, {1, 2}, {.axis = 1}).at(2);
      },
      [](A x) { return ref::slice(x, 1, 2, 2); });
  add(
      "slicing", "", box,
      [](T x) {
        return x(Slice{1}, Ellipsis{}, Slice{4, {}, -2});
      },
      [](A x) { return ref::slice(ref::slice(x, 0, 1, 2), 2, 4, 3, -2); });
}

void add_copy_cases(CaseList& list) {
  const Reference same = [](const Arrays& a) { return a[0]; };
  const auto add = [&](const Shape& shape, DType dtype, Layout layout) -> Case& {
    return list.add(
        "contiguous", "", {{shape, dtype, layout, {.all_bits = true}}},
        [](const Arguments& a) { return contiguous(a[0], {a.out}); }, same);
  };
  for (const DType dtype : all_types) {
    add({131, 70}, dtype, transposed).core_if(is_one_of(dtype, {float32, float16, int64, uint8}));
    for (const Layout layout : view_layouts) {
      add({2, 5, 19, 36}, dtype, layout).core_if(dtype == float32);
    }
    list.add(
            "copy", "", {{1003, dtype}}, [](const Arguments& a) { return a[0].copy(); }, same)
        .into({})
        .core_if(dtype == float32);
  }
  for (const Shape& shape :
       {Shape{256, 128}, Shape{259, 515}, Shape{2, 1001}, Shape{1001, 3}, Shape{3, 65, 33}}) {
    add(shape, float32, transposed);
  }
  add({2, 3, 33, 35}, float32, channels_last);
  add({2, 40, 9, 11}, float32, packed).into(channels_last);
}

void add_join_cases(CaseList& list) {
  const auto add = [&](std::int64_t axis, const std::vector<Input>& parts) -> Case& {
    return list.add(
        "concatenate", axis == 0 ? "first" : "later", parts,
        [=](const Arguments& a) {
          return concatenate(a.tensors, {axis, a.out});
        },
        [=](const Arrays& a) { return ref::concatenate(a.arrays, axis); });
  };
  const auto add_stack = [&](std::int64_t axis, const std::vector<Input>& parts) -> Case& {
    return list.add(
        "stack", axis == 0 ? "first" : "later", parts,
        [=](const Arguments& a) {
          return stack(a.tensors, {axis, a.out});
        },
        [=](const Arrays& a) { return ref::stack(a.arrays, axis); });
  };
  for (const DType dtype : all_types) {
    const bool is_core = is_one_of(dtype, {float32, uint8});
    add(-1, {{{9, 5}, dtype}, {{9, 1}, dtype}, {{9, 33}, dtype}}).core_if(is_core);
    add_stack(-1, {{{9, 5}, dtype}, {{9, 5}, dtype}}).core_if(dtype == float32);
  }
  add(0, {{{3, 7}}, {{0, 7}}, {{5, 7}, float32, transposed}});
  add(0, {{5, int32}, {7}});
  add(0, std::vector<Input>(20, Input{3}));
  add(1, {{{2, 3, 5, 5}, float32, channels_last}, {{2, 6, 5, 5}, float32, channels_last}});
  add_stack(0, {{{}}, {{}}, {{}}});
  add_stack(1, {{{9, 5}}, {{9, 5}}, {{9, 5}}});
}

void add_pad_cases(CaseList& list) {
  const auto add = [&](const std::string& mode, const char* variant, const Input& x,
                       const Widths& widths) -> Case& {
    return list.add(
        "pad", mode + variant, {x},
        [=](const Arguments& a) {
          return pad(a[0], widths, {mode, 3, a.out});
        },
        [=](const Arrays& a) { return ref::pad(a[0], widths, mode, 3); });
  };
  for (const char* mode : {"constant", "edge", "reflect", "symmetric", "wrap"}) {
    for (const DType dtype : all_types) {
      add(mode, "", {{5, 7}, dtype}, {{1, 2}, {3, 0}}).core_if(dtype == float32);
    }
    add(mode, "_wide", {3}, {{8, 7}});
    add(mode, "_one_pair", {{1, 4, 3}, float32, transposed}, {{2, 1}}).core_if(false);
  }
  add("constant", "", {{0, 3}}, {{1, 1}});
}

void add_gather_cases(CaseList& list) {
  using Axis = std::optional<std::int64_t>;
  const auto variant = [](Axis axis) { return axis ? "axis" + std::to_string(*axis) : "flat"; };
  const auto indices = [](const Shape& shape, double count, DType dtype = int64) {
    return Input{shape, dtype, packed, {-count, count - 1}};
  };
  const auto add_take = [&](Axis axis, const Input& x, const Input& at) -> Case& {
    return list.add(
        "take", variant(axis), {x, at},
        [=](const Arguments& a) {
          return take(a[0], a[1], {axis, a.out});
        },
        [=](const Arrays& a) { return ref::take(a[0], a[1], axis); });
  };
  const auto add_along = [&](Axis axis, const Input& x, const Input& at) -> Case& {
    return list.add(
        "take_along_axis", variant(axis), {x, at},
        [=](const Arguments& a) {
          return take_along_axis(a[0], a[1], {axis, a.out});
        },
        [=](const Arrays& a) { return ref::take_along_axis(a[0], a[1], axis); });
  };
  const auto add_embedding = [&](const Input& weight, const Shape& shape, DType dtype) -> Case& {
    return list.add(
        "embedding", "", {weight, {shape, dtype, packed, {0, 49}}},
        [](const Arguments& a) { return embedding(a[1], a[0], {a.out}); },
        [](const Arrays& a) { return ref::take(a[0], a[1], 0); });
  };
  for (const DType dtype : all_types) {
    const Input x{{5, 11, 7}, dtype, packed, {.all_bits = true}};
    add_take(1, x, indices({2, 9}, 11)).core_if(is_one_of(dtype, {float32, int64, bool_}));
    add_along(2, x, indices({5, 11, 3}, 7)).core_if(dtype == float32);
    if (!ref::is_float(dtype)) continue;
    add_embedding({{50, 64}, dtype}, {3, 17}, int64).core_if(itemsize(dtype) <= 4);
  }
  add_take({}, {{5, 7}, float32, transposed}, indices(301, 35, int32));
  add_take(0, {{5, 7}, float32, reversed}, indices({}, 5));
  add_take(1, {{5, 7}}, indices(0, 7));
  add_along(0, {{5, 7}}, indices({9, 1}, 5, int32));
  add_along(1, {{1, 7}}, indices({4, 9}, 7));
  add_along({}, {{5, 7}}, indices(9, 35));
  add_embedding({{50, 33}, float32, transposed}, 201, int32);
}

}  // namespace

void add_layout_cases(CaseList& list) {
  add_creation_cases(list);
  add_view_cases(list);
  add_copy_cases(list);
  add_join_cases(list);
  add_pad_cases(list);
  add_gather_cases(list);
}

}  // namespace treadle::cases

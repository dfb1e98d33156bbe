#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

/// Several vectors of any width, and a tail.
constexpr std::int64_t length = 1003;

const std::vector<double>& extremes() {
  static const std::vector<double> values{
      not_a_number, inf,  -inf,   0,     -0.0, 1,    -1,   1e-5,  -1e-5, 1e-20, -1e-20, 0.03, -0.03,
      9.5,          10.5, -13.24, 17,    -17,  20,   -20,  21,    45,    -45,   80,     -80,  89,
      100,          -100, 1000,   -1000, 6e4,  -6e4, 1e20, -1e20, 3e38,  -3e38, -9.5};
  return values;
}

struct UnaryCall {
  std::function<Tensor(const Tensor& x, const Tensor& out)> function;
  std::optional<PlainOptions> plain_options{};

  Call as_call() const {
    return [function = function](const Arguments& a) { return function(a[0], a.out); };
  }
};

/// An operation of the operation table, with the numbers that come before `out` in its options.
template <class Options, class... Numbers>
UnaryCall plain(Tensor (*operation)(const Tensor&, const Options&), Numbers... numbers) {
  return {[=](const Tensor& x, const Tensor& out) {
            return operation(x, {numbers..., out});
          },
          PlainOptions{{numbers...}}};
}

UnaryCall chosen(ActivationKind kind, std::optional<double> alpha = {}) {
  return {[=](const Tensor& x, const Tensor& out) { return activation(x, {kind, alpha}, {out}); }};
}

/// A function from one float to another. Its row gives its cases, its gradient check and, through
/// `plain`, its check in C.
struct Function {
  std::string operation;
  std::string variant;
  UnaryCall call;
  double (*exact)(double);
  /// The bound on the error, in epsilons of the type that it is computed in.
  Tolerance tolerance;
  /// Types besides float32 that are core.
  std::vector<DType> core_types{};
  /// The range that inputs are drawn from.
  Values values{};
  /// Pairs of an input and the exact gradient there, for kinks and infinities.
  std::vector<Slope> slopes{};
};

std::vector<Function> functions() {
  using enum ActivationKind;
  using T = const Tensor&;
  const Values positive{1e-3, 50};
  const auto leaky = [](double x) { return x < 0 ? 0.01 * x : x; };
  const auto quarter = [](double x) { return x < 0 ? 0.25 * x : x; };
  const auto soft = [](double x) { return ref::softplus(x); };
  const auto hyperbolic = [](double x) { return std::tanh(x); };
  const auto wide_elu = [](double x) { return ref::elu(x, 1.5); };
  // clang-format off
  return {
    {"sqrt", "", plain(sqrt), [](double x) { return std::sqrt(x); }, {3}, {float64}, positive},
    {"rsqrt", "", plain(rsqrt), [](double x) { return 1 / std::sqrt(x); }, {3}, {}, positive},
    {"exp", "", plain(exp), [](double x) { return std::exp(x); }, {8}, {float64, int32}},
    {"log", "", plain(log), [](double x) { return std::log(x); }, {4, 2}, {float64}, positive},
    {"sin", "", plain(sin), [](double x) { return std::sin(x); }, {4, 2}, {float64}, {-100, 100}},
    {"cos", "", plain(cos), [](double x) { return std::cos(x); }, {4, 2}, {float64}, {-100, 100}},
    {"reciprocal", "", plain(reciprocal), [](double x) { return 1 / x; }, {3}, {}, {0.1, 50}},
    {"expm1", "", plain(expm1), [](double x) { return std::expm1(x); }, {8}},
    {"log1p", "", plain(log1p), [](double x) { return std::log1p(x); }, {8}, {}, {-0.9, 50}},
    {"log2", "", plain(log2), [](double x) { return std::log2(x); }, {4}, {}, positive},
    {"log10", "", plain(log10), [](double x) { return std::log10(x); }, {4}, {}, positive},
    {"tan", "", plain(tan), [](double x) { return std::tan(x); }, {10}, {}, {-1.5, 1.5}},
    {"asin", "", plain(asin), [](double x) { return std::asin(x); }, {8}, {}, {-0.95, 0.95},
     {{0, 1}, {1, inf}}},
    {"acos", "", plain(acos), [](double x) { return std::acos(x); }, {8}, {}, {-0.95, 0.95},
     {{0, -1}, {-1, -inf}}},
    {"atan", "", plain(atan), [](double x) { return std::atan(x); }, {6}, {float64}, {},
     {{inf, 0}}},
    {"sinh", "", plain(sinh), [](double x) { return std::sinh(x); }, {8}, {}, {},
     {{0, 1}, {-inf, inf}}},
    {"cosh", "", plain(cosh), [](double x) { return std::cosh(x); }, {8}, {}, {},
     {{0, 0}}},
    {"asinh", "", plain(asinh), [](double x) { return std::asinh(x); }, {8}, {}, {},
     {{0, 1}, {0x1p100, 0x1p-100}, {-inf, 0}}},
    {"acosh", "", plain(acosh), [](double x) { return std::acosh(x); }, {8}, {}, {1.1, 50},
     {{1, inf}, {inf, 0}}},
    {"atanh", "", plain(atanh), [](double x) { return std::atanh(x); }, {8}, {}, {-0.95, 0.95},
     {{0, 1}}},
    {"erf", "", plain(erf), [](double x) { return std::erf(x); }, {8}, {float64}, {-4, 4}},
    {"tanh", "", plain(treadle::tanh), hyperbolic, {8}, {float64, float16}},
    {"sigmoid", "", plain(treadle::sigmoid), ref::sigmoid, {8}, {bfloat16}},
    {"silu", "", plain(treadle::silu), ref::silu, {8}, {float16}},
    {"silu", "swish", plain(swish), ref::silu, {8}},
    {"mish", "", plain(treadle::mish), ref::mish, {12}, {float16}},
    {"hardswish", "", plain(hardswish),
     [](double x) { return x <= -3 ? 0 : x * (std::min(x + 3, 6.0) / 6); }, {3}, {float16}, {},
     {{-inf, 0}, {-3, 0}, {3, 1}, {inf, 1}}},
    {"hardsigmoid", "", plain(hardsigmoid),
     [](double x) { return std::clamp(x + 3, 0.0, 6.0) / 6; }, {3}, {}, {}, {{-3, 0}, {3, 0}}},
    {"hardtanh", "", plain(hardtanh, -2.0, 0.5), [](double x) { return std::clamp(x, -2.0, 0.5); },
     {}, {}, {}, {{-2, 0}, {0.5, 0}}},
    {"selu", "", plain(treadle::selu), ref::selu, {8}},
    {"elu", "", plain(treadle::elu, 1.5), wide_elu, {8}, {float64}},
    {"leaky_relu", "", {[](T x, T out) { return treadle::leaky_relu(x, {.out = out}); }}, leaky,
     {2}},
    {"leaky_relu", "quarter", plain(treadle::leaky_relu, 0.25), quarter, {2}, {}, {},
     {{0, 0.25}}},
    {"prelu", "", {[](T x, T out) { return treadle::prelu(x, 0.25, {out}); }}, quarter, {2}},
    {"softplus", "", {[](T x, T out) { return treadle::softplus(x, {.out = out}); }}, soft, {8},
     {float64}},
    {"softplus", "steep", plain(treadle::softplus, 2.0, 5.0),
     [](double x) { return ref::softplus(x, 2, 5); }, {16}},
    {"gelu", "", {[](T x, T out) { return treadle::gelu(x, {.out = out}); }}, ref::gelu, {8, 6},
     {float16, bfloat16}},
    {"gelu", "tanh", {[](T x, T out) { return treadle::gelu(x, {"tanh", out}); }}, ref::gelu_tanh,
     {8, 6}},
    {"activation", "leaky_relu", chosen(leaky_relu), leaky, {2}},
    {"activation", "leaky_relu_alpha", chosen(leaky_relu, 0.25), quarter, {2}},
    {"activation", "prelu", chosen(prelu), quarter, {2}},
    {"activation", "elu", chosen(elu, 1.5), wide_elu, {8}},
    {"activation", "selu", chosen(selu), ref::selu, {8}},
    {"activation", "sigmoid", chosen(sigmoid), ref::sigmoid, {8}},
    {"activation", "tanh", chosen(tanh), hyperbolic, {8}},
    {"activation", "silu", chosen(silu), ref::silu, {8}},
    {"activation", "mish", chosen(mish), ref::mish, {12}},
    {"activation", "softplus", chosen(softplus), soft, {8}},
    {"activation", "gelu", chosen(gelu), ref::gelu, {8, 6}},
    {"activation", "gelu_tanh", chosen(gelu_tanh), ref::gelu_tanh, {8, 6}},
  };
  // clang-format on
}

void add_function(CaseList& list, const Function& f) {
  const Call call = f.call.as_call();
  const Reference exact = [exact = f.exact](const Arrays& a) { return ref::map(a[0], exact); };
  const auto add = [&](const std::string& kind, const Input& input, Tolerance tolerance) -> Case& {
    const std::string variant = f.variant + (f.variant.empty() || kind.empty() ? "" : "_") + kind;
    return list.add(f.operation, variant, {input}, call, exact, tolerance)
        .passing(f.call.plain_options);
  };
  list.gradients.push_back(
      {f.operation + " " + f.variant, {{{4, 15}, float64, packed, f.values}}, call, f.slopes});
  // One rounding of the argument moves exp(89) by 89 roundings.
  const Tolerance at_extremes{128, f.tolerance.absolute};
  const std::int64_t count = std::ssize(extremes());
  for (const DType dtype : all_types) {
    const bool is_core =
        dtype == float32 || std::count(f.core_types.begin(), f.core_types.end(), dtype) > 0;
    if (!ref::is_float(dtype)) {
      add("", {length, dtype, packed, {0, 6}}, f.tolerance).core_if(is_core);
      continue;
    }
    add("", {length, dtype, packed, f.values}, f.tolerance).core_if(is_core);
    add("extremes", {length, dtype, packed, {.cycle = extremes()}}, at_extremes).core_if(is_core);
    // Each value fills a row, so it meets both the vector body and the tail.
    add("extremes", {{count, 67}, dtype, padded, {.cycle = extremes(), .hold = 67}}, at_extremes)
        .core_if(false);
  }
}

/// Operations on one tensor that keep integers as they are, and round nothing.
void add_exact_unary_cases(CaseList& list) {
  const auto add = [&](const char* operation, const char* variant, const UnaryCall& call,
                       Array (*exact)(const Array&), DType core_type, bool takes_bool = false) {
    for (const DType dtype : all_types) {
      if (dtype == bool_ && !takes_bool) continue;
      const Values values{.sprinkle = {not_a_number, inf, -inf, 0}, .rarity = 4, .all_bits = true};
      list.add(operation, variant, {{length, dtype, packed, values}}, call.as_call(),
               [=](const Arrays& a) { return exact(a[0]); })
          .passing(call.plain_options)
          .core_if(dtype == float32 || dtype == core_type);
    }
    if (ref::is_float(exact(ref::scalar(0.5)).dtype)) {
      list.gradients.push_back(
          {std::string(operation) + " " + variant, {{{3, 5}}}, call.as_call()});
    }
  };
  const auto same = [](const Array& x) { return x; };
  add("negative", "", plain(negative), ref::negative, uint8);
  add("abs", "", plain(abs), ref::abs, int64);
  add("relu", "", plain(relu), ref::relu, float16);
  add("identity", "", plain(identity), same, float32, true);
  add("logical_not", "", plain(logical_not), ref::logical_not, bool_, true);
  add("activation", "relu", chosen(ActivationKind::relu), ref::relu, float32);
  add("activation", "identity", chosen(ActivationKind::identity), same, float32);
}

struct Binary {
  const char* name;
  BinaryOp op;
  Tensor (*call)(const Operand&, const Operand&, const OutOptions&);
  Tolerance tolerance;
  std::vector<DType> core_types;
};

void add_pair(CaseList& list, const Binary& b, const std::string& variant, const Input& left,
              const Input& right, bool is_core = true) {
  list.add(
          b.name, variant, {left, right},
          [call = b.call](const Arguments& a) { return call(a[0], a[1], {a.out}); },
          [op = b.op](const Arrays& a) { return ref::binary(op, a[0], a[1]); }, b.tolerance)
      .passing(PlainOptions{})
      .core_if(is_core);
}

void add_with_scalar(CaseList& list, const Binary& b, const std::string& variant, const Input& x,
                     Scalar value, bool is_core = true) {
  const Tolerance tolerance{std::max(b.tolerance.relative, 1.0)};
  list.add(
          b.name, variant + "_right", {x},
          [=, call = b.call](const Arguments& a) { return call(a[0], value, {a.out}); },
          [=, op = b.op](const Arrays& a) { return ref::binary(op, a[0], ref::scalar(value)); },
          tolerance)
      .core_if(is_core);
  const bool order_matters =
      b.op == BinaryOp::subtract || b.op == BinaryOp::divide || b.op == BinaryOp::pow;
  list.add(
          b.name, variant + "_left", {x},
          [=, op = b.op](const Arguments& a) { return binary(op, value, a[0], {a.out}); },
          [=, op = b.op](const Arrays& a) { return ref::binary(op, ref::scalar(value), a[0]); },
          tolerance)
      .core_if(is_core && order_matters);
}

void add_binary_gradient(CaseList& list, const Binary& b) {
  if (!ref::is_float(ref::binary(b.op, ref::scalar(0.5), ref::scalar(0.5)).dtype)) return;
  const Values any{-3, 3};
  const Values positive{0.5, 3};
  list.gradients.push_back(
      {.name = b.name,
       .inputs = {{{2, 1, 4}, float64, packed, b.op == BinaryOp::pow ? positive : any},
                  {{3, 1}, float64, packed, b.op == BinaryOp::divide ? positive : any}},
       .call = [call = b.call](const Arguments& a) { return call(a[0], a[1], {}); },
       .is_core = b.op == BinaryOp::multiply});
}

/// A quotient that is a whole number must be exact, or rounding it down would lose one.
void add_exact_quotients(CaseList& list) {
  const Input factors{4099, int32, packed, {1, 4000}};
  list.add(
      "divide", "exact", {factors, factors},
      [](const Arguments& a) { return divide(a[0] * a[1], a[1], {a.out}); },
      [](const Arrays& a) { return ref::astype(a[0], float32); });
}

void add_binary(CaseList& list, const Binary& b) {
  add_binary_gradient(list, b);
  if (b.op == BinaryOp::divide) add_exact_quotients(list);
  const std::vector<double> edges{not_a_number, inf, -inf, 0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -2.5};
  const std::int64_t count = std::ssize(edges);
  const bool is_pow = b.op == BinaryOp::pow;
  const bool is_test = ref::gives_bool(b.op);
  for (const DType dtype : all_types) {
    if (dtype == bool_ && (is_pow || b.op == BinaryOp::subtract)) continue;
    const bool is_core =
        dtype == float32 || std::count(b.core_types.begin(), b.core_types.end(), dtype) > 0;
    const Input x{length, dtype, packed, {is_pow ? 0.1 : -6, 6}};
    add_pair(list, b, "", x, {length, dtype, packed, {-4, 4}}, is_core);
    if (ref::is_float(dtype)) {
      add_pair(list, b, "edges", {3 * count * count, dtype, packed, {.cycle = edges}},
               {3 * count * count, dtype, packed, {.cycle = edges, .hold = count}}, is_core);
    } else if (is_pow) {
      add_pair(list, b, "wrapping", {length, dtype}, {length, dtype, packed, {-3, 40}}, is_core);
    } else if (b.op != BinaryOp::divide) {
      const Input any{length, dtype, packed, {.all_bits = true}};
      add_pair(list, b, "all_bits", any, any, is_core);
    }
    const bool scalar_is_core =
        dtype == float32 &&
        (ref::family_of(b.op) == ref::BinaryFamily::arithmetic || b.op == BinaryOp::greater);
    // A uint8 holds -6 as 250, which is too large a power of 2.5.
    const Input small{length, dtype, packed, {ref::is_unsigned(dtype) ? 0.0 : -6, 6}};
    add_with_scalar(list, b, "real", small, is_test ? 2.0 : 2.5, scalar_is_core);
    add_with_scalar(list, b, "integer", small, 3, scalar_is_core);
  }
}

bool lack_a_common_type(DType a, DType b) {
  const auto has_sign = [](DType dtype) { return is_one_of(dtype, {int8, int16, int32, int64}); };
  return (a == uint64 && has_sign(b)) || (b == uint64 && has_sign(a));
}

/// Equal bits are common here, and must not make a negative number equal to a huge one.
void add_mixed_sign_cases(CaseList& list, const Binary& b) {
  for (const DType with_sign : {int8, int64}) {
    for (const DType without : {uint32, uint64}) {
      const Input x{length, with_sign, packed, {-2, 2}};
      const Input y{length, without, packed, {-2, 2}};
      add_pair(list, b, "", x, y,
               b.op == BinaryOp::less && with_sign == int64 && without == uint64);
      add_pair(list, b, "", y, x, false);
    }
  }
  add_with_scalar(list, b, "negative", {length, uint64, packed, {-2, 2}}, -1, false);
  add_with_scalar(list, b, "huge", {length, int64, packed, {-2, 2}}, UINT64_MAX, false);
}

void add_promotion_cases(CaseList& list, const Binary& add, const Binary& multiply) {
  const std::vector<std::pair<DType, DType>> core{{float16, bfloat16}, {int64, float16},
                                                  {uint8, int32},      {bool_, float32},
                                                  {float32, float64},  {int32, int64}};
  for (const DType left : all_types) {
    for (const DType right : all_types) {
      if (left == right) continue;
      const bool is_core = std::count(core.begin(), core.end(), std::pair(left, right)) > 0;
      if (!lack_a_common_type(left, right)) {
        add_pair(list, add, "", {length, left, packed, {-5000, 5000}}, {length, right}, is_core);
      }
      add_pair(list, multiply, "", {length, left}, {{}, right, packed, {.cycle = {3}}},
               left == float16 && right == float32);
    }
  }
  add_with_scalar(list, add, "real", {7, int32}, 0.5);
  add_with_scalar(list, add, "beyond_float64", {7, int64}, (std::int64_t{1} << 60) + 1);
  add_with_scalar(list, multiply, "beyond_float16", {7, float16, packed, {-0.1, 0.1}}, 1e5);
  add_with_scalar(list, multiply, "tenth", {7, float64}, 0.1);
}

void add_broadcast_cases(CaseList& list, const Binary& b) {
  const std::vector<std::pair<Shape, Shape>> shapes{{{}, {}},
                                                    {1, 1},
                                                    {3, 3},
                                                    {64, 64},
                                                    {300007, 300007},
                                                    {{0, 5}, 5},
                                                    {{3, 0}, {3, 1}},
                                                    {{37, 53}, 53},
                                                    {{37, 64}, 64},
                                                    {{37, 53}, {37, 1}},
                                                    {{37, 1}, 53},
                                                    {{}, {37, 53}},
                                                    {{3001, 3}, 3},
                                                    {{2, 8, 7, 9}, {8, 1, 1}},
                                                    {{5, 1, 7, 1}, {3, 1, 9}},
                                                    {rank_16_shape(), rank_16_shape()}};
  for (const auto& pair : shapes) add_pair(list, b, "shapes", {pair.first}, {pair.second});
  add_pair(list, b, "", {rank_16_shape(), float32, column_major}, {rank_16_shape()});
  for (const Layout layout : view_layouts) {
    for (const DType dtype : {float32, float16, int64, uint8}) {
      const Shape shape{2, 5, 19, 36};
      add_pair(list, b, "", {shape, dtype, layout}, {shape, dtype},
               dtype == float32 || (dtype == float16 && layout == offset));
      add_pair(list, b, "", {shape, dtype, layout}, {shape, dtype, layout},
               dtype == float32 && (layout == channels_last || layout == reversed));
    }
  }
  for (const Layout layout : {transposed, stepped, reversed, offset, padded}) {
    add_pair(list, b, "into_" + describe({{}, float32, layout}), {{70, 131}}, {{70, 131}});
    list.cases.back().into(layout);
  }
}

void add_binary_cases(CaseList& list) {
  const std::vector<Binary> all{
      {"add", BinaryOp::add, add, {}, {float16, bfloat16, int8, int64, uint8, bool_}},
      {"subtract", BinaryOp::subtract, subtract, {}, {int32, uint16}},
      {"multiply", BinaryOp::multiply, multiply, {}, {float64, int32, int64}},
      {"divide", BinaryOp::divide, divide, {3}, {float64, int32}},
      {"pow", BinaryOp::pow, pow, {16}, {float64, int32, int64, uint64}},
      {"maximum", BinaryOp::maximum, maximum, {}, {float64, int64, uint32}},
      {"minimum", BinaryOp::minimum, minimum, {}, {int32}},
      {"equal", BinaryOp::equal, equal, {}, {bool_}},
      {"not_equal", BinaryOp::not_equal, not_equal, {}, {}},
      {"less", BinaryOp::less, less, {}, {int64}},
      {"less_equal", BinaryOp::less_equal, less_equal, {}, {}},
      {"greater", BinaryOp::greater, greater, {}, {}},
      {"greater_equal", BinaryOp::greater_equal, greater_equal, {}, {}},
      {"logical_and", BinaryOp::logical_and, logical_and, {}, {bool_}},
      {"logical_or", BinaryOp::logical_or, logical_or, {}, {}}};
  for (const Binary& b : all) {
    add_binary(list, b);
    if (ref::family_of(b.op) == ref::BinaryFamily::comparison) add_mixed_sign_cases(list, b);
  }
  add_promotion_cases(list, all[0], all[2]);
  add_broadcast_cases(list, all[1]);
  // Exponents that a library may treat specially.
  const Input bases{length, float32, packed, {.sprinkle = {not_a_number, inf, 0}}};
  for (const int exponent : {0, 1, 2, -1}) {
    const std::string variant = exponent < 0 ? "minus1" : std::to_string(exponent);
    add_with_scalar(list, all[4], "power" + variant, bases, exponent, exponent == 2);
  }
  add_with_scalar(list, all[4], "half", bases, 0.5, false);
}

void add_choice_cases(CaseList& list) {
  const Values with_nan{.sprinkle = {not_a_number, inf, -inf}};
  for (const DType dtype : all_types) {
    list.add(
            "where", "", {{{9, 37}, bool_}, {{9, 37}, dtype, packed, with_nan}, {37, dtype}},
            [](const Arguments& a) { return where(a[0], a[1], a[2], {a.out}); },
            [](const Arrays& a) { return ref::where(a[0], a[1], a[2]); })
        .core_if(is_one_of(dtype, {float32, int64, bool_}));
    if (dtype == bool_) continue;
    list.add(
            "clip", "", {{length, dtype, packed, with_nan}},
            [](const Arguments& a) { return clip(a[0], 1, 4, {a.out}); },
            [](const Arrays& a) { return ref::clip(a[0], ref::scalar(1), ref::scalar(4)); })
        .core_if(is_one_of(dtype, {float32, uint8}));
  }
  list.add(
      "where", "scalars", {{length, bool_}},
      [](const Arguments& a) { return where(a[0], 1, -inf, {a.out}); },
      [](const Arrays& a) { return ref::where(a[0], ref::scalar(1), ref::scalar(-inf)); });
  list.add(
      "clip", "below", {{length}},
      [](const Arguments& a) { return clip(a[0], -0.5, std::nullopt, {a.out}); },
      [](const Arrays& a) { return ref::clip(a[0], ref::scalar(-0.5), {}); });
  list.add(
      "clip", "above", {{length, int32}},
      [](const Arguments& a) { return clip(a[0], std::nullopt, 2.5, {a.out}); },
      [](const Arrays& a) { return ref::clip(a[0], {}, ref::scalar(2.5)); });
  list.add(
      "clip", "crossing_bounds", {{{9, 37}}, {37, float32, packed, with_nan}, {{9, 1}}},
      [](const Arguments& a) { return clip(a[0], a[1], a[2], {a.out}); },
      [](const Arrays& a) { return ref::clip(a[0], a[1], a[2]); });
  const Input image{{2, 5, 7, 9}, float32, packed, with_nan};
  for (const Input& x : {image, Input{image.shape, float32, channels_last}, Input{{7, 5}}}) {
    for (const std::int64_t slopes : {1, 5}) {
      list.add(
              "prelu", "", {x, {slopes}},
              [](const Arguments& a) { return prelu(a[0], a[1], {a.out}); },
              [](const Arrays& a) { return ref::prelu(a[0], a[1]); }, {1})
          .core_if(x.layout == packed && x.shape.size() == 4);
    }
  }
}

void add_cast_cases(CaseList& list) {
  // Ties, overflow and subnormals of each narrow float, and the ends of each integer type.
  const std::vector<double> edges{
      not_a_number, inf,        -inf,    0,       -0.0,      1.0009, 1 + 0x1p-11, 1 + 0x3p-11,
      1 + 0x1p-8,   1 + 0x3p-8, 65504,   65519,   65520,     70000,  -70000,      0x1p-14,
      0x1p-24,      0x1p-25,    0x3p-25, 3e-6,    -5e-5,     3.4e38, 0.5,         -0.9,
      2.5,          -2.5,       0x1p31,  -0x1p31, 0x1p32,    0x1p64, 3e9,         -3e9,
      0x1p63,       -0x1p63,    1e19,    -1e19,   2147483520};
  for (const DType from : all_types) {
    for (const DType to : all_types) {
      Values values{-300, 300};
      if (!ref::is_float(from)) {
        values = {.sprinkle = {0, 1, -1, 257, 2049, 2051, 65520}, .rarity = 2, .all_bits = true};
      } else if (to == uint8) {
        values = {0, 255};
      } else {
        values.sprinkle = edges;
        values.rarity = 2;
      }
      const bool is_core = (from == float32 && !is_one_of(to, {int8, uint16})) ||
                           (to == float32 && !is_one_of(from, {int8, uint16, uint32})) ||
                           (from == uint64 && to == bfloat16) || (from == int32 && to == uint64) ||
                           (from == float64 && is_one_of(to, {float16, int64})) ||
                           (from == int64 && is_one_of(to, {int32, uint8}));
      list.add(
              "astype", "", {{length, from, packed, values}},
              [=](const Arguments& a) { return a[0].astype(to); },
              [=](const Arrays& a) { return ref::astype(a[0], to); })
          .requesting(to)
          .into(std::nullopt)
          .core_if(is_core);
    }
  }
}

}  // namespace

void add_elementwise_cases(CaseList& list) {
  for (const Function& function : functions()) add_function(list, function);
  add_exact_unary_cases(list);
  add_binary_cases(list);
  add_choice_cases(list);
  add_cast_cases(list);
}

}  // namespace treadle::cases

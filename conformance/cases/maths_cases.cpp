// Rounding, floored division, bit operations, and the real functions of two operands.
#include "cases/case_list.hpp"

namespace treadle::cases {
namespace {

/// Several vectors of any width, and a tail.
constexpr std::int64_t maths_length = 1003;

/// It holds every value of every integer type.
using Wide = __int128;

Wide wide_of(const ref::Value& value, DType dtype) {
  return dtype == uint64 ? Wide{static_cast<std::uint64_t>(value.whole)} : Wide{value.whole};
}

ref::Value wrapped_to(DType dtype, Wide value) {
  return ref::convert(ref::whole(static_cast<std::int64_t>(value)), int64, dtype);
}

Wide whole_quotient(Wide a, Wide b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

double real_quotient(double a, double b, DType /*dtype*/) {
  const double guess = std::floor(a / b);
  const double rest = std::fma(-guess, b, a);
  return rest * b < 0 ? guess - 1 : guess;
}

double real_remainder(double a, double b, DType dtype) {
  if (std::isinf(b) && std::isfinite(a)) return a * b < 0 ? b : a;
  return std::fma(-real_quotient(a, b, dtype), b, a);
}

double log_of_exp_sum(double a, double b, DType /*dtype*/) {
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  const double top = std::max(a, b);
  return std::isinf(top) ? top : top + std::log(std::exp(a - top) + std::exp(b - top));
}

/// Halves a step for as long as it still leads to another value of the type.
double next_value(double a, double b, DType dtype) {
  if (dtype == float64 || !(a < b || b < a)) return std::nextafter(a, b);
  const auto moved = [&](double from, double step) { return ref::round_to(dtype, from + step); };
  if (std::isinf(a)) {
    double largest = std::copysign(1, a);
    for (double step = a < 0 ? -0x1p127 : 0x1p127; std::abs(step) >= 1; step /= 2) {
      if (std::isfinite(moved(largest, step))) largest = moved(largest, step);
    }
    return largest;
  }
  double step = std::copysign(std::abs(a) + 1, b - a);
  while (moved(a, step / 2) != a) step /= 2;
  return moved(a, step * 0.75) != a ? moved(a, step * 0.75) : moved(a, step);
}

/// A function of two operands of one type. It takes the kinds for which it has a reference.
struct PairRow {
  const char* name;
  Tensor (*call)(const Operand&, const Operand&, const OutOptions&);
  double (*of_reals)(double, double, DType);
  Wide (*of_integers)(Wide, Wide);
  std::vector<DType> core_types;
  Tolerance tolerance{};
  bool takes_bool = false;
};

std::vector<PairRow> pair_rows() {
  using W = Wide;
  // clang-format off
  return {
    {"floor_divide", floor_divide, real_quotient, whole_quotient, {float32, int32, int64, uint32}},
    {"remainder", remainder, real_remainder,
     [](W a, W b) { return b == 0 ? 0 : a - whole_quotient(a, b) * b; }, {float32, int32, uint64}},
    {"bitwise_and", bitwise_and, nullptr, [](W a, W b) { return a & b; }, {int32}, {}, true},
    {"bitwise_or", bitwise_or, nullptr, [](W a, W b) { return a | b; }, {int32}, {}, true},
    {"bitwise_xor", bitwise_xor, nullptr, [](W a, W b) { return a ^ b; }, {int32}, {}, true},
    {"bitwise_left_shift", bitwise_left_shift, nullptr,
     [](W a, W b) { return b < 0 || b > 63 ? 0 : a << b; }, {int32}},
    {"bitwise_right_shift", bitwise_right_shift, nullptr,
     [](W a, W b) { return a >> (b < 0 || b > 64 ? 64 : b); }, {int64, uint32}},
    {"atan2", atan2, [](double a, double b, DType) { return std::atan2(a, b); }, nullptr,
     {float32}, {6}},
    {"hypot", hypot, [](double a, double b, DType) { return std::hypot(a, b); }, nullptr,
     {float32, float64}, {4}},
    {"logaddexp", logaddexp, log_of_exp_sum, nullptr, {float32}, {4, 4}},
    {"copysign", copysign, [](double a, double b, DType) { return std::copysign(a, b); }, nullptr,
     {float32}},
    {"nextafter", nextafter, next_value, nullptr, {float32, float16}},
  };
  // clang-format on
}

Array pair_reference(const PairRow& row, const Array& a, const Array& b) {
  const bool is_whole = row.of_integers != nullptr && !ref::is_float(a.dtype);
  const DType dtype = is_whole ? a.dtype : ref::float_type(a.dtype);
  return ref::generate(a.shape, dtype, [&](const ref::Position& p) {
    if (!is_whole) return ref::real(row.of_reals(a.at(p).real, b.at(p).real, dtype));
    return wrapped_to(dtype, row.of_integers(wide_of(a.at(p), dtype), wide_of(b.at(p), dtype)));
  });
}

/// The ends of an integer type, and the counts around each width.
std::vector<double> whole_edges(DType dtype) {
  std::vector<double> edges{0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127};
  const double half = std::ldexp(1, 8 * static_cast<int>(itemsize(dtype)) - 1);
  const bool is_signed = is_one_of(dtype, {int8, int16, int32, int64});
  if (is_signed) edges.insert(edges.end(), {-1, -2, -7, -64, -half});
  if (!is_signed && dtype != uint64) edges.push_back(half);
  return edges;
}

void add_pair_row(CaseList& list, const PairRow& row) {
  const Call call = [call = row.call](const Arguments& a) { return call(a[0], a[1], {a.out}); };
  const Reference exact = [row](const Arrays& a) { return pair_reference(row, a[0], a[1]); };
  if (row.of_reals != nullptr && row.of_reals != next_value) {
    list.gradients.push_back({row.name, {{{2, 1, 4}, float64}, {{3, 1}, float64}}, call});
  }
  const std::vector<double> real_edges{not_a_number, inf, -inf, 0,   -0.0, 1, -1, 2,
                                       -2,           3,   -3,   0.5, -2.5};
  for (const DType dtype : all_types) {
    const bool is_real = ref::is_float(dtype);
    if (is_real ? row.of_reals == nullptr : dtype == bool_ && !row.takes_bool) continue;
    const auto add = [&](const char* variant, const Values& left, const Values& right) {
      list.add(row.name, variant,
               {{maths_length, dtype, packed, left}, {maths_length, dtype, packed, right}}, call,
               exact, row.tolerance)
          .passing(PlainOptions{})
          .core_if(std::ranges::count(row.core_types, dtype) > 0);
    };
    if (!is_real && row.of_integers == nullptr) {
      // One type shows that integers become floats.
      if (dtype == int16) add("", {}, {});
      continue;
    }
    add("", {.all_bits = true}, {.low = -6, .high = is_real ? 6.0 : 70.0});
    if (dtype == bool_) continue;
    if (!is_real) add("all_bits", {.all_bits = true}, {.all_bits = true});
    const std::vector<double> edges = is_real ? real_edges : whole_edges(dtype);
    add("edges", {.cycle = edges}, {.cycle = edges, .hold = std::ssize(edges)});
  }
}

/// A function of one operand that rounds nothing.
struct ExactRow {
  const char* name;
  Call call;
  double (*of_real)(double);
  Wide (*of_integer)(Wide);
  DType core_type = float32;
  bool gives_bool = false;
};

Call unary_call(Tensor (*function)(const Tensor&, const OutOptions&)) {
  return [function](const Arguments& a) { return function(a[0], {a.out}); };
}

std::vector<ExactRow> exact_rows() {
  const auto same = [](Wide x) { return x; };
  const auto never = [](Wide /*x*/) -> Wide { return 0; };
  // clang-format off
  return {
    {"positive", unary_call(positive), [](double x) { return x; }, same},
    {"square", unary_call(square), [](double x) { return x * x; },
     [](Wide x) -> Wide { return static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(x); }},
    {"sign", unary_call(sign), [](double x) { return x < 0 ? -1 : x > 0 ? 1 : x; },
     [](Wide x) { return std::clamp<Wide>(x, -1, 1); }},
    {"floor", unary_call(floor), [](double x) { return std::floor(x); }, same},
    {"ceil", unary_call(ceil), [](double x) { return std::ceil(x); }, same},
    {"trunc", unary_call(trunc), [](double x) { return std::trunc(x); }, same},
    {"round", [](const Arguments& a) { return round(a[0], {.out = a.out}); },
     [](double x) { return std::nearbyint(x); }, same},
    {"bitwise_invert", unary_call(bitwise_invert), nullptr, [](Wide x) { return ~x; }, int32},
    {"isnan", unary_call(isnan), [](double x) -> double { return std::isnan(x); }, never, float32,
     true},
    {"isinf", unary_call(isinf), [](double x) -> double { return std::isinf(x); }, never, float32,
     true},
    {"isfinite", unary_call(isfinite), [](double x) -> double { return std::isfinite(x); },
     [](Wide /*x*/) -> Wide { return 1; }, float32, true},
    {"signbit", unary_call(signbit), [](double x) -> double { return std::signbit(x); },
     [](Wide x) -> Wide { return x < 0; }, float32, true},
  };
  // clang-format on
}

Array exact_reference(const ExactRow& row, const Array& x) {
  return ref::generate(x.shape, row.gives_bool ? bool_ : x.dtype, [&](const ref::Position& p) {
    if (!ref::is_float(x.dtype)) {
      return wrapped_to(x.dtype, row.of_integer(wide_of(x.at(p), x.dtype)));
    }
    const double value = row.of_real(x.at(p).real);
    return row.gives_bool ? ref::whole(static_cast<std::int64_t>(value)) : ref::real(value);
  });
}

void add_exact_row(CaseList& list, const ExactRow& row) {
  if (row.of_real != nullptr && !row.gives_bool) {
    list.gradients.push_back({row.name, {{{3, 5}}}, row.call});
  }
  // Ties, the float below a half, and the last floats that have a fraction.
  const std::vector<double> edges{
      not_a_number, inf,           -inf,         0,          -0.0,         0.5, -0.5, 1.5, 2.5,
      -3.5,         0.5 - 0x1p-25, 0x1p23 - 0.5, 0x1p23 + 1, 0x1p52 - 0.5, -3e9};
  for (const DType dtype : number_types) {
    const bool is_real = ref::is_float(dtype);
    if (is_real && row.of_real == nullptr) continue;
    const Values values{
        .sprinkle = is_real ? edges : std::vector<double>{0, 1}, .rarity = 3, .all_bits = true};
    list.add(row.name, "", {{maths_length, dtype, packed, values}}, row.call,
             [row](const Arrays& a) { return exact_reference(row, a[0]); })
        .passing(PlainOptions{})
        .core_if(dtype == row.core_type);
  }
}

void add_gate_cases(CaseList& list) {
  for (const std::int64_t axis : {0, -1}) {
    const Call call = [axis](const Arguments& a) { return glu(a[0], {axis, a.out}); };
    const Reference exact = [axis](const Arrays& a) {
      const int along = axis < 0 ? 1 : 0;
      const std::int64_t half = a[0].length(axis) / 2;
      const Array gates = ref::slice(a[0], along, half, half);
      return ref::generate(gates.shape, gates.dtype, [&](const ref::Position& p) {
        return ref::real(a[0].at(p).real * ref::sigmoid(gates.at(p).real));
      });
    };
    const std::string variant = axis < 0 ? "last" : "first";
    list.gradients.push_back({"glu " + variant, {{{4, 6}}}, call});
    for (const DType dtype : float_types) {
      list.add("glu", variant, {{{6, 74}, dtype}}, call, exact, {8}).core_if(dtype == float32);
    }
  }
}

}  // namespace

void add_maths_cases(CaseList& list) {
  for (const PairRow& row : pair_rows()) add_pair_row(list, row);
  for (const ExactRow& row : exact_rows()) add_exact_row(list, row);
  add_gate_cases(list);
  for (const DType dtype : all_types) {
    const Input x{maths_length, dtype, packed, {.sprinkle = {0}, .rarity = 2}};
    list.add(
            "logical_xor", "", {x, x},
            [](const Arguments& a) { return logical_xor(a[0], a[1], {a.out}); },
            [](const Arrays& a) {
              return ref::binary(BinaryOp::not_equal, ref::logical_not(a[0]),
                                 ref::logical_not(a[1]));
            })
        .passing(PlainOptions{})
        .core_if(dtype == bool_);
  }
}

}  // namespace treadle::cases

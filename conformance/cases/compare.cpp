#include "cases/compare.hpp"

#include <cfloat>
#include <cmath>
#include <sstream>

namespace treadle::cases {
namespace {

using reference::Array;
using reference::Value;

bool is_close(double actual, const Value& expected, DType dtype, const Tolerance& tolerance) {
  if (std::isnan(expected.real)) return std::isnan(actual);
  if (std::isinf(expected.real)) return actual == expected.real;
  const double size = std::max(std::abs(expected.real), expected.scale);
  const double epsilons = tolerance.relative * size + tolerance.absolute;
  double slack = epsilons * (dtype == float64 ? DBL_EPSILON : FLT_EPSILON);
  // A device may flush subnormal results of arithmetic to zero.
  if (tolerance.relative > 0) slack += dtype == float64 ? DBL_MIN : FLT_MIN;
  return actual >= reference::round_to(dtype, expected.real - slack) &&
         actual <= reference::round_to(dtype, expected.real + slack);
}

Dims position_of(std::int64_t index, Shape shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t length = shape[axis];
    shape[axis] = index % length;
    index /= length;
  }
  return shape;
}

}  // namespace

double error_by_norm(const Array& actual, const Array& expected) {
  double error = 0;
  double size = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double wanted = expected.values[i].real;
    if (!std::isfinite(wanted)) continue;
    error += (actual.values[i].real - wanted) * (actual.values[i].real - wanted);
    size += wanted * wanted;
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

std::string compare(const Array& actual, const Array& expected, const Tolerance& tolerance) {
  std::ostringstream report;
  if (actual.shape != expected.shape || actual.dtype != expected.dtype) {
    report << "expected " << expected.dtype << " " << expected.shape << ", got " << actual.dtype
           << " " << actual.shape;
    return report.str();
  }
  constexpr int most_shown = 5;
  const bool is_float = reference::is_float(expected.dtype);
  report.precision(expected.dtype == float64 ? 17 : 9);
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const Value& got = actual.values[i];
    const Value& wanted = expected.values[i];
    if (is_float ? is_close(got.real, wanted, expected.dtype, tolerance)
                 : got.whole == wanted.whole) {
      continue;
    }
    if (++wrong > most_shown) continue;
    report << "\n  at " << position_of(i, expected.shape) << " expected ";
    if (is_float) {
      report << wanted.real << ", got " << got.real;
    } else {
      report << wanted.whole << ", got " << got.whole;
    }
  }
  if (wrong > 0) {
    return std::to_string(wrong) + " of " + std::to_string(expected.size()) +
           " elements are wrong:" + report.str();
  }
  const double error = error_by_norm(actual, expected);
  if (error > tolerance.by_norm) {
    report << "the error by norm is " << error << ", above " << tolerance.by_norm;
  }
  return report.str();
}

}  // namespace treadle::cases

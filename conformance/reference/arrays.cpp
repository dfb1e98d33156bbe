#include "reference/arrays.hpp"

#include <cmath>

namespace treadle::reference {

Array deviation(const Array& x, const Axes& axes, bool keepdims) {
  Array result = reduce(Reduction::var, x, axes, keepdims);
  for (Value& value : result.values) value = real(std::sqrt(value.real));
  return result;
}

Array logsumexp(const Array& x, const Axes& axes, bool keepdims) {
  Array result = reduce(Reduction::mean, x, axes, keepdims);
  Array shift = reduce(Reduction::mean, x, axes, true);
  if (x.size() > 0) shift = reduce(Reduction::max, x, axes, true);
  shift = map(shift, [](double v) { return std::isfinite(v) ? v : 0; });
  const Array powers = generate(x.shape, float64, [&](const Position& p) {
    return real(std::exp(x.at(p).real - shift.at(p).real));
  });
  const Array totals = reduce(Reduction::sum, powers, axes, true);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    result.values[i] = real(std::log(totals.values[i].real) + shift.values[i].real);
  }
  return result;
}

Array count_nonzero(const Array& x, const Axes& axes, bool keepdims) {
  return reduce(Reduction::sum, astype(x, bool_), axes, keepdims);
}

Array all(const Array& x, const Axes& axes, bool keepdims) {
  return logical_not(any(logical_not(x), axes, keepdims));
}

Array any(const Array& x, const Axes& axes, bool keepdims) {
  return astype(count_nonzero(x, axes, keepdims), bool_);
}

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k, DType dtype) {
  return generate({rows, columns}, dtype,
                  [&](const Position& p) { return whole(p[1] - p[0] == k ? 1 : 0); });
}

Array linspace(double start, double stop, std::int64_t count, DType dtype) {
  return generate(count, dtype, [&](const Position& p) {
    const double value =
        start + (stop - start) * static_cast<double>(p[0]) / static_cast<double>(count - 1);
    return is_float(dtype) ? real(value) : whole(static_cast<std::int64_t>(std::floor(value)));
  });
}

Array band(const Array& x, std::int64_t lowest, std::int64_t highest) {
  return generate(x.shape, x.dtype, [&](const Position& p) {
    const std::int64_t diagonal = p[-1] - p[-2];
    return diagonal >= lowest && diagonal <= highest ? x.at(p) : whole(0);
  });
}

Array periodic(const Array& x, const Shape& shape, const Dims& shifts) {
  return generate(shape, x.dtype, [&](Position p) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::int64_t period = x.shape[axis];
      p[axis] = ((p[axis] - shifts[axis]) % period + period) % period;
    }
    return x.at(p);
  });
}

Array einsum(const std::string& subscripts, const std::vector<Array>& operands) {
  // Every product is written out, with the output's letters as the first axes.
  const std::size_t arrow = subscripts.find("->");
  std::string letters = subscripts.substr(arrow + 2);
  Shape sizes = std::vector<std::int64_t>(letters.size());
  Dims summed;
  std::vector<Dims> places(1);
  for (const char letter : subscripts.substr(0, arrow)) {
    if (letter == ',') {
      places.emplace_back();
      continue;
    }
    if (letters.find(letter) == std::string::npos) {
      summed.push_back(std::ssize(letters));
      letters += letter;
      sizes.push_back(0);
    }
    const std::size_t place = letters.find(letter);
    sizes[place] = operands[places.size() - 1].shape[places.back().size()];
    places.back().push_back(static_cast<std::int64_t>(place));
  }
  const DType dtype = operands[0].dtype;
  const Array products = generate(sizes, is_float(dtype) ? dtype : int64, [&](const Position& p) {
    double product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Position own;
      for (const std::int64_t place : places[i]) own.push_back(p[place]);
      product *= operands[i].at(own).real;
    }
    return is_float(dtype) ? real(product) : whole(static_cast<std::int64_t>(product));
  });
  const Array totals = reduce(Reduction::sum, products, summed, false);
  return is_float(dtype) ? totals : astype(totals, dtype);
}

}  // namespace treadle::reference

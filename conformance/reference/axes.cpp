// Reductions, the softmaxes, and the operations that move elements.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <span>
#include <stdexcept>

#include "reference/reference.hpp"

namespace treadle::reference {
namespace {

using Row = std::span<const Value>;

int positive(std::int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool is_among(const Axes& axes, int axis, int rank) {
  if (!axes.listed()) return true;
  return std::any_of(axes.listed()->begin(), axes.listed()->end(),
                     [&](std::int64_t listed) { return positive(listed, rank) == axis; });
}

/// The other axes, then `axes`. In that order the elements to combine lie side by side.
Dims moved_last(const Axes& axes, int rank) {
  Dims order;
  for (const bool wanted : {false, true}) {
    for (int axis = 0; axis < rank; ++axis) {
      if (is_among(axes, axis, rank) == wanted) order.push_back(axis);
    }
  }
  return order;
}

Value float_sum(Row row, double divisor) {
  double total = 0;
  double lost = 0;  // Neumaier's correction, so that this is a fair judge of float64 sums too
  double scale = 0;
  for (const Value& value : row) {
    const double next = total + value.real;
    lost += std::abs(total) >= std::abs(value.real) ? total - next + value.real
                                                    : value.real - next + total;
    total = next;
    scale += std::abs(value.real);
  }
  return real((std::isfinite(total) ? total + lost : total) / divisor, scale / divisor);
}

DType summed_type(DType dtype) {
  if (is_float(dtype)) return dtype;
  return dtype == uint16 || dtype == uint32 || dtype == uint64 ? uint64 : int64;
}

Value integer_sum(Row row, DType dtype) {
  std::uint64_t total = 0;
  for (const Value& value : row) total += static_cast<std::uint64_t>(value.whole);
  return convert(unsigned_whole(total), uint64, summed_type(dtype));
}

DType product_type(DType dtype) { return dtype == uint8 ? uint64 : summed_type(dtype); }

Value row_product(Row row, DType dtype) {
  double product = 1;
  std::uint64_t wrapped = 1;
  for (const Value& value : row) {
    product *= value.real;
    wrapped *= static_cast<std::uint64_t>(value.whole);
  }
  if (is_float(dtype)) return real(product);
  return convert(unsigned_whole(wrapped), uint64, product_type(dtype));
}

Value variance(Row row, DType dtype, double ddof) {
  const auto count = static_cast<double>(row.size());
  const double mean = float_sum(row, count).real;
  std::vector<Value> squares;
  for (const Value& value : row) squares.push_back(real((value.real - mean) * (value.real - mean)));
  Value result = float_sum(squares, std::max(count - ddof, 0.0));
  // The mean's own rounding comes back squared, so equal values need not give exactly 0.
  result.scale += mean * mean * (dtype == float64 ? DBL_EPSILON : FLT_EPSILON);
  return result;
}

std::int64_t first_extreme(Row row, DType dtype, bool largest) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (std::isnan(row[i].real)) return static_cast<std::int64_t>(i);
    const Value& low = largest ? row[best] : row[i];
    const Value& high = largest ? row[i] : row[best];
    if (is_float(dtype) ? low.real < high.real : is_below(low, high)) best = i;
  }
  return static_cast<std::int64_t>(best);
}

Value reduce_row(Reduction kind, Row row, DType dtype, double ddof) {
  switch (kind) {
    case Reduction::sum: return is_float(dtype) ? float_sum(row, 1) : integer_sum(row, dtype);
    case Reduction::prod: return row_product(row, dtype);
    case Reduction::mean: return float_sum(row, static_cast<double>(row.size()));
    case Reduction::var: return variance(row, dtype, ddof);
    case Reduction::max: return row[first_extreme(row, dtype, true)];
    case Reduction::min: return row[first_extreme(row, dtype, false)];
    case Reduction::argmax: return whole(first_extreme(row, dtype, true));
    case Reduction::argmin: return whole(first_extreme(row, dtype, false));
  }
  throw std::logic_error("the reference has no such reduction");
}

DType reduced_type(Reduction kind, DType dtype) {
  switch (kind) {
    case Reduction::sum: return summed_type(dtype);
    case Reduction::prod: return product_type(dtype);
    case Reduction::mean:
    case Reduction::var: return float_type(dtype);
    case Reduction::max:
    case Reduction::min: return dtype;
    case Reduction::argmax:
    case Reduction::argmin: return int64;
  }
  throw std::logic_error("the reference has no such reduction");
}

Array normalised_exponentials(const Array& x, const Axes& axes, bool as_logarithm) {
  const DType dtype = float_type(x.dtype);
  if (x.size() == 0) return {x.shape, dtype};
  const Array top = reduce(Reduction::max, x, axes, true);
  const Array shifted = generate(
      x.shape, float64, [&](const Position& p) { return real(x.at(p).real - top.at(p).real); });
  const Array powers = map(shifted, [](double value) { return std::exp(value); });
  const Array totals = reduce(Reduction::sum, powers, axes, true);
  return generate(x.shape, dtype, [&](const Position& p) {
    const double total = totals.at(p).real;
    return real(as_logarithm ? shifted.at(p).real - std::log(total) : powers.at(p).real / total);
  });
}

/// Where position `i` of a padded axis reads; -1 for the constant.
std::int64_t padded_source(std::int64_t i, std::int64_t length, const std::string& mode) {
  if (i >= 0 && i < length) return i;
  if (mode == "constant") return -1;
  if (mode == "edge" || length == 1) return i < 0 ? 0 : length - 1;
  if (mode == "wrap") return padded_source(i < 0 ? i + length : i - length, length, mode);
  const int repeat = mode == "symmetric" ? 1 : 0;
  return padded_source(i < 0 ? -i - repeat : 2 * length - 2 - i + repeat, length, mode);
}

std::int64_t from_start(const Value& index, std::int64_t length) {
  return index.whole < 0 ? index.whole + length : index.whole;
}

}  // namespace

Array reduce(Reduction kind, const Array& x, const Axes& axes, bool keepdims, double ddof) {
  Shape shape;
  std::int64_t length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = is_among(axes, axis, x.rank());
    if (is_reduced) length *= x.shape[axis];
    if (!is_reduced || keepdims) shape.push_back(is_reduced ? 1 : x.shape[axis]);
  }
  const Array rows = transpose(x, moved_last(axes, x.rank()));
  Array result{shape, reduced_type(kind, x.dtype)};
  for (std::int64_t i = 0; i < count_of(shape); ++i) {
    const Row row = Row(rows.values).subspan(i * length, length);
    result.values.push_back(reduce_row(kind, row, x.dtype, ddof));
  }
  return result;
}

Array softmax(const Array& x, const Axes& axes) { return normalised_exponentials(x, axes, false); }
Array log_softmax(const Array& x, const Axes& axes) {
  return normalised_exponentials(x, axes, true);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    if (b[axis] != 1) shape[a.size() - b.size() + axis] = b[axis];
  }
  return shape;
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return generate(shape, x.dtype, [&](const Position& p) { return x.at(p); });
}

Array reshape(Array x, const Shape& shape) {
  x.shape = shape;
  return x;
}

Array transpose(const Array& x, const Dims& order) {
  if (std::is_sorted(order.begin(), order.end())) return x;
  Shape shape;
  for (const std::int64_t axis : order) shape.push_back(x.shape[axis]);
  Position source = shape;
  return generate(shape, x.dtype, [&](const Position& p) {
    for (std::size_t axis = 0; axis < p.size(); ++axis) source[order[axis]] = p[axis];
    return x.at(source);
  });
}

Array slice(const Array& x, int axis, std::int64_t first, std::int64_t count, std::int64_t step) {
  Shape shape = x.shape;
  shape[axis] = count;
  return generate(shape, x.dtype, [&](Position p) {
    p[axis] = first + p[axis] * step;
    return x.at(p);
  });
}

Array concatenate(const std::vector<Array>& parts, std::int64_t axis) {
  const int along = positive(axis, parts[0].rank());
  Shape shape = parts[0].shape;
  shape[along] = 0;
  std::vector<const Array*> operands;
  for (const Array& part : parts) {
    shape[along] += part.shape[along];
    operands.push_back(&part);
  }
  const DType dtype = result_type(operands);
  return generate(shape, dtype, [&](Position p) {
    const Array* part = parts.data();
    for (; p[along] >= part->shape[along]; ++part) p[along] -= part->shape[along];
    return convert(part->at(p), part->dtype, dtype);
  });
}

Array stack(std::vector<Array> parts, std::int64_t axis) {
  for (Array& part : parts) part.shape.insert(positive(axis, part.rank() + 1), 1);
  return concatenate(parts, axis);
}

Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
          const std::string& mode, Scalar constant) {
  const auto width = [&](int axis) { return widths[widths.size() == 1 ? 0 : axis]; };
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += width(axis).first + width(axis).second;
  const Value filler = astype(scalar(constant), x.dtype).values[0];
  return generate(shape, x.dtype, [&](Position p) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      p[axis] = padded_source(p[axis] - width(axis).first, x.shape[axis], mode);
      if (p[axis] < 0) return filler;
    }
    return x.at(p);
  });
}

Array take(const Array& x, const Array& indices, std::optional<std::int64_t> axis) {
  if (!axis) return take(reshape(x, x.size()), indices, 0);
  const int along = positive(*axis, x.rank());
  Shape shape = x.shape;
  shape[along] = indices.size();
  const Array flat = generate(shape, x.dtype, [&](Position p) {
    p[along] = from_start(indices.values[p[along]], x.shape[along]);
    return x.at(p);
  });
  shape.erase(along);
  for (int i = 0; i < indices.rank(); ++i) shape.insert(along + i, indices.shape[i]);
  return reshape(flat, shape);
}

Array take_along_axis(const Array& x, const Array& indices, std::optional<std::int64_t> axis) {
  if (!axis) return take(x, indices, axis);
  const int along = positive(*axis, x.rank());
  Shape others = x.shape;
  others[along] = 1;
  return generate(broadcast_shapes(others, indices.shape), x.dtype, [&](Position p) {
    p[along] = from_start(indices.at(p), x.shape[along]);
    return x.at(p);
  });
}

}  // namespace treadle::reference

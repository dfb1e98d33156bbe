#include "reference/indexing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace treadle::reference {
namespace {

bool comes_before(const Value& a, const Value& b, DType dtype) {
  if (!is_float(dtype)) return is_below(a, b);
  return std::isnan(b.real) ? !std::isnan(a.real) : a.real < b.real;
}

bool is_same_number(const Value& a, const Value& b) {
  return a.real == b.real && a.whole == b.whole;
}

/// How far apart two neighbours along `axis` lie in row-major order.
std::int64_t step_along(const Shape& shape, int axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

Array list_of(const std::vector<std::int64_t>& numbers) {
  Array list{std::ssize(numbers), int64};
  for (const std::int64_t number : numbers) list.values.push_back(whole(number));
  return list;
}

/// An integer's bits, wrapped into `dtype`.
Value wrapped_into(DType dtype, std::uint64_t bits) {
  return convert(whole(static_cast<std::int64_t>(bits)), int64, dtype);
}

Value sum_of_two(const Value& a, const Value& b, DType dtype) {
  if (!is_float(dtype)) return wrapped_into(dtype, static_cast<std::uint64_t>(a.whole) + b.whole);
  return real(a.real + b.real, std::max(a.scale, std::abs(a.real)) + std::abs(b.real));
}

/// Each factor may add a rounding, in proportion to the product.
Value product_of_two(const Value& a, const Value& b, DType dtype) {
  if (!is_float(dtype)) return wrapped_into(dtype, static_cast<std::uint64_t>(a.whole) * b.whole);
  return real(a.real * b.real, (a.scale + std::abs(a.real)) * std::abs(b.real));
}

}  // namespace

Array argsort(const Array& x, int axis, bool descending, std::int64_t count) {
  Array result{x.shape, int64};
  result.shape[axis] = count;
  result.values.resize(count_of(result.shape));
  const std::int64_t length = x.shape[axis];
  const std::int64_t step = step_along(x.shape, axis);
  std::vector<std::int64_t> order(length);
  for (std::int64_t row = 0; row * count < result.size(); ++row) {
    const Value* first = &x.values[row / step * length * step + row % step];
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.data(), order.data() + length, [&](std::int64_t a, std::int64_t b) {
      return comes_before(first[(descending ? b : a) * step], first[(descending ? a : b) * step],
                          x.dtype);
    });
    for (std::int64_t i = 0; i < count; ++i) {
      result.values[(row / step * count + i) * step + row % step] = whole(order[i]);
    }
  }
  return result;
}

Array count_before(const Array& x, const Array& values, bool is_right) {
  return generate(values.shape, int64, [&](const Position& p) {
    const Value& value = values.at(p);
    return whole(std::ranges::count_if(x.values, [&](const Value& each) {
      return is_right ? !comes_before(value, each, x.dtype) : comes_before(each, value, x.dtype);
    }));
  });
}

Array count_equal(const Array& x, const Array& values) {
  return generate(values.shape, int64, [&](const Position& p) {
    const Value& value = values.at(p);
    return whole(std::ranges::count_if(
        x.values, [&](const Value& each) { return is_same_number(each, value); }));
  });
}

Array first_occurrences(const Array& x) {
  std::vector<std::int64_t> firsts;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const auto is_same = [&](std::int64_t j) { return is_same_number(x.values[j], x.values[i]); };
    if (std::ranges::none_of(firsts, is_same)) firsts.push_back(i);
  }
  std::ranges::stable_sort(firsts, [&](std::int64_t a, std::int64_t b) {
    return comes_before(x.values[a], x.values[b], x.dtype);
  });
  return list_of(firsts);
}

Array accumulate(const Array& x, int axis, bool multiplies) {
  const DType wide = is_unsigned(x.dtype) ? uint64 : int64;
  Array result = is_float(x.dtype) ? x : astype(x, wide);
  const std::int64_t length = x.shape[axis];
  const std::int64_t step = step_along(x.shape, axis);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    if (i / step % length == 0) continue;
    const Value& before = result.values[i - step];
    Value& value = result.values[i];
    value = (multiplies ? product_of_two : sum_of_two)(before, value, result.dtype);
  }
  return result;
}

Array nonzero_positions(const Array& x) {
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if (x.values[i].real != 0) positions.push_back(i);
  }
  return list_of(positions);
}

Array repeated_positions(const Array& counts) {
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < counts.size(); ++i) {
    positions.insert(positions.end(), counts.values[i].whole, i);
  }
  return list_of(positions);
}

Array scatter(Array x, const Array& indices, const Array& values, int axis, bool adds) {
  const std::int64_t length = x.shape[axis];
  const std::int64_t step = step_along(x.shape, axis);
  const std::int64_t turns = values.shape[axis];
  Position position;
  position.resize(values.shape.size(), 0);
  for (std::int64_t i = 0; i < values.size(); ++i, advance(position, values.shape)) {
    const std::int64_t index = (indices.at(position).whole + length) % length;
    Value& place = x.values[(i / step / turns * length + index) * step + i % step];
    place = adds ? sum_of_two(place, values.values[i], x.dtype) : values.values[i];
  }
  return x;
}

}  // namespace treadle::reference

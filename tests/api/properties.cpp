// Random shapes, layouts, types and chains of operations, against the reference. Each step is
// judged on the values that the device gave for the step before, so errors do not add up.
#include "cases/case_list.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

using cases::Array;
using cases::Tolerance;
namespace ref = reference;

class Chain {
 public:
  Chain(std::uint64_t seed, Device device) : random_(seed), device_(device) {}

  /// The first wrong step, after those that led to it; nothing if all are right.
  std::string run() {
    Shape shape;
    for (std::int64_t axis = between(1, 4); axis > 0; --axis) {
      shape.push_back(draw_length(30000 / std::max<std::int64_t>(ref::count_of(shape), 1)));
    }
    x_ = operand(shape, draw_type());
    for (int step = 0; step < 3; ++step) {
      if (x_.tensor.ndim() > 0 && between(0, 1) == 1) take_view();
      if (problem_.empty()) compute();
      if (!problem_.empty()) return story_ + ": " + problem_;
      if (!is_moderate()) break;
    }
    return "";
  }

 private:
  struct Pair {
    Tensor tensor;
    Array array;
  };

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  /// Mostly short, and often beside a power of two.
  std::int64_t draw_length(std::int64_t most) {
    const std::int64_t kind = between(0, 40);
    if (kind == 0) return 0;
    if (kind < 18) return std::min(between(1, 9), most);
    const std::int64_t power = std::int64_t{1} << between(3, 10);
    return std::min(kind < 32 ? power + between(-1, 1) : between(1, power), most);
  }

  DType draw_type() {
    const DType dtype = between(0, 1) == 0
                            ? float32
                            : cases::all_types.at(between(0, std::ssize(cases::all_types) - 1));
    return device_.supports(dtype) ? dtype : float32;
  }

  Pair operand(const Shape& shape, DType dtype) {
    const auto layout =
        static_cast<cases::Layout>(std::max<std::int64_t>(between(-3, cases::layout_count - 1), 0));
    const cases::Input input{shape, dtype, layout, {ref::is_unsigned(dtype) ? 0.0 : -3, 3}};
    story_ += " [" + describe(input) + "]";
    const Array array = draw(input, random_);
    return {cases::GuardedTensor(array, layout, device_).tensor(), array};
  }

  /// The tolerances assume that no sum overflows and no exponential has a large argument.
  bool is_moderate() const {
    return x_.array.size() <= 60000 &&
           std::all_of(x_.array.values.begin(), x_.array.values.end(),
                       [](const ref::Value& value) { return std::abs(value.real) < 30; });
  }

  void check(const std::string& step, const Tensor& result, const Array& expected,
             const Tolerance& tolerance = {}) {
    story_ += " " + step;
    x_ = {result, cases::read_back(result)};
    problem_ = cases::compare(x_.array, expected, tolerance);
  }

  void take_view() {
    const int rank = x_.tensor.ndim();
    const auto axis = static_cast<int>(between(0, rank - 1));
    const std::int64_t length = x_.array.shape[axis];
    if (length == 0 || between(0, 1) == 0) {
      Dims order;
      for (int i = 0; i < rank; ++i) order.insert(between(0, i), i);
      return check("transpose" + to_string(order), transpose(x_.tensor, order),
                   ref::transpose(x_.array, order));
    }
    const std::int64_t skipped = between(0, std::min<std::int64_t>(length - 1, 3));
    const std::int64_t step = std::array{1, 1, 2, 3, -1, -2}.at(between(0, 5));
    const std::int64_t first = step > 0 ? skipped : length - 1 - skipped;
    std::vector<Index> index(axis, Slice{});
    index.emplace_back(Slice{first, {}, step});
    check("slice(axis, first, step)=" + to_string(Dims{axis, first, step}),
          x_.tensor(std::span<const Index>(index)),
          ref::slice(x_.array, axis, first, (length - skipped - 1) / std::abs(step) + 1, step));
  }

  void compute() {
    const std::int64_t choice = between(0, 8);
    const bool has_values = x_.tensor.size() > 0 && x_.tensor.ndim() > 0;
    if (choice == 0) return map();
    if (choice <= 2) return reduce();
    if (choice == 3) return normalize();
    if (choice == 4 && x_.tensor.ndim() > 0 && x_.tensor.dtype() != bool_)
      return multiply_matrices();
    const bool is_image = has_values && x_.tensor.ndim() >= 2 && ref::is_float(x_.tensor.dtype());
    if (choice == 5 && is_image) return convolve();
    if (choice == 6 && is_image && x_.tensor.ndim() >= 3) return pool();
    combine();
  }

  void map() {
    const DType dtype = draw_type();
    if (dtype == float32)
      return check("silu", silu(x_.tensor), ref::map(x_.array, ref::silu), {32});
    check("astype " + to_string(dtype), x_.tensor.astype(dtype), ref::astype(x_.array, dtype));
  }

  void combine() {
    Shape shape;
    for (auto axis = between(0, x_.tensor.ndim()) / 2; axis < x_.tensor.ndim(); ++axis) {
      shape.push_back(between(0, 3) == 0 ? 1 : x_.array.shape[axis]);
    }
    const DType own = x_.tensor.dtype();
    const DType other = between(0, 1) == 0 ? own : draw_type();
    // uint64 has no common type with a signed one.
    const Pair y = operand(shape, own == uint64 || other == uint64 ? own : other);
    const std::array ops{BinaryOp::add, BinaryOp::multiply, BinaryOp::maximum, BinaryOp::less};
    const std::array names{"add", "multiply", "maximum", "less"};
    const std::int64_t i = between(0, 3);
    check(names.at(i), binary(ops.at(i), x_.tensor, y.tensor),
          ref::binary(ops.at(i), x_.array, y.array), {1});
  }

  Dims draw_axes() {
    Dims axes;
    for (int axis = 0; axis < x_.tensor.ndim(); ++axis) {
      if (between(0, 1) == 1) axes.push_back(axis);
    }
    return axes;
  }

  void reduce() {
    using ref::Reduction;
    const Dims axes = draw_axes();
    const ReduceOptions options{.axis = axes, .keepdims = between(0, 1) == 1};
    const auto step = [&](const char* name, const Tensor& result, Reduction kind, double ulps) {
      check(name + to_string(axes), result, ref::reduce(kind, x_.array, axes, options.keepdims),
            {ulps});
    };
    switch (between(0, x_.tensor.size() == 0 ? 1 : 3)) {
      case 0: return step("sum", sum(x_.tensor, options), Reduction::sum, 32);
      case 1: return step("mean", mean(x_.tensor, options), Reduction::mean, 32);
      case 2: return step("max", max(x_.tensor, options), Reduction::max, 0);
      default: return step("argmin", argmin(x_.tensor, options), Reduction::argmin, 0);
    }
  }

  void normalize() {
    const Dims axes = draw_axes();
    check("softmax" + to_string(axes), softmax(x_.tensor, {axes}), ref::softmax(x_.array, axes),
          {96});
  }

  void multiply_matrices() {
    const std::int64_t inner = x_.array.length(-1);
    Shape shape{inner, draw_length(inner == 0 ? 9
                                              : std::min<std::int64_t>(
                                                    2'000'000 / (x_.array.size() + 1), 300))};
    if (x_.tensor.ndim() > 2 && between(0, 1) == 1) shape.insert(0, x_.array.length(-3));
    if (ref::count_of(shape) > 200'000) shape = inner;
    const Pair y = operand(shape, x_.tensor.dtype());
    check("matmul", matmul(x_.tensor, y.tensor), ref::matmul(x_.array, y.array), {32});
  }

  void convolve() {
    // A tensor of rank 3 or 4 may or may not have a batch axis.
    const int rank = x_.tensor.ndim();
    const int space = rank == 2 ? 1 : rank - static_cast<int>(between(1, 2));
    const std::int64_t channels = x_.array.length(-space - 1);
    const std::int64_t groups = between(0, 2) == 0 ? channels : 2 - channels % 2;
    const std::int64_t most_filters = 100'000 / x_.array.size() / (space == 3 ? 3 : 1) + 1;
    Shape shape{groups * between(1, std::min<std::int64_t>(groups > 2 ? 2 : 20, most_filters)),
                channels / groups};
    Dims stride;
    Dims padding;
    Dims dilation;
    for (int axis = -space; axis < 0; ++axis) {
      stride.push_back(between(1, 2));
      padding.push_back(between(0, 2));
      dilation.push_back(std::max<std::int64_t>(between(-1, 2), 1));
      const std::int64_t widest =
          (x_.array.length(axis) + 2 * padding.back() - 1) / dilation.back() + 1;
      shape.push_back(std::min(between(1, 4), widest));
    }
    const Pair weight = operand(shape, x_.tensor.dtype());
    const ConvOptions options{
        .stride = stride, .padding = padding, .dilation = dilation, .groups = groups};
    const auto call = [&] {
      if (space == 1) return conv1d(x_.tensor, weight.tensor, options);
      return space == 2 ? conv2d(x_.tensor, weight.tensor, options)
                        : conv3d(x_.tensor, weight.tensor, options);
    };
    // Winograd's method spreads the error of a large output over its small neighbours.
    check("conv(stride, padding, dilation)=" + to_string(stride) + to_string(padding) +
              to_string(dilation),
          call(), ref::conv(x_.array, weight.array, {}, options), {64, 64});
  }

  void pool() {
    const Dims kernel{std::min(between(1, 4), x_.array.length(-2)),
                      std::min(between(1, 4), x_.array.length(-1))};
    const Dims stride{between(1, 3), between(1, 3)};
    const Dims padding{between(0, kernel[0] / 2), between(0, kernel[1] / 2)};
    const bool ceil_mode = between(0, 1) == 1;
    const std::string window = "(kernel, stride, padding)=" + to_string(kernel) +
                               to_string(stride) + to_string(padding) + (ceil_mode ? " ceil" : "");
    if (between(0, 1) == 0) {
      const MaxPoolOptions options{
          .stride = stride, .padding = padding, .dilation = 1, .ceil_mode = ceil_mode};
      return check("max_pool2d" + window, max_pool2d(x_.tensor, kernel, options),
                   ref::max_pool(x_.array, kernel, options));
    }
    const AvgPoolOptions options{.stride = stride,
                                 .padding = padding,
                                 .ceil_mode = ceil_mode,
                                 .count_include_pad = between(0, 1) == 1};
    check("avg_pool2d" + window, avg_pool2d(x_.tensor, kernel, options),
          ref::avg_pool(x_.array, kernel, options), {8});
  }

  std::mt19937_64 random_;
  Device device_;
  Pair x_;
  std::string story_;
  std::string problem_;
};

DEVICE_TEST(Properties, RandomChainsMatchTheReference) {
  // On a GPU nearly every step compiles a kernel.
  const std::uint64_t runs =
      number_setting("TREADLE_PROPERTY_RUNS", device.kind() == DeviceKind::cpu ? 600 : 12);
  const std::uint64_t first = number_setting("TREADLE_PROPERTY_SEED", 0);
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + runs && failures < 10; ++seed) {
    std::string problem;
    try {
      problem = Chain(seed, device).run();
    } catch (const Error& error) {
      problem = error.what();
    }
    if (problem.empty()) continue;
    ++failures;
    ADD_FAILURE() << "With TREADLE_PROPERTY_SEED=" << seed
                  << " TREADLE_PROPERTY_RUNS=1:" << problem;
  }
}

}  // namespace
}  // namespace treadle::suite

// Draws random functions of tensors.
//
// Fusion may change the last bits, which a cast or a comparison would turn into a large error. So a
// graph is either exact, with small whole numbers of any type, or smooth, with float32 and only
// continuous operations.
#pragma once

#include <numeric>
#include <random>

#include "suite/harness.hpp"

namespace treadle::suite::graphs {

using Tensors = std::vector<Tensor>;
using Step = std::function<Tensor(const Tensors&)>;
constexpr std::size_t argument_count = 4;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  int between(std::int64_t low, std::int64_t high) {
    return static_cast<int>(low + static_cast<std::int64_t>(engine_() % (high - low + 1)));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T among(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

/// An argument or a captured tensor, as a view of a flat buffer.
struct Leaf {
  int slot;
  Shape shape;
  DType dtype;
  /// Row-major, column-major, reversed, or one element past the buffer's start.
  int layout;

  std::int64_t buffer_size() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()) + 1;
  }
  Tensor view(const Tensor& buffer) const {
    const Tensor flat = layout == 3 ? buffer(Slice{1}) : buffer(Slice{0, -1});
    if (layout != 1) return (layout == 2 ? flat(Slice{.step = -1}) : flat).reshape(shape);
    Shape reversed = shape;
    std::reverse(reversed.begin(), reversed.end());
    return transpose(flat.reshape(reversed));
  }
};

/// Each value has a slot, and is a leaf or the result of a step on earlier slots.
struct Graph {
  bool is_exact = false;
  std::vector<Leaf> leaves;
  std::vector<int> arguments;  // slots; the first two have one shape and type
  std::vector<Step> steps;     // by slot, and empty for a leaf
  std::vector<int> outputs;
  std::string story;

  Tensors run(Tensors slots, const std::function<void(const Tensor&)>& watch = {}) const {
    for (std::size_t slot = 0; slot < steps.size(); ++slot) {
      if (steps[slot]) slots[slot] = steps[slot](slots);
      if (watch) watch(slots[slot]);
    }
    Tensors results;
    for (const int slot : outputs) results.push_back(slots[slot]);
    return results;
  }
};

class GraphDrawer {
 public:
  explicit GraphDrawer(Dice& dice) : dice_(dice) {}

  Graph draw() {
    graph_.is_exact = dice_.one_in(2);
    Shape shape;
    for (int axis = dice_.between(1, 4); axis > 0; --axis) {
      shape.push_back(axis == 1 && dice_.one_in(4) ? dice_.between(15, 36) : dice_.between(1, 6));
    }
    const DType dtype = draw_type();
    graph_.arguments = {leaf(shape, dtype, false), leaf(shape, dtype, false)};
    for (int count = dice_.between(3, 14); count > 0; --count) draw_step();
    graph_.outputs = {last()};
    for (int count = dice_.between(0, 3); count > 0; --count) {
      graph_.outputs.push_back(dice_.between(0, last()));
    }
    while (graph_.arguments.size() < argument_count) leaf(1, float32, true);
    graph_.story += "\narguments " + list(graph_.arguments) + ", results " + list(graph_.outputs);
    return graph_;
  }

 private:
  static std::string list(const std::vector<int>& slots) {
    std::string text;
    for (const int slot : slots) text += " %" + std::to_string(slot);
    return text;
  }
  int last() const { return static_cast<int>(samples_.size()) - 1; }
  Shape shape_of(int x) const { return samples_[x].shape(); }
  int rank_of(int x) const { return samples_[x].ndim(); }
  int draw_axis(int x) { return dice_.between(0, rank_of(x) - 1); }
  DType draw_type() {
    if (!graph_.is_exact || dice_.one_in(2)) return float32;
    return dice_.among<DType>({float16, int32, int64, uint8});
  }

  int add_slot(const std::string& text, const Tensor& sample, const Step& step) {
    samples_.push_back(sample);
    graph_.steps.push_back(step);
    graph_.story += "\n" + list({last()}) + " = " + text + " -> " + to_string(sample.dtype()) +
                    to_string(sample.shape());
    return last();
  }

  int leaf(const Shape& shape, DType dtype, bool is_argument) {
    const Leaf leaf{last() + 1, shape, dtype, std::max(dice_.between(-2, 3), 0)};
    graph_.leaves.push_back(leaf);
    if (is_argument && graph_.arguments.size() < argument_count) {
      graph_.arguments.push_back(leaf.slot);
    }
    return add_slot("leaf in layout " + std::to_string(leaf.layout),
                    leaf.view(zeros(leaf.buffer_size(), {dtype, "cpu"})), {});
  }

  int add(const std::string& name, const std::vector<int>& inputs, const Step& step) {
    return add_slot(name + list(inputs), step(samples_), step);
  }

  int add_unary(const std::string& name, int x, const std::function<Tensor(const Tensor&)>& call) {
    return add(name, {x}, [=](const Tensors& v) { return call(v[x]); });
  }

  /// An earlier value that broadcasts to `shape`, or else a new leaf.
  int partner(const Shape& shape) {
    std::vector<int> fitting;
    for (int slot = 0; slot <= last(); ++slot) {
      const Shape own = shape_of(slot);
      if (is_broadcastable(own, shape) && broadcast_shapes(own, shape) == shape) {
        fitting.push_back(slot);
      }
    }
    if (!fitting.empty() && !dice_.one_in(4)) return dice_.among(fitting);
    Shape smaller;
    for (auto axis = dice_.between(0, std::ssize(shape)) / 2; axis < std::ssize(shape); ++axis) {
      smaller.push_back(dice_.one_in(4) ? 1 : shape[axis]);
    }
    return leaf(smaller, draw_type(), dice_.one_in(2));
  }

  void draw_step() {
    const int x = dice_.one_in(2) ? last() : dice_.between(0, last());
    const int choice = dice_.between(0, 19);
    if (choice < 2) return repeat();
    if (choice < 4) return map(x);
    if (choice < 8) return write(dice_.one_in(2) && rank_of(x) > 0 ? slice(x) : x);
    if (choice < 11 || rank_of(x) == 0) return combine(x);
    if (choice < 15) return view(x);
    if (choice < 17 || samples_[x].size() > 4000) return reduce(x);
    if (choice < 18 && dice_.one_in(2)) return gather(x);
    const bool is_image = !graph_.is_exact && rank_of(x) >= 3 && rank_of(x) <= 4;
    is_image && !dice_.one_in(4) ? convolve(x) : multiply_matrices(x);
    if (const int product = last(); dice_.one_in(3) && rank_of(product) > 0) {
      view(product);
      write(last());
      map(product);
    }
    if (dice_.one_in(2)) combine(last());
    if (dice_.one_in(2)) map(last());
  }

  /// The same step again, perhaps with a write to its inputs in between.
  void repeat() {
    const int slot = dice_.between(0, last());
    const Step step = graph_.steps[slot];
    if (step) add("again", {slot}, step);
  }

  void map(int x) {
    const DType dtype = draw_type();
    switch (dice_.between(0, 6) + (graph_.is_exact ? 0 : 2)) {
      case 0: add_unary("astype", x, [=](const Tensor& t) { return t.astype(dtype); }); break;
      case 1: add_unary("flag", x, [=](const Tensor& t) { return (t > 0).astype(dtype); }); break;
      case 2: add_unary("copy", x, &Tensor::copy); break;
      case 3: add_unary("relu", x, [](const Tensor& t) { return relu(t); }); break;
      case 4: add_unary("2x+1", x, [](const Tensor& t) { return t * 2 + 1; }); break;
      case 5: add_unary("x-3", x, [](const Tensor& t) { return t - 3; }); break;
      case 6:
        add_unary("full", x, [](const Tensor& t) {
          return full(t.shape(), 2, {t.dtype(), t.device()});
        });
        break;
      case 7: add_unary("gelu", x, [](const Tensor& t) { return gelu(t); }); break;
      default: add_unary("tanh", x, [](const Tensor& t) { return tanh(t); });
    }
  }

  void combine(int x) {
    const int y = partner(shape_of(x));
    if (graph_.is_exact && dice_.one_in(5)) {
      add("where", {x, y}, [=](const Tensors& v) { return where(v[x] < v[y], v[y], 1); });
      return;
    }
    const auto op = dice_.among<BinaryOp>(
        {BinaryOp::add, BinaryOp::subtract, BinaryOp::multiply, BinaryOp::maximum});
    const int a = dice_.one_in(2) ? x : y;
    const int b = x + y - a;
    add("binary" + std::to_string(static_cast<int>(op)), {a, b},
        [=](const Tensors& v) { return binary(op, v[a], v[b]); });
  }

  void write(int x) {
    if (samples_[x].is_read_only()) return;
    const int y = partner(shape_of(x));
    if (samples_[x].dtype() == samples_[y].dtype() && !dice_.one_in(3)) {
      add("+=", {x, y}, [=](const Tensors& v) { return v[x] += v[y]; });
    } else if (dice_.one_in(3)) {
      add_unary("*=2", x, [](const Tensor& t) { return t *= 2; });
    } else {
      add("assign", {x, y}, [=](const Tensors& v) { return v[x].assign(v[y]); });
    }
  }

  int slice(int x) {
    const int axis = draw_axis(x);
    const std::int64_t length = shape_of(x)[axis];
    const auto step = dice_.among<int>({0, 1, 1, 2, -1, -1, -2});
    const int skipped = dice_.between(0, length / 2);
    const std::int64_t first = step < 0 ? length - 1 - skipped : skipped;
    std::vector<Index> index(axis, Slice{});
    index.push_back(step == 0 ? Index(first) : Slice{first, {}, step});
    return add_unary("slice(axis, first, step)=" + to_string(Dims{axis, first, step}), x,
                     [=](const Tensor& t) { return t(std::span<const Index>(index)); });
  }

  void view(int x) {
    const int choice = dice_.between(0, 5);
    Shape shape = shape_of(x);
    if (choice < 2) {
      slice(x);
    } else if (choice < 4) {
      Dims order;
      for (int i = 0; i < rank_of(x); ++i) order.insert(dice_.between(0, i), i);
      add_unary("transpose" + to_string(order), x,
                [=](const Tensor& t) { return transpose(t, order); });
    } else if (choice == 4 && rank_of(x) < 4) {
      shape.insert(0, dice_.between(2, 3));
      add_unary("broadcast", x, [=](const Tensor& t) { return broadcast_to(t, shape); });
    } else {
      shape = dice_.among<Shape>({{-1}, {shape[draw_axis(x)], -1}, {-1, shape[draw_axis(x)]}});
      add_unary("reshape", x, [=](const Tensor& t) { return t.reshape(shape); });
    }
  }

  void reduce(int x) {
    const std::int64_t axis = draw_axis(x);
    const ReduceOptions options{.axis = dice_.one_in(5) ? Axes() : Axes(axis),
                                .keepdims = dice_.one_in(2)};
    const std::string on = " on " + std::to_string(axis) + " or all";
    switch (dice_.between(0, graph_.is_exact ? 2 : 5) + (graph_.is_exact ? 0 : 1)) {
      case 0:
        add_unary("argmax" + on, x, [=](const Tensor& t) { return argmax(t, options); });
        break;
      case 1: add_unary("sum" + on, x, [=](const Tensor& t) { return sum(t, options); }); break;
      case 2: add_unary("max" + on, x, [=](const Tensor& t) { return max(t, options); }); break;
      case 3: add_unary("mean" + on, x, [=](const Tensor& t) { return mean(t, options); }); break;
      case 4: add_unary("var" + on, x, [=](const Tensor& t) { return var(t, {axis}); }); break;
      case 5:
        add_unary("softmax" + on, x, [=](const Tensor& t) { return softmax(t, axis); });
        break;
      default:
        add_unary("layer_norm", x,
                  [](const Tensor& t) { return layer_norm(t, t.shape().back(), {.eps = 1}); });
    }
  }

  void gather(int x) {
    const std::int64_t axis = draw_axis(x);
    const std::string on = " on " + std::to_string(axis);
    if (dice_.one_in(2)) {
      add_unary("concatenate" + on, x, [=](const Tensor& t) {
        return concatenate({t + 1, t}, {axis});
      });
    } else {
      add_unary("take" + on, x, [=](const Tensor& t) {
        return take(t, tensor({-1, 0, 0}, {.device = t.device()}), {axis});
      });
    }
  }

  void multiply_matrices(int x) {
    const std::int64_t inner = shape_of(x).back();
    const std::int64_t outer = dice_.one_in(2) && inner < 40 ? inner : dice_.between(1, 20);
    const DType dtype = samples_[x].dtype();
    if (dtype == float32 && dice_.one_in(3)) {
      const int w = leaf({outer, inner}, dtype, dice_.one_in(4));
      const int b = leaf(outer, dtype, dice_.one_in(4));
      add("linear", {x, w, b}, [=](const Tensors& v) { return linear(v[x], v[w], v[b]); });
    } else {
      const int w = leaf({inner, outer}, dtype, dice_.one_in(4));
      add("matmul", {x, w}, [=](const Tensors& v) { return matmul(v[x], v[w]); });
    }
  }

  void convolve(int x) {
    const std::int64_t channels = shape_of(x)[1];
    const std::int64_t groups = dice_.one_in(4) ? channels : 1;
    const std::int64_t filters = dice_.one_in(2) || groups > 1 ? channels : dice_.between(1, 18);
    const int kernel = dice_.one_in(2) ? 1 : 3;
    Shape shape{filters, channels / groups, kernel};
    if (rank_of(x) == 4) shape.push_back(kernel);
    const int w = leaf(shape, float32, dice_.one_in(5));
    const int b = leaf(filters, float32, dice_.one_in(5));
    const bool has_bias = dice_.one_in(2);
    const ConvOptions options{
        .stride = dice_.one_in(4) ? 2 : 1, .padding = kernel / 2, .dilation = 1, .groups = groups};
    const int y = add(has_bias ? "conv with bias" : "conv", {x, w, b}, [=](const Tensors& v) {
      const Tensor bias = has_bias ? v[b] : Tensor();
      return v[x].ndim() == 4 ? conv2d(v[x], v[w], bias, options)
                              : conv1d(v[x], v[w], bias, options);
    });
    if (dice_.one_in(4)) return;
    const int m = leaf(filters, float32, dice_.one_in(5));
    const int s = leaf(filters, float32, false);
    add("batch_norm", {y, m, s, b},
        [=](const Tensors& v) { return batch_norm(v[y], v[m], v[s] * v[s] + 4, v[s], v[b]); });
    if (rank_of(y) == 4 && dice_.one_in(4)) {
      add_unary("max_pool2d", last(),
                [](const Tensor& t) { return max_pool2d(t, 3, {.stride = 2, .padding = 1}); });
    }
  }

  Dice& dice_;
  Graph graph_;
  Tensors samples_;
};

}  // namespace treadle::suite::graphs

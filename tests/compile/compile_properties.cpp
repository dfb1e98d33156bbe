// Random functions, compiled on the device, against the same functions run eagerly on the CPU.
#include <cmath>

#include "compile/random_graphs.hpp"

namespace treadle::suite::graphs {
namespace {

Floats values_of(const Tensor& x) { return floats(x.to("cpu")); }

/// One graph, called several times on twin sets of tensors.
class Trial {
 public:
  Trial(std::uint64_t seed, Device device)
      : dice_(seed), graph_(GraphDrawer(dice_).draw()), device_(device) {
    for (const Leaf& leaf : graph_.leaves) renew(leaf);
  }

  /// The first difference, if any.
  std::string run() {
    const auto compiled =
        compile([this](const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d) {
          Tensors slots = ours_.slots;
          const Tensors passed{a, b, c, d};
          for (std::size_t i = 0; i < argument_count; ++i) slots[graph_.arguments[i]] = passed[i];
          return graph_.run(slots);
        });
    const int aliased_call = dice_.between(0, 4);
    for (; calls_ < 4; ++calls_) {
      change_leaves();
      if (calls_ == aliased_call) alias_an_argument();
      if (!run_eagerly()) return problem_;
      const auto passed = [&](int i) { return ours_.slots[graph_.arguments[i]]; };
      for (const Tensor& x : compiled(passed(0), passed(1), passed(2), passed(3))) {
        results_.push_back(x);
      }
      for (const Leaf& leaf : graph_.leaves) {
        compare("leaf %" + std::to_string(leaf.slot) + " after call " + std::to_string(calls_),
                ours_.buffers[leaf.slot], eager_.buffers[leaf.slot]);
      }
    }
    // Read last, so that later writes show which memory each result shares.
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const std::size_t count = graph_.outputs.size();
      compare("result %" + std::to_string(graph_.outputs[i % count]) + " of call " +
                  std::to_string(i / count),
              results_[i], expected_[i]);
    }
    return problem_;
  }

  int calls() const { return calls_; }
  const std::string& story() const { return graph_.story; }

 private:
  struct Side {
    Tensors buffers;
    Tensors slots;
  };

  bool is_argument(const Leaf& leaf) const {
    return std::count(graph_.arguments.begin(), graph_.arguments.end(), leaf.slot) > 0;
  }

  Tensor draw_buffer(const Leaf& leaf) {
    Floats values(leaf.buffer_size());
    for (float& value : values) {
      value = graph_.is_exact ? static_cast<float>(dice_.between(leaf.dtype == uint8 ? 0 : -2, 2))
                              : static_cast<float>(dice_.between(-100, 100)) / 100;
    }
    return tensor(values, {leaf.dtype, "cpu"});
  }

  void renew(const Leaf& leaf) {
    const Tensor buffer = draw_buffer(leaf);
    for (Side* side : {&eager_, &ours_}) {
      side->buffers.resize(graph_.steps.size());
      side->slots.resize(graph_.steps.size());
      side->buffers[leaf.slot] = side == &eager_ ? buffer : buffer.copy().to(device_);
      side->slots[leaf.slot] = leaf.view(side->buffers[leaf.slot]);
    }
  }

  void change_leaves() {
    for (const Leaf& leaf : graph_.leaves) {
      if (is_argument(leaf)) {
        renew(leaf);
      } else if (calls_ >= 2 && dice_.one_in(2)) {
        const Tensor buffer = draw_buffer(leaf);
        eager_.buffers[leaf.slot].assign(buffer);
        ours_.buffers[leaf.slot].assign(buffer.to(device_));
      }
    }
  }

  /// Makes an argument a view of another leaf's buffer, in its own layout.
  void alias_an_argument() {
    std::vector<std::pair<Leaf, int>> choices;
    for (const Leaf& leaf : graph_.leaves) {
      for (const Leaf& other : graph_.leaves) {
        const bool fits = other.dtype == leaf.dtype && other.buffer_size() >= leaf.buffer_size();
        if (is_argument(leaf) && other.slot != leaf.slot && fits) {
          choices.emplace_back(leaf, other.slot);
        }
      }
    }
    const auto [leaf, other] = dice_.among(choices);
    aliasing_ = ", with %" + std::to_string(leaf.slot) + " on %" + std::to_string(other) +
                " in call " + std::to_string(calls_);
    for (Side* side : {&eager_, &ours_}) {
      side->slots[leaf.slot] = leaf.view(side->buffers[other](Slice{0, leaf.buffer_size()}));
    }
  }

  /// False if a value grew past the whole numbers that float16 holds.
  bool run_eagerly() {
    float largest = largest_;
    const auto watch = [&](const Tensor& x) {
      for (const float value : floats(x)) largest = std::max(largest, std::abs(value));
    };
    for (const Tensor& x : graph_.run(eager_.slots, watch)) expected_.push_back(x);
    // A fused product and sum keeps a product that the eager call rounds.
    if (largest > 1000) return false;
    largest_ = largest;
    return true;
  }

  void compare(const std::string& name, const Tensor& actual, const Tensor& expected) {
    if (!problem_.empty()) return;
    if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
      problem_ = name + " is " + to_string(actual.dtype()) + to_string(actual.shape());
      return;
    }
    const float tolerance = graph_.is_exact ? 0 : 5e-5F * largest_;
    const Floats got = values_of(actual);
    const Floats wanted = values_of(expected);
    for (std::size_t i = 0; i < got.size() && problem_.empty(); ++i) {
      if (std::abs(got[i] - wanted[i]) <= tolerance) continue;
      problem_ = name + " has " + std::to_string(got[i]) + " for " + std::to_string(wanted[i]) +
                 " at " + std::to_string(i) + aliasing_;
    }
  }

  Dice dice_;
  Graph graph_;
  Device device_;
  Side eager_;
  Side ours_;
  Tensors results_;
  Tensors expected_;
  int calls_ = 0;
  float largest_ = 1;
  std::string aliasing_;
  std::string problem_;
};

DEVICE_TEST(Compile, RandomGraphsMatchEagerCalls) {
  const std::uint64_t runs =
      number_setting("TREADLE_PROPERTY_RUNS", device.kind() == DeviceKind::cpu ? 800 : 6);
  const std::uint64_t first = number_setting("TREADLE_PROPERTY_SEED", 0);
  int failures = 0;
  std::uint64_t calls = 0;
  for (std::uint64_t seed = first; seed < first + runs && failures < 5; ++seed) {
    Trial trial(seed, device);
    std::string problem;
    try {
      problem = trial.run();
    } catch (const Error& error) {
      problem = error.what();
    }
    calls += trial.calls();
    if (problem.empty()) continue;
    ++failures;
    ADD_FAILURE() << "With TREADLE_PROPERTY_SEED=" << seed
                  << " TREADLE_PROPERTY_RUNS=1: " << problem << trial.story();
  }
  if (failures == 0 && runs > 1) {
    EXPECT_GE(calls, 3 * runs) << "too many graphs overflowed, and so were not checked";
  }
}

}  // namespace
}  // namespace treadle::suite::graphs

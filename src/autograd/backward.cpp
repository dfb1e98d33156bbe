// Walks the tape, from the newest version to the oldest.
#include <unordered_map>
#include <unordered_set>

#include "autograd/tape.hpp"
#include "ops/common.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {
namespace {

/// Held to look at or take origins, which two threads' tapes may share.
ForkSafeMutex origins_mutex;

/// The `tops` and each version that they came from, once, the oldest first.
std::vector<Version*> ancestry_of(const std::vector<Version*>& tops) {
  std::unordered_set<Version*> seen(tops.begin(), tops.end());
  std::vector<Version*> found(seen.begin(), seen.end());
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!found[i]->origin) continue;
    for (const std::shared_ptr<Version>& source : found[i]->origin->sources) {
      if (source && seen.insert(source.get()).second) found.push_back(source.get());
    }
  }
  std::ranges::sort(found, {}, &Version::number);
  return found;
}

bool is_spent(const Version* version) { return version->leaf_id() == 0 && !version->origin; }

/// Whether the tape behind `top` began before the active trace did.
bool starts_before_trace(Version& top) {
  if (active_tracer() == nullptr) return false;
  const std::scoped_lock lock(origins_mutex);
  return std::ranges::any_of(ancestry_of({&top}), [](const Version* version) {
    return version->leaf_id() == 0 && version->trace != current_trace();
  });
}

class Pass {
 public:
  /// Takes the tape behind `top` for itself, or refuses and changes nothing.
  explicit Pass(Version& top) {
    const std::scoped_lock lock(origins_mutex);
    std::vector<Version*> versions = ancestry_of({&top});
    std::erase_if(versions, [](const Version* version) { return version->leaf_id() != 0; });
    for (const Version* version : versions) check(*version);
    steps_.reserve(versions.size());
    for (Version* version : versions) {
      for (const std::shared_ptr<Version>& source : version->origin->sources) {
        if (source && source->leaf_id() != 0) ++readers_[source->number];
      }
      steps_.push_back({version->number, std::move(version->origin)});
    }
  }

  GradientSum& sum_for(const Version& version) {
    return sums_.try_emplace(version.number, version.empty_gradient()).first->second;
  }

  void run() {
    for (; !steps_.empty(); steps_.pop_back()) {
      const Step& step = steps_.back();
      if (auto sum = sums_.extract(step.number)) hand_back(*step.origin, sum.mapped());
      for (const std::shared_ptr<Version>& source : step.origin->sources) {
        if (source && source->leaf_id() != 0 && --readers_[source->number] == 0) finish(*source);
      }
    }
  }

  void finish(Version& leaf) {
    static_cast<Leaf&>(leaf).add_to_grad(sum_for(leaf));
    sums_.erase(leaf.number);
  }

 private:
  struct Step {
    std::uint64_t number = 0;
    std::unique_ptr<Origin> origin;
  };

  static void check(const Version& version) {
    if (is_spent(&version)) {
      fail<ArgumentError>(
          "backward: an earlier backward has freed the record of a tensor of shape {}; compute "
          "it again, or detach it",
          version.layout.shape());
    }
    version.origin->rule.check();
  }

  void hand_back(const Origin& origin, GradientSum& sum) {
    if (!sum.value().defined()) return;
    const std::shared_ptr<Version>& before = origin.sources.back();
    const Tensor gradient =
        origin.written.size() > 0 ? sum.read(origin.written, before != nullptr) : Tensor();
    if (before) sum_for(*before).add(before->layout, sum.value(), sum.is_unshared());
    if (!gradient.defined()) return;
    origin.rule.apply(gradient, [&](std::size_t slot, const Tensor& part) {
      const bool is_unshared = &storage_of(part) != &storage_of(gradient);
      sum_for(*origin.sources[slot]).add(origin.rule.layout(slot), part, is_unshared);
    });
  }

  /// Oldest first. Dropping one frees what its call saved.
  std::vector<Step> steps_;
  // These two go by a version's number.
  std::unordered_map<std::uint64_t, GradientSum> sums_;
  /// For a leaf, the reads that have yet to be passed.
  std::unordered_map<std::uint64_t, std::int64_t> readers_;
};

}  // namespace

bool Version::any_awaits_backward(std::span<const Tensor> tensors) const {
  std::vector<Version*> tops;
  for (const Tensor& tensor : tensors) tops.push_back(version_of(tensor).get());
  const std::scoped_lock lock(origins_mutex);
  std::unordered_set<const Version*> cut_off;
  const auto is_cut_off = [&](const auto& version) {
    return cut_off.contains(std::to_address(version));
  };
  for (const Version* version : ancestry_of(tops)) {
    if (version->trace != current_trace()) continue;
    if (is_spent(version) ||
        (version->origin && std::ranges::any_of(version->origin->sources, is_cut_off))) {
      cut_off.insert(version);
    }
  }
  return !std::ranges::all_of(tops, is_cut_off);
}

}  // namespace detail

using namespace detail;

void Tensor::backward(const Tensor& gradient) const {
  const std::shared_ptr<Version> top = version_of(*this);
  if (!top) {
    fail<ArgumentError>(
        "backward: the tensor came from no tensor with requires_grad, or was made under no_grad");
  }
  if (!gradient.defined() && size() != 1) {
    fail<ShapeError>("backward: without a gradient the tensor must have one element, got shape {}",
                     shape());
  }
  if (gradient.defined() && gradient.shape() != shape()) {
    fail<ShapeError>("backward: the gradient must have the tensor's shape {}, got {}", shape(),
                     gradient.shape());
  }
  const no_grad unrecorded;
  const Tensor seed = gradient.defined()
                          ? moved_implicitly("backward", as_type(gradient, dtype()), device())
                          : ones(shape(), {dtype(), device()});
  if (starts_before_trace(*top)) turn_eager("calls backward through work that was done outside it");
  Pass pass(*top);
  pass.sum_for(*top).add(Layout(*this), seed, !gradient.defined());
  top->leaf_id() != 0 ? pass.finish(*top) : pass.run();
}

}  // namespace treadle

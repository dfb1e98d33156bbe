// Passes that take work out of a graph without changing what it computes.
#include <bit>

#include "core/formula.hpp"
#include "graph/graph.hpp"

namespace treadle::detail {
namespace {

/// Moves views from storages that were replaced to their replacements.
class Renaming {
 public:
  void replace(const Tensor& view, std::shared_ptr<Storage> replacement) {
    replacements_[view.impl().storage] = std::move(replacement);
  }

  void apply(Tensor& view) const {
    const auto found = replacements_.find(view.impl().storage);
    if (found != replacements_.end()) view = on_storage(view, found->second);
  }

 private:
  std::unordered_map<std::shared_ptr<Storage>, std::shared_ptr<Storage>> replacements_;
};

bool computes_the_same(const Call& a, const Call& b) {
  return has_same_formula(a, b) && a.out.dtype() == b.out.dtype() &&
         a.out.device() == b.out.device() && a.out.shape() == b.out.shape() &&
         a.out.strides() == b.out.strides() &&
         std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(),
                    has_same_layout);
}

/// Equal for calls that compute the same, and seldom otherwise.
std::uint64_t fingerprint(const Call& call) {
  std::uint64_t mixed = random_bits(call.out.size(), call.epilogue.size());
  for (const Tensor& input : call.inputs) {
    mixed = random_bits(reinterpret_cast<std::uintptr_t>(&storage_of(input)) + byte_offset(input),
                        mixed);
  }
  for (const Scalar param : call.params) {
    mixed = random_bits(std::bit_cast<std::uint64_t>(param.as<double>()), mixed);
  }
  return mixed;
}

/// A Gather that checks the same indices, and needs nothing else.
Call check_alone(const Call& gather) {
  const Tensor& indices = gather.inputs[1];
  Call check(gather.name, gather.primitive);
  check.inputs = {view_of(indices, gather.inputs[0].shape().back(), 0), indices};
  Formula(check).result(indices.dtype());
  check.out = allocate(indices.shape(), indices.dtype(), indices.device());
  return check;
}

}  // namespace

void rename_overwritten(Graph& graph) {
  const Boundary boundary(graph);
  Renaming renaming;
  StorageSet written;
  for (Step& step : graph.steps) {
    for (Tensor& input : step.call.inputs) renaming.apply(input);
    Tensor& out = step.call.out;
    const Storage& storage = storage_of(out);
    const bool is_rewritten = !written.insert(&storage).second;
    // A Scatter would have to copy all that it does not write.
    const bool writes_all = step.kind != Step::Kind::opaque && !step.call.is<Scatter>();
    if (is_rewritten && storage.is_symbolic() && !boundary.is_argument(storage) && writes_all &&
        covers_storage(out)) {
      renaming.replace(out, make_storage(storage.device(), storage.symbolic_bytes()));
    }
    renaming.apply(out);
  }
  for (Tensor& result : graph.results) renaming.apply(result);
}

void remove_dead_steps(Graph& graph) {
  const Boundary boundary(graph);
  StorageSet read_later;
  // Sets know storages by their addresses, so the old ones must outlive it.
  std::vector<Call> replaced;
  for (auto step = graph.steps.rbegin(); step != graph.steps.rend(); ++step) {
    const Storage& out = storage_of(step->call.out);
    // After `manual_seed`, each draw decides what the later ones get.
    const bool has_effect = step->kind == Step::Kind::opaque || step->kind == Step::Kind::draw;
    if (boundary.is_private(out) && !read_later.contains(&out) && !has_effect) {
      if (!step->call.checks_indices()) {
        step->kind = Step::Kind::removed;
        continue;
      }
      if (step->call.is<Gather>()) {
        replaced.push_back(std::exchange(step->call, check_alone(step->call)));
      }
    }
    for (const Tensor& input : step->call.inputs) read_later.insert(&storage_of(input));
  }
  graph.sweep();
}

void merge_repeated_steps(Graph& graph) {
  Uses uses(graph);
  Renaming renaming;
  std::unordered_multimap<std::uint64_t, std::size_t> seen;
  for (std::size_t position = 0; position < graph.steps.size(); ++position) {
    Step& step = graph.steps[position];
    for (Tensor& input : step.call.inputs) renaming.apply(input);
    if (step.kind == Step::Kind::draw || step.call.is_transient ||
        !uses.is_plain_value(step.call.out))
      continue;
    const std::uint64_t key = fingerprint(step.call);
    const auto [first, last] = seen.equal_range(key);
    const auto twin = std::find_if(first, last, [&](const auto& entry) {
      return computes_the_same(graph.steps[entry.second].call, step.call);
    });
    if (twin == last) {
      seen.emplace(key, position);
    } else if (!uses.are_unchanged(step.call.inputs, twin->second, position)) {
      twin->second = position;
    } else {
      renaming.replace(step.call.out, graph.steps[twin->second].call.out.impl().storage);
      step.kind = Step::Kind::removed;
    }
  }
  graph.sweep();
}

}  // namespace treadle::detail

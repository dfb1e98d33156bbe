#include "graph/graph.hpp"
#include "graph/passes/expr_writer.hpp"

namespace treadle::detail {
namespace {

std::vector<Access> accesses_of(const Graph& graph) {
  std::vector<Access> accesses;
  for (const Step& step : graph.steps) {
    Access access{{}, {&storage_of(step.call.out)}, step.runs_every_time()};
    for (const Tensor& input : step.reads()) access.reads.push_back(&storage_of(input));
    accesses.push_back(std::move(access));
  }
  return accesses;
}

}  // namespace

std::vector<Tensor> Step::reads() const {
  std::vector<Tensor> all(call.inputs.begin() + (prologue ? 1 : 0), call.inputs.end());
  if (prologue) all.insert(all.end(), prologue->inputs.begin(), prologue->inputs.end());
  if (gate) all.insert(all.end(), gate->inputs.begin() + 1, gate->inputs.end());
  return all;
}

Uses::Uses(const Graph& graph) : Uses(graph, accesses_of(graph)) {}

Uses::Uses(const Graph& graph, const std::vector<Access>& accesses) : Boundary(graph) {
  by_storage_.reserve(2 * accesses.size());
  for (std::size_t position = 0; position < accesses.size(); ++position) {
    const auto add_to = [&](std::set<std::size_t>& all) { all.insert(all.end(), position); };
    for (const Storage* read : accesses[position].reads) add_to(users_of(read).readers);
    for (const Storage* write : accesses[position].writes) add_to(users_of(write).writers);
  }
  find_varying(accesses);
}

Boundary::Boundary(const Graph& graph) {
  for (const Tensor& argument : graph.arguments) arguments_.insert(&storage_of(argument));
  for (const Tensor& result : graph.results) results_.insert(&storage_of(result));
}

Uses::Users& Uses::users_of(const Storage* storage) {
  Users*& users = by_storage_[storage];
  if (users == nullptr) users = &users_.emplace_back(Users{storage});
  return *users;
}

bool Uses::is_constant(const Storage& storage) const {
  const auto found = by_storage_.find(&storage);
  return (is_private(storage) || !storage.is_symbolic()) &&
         (found == by_storage_.end() || !found->second->varies);
}

/// Only a storage that is finished before anything else reads it can be computed ahead of time.
bool Uses::varies_by_itself(const Users& users) const {
  const Storage& storage = *users.storage;
  if (storage.is_shared()) return true;
  if (!is_private(storage)) return storage.is_symbolic() || !users.writers.empty();
  if (users.writers.empty()) return false;
  const auto later = users.readers.lower_bound(*users.writers.rbegin());
  return std::any_of(users.readers.begin(), later,
                     [&](std::size_t reader) { return !users.writers.contains(reader); });
}

void Uses::find_varying(const std::vector<Access>& accesses) {
  std::vector<const Users*> spreading;
  const auto mark = [&](Users& users) {
    if (!std::exchange(users.varies, true)) spreading.push_back(&users);
  };
  std::vector<bool> is_reached(accesses.size());
  const auto reach = [&](std::size_t position) {
    if (is_reached[position]) return;
    is_reached[position] = true;
    for (const Storage* written : accesses[position].writes) mark(users_of(written));
  };
  for (Users& users : users_) {
    if (varies_by_itself(users)) mark(users);
  }
  for (std::size_t position = 0; position < accesses.size(); ++position) {
    if (accesses[position].varies) reach(position);
  }
  while (!spreading.empty()) {
    const Users& users = *spreading.back();
    spreading.pop_back();
    std::ranges::for_each(users.readers, reach);
    std::ranges::for_each(users.writers, reach);
  }
}

bool Uses::is_written_between(const Storage& storage, std::size_t first, std::size_t last) {
  const std::set<std::size_t>& positions = writers(storage);
  const auto next = positions.upper_bound(first);
  return next != positions.end() && *next < last;
}

bool Uses::is_plain_value(const Tensor& out) {
  const Storage& storage = storage_of(out);
  return is_private(storage) && writers(storage).size() == 1 && covers_storage(out) &&
         (readers(storage).empty() || *readers(storage).begin() > *writers(storage).begin());
}

void Uses::replace_reads(std::size_t position, const Call& before, const Call* after) {
  for (const Tensor& input : before.inputs) users_of(&storage_of(input)).readers.erase(position);
  if (after == nullptr) return;
  for (const Tensor& input : after->inputs) users_of(&storage_of(input)).readers.insert(position);
}

bool has_same_formula(const Call& a, const Call& b) {
  return a.primitive == b.primitive && a.epilogue == b.epilogue &&
         std::ranges::equal(a.params, b.params, is_same_scalar);
}

bool can_fuse(const FusedCall& fused) {
  auto* backend = dynamic_cast<Fusing*>(&fused.call->out.device().state().backend());
  return backend != nullptr && backend->can_fuse(fused);
}

void append_layout(std::string& key, const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  key += {static_cast<char>(impl.dtype), static_cast<char>(impl.shape.size())};
  for (const std::int64_t size : impl.shape) append_bytes(key, size);
  for (const std::int64_t stride : impl.strides) append_bytes(key, stride);
}

std::optional<Tensor> with_steps(const Tensor& view, const Shape& sizes, const Strides& before,
                                 const Strides& after) {
  Dims lowest;
  std::int64_t offset = 0;
  for (std::size_t digit = 0; digit < sizes.size(); ++digit) {
    lowest.push_back(view.impl().offset / before[digit] % sizes[digit]);
    offset += lowest.back() * after[digit];
  }
  Dims highest = lowest;
  Strides strides = view.strides();
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0) continue;
    std::size_t digit = 0;
    while (before[digit] > std::abs(strides[axis])) ++digit;
    const std::int64_t pace = strides[axis] / before[digit];
    (pace < 0 ? lowest : highest)[digit] += pace * (view.shape()[axis] - 1);
    const bool is_even = strides[axis] % before[digit] == 0 || view.shape()[axis] == 1;
    if (!is_even || lowest[digit] < 0 || highest[digit] >= sizes[digit]) return std::nullopt;
    strides[axis] = pace * after[digit];
  }
  return view_of(view, view.shape(), strides, offset - view.impl().offset);
}

bool covers_storage(const Tensor& view) {
  return view.size() * item_bytes(view.dtype()) == storage_of(view).symbolic_bytes() &&
         is_dense(view.shape(), view.strides());
}

}  // namespace treadle::detail

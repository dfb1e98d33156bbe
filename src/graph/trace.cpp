#include "graph/trace.hpp"

#include "core/fail.hpp"
#include "core/precision.hpp"
#include "graph/eager_run.hpp"
#include "graph/gradients.hpp"
#include "runtime/history.hpp"

namespace treadle::detail {
namespace {

using Range = std::pair<std::int64_t, std::int64_t>;

/// The elements of a GPU kernel's widest vector.
std::int64_t vector_size(DType dtype) { return itemsize(dtype) == 2 ? 8 : 4; }

/// How far past a vector's boundary it starts, in elements. GPU kernels are chosen by that.
std::int64_t misalignment(const Tensor& tensor) {
  const Storage& storage = storage_of(tensor);
  if (storage.device().is_cpu()) return 0;
  const std::uintptr_t address = storage.memory().address + byte_offset(tensor);
  return static_cast<std::int64_t>(address / itemsize(tensor.dtype())) %
         vector_size(tensor.dtype());
}

Tensor placeholder_for(const Tensor& argument, std::uint64_t trace) {
  const TensorImpl& impl = argument.impl();
  const std::int64_t offset =
      round_up(-extent_of(impl.shape, impl.strides).first, 8) + misalignment(argument);
  return on_storage(argument, std::make_shared<Storage>(impl.storage->device(), 0, trace, false),
                    offset - impl.offset);
}

/// Adds `range` to `own`, and tells whether it is new and meets one of `others`.
bool adds_overlap(Range range, std::set<Range>& own, const std::set<Range>& others) {
  return own.insert(range).second && std::ranges::any_of(others, [&](Range other) {
           return range.first < other.second && other.first < range.second;
         });
}

}  // namespace

Returned Trace::run(const Invocation& invocation) {
  const TracerScope tracing(this);
  Returned returned;
  try {
    std::vector<Tensor> arguments;
    arguments.reserve(invocation.arguments.size());
    for (const Tensor& argument : invocation.arguments) arguments.push_back(stand_in_for(argument));
    returned = invocation.function(arguments);
    arguments.clear();
    if (!is_eager()) take_results(returned.tensors, *invocation.caller);
  } catch (...) {
    // An eager call would have done all that came before the error.
    if (may_run_ && !is_eager()) run_eagerly();
    if (may_run_ || obstacle_.empty()) throw;
  }
  // Even a trace that may not run must not leave a tensor with no values in some cache.
  const auto is_private = [&](const RecordedStep& step) {
    return storage_of(step.out()).symbolic_bytes() > 0;
  };
  if (!may_run_ && has_survivors() && std::ranges::all_of(steps, is_private)) run_steps();
  end_stand_ins();
  return returned;
}

void Trace::take_results(std::vector<Tensor>& results, Caller& caller) {
  if (awaits_backward(results)) return turn_eager(std::string(leaves_tape));
  take_effects_results();
  for (const Tensor& result : results) {
    outputs.add(result, graph, [&](const Tensor& root) { return in_graph(root); });
  }
  results.clear();
  if (has_survivors()) caller.collect_garbage();
  if (!has_survivors()) return;
  obstacle_ = "keeps a tensor for later, other than by returning it";
  if (may_run_) results = run_eagerly();
}

void Trace::take_effects_results() {
  for (const auto& [address, effect] : effects) {
    const Tensor result = effect->take_result();
    if (!result.defined()) continue;
    takers.push_back(effect.get());
    graph.results.push_back(in_graph(result));
  }
}

bool Trace::has_survivors() const {
  return std::ranges::any_of(temporaries_,
                             [](const auto& entry) { return !entry.second.seen.expired(); }) ||
         std::ranges::any_of(stand_ins_, [](const auto& each) { return each.use_count() > 1; });
}

void Trace::turn_eager(std::string reason) {
  if (obstacle_.empty()) obstacle_ = std::move(reason);
  if (!may_run_) fail<ArgumentError>("compile: the function {}", obstacle_);
  run_eagerly();
}

std::vector<Tensor> Trace::run_eagerly() {
  take_effects_results();
  std::vector<std::shared_ptr<Effect>> all;
  for (const auto& [address, effect] : effects) all.push_back(effect);
  const auto locks = lock_all(all);
  const std::vector<Tensor> results = run_steps();
  apply_all(all, takers, results);
  std::vector<Tensor> arguments;
  for (const auto& stand_in : stand_ins_) arguments.push_back(stand_in->argument);
  return outputs.of(arguments, results);
}

std::vector<Tensor> Trace::run_steps() {
  mark_eager();
  end_stand_ins();
  Places places;
  for (std::size_t i = 0; i < stand_ins_.size(); ++i) {
    const TensorImpl& argument = stand_ins_[i]->argument.impl();
    const Tensor& placeholder = graph.arguments[i];
    places[&storage_of(placeholder)] = {argument.storage,
                                        argument.offset - placeholder.impl().offset};
  }
  for (const auto& [address, temporary] : temporaries_) {
    if (auto seen = temporary.seen.lock()) places[temporary.in_graph.get()] = {std::move(seen)};
  }
  return run_step_by_step(whole_graph(), std::move(places));
}

Graph Trace::whole_graph() const {
  Graph whole = graph;
  whole.steps.reserve(steps.size());
  for (const RecordedStep& step : steps) step.append_to(whole.steps);
  return whole;
}

Tensor Trace::stand_in_for(const Tensor& argument) {
  Tensor view = view_of(argument, argument.shape(), argument.strides());
  const auto stand_in = view.impl().stand_in = std::make_shared<StandIn>();
  stand_in->position = stand_ins_.size();
  stand_in->argument = argument;
  stand_in->whole = view.shared_impl();
  graph.arguments.push_back(placeholder_for(argument, id()));
  stand_ins_.push_back(stand_in);
  stand_in->trace = id();
  return view;
}

void Trace::end_stand_ins() {
  for (const auto& stand_in : stand_ins_) stand_in->trace = 0;
}

Tensor Trace::add_argument(const Effect& effect, const Tensor& tensor) {
  suppliers.push_back(&effect);
  return stand_in_for(tensor);
}

std::shared_ptr<Storage> Trace::make_storage(DeviceState& device, std::int64_t bytes) {
  auto seen = std::make_shared<Storage>(device, bytes, id(), false);
  temporaries_[seen.get()] = {seen, std::make_shared<Storage>(device, bytes, id(), false)};
  return seen;
}

Tensor Trace::in_graph(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  if (impl.storage->is_symbolic()) {
    if (impl.storage->trace() != id()) refuse_escaped_tensor();
    return on_storage(tensor, temporaries_.at(impl.storage.get()).in_graph);
  }
  if (impl.storage->is_shared() && impl.storage->device().is_cpu()) {
    const Extent bytes = byte_range(tensor);
    host_shares_ |= adds_overlap({bytes.first, bytes.last}, shared_ranges_, host_ranges_);
  }
  if (!is_stand_in(tensor)) {
    depend_on(tensor);
    return captured.emplace_back(on_storage(tensor, impl.storage));
  }
  if (impl.stand_in->trace != id()) refuse_escaped_tensor();
  const TensorImpl& placeholder = graph.arguments[impl.stand_in->position].impl();
  return on_storage(tensor, placeholder.storage,
                    placeholder.offset - impl.stand_in->argument.impl().offset);
}

void Trace::depend_on(const Tensor& tensor) {
  if (!storage_of(tensor).is_symbolic() && !is_stand_in(tensor))
    watched.insert(tensor.impl().storage);
}

void Trace::note_host_memory(std::uintptr_t address, std::int64_t bytes) {
  const auto first = static_cast<std::int64_t>(address);
  host_shares_ |= adds_overlap({first, first + bytes}, host_ranges_, shared_ranges_);
  turn_eager_if_host_shares();
}

void Trace::turn_eager_if_host_shares() {
  if (host_shares_) turn_eager("uses both an array and a tensor that shares its memory");
}

void Trace::add(Step::Kind kind, const Call& call) {
  Call own = call;
  for (Tensor& input : own.inputs) input = in_graph(input);
  own.out = in_graph(call.out);
  steps.emplace_back(kind, own);
  if (kind != Step::Kind::opaque) turn_eager_if_host_shares();
}

void Trace::record_transfer(const Tensor& source, const Tensor& destination) {
  add(Step::Kind::transfer, copy_call("to", source, destination));
}

Tensor Trace::fresh_key(Device device) {
  Call call("seed");
  call.params = {0};
  call.epilogue = {{Op::param, int64}};
  call.out = allocate({}, int64, device);
  add(Step::Kind::draw, call);
  return call.out;
}

void Trace::record_kernel(const std::string& name, std::span<const Tensor> buffers,
                          std::span<const Tensor> outputs, MakeTask make_task) {
  Call call("kernel");
  call.inputs.append(buffers);
  for (const Tensor& output : outputs) {
    call.out = output;
    add(Step::Kind::opaque, call);
    steps.back().label = name;
    steps.back().make_task = std::exchange(make_task, nullptr);
  }
  turn_eager_if_host_shares();
}

std::string trace_key(const Invocation& invocation) {
  std::string key;
  key.reserve(96 * invocation.arguments.size() + 32 + invocation.settings.size());
  const auto add_device = [&](Device device) {
    append_bytes(key, device.index() << 8 | static_cast<int>(device.kind()));
  };
  add_device(default_device());
  append_bytes(key, scoped_precision());
  append_bytes(key, is_recording());
  append_bytes(key, invocation.arguments.size());
  for (const Tensor& argument : invocation.arguments) {
    const TensorImpl& impl = argument.impl();
    if (impl.storage->is_symbolic() || is_stand_in(argument)) refuse_escaped_tensor();
    add_device(argument.device());
    key += {static_cast<char>(impl.storage->is_read_only()),
            static_cast<char>(history_of(argument) != nullptr),
            static_cast<char>(misalignment(argument))};
    append_layout(key, argument);
  }
  return key += invocation.settings;
}

}  // namespace treadle::detail

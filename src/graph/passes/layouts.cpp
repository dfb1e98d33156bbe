// Passes that choose how temporaries lie in memory. A function is traced with the strides of an
// eager call, and only memory that its caller never sees is arranged otherwise.
#include "core/conv_phases.hpp"
#include "graph/graph.hpp"

namespace treadle::detail {
namespace {

/// A whole storage as a row-major (images, channels, pixels).
struct Planes {
  std::int64_t images = 1;
  std::int64_t channels = 1;
  std::int64_t pixels = 1;

  Shape shape() const { return {images, channels, pixels}; }
  Strides channels_first() const { return {channels * pixels, pixels, 1}; }
  Strides channels_last() const { return {channels * pixels, 1, channels}; }
};

/// Of the storage that a call's output has whole images of.
std::optional<Planes> planes_of(const Tensor& out) {
  if (out.ndim() < 3) return std::nullopt;
  const Planes planes{out.shape()[0], out.shape()[1], out.strides()[1]};
  const bool fills_storage =
      element_count(planes.shape()) * item_bytes(out.dtype()) == storage_of(out).symbolic_bytes();
  const bool is_planar =
      planes.channels > 1 && planes.pixels > 1 &&
      (planes.images == 1 || out.strides()[0] == planes.channels * planes.pixels);
  return fills_storage && is_planar ? std::optional(planes) : std::nullopt;
}

/// The same elements once the storage has its channels last.
std::optional<Tensor> moved(const Tensor& view, const Planes& planes) {
  return with_steps(view, planes.shape(), planes.channels_first(), planes.channels_last());
}

class ChannelMover {
 public:
  explicit ChannelMover(const Graph& graph) : old_steps_(graph.steps), uses_(graph) {}

  std::vector<Step> moved_steps() {
    steps_.reserve(old_steps_.size());
    for (std::size_t position = 0; position < old_steps_.size(); ++position) {
      Step step = old_steps_[position];
      const Storage& written = storage_of(step.call.out);
      for (Tensor& input : step.call.inputs) input = to_read(input, step.kind);
      if (position == *uses_.writers(written).begin()) choose_layout(step.call);
      if (const auto found = chosen_.find(&written); found != chosen_.end()) {
        step.call.out = moved(step.call.out, found->second).value_or(Tensor());
        planar_copies_.erase(&written);
      }
      steps_.push_back(std::move(step));
    }
    return std::move(steps_);
  }

 private:
  /// A convolution starts a chain, and elementwise work, pooling and resizing carry it on.
  void choose_layout(const Call& first_write) {
    const Storage& storage = storage_of(first_write.out);
    if (!uses_.is_private(storage)) return;
    std::optional<Planes> planes;
    if (carries_chain(first_write)) planes = planes_of(first_write.out);
    for (const std::size_t writer : uses_.writers(storage)) {
      const Call& call = old_steps_[writer].call;
      if (!planes && is_convolution(call)) planes = planes_of(call.out);
    }
    const auto can_move = [&](std::size_t writer) {
      const Step& step = old_steps_[writer];
      return planes && step.kind == Step::Kind::compute && moved(step.call.out, *planes);
    };
    if (planes && std::ranges::all_of(uses_.writers(storage), can_move))
      chosen_[&storage] = *planes;
  }

  bool carries_chain(const Call& call) const {
    const bool pools = call.is<Pool>() || call.is<Unpool>() || call.is<Resize>();
    if (!pools && !call.is<Map>() && !call.is<Normalize>()) return false;
    return std::ranges::any_of(call.inputs, [&](const Tensor& input) {
      return chosen_.contains(&storage_of(input)) && input.ndim() >= 3 && input.strides()[1] == 1 &&
             (pools || input.shape() == call.out.shape());
    });
  }

  Tensor to_read(const Tensor& view, Step::Kind reader) {
    const auto found = chosen_.find(&storage_of(view));
    if (found == chosen_.end()) return view;
    const Planes& planes = found->second;
    // Transfers and users' kernels take memory as it lies.
    if (const auto in_place = reader == Step::Kind::compute ? moved(view, planes) : std::nullopt) {
      return *in_place;
    }
    Tensor& copy = planar_copies_[found->first];
    if (!copy.defined()) {
      copy = allocate(planes.shape(), view.dtype(), view.device());
      const Tensor whole =
          view_of(view, planes.shape(), planes.channels_last(), -view.impl().offset);
      steps_.push_back({Step::Kind::compute, copy_call("reshape", whole, copy), "reshape"});
    }
    return on_storage(view, copy.impl().storage);
  }

  const std::vector<Step>& old_steps_;
  Uses uses_;
  std::vector<Step> steps_;
  std::unordered_map<const Storage*, Planes> chosen_;
  /// Channels first, and as of the storage's latest write.
  std::unordered_map<const Storage*, Tensor> planar_copies_;
};

bool only_copies(const Step& step) {
  const Call& call = step.call;
  if (!step.is_map() || call.epilogue.size() != 1 || call.epilogue[0].op != Op::input) return false;
  const Tensor& source = call.inputs[call.epilogue[0].args[0]];
  if (source.dtype() != call.out.dtype() || source.shape() != call.out.shape()) return false;
  return has_same_layout(
      on_storage(call.out, source.impl().storage, source.impl().offset - call.out.impl().offset),
      source);
}

}  // namespace

void put_channels_last(Graph& graph) {
  if (std::ranges::any_of(graph.steps,
                          [](const Step& step) { return is_convolution(step.call); })) {
    graph.steps = ChannelMover(graph).moved_steps();
  }
}

void stage_arguments(Graph& graph) {
  // The copy then takes about as long as a launch, and each break would cost two submissions.
  constexpr std::int64_t most_bytes = 1 << 20;
  constexpr std::size_t least_breaks = 4;
  if (graph.arguments.empty()) return;
  Uses uses(graph);
  std::vector<Step> copies;
  for (const Tensor& argument : graph.arguments) {
    const Storage& storage = storage_of(argument);
    const std::set<std::size_t>& readers = uses.readers(storage);
    const auto is_argument = [&](const Tensor& x) { return &storage_of(x) == &storage; };
    const auto breaks_run = [&](std::size_t reader) { return !readers.contains(reader + 1); };
    const auto can_take_copy = [&](std::size_t reader) {
      const Step& step = graph.steps[reader];
      return step.kind == Step::Kind::compute &&
             std::ranges::all_of(step.call.inputs, [&](const Tensor& x) {
               return !is_argument(x) || x.dtype() == argument.dtype();
             });
    };
    if (storage.device().is_cpu() || !uses.writers(storage).empty() ||
        argument.size() * item_bytes(argument.dtype()) > most_bytes ||
        !is_dense(argument.shape(), argument.strides()) ||
        std::cmp_less(std::ranges::count_if(readers, breaks_run), least_breaks) ||
        !std::ranges::all_of(readers, can_take_copy)) {
      continue;
    }
    const Tensor copy =
        allocate(argument.shape(), argument.strides(), argument.dtype(), argument.device());
    for (const std::size_t reader : readers) {
      for (Tensor& x : graph.steps[reader].call.inputs) {
        if (is_argument(x))
          x = on_storage(x, copy.impl().storage, copy.impl().offset - argument.impl().offset);
      }
    }
    copies.push_back({Step::Kind::compute, copy_call("copy", argument, copy), "staging"});
  }
  graph.steps.insert(graph.steps.begin(), copies.begin(), copies.end());
}

void remove_copies(Graph& graph) {
  if (std::ranges::none_of(graph.steps, only_copies)) return;
  Uses uses(graph);
  // By the copy's storage: the view that it was made from.
  std::unordered_map<std::shared_ptr<Storage>, Tensor> sources;
  const auto computes = [&](std::size_t reader) {
    return graph.steps[reader].kind == Step::Kind::compute;
  };
  for (std::size_t position = 0; position < graph.steps.size(); ++position) {
    Step& step = graph.steps[position];
    for (Tensor& input : step.call.inputs) {
      const auto found = sources.find(input.impl().storage);
      if (found == sources.end()) continue;
      input = on_storage(input, found->second.impl().storage, found->second.impl().offset);
    }
    if (!only_copies(step) || !uses.is_plain_value(step.call.out)) continue;
    const Tensor& source = step.call.inputs[step.call.epilogue[0].args[0]];
    if (uses.is_private(storage_of(source)) &&
        !uses.is_written_between(storage_of(source), position, graph.steps.size()) &&
        std::ranges::all_of(uses.readers(storage_of(step.call.out)), computes)) {
      sources[step.call.out.impl().storage] = source;
      step.kind = Step::Kind::removed;
    }
  }
  graph.sweep();
}

}  // namespace treadle::detail

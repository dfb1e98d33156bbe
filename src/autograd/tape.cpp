#include "autograd/tape.hpp"

#include <atomic>

#include "ops/common.hpp"
#include "treadle/training.hpp"

namespace treadle::detail {
namespace {

std::atomic<std::uint64_t> versions_made = 0;

/// False if two elements might share memory, and so could not have a gradient each.
bool has_distinct_elements(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (tensor.size() == 0 || is_row_major(shape, tensor.strides())) return true;
  FixedVector<std::pair<std::int64_t, std::int64_t>, max_rank> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(tensor.strides()[axis]), shape[axis]);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t reach = 0;
  for (const auto& [step, size] : axes) {
    if (step <= reach) return false;
    reach += step * (size - 1);
  }
  return true;
}

/// The version that `call` is about to make. Its rule has yet to see the output.
std::shared_ptr<Version> version_after(const Call& call) {
  const Tensor& base = call.out.impl().base;
  const Tensor& root = base.defined() ? base : call.out;
  const std::shared_ptr<Version> before = version_of(root);
  if (before && before->leaf_id() != 0) {
    fail<ArgumentError>("{}: a leaf that needs gradients can be written only under no_grad",
                        call.name);
  }
  prepare_new_history(root);
  auto version = std::make_shared<Version>(call.name, root);
  Slots wanted;
  std::vector<std::shared_ptr<Version>> sources;
  sources.reserve(call.inputs.size() + 1);
  for (const Tensor& input : call.inputs) {
    wanted[sources.size()] = history_of(input) != nullptr;
    sources.push_back(version_of(input));
  }
  // An empty tensor may be written in several parts, each of which is all of it.
  const bool is_whole = call.out.size() == root.size() && root.size() > 0;
  sources.push_back(is_whole ? nullptr : before);
  version->origin = std::make_unique<Origin>(
      Origin{Rule(call, wanted, is_whole), Layout(call.out), std::move(sources)});
  return version;
}

}  // namespace

std::uint64_t current_trace() {
  const Tracer* tracer = active_tracer();
  return tracer != nullptr ? tracer->id() : 0;
}

void prepare_new_history(const Tensor& tensor) {
  Tracer* tracer = active_tracer();
  if (tracer != nullptr && !tracer->has_made(tensor)) {
    tracer->turn_eager("changes which gradients an argument or a captured tensor needs");
  }
}

void set_version(const Tensor& tensor, std::shared_ptr<Version> version) {
  TensorImpl& root = root_of(tensor);
  if ((root.history == nullptr || version == nullptr) && active_tracer() == nullptr) {
    root.storage->count_gradient_switch();
  }
  root.history = std::move(version);
}

Version::Version(std::string_view op, const Tensor& root)
    : layout(root),
      dtype(root.dtype()),
      device(root.device()),
      number(++versions_made),
      trace(current_trace()) {
  if (!has_distinct_elements(root)) {
    fail<ShapeError>(
        "{}: a tensor whose elements share memory cannot have a gradient, got shape {} with "
        "strides {}; use a copy",
        op, root.shape(), root.strides());
  }
}

Version::~Version() {
  // Left to the shared pointers, a long chain would be freed by recursion.
  if (!origin) return;
  std::vector<std::shared_ptr<Version>> released = std::move(origin->sources);
  while (!released.empty()) {
    const std::shared_ptr<Version> next = std::move(released.back());
    released.pop_back();
    if (next.use_count() != 1 || !next->origin) continue;
    try {
      for (auto& source : next->origin->sources) {
        if (source) released.push_back(std::move(source));
      }
    } catch (const std::bad_alloc&) {  // the rest go by recursion after all
    }
    next->origin.reset();
  }
}

void Version::run(Call& call) const {
  const no_grad unrecorded;
  std::shared_ptr<Version> version = version_after(call);
  dispatch(call);
  version->origin->rule.note_output(call.out);
  set_version(call.out, std::move(version));
}

void Version::record(const Call& call) const {
  const no_grad unrecorded;
  set_version(call.out, version_after(call));
}

}  // namespace treadle::detail

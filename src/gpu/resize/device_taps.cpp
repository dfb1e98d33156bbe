#include "gpu/resize/device_taps.hpp"

#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

/// It reads no tensor, so a compiled function runs it only once.
class UploadTaps final : public Task {
 public:
  UploadTaps(Driver& driver, const Tensor& target, std::string bytes)
      : driver_(driver), bytes_(std::move(bytes)) {
    kernel = "upload taps";
    writes = {target};
  }

  int run(Queue& queue) override {
    const Storage& storage = storage_of(writes[0]);
    driver_.upload(queue, storage.memory(), storage.shift(), bytes_.data(), std::ssize(bytes_));
    return 0;
  }

  std::string recipe() const override { return bytes_; }

 private:
  Driver& driver_;
  std::string bytes_;
};

/// `value` as a `Wide` or else a `Narrow`.
template <class Narrow, class Wide>
void append_number(std::string& bytes, Wide value, bool is_wide) {
  is_wide ? append_bytes(bytes, value) : append_bytes(bytes, static_cast<Narrow>(value));
}

Tensor typed_range(const Tensor& memory, DType dtype, std::int64_t first, std::int64_t end) {
  const std::int64_t item = item_bytes(dtype);
  return Tensor(std::make_shared<TensorImpl>(memory.impl().storage, dtype, (end - first) / item, 1,
                                             first / item));
}

}  // namespace

void DeviceTaps::bind(KernelBuilder& kernel, bool has_depth) const {
  kernel.buffer("runs", runs, Parameter::Kind::input);
  kernel.buffer("weights", weights, Parameter::Kind::input);
  for (int axis = has_depth ? 0 : 1; axis < 3; ++axis) {
    kernel.index({"runs_at", axis}, runs_at[axis]);
    kernel.index({"weights_at", axis}, weights_at[axis]);
    kernel.index({"taps", axis}, widths[axis]);
  }
}

std::optional<DeviceTaps> RecentTaps::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const DeviceTaps* known = recent_.find(key);
  return known != nullptr ? std::optional(*known) : std::nullopt;
}

void RecentTaps::add(const Key& key, const DeviceTaps& taps) {
  const std::scoped_lock lock(mutex_);
  recent_.add(key, taps);
}

void RecentTaps::clear() {
  const std::scoped_lock lock(mutex_);
  recent_ = {};
}

DeviceTaps upload_taps(Launcher& launcher, const Call& call, const ResizeTaps& taps,
                       std::int64_t least_width, bool is_wide) {
  const DType type = compute_type(call.inputs[0].dtype());
  const Device device = call.out.device();
  const RecentTaps::Key key{ResizeKey(call), type, least_width, is_wide};
  const bool is_kept = launcher.prepared == nullptr && is_worth_keeping(taps);
  if (const auto known = is_kept ? launcher.recent_taps.find(key) : std::nullopt) {
    prepare_read(storage_of(known->runs));
    return *known;
  }

  DeviceTaps uploaded;
  std::string runs;
  std::string weights;
  const DType index_type = is_wide ? int64 : int32;
  for (std::size_t axis = 0; axis < taps.size(); ++axis) {
    const AxisTaps& along = taps[axis];
    uploaded.runs_at[axis] = std::ssize(runs) / item_bytes(index_type) / 2;
    uploaded.weights_at[axis] = std::ssize(weights) / item_bytes(type);
    uploaded.widths[axis] = std::max(along.width, least_width);
    for (std::int64_t output = 0; output < along.outputs(); ++output) {
      append_number<std::int32_t>(runs, along.runs[output].first, is_wide);
      append_number<std::int32_t>(runs, along.runs[output].count, is_wide);
      for (std::int64_t tap = 0; tap < uploaded.widths[axis]; ++tap) {
        const double weight = tap < along.width ? along.weights[output * along.width + tap] : 0;
        append_number<float>(weights, weight, type == float64);
      }
    }
  }
  const std::int64_t border = std::ssize(runs);
  const Tensor memory = allocate_scratch(border + std::ssize(weights), uint8, device);
  uploaded.runs = typed_range(memory, index_type, 0, border);
  uploaded.weights = typed_range(memory, type, border, memory.size());
  auto task = std::make_unique<UploadTaps>(launcher.driver, memory, runs + weights);
  if (launcher.prepared != nullptr) {
    launcher.prepared->push_back(std::move(task));
  } else {
    task->run(launcher.queue);
  }
  if (is_kept) launcher.recent_taps.add(key, uploaded);
  return uploaded;
}

}  // namespace treadle::detail::gpu

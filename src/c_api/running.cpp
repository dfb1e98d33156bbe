// Devices, streams, events, scopes and compiled functions.
#include "treadle/running.hpp"

#include <array>
#include <memory>

#include "c_api/boundary.hpp"
#include "treadle/compile.hpp"
#include "treadle/interop.hpp"
#include "treadle/precision.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

// NOLINTBEGIN(readability-identifier-naming): the C header's names
struct treadle_event {
  Event value;
};

struct treadle_compiled {
  treadle_function function;
  void* context;
  std::int32_t argument_count;
  std::int32_t result_count;
  detail::Traces traces{};
};
// NOLINTEND(readability-identifier-naming)

namespace {

const Stream& stream_of(const treadle_stream* stream) { return required(stream, "stream").value; }
const Event& event_of(const treadle_event* event) { return required(event, "event").value; }

template <std::size_t count>
std::int64_t pick(std::int32_t which, const std::array<std::int64_t, count>& values) {
  return values[checked("which", which, count - 1)];
}

std::int64_t property_of(Device device, std::int32_t which) {
  const DeviceLimits& limits = device.limits();
  return pick<8>(which, {static_cast<int>(device.kind()), device.index(),
                         device.is_software() ? 1 : 0, device.memory(), limits.max_allocation_bytes,
                         limits.max_group_size, limits.shared_bytes, limits.subgroup_size});
}

std::int64_t stat_of(const Stats& all, std::int32_t which) {
  return pick<10>(which, {all.launches, all.compiles, all.implicit_transfers, all.bytes_in_use,
                          all.bytes_cached, all.peak_bytes, all.active_buffers, all.pooled_buffers,
                          all.traces, all.eager_calls});
}

/// Handles that are released when it goes.
struct Handles {
  explicit Handles(std::size_t count) : all(count) {}
  ~Handles() {
    for (treadle_tensor* each : all) delete each;
  }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  std::vector<treadle_tensor*> all;
};

detail::Returned trace(const treadle_compiled& compiled, const std::vector<Tensor>& traced) {
  Handles arguments(traced.size());
  Handles results(compiled.result_count);
  hand_out(traced, arguments.all.data());
  const treadle_status status =
      compiled.function(compiled.context, arguments.all.data(), results.all.data());
  // A function that returns an argument, or one result twice, must not have it released twice.
  const std::vector<treadle_tensor*> given = results.all;
  for (auto each = results.all.begin(); each != results.all.end(); ++each) {
    if (std::count(arguments.all.begin(), arguments.all.end(), *each) > 0 ||
        std::count(results.all.begin(), each, *each) > 0) {
      *each = nullptr;
    }
  }
  if (status != TREADLE_OK) pass_on(status);
  return {tensors_of(given.data(), compiled.result_count)};
}

}  // namespace

treadle_status treadle_device_find(const char* text, treadle_device** device) {
  return give(__func__, device,
              [&] { return handle_of(treadle::device(&required(text, "text"))); });
}

treadle_status treadle_device_count(int64_t* count) {
  return give(__func__, count, [&] { return std::ssize(devices()); });
}

treadle_status treadle_device_at(int64_t position, treadle_device** device) {
  return give(__func__, device, [&] {
    const std::vector<Device> all = devices();
    return handle_of(all[checked("position", position, std::ssize(all) - 1)]);
  });
}

treadle_status treadle_opencl_device(void* queue, treadle_device** device) {
  return give(__func__, device, [&] { return handle_of(opencl_device(queue)); });
}

treadle_status treadle_default_device(treadle_device** device) {
  return give(__func__, device, [&] { return handle_of(default_device()); });
}

treadle_status treadle_set_default_device(treadle_device* device) {
  return guard(__func__, [&] { set_default_device(device_of(device)); });
}

treadle_status treadle_device_name(treadle_device* device, const char** name) {
  return give(__func__, name, [&] { return device_of(device).name().c_str(); });
}

treadle_status treadle_device_property(treadle_device* device, int32_t which, int64_t* value) {
  return give(__func__, value, [&] { return property_of(device_of(device), which); });
}

treadle_status treadle_device_supports(treadle_device* device, treadle_dtype dtype, int* answer) {
  return give(__func__, answer, [&] { return device_of(device).supports(dtype_of(dtype)); });
}

treadle_status treadle_synchronize(treadle_device* device) {
  return guard(__func__, [&] { synchronize(device_of(device)); });
}

treadle_status treadle_stat(treadle_device* device, int32_t which, int64_t* value) {
  return give(__func__, value, [&] { return stat_of(stats(device_of(device)), which); });
}

treadle_status treadle_trim(treadle_device* device) {
  return guard(__func__, [&] { trim(device_of(device)); });
}

treadle_status treadle_set_memory_limit(treadle_device* device, int64_t bytes) {
  return guard(__func__, [&] { set_memory_limit(device_of(device), bytes); });
}

treadle_status treadle_set_num_threads(int32_t count) {
  return guard(__func__, [&] { set_num_threads(count); });
}

treadle_status treadle_stream_create(treadle_device* device, treadle_stream** result) {
  return make(__func__, result, [&] { return Stream(device_of(device)); });
}

treadle_status treadle_stream_wrap(treadle_device* device, void* native, treadle_stream** result) {
  return make(__func__, result, [&] { return Stream::wrap(device_of(device), native); });
}

treadle_status treadle_current_stream(treadle_device* device, treadle_stream** result) {
  return make(__func__, result, [&] { return current_stream(device_of(device)); });
}

treadle_status treadle_stream_native(const treadle_stream* stream, void** native) {
  return give(__func__, native, [&] { return stream_of(stream).native(); });
}

treadle_status treadle_stream_synchronize(const treadle_stream* stream) {
  return guard(__func__, [&] { stream_of(stream).synchronize(); });
}

treadle_status treadle_stream_wait(const treadle_stream* stream, const treadle_event* event) {
  return guard(__func__, [&] { stream_of(stream).wait(event_of(event)); });
}

treadle_status treadle_stream_prepare_read(const treadle_stream* stream, const treadle_tensor* x) {
  return guard(__func__, [&] { stream_of(stream).prepare_read(tensor_of(x)); });
}

treadle_status treadle_stream_prepare_write(const treadle_stream* stream, treadle_tensor* x) {
  return guard(__func__, [&] { stream_of(stream).prepare_write(tensor_of(x)); });
}

void treadle_stream_release(treadle_stream* stream) { delete stream; }

treadle_status treadle_event_create(const treadle_stream* stream, treadle_event** result) {
  return make(__func__, result, [&] { return Event(stream_of(stream)); });
}

treadle_status treadle_event_is_done(const treadle_event* event, int* answer) {
  return give(__func__, answer, [&] { return event_of(event).is_done(); });
}

treadle_status treadle_event_synchronize(const treadle_event* event) {
  return guard(__func__, [&] { event_of(event).synchronize(); });
}

treadle_status treadle_event_seconds_since(const treadle_event* event, const treadle_event* earlier,
                                           double* seconds) {
  return give(__func__, seconds, [&] { return event_of(event).seconds_since(event_of(earlier)); });
}

void treadle_event_release(treadle_event* event) { delete event; }

treadle_status treadle_stream_scope(const treadle_stream* stream, treadle_scope** result) {
  return make(__func__, result, [&] { return std::make_shared<StreamScope>(stream_of(stream)); });
}

treadle_status treadle_precision_scope(int32_t precision, treadle_scope** result) {
  return make(__func__, result, [&] {
    return std::make_shared<PrecisionScope>(
        static_cast<Precision>(checked("precision", precision, TREADLE_PRECISION_TF32)));
  });
}

void treadle_scope_release(treadle_scope* scope) { delete scope; }

treadle_status treadle_compile(treadle_function function, void* context, int32_t argument_count,
                               int32_t result_count, treadle_compiled** result) {
  return give(__func__, result, [&] {
    if (function == nullptr) refuse_null("function");
    checked("argument_count", argument_count, INT32_MAX);
    checked("result_count", result_count, INT32_MAX);
    return new treadle_compiled{function, context, argument_count, result_count};
  });
}

treadle_status treadle_compiled_call(const treadle_compiled* compiled,
                                     treadle_tensor* const* arguments, treadle_tensor** results) {
  return guard(__func__, [&] {
    const treadle_compiled& self = required(compiled, "compiled");
    if (self.result_count > 0) required(results, "results");
    const auto function = [&](const std::vector<Tensor>& traced) { return trace(self, traced); };
    const std::vector<Tensor> given = tensors_of(arguments, self.argument_count);
    const std::optional<detail::Returned> returned = self.traces.call({given, {}, function});
    hand_out(returned ? returned->tensors : function(given).tensors, results);
  });
}

void treadle_compiled_release(treadle_compiled* compiled) { delete compiled; }

// Users' own kernels.
#include "c_api/boundary.hpp"
#include "treadle/kernel.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

// NOLINTNEXTLINE(readability-identifier-naming): the C header's name
struct treadle_kernel {
  Kernel value;
};

namespace {

void call(const treadle_kernel* kernel, treadle_operand* const* arguments, std::int64_t count,
          const LaunchOptions& options) {
  std::vector<Operand> values(checked("count", count, INT32_MAX));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = required((&required(arguments, "arguments"))[i], "an argument").value;
  }
  required(kernel, "kernel").value(values, options);
}

}  // namespace

treadle_status treadle_kernel_create(const char* name, const char* params, const char* body,
                                     const char* shared, const char* helpers,
                                     treadle_kernel** result) {
  return make(__func__, result, [&] {
    return Kernel(&required(name, "name"), &required(params, "params"), &required(body, "body"),
                  {text_or(shared, ""), text_or(helpers, "")});
  });
}

treadle_status treadle_kernel_create_native(const char* name, const char* params, int32_t kind,
                                            const char* source, treadle_kernel** result) {
  return make(__func__, result, [&] {
    KernelOptions options;
    options.native[static_cast<DeviceKind>(checked("kind", kind, TREADLE_METAL))] =
        &required(source, "source");
    return Kernel(&required(name, "name"), &required(params, "params"), "", options);
  });
}

treadle_status treadle_kernel_set_argument(treadle_kernel* kernel, int64_t index,
                                           const treadle_operand* value) {
  return guard(__func__,
               [&] { required(kernel, "kernel").value.set_argument(index, operand_of(value)); });
}

treadle_status treadle_kernel_run(const treadle_kernel* kernel, treadle_operand* const* arguments,
                                  int64_t count, const int64_t* size, int32_t ndim) {
  return guard(__func__, [&] { call(kernel, arguments, count, {dims_of(size, ndim)}); });
}

treadle_status treadle_kernel_launch(const treadle_kernel* kernel,
                                     treadle_operand* const* arguments, int64_t count,
                                     const int64_t* grid, const int64_t* block,
                                     int64_t shared_bytes, const treadle_stream* stream) {
  return guard(__func__, [&] {
    Launch launch{dims_of(grid, 3), dims_of(block, 3), shared_bytes};
    if (stream != nullptr) launch.stream = stream->value;
    call(kernel, arguments, count, {.launch = launch});
  });
}

void treadle_kernel_release(treadle_kernel* kernel) { delete kernel; }

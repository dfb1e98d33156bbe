// Conv through cuDNN 9's graph API, declared here so that building needs no toolkit.
#include <forward_list>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "drivers/cuda/context.hpp"
#include "drivers/cuda/libraries/libraries.hpp"
#include "drivers/cuda/queue.hpp"

namespace treadle::detail::cuda {
namespace {

// The numbers of cudnn_graph.h.
enum class DnnKind : int {
  convolution = 1,
  engine = 2,
  configuration = 3,
  heuristic = 4,
  plan = 5,
  forward = 10,
  graph = 15,
  arguments = 16,
  tensor = 17,
};

enum class DnnValue : int {
  handle = 0,
  data_type = 1,
  int64 = 3,
  float32 = 4,
  float64 = 5,
  pointer = 6,
  convolution_mode = 7,
  heuristic_mode = 8,
  numerical_note = 11,
  descriptor = 15,
};

enum class DnnField : int {
  compute_type = 100,
  convolution_mode,
  dilations,
  filter_strides,
  far_padding,
  near_padding,
  spatial_axes,
  heuristic_mode = 200,
  heuristic_graph,
  heuristic_results,
  configuration_engine = 300,
  plan_handle = 400,
  plan_configuration,
  plan_workspace,
  alpha = 700,
  beta,
  convolution,
  weight,
  image,
  result,
  graph_handle = 800,
  graph_operations,
  alignment = 900,
  data_type,
  sizes,
  strides,
  tensor_id = 906,
  argument_ids = 1000,
  argument_pointers,
  argument_workspace = 1003,
  numerical_notes = 1303,
};

enum class DnnNote : int { matrix_cores, narrows_inputs, strict_nan = 9 };
constexpr int cross_correlation = 1;
constexpr int quick_heuristic = 3;
constexpr std::array<std::int64_t, 3> tensor_ids{1, 2, 3};

/// cudnnDataType_t
int dnn_type(DType dtype) {
  switch (dtype) {
    case float32: return 0;
    case float64: return 1;
    case float16: return 2;
    case bfloat16: return 9;
    case int8:
    case int16:
    case int32:
    case int64:
    case uint8:
    case uint16:
    case uint32:
    case uint64:
    case bool_: break;  // only floats go to a library
  }
  unhandled();
}

void check_dnn(Status status) {
  if (status != 0) fail<DeviceError>("cuDNN failed with status {}", status);
}

struct DnnApi {
  explicit DnnApi(const SharedLibrary& file) {
    file.bind(create_handle, "cudnnCreate");
    file.bind(set_stream, "cudnnSetStream");
    file.bind(create, "cudnnBackendCreateDescriptor");
    file.bind(destroy, "cudnnBackendDestroyDescriptor");
    file.bind(set, "cudnnBackendSetAttribute");
    file.bind(get, "cudnnBackendGetAttribute");
    file.bind(finalize, "cudnnBackendFinalize");
    file.bind(execute, "cudnnBackendExecute");
  }

  Status (*create_handle)(Handle*) = nullptr;
  Status (*set_stream)(Handle, Handle) = nullptr;
  Status (*create)(DnnKind, Handle*) = nullptr;
  Status (*destroy)(Handle) = nullptr;
  Status (*set)(Handle, DnnField, DnnValue, std::int64_t, const void*) = nullptr;
  Status (*get)(Handle, DnnField, DnnValue, std::int64_t, std::int64_t*, void*) = nullptr;
  Status (*finalize)(Handle) = nullptr;
  Status (*execute)(Handle, Handle, Handle) = nullptr;
};

class Descriptor {
 public:
  Descriptor(const DnnApi& api, DnnKind kind) : api_(api), owned_(nullptr, api.destroy) {
    Handle created = nullptr;
    check_dnn(api.create(kind, &created));
    owned_.reset(created);
  }

  Handle handle() const { return owned_.get(); }
  template <class Value>
  Descriptor& set(DnnField field, DnnValue kind, const Value& value, std::int64_t count = 1) {
    check_dnn(api_.set(handle(), field, kind, count, &value));
    return *this;
  }
  Descriptor& set(DnnField field, const Dims& numbers) {
    return set(field, DnnValue::int64, numbers[0], std::ssize(numbers));
  }
  Descriptor& set(DnnField field, const Descriptor& other) {
    return set(field, DnnValue::descriptor, other.handle());
  }
  Descriptor& finalize() {
    check_dnn(api_.finalize(handle()));
    return *this;
  }
  /// Gives how many of `values` it filled.
  template <class Value>
  std::size_t get(DnnField field, DnnValue kind, Value* values, std::size_t most = 1) const {
    std::int64_t count = 0;
    check_dnn(api_.get(handle(), field, kind, static_cast<std::int64_t>(most), &count, values));
    return std::min(static_cast<std::size_t>(count), most);
  }

 private:
  const DnnApi& api_;
  Owned owned_;
};

SharedLibrary open_cudnn_file() {
  // On Windows it loads its other parts by name alone, so its folder must be one that is searched.
  return on_windows ? SharedLibrary({"cudnn64_9.dll"})
                    : SharedLibrary(toolkit_paths({"libcudnn.so.9"}));
}

class Dnn final : public VendorLibrary {
 public:
  explicit Dnn(Handle context) : api(open_cudnn_file()), context(context) {
    check_dnn(api.create_handle(&handle));
  }
  std::unique_ptr<gpu::LibraryRoutine> find_routine(const Call& call) override;

  const DnnApi api;
  Handle context;
  Handle handle = nullptr;
  /// The handle serves one thread at a time.
  std::mutex mutex;
};

class DnnRoutine final : public gpu::LibraryRoutine {
 public:
  DnnRoutine(Dnn& dnn, const Call& call) : dnn_(dnn) {
    library = "cuDNN";
    Descriptor& heuristic = add(DnnKind::heuristic);
    heuristic.set(DnnField::heuristic_graph, describe_graph(call))
        .set(DnnField::heuristic_mode, DnnValue::heuristic_mode, quick_heuristic)
        .finalize();
    std::array<Handle, 16> ranked{};
    for (Handle& configuration : ranked) configuration = add(DnnKind::configuration).handle();
    const std::size_t count = heuristic.get(DnnField::heuristic_results, DnnValue::descriptor,
                                            ranked.data(), ranked.size());
    const bool may_narrow =
        call.out.dtype() == float32 && gpu::precision_of(call) == Precision::tf32;
    for (Handle configuration : std::span(ranked).first(count)) {
      if (is_sound(configuration, call.out.dtype(), may_narrow) && adopt(configuration)) return;
    }
    throw DeviceError("cuDNN has no sound engine for it");
  }

  void run(Queue& queue, const std::array<std::uintptr_t, 4>& addresses) override {
    Descriptor arguments(dnn_.api, DnnKind::arguments);
    arguments.set(DnnField::argument_ids, DnnValue::int64, tensor_ids[0], 3)
        .set(DnnField::argument_pointers, DnnValue::pointer, addresses[0], 3)
        .set(DnnField::argument_workspace, DnnValue::pointer, addresses[3])
        .finalize();
    const std::scoped_lock lock(dnn_.mutex);
    const ContextScope scope(dnn_.context);
    check_dnn(dnn_.api.set_stream(dnn_.handle, CudaQueue::stream_of(queue)));
    check_dnn(dnn_.api.execute(dnn_.handle, plan_, arguments.handle()));
  }

 private:
  Descriptor& add(DnnKind kind) { return descriptors_.emplace_front(dnn_.api, kind); }

  Descriptor& describe_tensor(const Call& call, std::size_t slot) {
    const Tensor& tensor = call.operand(slot);
    if (*std::min_element(tensor.strides().begin(), tensor.strides().end()) < 1)
      throw DeviceError("cuDNN has no such layout");
    return add(DnnKind::tensor)
        .set(DnnField::data_type, DnnValue::data_type, dnn_type(tensor.dtype()))
        .set(DnnField::sizes, tensor.shape())
        .set(DnnField::strides, tensor.strides())
        .set(DnnField::tensor_id, tensor_ids[slot])
        .set(DnnField::alignment, 16)
        .finalize();
  }

  Descriptor& describe_graph(const Call& call) {
    const Window& window = std::get<Conv>(call.primitive).window;
    const Descriptor& convolution =
        add(DnnKind::convolution)
            .set(DnnField::compute_type, DnnValue::data_type,
                 dnn_type(compute_type(call.out.dtype())))
            .set(DnnField::convolution_mode, DnnValue::convolution_mode, cross_correlation)
            .set(DnnField::spatial_axes, std::ssize(window.stride))
            .set(DnnField::near_padding, window.padding)
            .set(DnnField::far_padding, window.padding)
            .set(DnnField::dilations, window.dilation)
            .set(DnnField::filter_strides, window.stride)
            .finalize();
    Descriptor& forward = add(DnnKind::forward)
                              .set(DnnField::image, describe_tensor(call, 0))
                              .set(DnnField::weight, describe_tensor(call, 1))
                              .set(DnnField::result, describe_tensor(call, 2))
                              .set(DnnField::convolution, convolution);
    if (call.out.dtype() == float64) {
      forward.set(DnnField::alpha, DnnValue::float64, 1.0)
          .set(DnnField::beta, DnnValue::float64, 0.0);
    } else {
      forward.set(DnnField::alpha, DnnValue::float32, 1.0F)
          .set(DnnField::beta, DnnValue::float32, 0.0F);
    }
    return add(DnnKind::graph)
        .set(DnnField::graph_operations, forward.finalize())
        .set(DnnField::graph_handle, DnnValue::handle, dnn_.handle)
        .finalize();
  }

  /// Any other note means narrow sums, changing results, or a transform that spreads NaN.
  bool is_sound(Handle configuration, DType dtype, bool may_narrow) {
    const Descriptor& engine = add(DnnKind::engine);
    Handle filled = engine.handle();
    std::int64_t count = 0;
    check_dnn(dnn_.api.get(configuration, DnnField::configuration_engine, DnnValue::descriptor, 1,
                           &count, &filled));
    std::array<DnnNote, 10> notes{};
    const std::size_t noted =
        engine.get(DnnField::numerical_notes, DnnValue::numerical_note, notes.data(), notes.size());
    return std::all_of(notes.begin(), notes.begin() + noted, [&](DnnNote note) {
      if (note == DnnNote::matrix_cores) return dtype != float32 || may_narrow;
      return note == DnnNote::strict_nan || (note == DnnNote::narrows_inputs && may_narrow);
    });
  }

  bool adopt(Handle configuration) {
    Descriptor& plan = add(DnnKind::plan)
                           .set(DnnField::plan_handle, DnnValue::handle, dnn_.handle)
                           .set(DnnField::plan_configuration, DnnValue::descriptor, configuration);
    if (dnn_.api.finalize(plan.handle()) != 0) return false;
    plan.get(DnnField::plan_workspace, DnnValue::int64, &workspace_bytes);
    plan_ = plan.handle();
    return workspace_bytes <= std::int64_t{1} << 30;
  }

  Dnn& dnn_;
  std::forward_list<Descriptor> descriptors_;
  Handle plan_ = nullptr;
};

std::unique_ptr<gpu::LibraryRoutine> Dnn::find_routine(const Call& call) {
  const std::scoped_lock lock(mutex);
  return std::make_unique<DnnRoutine>(*this, call);
}

}  // namespace

std::unique_ptr<VendorLibrary> open_cudnn(Handle context) { return std::make_unique<Dnn>(context); }

}  // namespace treadle::detail::cuda

// Sharing memory with other libraries. nanobind's own exchange would lose the read-only flag and
// the producer's error, so only its plain structs are used.
#include "data/dlpack.hpp"

#include <nanobind/stl/pair.h>

#include <memory>

#include "arguments.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/detail/ordinals.hpp"

namespace treadle::python {
namespace {

using nb::dlpack::dltensor;
using IntPair = std::pair<int, int>;

constexpr int cpu_type = nb::device::cpu::value;
constexpr int cuda_type = nb::device::cuda::value;
constexpr int pinned_host_type = nb::device::cuda_host::value;
constexpr int cuda_managed_type = nb::device::cuda_managed::value;
constexpr std::int64_t cuda_default_stream = 1;
constexpr std::int64_t no_synchronization = -1;
constexpr std::uint64_t read_only_flag = 1;
constexpr std::uint64_t copied_flag = 2;

/// DLManagedTensor
struct Legacy {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";
  dltensor view;
  void* context = nullptr;
  void (*deleter)(Legacy*) = nullptr;
};

/// DLManagedTensorVersioned
struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  std::uint32_t major_version = 1;
  std::uint32_t minor_version = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  dltensor view;
};

/// Null unless it is such a capsule, and unused.
template <class Managed>
Managed* contents(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name));
}

IntPair dlpack_device(const Tensor& x) {
  const Device device = x.device();
  switch (device.kind()) {
    case DeviceKind::cpu: return {cpu_type, 0};
    case DeviceKind::cuda: return {cuda_type, detail::cuda_ordinal(device)};
    case DeviceKind::opencl: return {nb::device::opencl::value, device.index()};
    case DeviceKind::vulkan: return {nb::device::vulkan::value, device.index()};
    case DeviceKind::metal: break;
  }
  return {nb::device::metal::value, device.index()};
}

/// Memory that another library has for as long as this lives.
class Loan {
 public:
  explicit Loan(Tensor lent) : tensor(std::move(lent)) { detail::begin_loan(tensor); }
  ~Loan() { detail::end_loan(tensor); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  const Tensor tensor;
};

/// Its deleter touches nothing of Python's, so any thread may call it at any time.
template <class Managed>
nb::object make_capsule(std::unique_ptr<Loan> loan, Managed managed) {
  struct Export {
    Managed managed;
    std::unique_ptr<Loan> loan;
    Shape shape;
    Strides strides;
  };
  const Tensor x = loan->tensor;
  auto owner = std::make_unique<Export>(Export{managed, std::move(loan), x.shape(), x.strides()});
  const auto [device_type, device_index] = dlpack_device(x);
  owner->managed.view = {.data = x.size() == 0 ? nullptr : detail::address_of(x),
                         .device = {device_type, device_index},
                         .ndim = x.ndim(),
                         .dtype = dlpack_type(x.dtype()),
                         .shape = owner->shape.data(),
                         .strides = owner->strides.data()};
  owner->managed.context = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  PyObject* capsule = PyCapsule_New(&owner->managed, Managed::name, [](PyObject* self) {
    if (auto* unused = contents<Managed>(self)) unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  [[maybe_unused]] const Export* now_the_capsules = owner.release();
  return nb::steal(capsule);
}

AnyObject to_dlpack(const Tensor& self, std::optional<std::int64_t> stream,
                    std::optional<IntPair> max_version, std::optional<IntPair> dl_device,
                    std::optional<bool> copy) {
  const bool moves = dl_device && *dl_device != dlpack_device(self);
  if (moves && (dl_device->first != cpu_type || copy == false)) {
    throw nb::buffer_error("__dlpack__: a tensor can leave its device only as a copy on the CPU");
  }
  const Device device = moves ? Device("cpu") : self.device();
  if (device.kind() != DeviceKind::cpu && device.kind() != DeviceKind::cuda) {
    throw nb::buffer_error(
        ("__dlpack__: only CPU and CUDA memory can be shared, got " + to_string(device)).c_str());
  }
  if (stream && *stream < no_synchronization) {
    throw ArgumentError("__dlpack__: stream must be a handle or -1, got " +
                        std::to_string(*stream));
  }
  const bool copies = moves || copy == true;
  std::unique_ptr<Loan> loan = unlocked([&] {
    auto begun = std::make_unique<Loan>(copies ? tensor(self, {.device = device}) : self);
    if (device.kind() == DeviceKind::cuda && stream != no_synchronization) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack's numbers are CUDA's own handles
      void* handle = reinterpret_cast<void*>(stream.value_or(cuda_default_stream));
      detail::order_loan(begun->tensor, Stream::wrap(device, handle));
    }
    return begun;
  });
  const Tensor x = loan->tensor;
  if (max_version && max_version->first >= 1) {
    Versioned managed;
    managed.flags = (x.is_read_only() ? read_only_flag : 0) | (copies ? copied_flag : 0);
    return make_capsule(std::move(loan), managed);
  }
  if (x.is_read_only()) {
    throw nb::buffer_error("__dlpack__: a read-only tensor needs max_version=(1, 0) or later");
  }
  return make_capsule(std::move(loan), Legacy());
}

DType dtype_from(nb::dlpack::dtype type) {
  for (const DType dtype : detail::all_dtypes) {
    if (dlpack_type(dtype) == type) return dtype;
  }
  static constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  throw DTypeError(
      "from_dlpack: there is no tensor type for " +
      (type.code < kinds.size() ? kinds.at(type.code) : std::string("a narrow float")) +
      std::to_string(type.bits) + (type.lanes == 1 ? "" : "x" + std::to_string(type.lanes)));
}

bool is_cuda(std::int64_t type) { return type == cuda_type || type == cuda_managed_type; }

Device cuda_device(std::int64_t ordinal) {
  return unlocked([&] { return detail::cuda_device_with_ordinal(ordinal); });
}

Device device_from(nb::dlpack::device device) {
  if (device.device_type == cpu_type || device.device_type == pinned_host_type) return {"cpu"};
  if (!is_cuda(device.device_type)) {
    throw DeviceError("from_dlpack: only CPU and CUDA memory can be shared, got device type " +
                      std::to_string(device.device_type));
  }
  return cuda_device(device.device_id);
}

/// If this throws, the capsule stays unused and its own destructor frees the array.
template <class Managed>
Tensor consume(nb::handle capsule, Managed* managed, bool read_only) {
  const dltensor& view = managed->view;
  const auto dims_at = [&](const std::int64_t* first) {
    Dims dims;
    for (int axis = 0; axis < view.ndim; ++axis) dims.push_back(first[axis]);
    return dims;
  };
  BlobOptions options{
      .dtype = dtype_from(view.dtype), .device = device_from(view.device), .read_only = read_only};
  if (view.strides != nullptr) options.strides = dims_at(view.strides);
  if (managed->deleter != nullptr) {
    options.deleter = [managed](void* /*pointer*/) {
      clean_up_in_python([managed] { managed->deleter(managed); });
    };
  }
  Tensor x =
      from_blob(static_cast<char*>(view.data) + view.byte_offset, dims_at(view.shape), options);
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  detail::receive_loan(x);
  return x;
}

nb::object request_capsule(nb::handle source) {
  if (!nb::hasattr(source, "__dlpack__") || !nb::hasattr(source, "__dlpack_device__")) {
    throw DTypeError("from_dlpack: the source must have __dlpack__ and __dlpack_device__, got " +
                     class_of(source));
  }
  const nb::dict options;
  const nb::object place = source.attr("__dlpack_device__")();
  if (is_cuda(to_integer(place[0]))) {
    const Device device = cuda_device(to_integer(place[1]));
    void* stream = unlocked([&] { return current_stream(device).native(); });
    // The protocol has no 0, which is CUDA's other name for the default stream.
    options["stream"] =
        stream != nullptr ? reinterpret_cast<std::int64_t>(stream) : cuda_default_stream;
  }
  try {
    return source.attr("__dlpack__")("max_version"_a = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    // A producer from before DLPack 1.0 does not know max_version.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return source.attr("__dlpack__")(**options);
}

}  // namespace

nb::dlpack::dtype dlpack_type(DType dtype) {
  const detail::TypeInfo& info = detail::info_of(dtype);
  return {static_cast<std::uint8_t>(info.dlpack_code), static_cast<std::uint8_t>(8 * info.bytes),
          1};
}

Tensor from_dlpack(nb::handle source) {
  if (is_tensor(source)) return tensor_in(source);
  const nb::object capsule = request_capsule(source);
  if (auto* managed = contents<Legacy>(capsule.ptr())) return consume(capsule, managed, false);
  auto* managed = contents<Versioned>(capsule.ptr());
  if (managed == nullptr) {
    throw ArgumentError("from_dlpack: __dlpack__ must return an unused DLPack capsule");
  }
  if (managed->major_version != 1) {
    throw ArgumentError("from_dlpack: the DLPack version must be 1, got " +
                        std::to_string(managed->major_version));
  }
  return consume(capsule, managed, (managed->flags & read_only_flag) != 0);
}

void bind_dlpack(nb::class_<Tensor>& tensor_class) {
  tensor_class.def("__dlpack_device__", &dlpack_device)
      .def("__dlpack__", &to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace treadle::python

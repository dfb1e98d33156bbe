// Matmul through cuBLASLt, whose few calls are declared here so that building needs no toolkit.
#include "core/fail.hpp"
#include "core/loops.hpp"
#include "drivers/cuda/context.hpp"
#include "drivers/cuda/libraries/libraries.hpp"
#include "drivers/cuda/queue.hpp"

namespace treadle::detail::cuda {
namespace {

// The numbers of cublasLt.h.
enum class BlasType : int { float32 = 0, float64 = 1, float16 = 2, bfloat16 = 14 };
enum class BlasArithmetic : int { float32 = 68, float64 = 70, tf32 = 77 };
enum class BlasSetting : int {
  transposes_a = 3,
  transposes_b = 4,
  batches = 5,
  batch_stride = 6,
  most_workspace = 1,
  reduction_schemes = 3,
  alignment_of_a = 5,  // those of b, c and d follow
};
constexpr std::uint32_t reduces_in_compute_type = 2;

struct BlasChoice {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace_bytes;
  Status status;
  std::array<int, 5> unused;
};

struct BlasApi {
  using Set = Status (*)(Handle, BlasSetting, const void*, std::size_t);

  explicit BlasApi(const SharedLibrary& file) {
    file.bind(create, "cublasLtCreate");
    file.bind(create_product, "cublasLtMatmulDescCreate");
    file.bind(set_product, "cublasLtMatmulDescSetAttribute");
    file.bind(destroy_product, "cublasLtMatmulDescDestroy");
    file.bind(create_layout, "cublasLtMatrixLayoutCreate");
    file.bind(set_layout, "cublasLtMatrixLayoutSetAttribute");
    file.bind(destroy_layout, "cublasLtMatrixLayoutDestroy");
    file.bind(create_wishes, "cublasLtMatmulPreferenceCreate");
    file.bind(set_wishes, "cublasLtMatmulPreferenceSetAttribute");
    file.bind(destroy_wishes, "cublasLtMatmulPreferenceDestroy");
    file.bind(suggest, "cublasLtMatmulAlgoGetHeuristic");
    file.bind(multiply, "cublasLtMatmul");
  }

  Status (*create)(Handle*) = nullptr;
  Status (*create_product)(Handle*, BlasArithmetic, BlasType) = nullptr;
  Status (*create_layout)(Handle*, BlasType, std::uint64_t, std::uint64_t, std::int64_t) = nullptr;
  Status (*create_wishes)(Handle*) = nullptr;
  Set set_product = nullptr;
  Set set_layout = nullptr;
  Set set_wishes = nullptr;
  Status (*destroy_product)(Handle) = nullptr;
  Status (*destroy_layout)(Handle) = nullptr;
  Status (*destroy_wishes)(Handle) = nullptr;
  Status (*suggest)(Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, BlasChoice*,
                    int*) = nullptr;
  Status (*multiply)(Handle, Handle, const void*, Address, Handle, Address, Handle, const void*,
                     Address, Handle, Address, Handle, const void*, Address, std::size_t,
                     Handle) = nullptr;
};

void check_blas(Status status) {
  if (status != 0) fail<DeviceError>("cuBLASLt failed with status {}", status);
}

template <class Value>
void set_blas(BlasApi::Set set, const Owned& object, BlasSetting setting, Value value) {
  check_blas(set(object.get(), setting, &value, sizeof value));
}

BlasType blas_type(DType dtype) {
  switch (dtype) {
    case float32: return BlasType::float32;
    case float64: return BlasType::float64;
    case float16: return BlasType::float16;
    case bfloat16: return BlasType::bfloat16;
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

struct BlasMatrix {
  std::array<std::int64_t, 2> sizes;
  std::array<std::int64_t, 2> strides;
  std::int64_t batch_stride;

  /// cuBLAS expects the first axis to be the packed one.
  bool is_transposed() const { return strides[0] != 1; }
  BlasMatrix transposed() const {
    return {{sizes[1], sizes[0]}, {strides[1], strides[0]}, batch_stride};
  }
};

class BlasRoutine final : public gpu::LibraryRoutine {
 public:
  BlasRoutine(const BlasApi& api, Handle handle, Handle context, const Call& call,
              const MatmulLoops& plan)
      : api_(api), handle_(handle), context_(context), is_double_(call.out.dtype() == float64) {
    library = "cuBLASLt";
    const std::size_t out = call.out_slot();
    const auto& batch = plan.batch.strides;
    std::array<BlasMatrix, 3> matrices{
        BlasMatrix{{plan.m, plan.k}, {plan.m_strides[0], plan.k_strides[0]}, batch[0][0]},
        BlasMatrix{{plan.k, plan.n}, {plan.k_strides[1], plan.n_strides[1]}, batch[1][0]},
        BlasMatrix{{plan.m, plan.n}, {plan.m_strides[out], plan.n_strides[out]}, batch[out][0]}};
    swaps_ = matrices[2].is_transposed();
    if (swaps_)
      matrices = {matrices[1].transposed(), matrices[0].transposed(), matrices[2].transposed()};

    const bool allows_tf32 =
        call.out.dtype() == float32 && gpu::precision_of(call) == Precision::tf32;
    const BlasArithmetic narrow = allows_tf32 ? BlasArithmetic::tf32 : BlasArithmetic::float32;
    Handle product = nullptr;
    check_blas(api.create_product(&product, is_double_ ? BlasArithmetic::float64 : narrow,
                                  is_double_ ? BlasType::float64 : BlasType::float32));
    product_.reset(product);
    set_blas(api.set_product, product_, BlasSetting::transposes_a,
             int{matrices[0].is_transposed()});
    set_blas(api.set_product, product_, BlasSetting::transposes_b,
             int{matrices[1].is_transposed()});
    for (const BlasMatrix& matrix : matrices)
      add_layout(matrix.is_transposed() ? matrix.transposed() : matrix, call.out.dtype(),
                 plan.batch.count());
    choose_algorithm();
  }

  void run(Queue& queue, const std::array<std::uintptr_t, 4>& addresses) override {
    static constexpr std::array<float, 2> floats{1, 0};
    static constexpr std::array<double, 2> doubles{1, 0};
    const auto factor = [&](std::size_t i) -> const void* {
      if (is_double_) return &doubles[i];
      return &floats[i];
    };
    const ContextScope scope(context_);
    check_blas(api_.multiply(handle_, product_.get(), factor(0), addresses[swaps_ ? 1 : 0],
                             layouts_[0].get(), addresses[swaps_ ? 0 : 1], layouts_[1].get(),
                             factor(1), addresses[2], layouts_[2].get(), addresses[2],
                             layouts_[2].get(), choice_.algorithm.data(), addresses[3],
                             choice_.workspace_bytes, CudaQueue::stream_of(queue)));
  }

 private:
  void add_layout(const BlasMatrix& matrix, DType dtype, std::int64_t batches) {
    if (matrix.strides[0] != 1 || matrix.strides[1] < matrix.sizes[0] || matrix.batch_stride < 0 ||
        std::max({batches, matrix.sizes[1], matrix.strides[1]}) > INT32_MAX) {
      throw DeviceError("cuBLASLt has no such layout");
    }
    Handle layout = nullptr;
    check_blas(api_.create_layout(&layout, blas_type(dtype), matrix.sizes[0], matrix.sizes[1],
                                  matrix.strides[1]));
    const Owned& added = layouts_.emplace_back(layout, api_.destroy_layout);
    set_blas(api_.set_layout, added, BlasSetting::batches, static_cast<std::int32_t>(batches));
    set_blas(api_.set_layout, added, BlasSetting::batch_stride, matrix.batch_stride);
  }

  void choose_algorithm() {
    Handle created = nullptr;
    check_blas(api_.create_wishes(&created));
    const Owned wishes(created, api_.destroy_wishes);
    set_blas(api_.set_wishes, wishes, BlasSetting::most_workspace, std::uint64_t{32} << 20);
    // The other schemes add partial sums in the output's type.
    set_blas(api_.set_wishes, wishes, BlasSetting::reduction_schemes, reduces_in_compute_type);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const int setting = static_cast<int>(BlasSetting::alignment_of_a) + matrix;
      set_blas(api_.set_wishes, wishes, static_cast<BlasSetting>(setting), std::uint32_t{16});
    }
    int found = 0;
    check_blas(api_.suggest(handle_, product_.get(), layouts_[0].get(), layouts_[1].get(),
                            layouts_[2].get(), layouts_[2].get(), wishes.get(), 1, &choice_,
                            &found));
    if (found == 0) throw DeviceError("cuBLASLt has no algorithm for it");
    check_blas(choice_.status);
    workspace_bytes = static_cast<std::int64_t>(choice_.workspace_bytes);
  }

  const BlasApi& api_;
  Handle handle_;
  Handle context_;
  bool is_double_;
  /// It computes the transposed product, from the operands in the other order.
  bool swaps_ = false;
  Owned product_{nullptr, api_.destroy_product};
  std::vector<Owned> layouts_;
  BlasChoice choice_{};
};

class Blas final : public VendorLibrary {
 public:
  Blas(const SharedLibrary& file, Handle context) : api_(file), context_(context) {
    check_blas(api_.create(&handle_));
  }

  std::unique_ptr<gpu::LibraryRoutine> find_routine(const Call& call) override {
    const MatmulLoops plan = plan_matmul(call);
    if (plan.batch.rank() > 1) return nullptr;
    return std::make_unique<BlasRoutine>(api_, handle_, context_, call, plan);
  }

 private:
  BlasApi api_;
  Handle context_;
  Handle handle_ = nullptr;
};

}  // namespace

std::unique_ptr<VendorLibrary> open_cublas(Handle context, int newest_toolkit) {
  std::vector<std::string> files;
  for (int major = newest_toolkit; major >= 12; --major) {
    files.push_back(on_windows ? fmt::format("cublasLt64_{}.dll", major)
                               : fmt::format("libcublasLt.so.{}", major));
  }
  return std::make_unique<Blas>(SharedLibrary(toolkit_paths(files)), context);
}

}  // namespace treadle::detail::cuda

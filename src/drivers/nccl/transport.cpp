// NCCL 2, loaded at run time. Its few declarations here are fixed by its ABI.
#include "runtime/transport.hpp"

#include <dlfcn.h>

#include <array>
#include <set>
#include <thread>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/stream.hpp"

namespace treadle::distributed {
namespace {

using detail::fail;

struct UniqueId {
  std::array<char, 128> bytes{};
};

/// ncclDataType_t
enum class Type : int {
  uint8 = 1,
  int32 = 2,
  uint32 = 3,
  int64 = 4,
  uint64 = 5,
  float32 = 7,
  float64 = 8
};
/// ncclRedOp_t
enum class Operation : int { sum = 0, max = 2, min = 3 };

struct Api {
  Api() {
    void* nccl = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    void* cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    const auto bind = [&]<class Function>(Function*& function, void* library, const char* symbol) {
      if (library != nullptr) function = reinterpret_cast<Function*>(dlsym(library, symbol));
      is_whole = is_whole && function != nullptr;
    };
    bind(error_text, nccl, "ncclGetErrorString");
    bind(make_id, nccl, "ncclGetUniqueId");
    bind(join, nccl, "ncclCommInitRank");
    bind(all_reduce, nccl, "ncclAllReduce");
    bind(broadcast, nccl, "ncclBroadcast");
    bind(all_gather, nccl, "ncclAllGather");
    bind(late_status, nccl, "ncclCommGetAsyncError");
    bind(abort, nccl, "ncclCommAbort");
    bind(context_of, cuda, "cuStreamGetCtx");
    bind(push_context, cuda, "cuCtxPushCurrent_v2");
    bind(pop_context, cuda, "cuCtxPopCurrent_v2");
  }

  bool is_whole = true;
  const char* (*error_text)(int status) = nullptr;
  int (*make_id)(UniqueId* id) = nullptr;
  int (*join)(void** communicator, int ranks, UniqueId id, int rank) = nullptr;
  int (*all_reduce)(const void* from, void* to, std::size_t count, Type type, Operation operation,
                    void* communicator, void* stream) = nullptr;
  int (*broadcast)(const void* from, void* to, std::size_t count, Type type, int root,
                   void* communicator, void* stream) = nullptr;
  int (*all_gather)(const void* from, void* to, std::size_t count, Type type, void* communicator,
                    void* stream) = nullptr;
  int (*late_status)(void* communicator, int* status) = nullptr;
  int (*abort)(void* communicator) = nullptr;
  int (*context_of)(void* stream, void** context) = nullptr;
  int (*push_context)(void* context) = nullptr;
  int (*pop_context)(void** context) = nullptr;
};

Operation nccl_operation(Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return Operation::sum;
    case Reduction::max: return Operation::max;
    case Reduction::min: return Operation::min;
  }
  detail::unhandled();
}

Type nccl_type(DType dtype) {
  switch (detail::computed_as(dtype)) {
    case detail::ComputeType::float32: return Type::float32;
    case detail::ComputeType::float64: return Type::float64;
    case detail::ComputeType::int32: return Type::int32;
    case detail::ComputeType::int64: return Type::int64;
    case detail::ComputeType::uint32: return Type::uint32;
    case detail::ComputeType::uint64: return Type::uint64;
    case detail::ComputeType::bool_: break;
  }
  detail::unhandled();
}

class Nccl final : public Transport {
 public:
  Nccl(const Api& api, Peers& peers, Device device) : api_(api), device_(device) {
    const Stream own(device);
    if (api.context_of(own.native(), &context_) != 0)
      fail<DeviceError>("NCCL: {} has failed", device);
    UniqueId id;
    const int status = peers.rank() == 0 ? in_context([&] { return api.make_id(&id); }) : 0;
    if (!peers.agree("NCCL", "start", status == 0)) {
      check(status);
      fail<DeviceError>("NCCL could not start in rank 0");
    }
    peers.broadcast_bytes(&id, sizeof id, 0);
    check(in_context([&] { return api.join(&communicator_, peers.size(), id, peers.rank()); }));
  }

  const char* name() const override { return "nccl"; }
  Device device() const override { return device_; }

  void all_reduce(const Tensor& values, Reduction reduction) override {
    queue(values, values, [&](void* from, void* to, void* stream) {
      return api_.all_reduce(from, to, static_cast<std::size_t>(values.size()),
                             nccl_type(values.dtype()), nccl_operation(reduction), communicator_,
                             stream);
    });
  }

  void broadcast(const Tensor& values, int root) override {
    queue(values, values, [&](void* from, void* to, void* stream) {
      return api_.broadcast(from, to, bytes_of(values), Type::uint8, root, communicator_, stream);
    });
  }

  void all_gather(const Tensor& own, const Tensor& all) override {
    queue(own, all, [&](void* from, void* to, void* stream) {
      return api_.all_gather(from, to, bytes_of(own), Type::uint8, communicator_, stream);
    });
  }

 private:
  void check(int status) const {
    if (status == 0) return;
    fail<DeviceError>("NCCL failed on {}: {}; NCCL_DEBUG=WARN tells more", device_,
                      api_.error_text(status));
  }

  /// NCCL takes the thread's context for its device.
  template <class Work>
  int in_context(Work work) const {
    if (api_.push_context(context_) != 0) fail<DeviceError>("NCCL: {} has failed", device_);
    const int status = work();
    void* popped = nullptr;
    api_.pop_context(&popped);
    return status;
  }

  template <class Launch>
  void queue(const Tensor& source, const Tensor& target, Launch launch) {
    check(failure_);
    void* from = detail::address_of(source);
    void* to = detail::address_of(target);
    const Stream stream = current_stream(device_);
    stream.prepare_read(source);
    stream.prepare_write(target);
    void* native = stream.native();
    check(in_context([&] { return launch(from, to, native); }));
    await(Event(stream));
  }

  /// If a peer has died, NCCL's kernel runs until it is aborted, and any other wait would hang.
  void await(const Event& end) {
    for (bool is_done = false; !is_done; std::this_thread::yield()) {
      is_done = end.is_done();
      check(api_.late_status(communicator_, &failure_));
      if (failure_ == 0) continue;
      in_context([&] { return api_.abort(communicator_); });
      check(failure_);
    }
  }

  Api api_;
  Device device_;
  void* context_ = nullptr;
  void* communicator_ = nullptr;
  /// Once it is set, the communicator is gone.
  int failure_ = 0;
};

}  // namespace

bool may_connect_directly(Device device) { return device.kind() == DeviceKind::cuda; }

std::unique_ptr<Transport> connect_directly(Peers& peers, Device device) {
  const Api api;
  const std::vector<std::string> gpus = peers.gather_text(api.is_whole ? device.uuid() : "");
  const std::set<std::string> distinct(gpus.begin(), gpus.end());
  // NCCL refuses two processes on one GPU.
  if (distinct.size() < gpus.size() || distinct.contains("")) return nullptr;
  return std::make_unique<Nccl>(api, peers, device);
}

}  // namespace treadle::distributed

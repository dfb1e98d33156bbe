// Checks the arguments, packs them into one message, and chooses its transport.
#include <cmath>
#include <mutex>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "distributed/world.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/distributed.hpp"
#include "treadle/layout.hpp"
#include "treadle/training.hpp"

namespace treadle::distributed {
namespace {

using detail::fail;
using Tensors = std::vector<Tensor>;

std::mutex turn;

/// The direct transport serves the first device that suits it and that the processes use together.
Transport& transport_for(std::string_view op, const std::string& call, Device device) {
  static bool has_tried = false;
  // Never destroyed, since the driver may be gone by then.
  static Transport* direct = nullptr;
  World& world = World::get();
  const bool goes_directly =
      has_tried ? direct != nullptr && direct->device() == device : may_connect_directly(device);
  if (!world.agree(op, call, goes_directly)) return world;
  if (!std::exchange(has_tried, true)) direct = connect_directly(world, device).release();
  return direct != nullptr ? *direct : world;
}

/// Row-major copies of some tensors, end to end, where their transport wants them.
class Message {
 public:
  /// `settings` are the other arguments, on which the processes must also agree.
  Message(std::string_view op, const Tensors& tensors, DType dtype, const std::string& settings)
      : tensors_(tensors) {
    std::string call = fmt::format("({}{}", settings, tensors[0].dtype());
    std::int64_t size = 0;
    for (const Tensor& x : tensors) {
      call += fmt::format(" {}", x.shape());
      size += x.size();
    }
    detail::turn_eager("calls a collective");
    values_ = empty(size, {dtype, tensors[0].device()});
    for_each_part(values_, [](const Tensor& x, const Tensor& part) { part.assign(x); });
    transport_ = &transport_for(op, call + ")", values_.device());
    values_ = values_.to(transport_->device());
  }

  Transport& transport() const { return *transport_; }
  const Tensor& values() const { return values_; }

  void unpack(const Tensor& values) const {
    for_each_part(values.to(tensors_[0].device()),
                  [](const Tensor& x, const Tensor& part) { x.assign(part); });
  }

 private:
  template <class Visit>
  void for_each_part(const Tensor& values, Visit visit) const {
    std::int64_t end = 0;
    for (const Tensor& x : tensors_) {
      const std::int64_t start = std::exchange(end, end + x.size());
      visit(x, reshape(values(Slice{start, end}), x.shape()));
    }
  }

  const no_grad unrecorded_;
  const std::scoped_lock<std::mutex> lock_{turn};
  const Tensors& tensors_;
  Tensor values_;
  Transport* transport_ = nullptr;
};

void check_writable(std::string_view op, const Tensors& tensors) {
  if (tensors.empty()) fail<ArgumentError>("{}: needs at least one tensor", op);
  for (const Tensor& x : tensors) {
    if (x.dtype() != tensors[0].dtype()) {
      fail<DTypeError>("{}: the tensors must have one type, got {} and {}", op, tensors[0].dtype(),
                       x.dtype());
    }
    if (x.device() != tensors[0].device()) {
      fail<DeviceError>("{}: the tensors must be on one device, got {} and {}", op,
                        tensors[0].device(), x.device());
    }
    if (x.is_read_only()) fail<ArgumentError>("{}: it writes in place, got a read-only tensor", op);
    if (x.requires_grad() && !detail::is_leaf(x)) {
      fail<ArgumentError>("{}: no gradient flows through it; detach the tensor first", op);
    }
  }
}

Reduction reduction_of(const std::string& name, DType dtype) {
  if (name == "max") return Reduction::max;
  if (name == "min") return Reduction::min;
  if (name != "sum" && name != "mean") {
    fail<ArgumentError>("all_reduce: op must be sum, mean, max or min, got \"{}\"", name);
  }
  if (name == "mean" ? !detail::is_float(dtype) : dtype == bool_) {
    fail<DTypeError>("all_reduce: a {} tensor cannot hold a {}", dtype, name);
  }
  return Reduction::sum;
}

/// Neither MPI nor NCCL promises that NaN wins, so a flag for each value goes along.
Tensor extremes_with_nan(Transport& transport, const Tensor& values, Reduction reduction) {
  const Tensor flags = isnan(values).astype(values.dtype());
  const Tensor both = stack({values, reduction == Reduction::max ? flags : -flags});
  transport.all_reduce(both, reduction);
  return where(equal(both(1), 0), both(0), NAN);
}

}  // namespace

int rank() { return World::get().rank(); }
int world_size() { return World::get().size(); }
int local_rank() { return World::get().local_rank(); }

void all_reduce(const Tensors& tensors, const AllReduceOptions& options) {
  check_writable("all_reduce", tensors);
  const DType dtype = tensors[0].dtype();
  const Reduction reduction = reduction_of(options.op, dtype);
  const Message message("all_reduce", tensors, dtype == bool_ ? int32 : detail::compute_type(dtype),
                        options.op + " of ");
  const Tensor& values = message.values();
  if (values.size() == 0) return;
  if (reduction != Reduction::sum && detail::is_float(dtype))
    return message.unpack(extremes_with_nan(message.transport(), values, reduction));
  message.transport().all_reduce(values, reduction);
  message.unpack(options.op == "mean" ? values /= world_size() : values);
}

void broadcast(const Tensors& tensors, const BroadcastOptions& options) {
  check_writable("broadcast", tensors);
  if (options.root < 0 || options.root >= world_size()) {
    fail<ArgumentError>("broadcast: root must be in [0, {}), got {}", world_size(), options.root);
  }
  const Message message("broadcast", tensors, tensors[0].dtype(),
                        fmt::format("rank {}'s ", options.root));
  if (message.values().size() == 0) return;
  message.transport().broadcast(message.values(), options.root);
  message.unpack(message.values());
}

Tensor all_gather(const Tensor& x) {
  Shape shape = x.shape();
  shape.insert(0, world_size());
  const Tensors tensors{x};
  const Message message("all_gather", tensors, x.dtype(), "");
  const Tensor all = empty({world_size(), x.size()}, {x.dtype(), message.values().device()});
  if (all.size() > 0) message.transport().all_gather(message.values(), all);
  return reshape(all.to(x.device()), shape);
}

std::string transport(Device device) {
  const std::scoped_lock lock(turn);
  return transport_for("transport", "()", device).name();
}

}  // namespace treadle::distributed

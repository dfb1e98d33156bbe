#include "runtime/memory/lending.hpp"

#include "core/fail.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/interop.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail {
namespace {

/// Guards each storage's `snapshot`.
ForkSafeMutex snapshots_mutex;

std::shared_ptr<Storage> copy_of(const std::shared_ptr<Storage>& storage) {
  // Every block is a whole number of these.
  const Shape words = storage->bytes() / item_bytes(int32);
  const Tensor source(std::make_shared<TensorImpl>(storage, int32, words, 1, 0));
  const Call call = copy_call("snapshot", source, allocate(words, int32, source.device()));
  run_now(call, storage->device());
  return call.out.impl().storage;
}

}  // namespace

std::shared_ptr<const Snapshot> snapshot_before_loan(Storage& storage) {
  const std::scoped_lock lock(snapshots_mutex);
  std::shared_ptr<Snapshot> snapshot = storage.snapshot.lock();
  if (!snapshot) storage.snapshot = snapshot = std::make_shared<Snapshot>();
  return snapshot;
}

void* address_of(const Tensor& tensor) {
  prepare_to_read(tensor);
  const Memory memory = storage_of(tensor).memory();
  if (memory.address == 0 && memory.handle != nullptr) {
    fail<DeviceError>("data_ptr: memory on {} has no addresses", tensor.device());
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a device address
  return reinterpret_cast<void*>(memory.address + byte_offset(tensor));
}

void begin_loan(const Tensor& tensor) {
  prepare_to_read(tensor);
  Storage& storage = storage_of(tensor);
  const std::scoped_lock lock(snapshots_mutex);
  if (const std::shared_ptr<Snapshot> wanted = storage.snapshot.lock()) {
    wanted->copy = copy_of(tensor.impl().storage);
    storage.snapshot.reset();
  }
  storage.count_loan();
}

void end_loan(const Tensor& tensor) noexcept {
  Storage& storage = storage_of(tensor);
  storage.count_return();
  Interop* interop = storage.device().backend().interop();
  if (interop == nullptr || storage.device().is_lost_to_fork()) return;
  if (const auto all_work = interop->all_work()) storage.prepare_read(all_work);
}

void receive_loan(const Tensor& tensor) {
  storage_of(tensor).prepare_write(tensor.device().state().current_queue());
}

}  // namespace treadle::detail

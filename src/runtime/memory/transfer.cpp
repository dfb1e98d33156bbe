#include "runtime/memory/transfer.hpp"

#include "runtime/dispatch.hpp"
#include "runtime/history.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/detail/lending.hpp"

namespace treadle::detail {
namespace {

std::int64_t byte_count(const Tensor& tensor) { return tensor.size() * item_bytes(tensor.dtype()); }

void upload(const void* source, const Tensor& dense) {
  Storage& storage = storage_of(dense);
  const auto& queue = storage.device().current_queue();
  storage.prepare_write(queue);
  storage.device().backend().upload(*queue, storage.memory(), byte_offset(dense), source,
                                    byte_count(dense));
}

}  // namespace

void download(const Tensor& dense, void* destination) {
  prepare_to_read(dense);
  Storage& storage = storage_of(dense);
  Backend& backend = storage.device().backend();
  const auto& queue = storage.device().current_queue();
  if (dense.size() == 0) return;
  storage.prepare_read(queue);
  backend.download(*queue, storage.memory(), byte_offset(dense), destination, byte_count(dense));
  storage.device().after_wait(*queue);
}

Tensor copy_to(const Tensor& source, Device device) {
  if (const History* history = history_of(source); history != nullptr && is_recording()) {
    Tensor copy = copy_to(source.detach(), device);
    history->record(copy_call("to", source, copy));
    return copy;
  }
  const Shape& shape = source.shape();
  if (source.size() == 0) return allocate(shape, source.dtype(), device);
  if (!is_dense(shape, source.strides())) {
    Call pack = copy_call("to", source, allocate(shape, source.dtype(), source.device()));
    dispatch(pack);
    return copy_to(pack.out, device);
  }
  // No API can reach another's memory, so GPUs meet on the host.
  const bool from_host = source.device().state().is_cpu();
  if (!from_host && !device.state().is_cpu()) return copy_to(copy_to(source, cpu_device()), device);

  Tensor copy = allocate(shape, source.strides(), source.dtype(), device);
  if (Tracer* tracer = active_tracer()) {
    tracer->record_transfer(source, copy);
  } else if (from_host) {
    upload(address_of(source), copy);
  } else {
    download(source, address_of(copy));
  }
  return copy;
}

}  // namespace treadle::detail

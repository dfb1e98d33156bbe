#include "graph/trace.hpp"

#include "core/precision.hpp"

namespace treadle::detail {
namespace {

/// The elements of a GPU kernel's widest vector.
std::int64_t vector_size(DType dtype) { return itemsize(dtype) == 2 ? 8 : 4; }

/// How far past a vector's boundary it starts, in elements. GPU kernels are chosen by that.
std::int64_t misalignment(const Tensor& tensor) {
  const Storage& storage = storage_of(tensor);
  if (storage.device().is_cpu()) return 0;
  const std::uintptr_t address = storage.memory().address + byte_offset(tensor);
  return static_cast<std::int64_t>(address / itemsize(tensor.dtype())) %
         vector_size(tensor.dtype());
}

Tensor placeholder_for(const Tensor& argument, std::uint64_t trace) {
  const TensorImpl& impl = argument.impl();
  const std::int64_t offset =
      round_up(-extent_of(impl.shape, impl.strides).first, 8) + misalignment(argument);
  auto storage =
      std::make_shared<Storage>(impl.storage->device(), 0, trace, impl.storage->is_read_only());
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), impl.dtype, impl.shape,
                                             impl.strides, offset));
}

}  // namespace

std::any Trace::run(const Invocation& invocation) {
  StorageSet placeholders;
  for (const Tensor& argument : invocation.arguments) {
    graph.arguments.push_back(placeholder_for(argument, id()));
    placeholders.insert(&storage_of(graph.arguments.back()));
  }
  Returned returned = invocation.function(graph.arguments);
  for (const Tensor& result : returned.tensors) {
    check(result);
    const Storage& storage = storage_of(result);
    const bool is_fresh = storage.is_symbolic() && !placeholders.contains(&storage);
    graph.results.push_back(is_fresh ? result : result.copy());
  }
  return std::move(returned.arrangement);
}

void Trace::record_transfer(const Tensor& source, const Tensor& destination) {
  add(Step::Kind::transfer, copy_call("to", source, destination));
}

Tensor Trace::fresh_key(Device device) {
  Call call("seed");
  call.params = {0};
  call.epilogue = {{Op::param, int64}};
  call.out = allocate({}, int64, device);
  add(Step::Kind::draw, call);
  return call.out;
}

void Trace::add(Step::Kind kind, const Call& call) {
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) check(call.operand(slot));
  graph.steps.push_back({kind, call, std::string(call.name)});
}

void Trace::check(const Tensor& tensor) {
  const Storage& storage = storage_of(tensor);
  if (!storage.is_symbolic()) {
    captured.push_back(tensor);
  } else if (storage.trace() != id()) {
    refuse_escaped_tensor();
  }
}

std::string trace_key(const Invocation& invocation) {
  std::string key;
  key.reserve(96 * invocation.arguments.size() + 32 + invocation.settings.size());
  const auto add = [&](auto number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto add_device = [&](Device device) {
    add(device.index() << 8 | static_cast<int>(device.kind()));
  };
  add_device(default_device());
  add(scoped_precision());
  add(invocation.arguments.size());
  for (const Tensor& argument : invocation.arguments) {
    const TensorImpl& impl = argument.impl();
    if (impl.storage->is_symbolic()) refuse_escaped_tensor();
    add_device(argument.device());
    add(impl.dtype);
    add(impl.storage->is_read_only());
    add(static_cast<std::uint8_t>(impl.shape.size() << 3 | misalignment(argument)));
    for (const std::int64_t size : impl.shape) add(size);
    for (const std::int64_t stride : impl.strides) add(stride);
  }
  return key += invocation.settings;
}

}  // namespace treadle::detail

#include "runtime/dispatch.hpp"

#include "core/fail.hpp"
#include "platform/platform.hpp"
#include "runtime/history.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/memory/transfer.hpp"
#include "treadle/detail/interrupts.hpp"

namespace treadle::detail {
namespace {

/// Results keep their operands' order in memory, so that a chain of calls never transposes.
Strides result_strides(const Call& call, const Shape& shape) {
  switch (call.info().order) {
    case ResultOrder::row_major: break;
    case ResultOrder::like_inputs:
      for (const Tensor& input : call.inputs) {
        const TensorImpl& model = input.impl();
        if (model.shape != shape || is_broadcast(shape, model.strides)) continue;
        if (is_row_major(shape, model.strides)) break;
        return dense_strides_like(shape, broadcast_strides(shape, model.strides, shape.size()));
      }
      break;
    case ResultOrder::like_image: {
      const TensorImpl& image = call.inputs[0].impl();
      if (image.strides[1] != 1 || is_row_major(image.shape, image.strides)) break;
      Strides channels_last = filled_dims(shape.size(), 2);
      channels_last[1] = 1;
      return dense_strides_like(shape, channels_last);
    }
  }
  return row_major_strides(shape);
}

/// A sum of nothing is 0 and a product of nothing is 1, so only the epilogue is left to run, or of
/// a Scatter, the base.
void drop_primitive_if_empty(Call& call) {
  const std::size_t own = call.own_inputs();
  if (std::all_of(call.inputs.begin(), call.inputs.begin() + own,
                  [](const Tensor& input) { return input.size() > 0; })) {
    return;
  }
  if (call.is<Scatter>()) {
    call = copy_call(call.name, call.inputs[2], call.out);
    return;
  }
  const auto* reduce = std::get_if<Reduce>(&call.primitive);
  const bool multiplies = reduce != nullptr && reduce->kind == Reduce::Kind::product;
  replace_primitive_with_zero(call);
  if (multiplies) call.params.back() = 1;
}

void check_writable(std::string_view op, const Tensor& out) {
  if (storage_of(out).is_read_only()) fail<ArgumentError>("{}: the output is read-only memory", op);
  if (is_broadcast(out.shape(), out.strides())) {
    fail<ShapeError>("{}: cannot write to a broadcast view, got shape {} with strides {}", op,
                     out.shape(), out.strides());
  }
}

void launch(const Call& call, DeviceState& device) {
  if (Tracer* tracer = active_tracer()) {
    storage_of(call.out).count_write();
    return tracer->record(call);
  }
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    if (is_stand_in(call.operand(slot))) refuse_escaped_tensor();
  }
  poll_interrupts();
  storage_of(call.out).count_write();
  run_now(call, device);
}

}  // namespace

void run_now(const Call& call, DeviceState& device) {
  const std::shared_ptr<Queue>& queue = device.current_queue();
  if (call.checks_indices() && !device.is_cpu()) device.index_checks().open(*queue);
  for (const Tensor& input : call.inputs) storage_of(input).prepare_read(queue);
  storage_of(call.out).order(queue, true);
  device.launches.fetch_add(device.backend().run(call, *queue), std::memory_order_relaxed);
}

bool would_overwrite_input(const Call& call) {
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const Tensor& input = call.inputs[slot];
    if (!may_overlap(input, call.out)) continue;
    if (!call.may_be_out(slot) || !has_same_layout(input, call.out)) return true;
  }
  return false;
}

void dispatch(Call& call) {
  check_writable(call.name, call.out);
  const Device device = call.out.device();
  const History* history = history_of(call.out);
  for (Tensor& input : call.inputs) {
    if (input.device() != device) input = moved_implicitly(call.name, input, device);
    if (history == nullptr) history = history_of(input);
  }
  if (history != nullptr && is_float(call.out.dtype()) && is_recording()) return history->run(call);
  if (call.out.size() == 0) return;
  drop_primitive_if_empty(call);
  if (!would_overwrite_input(call)) return launch(call, device.state());

  const Tensor out = call.out;
  call.out = allocate(out.shape(), result_strides(call, out.shape()), out.dtype(), device);
  launch(call, device.state());
  launch(copy_call(call.name, call.out, out), device.state());
  call.out = out;
}

Tensor dispatch(Call& call, const Shape& shape, DType dtype, const Tensor& out) {
  if (out.defined()) {
    check_out(call.name, out, shape, dtype);
    if (out.dtype() != dtype && compute_type(dtype) != dtype) {
      // A wider `out` still gets the narrow result.
      call.epilogue.push_back(
          {Op::cast, dtype, {static_cast<std::uint8_t>(call.epilogue.size() - 1)}});
    }
    call.out = out;
  } else {
    check_shape(call.name, shape);
    call.out = allocate(shape, result_strides(call, shape), dtype, choose_device(out, call.inputs));
  }
  dispatch(call);
  return std::move(call.out);
}

void check_out(std::string_view op, const Tensor& out, const Shape& shape, DType dtype) {
  if (out.shape() != shape) {
    fail<ShapeError>("{}: out must have the result's shape {}, got {}", op, shape, out.shape());
  }
  if (has_higher_kind(dtype, out.dtype())) {
    fail<DTypeError>("{}: out must be able to hold a {} result, got {}", op, dtype, out.dtype());
  }
  if (!out.device().supports(dtype)) {
    fail<DTypeError>("{}: {} does not support {}", op, out.device(), dtype);
  }
  check_writable(op, out);
}

Device choose_device(const Tensor& out, std::span<const Tensor> operands) {
  if (out.defined()) return out.device();
  std::optional<Device> chosen;
  for (const Tensor& operand : operands) {
    if (operand.defined() && (!chosen || chosen->state().is_cpu())) chosen = operand.device();
  }
  return chosen ? *chosen : default_device();
}

Tensor moved_implicitly(std::string_view op, const Tensor& operand, Device device) {
  if (!operand.defined() || operand.device() == device) return operand;
  if (setting_is_on("TREADLE_STRICT")) {
    fail<DeviceError>("{}: with TREADLE_STRICT=1 all operands must be on {}, got one on {}", op,
                      device, operand.device());
  }
  Tensor moved = copy_to(operand, device);
  ++device.state().implicit_transfers;
  return moved;
}

}  // namespace treadle::detail

#include "gpu/codegen/operands.hpp"

#include <bit>

#include "core/fail.hpp"
#include "gpu/codegen/spelling.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr std::string_view components = "xyzw";

/// `piece(0)`, `piece(1)` and so on, with `separator` between them.
template <class Piece>
std::string joined(std::size_t count, std::string_view separator, Piece piece) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    text += piece(i);
  }
  return text;
}

bool is_narrow(DType dtype) { return itemsize(dtype) < 4; }

/// Element `i` of the stored vector `raw`.
std::string unpacked(std::size_t i, DType dtype) {
  if (!is_narrow(dtype)) return fmt::format("raw.{}", components[i]);
  return from_bits(itemsize(dtype) == 2
                       ? fmt::format("(raw.{} >> {})", components[i / 2], i % 2 * 16)
                       : fmt::format("(raw >> {})", i * 8),
                   dtype);
}

/// `values[0]` to `values[3]` as a stored vector.
std::string packed(DType dtype) {
  const auto part = [&](std::size_t i) {
    std::string value = fmt::format("values[{}]", i);
    if (!is_narrow(dtype)) return value;
    return fmt::format("({} << {})", to_bits(value, dtype), i * itemsize(dtype) % 4 * 8);
  };
  if (itemsize(dtype) == 1) return joined(4, " | ", part);
  if (dtype == float16)
    return "make_uint2(half_pair_bits(values[0], values[1]), half_pair_bits(values[2], values[3]))";
  if (itemsize(dtype) == 2) {
    return fmt::format("make_uint2({} | {}, {} | {})", part(0), part(1), part(2), part(3));
  }
  return fmt::format("make_{}({})", stored_type_name(dtype, true), joined(4, ", ", part));
}

/// Declares the slot's step along the axis if it has one, and gives whether it has.
bool bind_step(KernelBuilder& kernel, std::size_t slot, const VectorAxis& axis) {
  const bool has_step = axis.width > 1 && axis.steps[slot] != 0;
  kernel.mark(has_step ? axis.width : -axis.width);
  if (has_step) kernel.index({"step", slot}, axis.steps[slot]);
  return has_step;
}

std::string offset_text(std::string_view start, std::size_t i, std::size_t slot, bool has_step) {
  return has_step && i > 0 ? fmt::format("({}) + {} * step_{}", start, i, slot)
                           : std::string(start);
}

void bind_output(KernelBuilder& kernel, const Call& call, const VectorAxis& axis) {
  const DType dtype = call.out.dtype();
  const bool is_packed = axis.is_packed(call.out_slot(), call.out);
  kernel.buffer("target", call.out, Parameter::Kind::output, is_packed);
  const bool has_step = !is_packed && bind_step(kernel, call.out_slot(), axis);
  kernel.text([&] {
    const auto store = [&](std::size_t i) {
      std::string value = fmt::format("values[{}]", i);
      if (is_narrow(dtype)) {
        value = fmt::format("to_{}({})", stored_type_name(dtype, false), to_bits(value, dtype));
      }
      return fmt::format("target[{}] = {};", offset_text("offset", i, call.out_slot(), has_step),
                         value);
    };
    return fmt::format("#define Out {}\n#define WRITE(values, offset) {{ {} }}\n",
                       value_type_name(dtype),
                       is_packed ? fmt::format("target[(offset) >> 2] = {};", packed(dtype))
                                 : joined(axis.width, " ", store));
  });
}

/// What the macro passes for a leaf, at element `i` of the vector.
std::string leaf_text(const Call& call, const Node& node, std::size_t i, bool index_has_step) {
  if (node.op == Op::input) return fmt::format("loaded_{}[{}]", node.args[0], i);
  if (node.op == Op::result) return fmt::format("results[{}]", i + node.args[0]);
  if (node.op == Op::param) {
    return fmt::format("param_{}{}", node.args[0], node.type == bool_ ? " != 0" : "");
  }
  if (node.op != Op::index) unhandled();
  const std::size_t slot = call.index_slot();
  return fmt::format("to_i64({})",
                     offset_text(fmt::format("at[{}]", slot), i, slot, index_has_step));
}

std::string expression_text(std::string_view name, const Call& call, const Expr& expr, DType dtype,
                            int width, bool index_has_step) {
  std::string reads;
  for (const Node& node : expr) {
    if (node.op != Op::input) continue;
    reads += fmt::format("{0} loaded_{1}[{2}]; READ_{1}(loaded_{1}, at[{1}]); ",
                         value_type_name(node.type), node.args[0], width);
  }
  const std::string function = fmt::format("evaluate_{}", name);
  const std::string calls = joined(width, " ", [&](std::size_t i) {
    std::string arguments;
    for (const Node& node : expr) {
      if (arity(node.op) > 0 || node.op == Op::constant) continue;
      arguments += (arguments.empty() ? "" : ", ") + leaf_text(call, node, i, index_has_step);
    }
    return fmt::format("values[{}] = {}({});", i, function, arguments);
  });
  return fmt::format("{}#define {}(values, results, at) {{ {}{} }}\n",
                     function_text(function, expr, dtype), name, reads, calls);
}

}  // namespace

VectorAxis::VectorAxis(const Loops& along, std::initializer_list<const Loops*> others) : width(4) {
  for (std::size_t slot = 0; slot < along.strides.size(); ++slot) {
    const Strides& strides = along.strides[slot];
    steps[slot] = strides.back();
    std::int64_t bits = 0;
    for (std::size_t loop = 0; loop + 1 < strides.size(); ++loop) bits |= strides[loop];
    for (const Loops* other : others) {
      for (const std::int64_t stride : other->strides[slot]) bits |= stride;
    }
    keeps_alignment[slot] = bits % 4 == 0;
  }
}

bool VectorAxis::is_packed(std::size_t slot, const Tensor& tensor) const {
  return steps[slot] == 1 && keeps_alignment[slot] && is_vector_aligned(tensor);
}

VectorAxis vectors_if_packed(const Loops& along, std::initializer_list<const Loops*> others,
                             std::size_t slot, const Tensor& tensor) {
  if (along.sizes.back() % 4 != 0) return {};
  const VectorAxis axis(along, others);
  return axis.is_packed(slot, tensor) ? axis : VectorAxis();
}

bool is_aligned(const Tensor& tensor, std::int64_t bytes) {
  return (storage_of(tensor).memory().address + byte_offset(tensor)) % bytes == 0;
}

bool is_vector_aligned(const Tensor& tensor) {
  return is_aligned(tensor, 4 * item_bytes(tensor.dtype()));
}

bool is_wide(const Call& call) {
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    const TensorImpl& impl = call.operand(slot).impl();
    const Extent extent = extent_of(impl.shape, impl.strides);
    if (is_wide(std::max(extent.last - extent.first, element_count(impl.shape)))) return true;
  }
  return false;
}

void bind_places(KernelBuilder& kernel, const Call& call) {
  kernel.define("OUT", static_cast<std::int64_t>(call.out_slot()));
  kernel.text([&] {
    const std::size_t slots = call.index_slot() + 1;
    return fmt::format(
        "#define START(at) Index at[{0}]; {1}\n#define START_FROM(at, other) Index at[{0}]; {2}\n",
        slots, joined(slots, "; ", [](std::size_t i) { return fmt::format("at[{}] = 0", i); }),
        joined(slots, "; ", [](std::size_t i) { return fmt::format("at[{0}] = other[{0}]", i); }));
  });
}

void bind_loops(KernelBuilder& kernel, const char* name, const Loops& loops, std::size_t first,
                std::size_t last) {
  const std::size_t end = std::min(last, loops.strides.size());
  kernel.mark(static_cast<std::int64_t>(loops.rank() | first << 8 | end << 16));
  // The parameter NAME_loop is a loop's size, and NAME_loop_slot a slot's step along it.
  for (std::size_t loop = 0; loop < loops.rank(); ++loop) {
    if (loop > 0) kernel.index({name, loop}, loops.sizes[loop]);
    for (std::size_t slot = first; slot < end; ++slot) {
      kernel.index({name, static_cast<std::int64_t>(loop), static_cast<std::int64_t>(slot)},
                   loops.strides[slot][loop]);
    }
  }
  kernel.text([&] {
    std::string body = "Index remaining = position;";
    for (std::size_t loop = loops.rank(); loop-- > 0;) {
      const std::string digit = loop > 0 ? fmt::format("digit_{}", loop) : "remaining";
      if (loop > 0) body += fmt::format(" SPLIT_OFF({}, remaining, {}_{});", digit, name, loop);
      for (std::size_t slot = first; slot < end; ++slot) {
        body += fmt::format(" at[{0}] += {1} * {2}_{3}_{0};", slot, digit, name, loop);
      }
    }
    return fmt::format("#define STEP_{}(at, position) {{ {} }}\n", name, body);
  });
}

void bind_elements(KernelBuilder& kernel, std::size_t id, const Tensor& tensor) {
  kernel.buffer({"source", id}, tensor, Parameter::Kind::input);
  kernel.text([&] {
    const std::string element = fmt::format("source_{}[offset]", id);
    const DType dtype = tensor.dtype();
    return fmt::format("#define LOAD_{}(offset) {}\n", id,
                       is_narrow(dtype) ? from_bits("to_uint(" + element + ")", dtype) : element);
  });
}

void bind_vectors(KernelBuilder& kernel, std::size_t id, const Tensor& tensor) {
  kernel.buffer({"source", id}, tensor, Parameter::Kind::input, true);
  kernel.text([&] {
    const std::string unpack = joined(4, " ", [&](std::size_t i) {
      return fmt::format("values[{}] = {};", i, unpacked(i, tensor.dtype()));
    });
    return fmt::format(
        "#define READ_{0}(values, offset) {{ {1} raw = source_{0}[(offset) >> 2]; {2} }}\n", id,
        stored_type_name(tensor.dtype(), true), unpack);
  });
}

void bind_input(KernelBuilder& kernel, const Call& call, std::size_t slot, const VectorAxis& axis) {
  const Tensor& tensor = call.inputs[slot];
  if (axis.is_packed(slot, tensor)) return bind_vectors(kernel, slot, tensor);
  bind_elements(kernel, slot, tensor);
  const bool has_step = bind_step(kernel, slot, axis);
  kernel.text([&] {
    const std::string loads = joined(axis.width, " ", [&](std::size_t i) -> std::string {
      if (i > 0 && !has_step) return fmt::format("values[{}] = values[0];", i);
      return fmt::format("values[{}] = LOAD_{}({});", i, slot,
                         offset_text("offset", i, slot, has_step));
    });
    return fmt::format("#define READ_{}(values, offset) {{ {} }}\n", slot, loads);
  });
}

void bind_expression(KernelBuilder& kernel, const char* name, const Call& call, const Expr& expr,
                     DType dtype, const VectorAxis& axis) {
  kernel.mark(static_cast<std::int64_t>(expr.size() << 16) | axis.width << 8 |
              static_cast<int>(dtype));
  for (const Node& node : expr) {
    kernel.mark(std::bit_cast<std::int64_t>(std::array<std::uint8_t, 8>{
        static_cast<std::uint8_t>(node.op), static_cast<std::uint8_t>(node.type), node.args[0],
        node.args[1], node.args[2]}));
    const std::size_t slot = node.args[0];
    if (node.op == Op::constant) kernel.mark(std::bit_cast<std::int64_t>(node.constant));
    if (node.op == Op::input) bind_input(kernel, call, slot, axis);
    if (node.op == Op::param) kernel.scalar({"param", slot}, call.params[slot], node.type);
  }
  const bool index_has_step = uses(expr, Op::index) && bind_step(kernel, call.index_slot(), axis);
  kernel.text([&] {
    for (const std::string_view helper : helpers_of(expr, dtype)) kernel.need(helper);
    return expression_text(name, call, expr, dtype, axis.width, index_has_step);
  });
}

void bind_epilogue(KernelBuilder& kernel, const Call& call, const VectorAxis& axis) {
  bind_expression(kernel, "EPILOGUE", call, call.epilogue, call.out.dtype(), axis);
  bind_output(kernel, call, axis);
  kernel.text([&] {
    return fmt::format(
        "#define FINISH(results, at) {{ Out finished[{}]; "
        "EPILOGUE(finished, results, at); WRITE(finished, at[OUT]); }}\n",
        axis.width);
  });
}

void define_fragments(KernelBuilder& kernel, const MatrixCores& cores, bool is_bfloat) {
  kernel.define("LANES", cores.lanes);
  kernel.define("CORE_ROWS", cores.step[0]);
  kernel.define("CORE_COLUMNS", cores.step[1]);
  kernel.define("CORE_DEPTH", cores.step[2]);
  kernel.define("IS_BFLOAT", is_bfloat ? 1 : 0);
  for (const KernelFile& file : cores.preludes) kernel.include(file);
}

}  // namespace treadle::detail::gpu

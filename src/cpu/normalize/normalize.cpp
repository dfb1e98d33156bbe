#include <algorithm>
#include <optional>

#include "cpu/normalize/channel_groups.hpp"
#include "cpu/normalize/packed_rows.hpp"
#include "cpu/primitives.hpp"
#include "cpu/reduce/rows.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

NormalizeKernels kernels_for(Normalize::Kind kind, DType type) {
  switch (kind) {
    case Normalize::Kind::softmax: return softmax_kernels(type, false);
    case Normalize::Kind::log_softmax: return softmax_kernels(type, true);
    case Normalize::Kind::layer_norm: return layer_norm_kernels(type);
    case Normalize::Kind::rms_norm: return rms_norm_kernels(type);
  }
  unhandled();
}

bool is_too_large_for_caches(const Tensor& out) {
  return out.size() * item_bytes(out.dtype()) >= smallest_streamed_bytes;
}

/// All the call's rows, if it has the form that PackedRows describes.
std::optional<PackedRows> as_packed_rows(const Call& call, const Normalize& normalize) {
  const RowLoops loops = plan_rows(call);
  const auto is_packed = [&](std::size_t slot) {
    return call.operand(slot).dtype() == float32 && loops.reduced.strides[slot][0] == 1;
  };
  const std::int64_t length = loops.reduced.count();
  if (loops.kept.rank() > 1 || loops.reduced.rank() > 1 || length < shortest_line_along ||
      length > longest_whole_row || !is_packed(0) || !is_packed(call.out_slot())) {
    return std::nullopt;
  }
  PackedRows job{.kind = normalize.kind,
                 .rows = loops.kept.count(),
                 .length = length,
                 .in = data_of<float>(call.inputs[0]),
                 .in_step = loops.kept.strides[0][0],
                 .out = data_of<float>(call.out),
                 .out_step = loops.kept.strides[call.out_slot()][0],
                 .streams = is_too_large_for_caches(call.out),
                 .eps = static_cast<float>(normalize.eps)};
  if (epilogue_is_identity(call)) return job;

  // result * weight, and for layer norm, + bias
  const Expr& expr = call.epilogue;
  const auto shared_row = [&](const Node& node) -> const float* {
    const std::size_t slot = node.args[0];
    const bool is_row = node.op == Op::input && is_packed(slot) && loops.kept.strides[slot][0] == 0;
    return is_row ? data_of<float>(call.inputs[slot]) : nullptr;
  };
  const Node* product = &expr.back();
  if (job.kind == Normalize::Kind::layer_norm && product->op == Op::add) {
    job.bias = shared_row(expr[product->args[1]]);
    product = &expr[product->args[0]];
  }
  if (job.bias == nullptr && job.kind != Normalize::Kind::rms_norm) return std::nullopt;
  if (product->op != Op::multiply || expr[product->args[0]].op != Op::result) return std::nullopt;
  job.weight = shared_row(expr[product->args[1]]);
  return job.weight != nullptr ? std::optional(job) : std::nullopt;
}

void run_packed(const PackedRows& job) {
  // A task's first and last rows overlap with nothing, so it takes many where it can.
  const std::int64_t elements = std::clamp<std::int64_t>(
      job.rows * job.length / (2 * std::int64_t{thread_count()}), 3 << 10, 128 << 10);
  const std::int64_t per_task = ceil_div(elements, job.length);
  parallel_for(ceil_div(job.rows, per_task), [&](std::int64_t task) {
    PackedRows part = job;
    part.rows = std::min(per_task, job.rows - task * per_task);
    part.in += task * per_task * job.in_step;
    part.out += task * per_task * job.out_step;
    normalize_packed_rows(part);
  });
}

class Normalizer final : public RowWalk {
 public:
  Normalizer(const Call& call, const Normalize& normalize)
      : RowWalk(call, {{Op::input, call.inputs[0].dtype(), {0}}}, true),
        call_(call),
        eps_(normalize.eps),
        kernels_(kernels_for(normalize.kind, compute_type(call.inputs[0].dtype()))),
        keeps_exponentials_(normalize.kind == Normalize::Kind::softmax && has_whole_rows()),
        writes_out_(epilogue_is_identity(call) && element_steps()[call.out_slot()] == 1),
        streams_(writes_out_ && !keeps_exponentials_ && is_too_large_for_caches(call.out)),
        epilogue_(call, line_steps(), element_steps()) {
    if (!writes_out_) epilogue_.plan_traffic(call);
  }

 private:
  Surroundings around(const Visit& visit) const {
    const Chunk& chunk = visit.chunk;
    const std::size_t slot = call_.out_slot();
    const Lines out{data_of(call_.out) + visit.offsets[slot] * item_bytes(call_.out.dtype()),
                    line_steps()[slot]};
    const Lines spare{visit.spare, chunk.line_length()};
    const bool out_is_next = writes_out_ && has_whole_rows() && !streams_;
    return {writes_out_ ? out : spare,
            keeps_exponentials_,
            streams_,
            {visit.next, out_is_next ? out : visit.next}};
  }

  void summarize(const Visit& visit, const Summary& summary) const override {
    kernels_.summarize(visit.chunk, summary, around(visit));
  }
  void merge(const Summary& left, const Summary& right, const MergeSizes& sizes) const override {
    kernels_.merge(left, right, sizes);
  }
  void finish(const Group& group, const Summary& summary) const override {
    kernels_.finish(summary, group.rows, row_length(), eps_);
  }

  void revisit(const Visit& visit, const Summary& summary) const override {
    kernels_.apply(visit.chunk, summary, around(visit));
    if (streams_) finish_streaming();
    if (writes_out_) return;
    const std::int64_t length = visit.chunk.line_length();
    epilogue_.store(visit.offsets, visit.chunk.lines(), length, visit.spare, length);
  }

  const Call& call_;
  double eps_;
  NormalizeKernels kernels_;
  bool keeps_exponentials_;
  bool writes_out_;
  bool streams_;
  Evaluator epilogue_;
};

}  // namespace

void run(const Call& call, const Normalize& normalize) {
  if (const auto job = as_packed_rows(call, normalize)) return run_packed(*job);
  if (!normalize_channel_groups(call, normalize)) Normalizer(call, normalize).run();
}

}  // namespace treadle::detail::cpu

#include "cpu/primitives.hpp"
#include "cpu/rows.hpp"

namespace treadle::detail::cpu {
namespace {

using Kind = Normalize::Kind;

NormalizeKernels kernels_for(Kind kind, DType type) {
  if (kind == Kind::layer_norm) return layer_norm_kernels(type);
  return softmax_kernels(type, kind == Kind::log_softmax);
}

class Normalizer final : public RowWalk {
 public:
  Normalizer(const Call& call, const Normalize& normalize)
      : RowWalk(call, {{Op::input, call.inputs[0].dtype(), {0}}}, true),
        call_(call),
        eps_(normalize.eps),
        kernels_(kernels_for(normalize.kind, compute_type(call.inputs[0].dtype()))),
        keeps_exponentials_(normalize.kind == Kind::softmax && has_whole_rows()),
        writes_out_(epilogue_is_identity(call) && element_steps()[call.out_slot()] == 1),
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
    const bool out_is_next = writes_out_ && has_whole_rows();
    return {writes_out_ ? out : spare,
            keeps_exponentials_,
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
    if (writes_out_) return;
    const std::int64_t length = visit.chunk.line_length();
    epilogue_.store(visit.offsets, visit.chunk.lines(), length, visit.spare, length);
  }

  const Call& call_;
  double eps_;
  NormalizeKernels kernels_;
  bool keeps_exponentials_;
  bool writes_out_;
  Evaluator epilogue_;
};

}  // namespace

void run(const Call& call, const Normalize& normalize) { Normalizer(call, normalize).run(); }

}  // namespace treadle::detail::cpu

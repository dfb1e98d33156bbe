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
        epilogue_(call, line_steps(), element_steps()) {
    epilogue_.stream_if_large(call);
    writes_out_ =
        epilogue_is_identity(call) && element_steps()[call.out_slot()] == 1 && !epilogue_.streams();
  }

 private:
  void* kept(const Visit& visit) const { return keeps_exponentials_ ? visit.spare : nullptr; }

  void summarize(const Visit& visit, const Summary& summary) const override {
    kernels_.summarize(visit.chunk, summary, kept(visit));
  }
  void merge(const Summary& left, const Summary& right, const MergeSizes& sizes) const override {
    kernels_.merge(left, right, sizes);
  }
  void finish(const Group& group, const Summary& summary) const override {
    kernels_.finish(summary, group.rows, row_length(), eps_);
  }

  void revisit(const Visit& visit, const Summary& summary) const override {
    const Chunk& chunk = visit.chunk;
    if (writes_out_) {
      const std::size_t slot = call_.out_slot();
      std::byte* out = data_of(call_.out) + visit.offsets[slot] * item_bytes(call_.out.dtype());
      kernels_.apply(chunk, summary, kept(visit), out, line_steps()[slot]);
    } else {
      const std::int64_t length = chunk.line_length();
      kernels_.apply(chunk, summary, kept(visit), visit.spare, length);
      epilogue_.store(visit.offsets, chunk.lines(), length, visit.spare, length);
    }
  }

  const Call& call_;
  double eps_;
  NormalizeKernels kernels_;
  bool keeps_exponentials_;
  bool writes_out_ = false;
  Evaluator epilogue_;
};

}  // namespace

void run(const Call& call, const Normalize& normalize) { Normalizer(call, normalize).run(); }

}  // namespace treadle::detail::cpu

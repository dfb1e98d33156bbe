#include "cpu/primitives.hpp"
#include "cpu/reduce/product.hpp"
#include "cpu/reduce/rows.hpp"

namespace treadle::detail::cpu {
namespace {

using Kind = Reduce::Kind;

ReduceKernels kernels_for(const Reduce& reduce) {
  const DType type = compute_type(reduce.source.back().type);
  switch (reduce.kind) {
    case Kind::sum: return sum_kernels(type);
    case Kind::product: return prod_kernels(type);
    case Kind::max:
    case Kind::argmax: return extreme_kernels(type, true, finds_position(reduce.kind));
    case Kind::min:
    case Kind::argmin: return extreme_kernels(type, false, finds_position(reduce.kind));
  }
  unhandled();
}

class Reducer final : public RowWalk {
 public:
  Reducer(const Call& call, const Reduce& reduce)
      : RowWalk(call, reduce.source, false),
        kernels_(kernels_for(reduce)),
        result_field_(finds_position(reduce.kind) ? 1 : 0),
        epilogue_(call, PerSlot{}, kept_steps()) {}

 private:
  void summarize(const Visit& visit, const Summary& summary) const override {
    kernels_.summarize(visit.chunk, summary);
  }
  void merge(const Summary& left, const Summary& right, const MergeSizes& sizes) const override {
    kernels_.merge(left, right, sizes);
  }
  void finish(const Group& group, const Summary& summary) const override {
    epilogue_.store(group.offsets, 1, group.rows, summary.fields[result_field_]);
  }

  ReduceKernels kernels_;
  std::size_t result_field_;
  Evaluator epilogue_;
};

}  // namespace

void run(const Call& call, const Reduce& reduce) { Reducer(call, reduce).run(); }

}  // namespace treadle::detail::cpu

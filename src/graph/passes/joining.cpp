// Products of one input with several constant weights, such as a transformer's queries, keys and
// values, become one wider product. Its weights are laid side by side once, and the readers of each
// old result take its columns of the new one.
#include <map>

#include "graph/graph.hpp"

namespace treadle::detail {
namespace {

/// A launch costs little beside reading larger weights, which are thus not worth a copy.
constexpr std::int64_t most_weight_bytes = 16 << 20;
/// The same holds for larger results, which joining would keep alive together.
constexpr std::int64_t most_result_bytes = 128 << 20;
/// Rows of whole vectors keep every part as aligned as it was.
constexpr std::int64_t vector_bytes = 16;

std::int64_t columns_of(const Call& product) { return product.out.shape().back(); }

/// A view of a product's result, once that is part of rows of `width` columns.
std::optional<Tensor> widened(const Tensor& view, const Call& product, std::int64_t width) {
  const std::int64_t columns = columns_of(product);
  return with_steps(view, {product.out.size() / columns, columns}, {columns, 1}, {width, 1});
}

/// The last two axes of an input, broadcast to `rows` and the product's columns.
Tensor as_matrix(const Tensor& input, std::int64_t rows, const Call& product) {
  const Strides steps =
      broadcast_strides(input.shape(), input.strides(), product.out.shape().size());
  return view_of(input, {rows, columns_of(product)}, {steps[steps.size() - 2], steps.back()});
}

class Joiner {
 public:
  explicit Joiner(Graph& graph) : steps_(graph.steps), uses_(graph) {}

  void join_all() {
    const std::vector<Group> groups = find_groups();
    if (groups.empty()) return;
    // A product moves up to the first of its group, so the constants that it reads move ahead too.
    std::vector<Step> ordered;
    for (Step& step : steps_) {
      if (!is_constant(step.call.out)) continue;
      ordered.push_back(step);
      step.kind = Step::Kind::removed;
    }
    std::vector<Tensor> results;
    results.reserve(groups.size());
    for (const Group& group : groups) results.push_back(redirect_readers(group));
    for (std::size_t i = 0; i < groups.size(); ++i) join(groups[i], results[i], ordered);
    steps_.insert(steps_.begin(), ordered.begin(), ordered.end());
  }

 private:
  /// The positions of products that can be joined, in order.
  using Group = std::vector<std::size_t>;

  bool is_constant(const Tensor& x) const { return uses_.is_constant(storage_of(x)); }

  bool can_join(const Step& step) {
    const Call& call = step.call;
    if (step.kind != Step::Kind::compute || !call.is<Matmul>() || call.is_transient ||
        call.out.device().state().is_cpu() || can_fuse(step.fused()) || is_constant(call.out) ||
        !uses_.is_plain_value(call.out) || !is_row_major(call.out.shape(), call.out.strides())) {
      return false;
    }
    const Tensor& weight = call.inputs[1];
    const std::int64_t depth = call.inputs[0].shape().back();
    const std::int64_t columns = columns_of(call);
    const std::int64_t bytes = item_bytes(weight.dtype());
    const auto is_per_column = [&](const Tensor& x) {
      return is_constant(x) && (x.size() == 1 || x.size() == x.shape().back());
    };
    const auto takes_columns = [&](std::size_t reader) {
      return steps_[reader].kind == Step::Kind::compute &&
             std::ranges::all_of(steps_[reader].call.inputs, [&](const Tensor& view) {
               return &storage_of(view) != &storage_of(call.out) || widened(view, call, columns);
             });
    };
    return is_constant(weight) && weight.size() == depth * columns &&
           weight.size() * bytes <= most_weight_bytes &&
           (depth | columns) * bytes % vector_bytes == 0 &&
           std::all_of(call.inputs.begin() + 2, call.inputs.end(), is_per_column) &&
           std::ranges::all_of(uses_.readers(storage_of(call.out)), takes_columns);
  }

  std::vector<Group> find_groups() {
    std::vector<Group> groups;
    // By the shared input and the result's type and rows.
    std::map<std::string, std::vector<std::size_t>> open;
    for (std::size_t position = 0; position < steps_.size(); ++position) {
      if (!can_join(steps_[position])) continue;
      const Call& call = steps_[position].call;
      const Tensor& input = call.inputs[0];
      std::string key{static_cast<char>(call.out.dtype()), static_cast<char>(call.out.ndim())};
      append_bytes(key, call.out.size() / columns_of(call));
      append_bytes(key, &storage_of(input));
      append_bytes(key, input.impl().offset);
      append_layout(key, input);
      std::vector<std::size_t>& candidates = open[key];
      std::erase_if(candidates, [&](std::size_t group) {
        return uses_.is_written_between(storage_of(input), groups[group][0], position);
      });
      const auto found = std::ranges::find_if(candidates, [&](std::size_t group) {
        return has_same_formula(steps_[groups[group][0]].call, call);
      });
      if (found != candidates.end()) {
        groups[*found].push_back(position);
      } else {
        candidates.push_back(groups.size());
        groups.push_back({position});
      }
    }
    std::erase_if(groups, [&](const Group& group) {
      std::int64_t bytes = 0;
      for (const std::size_t position : group)
        bytes += storage_of(steps_[position].call.out).symbolic_bytes();
      return group.size() < 2 || bytes > most_result_bytes;
    });
    return groups;
  }

  /// Gives the joined result, which the readers then take their columns from.
  Tensor redirect_readers(const Group& group) {
    const Tensor& first = steps_[group[0]].call.out;
    Shape shape = first.shape();
    shape.back() = 0;
    for (const std::size_t position : group) shape.back() += columns_of(steps_[position].call);
    Tensor joined = allocate(shape, first.dtype(), first.device());
    std::int64_t start = 0;
    for (const std::size_t position : group) {
      const Call& product = steps_[position].call;
      for (const std::size_t reader : uses_.readers(storage_of(product.out))) {
        for (Tensor& view : steps_[reader].call.inputs) {
          if (&storage_of(view) != &storage_of(product.out)) continue;
          view = on_storage(widened(view, product, shape.back()).value_or(Tensor()),
                            joined.impl().storage, start);
        }
      }
      start += columns_of(product);
    }
    return joined;
  }

  /// Adds to `copies` the steps that lay the group's constants side by side.
  void join(const Group& group, const Tensor& joined, std::vector<Step>& copies) {
    Call wide = steps_[group[0]].call;
    const std::int64_t width = joined.shape().back();
    for (std::size_t slot = 1; slot < wide.inputs.size(); ++slot) {
      const std::int64_t rows = slot == 1 ? wide.inputs[0].shape().back() : 1;
      const Tensor like = as_matrix(wide.inputs[slot], rows, wide);
      const Strides steps = like.strides()[0] == 1 ? Strides{1, rows} : Strides{width, 1};
      const Tensor all = allocate({rows, width}, steps, like.dtype(), like.device());
      std::int64_t start = 0;
      for (const std::size_t position : group) {
        const Call& product = steps_[position].call;
        const Tensor part = as_matrix(product.inputs[slot], rows, product);
        const Tensor place = view_of(all, part.shape(), steps, start * steps[1]);
        copies.push_back({Step::Kind::compute, copy_call(product.name, part, place),
                          steps_[position].label + " joining"});
        start += columns_of(product);
      }
      wide.inputs[slot] = all;
    }
    wide.out = joined;
    std::string label;
    for (const std::size_t position : group) {
      label += (label.empty() ? "" : ", ") + steps_[position].label;
      steps_[position].kind = Step::Kind::removed;
    }
    steps_[group[0]] = {Step::Kind::compute, wide, label};
  }

  std::vector<Step>& steps_;
  Uses uses_;
};

}  // namespace

void join_products(Graph& graph) {
  Joiner(graph).join_all();
  graph.sweep();
}

}  // namespace treadle::detail

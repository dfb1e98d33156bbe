// Indexing, sorting and running totals.
#include "treadle/indexing.hpp"

#include "c_api/boundary.hpp"
#include "treadle/sorting.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

Selection selection_of(const treadle_tensor* x, treadle_tensor* const* indices, int32_t count) {
  if (count < 0) refuse("count must not be negative, got " + std::to_string(count));
  std::vector<AdvancedIndex> items(count, Slice{});
  for (int32_t i = 0; i < count; ++i) {
    if (const treadle_tensor* item = (&required(indices, "indices"))[i]) items[i] = tensor_of(item);
  }
  return {tensor_of(x), std::move(items)};
}

std::optional<DType> dtype_if_given(const treadle_dtype* dtype) {
  return dtype != nullptr ? std::optional(dtype_of(*dtype)) : std::nullopt;
}

CumulativeOptions cumulative_options(const int64_t* axis, const treadle_dtype* dtype,
                                     int include_initial, const Tensor& out) {
  return {.axis = optional_of(axis),
          .dtype = dtype_if_given(dtype),
          .include_initial = include_initial != 0,
          .out = out};
}

}  // namespace

treadle_status treadle_read_at(const treadle_tensor* x, treadle_tensor* const* indices,
                               int32_t count, treadle_tensor** result) {
  return make(__func__, result, [&] { return selection_of(x, indices, count).copy(); });
}

treadle_status treadle_assign_at(treadle_tensor* x, treadle_tensor* const* indices, int32_t count,
                                 const treadle_operand* source) {
  return guard(__func__,
               [&] { selection_of(x, indices, count).assign(required(source, "source").value); });
}

treadle_status treadle_put_along_axis(treadle_tensor* x, const treadle_tensor* indices,
                                      const treadle_operand* values, const int64_t* axis) {
  return guard(__func__, [&] {
    put_along_axis(tensor_of(x), tensor_of(indices), required(values, "values").value,
                   {optional_of(axis)});
  });
}

treadle_status treadle_index_add(const treadle_tensor* x, int64_t axis,
                                 const treadle_tensor* indices, const treadle_operand* source,
                                 double alpha, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    const Tensor& self = tensor_of(x);
    return index_add(self, axis, tensor_of(indices), required(source, "source").value,
                     {scalar_for(self.dtype(), alpha), into});
  });
}

treadle_status treadle_nonzero(const treadle_tensor* x, const int64_t* size,
                               treadle_tensor** results) {
  return guard(__func__, [&] { hand_out(nonzero(tensor_of(x), {optional_of(size)}), results); });
}

treadle_status treadle_repeat(const treadle_tensor* x, const treadle_operand* repeats,
                              const int64_t* axis, const int64_t* size, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return repeat(tensor_of(x), required(repeats, "repeats").value,
                  {.axis = optional_of(axis), .size = optional_of(size), .out = into});
  });
}

treadle_status treadle_bincount(const treadle_tensor* x, const treadle_tensor* weights,
                                int64_t minlength, const int64_t* size, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return bincount(tensor_of(x), {.weights = optional_tensor(weights),
                                   .minlength = minlength,
                                   .size = optional_of(size),
                                   .out = into});
  });
}

treadle_status treadle_one_hot(const treadle_tensor* indices, int64_t num_classes,
                               const treadle_dtype* dtype, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return one_hot(tensor_of(indices), {num_classes, dtype_if_given(dtype), into});
  });
}

treadle_status treadle_multinomial(const treadle_tensor* weights, int64_t num_samples,
                                   int replacement, const uint64_t* seed, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return multinomial(tensor_of(weights), num_samples,
                       {.replacement = replacement != 0, .seed = optional_of(seed), .out = into});
  });
}

treadle_status treadle_sort(const treadle_tensor* x, int64_t axis, int descending,
                            treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return sort(tensor_of(x), {.axis = axis, .descending = descending != 0, .out = into});
  });
}

treadle_status treadle_argsort(const treadle_tensor* x, int64_t axis, int descending,
                               treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return argsort(tensor_of(x), {.axis = axis, .descending = descending != 0, .out = into});
  });
}

treadle_status treadle_topk(const treadle_tensor* x, int64_t k, int64_t axis, int largest,
                            treadle_tensor** results) {
  return guard(__func__, [&] {
    const auto [values, indices] = topk(tensor_of(x), k, {.axis = axis, .largest = largest != 0});
    hand_out({values, indices}, results);
  });
}

treadle_status treadle_searchsorted(const treadle_tensor* sorted, const treadle_operand* values,
                                    const char* side, const treadle_tensor* sorter,
                                    treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return searchsorted(tensor_of(sorted), required(values, "values").value,
                        {text_or(side, "left"), optional_tensor(sorter), into});
  });
}

treadle_status treadle_isin(const treadle_operand* elements, const treadle_operand* members,
                            int invert, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return isin(required(elements, "elements").value, required(members, "members").value,
                {invert != 0, into});
  });
}

treadle_status treadle_unique_values(const treadle_tensor* x, const int64_t* size,
                                     treadle_tensor** result) {
  return make(__func__, result, [&] { return unique_values(tensor_of(x), {optional_of(size)}); });
}

treadle_status treadle_unique_counts(const treadle_tensor* x, const int64_t* size,
                                     treadle_tensor** results) {
  return guard(__func__, [&] {
    const auto [values, counts] = unique_counts(tensor_of(x), {optional_of(size)});
    hand_out({values, counts}, results);
  });
}

treadle_status treadle_unique_inverse(const treadle_tensor* x, const int64_t* size,
                                      treadle_tensor** results) {
  return guard(__func__, [&] {
    const auto [values, inverse] = unique_inverse(tensor_of(x), {optional_of(size)});
    hand_out({values, inverse}, results);
  });
}

treadle_status treadle_unique_all(const treadle_tensor* x, const int64_t* size,
                                  treadle_tensor** results) {
  return guard(__func__, [&] {
    const auto [values, indices, inverse, counts] = unique_all(tensor_of(x), {optional_of(size)});
    hand_out({values, indices, inverse, counts}, results);
  });
}

treadle_status treadle_cumulative_sum(const treadle_tensor* x, const int64_t* axis,
                                      const treadle_dtype* dtype, int include_initial,
                                      treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return cumulative_sum(tensor_of(x), cumulative_options(axis, dtype, include_initial, into));
  });
}

treadle_status treadle_cumulative_prod(const treadle_tensor* x, const int64_t* axis,
                                       const treadle_dtype* dtype, int include_initial,
                                       treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return cumulative_prod(tensor_of(x), cumulative_options(axis, dtype, include_initial, into));
  });
}

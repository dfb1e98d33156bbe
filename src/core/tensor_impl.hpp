#pragma once

#include <cstdint>
#include <memory>

#include "treadle/tensor.hpp"

namespace treadle::detail {

class History;
class Storage;
struct StandIn;

/// What a Tensor handle points to. Its layout never changes: a new view is a new TensorImpl.
struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> storage, DType dtype, const Shape& shape,
             const Strides& strides, std::int64_t offset)
      : storage(std::move(storage)), dtype(dtype), offset(offset), shape(shape), strides(strides) {}

  std::shared_ptr<Storage> storage;
  DType dtype;
  /// Of the first element from the start of the storage, in elements.
  std::int64_t offset;
  Shape shape;
  Strides strides;
  /// For a view, the tensor that holds its history, which is itself no view.
  Tensor base;
  /// Null unless it needs gradients. The storage cannot hold it, since a history holds storages.
  std::shared_ptr<History> history;
  /// Null unless it comes from an argument of a traced function.
  std::shared_ptr<StandIn> stand_in;
};

/// Another view of the same storage, whose first element is `shift` elements on from `base`'s.
inline Tensor view_of(const Tensor& base, const Shape& shape, const Strides& strides,
                      std::int64_t shift = 0) {
  const TensorImpl& impl = base.impl();
  auto view =
      std::make_shared<TensorImpl>(impl.storage, impl.dtype, shape, strides, impl.offset + shift);
  view->base = impl.base.defined() ? impl.base : base;
  view->stand_in = impl.stand_in;
  return Tensor(std::move(view));
}

}  // namespace treadle::detail

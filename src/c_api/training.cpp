// Gradients and optimisers.
#include "treadle/training.hpp"

#include "c_api/boundary.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

// NOLINTNEXTLINE(readability-identifier-naming): the C header's name
struct treadle_optimizer {
  std::unique_ptr<Optimizer> value;
};

treadle_status treadle_set_requires_grad(treadle_tensor* x, int wanted) {
  return guard(__func__, [&] { tensor_of(x).requires_grad(wanted != 0); });
}

treadle_status treadle_backward(const treadle_tensor* x, const treadle_tensor* gradient) {
  return guard(__func__, [&] { tensor_of(x).backward(optional_tensor(gradient)); });
}

treadle_status treadle_grad(const treadle_tensor* x, treadle_tensor** result) {
  return give(__func__, result, [&] {
    const Tensor grad = tensor_of(x).grad();
    return grad.defined() ? new treadle_tensor{grad} : nullptr;
  });
}

treadle_status treadle_zero_grad(treadle_tensor* x) {
  return guard(__func__, [&] { tensor_of(x).zero_grad(); });
}

treadle_status treadle_detach(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return tensor_of(x).detach(); });
}

treadle_status treadle_no_grad_scope(treadle_scope** result) {
  return make(__func__, result, [&] { return std::make_shared<no_grad>(); });
}

treadle_status treadle_clip_grad_norm(treadle_tensor* const* parameters, int64_t count,
                                      double max_norm, double norm_type, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return clip_grad_norm(tensors_of(parameters, count), max_norm, {.norm_type = norm_type});
  });
}

treadle_status treadle_sgd(treadle_tensor* const* parameters, int64_t count, double lr,
                           double momentum, double weight_decay, int nesterov,
                           treadle_optimizer** result) {
  return make(__func__, result, [&] {
    return std::make_unique<SGD>(tensors_of(parameters, count),
                                 SGDOptions{.lr = lr,
                                            .momentum = momentum,
                                            .weight_decay = weight_decay,
                                            .nesterov = nesterov != 0});
  });
}

treadle_status treadle_adamw(treadle_tensor* const* parameters, int64_t count, double lr,
                             double beta1, double beta2, double eps, double weight_decay,
                             treadle_optimizer** result) {
  return make(__func__, result, [&] {
    return std::make_unique<AdamW>(tensors_of(parameters, count),
                                   AdamWOptions{lr, {beta1, beta2}, eps, weight_decay});
  });
}

treadle_status treadle_optimizer_step(treadle_optimizer* optimizer) {
  return guard(__func__, [&] { required(optimizer, "optimizer").value->step(); });
}

treadle_status treadle_optimizer_step_if_finite(treadle_optimizer* optimizer,
                                                treadle_tensor** result) {
  return make(__func__, result,
              [&] { return required(optimizer, "optimizer").value->step_if_finite(); });
}

treadle_status treadle_optimizer_zero_grad(treadle_optimizer* optimizer) {
  return guard(__func__, [&] { required(optimizer, "optimizer").value->zero_grad(); });
}

treadle_status treadle_optimizer_set_lr(treadle_optimizer* optimizer, double lr) {
  return guard(__func__, [&] { required(optimizer, "optimizer").value->lr(lr); });
}

void treadle_optimizer_release(treadle_optimizer* optimizer) { delete optimizer; }

// The gradients and optimisers of treadle.h. See docs/guide/training.md.
#ifndef TREADLE_C_TRAINING_H
#define TREADLE_C_TRAINING_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

TREADLE_API treadle_status treadle_set_requires_grad(treadle_tensor* x, int wanted);
/// `gradient` may be null if `x` has one element.
TREADLE_API treadle_status treadle_backward(const treadle_tensor* x,
                                            const treadle_tensor* gradient);
/// The result is null if `x` has none.
TREADLE_API treadle_status treadle_grad(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_zero_grad(treadle_tensor* x);
TREADLE_API treadle_status treadle_detach(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_no_grad_scope(treadle_scope** result);
/// The result is the norm that the gradients had. A `norm_type` of 2 is the usual one.
TREADLE_API treadle_status treadle_clip_grad_norm(treadle_tensor* const* parameters, int64_t count,
                                                  double max_norm, double norm_type,
                                                  treadle_tensor** result);

typedef struct treadle_optimizer treadle_optimizer;  // NOLINT(readability-identifier-naming)

TREADLE_API treadle_status treadle_sgd(treadle_tensor* const* parameters, int64_t count, double lr,
                                       double momentum, double weight_decay, int nesterov,
                                       treadle_optimizer** result);
TREADLE_API treadle_status treadle_adamw(treadle_tensor* const* parameters, int64_t count,
                                         double lr, double beta1, double beta2, double eps,
                                         double weight_decay, treadle_optimizer** result);
TREADLE_API treadle_status treadle_optimizer_step(treadle_optimizer* optimizer);
/// The result is a bool of rank 0, which says whether the step was taken.
TREADLE_API treadle_status treadle_optimizer_step_if_finite(treadle_optimizer* optimizer,
                                                            treadle_tensor** result);
TREADLE_API treadle_status treadle_optimizer_zero_grad(treadle_optimizer* optimizer);
TREADLE_API treadle_status treadle_optimizer_set_lr(treadle_optimizer* optimizer, double lr);
TREADLE_API void treadle_optimizer_release(treadle_optimizer* optimizer);

#ifdef __cplusplus
}
#endif

#endif

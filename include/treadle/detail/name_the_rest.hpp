#pragma once

namespace treadle::detail {

/// A member of an options struct that no value fits, so that the options after it must be named.
/// Without it `sum(x, {0, 1})` would mean axis 0 with `keepdims`. Write `{.axis = {0, 1}}`.
struct NameTheRest {
  explicit NameTheRest() = default;
};

}  // namespace treadle::detail

#pragma once

#include <string>
#include <string_view>

namespace treadle::detail {

/// Refuses any word but "mean", "sum" and "none".
void check_loss_reduction(std::string_view op, const std::string& reduction);

}  // namespace treadle::detail

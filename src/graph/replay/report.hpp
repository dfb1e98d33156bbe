#pragma once

#include <filesystem>

#include "graph/replay/plan.hpp"

namespace treadle::detail {

/// Makes one call, and saves each job's time in Chrome's trace event format.
void save_profile(Plan& plan, const std::vector<Tensor>& arguments, Workspace& workspace,
                  const std::filesystem::path& path);

}  // namespace treadle::detail

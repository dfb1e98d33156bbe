// What the disk cache holds, for the `treadle` command. It is exported for that alone: this header
// is not installed, and promises nothing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "treadle/detail/export.hpp"

namespace treadle::detail::gpu {

struct CacheContents {
  struct File {
    std::filesystem::path path;
    std::int64_t bytes = 0;
  };
  struct Part {
    std::string name;
    std::vector<File> files{};
  };

  /// Empty if there is none.
  std::filesystem::path folder;
  std::vector<Part> parts{};
};

/// Only files that a CacheEntry wrote, since the folder may be one that holds others too.
TREADLE_API CacheContents cache_contents();

}  // namespace treadle::detail::gpu

// The index of a sharded checkpoint, as Hugging Face writes it:
// {"metadata": {"total_size": 24}, "weight_map": {"name": "model-00001-of-00002.safetensors"}}
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "io/source.hpp"
#include "treadle/files.hpp"

namespace treadle::detail::io {

struct ShardIndex {
  struct Listed {
    std::string name;
    /// A position in `shards`.
    std::size_t shard;
  };

  std::vector<Listed> tensors;
  /// Paths from the index's folder, with no part that leads out of it.
  std::vector<std::string> shards;
  /// A value that is not a string is given as its JSON text.
  Metadata metadata;
};

ShardIndex read_shard_index(Source& source);

}  // namespace treadle::detail::io

// Memory that other code can write without telling the library.
#pragma once

#include <memory>

#include "treadle/detail/lending.hpp"

namespace treadle::detail {

class Storage;

/// The values that a storage had before its next loan.
struct Snapshot {
  /// Null until that loan begins.
  std::shared_ptr<Storage> copy;
};

/// While the caller holds it, a loan of the storage begins by making the copy.
std::shared_ptr<const Snapshot> snapshot_before_loan(Storage& storage);

}  // namespace treadle::detail

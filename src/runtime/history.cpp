#include "runtime/history.hpp"

#include "treadle/training.hpp"

namespace treadle {
namespace {

// A count, not a saved flag, since Python's generators can close scopes in any order.
thread_local int open_scopes = 0;

}  // namespace

no_grad::no_grad() { ++open_scopes; }
no_grad::~no_grad() { --open_scopes; }

bool detail::is_recording() { return open_scopes == 0; }

}  // namespace treadle

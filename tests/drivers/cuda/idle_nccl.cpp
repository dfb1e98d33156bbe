// A libnccl.so.2 that moves nothing. With IDLE_NCCL_DEAD_PEER, it reports that a peer has gone.
#include <cstdlib>

namespace {

constexpr int remote_error = 6;
int polls_until_noticed = 100;
bool is_aborted = false;

int use_communicator() {
  if (is_aborted) std::abort();
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
#pragma GCC visibility push(default)
extern "C" {

const char* ncclGetErrorString() { return is_aborted ? "remote process exited" : "not aborted"; }
int ncclGetUniqueId() { return 0; }
int ncclCommInitRank() { return 0; }
int ncclAllReduce() { return use_communicator(); }
int ncclBroadcast() { return use_communicator(); }
int ncclAllGather() { return use_communicator(); }
int ncclCommGetAsyncError(void* /*communicator*/, int* status) {
  const bool is_noticed =
      std::getenv("IDLE_NCCL_DEAD_PEER") != nullptr && --polls_until_noticed <= 0;
  *status = is_noticed ? remote_error : 0;
  return use_communicator();
}
int ncclCommAbort() {
  use_communicator();
  is_aborted = true;
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

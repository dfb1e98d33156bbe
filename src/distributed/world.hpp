// The processes, as MPI joins them.
#pragma once

#include <mpi.h>

#include <string>
#include <string_view>
#include <vector>

#include "runtime/transport.hpp"

namespace treadle::distributed {

/// Its callers take turns. It is never destroyed.
class World final : public Peers, public Transport {
 public:
  static World& get();

  int local_rank() const { return local_rank_; }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool agree(std::string_view op, const std::string& call, bool vote) override;
  std::vector<std::string> gather_text(const std::string& text) override;
  void broadcast_bytes(void* bytes, std::size_t count, int root) override;

  const char* name() const override { return "mpi"; }
  Device device() const override { return treadle::device("cpu"); }
  void all_reduce(const Tensor& values, Reduction reduction) override;
  void broadcast(const Tensor& values, int root) override;
  void all_gather(const Tensor& own, const Tensor& all) override;

 private:
  struct Poll {
    bool calls_match = false;
    bool all_vote = false;
  };

  World();
  Poll poll(const std::string& call, bool vote, bool leaves);
  static int leave(MPI_Comm self, int key, void* world, void* unused);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  /// This process or another has left.
  bool has_ended_ = false;
};

}  // namespace treadle::distributed

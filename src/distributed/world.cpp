#include "distributed/world.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "treadle/detail/lending.hpp"

namespace treadle::distributed {
namespace {

using detail::fail;

/// MPI counts in an int.
constexpr std::size_t most_in_message = std::size_t{1} << 30;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<DeviceError>("MPI failed: {}", text.data());
}

bool is_finalized() {
  int answer = 0;
  MPI_Finalized(&answer);
  return answer != 0;
}

void start_mpi() {
  if (is_finalized()) fail<DeviceError>("distributed: MPI has already been finalised");
  int is_started = 0;
  check(MPI_Initialized(&is_started));
  if (is_started != 0) return;
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  static const pid_t starter = getpid();
  // A forked child inherits the handler, but is not one of MPI's processes.
  static_cast<void>(std::atexit([] {
    if (getpid() == starter && !is_finalized()) MPI_Finalize();
  }));
}

MPI_Datatype mpi_type(DType dtype) {
  switch (detail::computed_as(dtype)) {
    case detail::ComputeType::float32: return MPI_FLOAT;
    case detail::ComputeType::float64: return MPI_DOUBLE;
    case detail::ComputeType::int32: return MPI_INT32_T;
    case detail::ComputeType::int64: return MPI_INT64_T;
    case detail::ComputeType::uint32: return MPI_UINT32_T;
    case detail::ComputeType::uint64: return MPI_UINT64_T;
    case detail::ComputeType::bool_: break;
  }
  detail::unhandled();
}

}  // namespace

World& World::get() {
  static World& world = *new World;
  return world;
}

World::World() {
  start_mpi();
  // On a communicator of its own, its messages never meet the program's.
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_));
  check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(communicator_, &rank_));
  check(MPI_Comm_size(communicator_, &size_));
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine));
  check(MPI_Comm_rank(machine, &local_rank_));
  check(MPI_Comm_free(&machine));
  // MPI_Finalize deletes this attribute first, whoever calls it.
  int key = 0;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, &World::leave, &key, nullptr));
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this));
}

int World::leave(MPI_Comm /*self*/, int /*key*/, void* world, void* /*unused*/) {
  // Without a last word, a process that ends early would leave the others waiting for good.
  World& self = *static_cast<World*>(world);
  try {
    if (!self.has_ended_) self.poll("", false, true);
  } catch (const Error&) {
    return MPI_ERR_OTHER;
  }
  return MPI_SUCCESS;
}

World::Poll World::poll(const std::string& call, bool vote, bool leaves) {
  const auto hash = static_cast<std::int64_t>(std::hash<std::string>()(call));
  std::array<std::int64_t, 4> words{hash, ~hash, vote ? 0 : 1, leaves ? 1 : 0};
  check(
      MPI_Allreduce(MPI_IN_PLACE, words.data(), words.size(), MPI_INT64_T, MPI_MAX, communicator_));
  has_ended_ = words[3] != 0;
  return {words[0] == ~words[1], words[2] == 0};
}

bool World::agree(std::string_view op, const std::string& call, bool vote) {
  const std::string described = fmt::format("{} {}", op, call);
  const Poll result = has_ended_ ? Poll{} : poll(described, vote, false);
  if (has_ended_) fail<DeviceError>("{}: one of the processes has ended", op);
  if (result.calls_match) return result.all_vote;
  const std::vector<std::string> calls = gather_text(described);
  std::size_t other = 1;
  while (other + 1 < calls.size() && calls[other] == calls[0]) ++other;
  fail<ArgumentError>(
      "{}: every process must make the same call, got {} in rank 0 and {} in rank {}", op, calls[0],
      calls[other], other);
}

std::vector<std::string> World::gather_text(const std::string& text) {
  constexpr int length = 512;
  std::vector<std::array<char, length>> lines(size_);
  text.copy(lines[rank_].data(), length - 1);
  check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, lines.data(), length, MPI_CHAR, communicator_));
  std::vector<std::string> texts;
  texts.reserve(lines.size());
  for (const auto& line : lines) texts.emplace_back(line.data());
  return texts;
}

void World::broadcast_bytes(void* bytes, std::size_t count, int root) {
  for (std::size_t done = 0; done < count; done += most_in_message) {
    const auto piece = static_cast<int>(std::min(count - done, most_in_message));
    check(MPI_Bcast(static_cast<char*>(bytes) + done, piece, MPI_BYTE, root, communicator_));
  }
}

void World::all_reduce(const Tensor& values, Reduction reduction) {
  const DType dtype = values.dtype();
  MPI_Op operation = MPI_SUM;
  switch (reduction) {
    case Reduction::sum: break;
    case Reduction::max: operation = MPI_MAX; break;
    case Reduction::min: operation = MPI_MIN; break;
  }
  const auto count = static_cast<std::size_t>(values.size());
  for (std::size_t done = 0; done < count; done += most_in_message) {
    check(MPI_Allreduce(MPI_IN_PLACE,
                        static_cast<char*>(detail::address_of(values)) + done * itemsize(dtype),
                        static_cast<int>(std::min(count - done, most_in_message)), mpi_type(dtype),
                        operation, communicator_));
  }
}

void World::broadcast(const Tensor& values, int root) {
  broadcast_bytes(detail::address_of(values), bytes_of(values), root);
}

void World::all_gather(const Tensor& own, const Tensor& all) {
  if (bytes_of(all) <= most_in_message) {
    const auto bytes = static_cast<int>(bytes_of(own));
    return check(MPI_Allgather(detail::address_of(own), bytes, MPI_BYTE, detail::address_of(all),
                               bytes, MPI_BYTE, communicator_));
  }
  all(rank_).assign(own);
  for (int root = 0; root < size_; ++root) broadcast(all(root), root);
}

}  // namespace treadle::distributed

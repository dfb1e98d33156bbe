// What a traced function did. Steps depend on each other only through the storages that they read
// and write, so views and writes in place need no form of their own.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/fusing.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail {

/// Makes the task that does an opaque step's work, from the step's inputs.
using MakeTask = std::function<std::unique_ptr<Task>(std::span<const Tensor>)>;

struct Step {
  enum class Kind : std::uint8_t {
    compute,
    /// Copies the call's one input to another device.
    transfer,
    /// Writes a new random key.
    draw,
    /// A user's kernel, which may read all of its inputs and write any part of `out`, which is one
    /// of them. For each further output, a step with no task follows it.
    opaque,
    removed,
  };

  Kind kind = Kind::compute;
  Call call;
  /// The user's operations that went into it.
  std::string label;
  MakeTask make_task{};
  /// Only the last pass sets these: see `FusedCall`.
  std::shared_ptr<const Call> prologue{};
  std::shared_ptr<const Call> gate{};
  /// Whether it is handed to the back end together with the step before it.
  bool joins_previous = false;

  FusedCall fused() const { return {&call, prologue.get(), gate.get()}; }
  /// The call's inputs, and those of what runs inside it.
  std::vector<Tensor> reads() const;

  bool is_map() const { return kind == Kind::compute && call.is<Map>(); }
  /// Even on constant inputs. The user's own function on the CPU may give something new each time.
  bool runs_every_time() const {
    return kind == Kind::draw || call.is_transient ||
           (kind == Kind::opaque && call.out.device().state().is_cpu());
  }
};

using StorageSet = std::unordered_set<const Storage*>;

/// A storage is an argument's placeholder, a captured tensor's real memory, or else a temporary.
struct Graph {
  std::vector<Step> steps;
  std::vector<Tensor> arguments;
  /// Temporaries that each call hands over to the caller.
  std::vector<Tensor> results;

  void sweep() {
    std::erase_if(steps, [](const Step& step) { return step.kind == Step::Kind::removed; });
  }
};

/// The memory that one step or task touches.
struct Access {
  std::vector<const Storage*> reads;
  std::vector<const Storage*> writes;
  /// What it writes is no constant, whatever it reads.
  bool varies = false;
};

/// The storages that a graph's caller sees.
class Boundary {
 public:
  explicit Boundary(const Graph& graph);

  bool is_argument(const Storage& storage) const { return arguments_.contains(&storage); }
  bool is_result(const Storage& storage) const { return results_.contains(&storage); }
  /// A temporary that the caller never sees.
  bool is_private(const Storage& storage) const {
    return storage.is_symbolic() && !is_argument(storage) && !is_result(storage);
  }

 private:
  StorageSet arguments_;
  StorageSet results_;
};

/// Who touches each storage, by position in a sequence of steps or tasks.
class Uses : public Boundary {
 public:
  explicit Uses(const Graph& graph);
  Uses(const Graph& graph, const std::vector<Access>& accesses);

  const std::set<std::size_t>& readers(const Storage& storage) {
    return users_of(&storage).readers;
  }
  const std::set<std::size_t>& writers(const Storage& storage) {
    return users_of(&storage).writers;
  }
  /// Whether it is written after position `first` and before `last`.
  bool is_written_between(const Storage& storage, std::size_t first, std::size_t last);
  /// Whether these hold the same values at both positions.
  template <class Tensors>
  bool are_unchanged(const Tensors& tensors, std::size_t first, std::size_t last) {
    return std::ranges::none_of(tensors, [&](const Tensor& tensor) {
      return is_written_between(storage_of(tensor), first, last);
    });
  }

  /// Whether `out` is all of a private storage that nothing else writes: a value, free to be moved.
  bool is_plain_value(const Tensor& out);
  /// Whether it changes only when the user writes a captured tensor.
  bool is_constant(const Storage& storage) const;

  /// Keeps the readers current when the call at `position` is replaced, or with null, removed.
  void replace_reads(std::size_t position, const Call& before, const Call* after);

 private:
  struct Users {
    const Storage* storage;
    std::set<std::size_t> readers{};
    std::set<std::size_t> writers{};
    bool varies = false;
  };

  Users& users_of(const Storage* storage);
  bool varies_by_itself(const Users& users) const;
  void find_varying(const std::vector<Access>& accesses);

  /// In the order of first use. Going through a hash table's order would miss the cache each time.
  std::deque<Users> users_;
  std::unordered_map<const Storage*, Users*> by_storage_;
};

/// Whether `view` is every element of its symbolic storage, once.
bool covers_storage(const Tensor& view);

/// The same elements, once a storage that is a row-major array of `sizes` has other strides.
/// Nothing if an axis of the view runs across several of the array's, as when it is flattened.
std::optional<Tensor> with_steps(const Tensor& view, const Shape& sizes, const Strides& before,
                                 const Strides& after);

/// Whether two calls do the same, if they have the same operands.
bool has_same_formula(const Call& a, const Call& b);

/// Whether the call's back end can run it in one launch with others.
bool can_fuse(const FusedCall& fused);

/// Adds the type, shape and strides to a key.
void append_layout(std::string& key, const Tensor& tensor);

// The passes, in the order in which they run.

/// A temporary that is wholly overwritten becomes a new one, so that `x += y` fuses as `x + y`
/// does.
void rename_overwritten(Graph& graph);
/// A step whose result is unused still checks its indices.
void remove_dead_steps(Graph& graph);
/// Between convolutions, a pixel's channels then load as vectors on every back end.
void put_channels_last(Graph& graph);
/// A temporary's readers take it in place of a copy that has the same strides.
void remove_copies(Graph& graph);
void merge_repeated_steps(Graph& graph);
/// A constant scale and shift for each channel, as in batch norm, moves into the convolution before
/// it.
void fold_into_convolutions(Graph& graph);
/// Maps move into the expressions that read them, then become epilogues of what they read.
void fuse(Graph& graph);
/// On a GPU, products of one input with several constant weights become one.
void join_products(Graph& graph);
/// A GPU's recording cannot hold a step that reads an argument, so a small one that many steps
/// read, such as a mask, is first copied to a temporary.
void stage_arguments(Graph& graph);
/// On a GPU, short calls take in the norms, Maps and gates before them, and share launches.
void fuse_launches(Graph& graph);

}  // namespace treadle::detail

// A file of named tensors, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/disk.hpp"
#include "io/stored_tensor.hpp"
#include "treadle/files.hpp"

namespace treadle::detail::io {

/// Opening one lists its members, and refuses only what is wrong with the file as a whole. What is
/// wrong with one member is refused when that member is wanted.
class TensorFile {
 public:
  explicit TensorFile(InputFile& file) : file_(file) {}
  TensorFile(const TensorFile&) = delete;
  TensorFile& operator=(const TensorFile&) = delete;
  virtual ~TensorFile() = default;

  /// Checks all that is wanted before it takes memory for any of it.
  NamedTensors load(Device device, const LoadOptions& options);
  virtual Metadata read_metadata() = 0;

  // Members are numbered in the order in which the file lists them.
  std::size_t member_count() const { return members_.size(); }
  const std::string& name_of(std::size_t number) const { return members_[number].name; }
  std::optional<std::size_t> find(std::string_view name) const;
  /// Refuses a member that cannot be loaded.
  StoredTensor describe(std::size_t number);
  /// Onto the CPU, once `describe` has accepted it.
  virtual Tensor read(std::size_t number, std::optional<DType> float_type) = 0;

 protected:
  InputFile& file() const { return file_; }
  /// Members are read by rising `position`, which spares seeks.
  void add_member(std::string name, std::uint64_t position);

 private:
  struct Member {
    std::string name;
    std::uint64_t position;
    bool is_repeated = false;
  };

  virtual StoredTensor describe_member(std::size_t number) = 0;
  /// Once every member is described, refuses a file that holds more than it lists.
  virtual void check_listing() const {}

  std::size_t number_of(const std::string& name) const;
  /// The end of a message about the member `refused`. It is empty if no other can be loaded.
  std::string advice_on_the_rest(std::size_t refused);

  InputFile& file_;
  std::deque<Member> members_;
  std::map<std::string_view, std::size_t> numbers_;
};

}  // namespace treadle::detail::io

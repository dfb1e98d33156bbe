// A sharded checkpoint is an index, and the .safetensors files that it names.
#include <exception>
#include <utility>

#include "io/formats.hpp"
#include "io/formats/shard_index.hpp"

namespace treadle::detail::io {
namespace {

/// One shard is open at a time, since there may be more of them than a process can keep open.
class ShardedFile final : public TensorFile {
 public:
  ShardedFile(InputFile& file, std::filesystem::path folder)
      : TensorFile(file), folder_(std::move(folder)), index_(read_shard_index(file)) {
    for (ShardIndex::Listed& listed : index_.tensors) {
      add_member(std::move(listed.name), listed.shard);
    }
  }

  Metadata read_metadata() override {
    Metadata all = index_.metadata;
    for (std::size_t shard = 0; shard < index_.shards.size(); ++shard) {
      for (const auto& [name, value] : open_shard(shard).read_metadata()) {
        std::string free_name = name;
        while (all.try_emplace(free_name, value).first->second != value) {
          free_name.insert(0, index_.shards[shard] + ':');
        }
      }
    }
    return all;
  }

  Tensor read(std::size_t number, std::optional<DType> float_type) override {
    // Its shard may have changed since it was last open.
    describe_member(number);
    return shard_->read(number_in_shard(number), float_type);
  }

 private:
  StoredTensor describe_member(std::size_t number) override {
    TensorFile& shard = open_shard(index_.tensors[number].shard);
    return shard.describe(number_in_shard(number));
  }

  void check_listing() const override {
    if (unlisted_.empty()) return;
    file().refuse("the index does not list {}; to load only what it lists, pass that as names=",
                  unlisted_);
  }

  std::size_t number_in_shard(std::size_t number) const {
    if (const auto found = shard_->find(name_of(number))) return *found;
    shard_file_->refuse("it has no tensor {}, though the index says so", quote(name_of(number)));
  }

  TensorFile& open_shard(std::size_t shard) {
    if (std::exchange(shard_number_, shard) != shard) {
      refusal_ = nullptr;
      try {
        replace_shard(index_.shards[shard]);
      } catch (...) {
        refusal_ = std::current_exception();
      }
    }
    if (refusal_) std::rethrow_exception(refusal_);
    return *shard_;
  }

  void replace_shard(const std::string& name) {
    shard_.reset();
    InputFile& input = shard_file_.emplace(file().label() + ", shard", folder_ / path_of(name));
    if (detect_format(input) != Format::safetensors) {
      input.refuse("a shard must be a .safetensors file, which PyTorch's .bin files are not");
    }
    shard_ = open_safetensors(input);
    for (std::size_t number = 0; number < shard_->member_count() && unlisted_.empty(); ++number) {
      const std::string& tensor = shard_->name_of(number);
      if (!find(tensor)) unlisted_ = fmt::format("tensor {} of {}", quote(tensor), quote(name));
    }
  }

  std::filesystem::path folder_;
  ShardIndex index_;
  /// The first tensor that was seen in a shard and is not in the index, in words.
  std::string unlisted_;
  // Of the shard that was last wanted. A refusal is kept, so that a bad header is parsed once.
  std::optional<std::size_t> shard_number_;
  std::optional<InputFile> shard_file_;
  std::unique_ptr<TensorFile> shard_;
  std::exception_ptr refusal_;
};

}  // namespace

std::unique_ptr<TensorFile> open_shards(InputFile& index, std::filesystem::path folder) {
  return std::make_unique<ShardedFile>(index, std::move(folder));
}

}  // namespace treadle::detail::io

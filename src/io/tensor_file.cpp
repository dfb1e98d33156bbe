#include "io/tensor_file.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace treadle::detail::io {

NamedTensors TensorFile::load(Device device, const LoadOptions& options) {
  const auto& names = options.names.list;
  NamedTensors tensors;
  std::vector<std::pair<std::size_t, Tensor*>> wanted;
  for (std::size_t i = 0; i < (names ? names->size() : members_.size()); ++i) {
    const std::size_t number = names ? number_of((*names)[i]) : i;
    const auto [place, is_new] = tensors.try_emplace(name_of(number));
    if (is_new) wanted.emplace_back(number, &place->second);
  }
  std::sort(wanted.begin(), wanted.end(), [&](const auto& a, const auto& b) {
    return std::pair(members_[a.first].position, a.first) <
           std::pair(members_[b.first].position, b.first);
  });

  const auto with_advice = [&](std::size_t number, auto action) {
    try {
      return action();
    } catch (const FormatError& error) {
      if (names) throw;
      throw FormatError(error.what() + advice_on_the_rest(number));
    }
  };
  std::int64_t total = 0;
  for (const auto& each : wanted) {
    const StoredTensor stored = with_advice(each.first, [&] { return describe(each.first); });
    total += std::min(stored.loaded_bytes(options.dtype), INT64_MAX - total);
  }
  if (!names) check_listing();
  require_room(file_, total, device);
  for (const auto& each : wanted) {
    *each.second =
        with_advice(each.first, [&] { return read(each.first, options.dtype); }).to(device);
  }
  return tensors;
}

std::optional<std::size_t> TensorFile::find(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

StoredTensor TensorFile::describe(std::size_t number) {
  if (members_[number].is_repeated) {
    file_.refuse("the name {} is used twice", quote(name_of(number)));
  }
  return describe_member(number);
}

void TensorFile::add_member(std::string name, std::uint64_t position) {
  members_.push_back({std::move(name), position});
  const auto [first, is_new] = numbers_.emplace(members_.back().name, members_.size() - 1);
  if (!is_new) members_[first->second].is_repeated = members_.back().is_repeated = true;
}

std::size_t TensorFile::number_of(const std::string& name) const {
  if (const auto number = find(name)) return *number;
  constexpr std::size_t most_shown = 8;
  std::string shown = members_.empty() ? "none" : quote(name_of(0));
  for (std::size_t number = 1; number < std::min(members_.size(), most_shown); ++number) {
    shown += ", " + quote(name_of(number));
  }
  if (members_.size() > most_shown) shown += fmt::format(", of {} in all", members_.size());
  fail<ArgumentError>("{}: there is no tensor {}; it has {}", file_.label(), quote(name), shown);
}

std::string TensorFile::advice_on_the_rest(std::size_t refused) {
  constexpr std::size_t most_tried = 32;
  std::string loadable;
  for (std::size_t number = 0; number < std::min(members_.size(), most_tried); ++number) {
    if (number == refused) continue;
    try {
      describe(number);
      loadable += (loadable.empty() ? "" : ", ") + quote(name_of(number));
    } catch (const Error&) {
      // It stays off the list.
    }
  }
  if (members_.size() > most_tried) {
    return fmt::format("; to load the rest, list them as in names=[{}...]",
                       loadable.empty() ? "" : loadable + ", ");
  }
  return loadable.empty() ? "" : fmt::format("; to load the rest, pass names=[{}]", loadable);
}

}  // namespace treadle::detail::io

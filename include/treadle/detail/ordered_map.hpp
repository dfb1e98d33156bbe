#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "treadle/error.hpp"

namespace treadle::detail {

/// Values by name, in the order in which they were added. Otherwise it works as a `std::map` does:
/// a reference or an iterator lasts until its own entry is erased.
template <class Value>
class OrderedMap {
 public:
  using key_type = std::string;
  using mapped_type = Value;
  using value_type = std::pair<const std::string, Value>;
  using size_type = std::size_t;
  using iterator = typename std::list<value_type>::iterator;
  using const_iterator = typename std::list<value_type>::const_iterator;

  OrderedMap() = default;
  OrderedMap(std::initializer_list<value_type> entries) {
    for (const value_type& entry : entries) {
      if (!insert(entry).second) {
        throw ArgumentError("names must differ, got \"" + entry.first + "\" twice");
      }
    }
  }
  template <std::input_iterator Iterator>
  OrderedMap(Iterator first, Iterator last) {
    insert(first, last);
  }
  OrderedMap(const std::map<std::string, Value>& sorted) { insert(sorted.begin(), sorted.end()); }
  OrderedMap(const OrderedMap& other) { insert(other.begin(), other.end()); }
  OrderedMap(OrderedMap&& other) noexcept { swap(other); }
  OrderedMap& operator=(OrderedMap other) noexcept {
    swap(other);
    return *this;
  }

  operator std::map<std::string, Value>() const { return {begin(), end()}; }

  iterator begin() { return entries_.begin(); }
  iterator end() { return entries_.end(); }
  const_iterator begin() const { return entries_.begin(); }
  const_iterator end() const { return entries_.end(); }
  const_iterator cbegin() const { return begin(); }
  const_iterator cend() const { return end(); }
  auto rbegin() { return entries_.rbegin(); }
  auto rend() { return entries_.rend(); }
  auto rbegin() const { return entries_.rbegin(); }
  auto rend() const { return entries_.rend(); }

  bool empty() const { return entries_.empty(); }
  size_type size() const { return entries_.size(); }
  bool contains(const std::string& name) const { return places_.contains(name); }
  size_type count(const std::string& name) const { return places_.count(name); }

  iterator find(const std::string& name) { return contains(name) ? place_of(name) : end(); }
  const_iterator find(const std::string& name) const {
    return contains(name) ? place_of(name) : end();
  }
  Value& at(const std::string& name) { return place_of(name)->second; }
  const Value& at(const std::string& name) const { return place_of(name)->second; }
  Value& operator[](const std::string& name) { return try_emplace(name).first->second; }

  template <class... Args>
  std::pair<iterator, bool> try_emplace(const std::string& name, Args&&... args) {
    if (contains(name)) return {place_of(name), false};
    // Made apart, so that a failure leaves no entry without its place.
    std::list<value_type> added;
    added.emplace_back(name, Value(std::forward<Args>(args)...));
    places_.emplace(added.front().first, added.begin());
    entries_.splice(end(), added);
    return {std::prev(end()), true};
  }
  template <class... Args>
  std::pair<iterator, bool> emplace(Args&&... args) {
    return insert(value_type(std::forward<Args>(args)...));
  }
  std::pair<iterator, bool> insert(value_type entry) {
    return try_emplace(entry.first, std::move(entry.second));
  }
  /// For `std::inserter`. A new entry goes last, whatever the hint.
  iterator insert(const_iterator /*hint*/, value_type entry) {
    return insert(std::move(entry)).first;
  }
  template <std::input_iterator Iterator>
  void insert(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace(*first);
  }
  void insert(std::initializer_list<value_type> entries) { insert(entries.begin(), entries.end()); }
  std::pair<iterator, bool> insert_or_assign(const std::string& name, Value value) {
    const auto result = try_emplace(name);
    result.first->second = std::move(value);
    return result;
  }
  /// Moves in each entry whose name is new here.
  void merge(OrderedMap& source) {
    for (auto next = source.begin(); next != source.end();) {
      const iterator entry = next++;
      if (contains(entry->first)) continue;
      places_.insert(source.places_.extract(entry->first));
      entries_.splice(end(), source.entries_, entry);
    }
  }
  void merge(OrderedMap&& source) { merge(source); }

  iterator erase(const_iterator first, const_iterator last) {
    for (auto entry = first; entry != last; ++entry) places_.erase(entry->first);
    return entries_.erase(first, last);
  }
  iterator erase(const_iterator entry) { return erase(entry, std::next(entry)); }
  size_type erase(const std::string& name) {
    if (!contains(name)) return 0;
    erase(place_of(name));
    return 1;
  }
  void clear() { erase(begin(), end()); }
  void swap(OrderedMap& other) noexcept {
    entries_.swap(other.entries_);
    places_.swap(other.places_);
  }

 private:
  iterator place_of(const std::string& name) const {
    const auto found = places_.find(name);
    if (found == places_.end()) throw std::out_of_range("there is no entry \"" + name + '"');
    return found->second;
  }

  std::list<value_type> entries_;
  /// Its keys point into `entries_`. It is a tree, since a file could pick names of equal hashes.
  std::map<std::string_view, iterator> places_;
};

}  // namespace treadle::detail

#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include "treadle/detail/export.hpp"

namespace treadle::detail {

[[noreturn]] TREADLE_API void throw_too_many(std::size_t capacity);

/// A vector that never allocates, so that describing a small call costs less than computing it.
template <class T, std::size_t Capacity>
class FixedVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  FixedVector() {}  // NOLINT(modernize-use-equals-default): the items stay unconstructed
  FixedVector(std::initializer_list<T> items) { append(items); }
  FixedVector(const FixedVector& other) { append(other); }
  FixedVector& operator=(const FixedVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  ~FixedVector() { clear(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == Capacity) throw_too_many(Capacity);
    std::construct_at(end(), std::forward<Args>(args)...);
    return items_[size_++];
  }
  void push_back(const T& item) { emplace_back(item); }
  void pop_back() { std::destroy_at(items_ + --size_); }
  template <class Range>
  void append(const Range& items) {
    for (const auto& item : items) emplace_back(item);
  }
  void insert(std::size_t position, const T& item) {
    emplace_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(std::size_t position) {
    std::move(begin() + position + 1, end(), begin() + position);
    pop_back();
  }
  void resize(std::size_t count, const T& fill = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(fill);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }

  friend bool operator==(const FixedVector& a, const FixedVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::size_t size_ = 0;
  union {
    T items_[Capacity];
  };
};

}  // namespace treadle::detail

// Metal's objects, reached through the Objective-C runtime's C functions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

namespace treadle::detail::metal {

struct Object;
using Id = Object*;
/// NSUInteger. Every enum and NSInteger that is used here has its size, and is not negative.
using Unsigned = std::uint64_t;

/// MTLSize.
struct Size {
  Unsigned width = 1;
  Unsigned height = 1;
  Unsigned depth = 1;
};

struct Runtime {
  Id (*find_class)(const char*) = nullptr;
  void* (*find_selector)(const char*) = nullptr;
  /// These two are called as if they had the method's type.
  void* send = nullptr;
  void* send_for_struct = nullptr;
  void* (*push_pool)() = nullptr;
  void (*pop_pool)(void*) = nullptr;
  Id (*copy_all_devices)() = nullptr;
  /// The class of a block that lies on the stack.
  void* stack_block_class = nullptr;
};

/// Loads it on the first call. A DeviceError says why it cannot.
const Runtime& runtime();

template <std::size_t Length>
struct Selector {
  constexpr Selector(const char (&name)[Length]) { std::copy_n(name, Length, text); }
  constexpr std::size_t arguments() const { return std::count(text, text + Length, ':'); }

  char text[Length]{};
};

/// `[receiver Name arguments...]`. Nothing converts the arguments, so each has the method's type.
template <Selector Name, class Result = void, class... Arguments>
Result send(Id receiver, Arguments... arguments) {
  static_assert(Name.arguments() == sizeof...(Arguments));
  static_assert(((sizeof(Arguments) >= sizeof(Id) || std::is_same_v<Arguments, bool>)&&...));
  static void* const selector = runtime().find_selector(Name.text);
  void* function = std::is_class_v<Result> ? runtime().send_for_struct : runtime().send;
  return reinterpret_cast<Result (*)(Id, void*, Arguments...)>(function)(receiver, selector,
                                                                         arguments...);
}

/// Metal leaves temporary objects to the thread's pool, so each call into it needs one.
class AutoreleasePool {
 public:
  AutoreleasePool() : token_(runtime().push_pool()) {}
  ~AutoreleasePool() { runtime().pop_pool(token_); }
  AutoreleasePool(const AutoreleasePool&) = delete;
  AutoreleasePool& operator=(const AutoreleasePool&) = delete;

 private:
  void* token_;
};

struct Release {
  void operator()(Id object) const;
};

/// Takes what a method that starts with "new" or "copy" gives. Anything else must be `retained`.
using Owned = std::unique_ptr<Object, Release>;

inline Owned retained(Id object) { return Owned(send<"retain", Id>(object)); }
Owned make_object(const char* class_name);

/// An NSString in the current pool; null if `text` is not UTF-8.
Id make_string(const std::string& text);
std::string text_of(Id string);
std::string reason_of(Id error);

/// Memory that the host and the GPU both reach; null if there is none left.
Owned make_buffer(Id device, Unsigned bytes);
inline char* contents_of(Id buffer) { return send<"contents", char*>(buffer); }

}  // namespace treadle::detail::metal

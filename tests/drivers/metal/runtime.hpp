// A double of the Objective-C runtime: objects, retain counts, pools and messages. Like Apple's
// validation layer, it ends the process at the first misuse.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace metal_double {

using Unsigned = std::uint64_t;

struct Size {
  Unsigned width;
  Unsigned height;
  Unsigned depth;
};

[[noreturn]] void misuse(const std::string& what);
inline void require(bool condition, const char* rule) {
  if (!condition) misuse(rule);
}

/// Whether METAL_DOUBLE_FAULT asks for this.
bool has_fault(std::string_view fault);

/// On x86-64 this comes back in the two registers where a caller looks for a result of either kind.
struct Reply {
  Reply(Unsigned bits = 0) : bits(bits) {}
  Reply(const void* pointer) : bits(reinterpret_cast<Unsigned>(pointer)) {}

  Unsigned bits;
  double real = 0;
};

class Message;

class Object {
 public:
  /// It starts with one reference, which the maker owns.
  explicit Object(const char* class_name);
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  virtual Reply receive(Message& message);
  void retain() { ++references_; }
  void release();
  /// Hands a reference to the thread's innermost pool.
  Object* autorelease();

  const char* const class_name;

 private:
  int references_ = 1;
};

/// Null stays null. Anything else must be alive.
Object* alive(void* object);

class Message {
 public:
  Message(std::string_view selector, std::va_list& arguments)
      : selector(selector), arguments_(arguments) {}

  bool is(std::string_view name) const { return selector == name; }
  template <class T = Unsigned>
  T next() {
    return va_arg(arguments_, T);  // NOLINT(bugprone-sizeof-expression)
  }
  template <class Class>
  Class& next_object() {
    auto* object = dynamic_cast<Class*>(alive(next<void*>()));
    if (object == nullptr) misuse(std::string(selector) + " got nil, or another class");
    return *object;
  }

  const std::string_view selector;

 private:
  std::va_list& arguments_;
};

/// One object's reference to another.
template <class Class>
class Ref {
 public:
  Ref() = default;
  Ref(Class& object) : object_(&object) { object.retain(); }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  Class* operator->() const { return object_; }
  Class* get() const { return object_; }

 private:
  Class* object_ = nullptr;
};

struct String : Object {
  explicit String(std::string text) : Object("NSString"), text(std::move(text)) {}
  Reply receive(Message& message) override;

  std::string text;
};

/// An autoreleased NSError.
Object* make_error(std::string description);

/// Null unless it is one of Metal's classes that a program makes itself.
Object* allocate(std::string_view class_name);
/// An array that the caller owns.
Object* copy_all_devices();

}  // namespace metal_double

/// How many objects of a class are alive; with an empty name, of any class.
extern "C" [[gnu::visibility("default")]] std::int64_t metal_double_live(const char* class_name);

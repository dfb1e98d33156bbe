#include "drivers/metal/runtime.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace metal_double {
namespace {

struct ClassObject;

/// Never destroyed, since the library's devices are not.
struct World {
  std::recursive_mutex mutex;
  std::set<void*> objects;
  std::set<std::string, std::less<>> selectors;
  std::map<std::string, ClassObject*> classes;
};

World& world() {
  static auto* const only = new World;
  return *only;
}

/// Plain pointers, so that they still work while the thread's other objects are destroyed.
struct Pool {
  Pool* outer;
  std::vector<Object*> objects;
};
thread_local Pool* innermost_pool = nullptr;

struct ErrorObject : Object {
  explicit ErrorObject(std::string description)
      : Object("NSError"), description(std::move(description)) {}
  Reply receive(Message& message) override {
    if (message.is("localizedDescription")) return (new String(description))->autorelease();
    return Object::receive(message);
  }

  std::string description;
};

struct ClassObject : Object {
  explicit ClassObject(std::string name) : Object("Class"), name(std::move(name)) {}
  Reply receive(Message& message) override {
    if (name == "NSString" && message.is("stringWithUTF8String:")) {
      return (new String(message.next<const char*>()))->autorelease();
    }
    Object* made = message.is("alloc") ? allocate(name) : nullptr;
    return made != nullptr ? made : Object::receive(message);
  }

  std::string name;
};

Reply deliver(void* receiver, const std::string* selector, std::va_list& arguments) {
  const std::scoped_lock lock(world().mutex);
  Message message(*selector, arguments);
  Object* object = alive(receiver);
  if (object == nullptr) misuse(*selector + " was sent to nil");
  // Any method may leave an object to the pool, but for those that only read a field.
  if (innermost_pool == nullptr && !message.is("status") && !message.is("GPUEndTime")) {
    misuse(*selector + " was sent with no autorelease pool");
  }
  return object->receive(message);
}

}  // namespace

void misuse(const std::string& what) {
  std::fprintf(stderr, "Metal double: %s\n", what.c_str());
  std::abort();
}

bool has_fault(std::string_view fault) {
  const char* asked = std::getenv("METAL_DOUBLE_FAULT");
  return asked != nullptr && fault == asked;
}

Object::Object(const char* class_name) : class_name(class_name) { world().objects.insert(this); }
Object::~Object() { world().objects.erase(this); }

Reply Object::receive(Message& message) {
  if (message.is("retain")) {
    retain();
  } else if (message.is("release")) {
    release();
  } else if (!message.is("init")) {
    misuse(std::string(class_name) + " has no method " + std::string(message.selector));
  }
  return this;
}

void Object::release() {
  if (--references_ == 0) delete this;
}

Object* Object::autorelease() {
  require(innermost_pool != nullptr, "an object leaked for want of an autorelease pool");
  innermost_pool->objects.push_back(this);
  return this;
}

Object* alive(void* object) {
  require(object == nullptr || world().objects.contains(object), "a released object was used");
  return static_cast<Object*>(object);
}

Reply String::receive(Message& message) {
  return message.is("UTF8String") ? text.c_str() : Object::receive(message);
}

Object* make_error(std::string description) {
  return (new ErrorObject(std::move(description)))->autorelease();
}

// NOLINTBEGIN(readability-identifier-naming): the names are Apple's
#pragma GCC visibility push(default)
extern "C" {

void* _NSConcreteStackBlock[32];  // NOLINT(bugprone-reserved-identifier)

void* objc_getClass(const char* name) {
  const std::scoped_lock lock(world().mutex);
  ClassObject*& found = world().classes[name];
  if (found == nullptr) found = new ClassObject(name);
  return found;
}

const void* sel_registerName(const char* name) {
  const std::scoped_lock lock(world().mutex);
  return &*world().selectors.emplace(name).first;
}

// On x86-64, a variadic function finds its arguments where a call of any exact type puts them.
Reply objc_msgSend(void* receiver, const std::string* selector, ...) {
  require(*selector != "maxThreadsPerThreadgroup", "a large result needs objc_msgSend_stret");
  std::va_list arguments;
  va_start(arguments, selector);
  const Reply reply = deliver(receiver, selector, arguments);
  va_end(arguments);
  return reply;
}

Size objc_msgSend_stret(void* receiver, const std::string* selector, ...) {
  require(*selector == "maxThreadsPerThreadgroup", "only a large result takes objc_msgSend_stret");
  std::va_list arguments;
  va_start(arguments, selector);
  const Unsigned threads = deliver(receiver, selector, arguments).bits;
  va_end(arguments);
  return {threads, threads, threads};
}

void* objc_autoreleasePoolPush() { return innermost_pool = new Pool{innermost_pool, {}}; }

void objc_autoreleasePoolPop(void* token) {
  const std::scoped_lock lock(world().mutex);
  require(token == innermost_pool, "pools must end in the reverse of their order");
  for (Object* object : innermost_pool->objects) alive(object)->release();
  delete std::exchange(innermost_pool, innermost_pool->outer);
}

void* MTLCopyAllDevices() {
  const std::scoped_lock lock(world().mutex);
  return copy_all_devices();
}

std::int64_t metal_double_live(const char* class_name) {
  const std::scoped_lock lock(world().mutex);
  const std::string_view wanted = class_name;
  std::int64_t count = 0;
  for (void* object : world().objects) {
    const std::string_view name = static_cast<Object*>(object)->class_name;
    count += (wanted.empty() ? name != "Class" : name == wanted) ? 1 : 0;
  }
  return count;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace metal_double

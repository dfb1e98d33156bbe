#include "drivers/metal/objects.hpp"

#include "core/fail.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::metal {
namespace {

constexpr Unsigned resource_storage_mode_shared = 0;

Runtime load_runtime() {
  const std::optional<std::string> stand_in = setting("TREADLE_METAL_LIBRARY");
#if !defined(__APPLE__)
  if (!stand_in) fail<DeviceError>("Metal needs macOS");
#endif
  const SharedLibrary objc({stand_in.value_or("/usr/lib/libobjc.A.dylib")});
  const SharedLibrary framework(
      {stand_in.value_or("/System/Library/Frameworks/Metal.framework/Metal")});
  Runtime loaded;
  objc.bind(loaded.find_class, "objc_getClass");
  objc.bind(loaded.find_selector, "sel_registerName");
  objc.bind(loaded.push_pool, "objc_autoreleasePoolPush");
  objc.bind(loaded.pop_pool, "objc_autoreleasePoolPop");
  loaded.stack_block_class = objc.require("_NSConcreteStackBlock");
  loaded.send = objc.require("objc_msgSend");
#if defined(__x86_64__)
  // Here a large result's address comes first, which moves the receiver to another register.
  loaded.send_for_struct = objc.require("objc_msgSend_stret");
#else
  loaded.send_for_struct = loaded.send;
#endif
  framework.bind(loaded.copy_all_devices, "MTLCopyAllDevices");
  return loaded;
}

Id class_named(const char* name) {
  Id found = runtime().find_class(name);
  if (found == nullptr) fail<DeviceError>("this version of Metal lacks {}", name);
  return found;
}

}  // namespace

const Runtime& runtime() {
  static const Runtime loaded = load_runtime();
  return loaded;
}

void Release::operator()(Id object) const {
  const AutoreleasePool pool;
  send<"release">(object);
}

Owned make_object(const char* class_name) {
  return Owned(send<"init", Id>(send<"alloc", Id>(class_named(class_name))));
}

Id make_string(const std::string& text) {
  return send<"stringWithUTF8String:", Id>(class_named("NSString"), text.c_str());
}

std::string text_of(Id string) {
  const char* text = send<"UTF8String", const char*>(string);
  return text != nullptr ? text : "";
}

std::string reason_of(Id error) {
  if (error == nullptr) return "Metal gave no reason";
  return text_of(send<"localizedDescription", Id>(error));
}

Owned make_buffer(Id device, Unsigned bytes) {
  return Owned(
      send<"newBufferWithLength:options:", Id>(device, bytes, resource_storage_mode_shared));
}

}  // namespace treadle::detail::metal

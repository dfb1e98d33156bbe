// `treadle cache`. The library says which files are its own, and nothing else is touched.
#include "commands.hpp"
#include "gpu/runtime/cache_contents.hpp"
#include "output.hpp"

namespace treadle::cli {
namespace {

using detail::gpu::CacheContents;

void report_cache(const Request& request, const CacheContents& contents, std::string_view remark) {
  const bool has_folder = !contents.folder.empty();
  const std::string folder = has_folder ? std::filesystem::absolute(contents.folder).string() : "";
  Json report{{"folder", has_folder ? Json(folder) : Json()}};
  std::string text = "folder   " + (has_folder ? folder : "none; set TREADLE_CACHE_DIR");
  for (const auto& [name, files] : contents.parts) {
    std::int64_t bytes = 0;
    for (const CacheContents::File& file : files) bytes += file.bytes;
    report[name] = {{"files", files.size()}, {"bytes", bytes}};
    text += fmt::format("\n{:<8} {} file{}, {}{}", name, files.size(), files.size() == 1 ? "" : "s",
                        size_text(bytes), remark);
  }
  request.json ? print_json(report) : print_line(text);
}

}  // namespace

ExitStatus show_cache(const Request& request) {
  report_cache(request, detail::gpu::cache_contents(), "");
  return ExitStatus::success;
}

ExitStatus clear_cache(const Request& request) {
  CacheContents contents = detail::gpu::cache_contents();
  std::string first_refusal;
  for (CacheContents::Part& part : contents.parts) {
    std::erase_if(part.files, [&](const CacheContents::File& file) {
      std::error_code error;
      const bool is_deleted = std::filesystem::remove(file.path, error);
      if (error && first_refusal.empty()) {
        first_refusal = fmt::format("\"{}\": {}", file.path.string(), error.message());
      }
      return !is_deleted;
    });
  }
  report_cache(request, contents, " deleted");
  if (!first_refusal.empty()) throw std::runtime_error("cache: cannot delete " + first_refusal);
  return ExitStatus::success;
}

}  // namespace treadle::cli

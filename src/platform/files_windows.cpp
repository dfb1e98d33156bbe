// Files on Windows.
#if defined(_WIN32)

#include <fcntl.h>
#include <io.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "platform/files.hpp"
#include "platform/win32.hpp"

namespace treadle::detail {
namespace {

namespace fs = std::filesystem;

struct CloseWindowsHandle {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseWindowsHandle>;

/// Gives `has_worked`, and otherwise sets errno from the system's last error.
bool noting_errno(bool has_worked) {
  if (has_worked) return true;
  const std::error_condition condition =
      std::system_category().default_error_condition(static_cast<int>(GetLastError()));
  errno = condition.category() == std::generic_category() ? condition.value() : EIO;
  return false;
}

/// The form in which a path may have more than 260 characters.
std::wstring extended(const fs::path& path) {
  std::wstring full = text_from([&](wchar_t* text, DWORD size) {
    return GetFullPathNameW(path.c_str(), size, text, nullptr);
  });
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

/// It opens folders too, and keeps nobody else from the file.
Handle open_handle(const fs::path& path, DWORD access, DWORD creation = OPEN_EXISTING,
                   SECURITY_ATTRIBUTES* security = nullptr) {
  const std::wstring name = extended(path);
  HANDLE handle =
      CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                  security, creation, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return Handle(noting_errno(handle != INVALID_HANDLE_VALUE) ? handle : nullptr);
}

FileHandle stream_of(Handle handle, const char* mode) {
  if (!handle) return nullptr;
  const int descriptor =
      _open_osfhandle(reinterpret_cast<std::intptr_t>(handle.get()), _O_NOINHERIT);
  if (descriptor < 0) return nullptr;
  static_cast<void>(handle.release());
  FileHandle file(_fdopen(descriptor, mode));
  if (!file) _close(descriptor);
  return file;
}

HANDLE handle_of(std::FILE* file) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file)));
}

std::optional<FileStatus> status_of_handle(HANDLE handle) {
  if (GetFileType(handle) != FILE_TYPE_DISK) return FileStatus{};
  FILE_STANDARD_INFO info{};
  if (!noting_errno(GetFileInformationByHandleEx(handle, FileStandardInfo, &info, sizeof info))) {
    return std::nullopt;
  }
  return FileStatus{info.Directory == 0, info.Directory != 0, info.EndOfFile.QuadPart};
}

bool has_attribute(const fs::path& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(extended(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

/// Empty if the file is absent, or its file system keeps none.
std::vector<char> access_list_of(const fs::path& path) {
  const std::wstring name = extended(path);
  DWORD bytes = 0;
  GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<char> list(bytes);
  if (!GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes, &bytes)) {
    list.clear();
  }
  return list;
}

}  // namespace

std::optional<FileStatus> status_of(const fs::path& path) {
  const Handle handle = open_handle(path, FILE_READ_ATTRIBUTES);
  return handle ? status_of_handle(handle.get()) : std::nullopt;
}

std::optional<FileStatus> status_of(std::FILE* file) { return status_of_handle(handle_of(file)); }

bool may_write(const fs::path& path) {
  errno = EACCES;
  if (has_attribute(path, FILE_ATTRIBUTE_READONLY)) return false;
  // A file that is only busy may be free by the time that it is replaced.
  return open_handle(path, FILE_WRITE_DATA) || GetLastError() == ERROR_SHARING_VIOLATION;
}

std::optional<fs::path> real_path(const fs::path& path) {
  const Handle handle = open_handle(path, FILE_READ_ATTRIBUTES);
  if (!handle) return std::nullopt;
  const std::wstring real = text_from([&](wchar_t* text, DWORD size) {
    return GetFinalPathNameByHandleW(handle.get(), text, size, FILE_NAME_NORMALIZED);
  });
  // Some RAM disks cannot tell.
  return real.empty() ? extended(path) : real;
}

std::optional<fs::path> follow_links(const fs::path& path) {
  return has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT) ? real_path(path) : path;
}

FileHandle open_to_read(const fs::path& path) {
  return stream_of(open_handle(path, GENERIC_READ), "rb");
}

bool seek_to(std::FILE* file, std::int64_t offset) {
  return _fseeki64(file, offset, SEEK_SET) == 0;
}

void* map_file(std::FILE* file, std::size_t bytes) {
  const Handle section(CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* memory = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, bytes) : nullptr;
  noting_errno(memory != nullptr);
  return memory;
}

void unmap_file(void* memory, std::size_t /*bytes*/) { UnmapViewOfFile(memory); }

FileHandle create_file(const fs::path& path, const fs::path& successor_of) {
  std::vector<char> access_list = access_list_of(successor_of);
  SECURITY_ATTRIBUTES security{sizeof security, access_list.empty() ? nullptr : access_list.data(),
                               FALSE};
  return stream_of(open_handle(path, GENERIC_WRITE, CREATE_NEW, &security), "wb");
}

// Some file systems cannot flush; there, written is as safe as it gets.
bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 && noting_errno(FlushFileBuffers(handle_of(file)) ||
                                                GetLastError() == ERROR_INVALID_FUNCTION ||
                                                GetLastError() == ERROR_NOT_SUPPORTED);
}

// A file that is open cannot be replaced, and virus scanners open every new one for a moment.
bool move_over(const fs::path& path, const fs::path& target) {
  constexpr DWORD patience_ms = 2000;
  constexpr DWORD pause_ms = 10;
  const std::wstring from = extended(path);
  const std::wstring to = extended(target);
  for (DWORD waited = 0;; waited += pause_ms) {
    if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
      return true;
    }
    const DWORD error = GetLastError();
    if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)
      return noting_errno(false);
    if (waited >= patience_ms) break;
    Sleep(pause_ms);
  }
  errno = EBUSY;
  return false;
}

void remove_file(const fs::path& path) { DeleteFileW(extended(path).c_str()); }

}  // namespace treadle::detail

#endif

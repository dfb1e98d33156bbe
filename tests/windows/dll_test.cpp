// What Treadle leaves behind in a process.
#include <gtest/gtest.h>
#include <windows.h>

#include <thread>

#include "treadle/treadle.h"
#include "treadle/treadle.hpp"

namespace td = treadle;

namespace {

std::size_t heap_bytes() {
  HANDLE heap = reinterpret_cast<HANDLE>(_get_heap_handle());
  std::size_t bytes = 0;
  HeapLock(heap);
  for (PROCESS_HEAP_ENTRY entry{}; HeapWalk(heap, &entry);) {
    if ((entry.wFlags & PROCESS_HEAP_ENTRY_BUSY) != 0) bytes += entry.cbData;
  }
  HeapUnlock(heap);
  return bytes;
}

/// It fills each of a thread's own stores: scratch, spare objects, tables and the C API's message.
void use_thread_storage() {
  const td::Tensor x = td::ones({64, 64}, {.device = "cpu"});
  EXPECT_EQ(td::matmul(x, x)(1, 2).item(), 64);
  EXPECT_EQ(td::interpolate(x.reshape({1, 1, 64, 64}), {.size = {9, 9}})(0, 0, 4, 4).item(), 1);
  treadle_tensor* none = nullptr;
  EXPECT_EQ(treadle_load((std::string(200, 'x') + ".npy").c_str(), nullptr, &none),
            TREADLE_FILE_ERROR);
}

void run_standard_thread() { std::thread(use_thread_storage).join(); }

/// As a program in another language starts one, unknown to the C and C++ libraries.
void run_system_thread() {
  const LPTHREAD_START_ROUTINE body = [](void* /*argument*/) -> DWORD {
    use_thread_storage();
    return 0;
  };
  HANDLE thread = CreateThread(nullptr, 0, body, nullptr, 0, nullptr);
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

TEST(Dll, AThreadThatEndsFreesItsStorage) {
  td::set_num_threads(1);
  constexpr std::size_t threads = 200;
  for (const auto run : {run_standard_thread, run_system_thread}) {
    run();
    const std::size_t before = heap_bytes();
    ASSERT_GT(before, 0U);
    for (std::size_t i = 0; i < threads; ++i) run();
    EXPECT_LT(heap_bytes(), before + 8 * threads);
  }
}

}  // namespace

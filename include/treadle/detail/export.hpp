#pragma once

#if defined(_WIN32)
#define TREADLE_API
#else
#define TREADLE_API __attribute__((visibility("default")))
#endif

// Included ahead of each of the library's own sources, so that the DLL exports what is marked.
#include "treadle/detail/export.hpp"

#undef TREADLE_API
#define TREADLE_API __declspec(dllexport)

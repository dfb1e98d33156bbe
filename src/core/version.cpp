#include "treadle/version.hpp"

#define TREADLE_JOIN(major, minor, patch) #major "." #minor "." #patch
#define TREADLE_EXPAND_AND_JOIN(major, minor, patch) TREADLE_JOIN(major, minor, patch)

const char* treadle::version() {
  return TREADLE_EXPAND_AND_JOIN(TREADLE_VERSION_MAJOR, TREADLE_VERSION_MINOR,
                                 TREADLE_VERSION_PATCH);
}

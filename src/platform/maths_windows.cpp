// mingw-w64 links a sine and a cosine of its own, on x87 instructions that know too few digits of
// pi for large arguments. These take their place, and call the system's.
#if defined(__MINGW32__)

#include <cmath>

extern "C" {

extern double (*const __imp_sin)(double);
extern double (*const __imp_cos)(double);

double sin(double x) { return __imp_sin(x); }
double cos(double x) { return __imp_cos(x); }
float sinf(float x) { return static_cast<float>(__imp_sin(x)); }
float cosf(float x) { return static_cast<float>(__imp_cos(x)); }
}

#endif

/* The device's math against the host's, on ordinary, tiny, huge and special arguments. */
#define _GNU_SOURCE
#include "check.h"
#include <float.h>
#include <math.h>

/* Each case is an expression of x and y, in which F picks a function's precision, and the units in
 * the last place by which it may differ. Bessel functions are moved away from their zeros, and get
 * arguments below 8, beyond which libdevice has only 11 digits. */
#define CASES(CASE, F)                                                                             \
  CASE(F(acos)(x), 2) CASE(F(acosh)(x), 4) CASE(F(asin)(x), 2) CASE(F(asinh)(x), 3)                \
  CASE(F(atan)(x), 2) CASE(F(atanh)(x), 3) CASE(F(atan2)(x, y), 3) CASE(F(cbrt)(x), 4)             \
  CASE(F(ceil)(x), 0) CASE(F(copysign)(x, y), 0) CASE(F(cos)(x), 2) CASE(F(cosh)(x), 3)            \
  CASE(F(erf)(x), 2) CASE(F(erfc)(x), 6) CASE(F(exp)(x), 2) CASE(F(exp2)(x), 2)                    \
  CASE(F(exp10)(x), 3) CASE(F(expm1)(x), 2) CASE(F(fabs)(x), 0) CASE(F(fdim)(x, y), 0)             \
  CASE(F(floor)(x), 0) CASE(F(fma)(x, y, x), 0) CASE(F(fmax)(x, y + 1), 0)                         \
  CASE(F(fmin)(x, y + 1), 0) CASE(F(fmod)(x, y), 0) CASE(F(hypot)(x, y), 3)                        \
  CASE(F(ldexp)(x, 7), 0) CASE(F(log)(x), 2) CASE(F(log10)(x), 3) CASE(F(log1p)(x), 2)             \
  CASE(F(log2)(x), 2) CASE(F(logb)(x), 0) CASE(F(nearbyint)(x), 0) CASE(F(nextafter)(x, y), 0)     \
  CASE(F(pow)(x, y), 4) CASE(F(remainder)(x, y), 0) CASE(F(rint)(x), 0) CASE(F(round)(x), 0)       \
  CASE(F(sin)(x), 2) CASE(F(sinh)(x), 3) CASE(F(sqrt)(x), F(SQRT)) CASE(F(tan)(x), 4)              \
  CASE(F(tanh)(x), 3) CASE(F(tgamma)(small), 16) CASE(F(trunc)(x), 0)                              \
  CASE(F(lgamma)(small * small + 3), 6) CASE(2 + F(j0)(small), 4) CASE(2 + F(j1)(small), 4)        \
  CASE(2 + F(y0)(small * small / 8 + 1), 4) CASE(2 + F(y1)(small * small / 8 + 1), 4)              \
  CASE(F(ilogb)(small), 0) CASE(F(lround)(small), 0) CASE(F(llrint)(small), 0)                     \
  CASE(F(frexp)(x, &whole), 0) CASE((F(frexp)(small, &whole), whole), 0)                           \
  CASE(F(modf)(x, &first), 0) CASE((F(modf)(x, &first), first), 0)                                 \
  CASE((F(remquo)(small, 0.75, &whole), whole % 8), 0)                                             \
  CASE((F(sincos)(x, &first, &second), first), 2) CASE((F(sincos)(x, &first, &second), second), 2)

/* clang picks libdevice's approximate sqrtf. */
#ifdef WITH_LIBDEVICE
enum { SQRT = 0, SQRTf = 1 };
#else
enum { SQRT = 0, SQRTf = 0 };
#endif

#define DESCRIBE(expression, ulps) {#expression, ulps},
#define EVALUATE(expression, ulps) *results++ = (expression);
#define DOUBLE(name) name
#define SINGLE(name) name##f

static const struct {
  const char *text;
  int ulps;
} in_doubles[] = {CASES(DESCRIBE, DOUBLE)}, in_singles[] = {CASES(DESCRIBE, SINGLE)},
  *const cases[2] = {in_doubles, in_singles};

enum { SPECIALS = 12, PAIRS = 1024, RESULTS = COUNT(in_doubles) };

#define DEFINE_EVALUATE(name, Real, F)                                                             \
  static void name(Real x, Real y, Real small, double *results) {                                  \
    Real first, second;                                                                            \
    int whole;                                                                                     \
    CASES(EVALUATE, F)                                                                             \
  }

#pragma omp declare target
DEFINE_EVALUATE(in_double, double, DOUBLE)
DEFINE_EVALUATE(in_single, float, SINGLE)

static void evaluate(const double *arguments, double (*results)[RESULTS]) {
  in_double(arguments[0], arguments[1], arguments[2], results[0]);
  in_single(arguments[0], arguments[1], arguments[2], results[1]);
}
#pragma omp end declare target

static int agrees(double got, double want, int ulps, int single) {
  if (!isfinite(want) || ulps == 0)
    return isnan(want) ? isnan(got) : got == want;
  const double unit = single ? fmax(fabs(want), FLT_MIN) * FLT_EPSILON
                             : fmax(fabs(want), DBL_MIN) * DBL_EPSILON;
  return fabs(got - want) <= ulps * unit;
}

static double random_within(double bound) { return bound * (2 * drand48() - 1); }

int main(void) {
  const double specials[SPECIALS] = {0,     -0.0,    1,     -1,       0.5,       -2.5,
                                     1e-40, -1e-310, 1e300, INFINITY, -INFINITY, NAN};
  static double arguments[PAIRS][3], got[PAIRS][2][RESULTS];
  for (int at = 0; at < PAIRS; at++) {
    const int special = at < SPECIALS * SPECIALS;
    const double bound = at % 4 ? pow(6, at % 4 - 1) : pow(10, random_within(30));
    arguments[at][0] = special ? specials[at / SPECIALS] : random_within(bound);
    arguments[at][1] = special ? specials[at % SPECIALS] : random_within(8);
    arguments[at][2] = random_within(7);
  }
#pragma omp target teams distribute parallel for map(to : arguments) map(from : got)
  for (int at = 0; at < PAIRS; at++)
    evaluate(arguments[at], got[at]);

  int wrong = 0;
  for (int at = 0; at < PAIRS; at++) {
    double want[2][RESULTS];
    evaluate(arguments[at], want);
    for (int single = 0; single < 2; single++)
      for (int k = 0; k < RESULTS; k++)
        if (!agrees(got[at][single][k], want[single][k], cases[single][k].ulps, single) && wrong++ < 20)
          printf("%s in %s at %g, %g, %g: %.17g, and %.17g on the host\n", cases[single][k].text,
                 single ? "float" : "double", arguments[at][0], arguments[at][1], arguments[at][2],
                 got[at][single][k], want[single][k]);
  }
  printf("%d of %d results differ\n", wrong, 2 * PAIRS * RESULTS);
  return wrong != 0;
}

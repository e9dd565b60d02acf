// What generated code needs of the C and C++ libraries. It is built with -fno-builtin, and without
// complex.h, so that every call reaches the runtime. Its regions have no copies on the host.
#include "check.h"

enum { THREADS = 300 };

template <class Part, class Complex> static void complex_arithmetic(Part one) {
  const Complex left = {-5 * one, 10}, right = {3, 4 * one};
  const Complex infinity = {one / (one - 1), (one - 1) / (one - 1)};
  Complex quotient, infinite;
#pragma omp target map(to : left, right, infinity) map(from : quotient, infinite)
  {
    quotient = left / right;
    infinite = infinity * right;
  }
  CHECK(__real__ quotient == 1 && __imag__ quotient == 2);
  CHECK(__real__ infinite == __real__ infinity && __imag__ infinite == __real__ infinity);
}

struct Triple {
  long values[3];
};

static void wide_atomics() {
  double _Complex sum = 0;
  Triple passed = {};
  long seen = 0;
#pragma omp target teams distribute parallel for num_teams(4) map(sum, passed) reduction(+ : seen)
  for (long i = 1; i <= THREADS; i++) {
    const double _Complex step = {1, double(i)};
#pragma omp atomic
    sum += step;
    Triple mine = {{i, 2 * i, 3 * i}}, old, own;
    __atomic_store(&own, &mine, __ATOMIC_RELAXED);
    __atomic_exchange(&passed, &own, &old, __ATOMIC_SEQ_CST);
    CHECK(old.values[1] == 2 * old.values[0] && old.values[2] == 3 * old.values[0]);
    seen += old.values[0];
  }
  const long total = THREADS * (THREADS + 1) / 2;
  CHECK(__real__ sum == THREADS && __imag__ sum == total && seen + passed.values[0] == total);
}

static void bytes(int one) {
#pragma omp target
  {
    char text[12];
    CHECK(memset(text, '.', 11 + one) == text && memcpy(text, "abc\xff", 3 + one) == text);
    CHECK(memmove(text + one, text, 4) == text + 1 && memcmp(text, "aabc\xff.", 5 + one) == 0);
    CHECK(memcmp(text, "aabcz", 4 + one) > 0 && memcmp(text, "ab", 1 + one) < 0);
  }
}

#pragma omp declare target
struct Shape {
  virtual int corners() const = 0;
};

struct Square : Shape {
  int corners() const override { return 4; }
};
#pragma omp end declare target

int triple(int value) { return omp_is_initial_device() ? 0 : 3 * value; }
#pragma omp declare target to(triple) indirect

// Only clang 23 and later put this before an indirect call themselves.
extern "C" void *__llvm_omp_indirect_call_lookup(void *);

static void indirect_calls() {
  int result = 0;
  const uintptr_t on_host = reinterpret_cast<uintptr_t>(triple);
#pragma omp target map(result)
  {
    const Square square;
    const Shape *volatile shape = &square;
    void *on_device = __llvm_omp_indirect_call_lookup(reinterpret_cast<void *>(on_host));
    result = reinterpret_cast<int (*)(int)>(on_device)(shape->corners());
  }
  CHECK(result == 12);
}

int main(int one, char **) {
  complex_arithmetic<float, float _Complex>(one);
  complex_arithmetic<double, double _Complex>(one);
  wide_atomics();
  bytes(one);
  indirect_calls();
#pragma omp target
  printf("%d %s %.1f\n", one, "and", 2.5 * one);
}

// What `--simulate` itself supplies: launch shapes, shared memory, printf, math and turn-taking.
#include "../device/check.h"
#include <cmath>
#include <complex>
#include <ompx.h>

static void shapes() {
  int runs = 0, teams = 0, workers = 0, threads = 0;
#pragma omp target map(runs)
  __atomic_fetch_add(&runs, !omp_is_initial_device(), __ATOMIC_RELAXED);
#pragma omp target teams num_teams(5) thread_limit(128) map(teams, workers) nowait
  if (omp_get_team_num() == 4) {
    teams = omp_get_num_teams();
    omp_set_num_threads(500);
#pragma omp parallel
#pragma omp atomic
    workers++;
  }
#pragma omp taskwait
#pragma omp target parallel num_threads(77) map(threads)
#pragma omp atomic
  threads++;
  // The main thread of a generic kernel takes 32 of the 128 threads.
  CHECK(runs == 1 && teams == 5 && workers == 96 && threads == 77);
}

// These threads outlive the device's image.
static void host_threads_launch() {
  int runs = 0;
#pragma omp parallel for num_threads(3) reduction(+ : runs)
  for (int launch = 0; launch < 3; launch++) {
#pragma omp target map(runs)
    runs += !omp_is_initial_device();
  }
  CHECK(runs == 3);
}

static int team_word;
#pragma omp allocate(team_word) allocator(omp_pteam_mem_alloc)
#pragma omp declare target to(team_word)

static void bare_kernel() {
  int visits[2][3][4][16] = {};
#pragma omp target teams ompx_bare num_teams(3, 2) thread_limit(16, 4) ompx_dyn_cgroup_mem(256)    \
    map(visits)
  {
    const int team = ompx_block_id(1) * 3 + ompx_block_id(0);
    const int me = ompx_thread_id(1) * ompx_block_dim(0) + ompx_thread_id(0);
    int *words = static_cast<int *>(llvm_omp_target_dynamic_shared_alloc());
    words[me] = 100 * team + me;
    if (me == 0)
      team_word = team;
    for (int round = 0; round < 50; round++) {
      ompx_sync_block_acq_rel();
      CHECK(team_word == team && words[63 - me] == 100 * team + 63 - me);
    }
    CHECK(ompx_shfl_down_sync_i(~0ull, me, 1, 16) == me + (me % 16 != 15));
    CHECK(uint32_t(ompx_ballot_sync(~0ull, me % 2)) == 0xaaaaaaaa);
    visits[ompx_block_id(1)][ompx_block_id(0)][ompx_thread_id(1)][ompx_thread_id(0)]++;
  }
  for (int at = 0; at < 6 * 64; at++)
    CHECK(visits[at / 192][at / 64 % 3][at / 16 % 4][at % 16] == 1);
}

// Each team waits for the other in turn, so neither may keep its core.
static void teams_take_turns() {
  int turn = 0;
#pragma omp target teams num_teams(2) map(turn)
  for (int mine = omp_get_team_num(); mine < 100; mine += 2) {
    while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != mine) {
    }
    __atomic_store_n(&turn, mine + 1, __ATOMIC_RELEASE);
  }
  CHECK(turn == 100);
}

// Threads wait for most of this kernel, which is not a deadlock.
static void contended_lock() {
  int count = 0;
#pragma omp target teams num_teams(4) thread_limit(128) map(count)
#pragma omp parallel
  for (int round = 0; round < 100; round++) {
#pragma omp critical
    count++;
  }
  CHECK(count >= 4 * 96 * 100 && count % 100 == 0);
}

#pragma omp declare target
struct Constructed {
  int *value = new int(7);
} constructed;

static void calculate(double x, double *results) {
  int power;
  const double values[] = {std::sin(x), std::pow(x, 2.5), std::atan2(x, -3), std::exp(float(x)),
                           std::frexp(40 * x, &power), double(power), std::logb(9 * x),
                           double(std::lround(2.5 * x)), double(std::isnan(std::sqrt(-x))),
                           std::abs(std::complex<double>(x, 2) / std::complex<double>(3, x)),
                           std::cbrt(5 * x), double(*constructed.value)};
  for (int at = 0; at < COUNT(values); at++)
    results[at] = values[at];
}
#pragma omp end declare target

int main(int one, char **) {
  shapes();
  host_threads_launch();
  bare_kernel();
  teams_take_turns();
  contended_lock();
  double results[12], wanted[12];
#pragma omp target map(from : results)
  {
    calculate(one, results);
    printf("@malloc %d %.2f %s %c %*ld%%\n", -one, 0.25 * one, "text", 'x', 14, long(one) << 40);
  }
  calculate(one, wanted);
  for (int at = 0; at < COUNT(wanted); at++)
    CHECK(std::abs(results[at] - wanted[at]) < 1e-6);
}

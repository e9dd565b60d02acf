/* The main function of every workload. It checks each launch against the reference, and prints
 * their median time after a warm-up. A launch's cost to the host is noisy, so a fast workload gets more.
 *
 * A workload defines NAME, TEAMS, THREADS, N_IN and N_OUT, and two functions: launch(in, out, teams,
 * threads), which returns whether it ran on a device, and reference(in, want). */

enum { FEWEST_RUNS = 5, MOST_RUNS = 41, ENOUGH_MS = 50 };

int main(void) {
  /* Without a device, ask only for what a small host can give. */
  const int have_device = omp_get_num_devices() > 0;
  const int teams = have_device ? TEAMS : 1;
  const int threads = have_device ? THREADS : omp_get_num_procs();
  double *in = (double *)malloc(N_IN * sizeof *in);
  double *out = (double *)malloc(N_OUT * sizeof *out);
  double *want = (double *)calloc(N_OUT, sizeof *want);
  if (!in || !out || !want)
    return 2;
  unsigned seed = 12345;
  for (int i = 0; i < N_IN; i++) { /* whole numbers 0..255 */
    seed = seed * 1664525u + 1013904223u;
    in[i] = seed >> 24;
  }
  reference(in, want);

  double ms[MOST_RUNS], total_ms = 0;
  int ok = 1, on_device = 0, run = -1; /* run -1 is the warm-up */
#pragma omp target enter data map(to : in[0 : N_IN]) map(alloc : out[0 : N_OUT])
  for (; run < FEWEST_RUNS || (run < MOST_RUNS && total_ms < ENOUGH_MS); run++) {
    for (int i = 0; i < N_OUT; i++)
      out[i] = -1e300;
#pragma omp target update to(out[0 : N_OUT])
    const double start = omp_get_wtime();
    on_device = launch(in, out, teams, threads);
    const double took = 1e3 * (omp_get_wtime() - start);
#pragma omp target update from(out[0 : N_OUT])
    for (int i = 0; i < N_OUT; i++) {
      const double slack = 1e-10 * (1 + __builtin_fabs(want[i]));
      ok &= __builtin_fabs(out[i] - want[i]) <= slack;
    }
    if (run < 0)
      continue;
    total_ms += took;
    int at = run;
    for (; at > 0 && ms[at - 1] > took; at--)
      ms[at] = ms[at - 1];
    ms[at] = took;
  }
#pragma omp target exit data map(delete : in[0 : N_IN], out[0 : N_OUT])
  printf("%s %s median_ms=%.3f on_device=%d\n", NAME, ok ? "ok" : "FAIL", ms[run / 2],
         on_device);
  free(in);
  free(out);
  free(want);
  return !ok;
}

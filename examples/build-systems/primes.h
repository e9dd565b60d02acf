/* The number of primes below `limit`, which is at least 2, counted on the GPU. -1 if there is none. */
int count_primes(int limit);

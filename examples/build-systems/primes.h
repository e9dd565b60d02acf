/* The number of primes below `limit`, which is positive, or -1 if no device could count them. */
int count_primes(int limit);

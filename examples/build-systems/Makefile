# An ordinary Makefile, which knows nothing of warpstack: make CC="warpstack cc"
CFLAGS = -O2 -g

app: main.o libprimes.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

libprimes.a: primes.o
	$(AR) rcs $@ $^

main.o primes.o: primes.h

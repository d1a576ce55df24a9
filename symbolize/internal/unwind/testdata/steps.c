// A program for the tests to follow one instruction at a time, from run to its
// return. Each function has a different kind of frame.
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNC __attribute__((noinline))

volatile int sink, three = 3;

FUNC int leaf(int n) { return n * sink + 1; }

FUNC int tail(int n) { return leaf(n + 1); }

FUNC int recurse(int n) {
	if (n == 0)
		return leaf(n); // an exit with no frame
	int v = recurse(n - 1);
	sink = v;
	return v + leaf(n);
}

FUNC void fill(volatile char *p, int n) { p[n - 1] = 1; }

FUNC int variable(int n) {
	volatile char *p = alloca(n * 32);
	fill(p, n);
	return p[n - 1] + tail(n);
}

// gcc describes this frame with expressions on x86-64.
FUNC int aligned(int n) {
	volatile char a[64] __attribute__((aligned(64))), b[n];
	fill(a, n);
	fill(b, n);
	return variable(n) + a[n - 1] + b[n - 1];
}

FUNC int large(int n) {
	volatile char a[5000];
	fill(a, n);
	return a[n - 1];
}

static int compare(const void *a, const void *b) { return leaf(*(int *)a) - *(int *)b; }

void handler(int sig) { sink = recurse(1); }

FUNC void run(void) {
	int v[] = {3, 1, 2};
	sink = recurse(three) + aligned(three) + large(three);
	qsort(v, three, sizeof v[0], compare);
	kill(getpid(), SIGUSR1);
	sink = v[0];
}

int main(void) {
	static char maps[1 << 16];
	int in = open("/proc/self/maps", O_RDONLY), out = creat("maps", 0644), n;
	while ((n = read(in, maps, sizeof maps)) > 0)
		if (write(out, maps, n) != n)
			return 1;
	signal(SIGUSR1, handler);
	run();
	return 0;
}

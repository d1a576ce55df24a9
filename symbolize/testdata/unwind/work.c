// Spends time at the end of several kinds of stack, in two processes.
// usage: work DEPTH
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNC __attribute__((noinline))

volatile long sink;

FUNC void spin(long n) {
	while (n-- > 0)
		sink += n;
}

FUNC int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }

FUNC void sort(void) {
	int v[100];
	for (int i = 0; i < 100; i++)
		v[i] = rand();
	qsort(v, 100, sizeof *v, compare);
	sink += v[0];
}

FUNC void tell_time(void) {
	struct timespec t;
	for (int i = 0; i < 150; i++)
		clock_gettime(CLOCK_MONOTONIC, &t);
}

FUNC void handler(int sig) {
	spin(5000);
	sink++;
}

FUNC void interrupted(void) {
	raise(SIGUSR1);
	sink++;
}

FUNC void descend(int depth) {
	if (depth > 0) {
		descend(depth - 1);
	} else {
		// The kernel runs this clock, so both processes work for 80 ms.
		while (clock() < 80 * CLOCKS_PER_SEC / 1000) {
			sort();
			tell_time();
			interrupted();
		}
	}
	sink++;
}

int main(int argc, char **argv) {
	signal(SIGUSR1, handler);
	fork();
	descend(atoi(argv[1]));
	wait(NULL);
	return 0;
}

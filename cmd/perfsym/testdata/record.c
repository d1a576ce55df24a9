// A workload with two threads and a child. With an argument it says when both
// threads exist, and then waits for its input to end before they work.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t start;

static long used_ms(void) {
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

// Each works long enough for a few samples at 99 Hz, on a machine of any speed.
#define WORK(name) \
	__attribute__((noinline)) void name(void) { \
		for (long end = used_ms() + 40; used_ms() < end;) \
			for (volatile long i = 0; i < 4000000; i++) { \
			} \
	}

WORK(in_main)
WORK(in_thread)
WORK(in_child)

static void *thread(void *arg) {
	pthread_barrier_wait(&start);
	in_thread();
	return arg;
}

int main(int argc, char **argv) {
	pthread_t t;
	pthread_barrier_init(&start, NULL, 2);
	pthread_create(&t, NULL, thread, NULL);
	if (argc > 1) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	pthread_barrier_wait(&start);
	if (fork() == 0) {
		in_child();
		_exit(0);
	}
	in_main();
	pthread_join(t, NULL);
	wait(NULL);
	return 0;
}

// A program that sleeps, waits for a lock and spins. For each such function it
// prints the nanoseconds that passed, and those that it spent off the CPU.
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static long long now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void pause_for(long ns) { nanosleep(&(struct timespec){0, ns}, NULL); }

static void *holder(void *arg) {
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&held);
	pause_for(200000000);
	pthread_mutex_unlock(&lock);
	return arg;
}

// The clocks are read inside each function, so that all it measures is its own.
#define TIMED(name, work) \
	void name(void) { \
		long long wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID); \
		work; \
		cpu = now(CLOCK_THREAD_CPUTIME_ID) - cpu; \
		wall = now(CLOCK_MONOTONIC) - wall; \
		printf(#name " %lld %lld\n", wall, wall - cpu); \
	}

TIMED(sleep_once, pause_for(400000000))
TIMED(sleep_often, for (int i = 0; i < 200; i++) pause_for(1000000))
TIMED(wait_for_lock, pthread_barrier_wait(&held); pthread_mutex_lock(&lock))
TIMED(spin, while (now(CLOCK_THREAD_CPUTIME_ID) - cpu < 200000000) for (volatile int i = 0; i < 100000; i++))
TIMED(run, pthread_t t; sleep_once(); sleep_often(); pthread_create(&t, NULL, holder, NULL); wait_for_lock(); spin())

int main(void) {
	pthread_barrier_init(&held, NULL, 2);
	puts("function passed off"); // also sets up stdio, which no function should pay for
	run();
	return 0;
}

// A program that sleeps, waits for a lock and spins. For each such function it
// prints the nanoseconds that passed, those that it spent off the CPU, and those
// for which a hypervisor took the CPU that it was on.
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static long long now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static int task_clock;

// on_cpu includes the time that a hypervisor takes, which the thread's clock leaves out.
static long long on_cpu(void) {
	long long ns;
	if (read(task_clock, &ns, sizeof ns) != sizeof ns)
		abort();
	return ns;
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
		long long wall = now(CLOCK_MONOTONIC), on = on_cpu(), cpu = now(CLOCK_THREAD_CPUTIME_ID); \
		work; \
		cpu = now(CLOCK_THREAD_CPUTIME_ID) - cpu; \
		on = on_cpu() - on; \
		wall = now(CLOCK_MONOTONIC) - wall; \
		printf(#name " %lld %lld %lld\n", wall, wall - on, on > cpu ? on - cpu : 0); \
	}

TIMED(sleep_once, pause_for(400000000))
TIMED(sleep_often, for (int i = 0; i < 200; i++) pause_for(1000000))
TIMED(wait_for_lock, pthread_barrier_wait(&held); pthread_mutex_lock(&lock))
TIMED(spin, while (now(CLOCK_THREAD_CPUTIME_ID) - cpu < 200000000) for (volatile int i = 0; i < 100000; i++))
TIMED(run, pthread_t t; sleep_once(); sleep_often(); pthread_create(&t, NULL, holder, NULL); wait_for_lock(); spin())

int main(void) {
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_TASK_CLOCK};
	task_clock = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	pthread_barrier_init(&held, NULL, 2);
	puts("function passed off stolen"); // also sets up stdio, which no function should pay for
	run();
	return 0;
}

// Keeps two threads busy for three seconds, ten calls deep. At the end it
// prints the CPU time that it used, in seconds.
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile int done;

__attribute__((noinline)) static long spin(int depth) {
  volatile long n = 0;
  if (depth > 0) n = spin(depth - 1);
  while (!done) n++;
  return n;
}

static void *run(void *arg) { return (char *)arg + spin(10); }

int main(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, run, 0);
  sleep(3);
  done = 1;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);

  struct timespec t;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
  printf("%f\n", t.tv_sec + t.tv_nsec / 1e9);
}

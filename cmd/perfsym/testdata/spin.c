// Two threads that stay busy, ten calls deep, until they are killed.
#include <pthread.h>

static void spin(int depth) {
	if (depth > 0) {
		spin(depth - 1);
	}
	for (;;) {
	}
}

static void *thread(void *arg) {
	spin(10);
	return arg;
}

int main(void) {
	pthread_t t;
	pthread_create(&t, NULL, thread, NULL);
	thread(NULL);
}

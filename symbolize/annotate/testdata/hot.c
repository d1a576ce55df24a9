#include <unistd.h>

volatile double sink = 3;

static inline double divide(double x) {
	return sink / x / 3; // line 6
}

__attribute__((noinline)) void warm(void) {
	for (int i = 0; i < 4000000; i++)
		sink = sink / 3 + 1;
}

__attribute__((noinline)) void warmer(void) {
	for (int i = 0; i < 16000000; i++)
		sink = divide(sink) + 1; // line 16
	warm();
	sink = getpid();
}

int main(void) { warmer(); }

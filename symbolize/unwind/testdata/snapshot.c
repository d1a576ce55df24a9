// Writes what a profiler would take of this program, three calls deep: its maps
// to the file "maps" and its stack to "stack". It prints PC, SP and FP, and then
// the return addresses that the C library's own unwinder finds.
#define _GNU_SOURCE
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

extern char **environ;
static char copy[1 << 16];

static void save(const char *name, const char *data, size_t size) {
	FILE *f = fopen(name, "w");
	fwrite(data, 1, size, f);
	fclose(f);
}

__attribute__((noinline)) int inner(void) {
	ucontext_t c;
	getcontext(&c);
	greg_t *r = c.uc_mcontext.gregs;
	size_t size = (char *)environ - (char *)r[REG_RSP];
	memcpy(copy, (char *)r[REG_RSP], size);
	save("stack", copy, size);
	printf("%llu %llu %llu", r[REG_RIP], r[REG_RSP], r[REG_RBP]);

	void *callers[32];
	int n = backtrace(callers, 32);
	for (int i = 1; i < n; i++)
		printf(" %lu", (unsigned long)callers[i]);
	save("maps", copy, fread(copy, 1, sizeof copy, fopen("/proc/self/maps", "r")));
	return n;
}

__attribute__((noinline)) int middle(void) { return inner() + 1; }

int main(void) { return middle() < 0; }

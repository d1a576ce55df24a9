// A program with a few functions and some time in the kernel, for comparing
// with perf script. It is linked statically without libc, where symbols have
// aliases among which tools may choose differently.

static volatile unsigned long sink;

__attribute__((noinline)) static void enter_kernel(long number) {
	__asm__ volatile("syscall" : "+a"(number) : "D"(0L) : "rcx", "r11", "memory");
}

__attribute__((noinline)) static void leaf(int n) {
	for (int i = 0; i < n; i++)
		sink += i;
}

__attribute__((noinline)) static void middle(void) {
	leaf(200);
	enter_kernel(39); // getpid
}

__attribute__((force_align_arg_pointer)) void _start(void) {
	for (int i = 0; i < 200000; i++) {
		middle();
		leaf(100);
	}
	enter_kernel(60); // exit
}

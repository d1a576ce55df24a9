// Calls through the PLT. GNU ld moves the stubs of functions whose address is
// also taken to .plt.got.
#define CALL(f) int f(void); int call_##f(void) { return f() + 1; }
CALL(one) CALL(two) CALL(three) CALL(four)

void *address_of_two(void) { return two; }
void *address_of_four(void) { return four; }

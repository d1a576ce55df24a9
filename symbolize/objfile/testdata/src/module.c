// Code in the three sections that a kernel module has.

int hot(int x) { return x + 1; }
__attribute__((section(".init.text"))) int setup(int x) { return x + 2; }
__attribute__((cold)) int rare(int x) { return x + 3; }

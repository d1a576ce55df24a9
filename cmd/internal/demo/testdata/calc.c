// The program of the demo recording: a calculator that compiles two formulas
// to x86-64 code, describes them in a jitdump, and runs them on random input.
// It uses no C library, so that its binary is small and all our own.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define NOINLINE __attribute__((noipa))

typedef uint64_t (*formula)(uint64_t);

static inline long call(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

static uint8_t buffer[512], *end = buffer, *code;
static long dump, pid;

static void put(const void *from, long size) {
  for (const volatile uint8_t *p = from; size-- > 0;) *end++ = *p++;
}
static void put32(uint32_t v) { put(&v, 4); }
static void put64(uint64_t v) { put(&v, 8); }

static uint64_t now(void) {
  struct timespec t = {0};
  call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&t, 0, 0, 0);
  return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static void flush(void) {
  call(SYS_write, dump, (long)buffer, end - buffer, 0, 0);
  end = buffer;
}

static void open_dump(void) {
  char name[] = "jit-0000000.dump";
  pid = call(SYS_getpid, 0, 0, 0, 0, 0);
  char *digit = name + 11;
  for (long n = pid; n > 0; n /= 10) *--digit = '0' + n % 10;
  for (int i = 3; i >= 0; i--) *--digit = "jit-"[i];
  dump = call(SYS_open, (long)digit, O_CREAT | O_TRUNC | O_RDWR, 0644, 0, 0);
  call(SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump);
  put32(0x4A695444), put32(1), put32(40), put32(62), put32(0), put32(pid), put64(now()), put64(0);
  flush();
}

// Compiles a loop that applies the instructions of step 4096 times.
#define COMPILE(name, line, step) compile(name, sizeof name, line, step, sizeof step - 1)
static formula compile(const char *name, int name_size, int line, const char *step, int step_size) {
  static int index;
  uint8_t *start = end = code + 64 * index;
  put("\x55\x48\x89\xe5\x48\x89\xf8\xb9\x00\x10\x00\x00", 12);  // frame; mov rax,rdi; mov ecx,4096
  put(step, step_size);
  put("\xff\xc9\x75", 3), *end++ = -(step_size + 4);  // dec ecx; jnz step
  put("\x5d\xc3", 2);
  long size = end - start;

  end = buffer;
  put32(2), put32(48 + sizeof "sheet.calc"), put64(now()), put64((long)start), put64(1);
  put64((long)start), put32(line), put32(0), put("sheet.calc", sizeof "sheet.calc");
  put32(0), put32(56 + name_size + size), put64(now()), put32(pid), put32(pid);
  put64((long)start), put64((long)start), put64(size), put64(index++), put(name, name_size), put(start, size);
  flush();
  return (formula)start;
}

static uint64_t input[2048];

NOINLINE static void read_input(void) { call(SYS_getrandom, (long)input, sizeof input, 0, 0, 0); }

static inline uint64_t mix(uint64_t h, uint64_t v) { return (h ^ v) * 0x9e3779b97f4a7c15 >> 3; }

NOINLINE static uint64_t checksum(void) {
  uint64_t h = 0;
  for (int i = 0; i < 8 * 2048; i++) h = mix(h, input[i % 2048]);
  return h;
}

NOINLINE static uint64_t evaluate(formula f, int cells) {
  uint64_t sum = 0;
  for (int i = 0; i < cells; i++) sum += f(input[i]);
  return sum;
}

NOINLINE int main(void) {
  open_dump();
  code = (uint8_t *)call(SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  formula interest = COMPILE("calc:interest", 1, "\x48\x6b\xc0\x67\x48\xc1\xe8\x02");  // imul; shr
  formula average = COMPILE("calc:average", 2, "\x48\x01\xc8\x48\xd1\xe8");            // add; shr
  volatile uint64_t result;
  for (int round = 0; round < 4000; round++) {
    read_input();
    result = checksum() + evaluate(interest, 14) + evaluate(average, 10);
  }
  return result & 0;
}

__attribute__((naked)) void _start(void) { __asm__("call main; mov %eax, %edi; mov $60, %eax; syscall"); }

// Freestanding, so that it also builds as a module and for other machines.
#include "mix.h"

struct state {
	unsigned h;
	enum { EVEN, ODD } parity;
};

static void step(struct state *s, unsigned x)
{
	s->h = mix(s->h, x);
	s->parity = x & 1 ? ODD : EVEN;
	if (s->h == 42)
		give_up(mix(x, s->parity));
}

__attribute__((noinline)) static unsigned finish(unsigned h, int rounds)
{
	while (rounds--)
		h = mix(h, h >> 16);
	return h;
}

unsigned checksum(const unsigned char *p, int n)
{
	struct state s = {1, EVEN};
	for (int i = 0; i < n; i++)
		step(&s, p[i]);
	return finish(s.h, 7);
}

// --gc-sections drops this, and leaves its DWARF at address 0. With LONG it
// is long enough to reach the code that stays.
#ifdef LONG
#define TIMES4(x) x x x x
#else
#define TIMES4(x) x
#endif
unsigned unused(volatile unsigned *p)
{
	unsigned h = 0;
	TIMES4(TIMES4(TIMES4(TIMES4(h = mix(h, *p); h = mix(*p, h);))))
	return h;
}

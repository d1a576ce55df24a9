// Inline functions that both C and C++ units use, so that dwz and LTO find
// something to share.
#ifdef __cplusplus
extern "C" {
#endif

static inline unsigned rotate(unsigned x, int n) { return x << n | x >> (32 - n); }

static inline unsigned mix(unsigned h, unsigned x)
{
	h ^= rotate(x * 0xcc9e2d51u, 15);
	return rotate(h, 13) * 5 + 0xe6546b64u;
}

unsigned checksum(const unsigned char *p, int n);
void give_up(unsigned code) __attribute__((cold, noreturn));

#ifdef __cplusplus
}
#endif

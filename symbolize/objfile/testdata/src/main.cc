#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "mix.h"

namespace words {

template <class T> class Tally {
public:
	void add(const T &key) { counts[key]++; }
	__attribute__((noinline)) std::vector<T> ranked() const;

private:
	std::map<T, int> counts;
};

template <class T> std::vector<T> Tally<T>::ranked() const
{
	std::vector<T> keys;
	for (auto &entry : counts)
		keys.push_back(entry.first);
	std::sort(keys.begin(), keys.end(), [this](const T &a, const T &b) __attribute__((noinline)) {
		return counts.at(a) > counts.at(b);
	});
	return keys;
}

} // namespace words

namespace {
__attribute__((noinline)) void show(unsigned key, int width)
{
	struct Local {
		__attribute__((noinline)) static unsigned scramble(unsigned x) { return mix(x, x); }
	};
	std::printf("%*x\n", width, Local::scramble(key));
}
} // namespace

void give_up(unsigned code) { std::exit(mix(code, 1)); }

int main(int argc, char **argv)
{
	words::Tally<unsigned> tally;
	for (int i = 0; i < argc; i++)
		tally.add(checksum(reinterpret_cast<unsigned char *>(argv[i]), std::strlen(argv[i])));
	for (unsigned key : tally.ranked())
		show(key, 8);
}

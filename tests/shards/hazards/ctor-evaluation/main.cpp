// Rule: an initialiser that the optimiser can run at compile time still sees the effects of earlier ones.
#include <cstdio>

int next_id;
[[gnu::noinline]] int take_id() { return ++next_id; }
[[gnu::constructor(200)]] static void take_one() { take_id(); }
int snapshot;
[[gnu::constructor(200)]] static void remember() { snapshot = next_id + 40; }

template <int N> struct Registered { static inline int id = take_id() * 0 + N; };
[[gnu::noinline]] int first() { return Registered<3>::id; }
[[gnu::noinline]] int second() { return Registered<4>::id; }

int main() { std::printf("%d %d %d %d\n", snapshot, first(), second(), next_id); }

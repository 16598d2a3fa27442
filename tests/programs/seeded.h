/* Random numbers that follow from a seed and a trial's number. */

#include <stdint.h>

static uint64_t seed;
static _Thread_local int trial;
static _Thread_local uint64_t draws;

static inline uint64_t mix(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t x = seed + a * 0x9e3779b97f4a7c15u + b * 0xc2b2ae3d27d4eb4fu + c * 0x165667b19e3779f9u + trial;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* The same on every rank. */
static inline int draw(int below) { return mix(++draws, 1, 2) % below; }

/* Sizes spread over the orders of magnitude. */
static inline int draw_size(int bits) { return draw(1 << draw(bits + 1)); }

/* Fingerprints memory on the device. */
#include "agents/probe/trace.h"

#include <string.h>

enum {
	MOST_CONTEXTS = 64,
	THREADS = 256,
	BYTES_FOR_A_THREAD = 64,
	MOST_BLOCKS = 1024,
};

/*
 * Over the words of [start, end) that are not zero, it sums: a hash of each with its position; a
 * hash of the position and sign of each that is huge or no number as a float; and for the others,
 * the square and three projections with random signs, from which the distance between two buffers
 * can be estimated. It also keeps any aligned pair of words that is in one of two ranges.
 */
static const char code[] =
	".version 6.0\n.target sm_60\n.address_size 64\n"
	".func (.reg .b64 x) scramble(.reg .b64 a) {\n"
	" .reg .b64 t;\n"
	" add.u64 x, a, 0x9e3779b97f4a7c15;\n"
	" shr.u64 t, x, 30; xor.b64 x, x, t; mul.lo.u64 x, x, 0xbf58476d1ce4e5b9;\n"
	" shr.u64 t, x, 27; xor.b64 x, x, t; mul.lo.u64 x, x, 0x94d049bb133111eb;\n"
	" shr.u64 t, x, 31; xor.b64 x, x, t;\n"
	" ret;\n"
	"}\n"
	".func add_up(.reg .b64 to, .reg .b64 own, .reg .b32 real) {\n"
	" .reg .b64 sum, other; .reg .b32 low, high, away; .reg .pred floats, p;\n"
	" mov.b64 sum, own; mov.b32 away, 16; setp.ne.u32 floats, real, 0;\n"
	"HALVE:\n"
	" mov.b64 {low, high}, sum;\n"
	" shfl.sync.bfly.b32 low, low, away, 31, -1;\n"
	" shfl.sync.bfly.b32 high, high, away, 31, -1;\n"
	" mov.b64 other, {low, high};\n"
	" @floats add.f64 sum, sum, other;\n"
	" @!floats add.u64 sum, sum, other;\n"
	" shr.u32 away, away, 1; setp.ne.u32 p, away, 0; @p bra HALVE;\n"
	" mov.u32 low, %laneid; setp.ne.u32 p, low, 0; setp.eq.or.u64 p, sum, 0, p; @p ret;\n"
	" @floats red.global.add.f64 [to], sum;\n"
	" @!floats red.global.add.u64 [to], sum;\n"
	" ret;\n"
	"}\n"
	".visible .entry culprit_fingerprint(.param .u64 from, .param .u64 until,\n"
	"  .param .u64 result, .param .u64 low_start, .param .u64 low_size,\n"
	"  .param .u64 high_start, .param .u64 high_size) {\n"
	" .reg .b64 start, end, out, base, at, stride, t, place, x, hash, wild, square, s0, s1, "
	"s2;\n"
	" .reg .b32 word, bits, mask, a, b; .reg .pred p;\n"
	" ld.param.u64 start, [from]; ld.param.u64 end, [until]; ld.param.u64 out, [result];\n"
	" and.b64 base, start, -4;\n"
	" mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x; mov.u32 bits, %tid.x;\n"
	" mad.lo.u32 a, a, b, bits; mad.wide.u32 at, a, 4, base;\n"
	" mov.u32 a, %nctaid.x; mul.lo.u32 a, a, b; mul.wide.u32 stride, a, 4;\n"
	" mov.b64 hash, 0; mov.b64 wild, 0; mov.b64 square, 0;\n"
	" mov.b64 s0, 0; mov.b64 s1, 0; mov.b64 s2, 0;\n"
	"WORD:\n"
	" setp.ge.u64 p, at, end; @p bra DONE;\n"
	" ld.global.u32 word, [at];\n"
	" sub.u32 a, word, 1; setp.ge.u32 p, a, 0xffff; @p bra MASK;\n"
	" and.b64 t, at, 4; setp.eq.u64 p, t, 0; setp.le.or.u64 p, at, start, p; @p bra MASK;\n"
	" ld.global.u64 place, [at+-4];\n"
	" ld.param.u64 t, [low_start]; sub.u64 t, place, t;\n"
	" ld.param.u64 x, [low_size]; setp.lt.u64 p, t, x;\n"
	" ld.param.u64 t, [high_start]; sub.u64 t, place, t;\n"
	" ld.param.u64 x, [high_size]; setp.lt.or.u64 p, t, x, p;\n"
	" @p st.global.u64 [out+48], place;\n"
	"MASK:\n"
	" sub.s64 t, start, at; max.s64 t, t, 0; cvt.u32.u64 bits, t; shl.b32 bits, bits, 3;\n"
	" shl.b32 mask, -1, bits; and.b32 word, word, mask;\n"
	" sub.s64 t, at, end; add.s64 t, t, 4; max.s64 t, t, 0; cvt.u32.u64 bits, t;\n"
	" shl.b32 bits, bits, 3; shr.u32 mask, -1, bits; and.b32 word, word, mask;\n"
	" sub.u64 place, at, base; shl.b64 place, place, 30; add.u64 at, at, stride;\n"
	" setp.eq.u32 p, word, 0; @p bra WORD;\n"
	" cvt.u64.u32 t, word; or.b64 t, t, place; call (t), scramble, (t); add.u64 hash, hash, "
	"t;\n"
	" and.b32 a, word, 0x7fffffff; setp.lt.u32 p, a, 0x53800000; @p bra TAME;\n"
	" shr.u32 a, word, 31; cvt.u64.u32 t, a; or.b64 t, t, place;\n"
	" call (t), scramble, (t); add.u64 wild, wild, t; bra WORD;\n"
	"TAME:\n"
	" cvt.f64.f32 x, word; fma.rn.f64 square, x, x, square;\n"
	" call (place), scramble, (place);\n"
	" and.b64 t, place, 0x8000000000000000; xor.b64 t, t, x; add.f64 s0, s0, t;\n"
	" shl.b64 place, place, 1;\n"
	" and.b64 t, place, 0x8000000000000000; xor.b64 t, t, x; add.f64 s1, s1, t;\n"
	" shl.b64 place, place, 1;\n"
	" and.b64 t, place, 0x8000000000000000; xor.b64 t, t, x; add.f64 s2, s2, t;\n"
	" bra WORD;\n"
	"DONE:\n"
	" call add_up, (out, hash, 0);\n"
	" add.u64 out, out, 8; call add_up, (out, wild, 0);\n"
	" add.u64 out, out, 8; call add_up, (out, square, 1);\n"
	" add.u64 out, out, 8; call add_up, (out, s0, 1);\n"
	" add.u64 out, out, 8; call add_up, (out, s1, 1);\n"
	" add.u64 out, out, 8; call add_up, (out, s2, 1);\n"
	" ret;\n"
	"}\n";

static struct {
	int (*wait)(void);
	int (*load)(void **module, const void *image);
	int (*find)(void **function, void *module, const char *name);
	int (*allocate)(uint64_t *address, size_t size);
	int (*set)(uint64_t address, unsigned char byte, size_t size, void *stream);
	int (*launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
		      unsigned shared, void *stream, void **parameters, void **extra);
	int (*download)(void *to, uint64_t from, size_t size);
} driver;

static struct hasher {
	uint32_t context;
	void *function;
	uint64_t results;
} hashers[MOST_CONTEXTS];
static struct fingerprint results[MOST_REGIONS][2]; /* before and after */

bool fingerprints_start(void)
{
	return (driver.wait = driver_function("cuCtxSynchronize")) &&
	       (driver.load = driver_function("cuModuleLoadData")) &&
	       (driver.find = driver_function("cuModuleGetFunction")) &&
	       (driver.allocate = driver_function("cuMemAlloc_v2")) &&
	       (driver.set = driver_function("cuMemsetD8Async")) &&
	       (driver.launch = driver_function("cuLaunchKernel")) &&
	       (driver.download = driver_function("cuMemcpyDtoH_v2"));
}

static const struct hasher *hasher_of(uint32_t context)
{
	struct hasher *hasher = &hashers[context % MOST_CONTEXTS];
	void *module;

	if (hasher->function && hasher->context == context)
		return hasher;
	*hasher = (struct hasher){context};
	if (driver.allocate(&hasher->results, sizeof(results)) || driver.load(&module, code) ||
	    driver.find(&hasher->function, module, "culprit_fingerprint"))
		return NULL;
	return hasher;
}

static bool launch_over(const struct hasher *hasher, const struct operands *step, bool after)
{
	for (size_t at = 0; at < step->count; at++) {
		const struct region *region = &step->regions[at];
		uint64_t start = region->start, end = start + region->size;
		uint64_t result = hasher->results + (2 * at + after) * sizeof(struct fingerprint);
		struct address_range *low = &allocated_ranges[0], *high = &allocated_ranges[1];
		void *parameters[] = {&start,     &end,         &result,    &low->start,
				      &low->size, &high->start, &high->size};
		uint64_t blocks = region->size / ((uint64_t)THREADS * BYTES_FOR_A_THREAD) + 1;

		if ((after || !region->overwritten) &&
		    driver.launch(hasher->function,
				  blocks < MOST_BLOCKS ? (unsigned)blocks : MOST_BLOCKS, 1, 1,
				  THREADS, 1, 1, 0, step->stream, parameters, NULL))
			return false;
	}
	return true;
}

/* Each wait costs a time slice on a shared GPU, so the step's own stream keeps the order. */
static bool keep_order(const struct operands *step)
{
	return step->stream || driver.wait() == 0;
}

bool fingerprints_before(const struct operands *step)
{
	const struct hasher *hasher = driver.wait() ? NULL : hasher_of(step->context);

	return hasher &&
	       (!step->count ||
		(!driver.set(hasher->results, 0, step->count * sizeof(*results), step->stream) &&
		 launch_over(hasher, step, false) && keep_order(step)));
}

bool fingerprints_after(struct operands *step)
{
	const struct hasher *hasher = keep_order(step) ? hasher_of(step->context) : NULL;

	if (!hasher || !launch_over(hasher, step, true) || driver.wait() ||
	    (step->count &&
	     driver.download(results, hasher->results, step->count * sizeof(*results))))
		return false;
	for (size_t at = 0; at < step->count; at++) {
		step->regions[at].before = results[at][0];
		step->regions[at].after = results[at][1];
	}
	return true;
}

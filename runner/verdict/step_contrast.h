/* How a step of a failing run differs from its partner in a passing one. No I/O. */
#pragma once

#include "model/divergence.h"
#include "model/trace.h"

/* Sizes are distances relative to the buffer's norm. Up to this, rounding could explain one. */
#define ROUNDING 1e-5
/* Up to this, an autotuner's other choice could explain one in half precision. */
#define SLIGHT 1e-2
/* How many times larger than another a difference must be to stand out from it. */
#define STANDS_OUT 10

struct step_pair {
	const struct step *failing, *passing;
	const struct step
		*again; /* in the second passing run; NULL if that has no partner for it */
};

/* What varies between the passing runs does not count. */
struct data_contrast {
	double inputs;     /* the largest difference in its memory beforehand */
	double outputs;    /* afterwards, in what it wrote */
	double own;        /* likewise, but without what it only carried along */
	double blur;       /* as `inputs`, but with what varies anyway, unless that is junk */
	double noise;      /* as `own`, but between the passing runs */
	bool inputs_equal; /* to the bit, in all that it may have read */
	bool start_equal;  /* likewise, even in what it seems only to write */
	bool identical;    /* to the bit, before and after */
	bool moved;        /* a buffer is in another allocation, or at another offset */
};

struct call_contrast {
	enum divergence_kind kind;   /* NONE when the calls are alike */
	const struct kernel *kernel; /* NULL when several in a graph differ */
	bool new_code;               /* the passing runs never launched it */
	bool retuned;                /* it is what an autotuner's other choice would look like */
	bool only_struct;            /* a struct differs, perhaps only in its padding */
	bool also_arguments;         /* beside the new code, a plain argument differs */
};

/* From 0, when they are equal, to 1. */
double fingerprint_distance(const struct fingerprint *a, const struct fingerprint *b);
/* The region of `step` for the same argument, or NULL. `step` may be NULL. */
const struct region *region_like(const struct step *step, const struct region *region);
/* How far one of the failing step's regions differs beforehand; 0 if it does not count. */
double input_distance(const struct step_pair *pair, const struct region *region);
struct data_contrast contrast_data(const struct step_pair *pair);
/* `passing` are both passing runs. */
struct call_contrast contrast_calls(const struct step_pair *pair, const struct trace passing[2]);
bool code_is_new(const struct kernel *kernel, const struct trace passing[2]);

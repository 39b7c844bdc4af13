/* What one run of a test did on the GPU, step by step. It is compared, and never stored. */
#pragma once

#include "base/strvec.h"

enum {
	PROJECTIONS = 3,
	DIMENSIONS = 7 /* grid, block and shared memory; for a copy, its size first */
};

/* Sums over the words of some memory, so an unchanged neighbour cancels out of a difference. */
struct fingerprint {
	uint64_t hash;
	uint64_t wild; /* a hash of where the words are huge or no number, as floats */
	double square, projections[PROJECTIONS]; /* of the other words */
};

/* The memory behind one argument. In a pool it runs on over the buffer's neighbours. */
struct region {
	unsigned slot;       /* which argument it is */
	unsigned allocation; /* numbered within its process; 0 for mapped memory and variables */
	uint64_t start, offset, size;
	bool on_host; /* the host can write it without a call */
	bool written;
	struct fingerprint before, after;
};

/* The code of a kernel, or "memcpy" or "memset". */
struct kernel {
	char *name;
	uint64_t code;      /* a hash; 0 when unknown */
	char *file;         /* NULL without line information */
	int line;           /* of its definition, or the first that a guilty hunk touches */
	bool edited;        /* by such a hunk */
	bool has_variables; /* its module has, so it needs no argument to reach them */
};

/* Addresses are left out of it. */
struct argument {
	uint64_t value; /* a hash, for a struct */
	bool is_struct;
};

struct kernel_call {
	const struct kernel *kernel;
	uint64_t dimensions[DIMENSIONS];
	VEC(struct argument) arguments;
};

enum step_kind {
	STEP_KERNEL,
	STEP_GRAPH,
	STEP_COPY, /* within the device; a memset too */
	STEP_UPLOAD,
	STEP_DOWNLOAD,
};
extern const char *const step_kind_names[];

struct step {
	enum step_kind kind;
	int process;
	uint64_t stack;                /* names the record of its caller */
	VEC(struct kernel_call) calls; /* one, but for a graph */
	VEC(struct region) regions;
	bool indirect; /* they hold addresses, or are not all that it was given */
};

struct trace {
	VEC(struct kernel *) kernels;
	VEC(struct step) steps;
};

void step_release(struct step *step);
void trace_release(struct trace *trace);
/* How many of the first `steps` are launches of a kernel or a graph. */
int trace_launches(const struct trace *trace, size_t steps);

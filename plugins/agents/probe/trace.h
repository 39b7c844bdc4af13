/*
 * The launch trace: each launch, copy and memset runs alone, and the memory that it was given is
 * fingerprinted before and after. runner/diagnose/trace_read.c has the format.
 */
#pragma once

#include "agents/probe/probe.h"

#include <stdio.h>

enum {
	MOST_REGIONS = 256
};

/* Memory that the program has allocated and not freed. */
struct allocation {
	uint64_t start, end;
	uint32_t serial;  /* from 1; 0 for mapped memory, which runs on into its neighbour */
	uint32_t context; /* 0 for any */
	bool on_host;     /* the host can write it without a call */
};

/* All that was ever allocated lies in two ranges, since the driver puts pools far below the rest.
 */
struct address_range {
	uint64_t start, size;
};
extern struct address_range allocated_ranges[2];

/* These differ from run to run. Smaller words are more likely two numbers. */
bool looks_like_address(uint64_t word);
void allocations_observe(const struct driver_call *call, bool capturing);
bool allocation_find(uint64_t address, uint32_t context, struct allocation *found);

/* All of them are sums over the words, so an unchanged neighbour cancels out of a difference. */
struct fingerprint {
	uint64_t hash, wild, square, projections[3]; /* the last four are doubles */
	uint64_t address; /* but for this: any word of 64 bits in `allocated_ranges`, or 0 */
};

struct region {
	uint64_t start;
	uint64_t size; /* 0 until it is known: up to the next region, or the allocation's end */
	unsigned slot; /* which argument it is */
	bool overwritten;
	struct allocation allocation;
	struct fingerprint before, after;
};

/* What one step of the trace runs, and on which memory. */
struct operands {
	const char *kind;
	FILE *calls; /* a line for each kernel, copy or memset */
	uint32_t context;
	void *stream; /* NULL when it is not known */
	struct region regions[MOST_REGIONS];
	size_t count;
};

bool fingerprints_start(void);
/* The fingerprints are there once both have succeeded, one before the step and one after. */
bool fingerprints_before(const struct operands *step);
bool fingerprints_after(struct operands *step);

/* As CUDA_KERNEL_NODE_PARAMS. */
struct kernel_launch {
	void *function;
	unsigned dimensions[7]; /* grid, block and shared memory */
	void **parameters, **extra;
	void *kernel, *context;
};

/* For a step that may reach memory outside its regions. Not within a line of its calls. */
void operands_note_indirect(struct operands *operands);
/* Ignores an address that it has already. */
void operands_add(struct operands *operands, struct region region);

bool kernels_start(void);
void kernel_describe(const struct kernel_launch *launch, const char *name, struct operands *out);
/* These give false for a call of another kind. */
bool kernel_describe_call(const struct driver_call *call, struct operands *out);
bool transfer_describe_call(const struct driver_call *call, struct operands *out);
bool graph_describe_call(const struct driver_call *call, struct operands *out);

bool transfers_start(void);
/* Of a CUDA_MEMCPY3D, and a CUDA_MEMSET_NODE_PARAMS. */
void transfer_describe_copy(const uint64_t *copy, struct operands *out);
void transfer_describe_set(const uint64_t *set, struct operands *out);

bool graphs_start(void);
void graphs_observe(const struct driver_call *call);

/* Records the thread's Python and native stack in DIR/stack.PID.ID, once, and gives the ID. */
uint64_t caller_record(const char *dir);

uint64_t mix_word(uint64_t hash, uint64_t word);

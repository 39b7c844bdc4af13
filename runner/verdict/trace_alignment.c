#include "verdict/trace_alignment.h"

#include "base/strmap.h"

enum {
	/* Steps of each side that are aligned at once. Half of that is the longest gap. */
	WINDOW = 6000,
	/* Keeps seven bits of a double's fraction. */
	ROUGH_SHIFT = 45,
	/* What a pair is worth before its data counts: little, or more than all data in a window.
	 */
	DATA_FIRST = 4,
	PAIRS_FIRST = 1 << 17,
};

/* Names alone cannot tell the rounds of a loop apart, so the data has a say. */
struct key {
	enum step_kind kind;
	uint64_t name, code, arguments, inputs;
	uint64_t outputs, changes, rough; /* 0 when it wrote nothing */
};

enum move {
	PAIR,
	SKIP_LEFT,
	SKIP_RIGHT
};

static void mix(uint64_t *hash, uint64_t word)
{
	*hash = hash_bytes(*hash + 1, (struct span){(const char *)&word, sizeof(word)});
}

static struct key key_of(const struct step *step)
{
	struct key key = {step->kind};

	VEC_EACH (call, &step->calls) {
		if (step->kind != STEP_GRAPH)
			key.name = hash_bytes(HASH_START, span_of(call->kernel->name));
		key.code += call->kernel->code;
		for (int at = 0; at < DIMENSIONS; at++)
			mix(&key.arguments, call->dimensions[at]);
		VEC_EACH (argument, &call->arguments)
			mix(&key.arguments, argument->is_struct ? 0 : argument->value);
	}
	VEC_EACH (region, &step->regions) {
		uint64_t square;

		mix(&key.inputs, region->before.hash);
		if (!region->written)
			continue;
		memcpy(&square, &region->after.square, sizeof(square));
		mix(&key.outputs, region->after.hash);
		mix(&key.changes, region->after.hash - region->before.hash);
		mix(&key.rough, square >> ROUGH_SHIFT);
	}
	return key;
}

static struct key *keys_of(const struct trace *trace)
{
	struct key *keys = xcalloc(trace->steps.len + 1, sizeof(*keys));

	for (size_t at = 0; at < trace->steps.len; at++)
		keys[at] = key_of(&trace->steps.items[at]);
	return keys;
}

/* A launch on the same data is the partner, even if its result is that of the next round. */
static bool are_sure_partners(const struct key *a, const struct key *b)
{
	return a->kind == b->kind && a->name == b->name && a->arguments == b->arguments &&
	       a->inputs == b->inputs && (a->kind <= STEP_GRAPH || a->outputs == b->outputs);
}

/* 0 when they cannot be partners. A renamed kernel is known by its code, or by its work. */
static int likeness(const struct key *a, const struct key *b, int worth)
{
	bool code = a->code && a->code == b->code, inputs = a->inputs == b->inputs;
	bool outputs = a->outputs && (a->outputs == b->outputs || a->changes == b->changes);

	if (a->kind != b->kind || !(a->name == b->name || code || (inputs && outputs)))
		return 0;
	return worth + 4 * inputs + 4 * outputs + 2 * (a->rough == b->rough) +
	       2 * (a->arguments == b->arguments) + code;
}

/* The best first move from each pair of positions. Among equals, a pair comes as early as it can.
 */
static unsigned char *choose_moves(const struct key *left, size_t rows, const struct key *right,
				   size_t columns, int worth)
{
	unsigned char *moves = xcalloc(rows, columns);
	int *best = xcalloc(columns + 1, sizeof(*best));

	for (size_t row = rows; row-- > 0;) {
		int diagonal = 0;

		for (size_t column = columns; column-- > 0;) {
			int score = likeness(&left[row], &right[column], worth),
			    below = best[column];
			int paired = score ? score + diagonal : -1, beside = best[column + 1];

			best[column] = MAX(paired, MAX(below, beside));
			moves[row * columns + column] = best[column] == paired  ? PAIR
							: best[column] == below ? SKIP_LEFT
										: SKIP_RIGHT;
			diagonal = below;
		}
	}
	free(best);
	return moves;
}

static void pair_up(struct alignment *alignment, size_t at[2])
{
	alignment->partners[0][at[0]] = (int)at[1];
	alignment->partners[1][at[1]] = (int)at[0];
	at[0]++;
	at[1]++;
}

/* The far half of a window is left for the next, unless the traces end in it. */
static void align_window(struct alignment *alignment, struct key *const keys[2],
			 const size_t lengths[2], size_t at[2], int worth)
{
	size_t first[] = {at[0], at[1]};
	size_t rows = MIN(lengths[0] - at[0], WINDOW), columns = MIN(lengths[1] - at[1], WINDOW);
	size_t reach = rows < WINDOW && columns < WINDOW ? WINDOW : WINDOW / 2;
	unsigned char *moves = choose_moves(keys[0] + at[0], rows, keys[1] + at[1], columns, worth);

	while (at[0] - first[0] < MIN(rows, reach) && at[1] - first[1] < MIN(columns, reach)) {
		enum move move = moves[(at[0] - first[0]) * columns + at[1] - first[1]];

		if (move == PAIR)
			pair_up(alignment, at);
		else
			at[move == SKIP_RIGHT]++;
	}
	free(moves);
}

static void align_from(struct alignment *alignment, const struct trace *left,
		       const struct trace *right, size_t at[2], int worth)
{
	struct key *keys[] = {keys_of(left), keys_of(right)};
	size_t lengths[] = {left->steps.len, right->steps.len};

	for (int side = 0; side < 2; side++)
		for (size_t step = at[side]; step < lengths[side]; step++)
			alignment->partners[side][step] = NO_PARTNER;
	while (at[0] < lengths[0] && at[1] < lengths[1])
		if (are_sure_partners(&keys[0][at[0]], &keys[1][at[1]]))
			pair_up(alignment, at);
		else
			align_window(alignment, keys, lengths, at, worth);
	free(keys[0]);
	free(keys[1]);
}

struct alignment traces_align(const struct trace *left, const struct trace *right)
{
	struct alignment alignment = {{xcalloc(left->steps.len + 1, sizeof(int)),
				       xcalloc(right->steps.len + 1, sizeof(int))}};

	align_from(&alignment, left, right, (size_t[]){0, 0}, DATA_FIRST);
	return alignment;
}

void traces_realign(struct alignment *alignment, const struct trace *left,
		    const struct trace *right, size_t from)
{
	while (from > 0 && alignment->partners[0][from - 1] == NO_PARTNER)
		from--;
	align_from(alignment, left, right,
		   (size_t[]){from, from ? (size_t)alignment->partners[0][from - 1] + 1 : 0},
		   PAIRS_FIRST);
}

void alignment_release(struct alignment *alignment)
{
	free(alignment->partners[0]);
	free(alignment->partners[1]);
}

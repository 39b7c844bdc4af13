/* Seeded random programs, each with one planted bug and much that could take the blame for it. */
#include "support/unit.h"

#include "verdict/trace_comparison.h"

#include <math.h>

enum {
	PROGRAMS = 2500, /* and as many with a trap */
	BUFFERS = 5,
	WORDS = 4,
	MOST_OPERATIONS = 8,
};

enum quirk {
	PLAIN,
	CANCELS, /* it subtracts nearly equal numbers */
	ATOMICS,
	TUNED,
	CACHED_CHOICE, /* of an autotuner, which each tree has made for itself */
	REWRITTEN,     /* harmlessly, by the guilty hunk */
	FED_BACK,      /* the host reads its input, and passes that as an argument */
	RANDOM_INPUT,
	QUIRKS
};

enum bug {
	IN_CODE,
	IN_CODE_WITHOUT_LINES,
	ARGUMENT,
	GRID,
	ADDED,
	DROPPED,
	HOST_DATA,
	ON_HOST,
	RACE,
	BY_CHANCE, /* one tree, and nothing on the GPU is at fault */
	BUGS
};

enum trap {
	NO_TRAP,
	TABLE,         /* kernels reach one buffer only through a table of addresses */
	COIN_DATA,     /* a coin falls otherwise in the failing run: for the first data, */
	COIN_ARGUMENT, /* or for an innocent kernel's argument, */
	COIN_LAUNCH,   /* or for whether to launch it */
	TRAPS
};

struct operation {
	enum quirk quirk;
	int out, in;
	float kept, factor; /* of the output's old value, and of the input */
};

struct program {
	struct operation operations[MOST_OPERATIONS];
	int count, rounds, words;
	bool pooled;
	enum trap trap;
	enum bug bug;
	int guilty, first_round;
	float error;
};

struct machine {
	const struct program *program;
	bool failing;
	uint64_t luck;
	float memory[BUFFERS * WORDS];
	struct trace trace;
};

static uint64_t scramble(uint64_t x)
{
	x += 0x9e3779b97f4a7c15;
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

static int draw(uint64_t *state, int count)
{
	*state = scramble(*state);
	return (int)(*state % (uint64_t)count);
}

static float draw_real(uint64_t *state)
{
	return 0.25F + (float)draw(state, 10000) / 20000;
}

static struct program draw_program(uint64_t seed, enum trap trap)
{
	static const float errors[] = {1e-3F, 3e-2F, 0.5F};
	struct program program = {
		.trap = trap, .bug = seed % BUGS, .count = 3 + draw(&seed, MOST_OPERATIONS - 2)};

	program.rounds = 1 + draw(&seed, 6);
	program.words = draw(&seed, 3) ? WORDS : 1;
	program.pooled = draw(&seed, 2);
	program.guilty = draw(&seed, program.count);
	program.first_round = draw(&seed, program.rounds);
	program.error = errors[draw(&seed, 3)];
	for (int at = 0, in = 0; at < program.count; at++) {
		struct operation *operation = &program.operations[at];

		operation->quirk =
			draw(&seed, 2) || at == program.guilty ? PLAIN : draw(&seed, QUIRKS);
		if (program.bug >= RACE &&
		    (operation->quirk == REWRITTEN || operation->quirk == CACHED_CHOICE))
			operation->quirk = TUNED;
		operation->in = in;
		operation->out = in = at + 1 == program.count ? 0 : draw(&seed, BUFFERS);
		operation->kept = draw(&seed, 3) ? 0 : 0.5F;
		operation->factor = draw_real(&seed);
	}
	return program;
}

/* As the probe takes it. */
static struct fingerprint print_of(const struct machine *m, const struct region *region)
{
	struct fingerprint print = {0};

	for (uint64_t at = 0; at < region->size; at++) {
		double value = m->memory[region->start + at];
		uint32_t word;

		memcpy(&word, &m->memory[region->start + at], sizeof(word));
		print.hash += word ? scramble(at << 32 | word) : 0;
		print.square += value * value;
		for (int i = 0; i < PROJECTIONS; i++)
			print.projections[i] += scramble(at) >> (63 - i) & 1 ? -value : value;
	}
	return print;
}

/* In a pool, a kernel's region runs on up to its other one. */
static void add_region(struct machine *m, struct step *step, int buffer, int other)
{
	struct region region = {(unsigned)step->regions.len, (unsigned)buffer + 1,
				(uint64_t)buffer * WORDS, .size = WORDS};

	if (m->program->trap == TABLE && step->kind == STEP_KERNEL &&
	    buffer == m->program->operations[m->program->guilty].out) {
		step->indirect = true;
		return;
	}
	if (m->program->pooled) {
		region.allocation = 1;
		region.offset = region.start;
		if (step->kind == STEP_KERNEL)
			region.size *= (uint64_t)((other > buffer ? other : BUFFERS) - buffer);
	}
	region.before = print_of(m, &region);
	VEC_PUSH(&step->regions, region);
}

static struct step *begin_step(struct machine *m, enum step_kind kind, struct kernel kernel,
			       int out, int in)
{
	struct kernel_call call = {NULL, {1}};
	struct step step = {kind};

	VEC_EACH (known, &m->trace.kernels)
		if ((*known)->code == kernel.code)
			call.kernel = *known;
	if (!call.kernel) {
		VEC_PUSH(&m->trace.kernels, xcalloc(1, sizeof(kernel)));
		kernel.name = xstrdup(kernel.name);
		kernel.file = xstrdup(kernel.file);
		**VEC_LAST(&m->trace.kernels) = kernel;
		call.kernel = *VEC_LAST(&m->trace.kernels);
	}
	VEC_PUSH(&step.calls, call);
	add_region(m, &step, out, in);
	if (in != out)
		add_region(m, &step, in, out);
	VEC_PUSH(&m->trace.steps, step);
	return VEC_LAST(&m->trace.steps);
}

static void end_step(const struct machine *m, struct step *step)
{
	VEC_EACH (region, &step->regions) {
		region->after = print_of(m, region);
		if (step->kind == STEP_UPLOAD)
			region->before = (struct fingerprint){0};
		region->written = region->after.hash != region->before.hash;
	}
}

static void upload(struct machine *m, int buffer, uint64_t seed, float error)
{
	struct step *step = begin_step(m, STEP_UPLOAD, (struct kernel){"memcpy"}, buffer, buffer);

	for (int at = 0; at < m->program->words; at++)
		m->memory[buffer * WORDS + at] = draw_real(&seed) * (1 + error);
	end_step(m, step);
}

static float download(struct machine *m, int buffer)
{
	end_step(m, begin_step(m, STEP_DOWNLOAD, (struct kernel){"memcpy"}, buffer, buffer));
	return m->memory[(size_t)buffer * WORDS];
}

static struct kernel_call *launch(struct machine *m, int index, int variant, float error,
				  float argument)
{
	const struct operation *operation = &m->program->operations[index];
	enum bug bug = m->program->bug;
	bool guilty = index == m->program->guilty && bug <= IN_CODE_WITHOUT_LINES;
	struct kernel kernel = {(char[]){(char)('a' + index), 0}, .line = index + 1};
	struct argument bits = {0};
	struct step *step;

	kernel.code = scramble((uint64_t)index * 8 + (uint64_t)variant + (guilty && m->failing));
	if (bug != IN_CODE_WITHOUT_LINES || operation->quirk == CACHED_CHOICE)
		kernel.file = "kernels";
	kernel.edited = m->failing && kernel.file && (guilty || operation->quirk == REWRITTEN);
	step = begin_step(m, STEP_KERNEL, kernel, operation->out, operation->in);
	for (int at = 0; at < m->program->words; at++) {
		float in = m->memory[operation->in * WORDS + at];
		float *out = &m->memory[operation->out * WORDS + at];

		if (operation->quirk == CANCELS)
			in = sinf(in * 50);
		*out = (*out * operation->kept + in * operation->factor + argument) * (1 + error);
	}
	end_step(m, step);
	memcpy(&bits.value, &argument, sizeof(argument));
	VEC_PUSH(&step->calls.items->arguments, bits);
	return step->calls.items;
}

static void run_guilty(struct machine *m, int index, int round)
{
	const struct program *program = m->program;
	enum bug bug = m->failing && round >= program->first_round ? program->bug : ON_HOST;
	bool spoils = bug <= IN_CODE_WITHOUT_LINES || bug == GRID || bug == RACE;

	if (bug == ADDED)
		launch(m, index, 0, 0, 0.25F);
	if (bug != DROPPED)
		launch(m, index, 0, spoils ? program->error : 0,
		       bug == ARGUMENT ? 0.25F + program->error : 0.25F)
			->dimensions[0] += bug == GRID;
}

static void run_innocent(struct machine *m, int index, int round, int *choice)
{
	const struct operation *operation = &m->program->operations[index];
	float kept[BUFFERS * WORDS], error = 0, argument = 0.25F;
	int variant = 0;

	switch (operation->quirk) {
	case ATOMICS:
		error = (float)draw(&m->luck, 3) * 2e-7F;
		break;
	case TUNED:
		memcpy(kept, m->memory, sizeof(kept));
		for (int tried = 0; round == 0 && tried < 2; tried++)
			for (int times = 2 + draw(&m->luck, 4); times > 0; times--) {
				launch(m, index, tried, (float)tried * 1e-3F, argument);
				memcpy(m->memory, kept, sizeof(kept));
			}
		variant = *choice = round ? *choice : draw(&m->luck, 2);
		error = (float)variant * 1e-3F;
		break;
	case CACHED_CHOICE:
	case REWRITTEN:
		variant = m->failing;
		error = (float)variant * (operation->quirk == REWRITTEN ? 2e-7F : 1e-3F);
		break;
	case FED_BACK:
		argument = download(m, operation->in) / 8;
		break;
	case RANDOM_INPUT:
		upload(m, (operation->in + 1) % BUFFERS, m->luck = scramble(m->luck), 0);
		break;
	default:
		break;
	}
	if (m->failing && index == !m->program->guilty && m->program->trap == COIN_ARGUMENT)
		argument *= 2;
	if (!m->failing || index != !m->program->guilty || m->program->trap != COIN_LAUNCH)
		launch(m, index, variant, error, argument);
}

static float run_program(struct machine *m)
{
	const struct program *program = m->program;
	int choices[MOST_OPERATIONS] = {0};

	upload(m, 0, 1 + (m->failing && program->trap == COIN_DATA),
	       m->failing && program->bug == HOST_DATA ? program->error : 0);
	for (int round = 0; round < program->rounds; round++)
		for (int at = 0; at < program->count; at++)
			if (at == program->guilty)
				run_guilty(m, at, round);
			else
				run_innocent(m, at, round, &choices[at]);
	return download(m, 0);
}

static bool is_right(const struct program *program, const struct trace_finding *finding)
{
	if (finding->result.divergence.kind == DIVERGENCE_HOST_DATA)
		return program->bug == HOST_DATA && finding->position == 0;
	return program->bug != HOST_DATA && program->bug != ON_HOST && program->bug != BY_CHANCE &&
	       *finding->kernel->name == 'a' + program->guilty;
}

struct score {
	int programs, right, confirmed;
	int harmless; /* it gave a first difference that is real, but is not the bug */
	int innocent; /* it named a kernel that has not changed at all */
};

static void play(uint64_t seed, enum trap trap, struct score *score)
{
	struct program program = draw_program(seed, trap);
	struct machine machines[3];
	struct trace_finding finding;
	float results[3];

	for (int run = 0; run < 3; run++) {
		machines[run] =
			(struct machine){&program, run == 0, scramble(seed) + (uint64_t)run};
		results[run] = run_program(&machines[run]);
	}
	finding = traces_compare(&machines[0].trace,
				 (struct trace[]){machines[1].trace, machines[2].trace},
				 program.bug >= RACE ? SIDES_ALIKE : SIDES_DIFFER_GUILTY);
	/* A test notices only a bug that stands out from the noise. */
	if (program.bug == ON_HOST || program.bug == BY_CHANCE ||
	    fabsf(results[0] - results[1]) > 1e-5F + 3 * fabsf(results[1] - results[2])) {
		const struct divergence *found = &finding.result.divergence;
		bool right = found->kind && is_right(&program, &finding);
		/* Only a coin may leave an innocent step to be cleared by its line. */
		bool confirmed = found->confirmed || (finding.awaits_line && trap < COIN_DATA);

		score->programs++;
		score->right += right;
		score->confirmed += right && confirmed;
		score->harmless += found->kind && !right && found->code_changed;
		score->innocent += found->kind && !right && !found->code_changed;
		if (confirmed && !right)
			fail_msg("program %d has an innocent step called wrong", (int)seed);
	}
	for (int run = 0; run < 3; run++)
		trace_release(&machines[run].trace);
}

static void no_innocent_kernel_is_called_wrong(void **state)
{
	struct score score = {0};

	for (uint64_t seed = 0; seed < PROGRAMS; seed++)
		play(seed, NO_TRAP, &score);
	print_message("%d programs: %d right, %d of them confirmed; %d harmless, %d innocent\n",
		      score.programs, score.right, score.confirmed, score.harmless, score.innocent);
	/* A fifth have no bug on the GPU. */
	assert_true(score.right > score.programs * 0.6);
	assert_true(score.confirmed > score.programs * 0.4);
	assert_true(score.harmless < score.programs * 0.12);
	assert_true(score.innocent < score.programs * 0.005);
}

static void nor_behind_a_table_or_a_coin(void **state)
{
	struct score score = {0};

	for (uint64_t seed = 0; seed < PROGRAMS; seed++)
		play(seed, 1 + seed / BUGS % (TRAPS - 1), &score);
	print_message("%d programs: %d right, %d of them confirmed\n", score.programs, score.right,
		      score.confirmed);
	assert_true(score.confirmed > score.programs * 0.02);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_innocent_kernel_is_called_wrong),
		cmocka_unit_test(nor_behind_a_table_or_a_coin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

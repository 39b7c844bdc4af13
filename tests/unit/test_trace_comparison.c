/* Comparing the traces of made-up programs, whose buffers hold one number each. */
#include "support/unit.h"

#include "base/strmap.h"
#include "verdict/trace_comparison.h"

#include <stdio.h>

enum {
	X,
	Y,
	LOAD,
	SCRATCH,
	BUFFERS
};

/* One run of a program. `run` is 0 for the failing one, and 1 or 2 for the passing ones. */
struct machine {
	struct trace trace;
	double memory[BUFFERS];
	int run;
	bool failing;
};

static struct fingerprint print_of(double value)
{
	struct fingerprint print = {.square = value * value, .projections = {value, -value, value}};
	char text[32];

	snprintf(text, sizeof(text), "%a is the value", value);
	print.hash = value == 0 ? 0 : hash_bytes(HASH_START, span_of(text));
	return print;
}

static struct kernel *kernel_named(struct machine *m, const char *name, uint64_t version)
{
	struct kernel *kernel;

	VEC_EACH (known, &m->trace.kernels)
		if (string_equals((*known)->name, name) && (*known)->code >> 8 == version)
			return *known;
	kernel = xcalloc(1, sizeof(*kernel));
	*kernel = (struct kernel){xstrdup(name), version << 8 | (unsigned char)name[0]};
	VEC_PUSH(&m->trace.kernels, kernel);
	return kernel;
}

static struct kernel_call *add_call(struct machine *m, const char *name, uint64_t version)
{
	struct step *step = VEC_LAST(&m->trace.steps);

	VEC_PUSH(&step->calls, (struct kernel_call){kernel_named(m, name, version), {1}});
	VEC_PUSH(&VEC_LAST(&step->calls)->arguments, (struct argument){0});
	return VEC_LAST(&step->calls);
}

static void touch(struct machine *m, int buffer, double before, double after)
{
	struct step *step = VEC_LAST(&m->trace.steps);

	VEC_PUSH(&step->regions, (struct region){(unsigned)step->regions.len, (unsigned)buffer + 1,
						 (uint64_t)buffer * 8, 0, 8, false, before != after,
						 print_of(before), print_of(after)});
	m->memory[buffer] = after;
}

/* Kernels are told apart by their first letter, and by a version of their code. */
static struct kernel_call *launch(struct machine *m, const char *name, uint64_t version, int out,
				  int in, double result)
{
	VEC_PUSH(&m->trace.steps, (struct step){STEP_KERNEL});
	if (in != out)
		touch(m, in, m->memory[in], m->memory[in]);
	touch(m, out, m->memory[out], result);
	return add_call(m, name, version);
}

static void upload(struct machine *m, int buffer, double value)
{
	VEC_PUSH(&m->trace.steps, (struct step){STEP_UPLOAD});
	touch(m, buffer, 0, value);
	add_call(m, "memcpy", 0);
}

static void download(struct machine *m, int buffer)
{
	VEC_PUSH(&m->trace.steps, (struct step){STEP_DOWNLOAD});
	touch(m, buffer, m->memory[buffer], m->memory[buffer]);
	add_call(m, "memcpy", 0);
}

static void sum(struct machine *m, uint64_t version, double error)
{
	launch(m, "sum", version, Y, X, (m->memory[X] + 1) * (1 + error));
}

static struct kernel_call *grow(struct machine *m, uint64_t version, double error)
{
	return launch(m, "grow", version, X, Y, m->memory[Y] * 1.01 * (1 + error));
}

static const char *sureness_of(const struct trace_finding *finding)
{
	if (finding->result.divergence.confirmed)
		return "wrong";
	if (finding->awaits_line)
		return "by-line";
	return finding->result.divergence.unseen_inputs ? "unseen" : "differs";
}

/* `expected` is as in "wrong output grow 2", or "". */
static void check(void (*program)(struct machine *), enum trace_sides sides, const char *expected)
{
	struct machine machines[] = {{.failing = true}, {.run = 1}, {.run = 2}};
	struct trace_finding finding;
	const struct divergence *found = &finding.result.divergence;
	struct buf said = {0};

	for (int run = 0; run < 3; run++) {
		upload(&machines[run], X, 1);
		program(&machines[run]);
		download(&machines[run], X);
	}
	finding = traces_compare(&machines[0].trace,
				 (struct trace[]){machines[1].trace, machines[2].trace}, sides);
	if (found->kind)
		buf_printf(&said, "%s %s %s %d", sureness_of(&finding),
			   divergence_kind_names[found->kind],
			   finding.kernel ? finding.kernel->name : "-", found->launch);
	assert_string_equal(buf_string(&said), expected);
	buf_release(&said);
	for (int run = 0; run < 3; run++)
		trace_release(&machines[run].trace);
}

static void late_bug(struct machine *m)
{
	for (int round = 0; round < 20; round++) {
		sum(m, 0, 0);
		grow(m, m->failing, m->failing && round >= 17 ? 1e-3 : 0);
	}
}

static void bug_after_reordered_sum(struct machine *m)
{
	sum(m, m->failing, m->failing ? 1e-7 : 0);
	grow(m, m->failing, m->failing ? 1e-3 : 0);
}

static void bug_after_atomics(struct machine *m)
{
	sum(m, 0, m->run * 1e-7);
	grow(m, m->failing, m->failing ? 1e-3 : 0);
}

static void atomics_that_agree_by_chance(struct machine *m)
{
	sum(m, 0, m->failing ? 1e-7 : 0);
	grow(m, 0, 0);
}

static void the_output_that_differs_more_than_its_inputs(void **state)
{
	check(late_bug, SIDES_DIFFER_GUILTY, "wrong output grow 36");
	check(late_bug, SIDES_DIFFER, "differs output grow 36");
	check(bug_after_reordered_sum, SIDES_DIFFER, "differs output grow 2");
	check(bug_after_atomics, SIDES_DIFFER_GUILTY, "wrong output grow 2");
	check(atomics_that_agree_by_chance, SIDES_DIFFER_GUILTY, "");
}

/* Each run times the variants for a different while, and picks another. */
static void tune(struct machine *m, int rounds)
{
	for (uint64_t variant = 0; variant < 2; variant++)
		for (int round = 0; round < rounds + 7 * m->run; round++)
			sum(m, variant, (double)variant * 1e-3);
	sum(m, m->failing, m->failing * 1e-3);
}

static void only_tuning(struct machine *m)
{
	tune(m, 10);
	grow(m, 0, 0);
}

static void bug_after_long_tuning(struct machine *m)
{
	tune(m, 3100);
	grow(m, m->failing, m->failing ? 0.5 : 0);
}

static void cached_choice_and_bug(struct machine *m)
{
	sum(m, m->failing, m->failing ? 1e-3 : 0);
	grow(m, m->failing, m->failing ? 2e-3 : 0);
}

static void cached_choice_and_edited_kernel(struct machine *m)
{
	launch(m, "scale", m->failing, SCRATCH, X, m->failing ? 1.001 : 1.002);
	sum(m, m->failing, m->failing ? 1e-4 : 0);
	kernel_named(m, "sum", m->failing)->edited = true;
}

static void autotuning_is_never_called_wrong(void **state)
{
	check(only_tuning, SIDES_DIFFER_GUILTY, "");
	check(bug_after_long_tuning, SIDES_DIFFER_GUILTY, "wrong output grow 6202");
	check(cached_choice_and_bug, SIDES_DIFFER_GUILTY, "differs output sum 1");
	check(cached_choice_and_edited_kernel, SIDES_DIFFER_GUILTY, "wrong output sum 2");
}

static void dropped_once(struct machine *m)
{
	for (int round = 0; round < 20; round++) {
		sum(m, 0, 0);
		if (!m->failing || round != 10)
			launch(m, "clip", 0, Y, Y, m->memory[Y] * 0.999);
		grow(m, 0, 0);
	}
}

/* The load goes its own way, so after the extra launch it equals that of the next round. */
static void added_once(struct machine *m)
{
	for (int round = 0; round < 30; round++) {
		for (int times = m->failing && round == 5 ? 2 : 1; times > 0; times--)
			launch(m, "raise", 0, LOAD, LOAD, m->memory[LOAD] + 1);
		launch(m, "sum", 0, Y, LOAD, m->memory[Y] + m->memory[LOAD]);
		grow(m, 0, 0);
	}
}

/* The wrong result is the right one of the next round. */
static void one_round_ahead(struct machine *m)
{
	for (int round = 0; round < 8; round++) {
		launch(m, "halve", 0, Y, X, m->memory[X] / 2);
		launch(m, "count", 0, X, Y, m->memory[Y] * 2 + 1 + (m->failing && round == 2));
	}
}

static void replaced(struct machine *m)
{
	launch(m, m->failing ? "less" : "plus", 0, Y, X, m->failing ? -2 : 2);
	grow(m, 0, 0);
}

static void renamed_before_a_bug(struct machine *m)
{
	launch(m, m->failing ? "add" : "plus", 0, Y, X, 2);
	grow(m, m->failing, m->failing ? 0.1 : 0);
}

static void extra_launch_without_effect(struct machine *m)
{
	if (m->failing)
		launch(m, "check", 0, SCRATCH, X, 5);
	sum(m, 0, 0);
	grow(m, 0, 0);
}

static void sequences_that_differ(void **state)
{
	check(dropped_once, SIDES_DIFFER_GUILTY, "by-line dropped clip 32");
	check(added_once, SIDES_DIFFER_GUILTY, "differs added raise 17");
	check(one_round_ahead, SIDES_ALIKE, "wrong output count 6");
	check(one_round_ahead, SIDES_DIFFER_GUILTY, "differs output count 6");
	check(replaced, SIDES_DIFFER_GUILTY, "by-line replaced less 1");
	check(renamed_before_a_bug, SIDES_DIFFER, "differs output grow 2");
	check(extra_launch_without_effect, SIDES_DIFFER_GUILTY, "");
}

static void other_argument(struct machine *m)
{
	sum(m, 0, 0);
	grow(m, 0, m->failing ? 0.1 : 0)->arguments.items->value = m->failing;
}

static void other_grid(struct machine *m)
{
	sum(m, 0, 0);
	grow(m, 0, m->failing ? 0.1 : 0)->dimensions[0] = 2 + m->failing;
}

static void random_argument(struct machine *m)
{
	sum(m, 0, 0);
	grow(m, 0, m->run * 0.1)->arguments.items->value = (uint64_t)m->run;
}

/* Two random numbers can look close, and a third far from them. */
static void random_seed(struct machine *m)
{
	launch(m, "fill", 0, SCRATCH, SCRATCH, m->failing ? 9 : 1 + m->run * 1e-9)
		->arguments.items->value = (uint64_t)m->run;
}

static void other_data_for_new_code(struct machine *m)
{
	upload(m, LOAD, m->failing ? 3 : 2);
	launch(m, "gather", m->failing, X, LOAD, m->failing ? 1.1 : 1);
}

static void argument_from_noise(struct machine *m)
{
	sum(m, 0, m->failing * 1e-7);
	download(m, Y);
	launch(m, "branch", 0, X, X, m->failing ? 3 : 2)->arguments.items->value = m->failing;
}

static void other_host_data(struct machine *m)
{
	upload(m, Y, m->failing ? 3 : 2);
	grow(m, 0, 0);
}

static void other_constant(struct machine *m)
{
	upload(m, SCRATCH, m->failing ? 3 : 2);
	sum(m, 0, m->failing ? 0.1 : 0);
}

/* As through a table of pointers. */
static void unseen_write(struct machine *m)
{
	launch(m, "scatter", m->failing, X, X, m->memory[X]);
	sum(m, 0, m->failing ? 0.1 : 0);
}

static void what_the_host_gives(void **state)
{
	check(other_argument, SIDES_DIFFER_GUILTY, "by-line arguments grow 2");
	check(other_grid, SIDES_DIFFER_GUILTY, "by-line dimensions grow 2");
	check(random_argument, SIDES_DIFFER_GUILTY, "");
	check(random_seed, SIDES_DIFFER_GUILTY, "");
	check(other_data_for_new_code, SIDES_DIFFER_GUILTY, "differs host-data - 1");
	check(argument_from_noise, SIDES_DIFFER_GUILTY, "differs arguments branch 2");
	check(other_host_data, SIDES_DIFFER_GUILTY, "by-line host-data - 1");
	check(other_constant, SIDES_DIFFER_GUILTY, "by-line host-data - 1");
	check(unseen_write, SIDES_DIFFER_GUILTY, "");
}

static void graph(struct machine *m, bool both)
{
	launch(m, "sum", both && m->failing, X, X, m->failing ? 3 : 2);
	VEC_LAST(&m->trace.steps)->kind = STEP_GRAPH;
	add_call(m, "grow", m->failing);
}

static void graph_with_one_change(struct machine *m)
{
	graph(m, false);
}

static void graph_with_two_changes(struct machine *m)
{
	graph(m, true);
}

static void race(struct machine *m)
{
	for (int round = 0; round < 5; round++) {
		sum(m, 0, m->run * 1e-8 * (round == 4));
		grow(m, 0, m->failing && round == 2 ? 0.3 : 0);
	}
}

static void graph_without_two_kernels(struct machine *m)
{
	launch(m, "sum", 0, X, X, m->failing ? 3 : 2);
	VEC_LAST(&m->trace.steps)->kind = STEP_GRAPH;
	if (!m->failing) {
		add_call(m, "grow", 0);
		add_call(m, "clip", 0);
	}
}

static void race_in_a_later_rank(struct machine *m)
{
	launch(m, "all_reduce", 0, Y, X, m->failing ? 3 : 2);
	VEC_EACH (step, &m->trace.steps)
		step->process = 1;
	race(m);
}

static void other_choice_in_one_tree(struct machine *m)
{
	sum(m, m->failing, m->failing * 1e-7);
}

static void graphs_and_races(void **state)
{
	check(graph_with_one_change, SIDES_DIFFER_GUILTY, "wrong output grow 1");
	check(graph_with_two_changes, SIDES_DIFFER_GUILTY, "wrong output - 1");
	check(race, SIDES_ALIKE, "wrong output grow 6");
	check(graph_without_two_kernels, SIDES_DIFFER_GUILTY, "by-line output - 1");
	check(race_in_a_later_rank, SIDES_ALIKE, "differs output all_reduce 1");
	check(other_choice_in_one_tree, SIDES_ALIKE, "differs output sum 1");
}

/* It is given only LOAD, which holds addresses. */
static void scatter(struct machine *m, uint64_t version)
{
	launch(m, "scatter", version, LOAD, LOAD, m->memory[LOAD]);
	VEC_LAST(&m->trace.steps)->indirect = true;
}

static void gather(struct machine *m, uint64_t version)
{
	launch(m, "gather", version, X, LOAD, m->failing ? 3 : 2);
	VEC_LAST(&m->trace.steps)->indirect = true;
	kernel_named(m, "gather", version)->edited = version;
}

static void race_through_table(struct machine *m)
{
	scatter(m, 0);
	gather(m, 0);
}

static void race_through_variable(struct machine *m)
{
	launch(m, "set", 0, X, X, m->memory[X]);
	launch(m, "use", 0, X, X, m->failing ? 3 : 2);
	kernel_named(m, "set", 0)->has_variables = kernel_named(m, "use", 0)->has_variables = true;
}

static void race_beside_table(struct machine *m)
{
	scatter(m, 0);
	race(m);
}

static void writer_and_reader_changed(struct machine *m)
{
	scatter(m, m->failing);
	gather(m, m->failing);
}

static void only_reader_changed(struct machine *m)
{
	scatter(m, 0);
	gather(m, m->failing);
}

static void writer_dropped(struct machine *m)
{
	if (!m->failing)
		scatter(m, 0);
	gather(m, m->failing);
}

/* The reader is given the buffer itself, and makes much of a slight error in it. */
static void unseen_write_magnified(struct machine *m)
{
	scatter(m, m->failing);
	m->memory[Y] = m->failing ? 1.001 : 1;
	grow(m, m->failing, m->failing ? 0.5 : 0);
}

static void other_constant_for_new_code(struct machine *m)
{
	upload(m, SCRATCH, m->failing ? 3 : 2);
	VEC_LAST(&m->trace.steps)->regions.items->allocation = 0;
	sum(m, m->failing, m->failing ? 0.1 : 0);
}

static void table_of_other_addresses(struct machine *m)
{
	upload(m, LOAD, m->failing ? 3 : 2);
	VEC_LAST(&m->trace.steps)->indirect = true;
	gather(m, 0);
}

static void memory_that_is_no_argument(void **state)
{
	check(race_through_table, SIDES_ALIKE, "unseen output gather 2");
	check(race_through_variable, SIDES_ALIKE, "unseen output use 2");
	check(race_beside_table, SIDES_ALIKE, "wrong output grow 7");
	check(writer_and_reader_changed, SIDES_DIFFER_GUILTY, "unseen output gather 2");
	check(only_reader_changed, SIDES_DIFFER_GUILTY, "wrong output gather 2");
	check(writer_dropped, SIDES_DIFFER_GUILTY, "unseen output gather 1");
	check(unseen_write_magnified, SIDES_DIFFER_GUILTY, "unseen output grow 2");
	check(other_constant_for_new_code, SIDES_DIFFER_GUILTY, "unseen output sum 1");
	check(table_of_other_addresses, SIDES_DIFFER_GUILTY, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_output_that_differs_more_than_its_inputs),
		cmocka_unit_test(autotuning_is_never_called_wrong),
		cmocka_unit_test(sequences_that_differ),
		cmocka_unit_test(what_the_host_gives),
		cmocka_unit_test(graphs_and_races),
		cmocka_unit_test(memory_that_is_no_argument),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

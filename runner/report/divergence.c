#include "report/divergence.h"

#include "report/json_fields.h"
#include "report/links.h"
#include "report/wording.h"

static const char *const reference_words[] = {
	[REFERENCE_TRUNK] = "on trunk",
	[REFERENCE_REVERTED] = "without the guilty hunk",
	[REFERENCE_PASSING_RUN] = "in a passing run",
};

struct telling {
	const struct account *account;
	const struct run *run;
	const struct divergence *divergence;
	struct buf *out;
};

static void put_place(const struct telling *telling, const char *before, const char *file, int line)
{
	const struct voice *voice = telling->account->voice;
	char *place, *url;

	if (!file)
		return;
	place = place_text(file, line);
	url = source_link(telling->account->digest->report, telling->run, file, line);
	buf_puts(telling->out, before);
	if (voice->link)
		voice->link(telling->out, place, url);
	else
		voice->name(telling->out, place);
	free(place);
	free(url);
}

static bool is_transfer(const char *kernel)
{
	return string_equals(kernel, "memcpy") || string_equals(kernel, "memset");
}

static void put_step(const struct telling *telling)
{
	const struct divergence *divergence = telling->divergence;
	bool launched =
		divergence->in_graph || (divergence->kernel && !is_transfer(divergence->kernel));
	struct buf *out = telling->out;

	if (divergence->kernel) {
		buf_puts(out, is_transfer(divergence->kernel) ? "a " : "kernel ");
		telling->account->voice->name(out, divergence->kernel);
		put_place(telling, " at ", divergence->file, divergence->line);
		buf_puts(out, divergence->in_graph ? " in a graph" : "");
	} else {
		buf_puts(out, divergence->in_graph ? "a graph" : "data from the host");
	}
	if (divergence->launch > divergence->launches) {
		buf_puts(out, ", after the last launch");
	} else {
		buf_puts(out, launched && (divergence->kind != DIVERGENCE_DROPPED ||
					   (divergence->in_graph && divergence->kernel))
				      ? ", launch "
				      : ", before launch ");
		put_count(out, (size_t)divergence->launch);
		buf_puts(out, " of ");
		put_count(out, (size_t)divergence->launches);
	}
	put_place(telling, ", called from ", divergence->host_file, divergence->host_line);
	buf_puts(out, ". ");
}

static void put_difference(const struct telling *telling)
{
	const struct divergence *divergence = telling->divergence;
	const char *there = reference_words[divergence->reference];
	struct buf *out = telling->out;

	switch (divergence->kind) {
	case DIVERGENCE_ARGUMENTS:
	case DIVERGENCE_DIMENSIONS:
		buf_printf(out, "It has other %s than %s", divergence_kind_names[divergence->kind],
			   there);
		break;
	case DIVERGENCE_ADDED:
		buf_printf(out, "It does not run at that point %s", there);
		break;
	case DIVERGENCE_DROPPED:
		buf_printf(out, "It is missing here, and runs %s", there);
		break;
	case DIVERGENCE_REPLACED:
		buf_puts(out, "In its place, ");
		if (string_equals(divergence->replaced, divergence->kernel))
			buf_puts(out, "another kernel of that name");
		else if (divergence->replaced)
			telling->account->voice->name(out, divergence->replaced);
		else
			buf_puts(out, "a graph");
		buf_printf(out, " runs %s", there);
		break;
	case DIVERGENCE_HOST_DATA:
		buf_printf(out, "It differs from the data %s before any kernel has used it", there);
		break;
	default:
		if (divergence->unseen_inputs)
			buf_printf(out,
				   "Its output is not as %s, but some of its inputs may be out of "
				   "sight",
				   there);
		else if (divergence->inputs_equal)
			buf_printf(out, "Its inputs equal those %s, and its output does not",
				   there);
		else
			buf_printf(out,
				   "Its output is not as %s, and its inputs do not explain that",
				   there);
	}
	if (divergence->code_changed && divergence->kind == DIVERGENCE_OUTPUT)
		buf_puts(out, ". Its code has changed");
}

const char *divergence_describe(const struct account *account, const struct problem *problem,
				struct buf *out)
{
	VEC_EACH (member, &problem->members) {
		const struct run *run = digest_run(account->digest, *member);
		struct telling telling = {account, run, run_divergence(run, member->test), out};

		if (!telling.divergence)
			continue;
		if (problem->members.len > 1) {
			buf_puts(out, "in ");
			account_put_member(account, out, *member);
			buf_puts(out, ", ");
		}
		put_step(&telling);
		put_difference(&telling);
		return telling.divergence->confirmed ? "First wrong result" : "First difference";
	}
	return NULL;
}

void divergence_put_json(struct buf *out, const struct run *run, const struct test *test)
{
	const struct divergence *divergence = run_divergence(run, test);

	if (!divergence)
		return;
	field_raw(out, "divergence", "{");
	field_word(out, "kind", divergence_kind_names[divergence->kind]);
	field_text(out, "kernel", divergence->kernel);
	field_int(out, "launch", divergence->launch);
	field_int(out, "launches", divergence->launches);
	field_text(out, "file", divergence->file);
	field_known(out, "line", divergence->line);
	field_text(out, "host_file", divergence->host_file);
	field_known(out, "host_line", divergence->host_line);
	field_bool(out, "code_changed", divergence->code_changed);
	field_bool(out, "in_graph", divergence->in_graph);
	field_bool(out, "confirmed", divergence->confirmed);
	field_word(out, "compared_with", reference_names[divergence->reference]);
	buf_putc(out, '}');
}

#include "report/report.h"

#include "base/files.h"
#include "base/text.h"
#include "model/folder.h"
#include "report/account.h"
#include "report/blame.h"
#include "report/console.h"
#include "report/excerpt.h"
#include "report/reproduce.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	FULL_ENTRIES = 20,
	SHORT_ENTRIES = 50,
	NAME_BYTES = 300,
	SENTENCE_BYTES = 2000,
	INDENT = 4,
	LABEL_WIDTH = 15
};

struct terminal {
	struct console console;
	struct account account;
};

static void put_name(struct buf *out, const char *raw)
{
	safe_line(out, raw, NAME_BYTES);
}

static void put_sentence(struct buf *out, const char *raw)
{
	safe_line(out, raw, SENTENCE_BYTES);
}

static const struct voice plain_voice = {put_name, put_sentence};

static void print_labelled(const struct terminal *terminal, enum colour colour, int indent,
			   const char *label, const char *text)
{
	char *tag = xasprintf("%*s%s: ", indent, "", label);

	console_print(&terminal->console, colour, tag, indent + LABEL_WIDTH, text);
	free(tag);
}

static void print_account(struct terminal *terminal, enum colour colour, int indent)
{
	VEC_EACH (line, &terminal->account.lines)
		print_labelled(terminal, colour, indent, line->label, line->text);
	account_clear(&terminal->account);
}

static void print_blank(const struct terminal *terminal)
{
	fputc('\n', terminal->console.stream);
}

/* Takes the text. */
static void print_verdict(const struct terminal *terminal, const struct test *test,
			  struct buf *text)
{
	enum verdict verdict = test->judgement->verdict;
	char *tag = xasprintf("[%s] ", verdict_words(verdict));

	console_print(&terminal->console, verdict_blocks(verdict) ? COLOUR_RED : COLOUR_YELLOW, tag,
		      INDENT, text->data);
	buf_release(text);
	free(tag);
}

static void print_where_to_look(const struct terminal *terminal, struct member shown)
{
	const struct digest *digest = terminal->account.digest;
	const struct attempt *source = shown.test->judgement->source;
	struct commands commands = reproduce_commands(digest_run(digest, shown), shown.test);
	struct buf text = {0};

	if (digest->report->folder && source && source->log) {
		char *log = folder_log_path(digest->report->folder, source->log);

		print_labelled(terminal, COLOUR_DIM, INDENT, "Log", log);
		free(log);
	}
	if (commands.addition)
		buf_printf(&text, "%s\n%s:\n%s", commands.own, commands.addition, commands.repro);
	else
		buf_puts(&text, commands_best(&commands));
	if (text.len)
		print_labelled(terminal, COLOUR_DIM, INDENT, "Reproduce", text.data);
	buf_release(&text);
	commands_release(&commands);
}

static void print_search_command(const struct terminal *terminal, const struct problem *problem)
{
	const struct digest *digest = terminal->account.digest;
	struct member member = problem_blame(digest, problem).member;
	char *command = search_command(digest_run(digest, member), member.test);

	if (command)
		print_labelled(terminal, COLOUR_DIM, INDENT, "Find the hunk", command);
	free(command);
}

static void print_full_entry(struct terminal *terminal, const struct problem *problem)
{
	struct buf text = {0};

	print_blank(terminal);
	failure_title(&text, problem->shown.test);
	print_verdict(terminal, problem->shown.test, &text);
	account_of_suspects(&terminal->account, problem);
	print_account(terminal, COLOUR_BOLD, INDENT);
	failure_excerpt(&text, problem->shown.test);
	failure_output(&text, problem->shown.test, terminal->account.digest->report->folder);
	console_print(&terminal->console, COLOUR_NONE, "", INDENT, text.data);
	buf_release(&text);
	account_of_problem(&terminal->account, problem);
	print_account(terminal, COLOUR_DIM, INDENT);
	print_where_to_look(terminal, problem->shown);
	print_search_command(terminal, problem);
}

static void print_short_entry(const struct terminal *terminal, const struct family *family)
{
	const struct test *test = family->first.test;
	const struct judgement *judgement = test->judgement;
	struct buf text = {0};

	account_put_family(&terminal->account, &text, family);
	buf_puts(&text, ": ");
	failure_title(&text, test);
	if (!verdict_blocks(judgement->verdict)) {
		buf_putc(&text, '\n');
		put_sentence(&text, judgement->evidence);
	}
	print_verdict(terminal, test, &text);
}

static void print_problems(struct terminal *terminal, enum weight weight)
{
	const struct digest *digest = terminal->account.digest;
	size_t full = weight == WEIGHT_EXCUSED ? FULL_ENTRIES : 0, brief = 0, left_out = 0;

	VEC_EACH (problem, &digest->problems) {
		struct families families;

		if (problem->weight != weight)
			continue;
		if (full++ < FULL_ENTRIES) {
			print_full_entry(terminal, problem);
			continue;
		}
		if (!brief)
			print_blank(terminal);
		families = families_of(digest, problem, true);
		VEC_EACH (family, &families) {
			if (brief++ < SHORT_ENTRIES)
				print_short_entry(terminal, family);
			else
				left_out += family->cases;
		}
		families_release(&families);
	}
	if (left_out)
		fprintf(terminal->console.stream, "… and %zu more, which report.html lists\n",
			left_out);
}

static double total_duration(const struct results *results)
{
	double total = 0;

	VEC_EACH (run, &results->runs)
		total += (*run)->end.duration;
	return total;
}

static void print_totals(const struct terminal *terminal, const struct report *report)
{
	static const enum colour colours[] = {[STANDING_CLEAR] = COLOUR_GREEN,
					      [STANDING_BLOCKED] = COLOUR_RED,
					      [STANDING_UNTRUSTED] = COLOUR_YELLOW};
	char *answer = xasprintf("%s: ", report_answer(report));
	struct buf text = {0};

	if (report->folder && report_standing(report) != STANDING_CLEAR) {
		char *page = path_join(report->folder, "report.html");

		if (file_exists(page))
			print_labelled(terminal, COLOUR_DIM, 0, "Full report", page);
		free(page);
	}
	report_headline(report, &text);
	if (total_duration(report->results) > 0) {
		buf_puts(&text, " in ");
		text_duration(&text, total_duration(report->results));
	}
	console_print(&terminal->console, colours[report_standing(report)], answer, 0, text.data);
	buf_release(&text);
	free(answer);
}

/* What matters most comes last, where the reader's eye is. */
void report_terminal(const struct report *report, FILE *stream)
{
	struct digest digest;
	struct terminal terminal = {console_on(stream), {.digest = &digest, .voice = &plain_voice}};

	digest_init(&digest, report);
	account_of_notes(&terminal.account, NOTE_INFO);
	account_of_differences(&terminal.account);
	if (terminal.account.lines.len && digest.problems.len)
		print_blank(&terminal);
	print_account(&terminal, COLOUR_DIM, 0);
	print_problems(&terminal, WEIGHT_EXCUSED);
	print_problems(&terminal, WEIGHT_INFRA);
	print_problems(&terminal, WEIGHT_BLOCKING);
	if (digest.problems.len)
		print_blank(&terminal);
	account_of_distrust(&terminal.account);
	print_account(&terminal, COLOUR_YELLOW, 0);
	print_totals(&terminal, report);
	fflush(stream);
	digest_release(&digest);
}

/* Adds what the runner saw (the ending, the fence) to what the text says. */
#include "diagnose/failure.h"

#include "base/proctree.h"
#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/conclusion.h"
#include "diagnose/display.h"
#include "diagnose/explain.h"
#include "diagnose/failed_steps.h"
#include "diagnose/frames.h"
#include "diagnose/log_reader.h"
#include "diagnose/normalise.h"
#include "diagnose/root.h"
#include "diagnose/signature.h"

#include <signal.h>
#include <sys/wait.h>

/* The position of what the runner saw: it ranks after the log's findings of the same weight. */
#define NOT_IN_LOG UINT64_MAX

enum {
	LONGEST_REASON = 400
};

/* The new finding belongs to `findings`. */
static struct finding *add_finding(struct findings *findings, enum role role, enum cause_kind kind,
				   struct span message)
{
	struct finding *finding = finding_new(role, kind, NOT_IN_LOG);
	struct span line;

	finding->flags = PATTERN_VAGUE;
	while (span_split(&message, '\n', &line))
		finding_add_line(finding, &findings->context, line, false);
	finding_sign(finding, &findings->context);
	VEC_PUSH(&findings->list, finding);
	return finding;
}

static void add_line(struct finding *finding, const char *label, struct span text)
{
	buf_printf(&finding->message, "\n%s%.*s", label, SPAN_ARGS(text));
}

static bool is_in_known_format(const struct finding *finding)
{
	if (finding->flags & PATTERN_THROWN)
		return finding->role != ROLE_ERROR || finding->position == 0;
	return finding->role >= ROLE_DUMP;
}

/* A report in no known format is read as the message of a failed check. */
static void read_report(struct findings *findings, struct span report)
{
	struct buf text = {0};

	log_read(findings, report, true);
	if (root_best(findings, is_in_known_format))
		return;
	findings_release(findings);
	if (findings->context.opaque ||
	    regex_match_any(&findings->context.stacks->all.bare_reports, span_trim(report))) {
		add_finding(findings, ROLE_EXIT, KIND_EXCEPTION, report)->from_report = true;
		return;
	}
	buf_puts(&text, "unknown file: Failure\nFailed\n");
	buf_add(&text, report);
	log_read(findings, buf_span(&text), true);
	buf_release(&text);
}

static struct finding *fence_root(struct findings *findings, int code)
{
	const struct gpu_status *status = stacks_status_by_code(findings->context.stacks, code);
	struct finding *root = root_best(findings, finding_is_gpu_fault);
	char *message;

	if (root && (root->role > ROLE_STICKY || !status || root->status == status)) {
		if (status && root->cause.kind == KIND_GPU_ERROR)
			root->cause.kind = status->kind;
		if (status && root->role == ROLE_DUMP && !root->status)
			add_line(root, "CUDA error: ", span_of(status->text));
		root->status = root->status ? root->status : status;
		root->cause.sticky = true;
		return root;
	}
	message = status ? xasprintf("CUDA error: %s", status->text)
			 : xasprintf("CUDA error with code %d", code);
	root = add_finding(findings, ROLE_STICKY, status ? status->kind : KIND_GPU_ERROR,
			   span_of(message));
	add_line(root, "", span_of("found when the GPU was checked after the test"));
	root->status = status;
	root->cause.sticky = true;
	root->flags |= PATTERN_MASKED;
	free(message);
	return root;
}

static bool is_serious(const struct finding *finding)
{
	return finding->role >= ROLE_FATAL && finding->role <= ROLE_SANITIZER &&
	       finding->cause.kind != KIND_TIMEOUT && !finding->in_passed_test;
}

static struct finding *timeout_root(struct findings *findings, double limit)
{
	const struct finding *before = root_best(findings, is_serious);
	struct finding *root =
		add_finding(findings, ROLE_FATAL, KIND_TIMEOUT, span_of("timed out"));

	if (limit > 0)
		buf_printf(&root->message, " after %g s", limit);
	VEC_EACH (item, &findings->list)
		if ((*item)->role == ROLE_ACTIVITY)
			add_line(root, "", finding_headline(*item));
	/* When one rank dies, the others wait for it. */
	if (before) {
		add_line(root, "before that: ", finding_headline(before));
		root->cause.rank = xstrdup(before->cause.rank);
	}
	return root;
}

static bool is_crash(const struct finding *finding)
{
	return finding->cause.kind == KIND_HOST_CRASH && finding->role >= ROLE_WRAPPER &&
	       finding->role <= ROLE_SANITIZER && !finding->in_passed_test;
}

/* Whether a program may print this as it aborts or exits. */
static bool is_last_words(const struct finding *finding)
{
	return !finding->from_report && !finding->in_passed_test &&
	       finding->role >= ROLE_FOLLOW_ON && finding->role <= ROLE_SANITIZER;
}

/* A test outlives its framework's checks, so trunk's failing the same one explains no death. */
static void add_death_after_check(struct findings *findings, int number, struct span message)
{
	add_finding(findings, ROLE_FATAL, number ? KIND_HOST_CRASH : KIND_EXCEPTION, message)
		->cause.vague = false;
}

static struct finding *crash_root(struct findings *findings, const struct failure *failure)
{
	int wait_status = failure->wait_status;
	int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
	bool on_purpose = number == 0 || number == SIGABRT;
	struct finding *words = root_best(findings, is_last_words), *root;
	struct buf message = {0};

	if (number)
		buf_puts(&message, "killed by ");
	else
		buf_printf(&message, "the process ended%s with ",
			   failure->outside_tests ? "" : " in the middle of the test,");
	wait_status_describe(&message, wait_status);
	if (number == SIGKILL)
		buf_puts(&message, ", perhaps by the kernel's out-of-memory (OOM) killer");
	if (words && (on_purpose || words->role >= ROLE_STICKY ||
		      (number == SIGKILL && words->cause.kind == KIND_HOST_OOM)))
		root = words;
	else
		root = root_best(findings, is_crash);
	if (root && finding_is_check(root) && root->flags & PATTERN_THROWN)
		add_death_after_check(findings, number, buf_span(&message));
	/* An abort after a GPU fault is the core dump's doing, and a crash report names its signal.
	 */
	if (root && (!number || (root->role < ROLE_STICKY && root->cause.kind != KIND_HOST_CRASH)))
		add_line(root, "", buf_span(&message));
	else if (!root)
		root = add_finding(findings, ROLE_FATAL,
				   number == SIGKILL ? KIND_HOST_OOM : KIND_HOST_CRASH,
				   buf_span(&message));
	buf_release(&message);
	return root;
}

static struct finding *failed_root(struct findings *findings, const struct failure *failure)
{
	struct finding *root = root_choose(findings, true);

	if (!root || (failure->opaque && !failure->report.len)) {
		struct buf message = {0};

		buf_puts(&message,
			 failure->wait_status ? "failed with " : "failed without a message");
		if (failure->wait_status)
			wait_status_describe(&message, failure->wait_status);
		add_finding(findings, ROLE_EXIT, KIND_EXCEPTION, buf_span(&message));
		root = root ? root : *VEC_LAST(&findings->list);
		buf_release(&message);
	}
	if (root->role == ROLE_EXIT && !(root->flags & PATTERN_STOPPED) &&
	    last_words_of(failure->output).len)
		add_line(root, "its last line: ", last_words_of(failure->output));
	return root;
}

static struct finding *choose_root(struct findings *findings, const struct failure *failure)
{
	if (failure->ending == ENDING_TIMED_OUT)
		return timeout_root(findings, failure->timeout);
	if (failure->gpu_error)
		return fence_root(findings, failure->gpu_error);
	if (failure->ending == ENDING_CRASHED &&
	    (WIFSIGNALED(failure->wait_status) || !failure->opaque))
		return crash_root(findings, failure);
	return failed_root(findings, failure);
}

/* A bare FAIL() says nothing, so the line that it stands on is all that identifies it. */
static void identify_bare_checks(struct findings *findings)
{
	VEC_EACH (item, &findings->list) {
		struct finding *finding = *item;

		if (!finding_is_check(finding) || !finding->cause.vague ||
		    !finding->mark.occurrences)
			continue;
		frames_consult_tree(&finding->cause, &findings->context);
		finding_sign(finding, &findings->context);
	}
}

static struct findings read_failure(struct stacks *stacks, const struct failure *failure)
{
	struct findings findings = {.context = {stacks,
						failure->root ? failure->root : failure->cwd,
						failure->cwd ? failure->cwd : failure->root,
						failure->opaque, .revision = failure->revision}};
	struct buf report = {0};

	display_strip(&report, failure->report);
	if (span_trim(buf_span(&report)).len)
		read_report(&findings, buf_span(&report));
	buf_release(&report);
	log_read(&findings, failure->output, false);
	identify_bare_checks(&findings);
	return findings;
}

static struct cause *cause_from(struct findings *findings, const struct failure *failure)
{
	struct finding *root = choose_root(findings, failure);
	struct cause *cause;

	root_complete(root, findings);
	cause = conclude(root, findings);
	/* What was dropped may hold other failures, unless the framework has listed them itself. */
	cause->vague |= failure->truncated && (failure->opaque || !failure->report.len);
	display_fill(cause, findings->context.stacks, failure);
	return cause;
}

static void add_step(struct findings *findings, const struct failed_step *step, enum role role)
{
	bool stops = step_stops_early(step);
	struct buf message = {0};
	struct finding *finding;

	buf_printf(&message, "a step %s exit status %d: ",
		   step->ends_script ? "ended its script early, with"
		   : stops           ? "stopped at its first failure, with"
				     : "failed with",
		   step->status);
	text_relative(&message, step->command, findings->context.root);
	secrets_redact(&message);
	finding =
		add_finding(findings, stops ? ROLE_EXIT : role, KIND_EXCEPTION, buf_span(&message));
	finding->flags = stops ? PATTERN_STOPPED : 0;
	finding_sign(finding, &findings->context);
	finding->mark.names_step = !stops && role == ROLE_EXIT;
	buf_release(&message);
}

/* Passing tests print error words and log errors; a step of a script that fails says more. */
static bool could_fail_a_step(const struct finding *finding)
{
	if (finding->flags & PATTERN_STOPPED)
		return true;
	if (finding->role == ROLE_ERROR)
		return finding->flags & PATTERN_THROWN || finding->cause.kind == KIND_COMPILE_ERROR;
	return finding->is_failed_test || (finding->role >= ROLE_FATAL && !finding->in_passed_test);
}

static bool shows_a_failure(const struct failed_step *step, const struct findings *findings)
{
	VEC_EACH (item, &findings->list)
		if (!(*item)->from_report && (*item)->position >= step->start &&
		    (*item)->position <= step->end && finding_weight(*item) &&
		    (could_fail_a_step(*item) || (*item)->mark.count))
			return true;
	return false;
}

/* A probe fails without a word of tests, and a later program then fails by itself. */
static bool is_mere_helper(const struct failed_steps *steps, const struct failure *failure,
			   const struct findings *findings)
{
	const struct failed_step *last = steps->len ? VEC_LAST(steps) : NULL;

	if (!failure->wait_status || shows_a_failure(&steps->helper, findings))
		return false;
	if (WIFSIGNALED(failure->wait_status) || WEXITSTATUS(failure->wait_status) > 128)
		return true;
	return last && last->end > steps->helper.end && !step_only_reads(last);
}

/* Only a shell's script can be read for what follows a step, and only if we saw which failed. */
static bool may_have_stopped(const struct failed_steps *steps, const struct failure *failure,
			     const struct findings *findings, const struct cause *cause)
{
	bool is_compile_test = cause->kind == KIND_COMPILE_ERROR && !steps->has_other_driver &&
			       span_find(steps->driver.command, " --build ");

	if (failure->left_steps_out || steps->too_many)
		return true;
	if (steps->helper.command.len && !is_mere_helper(steps, failure, findings))
		return true;
	if (failure->started_suites)
		return steps->driver.command.len || failure->ending == ENDING_TIMED_OUT ||
		       (!steps->len && failure->wait_status);
	return steps->driver.command.len && !is_compile_test;
}

/* Where a program's cause says little, people get what `explain` finds. It is never compared. */
static void add_likely_reason(struct cause *cause, struct stacks *stacks,
			      const struct failure *failure)
{
	struct cause *likely;
	struct span rest, line;

	if (!failure->opaque || cause->display.detail ||
	    (cause->kind != KIND_EXCEPTION && cause->kind != KIND_ASSERTION && !cause->vague))
		return;
	likely = text_explain(stacks, failure->output, failure->root);
	rest = span_of(likely->message);
	if (span_split(&rest, '\n', &line) && !span_holds(span_of(cause->message), line) &&
	    !span_holds(line, span_of(cause->message)))
		cause->display.detail = xasprintf(
			"%s: %.*s", likely->guess ? "a guess at the reason" : "the likely reason",
			SPAN_ARGS(utf8_head(line, LONGEST_REASON)));
	cause_free(likely);
}

static bool is_reason(const struct finding *finding)
{
	return finding->role > ROLE_EXIT && finding_weight(finding);
}

struct cause *failure_cause(struct stacks *stacks, const struct failure *failure)
{
	struct findings findings = read_failure(stacks, failure);
	struct failed_steps steps =
		failed_steps_read(failure->opaque ? failure->output : span_of(""));
	/* Two steps may fail in the same words, but a step's name is no reason by itself. */
	bool has_reason = root_best(&findings, is_reason);
	struct cause *cause;

	VEC_EACH (step, &steps)
		if (steps.len > 1 || step_stops_early(step) || has_reason)
			add_step(&findings, step, ROLE_EXIT);
	VEC_EACH (step, &steps.asides)
		if (has_reason)
			add_step(&findings, step, ROLE_EXIT);
	cause = cause_from(&findings, failure);
	cause->stopped |= may_have_stopped(&steps, failure, &findings, cause);
	add_likely_reason(cause, stacks, failure);
	failed_steps_release(&steps);
	findings_release(&findings);
	return cause;
}

static bool has_stopped(const struct finding *finding)
{
	return finding->flags & PATTERN_STOPPED;
}

/* Gives whether it added any. */
static bool add_silent_steps(struct findings *findings, const struct failure *failure,
			     struct failed_steps steps)
{
	size_t before = findings->list.len;

	/* A lone step is the one that ran the failed tests. */
	if (steps.len == 1 && failure->is_run_without_excused)
		steps.len = 0;
	VEC_EACH (step, &steps)
		if (step_stops_early(step) ? !root_best(findings, has_stopped)
					   : steps.len > 1 && !shows_a_failure(step, findings) &&
						     !step_writes_results(step))
			add_step(findings, step, ROLE_ERROR);
	return findings->list.len > before;
}

struct cause *failure_beside(struct stacks *stacks, const struct failure *failure,
			     const struct inner_tests *inner)
{
	struct findings findings = read_failure(stacks, failure);
	struct cause *cause = NULL;
	struct failed_steps steps = failed_steps_read(failure->output);
	bool any = add_silent_steps(&findings, failure, steps);

	for (size_t at = findings.list.len; at--;) {
		const struct finding *finding = findings.list.items[at];

		if (finding->position == NOT_IN_LOG || !finding_weight(finding))
			continue;
		/* Once a step has failed, any error of the script's own may be another's. */
		if (inner_tests_cover(inner, finding) ||
		    !(could_fail_a_step(finding) || failure->started_suites))
			findings_remove(&findings, at);
		else
			any |= could_fail_a_step(finding);
	}
	if (any) {
		VEC_EACH (step, &steps)
			if (failure->started_suites && !step_stops_early(step) &&
			    (steps.len == 1 || shows_a_failure(step, &findings)))
				add_step(&findings, step, ROLE_EXIT);
		cause = cause_from(&findings, failure);
		cause->stopped |= may_have_stopped(&steps, failure, &findings, cause);
	}
	failed_steps_release(&steps);
	findings_release(&findings);
	return cause;
}

/* A native framework prints its failed checks and tests, but also reports them itself. */
static bool is_from_another_step(const struct finding *finding)
{
	return could_fail_a_step(finding) && finding->role != ROLE_EXIT &&
	       (finding->in_python || !(finding->flags & PATTERN_THROWN));
}

static bool is_from_sanitizer(const struct finding *finding)
{
	return finding->role == ROLE_SANITIZER;
}

static bool output_has(struct stacks *stacks, struct span output,
		       bool (*accepts)(const struct finding *))
{
	struct findings findings = {.context = {.stacks = stacks}};
	bool found;

	if (!output.len)
		return false;
	log_read(&findings, output, false);
	found = root_best(&findings, accepts) != NULL;
	findings_release(&findings);
	return found;
}

bool output_has_sanitizer_finding(struct stacks *stacks, struct span output)
{
	return output_has(stacks, output, is_from_sanitizer);
}

bool output_has_failed_step(struct stacks *stacks, struct span output)
{
	return output_has(stacks, output, is_from_another_step);
}

bool skipped_for_memory(struct stacks *stacks, struct span reason)
{
	return regex_match_any(&stacks->all.memory_skips, reason);
}

bool skipped_for_dependency(struct stacks *stacks, struct span reason)
{
	return regex_match_any(&stacks->all.dependency_skips, reason);
}

#include "diagnose/root.h"

#include "diagnose/frames.h"

enum {
	JUST_BEFORE = 600 /* bytes of log */
};

struct finding *root_best(const struct findings *findings, bool (*accepts)(const struct finding *))
{
	struct finding *best = NULL;

	VEC_EACH (item, &findings->list) {
		struct finding *finding = *item;
		int lead = finding_weight(finding) - (best ? finding_weight(best) : 0);

		if (accepts(finding) &&
		    (lead > 0 || (best && lead == 0 && finding->position < best->position)))
			best = finding;
	}
	return best;
}

static bool is_in_report(const struct finding *finding)
{
	return finding->from_report;
}

static bool is_in_output(const struct finding *finding)
{
	return !finding->from_report && !finding->in_passed_test;
}

static bool is_proof_of_failure(const struct finding *finding)
{
	return !finding->in_passed_test && finding->role != ROLE_HINT;
}

static bool is_left_by_passed_test(const struct finding *finding)
{
	return finding->in_passed_test;
}

static bool is_diagnostic(const struct finding *finding)
{
	return finding->cause.kind == KIND_COMPILE_ERROR && finding->flags & PATTERN_PRECISE;
}

/* Whether it only tells of an error that happened elsewhere. */
static bool is_an_echo(const struct finding *finding)
{
	return finding->role < ROLE_ERROR || finding->cause.sticky ||
	       finding->flags & PATTERN_MASKED || finding->cause.kind == KIND_GPU_ERROR;
}

/* Tests print errors on purpose, so the framework's account stands unless it is an echo. */
static bool output_displaces(const struct finding *output, const struct finding *report)
{
	if (output->role == ROLE_SANITIZER || output->role == ROLE_DUMP)
		return true;
	if (report->role < ROLE_ERROR)
		return finding_weight(output) > finding_weight(report);
	return is_an_echo(report) && output->role >= ROLE_STICKY && output->role > report->role;
}

/* C code prints an error and returns; the exception that follows at once only says "failed". */
static struct finding *error_just_before(const struct findings *findings,
					 const struct finding *root)
{
	if (root->from_report || root->role != ROLE_FATAL || root->cause.kind != KIND_EXCEPTION ||
	    !strcasestr(buf_string(&root->message), "fail"))
		return NULL;
	VEC_EACH (item, &findings->list) {
		struct finding *finding = *item;

		if (finding->role == ROLE_ERROR && finding->cause.kind != KIND_EXCEPTION &&
		    finding->position < root->position &&
		    root->position - finding->position < JUST_BEFORE)
			return finding;
	}
	return NULL;
}

static struct finding *look_behind(const struct findings *findings, struct finding *root)
{
	struct finding *behind = NULL;

	if (root->cause.kind == KIND_COMPILE_ERROR && !is_diagnostic(root) &&
	    (root->role != ROLE_FATAL || root->flags & PATTERN_VAGUE || !root->from_report)) {
		behind = root_best(findings, is_diagnostic);
		if (behind && behind->test && root->test &&
		    !string_equals(behind->test, root->test))
			behind = NULL;
	} else if (is_an_echo(root) && root->role >= ROLE_FOLLOW_ON) {
		behind = root_best(findings, is_left_by_passed_test);
		if (behind && behind->role <= root->role)
			behind = NULL;
	}
	behind = behind ? behind : error_just_before(findings, root);
	return behind ? behind : root;
}

struct finding *root_choose(const struct findings *findings, bool failed)
{
	struct finding *report = root_best(findings, is_in_report);
	struct finding *output = root_best(findings, is_in_output);
	struct finding *root =
		report && !(output && output_displaces(output, report)) ? report : output;

	if (!root || (!failed && !root_best(findings, is_proof_of_failure)))
		return NULL;
	return look_behind(findings, root);
}

static bool may_agree(const char *a, const char *b)
{
	return !a || !b || string_equals(a, b);
}

static bool is_related(const struct finding *root, const struct finding *other)
{
	return other != root && may_agree(root->cause.rank, other->cause.rank) &&
	       (other->from_report || root->from_report || may_agree(root->test, other->test));
}

static void borrow(char **slot, const char *text)
{
	if (!*slot)
		*slot = xstrdup(text);
}

static void borrow_from_tool(struct finding *root, const struct finding *tool)
{
	struct cause *cause = &root->cause;

	/* An assert names the function that it is in; a dump or the probe names the kernel. */
	if (tool->cause.kernel &&
	    (!cause->kernel || (root->role == ROLE_FAULT && tool->role != ROLE_FAULT)))
		string_replace(&cause->kernel, xstrdup(tool->cause.kernel));
	if (!cause->block) {
		cause->block = xstrdup(tool->cause.block);
		borrow(&cause->thread, tool->cause.thread);
	}
	if (!frames_have(cause, FRAME_DEVICE))
		frames_copy(cause, &tool->cause, FRAME_DEVICE);
}

static void complete_gpu_fault(struct finding *root, const struct findings *findings)
{
	VEC_EACH (item, &findings->list) {
		const struct finding *other = *item;

		if (!is_related(root, other))
			continue;
		if (other->role == ROLE_STACK || other->role == ROLE_DUMP)
			borrow_from_tool(root, other);
		if (other->status && other->role == ROLE_STICKY && root->role == ROLE_DUMP &&
		    !root->status) {
			root->status = other->status;
			if (root->cause.kind == KIND_GPU_ERROR)
				root->cause.kind = other->cause.kind;
			finding_add_line(root, &findings->context, finding_headline(other), false);
		}
		root->cause.sticky |= other->cause.sticky;
	}
}

/* compute-sanitizer prints files without their folders, which hides whose they are. */
static void complete_paths(struct finding *root, const struct findings *findings)
{
	frames_fold_bare_names(&root->cause, &findings->context);
	VEC_EACH (item, &findings->list)
		if ((*item)->role != ROLE_SANITIZER)
			frames_learn_paths(&root->cause, &(*item)->cause);
}

/* How well another finding's frames show where the root happened; 0 for not at all. */
static int worth_as_stack(const struct finding *root, const struct finding *other,
			  enum frame_language language)
{
	bool of_user = frames_first_of_user(&other->cause, language) != NULL;
	bool stopped = root->cause.kind == KIND_HOST_CRASH || root->cause.kind == KIND_TIMEOUT;

	if (!is_related(root, other) || !frames_have(&other->cause, language))
		return 0;
	if (other->role == ROLE_STACK) {
		if (root->flags & PATTERN_THROWN && root->in_python && language == FRAME_PYTHON)
			return 0;
		if (!stopped && !of_user)
			return 0;
		/* The probe's stack is of the launch itself, and other threads did not crash. */
		if (other->flags & PATTERN_CURRENT &&
		    (of_user || root->cause.kind == KIND_HOST_CRASH))
			return language == FRAME_NATIVE || stopped ? 5 : 2;
		return of_user;
	}
	if (!of_user || (stopped && other->cause.kind != root->cause.kind))
		return 0;
	if (other->from_report)
		return root->from_report && !finding_is_gpu_fault(root) ? 0 : 4;
	return !root->from_report && (is_an_echo(other) || finding_is_gpu_fault(root) ||
				      (root->role == ROLE_ERROR &&
				       (other->position > root->position ||
					other->cause.kind == root->cause.kind)))
		       ? 3
		       : 0;
}

static void borrow_frames(struct finding *root, const struct findings *findings,
			  enum frame_language language)
{
	const struct finding *donor = NULL;
	int best = 0;

	/* A child's traceback may hold no line of the user's; the test's own then follows it. */
	if (frames_have(&root->cause, language) && !(root->in_python && language == FRAME_PYTHON &&
						     !frames_first_of_user(&root->cause, language)))
		return;
	VEC_EACH (item, &findings->list) {
		int worth = worth_as_stack(root, *item, language);

		donor = worth > best ? *item : donor;
		best = MAX(best, worth);
	}
	if (!donor)
		return;
	frames_copy(&root->cause, &donor->cause, language);
	root->has_interpreter_stack |= language == FRAME_NATIVE && donor->flags & PATTERN_PYTHON;
	if (language == FRAME_NATIVE &&
	    (root->has_interpreter_stack || frames_first_of_user(&root->cause, FRAME_PYTHON)))
		frames_fold_interpreter(&root->cause, &findings->context);
	if (donor->role == ROLE_STACK && language == FRAME_NATIVE && root->cause.kernel)
		root->flags &= ~(unsigned)PATTERN_MASKED;
	else
		root->flags |= donor->flags & PATTERN_MASKED;
}

void root_complete(struct finding *root, const struct findings *findings)
{
	if (finding_is_gpu_fault(root) && root->role == ROLE_SANITIZER)
		complete_paths(root, findings);
	else if (finding_is_gpu_fault(root))
		complete_gpu_fault(root, findings);
	VEC_EACH (item, &findings->list)
		if (root->cause.kind == KIND_TIMEOUT && (*item)->role == ROLE_STACK)
			borrow_from_tool(root, *item);
	borrow_frames(root, findings, FRAME_PYTHON);
	borrow_frames(root, findings, FRAME_NATIVE);
	VEC_EACH (item, &findings->list) {
		const struct finding *other = *item;

		/* A launcher says which rank it saw fail first. */
		if (other->role == ROLE_WRAPPER && other->flags & PATTERN_CURRENT)
			borrow(&root->cause.rank, other->cause.rank);
		if (other->role == ROLE_FOLLOW_ON && other->cause.kind == KIND_COMPILE_ERROR &&
		    root->cause.kind == KIND_EXCEPTION && is_related(root, other) &&
		    !root->from_report)
			root->cause.kind = KIND_COMPILE_ERROR;
		if (other->role == ROLE_STICKY && finding_is_gpu_fault(root))
			root->cause.sticky = true;
	}
	/* The ranks that report a collective's timeout are the ones that were waiting. */
	if (root->cause.kind == KIND_COLLECTIVE && root->flags & PATTERN_MASKED)
		string_replace(&root->cause.rank, NULL);
}

#include "verdict/diagnosis.h"

#include "verdict/wandering.h"

bool cause_is_gpu_fault(const struct cause *cause)
{
	return cause_is_severe(cause) && (cause->sticky || cause->kind != KIND_HOST_CRASH);
}

bool cause_is_wrong_result(const struct cause *cause)
{
	return !cause->sticky &&
	       (cause->kind == KIND_ASSERTION || cause->kind == KIND_NUMERIC_MISMATCH);
}

bool cause_is_located(const struct cause *cause)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language == FRAME_DEVICE && frame->line)
			return true;
	return cause->kernel && cause->line &&
	       (cause->kind == KIND_DEVICE_ASSERT || cause->kind == KIND_RACE);
}

static unsigned added_switches(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	const struct reruns *reruns = diagnosis->reruns;

	return attempt->conditions.method.switches & ~setting_method(reruns->setting).switches &
	       ~(unsigned)SWITCH_SHARE_GPU;
}

bool diagnosis_holds(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	return attempt->purpose == PURPOSE_DIAGNOSE && attempt->conditions.tree == TREE_CHANGE &&
	       attempt_stands(attempt) &&
	       (!diagnosis->after_others || attempt->conditions.after.len);
}

const struct attempt *diagnosis_with_switches(const struct diagnosis *diagnosis, unsigned switches)
{
	struct method plain = setting_method(diagnosis->reruns->setting);

	EACH_ATTEMPT (attempt, diagnosis->subject)
		if (diagnosis_holds(diagnosis, attempt) &&
		    added_switches(diagnosis, attempt) == (switches & ~plain.switches) &&
		    attempt->conditions.method.tool == TOOL_NONE)
			return attempt;
	return NULL;
}

const struct attempt *diagnosis_with_tool(const struct diagnosis *diagnosis, enum tool tool)
{
	EACH_ATTEMPT (attempt, diagnosis->subject)
		if (diagnosis_holds(diagnosis, attempt) && attempt->conditions.method.tool == tool)
			return attempt;
	return NULL;
}

const struct attempt *diagnosis_on_trunk(const struct diagnosis *diagnosis)
{
	struct method method = diagnosis->source->conditions.method;

	EACH_ATTEMPT (attempt, diagnosis->subject)
		if (attempt->conditions.tree == TREE_TRUNK &&
		    attempt->purpose == PURPOSE_DIAGNOSE && attempt_stands(attempt) &&
		    attempt->conditions.method.tool == method.tool &&
		    !((attempt->conditions.method.switches ^ method.switches) &
		      ~(unsigned)SWITCH_SHARE_GPU))
			return attempt;
	return NULL;
}

static bool is_gpu_finding(const struct attempt *attempt)
{
	return cause_is_gpu_fault(attempt->cause) ||
	       (tool_is_sanitizer(attempt->conditions.method.tool) &&
		cause_is_located(attempt->cause));
}

/* Debug switches slow a test down, cost memory and forbid some calls, such as graph capture. */
static bool switches_could_cause(const struct cause *cause)
{
	return cause->vague || cause->kind == KIND_TIMEOUT || cause->kind == KIND_GPU_OOM ||
	       cause->kind == KIND_HOST_OOM || cause->kind == KIND_GPU_ERROR;
}

bool diagnosis_trusts(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	const struct cause *first = diagnosis->reruns->first->cause;
	enum cause_kind kind = attempt->cause->kind;

	return is_gpu_finding(attempt) ||
	       ((kind == KIND_COMPILE_ERROR || kind == KIND_LAUNCH_CONFIG) &&
		(first->masked || first->vague || first->kind == kind));
}

/* Whether an error with another root is what was behind the first. */
static bool reveals(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	const struct cause *first = diagnosis->reruns->first->cause, *cause = attempt->cause;
	bool unclear = first->masked || first->vague;

	if (is_gpu_finding(attempt))
		return true;
	if (cause_is_gpu_fault(first) || switches_could_cause(cause) ||
	    (!unclear && cause_may_wander(first) && cause_may_wander(cause)) ||
	    attempt->purpose != PURPOSE_DIAGNOSE || attempt->conditions.method.tool != TOOL_NONE)
		return false;
	if (diagnosis_trusts(diagnosis, attempt))
		return true;
	if (!(added_switches(diagnosis, attempt) & ~(unsigned)SWITCHES_HARMLESS))
		return unclear || cause->kind == KIND_COMPILE_ERROR ||
		       (!cause_is_wrong_result(first) && !cause_is_wrong_result(cause));
	return !diagnosis->narrowed &&
	       (unclear || (cause->kind == KIND_COMPILE_ERROR && first->kind == KIND_EXCEPTION));
}

enum effect diagnosis_effect(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	if (attempt->ending == ENDING_PASSED)
		return EFFECT_VANISHED;
	if (!ending_is_failure(attempt->ending))
		return EFFECT_NONE;
	if (attempt == diagnosis->reruns->first ||
	    cause_same_site(attempt->cause, diagnosis->reruns->first->cause))
		return EFFECT_SAME;
	/* Under switches the same hang may stand elsewhere, or the switches may be what is slow. */
	if (attempt->ending == ENDING_TIMED_OUT &&
	    diagnosis->reruns->first->ending == ENDING_TIMED_OUT)
		return EFFECT_NONE;
	return reveals(diagnosis, attempt) ? EFFECT_REVEALS : EFFECT_CHANGED;
}

static bool reproduces(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	enum effect effect = diagnosis_effect(diagnosis, attempt);

	/* What happens to filled memory is a clue, and not what the suite's own run met. */
	if (instruments[attempt->conditions.method.tool].fill)
		return false;
	return effect == EFFECT_SAME || effect == EFFECT_REVEALS;
}

/* Each quality outweighs all that follow it. */
static unsigned rank(const bool *qualities, size_t count)
{
	unsigned score = 0;

	for (size_t i = 0; i < count; i++)
		score = 2 * score + qualities[i];
	return score;
}

static unsigned accuracy(const struct diagnosis *diagnosis, const struct attempt *attempt)
{
	const struct cause *cause = attempt->cause;
	const bool qualities[] = {
		is_gpu_finding(attempt),
		cause_is_located(cause),
		/* A compile error may name its kernel by chance; the serial rerun still says more.
		 */
		cause->kernel && cause->kind != KIND_COMPILE_ERROR,
		cause_is_gpu_fault(cause) && cause->kind == diagnosis->reruns->first->cause->kind,
		!cause->vague,
		!cause->masked,
		diagnosis_effect(diagnosis, attempt) == EFFECT_REVEALS,
		attempt->purpose == PURPOSE_DIAGNOSE &&
			attempt->conditions.method.tool == TOOL_NONE,
	};

	return rank(qualities, COUNT_OF(qualities));
}

bool cause_has_users_host_frame(const struct cause *cause)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language != FRAME_DEVICE && !frame->framework)
			return true;
	return false;
}

static unsigned host_accuracy(const struct attempt *attempt)
{
	const bool qualities[] = {
		cause_has_users_host_frame(attempt->cause),
		is_gpu_finding(attempt),
		(attempt->conditions.method.switches & SWITCH_SYNC_LAUNCH) ||
			attempt->conditions.method.tool != TOOL_NONE,
		!attempt->cause->masked,
		attempt->conditions.method.tool == TOOL_NONE,
	};

	return rank(qualities, COUNT_OF(qualities));
}

static void consider(struct diagnosis *diagnosis, const struct attempt *attempt)
{
	if (!reproduces(diagnosis, attempt))
		return;
	if (accuracy(diagnosis, attempt) > accuracy(diagnosis, diagnosis->source))
		diagnosis->source = attempt;
	if (host_accuracy(attempt) > host_accuracy(diagnosis->host))
		diagnosis->host = attempt;
}

void diagnosis_read(struct diagnosis *diagnosis, const struct reruns *reruns,
		    const struct pollution *pollution)
{
	*diagnosis = (struct diagnosis){
		.reruns = reruns,
		.subject = pollution->owner ? pollution->owner : reruns->test,
		.after_others = reruns->setting == SETTING_ORDERED && !pollution->owner,
		.source = reruns->first,
		.host = reruns->first,
	};
	diagnosis->narrowed = diagnosis_with_switches(diagnosis, SWITCHES_HARMLESS) != NULL;
	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_must_explain(reruns, attempt))
			consider(diagnosis, attempt);
	EACH_ATTEMPT (attempt, diagnosis->subject)
		if (diagnosis_holds(diagnosis, attempt))
			consider(diagnosis, attempt);
	if (!is_gpu_finding(diagnosis->source) ||
	    host_accuracy(diagnosis->source) >= host_accuracy(diagnosis->host))
		diagnosis->host = diagnosis->source;
}

void cause_take_host_frames(struct cause *cause, const struct cause *from)
{
	struct cause *spare = cause_copy(from);
	struct cause own = {.frames = cause->frames}, dropped = {0};

	memset(&cause->frames, 0, sizeof(cause->frames));
	VEC_EACH (frame, &own.frames) {
		struct cause *to = frame->language == FRAME_DEVICE ? cause : &dropped;

		VEC_PUSH(&to->frames, *frame);
	}
	VEC_EACH (frame, &spare->frames) {
		struct cause *to = frame->language == FRAME_DEVICE ? &dropped : cause;

		VEC_PUSH(&to->frames, *frame);
	}
	VEC_RELEASE(&own.frames);
	VEC_RELEASE(&spare->frames);
	cause_free(spare);
	shape_release(&cause_shape, &dropped);
}

/* A dump that no debugger has read names the kernel, but not what went wrong in it. */
static void sharpen_kind(struct cause *cause, const struct cause *from)
{
	if (cause->kind != KIND_GPU_ERROR || !cause_is_gpu_fault(from) ||
	    from->kind == KIND_GPU_ERROR)
		return;
	cause->kind = from->kind;
	string_replace(&cause->message, xstrdup(from->message));
	string_replace(&cause->type, xstrdup(from->type));
}

static void take_display_place(struct cause *cause, const struct cause *from)
{
	string_replace(&cause->display.file, xstrdup(from->display.file));
	cause->display.line = from->display.line;
}

/* Under fuller traces Triton raises the bare error, without its kernel and the quoted code. */
static void complete_compile_error(struct cause *cause, const struct cause *first)
{
	if (cause->kind != KIND_COMPILE_ERROR || first->kind != KIND_COMPILE_ERROR)
		return;
	if (!cause->kernel)
		cause->kernel = xstrdup(first->kernel);
	if (!cause->display.detail && first->display.detail) {
		cause->display.detail = xstrdup(first->display.detail);
		take_display_place(cause, first);
	}
}

struct cause *diagnosis_cause(const struct diagnosis *diagnosis)
{
	struct cause *cause = cause_copy(diagnosis->source->cause);
	const struct cause *host = diagnosis->host->cause;

	sharpen_kind(cause, host);
	sharpen_kind(cause, diagnosis->reruns->first->cause);
	complete_compile_error(cause, diagnosis->reruns->first->cause);
	if (diagnosis->host == diagnosis->source)
		return cause;
	cause_take_host_frames(cause, host);
	cause->masked = cause->masked && host->masked;
	if (!cause_is_located(cause) && host->file && (!cause->file || !cause->kernel)) {
		string_replace(&cause->file, xstrdup(host->file));
		cause->line = host->line;
		take_display_place(cause, host);
	}
	return cause;
}

bool diagnosis_goes_deeper(const struct diagnosis *diagnosis)
{
	const struct attempt *source = diagnosis->source;

	return source->purpose == PURPOSE_DIAGNOSE &&
	       (diagnosis_effect(diagnosis, source) == EFFECT_REVEALS ||
		(source->cause->kernel && !diagnosis->reruns->first->cause->kernel));
}

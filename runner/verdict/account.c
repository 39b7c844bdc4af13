#include "verdict/account.h"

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

static unsigned added_switches(const struct account *account, const struct attempt *attempt)
{
	const struct dossier *dossier = account->dossier;

	return attempt->method.switches & ~setting_method(dossier->setting).switches &
	       ~(unsigned)SWITCH_SHARE_GPU;
}

bool account_holds(const struct account *account, const struct attempt *attempt)
{
	return attempt->purpose == PURPOSE_DIAGNOSE && attempt->side == SIDE_CHANGE &&
	       attempt_stands(attempt) && (!account->after_others || attempt->after.len);
}

const struct attempt *account_with_switches(const struct account *account, unsigned switches)
{
	struct method plain = setting_method(account->dossier->setting);

	EACH_ATTEMPT (attempt, account->subject)
		if (account_holds(account, attempt) &&
		    added_switches(account, attempt) == (switches & ~plain.switches) &&
		    attempt->method.tool == TOOL_NONE)
			return attempt;
	return NULL;
}

const struct attempt *account_with_tool(const struct account *account, enum tool tool)
{
	EACH_ATTEMPT (attempt, account->subject)
		if (account_holds(account, attempt) && attempt->method.tool == tool)
			return attempt;
	return NULL;
}

const struct attempt *account_on_trunk(const struct account *account)
{
	struct method method = account->source->method;

	EACH_ATTEMPT (attempt, account->subject)
		if (attempt->side == SIDE_TRUNK && attempt->purpose == PURPOSE_DIAGNOSE &&
		    attempt_stands(attempt) && attempt->method.tool == method.tool &&
		    !((attempt->method.switches ^ method.switches) & ~(unsigned)SWITCH_SHARE_GPU))
			return attempt;
	return NULL;
}

static bool is_gpu_finding(const struct attempt *attempt)
{
	return cause_is_gpu_fault(attempt->cause) ||
	       (tool_is_sanitizer(attempt->method.tool) && cause_is_located(attempt->cause));
}

/* Debug switches slow a test down, cost memory and forbid some calls, such as graph capture. */
static bool switches_could_cause(const struct cause *cause)
{
	return cause->vague || cause->kind == KIND_TIMEOUT || cause->kind == KIND_GPU_OOM ||
	       cause->kind == KIND_HOST_OOM || cause->kind == KIND_GPU_ERROR;
}

bool account_trusts(const struct account *account, const struct attempt *attempt)
{
	const struct cause *first = account->dossier->first->cause;
	enum cause_kind kind = attempt->cause->kind;

	return is_gpu_finding(attempt) ||
	       ((kind == KIND_COMPILE_ERROR || kind == KIND_LAUNCH_CONFIG) &&
		(first->masked || first->vague || first->kind == kind));
}

/* Whether an error with another root is what was behind the first. */
static bool reveals(const struct account *account, const struct attempt *attempt)
{
	const struct cause *first = account->dossier->first->cause, *cause = attempt->cause;
	bool unclear = first->masked || first->vague;

	if (is_gpu_finding(attempt))
		return true;
	if (cause_is_gpu_fault(first) || switches_could_cause(cause) ||
	    attempt->purpose != PURPOSE_DIAGNOSE || attempt->method.tool != TOOL_NONE)
		return false;
	if (account_trusts(account, attempt))
		return true;
	if (!(added_switches(account, attempt) & ~(unsigned)SWITCHES_HARMLESS))
		return unclear || cause->kind == KIND_COMPILE_ERROR ||
		       (!cause_is_wrong_result(first) && !cause_is_wrong_result(cause));
	return !account->narrowed &&
	       (unclear || (cause->kind == KIND_COMPILE_ERROR && first->kind == KIND_EXCEPTION));
}

enum bearing account_bearing(const struct account *account, const struct attempt *attempt)
{
	if (attempt->ending == ENDING_PASSED)
		return BEARING_VANISHED;
	if (!ending_is_failure(attempt->ending))
		return BEARING_NONE;
	if (attempt == account->dossier->first ||
	    cause_same_root(attempt->cause, account->dossier->first->cause))
		return BEARING_SAME;
	/* Under switches the same hang may stand elsewhere, or the switches may be what is slow. */
	if (attempt->ending == ENDING_TIMED_OUT &&
	    account->dossier->first->ending == ENDING_TIMED_OUT)
		return BEARING_NONE;
	return reveals(account, attempt) ? BEARING_REVEALS : BEARING_CHANGED;
}

static bool reproduces(const struct account *account, const struct attempt *attempt)
{
	enum bearing bearing = account_bearing(account, attempt);

	/* What happens to filled memory is a clue, and not what the suite's own run met. */
	if (attempt->method.tool >= TOOL_FILL_JUNK)
		return false;
	return bearing == BEARING_SAME || bearing == BEARING_REVEALS;
}

/* Each quality outweighs all that follow it. */
static unsigned rank(const bool *qualities, size_t count)
{
	unsigned score = 0;

	for (size_t i = 0; i < count; i++)
		score = 2 * score + qualities[i];
	return score;
}

static unsigned accuracy(const struct account *account, const struct attempt *attempt)
{
	const struct cause *cause = attempt->cause;
	const bool qualities[] = {
		is_gpu_finding(attempt),
		cause_is_located(cause),
		/* A compile error may name its kernel by chance; the serial rerun still says more.
		 */
		cause->kernel && cause->kind != KIND_COMPILE_ERROR,
		cause_is_gpu_fault(cause) && cause->kind == account->dossier->first->cause->kind,
		!cause->vague,
		!cause->masked,
		account_bearing(account, attempt) == BEARING_REVEALS,
		attempt->purpose == PURPOSE_DIAGNOSE && attempt->method.tool == TOOL_NONE,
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
		(attempt->method.switches & SWITCH_SYNC_LAUNCH) ||
			attempt->method.tool != TOOL_NONE,
		!attempt->cause->masked,
		attempt->method.tool == TOOL_NONE,
	};

	return rank(qualities, COUNT_OF(qualities));
}

static void consider(struct account *account, const struct attempt *attempt)
{
	if (!reproduces(account, attempt))
		return;
	if (accuracy(account, attempt) > accuracy(account, account->source))
		account->source = attempt;
	if (host_accuracy(attempt) > host_accuracy(account->host))
		account->host = attempt;
}

void account_read(struct account *account, const struct dossier *dossier,
		  const struct bisection *bisection)
{
	*account = (struct account){
		.dossier = dossier,
		.subject = bisection->owner ? bisection->owner : dossier->test,
		.after_others = dossier->setting == SETTING_ORDERED && !bisection->owner,
		.source = dossier->first,
		.host = dossier->first,
	};
	account->narrowed = account_with_switches(account, SWITCHES_HARMLESS) != NULL;
	EACH_ATTEMPT (attempt, dossier->test)
		if (dossier_must_explain(dossier, attempt))
			consider(account, attempt);
	EACH_ATTEMPT (attempt, account->subject)
		if (account_holds(account, attempt))
			consider(account, attempt);
	if (!is_gpu_finding(account->source) ||
	    host_accuracy(account->source) >= host_accuracy(account->host))
		account->host = account->source;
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

struct cause *account_cause(const struct account *account)
{
	struct cause *cause = cause_copy(account->source->cause);
	const struct cause *host = account->host->cause;

	sharpen_kind(cause, host);
	sharpen_kind(cause, account->dossier->first->cause);
	if (!cause->kernel && cause->kind == KIND_COMPILE_ERROR &&
	    account->dossier->first->cause->kind == KIND_COMPILE_ERROR)
		cause->kernel = xstrdup(account->dossier->first->cause->kernel);
	if (account->host == account->source)
		return cause;
	cause_take_host_frames(cause, host);
	cause->masked = cause->masked && host->masked;
	if (!cause_is_located(cause) && host->file && (!cause->file || !cause->kernel)) {
		string_replace(&cause->file, xstrdup(host->file));
		cause->line = host->line;
	}
	return cause;
}

bool account_goes_deeper(const struct account *account)
{
	const struct attempt *source = account->source;

	return source->purpose == PURPOSE_DIAGNOSE &&
	       (account_bearing(account, source) == BEARING_REVEALS ||
		(source->cause->kernel && !account->dossier->first->cause->kernel));
}

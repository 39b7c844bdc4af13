#include "diagnose/symbolise.h"

#include "base/clock.h"
#include "base/command.h"
#include "diagnose/frames.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
	SECONDS_ALLOWED = 5
};

/* A system library here may be another build than the one that the log is from. */
static bool can_symbolise(const struct frame *frame, const struct stacks *stacks)
{
	struct stat status;

	return !frame->file && frame->module && frame->offset > 0 &&
	       !is_framework_path(stacks, frame->module) && stat(frame->module, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

/* addr2line answers with the function on one line and "file:line" on the next. */
static bool take_answer(struct frame *frame, struct span answer)
{
	struct span function, place;
	const char *colon;

	if (!span_split(&answer, '\n', &function) || !span_split(&answer, '\n', &place) ||
	    span_starts(place, "??") || !(colon = memrchr(place.data, ':', place.len)))
		return false;
	string_replace(&frame->function, name_from(function));
	frame->file = name_from((struct span){place.data, (size_t)(colon - place.data)});
	frame->line = line_number_from(span_from(place, (size_t)(colon + 1 - place.data)));
	return true;
}

static bool symbolise(struct frame *frame, double seconds)
{
	struct command_options options = {.timeout = seconds, .discard_stderr = true};
	struct command command = {0};
	struct command_result result;
	struct buf answer = {0};
	bool changed;

	strvec_push_each(&command.argv, "addr2line", "--functions", "--demangle");
	strvec_pushf(&command.argv, "--exe=%s", frame->module);
	/* A return address is that of the instruction after the call. Sanitizers correct it
	 * themselves. */
	strvec_pushf(&command.argv, "0x%" PRIx64, (uint64_t)frame->offset - 1);
	/* Where debuginfod is set up, a log could otherwise make this machine ask a server. */
	env_inherit(&command.env);
	env_unset(&command.env, "DEBUGINFOD_URLS");
	changed = command_run(&command, &options, &answer, &result, NULL) == 0 &&
		  command_succeeded(&result) && take_answer(frame, buf_span(&answer));
	command_release(&command);
	buf_release(&answer);
	return changed;
}

bool frames_symbolise(struct cause *cause, const struct stacks *stacks)
{
	double deadline = clock_now() + SECONDS_ALLOWED;
	bool changed = false;

	VEC_EACH (frame, &cause->frames) {
		double left = deadline - clock_now();

		if (left > 0 && can_symbolise(frame, stacks))
			changed |= symbolise(frame, left);
	}
	return changed;
}

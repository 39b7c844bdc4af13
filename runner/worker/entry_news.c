#include "worker/entry_news.h"

#include "model/shown.h"
#include "worker/reproduction.h"

void attempt_set_log(struct attempt *attempt, const struct excerpt *excerpt)
{
	attempt->log = excerpt->log;
	attempt->log_offset = excerpt->offset;
	attempt->log_length = excerpt->length;
}

void attempt_take_log(struct attempt *attempt, struct capture *capture)
{
	struct excerpt excerpt;

	capture_cut(capture, &excerpt);
	attempt_set_log(attempt, &excerpt);
	buf_release(&excerpt.text);
}

struct news entry_news(const struct target *target, enum scope scope, const char *name,
		       const char *file, struct attempt attempt)
{
	attempt.started = host_clock(target->host);
	return (struct news){NEWS_ENTRY,
			     .suite = target->spec,
			     .attempt = attempt,
			     .name = shown_name(name),
			     .file = target_file_name(target, file),
			     .scope = scope};
}

struct news entry_of_event(const struct target *target, const struct event *event,
			   const struct capture *capture)
{
	bool fault = event->type == EVENT_FAULT;
	struct attempt attempt = {.seen = fault ? ENDING_GPU_FAULT : ENDING_FAILED};

	attempt.cause =
		target_cause(target, (struct failure){.ending = attempt.seen,
						      .gpu_error = fault ? event->gpu_error : 0,
						      .report = event->text,
						      .output = buf_span(&capture->head),
						      .outside_tests = true});
	if (event->ending == ENDING_TIMED_OUT)
		attempt.seen = ENDING_TIMED_OUT;
	return entry_news(target, fault ? SCOPE_PROCESS : event->scope,
			  fault ? DEATH_NAME : event->name, event->file, attempt);
}

struct news entry_of_step(const struct target *target, enum scope scope, const char *name,
			  const char *problem, struct span output)
{
	struct attempt attempt = {
		.seen = ENDING_FAILED, .signs = SIGN_STEP, .note = shown_note(span_of(problem))};
	struct capture capture = {.log = host_log(target->host, 0)};
	struct excerpt excerpt;
	struct news entry;

	capture_add(&capture, output);
	capture_cut(&capture, &excerpt);
	attempt_set_log(&attempt, &excerpt);
	attempt.cause = target_cause(target, (struct failure){.ending = ENDING_FAILED,
							      .report = span_of(problem),
							      .output = buf_span(&excerpt.text),
							      .truncated = excerpt.truncated,
							      .outside_tests = true,
							      .opaque = true});
	buf_release(&excerpt.text);
	entry = entry_news(target, scope, name, NULL, attempt);
	reproduction_describe_entry(target, NULL, &entry);
	return entry;
}

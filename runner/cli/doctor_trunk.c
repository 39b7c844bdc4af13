#include "cli/doctor.h"

#include "base/text.h"
#include "cli/suites.h"
#include "model/shown.h"
#include "session/trial.h"
#include "verdict/inputs.h"

static void tell_of_attempt(struct doctor *doctor, const struct trial_report *report)
{
	const struct attempt *attempt = report->attempt;
	const struct inputs *inputs = attempt->details ? &attempt->details->inputs : NULL;
	char *test = shown_name(report->test);
	struct buf why = {0};

	if (attempt->ending == ENDING_UNUSABLE) {
		doctor_say(doctor, GRADE_PROBLEM, "%s: %s could not be run: %s", report->suite,
			   test, attempt->note ? attempt->note : "it gave no result");
	} else if (inputs_judge(inputs, NULL) == STANDING_CLEAN) {
		doctor_say(doctor, GRADE_OK, "%s: clean (%s %s)", report->suite, test,
			   ending_names[attempt->ending]);
	} else {
		inputs_explain(inputs, &why);
		doctor_say(doctor, GRADE_PROBLEM, "%s: %s, so it could excuse nothing: %s",
			   report->suite,
			   inputs_judge(inputs, NULL) == STANDING_TAINTED ? "not clean"
									  : "not watched",
			   why.data);
	}
	buf_release(&why);
	free(test);
}

static void tell(void *context, const struct trial_report *report)
{
	struct doctor *doctor = context;
	struct buf took = {0};

	doctor->topic = report->suite ? "trunk run" : "trunk build";
	text_duration(&took, report->seconds);
	if (report->problem)
		doctor_say(doctor, GRADE_PROBLEM, "%s", report->problem);
	else if (!report->suite)
		doctor_say(doctor, GRADE_OK, "ready in %s", took.data);
	else if (!report->attempt)
		doctor_say(doctor, GRADE_PROBLEM, "%s: %s", report->suite,
			   report->blind_spot ? report->blind_spot
					      : "trunk has no such test to run");
	else
		tell_of_attempt(doctor, report);
	buf_release(&took);
}

void doctor_check_trunk(struct doctor *doctor, const struct strvec *command, const char *filter)
{
	const struct history_options *options = doctor->context.options;
	struct suite_options suites = {.config = options->config};
	struct invocation invocation = {0};
	struct session *session = NULL;
	struct error err;
	int rc = invocation_open(&invocation, &suites, command, &err);

	invocation.session.base = options->base;
	invocation.session.build = options->build;
	invocation.session.variant = options->variant;
	if (rc || session_new(&session, &invocation.session, &err) ||
	    session_try_trunk(session, filter, tell, doctor, &err)) {
		doctor->topic = "trunk run";
		doctor_say(doctor, GRADE_PROBLEM, "%s", err.message);
	}
	session_free(session);
	invocation_release(&invocation);
}

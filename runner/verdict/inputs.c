#include "verdict/inputs.h"

#define OR_SHARE "list it under \"shared\" in trunk's culprit.json"

struct rule {
	unsigned facts; /* it applies to an input that has all of these */
	enum standing standing;
	const char *before, *after; /* the input's name */
};

/* The first that applies decides. What none applies to was there before the change, and is clean.
 */
static const struct rule rules[] = {
	{INPUT_OWN, STANDING_CLEAN},
	{INPUT_SHARED, STANDING_CLEAN},
	{INPUT_OF_SCRIPT, STANDING_TAINTED,
	 "got its arguments and variables from a command that had used the change's own ",
	 "; build and install in a step before culprit, or else only trunk's recorded history can "
	 "excuse a failure"},
	{INPUT_OF_JOB, STANDING_TAINTED,
	 "got a variable or an argument that the job seems to have taken from the change's ",
	 "; only trunk's recorded history can excuse a failure then"},
	{INPUT_DEFINES_ENVIRONMENT | INPUT_BUILD_OPTION, STANDING_TAINTED,
	 "was built with another ",
	 " than the change; make --build configure trunk alike or, if the change alters "
	 "that option, record trunk's history"},
	{INPUT_DEFINES_ENVIRONMENT, STANDING_TAINTED,
	 "ran in the change's environment, as the change edits ",
	 "; only trunk's recorded history can excuse a failure then"},
	{INPUT_LACKING, STANDING_TAINTED,
	 "failed for lack of something on this machine or in trunk's build (",
	 "); supply it, or make --build do so"},
	{INPUT_NOT_BUILT | INPUT_EDITED, STANDING_TAINTED,
	 "was in a plain checkout, where nothing compiles ", "; give --build"},
	{INPUT_NOT_BUILT, STANDING_TAINTED, "was in a plain checkout, which lacks the built ",
	 "; give --build"},
	{INPUT_REFUSED | INPUT_IN_CHECKOUT, STANDING_TAINTED, "was kept from writing to ",
	 " in the change's checkout; name it by a relative path, give --build if it is part of a "
	 "build, or " OR_SHARE},
	{INPUT_REFUSED, STANDING_TAINTED, "was kept from writing to ",
	 ", which the change relies on; write below the working folder, HOME or TMPDIR, "
	 "or " OR_SHARE},
	{INPUT_EDITED | INPUT_IN_CHECKOUT, STANDING_TAINTED, "used the change's own ",
	 "; name it by a relative path, or through an argument or a variable"},
	{INPUT_EDITED, STANDING_TAINTED, "used a copy of the change's code, ",
	 "; make --build install trunk's"},
	{INPUT_SYSTEM, STANDING_CLEAN},
	{INPUT_SERVER | INPUT_UNSEEN, STANDING_UNOBSERVED,
	 "used a server that cannot be looked into, ",
	 "; if it runs nothing of the change, " OR_SHARE},
	{INPUT_UNSEEN, STANDING_UNOBSERVED, "could not be watched (",
	 "); only trunk's recorded history can excuse a failure then"},
	{INPUT_SERVER | INPUT_OF_PROJECT, STANDING_TAINTED,
	 "used a server that runs the change's code, ", "; let the tests start their own"},
	{INPUT_SERVER | INPUT_RECENT, STANDING_TAINTED,
	 "used a server that started after the checkout, ",
	 "; let the tests start their own or, if it runs nothing of the change, " OR_SHARE},
	{INPUT_AS_ON_TRUNK, STANDING_CLEAN},
	{INPUT_RECORD, STANDING_CLEAN},
	{INPUT_SCAFFOLDING, STANDING_CLEAN},
	{INPUT_OF_PROJECT, STANDING_TAINTED, "used an installed copy of the project, ",
	 "; make --build install trunk's with the command that installed this one"},
	{INPUT_ALTERED, STANDING_TAINTED, "used ",
	 ", which was altered after the checkout; if the change has no part in that, " OR_SHARE},
	{INPUT_PACKAGED, STANDING_CLEAN},
	{INPUT_UNPROVEN, STANDING_TAINTED, "used ",
	 ", which is new in a download cache and may be the change's work; find that cache through "
	 "HOME or its variable or, if this is a download, " OR_SHARE},
	{INPUT_SUPPLIED, STANDING_CLEAN},
	{INPUT_IN_CHECKOUT, STANDING_TAINTED, "used the change's own ",
	 "; make --build produce it and name it by a relative path, or " OR_SHARE},
	{INPUT_IN_CACHE, STANDING_TAINTED, "used the change's cached ",
	 "; find that cache through HOME, XDG_CACHE_HOME or a variable with CACHE in its name"},
	{INPUT_GONE, STANDING_TAINTED, "looked for ",
	 ", where something was removed after the checkout; if the change has no part in "
	 "that, " OR_SHARE},
	{INPUT_RECENT | INPUT_ASKED, STANDING_TAINTED, "looked for ",
	 ", which appeared after the checkout; keep it below HOME or TMPDIR or, if the change has "
	 "no part in it, " OR_SHARE},
	{INPUT_RECENT, STANDING_TAINTED, "used ",
	 ", which was written after the checkout; keep it below HOME or TMPDIR or, if the change "
	 "has "
	 "no part in it, " OR_SHARE},
	{0, STANDING_CLEAN},
};

static const struct rule *rule_for(unsigned facts)
{
	const struct rule *rule = rules;

	while ((facts & rule->facts) != rule->facts)
		rule++;
	return rule;
}

enum standing input_standing(unsigned facts)
{
	return rule_for(facts)->standing;
}

enum standing inputs_judge(const struct inputs *inputs, const struct used_input **worst)
{
	enum standing standing = STANDING_CLEAN;
	const struct used_input *found = NULL;

	for (size_t i = 0; inputs && i < inputs->notable.len; i++) {
		if (input_standing(inputs->notable.items[i].facts) > standing) {
			found = &inputs->notable.items[i];
			standing = input_standing(found->facts);
		}
	}
	if (worst)
		*worst = found;
	return found || (inputs && inputs->watched) ? standing : STANDING_UNOBSERVED;
}

void inputs_explain(const struct inputs *inputs, struct buf *out)
{
	const struct used_input *input;
	const struct rule *rule;
	const char *quote;

	inputs_judge(inputs, &input);
	if (!input) {
		buf_puts(out, "it was not watched");
		return;
	}
	rule = rule_for(input->facts);
	quote = string_ends(rule->before, "(") ? "" : "`";
	if (input->via)
		buf_printf(out, "its `%s` came from another that ",
			   strrchr(input->via, '/') ? strrchr(input->via, '/') + 1 : input->via);
	else
		buf_puts(out, input->facts & INPUT_BY_BUILD ? "its build " : "it ");
	buf_printf(out, "%s%s%s%s%s", rule->before, quote, input->name ? input->name : "", quote,
		   rule->after);
}

enum ending attempt_evidence(const struct attempt *attempt)
{
	const struct inputs *inputs = attempt->details ? &attempt->details->inputs : NULL;

	/* Whether a test exists is known from the listing, which takes no process of its own. */
	if (attempt->conditions.tree == TREE_CHANGE || attempt->ending == ENDING_PASSED ||
	    attempt->ending == ENDING_UNFINISHED || (attempt->ending == ENDING_ABSENT && !inputs) ||
	    inputs_judge(inputs, NULL) == STANDING_CLEAN)
		return attempt->ending;
	return ENDING_UNUSABLE;
}

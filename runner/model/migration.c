#include "model/migration.h"

/* Format 1 told kinds of attempt by these notes, and stored the ending that they came to. */
static const struct {
	const char *note, *stored, *seen, *sign;
} rewritten_endings[] = {
	{"passed natively", "gpu-fault", "passed", "gpu-fault"},
	{"the failures inside it account for its exit status", "passed", "failed", "failed-inside"},
	{"every test inside it was skipped", "skipped", "passed", "skipped-inside"},
};

static void move_member(json_t *from, const char *key, json_t *to)
{
	json_t *value = json_object_get(from, key);

	if (value)
		json_object_set(to, key, value);
}

static void gather_conditions(json_t *attempt)
{
	json_t *conditions = json_object();
	const json_t *side = json_object_get(attempt, "side");
	const char *name = side && !json_is_null(side) ? json_string_value(side) : "change";

	/* Any other side was damage, and must not be read as the change. */
	json_object_set_new(conditions, "tree",
			    json_integer(string_equals(name, "change")  ? TREE_CHANGE
					 : string_equals(name, "trunk") ? TREE_TRUNK
									: -1));
	if (json_true_at(attempt, "forked"))
		json_object_set_new(conditions, "start", json_string("collected"));
	move_member(attempt, "method", conditions);
	move_member(attempt, "after", conditions);
	json_object_set_new(attempt, "conditions", conditions);
}

static bool is_of_failed_step(const json_t *attempt, const struct run *run)
{
	int64_t test = json_int_at(attempt, "test");

	return test >= 0 && (size_t)test < run->tests.len &&
	       run->tests.items[test]->scope != SCOPE_TEST && !run->tests.items[test]->attempts &&
	       json_text_at(attempt, "note");
}

static void restore_signs(json_t *attempt, const struct run *run)
{
	const char *sign = is_of_failed_step(attempt, run) ? "step" : NULL;

	for (size_t i = 0; i < COUNT_OF(rewritten_endings); i++) {
		if (!string_equals(json_text_at(attempt, "note"), rewritten_endings[i].note) ||
		    !string_equals(json_text_at(attempt, "ending"), rewritten_endings[i].stored))
			continue;
		json_object_set_new(attempt, "ending", json_string(rewritten_endings[i].seen));
		sign = rewritten_endings[i].sign;
	}
	if (sign)
		json_object_set_new(attempt, "signs", json_pack("[s]", sign));
}

/* Format 1 stored a run on trunk as unusable if it found it tainted, so the others stand. */
static void gather_details(json_t *attempt)
{
	json_t *details = json_object();

	move_member(attempt, "gpu", details);
	if (string_equals(json_text_at(attempt, "side"), "trunk"))
		json_object_set_new(details, "inputs", json_pack("{sb}", "watched", true));
	if (json_object_size(details))
		json_object_set(attempt, "details", details);
	json_decref(details);
}

void migrate_from_format_1(json_t *record, const struct run *run)
{
	const char *type = json_text_at(record, "record");

	if (string_equals(type, "resume")) {
		json_object_set_new(record, "record", json_string("run"));
		json_object_set_new(record, "format", json_integer(1));
		json_object_set_new(record, "resumes", json_true());
	} else if (string_equals(type, "attempt")) {
		gather_conditions(record);
		restore_signs(record, run);
		gather_details(record);
	}
}

#include "model/evidence.h"

#include "base/text.h"

#include <time.h>

static const char *const recorded_names[] = {"nothing", "absent", "skipped", "ran", NULL};
static const char *const difference_names[] = {"fixed", "vanished", "now-skipped", "became-stable",
					       NULL};
static const char *const quarantine_names[] = {"active", "expired", "added", NULL};

// clang-format off
const struct shape revision_shape = SHAPE(struct revision,
	FIELD(struct revision, root, STRING),
	FIELD(struct revision, commit, STRING),
	FIELD(struct revision, head, STRING),
	FIELD(struct revision, missing_head, STRING),
	FIELD(struct revision, parent, STRING),
	FIELD(struct revision, trunk, STRING),
	FIELD(struct revision, refused_trunk, STRING),
	FIELD(struct revision, base, STRING),
	FIELD(struct revision, base_problem, STRING),
	FIELD(struct revision, dirty, BOOL));

static const struct shape recorded_failure_shape = SHAPE(struct recorded_failure,
	FIELD_OF(struct recorded_failure, cause, POINTER, &cause_shape),
	FIELD(struct recorded_failure, on_base, INT),
	FIELD(struct recorded_failure, on_ancestors, INT));

const struct shape trunk_evidence_shape = SHAPE(struct trunk_evidence,
	FIELD_OF(struct trunk_evidence, recorded, ENUM, recorded_names),
	FIELD(struct trunk_evidence, commit, STRING),
	FIELD(struct trunk_evidence, distance, INT),
	FIELD(struct trunk_evidence, base_attempts, INT),
	FIELD(struct trunk_evidence, ancestor_attempts, INT),
	FIELD_OF(struct trunk_evidence, failures, LIST, &recorded_failure_shape),
	FIELD(struct trunk_evidence, timeline, STRING),
	FIELD(struct trunk_evidence, passes_alone, INT),
	FIELD(struct trunk_evidence, may_undo_a_fix, BOOL),
	FIELD(struct trunk_evidence, only_prose_edited, BOOL),
	FIELD(struct trunk_evidence, file_edited, BOOL),
	FIELD(struct trunk_evidence, cause_on_changed_line, BOOL));

const struct shape difference_shape = SHAPE(struct difference,
	FIELD_OF(struct difference, kind, ENUM, difference_names),
	FIELD(struct difference, suite, STRING),
	FIELD(struct difference, name, STRING));

const struct shape shortfall_shape = SHAPE(struct shortfall,
	FIELD(struct shortfall, passed, INT),
	FIELD(struct shortfall, lost, INT),
	FIELD(struct shortfall, suite_vanished, INT),
	FIELD(struct shortfall, suite_lost, INT));

const struct shape quarantine_entry_shape = SHAPE(struct quarantine_entry,
	FIELD(struct quarantine_entry, suite, STRING),
	FIELD(struct quarantine_entry, test, STRING),
	FIELD(struct quarantine_entry, reason, STRING),
	FIELD(struct quarantine_entry, expires, STRING),
	FIELD_OF(struct quarantine_entry, state, ENUM, quarantine_names));
// clang-format on

bool quarantine_covers(const struct quarantine_entry *entry, const char *suite, const char *test)
{
	return (!entry->suite || wildcard_matches(entry->suite, suite)) &&
	       (!entry->test || wildcard_matches(entry->test, test));
}

enum quarantine_state quarantine_state_today(const struct quarantine_entry *entry)
{
	char today[sizeof("YYYY-MM-DD")];
	time_t now = time(NULL);
	struct tm date;

	strftime(today, sizeof(today), "%Y-%m-%d", gmtime_r(&now, &date));
	return entry->expires && strcmp(entry->expires, today) < 0 ? QUARANTINE_EXPIRED
								   : QUARANTINE_ACTIVE;
}

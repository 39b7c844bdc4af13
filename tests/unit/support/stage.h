/* A pretended suite, on which the real triage and judge act without any process. */
#pragma once

#include "verdict/judge.h"
#include "verdict/triage.h"

struct stage;

/* What an attempt comes to. A failure hands over its cause. */
struct act {
	struct cause *cause;
	enum ending ending;
	unsigned signs;
};

/* First attempts are asked for as requests too, with their predecessors in `after`. */
typedef struct act (*script_fn)(struct stage *stage, const struct request *request);

struct stage {
	struct run *run;
	script_fn script;
	struct resources resources;
	int budget;     /* attempts after the first pass; negative for no limit */
	bool unwatched; /* trunk's runs */
	bool unfenced;
	double duration; /* of each attempt */
	struct rerun_cost cost;
	bool preloads; /* so first attempts start cold, and other starts are forks of a preloader */
	uint64_t random;
	double rates[2]; /* for scripts, by side */
	int variant;     /* for scripts */

	int processes, reruns, by_side[2], by_purpose[PURPOSE_DIAGNOSE + 1], most_at_once;
	unsigned missed_tools;
};

/* Tests named t0, t1 and so on, with a live trunk, one worker and no GPU. */
void stage_init(struct stage *stage, int tests, script_fn script);
void stage_release(struct stage *stage);
void stage_give_gpu(struct stage *stage);
/* The first pass; then the triage until it has no more to ask, and the judge. */
void stage_play(struct stage *stage);
void stage_first_pass(struct stage *stage);
void stage_triage(struct stage *stage);
/* Seeded. */
bool stage_chance(struct stage *stage, double probability);
/* History for a test: its runs on the merge base, and how many failed with `cause` (owned). */
struct trunk_evidence *stage_record(struct stage *stage, int test, int runs, int failures,
				    struct cause *cause);
const struct judgement *stage_judgement(const struct stage *stage, int test);
/* Fails unless one of the test's clues holds `part`. */
void assert_clue(const struct stage *stage, int test, const char *part);

struct cause *cause_of(enum cause_kind kind, const char *message);
struct act fails(enum cause_kind kind, const char *message);
struct act passes(void);
bool comes_after(const struct request *request, int test);

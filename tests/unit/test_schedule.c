#include "support/unit.h"

#include "base/strvec.h"
#include "schedule/pace.h"
#include "schedule/placement.h"
#include "schedule/shards.h"

enum {
	MOST_TESTS = 120,
	MOST_WORKERS = 6,
	SEEDS = 2000
};

static uint64_t state;

static int draw(int limit)
{
	return seeded_below(&state, limit);
}

static bool admit_all(void *context, int test)
{
	return true;
}

static const struct admission anything = {admit_all, NULL};

static void make_plain_queue(struct queue *queue, size_t count)
{
	struct queue_item *items = xcalloc(count, sizeof(*items));

	for (size_t i = 0; i < count; i++)
		items[i].state = QUEUE_PENDING;
	queue_init(queue, items, count);
}

static void make_random_queue(struct queue *queue, bool fed)
{
	size_t count = (size_t)draw(MOST_TESTS) + 1;
	struct queue_item *items = xcalloc(count, sizeof(*items));

	for (size_t i = 0; i < count; i++)
		items[i] = (struct queue_item){.needs = {.group = fed ? 0 : draw(3)},
					       .seconds = draw(2) ? (float)draw(5) : 0,
					       .urgency = draw(10) ? 0 : (float)draw(9),
					       .state = draw(6) ? QUEUE_PENDING : QUEUE_ABSENT,
					       .follows = fed && draw(3) == 0};
	queue_init(queue, items, count);
}

struct fake_worker {
	struct intvec held;
	int previous;
};

static void refill(struct queue *queue, struct fake_worker *worker, bool fed)
{
	int first = fed ? queue_take_next(queue, worker->previous, anything)
			: queue_peek(queue, anything);

	if (first >= 0 && fed)
		VEC_PUSH(&worker->held, first);
	else if (first >= 0)
		queue_take_batch(queue, first, draw(20) + 1, 1, (size_t)draw(30) + 1, anything,
				 &worker->held);
	VEC_EACH (test, &worker->held)
		assert_true(needs_equal(queue->items[*test].needs, queue->items[first].needs));
}

/* One step: it takes work, runs a test, or dies in one or before one. */
static void step(struct queue *queue, struct fake_worker *worker, bool fed, int *runs)
{
	int luck = draw(10);

	if (!worker->held.len) {
		refill(queue, worker, fed);
		return;
	}
	if (luck != 0) {
		worker->previous = worker->held.items[0];
		runs[worker->previous]++;
		queue_set(queue, worker->previous, QUEUE_FINISHED);
		memmove(worker->held.items, worker->held.items + 1,
			--worker->held.len * sizeof(int));
	}
	if (luck <= 1) {
		VEC_EACH (test, &worker->held)
			queue_set(queue, *test, QUEUE_PENDING);
		worker->held.len = 0;
		worker->previous = -1;
	}
}

static void each_test_runs_exactly_once_whatever_crashes(void **unused)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct fake_worker workers[MOST_WORKERS] = {0};
		int runs[MOST_TESTS] = {0}, crew, steps = 0;
		bool fed = seed % 2;
		struct queue queue;

		state = (uint64_t)seed;
		make_random_queue(&queue, fed);
		crew = draw(MOST_WORKERS) + 1;
		for (int i = 0; i < MOST_WORKERS; i++)
			workers[i].previous = -1;
		while (queue.pending || queue.taken) {
			assert_true(++steps < 100 * MOST_TESTS);
			step(&queue, &workers[draw(crew)], fed, runs);
		}
		for (size_t i = 0; i < queue.count; i++)
			assert_int_equal(runs[i], queue.items[i].state != QUEUE_ABSENT);
		assert_true(queue_work(&queue, 1) < 1e-3);
		for (int i = 0; i < MOST_WORKERS; i++)
			VEC_RELEASE(&workers[i].held);
		queue_release(&queue);
	}
}

static void one_worker_keeps_the_order_after_a_crash(void **unused)
{
	struct queue queue;

	make_plain_queue(&queue, 10);
	assert_int_equal(queue_take_next(&queue, -1, anything), 0);
	assert_int_equal(queue_take_next(&queue, 0, anything), 1);
	queue_set(&queue, 0, QUEUE_FINISHED);
	queue_set(&queue, 1, QUEUE_PENDING);
	assert_int_equal(queue_take_next(&queue, -1, anything), 1);
	queue_release(&queue);
}

static void a_second_worker_takes_the_far_half(void **unused)
{
	struct queue queue;

	make_plain_queue(&queue, 101);
	assert_int_equal(queue_take_next(&queue, -1, anything), 0);
	assert_int_equal(queue_take_next(&queue, -1, anything), 51);
	assert_int_equal(queue_take_next(&queue, 0, anything), 1);
	assert_int_equal(queue_take_next(&queue, 51, anything), 52);
	queue_release(&queue);
}

static const struct pace_limits machine = {
	.cpus = 16, .gpus = 1, .gpu_free_mib = 80000, .workers = 1};

static void more_workers_come_only_while_they_help(void **unused)
{
	struct pace pace = {.startup = 0.05, .warm_up = 0.4, .samples = 20};
	struct crew one = {.busy = 1}, eight = {.busy = 8};

	assert_int_equal(pace_workers(&pace, 0.5, one, machine), 1);
	assert_in_range(pace_workers(&pace, 30, one, machine), 8, 16);
	pace.warm_up = 3.5;
	assert_true(pace_workers(&pace, 30, eight, machine) <= eight.busy);
	assert_int_equal(pace_workers(&pace, 3000, eight, machine), 16);
	pace.gpu_memory_mib = 30000;
	assert_int_equal(pace_workers(&pace, 3000, one, machine), 3);
}

static void a_long_warm_up_brings_help_before_any_test_has_ended(void **unused)
{
	struct pace pace = {0};
	struct crew crew = {.busy = 1};

	crew_note_test(&crew, 0.5, 0);
	assert_int_equal(pace_workers(&pace, 0, crew, machine), 1);
	crew_note_test(&crew, 1, 0);
	assert_int_equal(pace_workers(&pace, 0, crew, machine), 8);
	crew_note_test(&crew, 20, 0);
	assert_int_equal(pace_workers(&pace, 100 * pace_typical(&pace, crew), crew, machine), 16);
}

static void one_slow_test_among_quick_ones_is_not_typical(void **unused)
{
	struct pace pace = {0};

	pace_note_test(&pace, 0.5, 0);
	for (int i = 0; i < 20; i++)
		pace_note_test(&pace, 0.001, 0.5);
	pace_note_test(&pace, 0.8, 2);
	assert_true(pace_typical(&pace, (struct crew){0}) < 0.002);
	assert_true(pace_typical(&pace, (struct crew){.running = 60}) > 1);
}

static void placement_spreads_packs_and_avoids_bad_gpus(void **unused)
{
	struct gpu_load loads[3] = {{1000, 600, 1}, {1000, 0, 0, .bad = true}, {1000, 100, 2}};
	struct intvec gpus = {0};

	assert_int_equal(place_process(loads, 3, (struct needs){.gpus = 1}, 100, &gpus),
			 PLACEMENT_MADE);
	assert_int_equal(gpus.items[0], 0);
	gpus.len = 0;
	assert_int_equal(place_process(loads, 3, (struct needs){.gpus = 1}, 500, &gpus),
			 PLACEMENT_MADE);
	assert_int_equal(gpus.items[0], 2);
	gpus.len = 0;
	assert_int_equal(
		place_process(loads, 3, (struct needs){.gpus = 1, .whole_gpu = true}, 0, &gpus),
		PLACEMENT_LATER);
	assert_int_equal(place_process(loads, 3, (struct needs){.gpus = 3}, 0, &gpus),
			 PLACEMENT_NEVER);
	assert_int_equal(place_process(loads, 3, (struct needs){0}, 0, &gpus), PLACEMENT_MADE);
	assert_int_equal(gpus.len, 2);
	VEC_RELEASE(&gpus);
}

static void shards_are_balanced_and_ignore_the_order(void **unused)
{
	const char *names[] = {"a", "b", "c", "d", "e"}, *reversed[] = {"e", "d", "c", "b", "a"};
	double seconds[] = {8, 2, 2, 2, 2}, reversed_seconds[] = {2, 2, 2, 2, 8};
	int plan[5], other[5];

	shards_plan(names, seconds, 5, 2, plan);
	shards_plan(reversed, reversed_seconds, 5, 2, other);
	for (int i = 0; i < 5; i++) {
		assert_int_equal(plan[i], i ? 2 : 1);
		assert_int_equal(plan[i], other[4 - i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_test_runs_exactly_once_whatever_crashes),
		cmocka_unit_test(one_worker_keeps_the_order_after_a_crash),
		cmocka_unit_test(a_second_worker_takes_the_far_half),
		cmocka_unit_test(more_workers_come_only_while_they_help),
		cmocka_unit_test(a_long_warm_up_brings_help_before_any_test_has_ended),
		cmocka_unit_test(one_slow_test_among_quick_ones_is_not_typical),
		cmocka_unit_test(placement_spreads_packs_and_avoids_bad_gpus),
		cmocka_unit_test(shards_are_balanced_and_ignore_the_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

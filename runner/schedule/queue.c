#include "schedule/queue.h"

bool needs_equal(struct needs a, struct needs b)
{
	return a.group == b.group && a.slots == b.slots && a.gpus == b.gpus &&
	       a.whole_gpu == b.whole_gpu;
}

static void count_item(struct queue *queue, const struct queue_item *item, int sign)
{
	if (item->state == QUEUE_TAKEN)
		queue->taken += (size_t)sign;
	if (item->state != QUEUE_PENDING)
		return;
	queue->pending += (size_t)sign;
	queue->unknown += item->seconds > 0 ? 0 : (size_t)sign;
	queue->known_seconds += (double)sign * item->seconds;
}

static int compare_urgency(const void *a, const void *b, void *items)
{
	int first = *(const int *)a, second = *(const int *)b;
	const struct queue_item *item = items;

	if (item[first].urgency != item[second].urgency)
		return item[first].urgency < item[second].urgency ? 1 : -1;
	return first - second;
}

static void link_groups(struct queue *queue)
{
	int groups = 0, *following;

	for (size_t i = 0; i < queue->count; i++)
		groups = MAX(groups, queue->items[i].needs.group + 1);
	following = xcalloc((size_t)groups, sizeof(int));
	memset(following, -1, (size_t)groups * sizeof(int));
	queue->next_in_group = xcalloc(queue->count, sizeof(int));
	for (size_t i = queue->count; i-- > 0;) {
		queue->next_in_group[i] = following[queue->items[i].needs.group];
		following[queue->items[i].needs.group] = (int)i;
	}
	free(following);
}

void queue_init(struct queue *queue, struct queue_item *items, size_t count)
{
	*queue = (struct queue){.items = items, .count = count};
	for (size_t i = 0; i < count; i++) {
		count_item(queue, &items[i], 1);
		if (items[i].state == QUEUE_PENDING && items[i].urgency > 0)
			VEC_PUSH(&queue->urgent, (int)i);
	}
	if (queue->urgent.len)
		qsort_r(queue->urgent.items, queue->urgent.len, sizeof(int), compare_urgency,
			items);
	link_groups(queue);
}

void queue_release(struct queue *queue)
{
	free(queue->items);
	free(queue->next_in_group);
	VEC_RELEASE(&queue->urgent);
	*queue = (struct queue){0};
}

void queue_set(struct queue *queue, int test, enum queue_state state)
{
	count_item(queue, &queue->items[test], -1);
	queue->items[test].state = state;
	count_item(queue, &queue->items[test], 1);
	if (state == QUEUE_PENDING)
		queue->first_pending = MIN(queue->first_pending, (size_t)test);
}

double queue_work(const struct queue *queue, double typical)
{
	return MAX(queue->known_seconds, 0) + (double)queue->unknown * typical;
}

static bool admitted(const struct queue *queue, size_t test, struct admission admission)
{
	return test < queue->count && queue->items[test].state == QUEUE_PENDING &&
	       admission.admits(admission.context, (int)test);
}

/* Whether the test before it is still to be run, so that only that one's worker may have it. */
static bool spoken_for(const struct queue *queue, size_t test)
{
	while (test > 0 && queue->items[test].follows &&
	       queue->items[test - 1].state == QUEUE_ABSENT)
		test--;
	return test > 0 && queue->items[test].follows &&
	       queue->items[test - 1].state != QUEUE_FINISHED;
}

static bool available(const struct queue *queue, size_t test, struct admission admission)
{
	return admitted(queue, test, admission) && !spoken_for(queue, test);
}

static int first_urgent(struct queue *queue, struct admission admission)
{
	struct intvec *urgent = &queue->urgent;
	size_t gone = 0;

	while (gone < urgent->len && queue->items[urgent->items[gone]].state != QUEUE_PENDING)
		gone++;
	if (gone) {
		urgent->len -= gone;
		memmove(urgent->items, urgent->items + gone, urgent->len * sizeof(int));
	}
	VEC_EACH (test, urgent)
		if (available(queue, (size_t)*test, admission))
			return *test;
	return -1;
}

static size_t first_pending(struct queue *queue)
{
	while (queue->first_pending < queue->count &&
	       queue->items[queue->first_pending].state != QUEUE_PENDING)
		queue->first_pending++;
	return queue->first_pending;
}

int queue_peek(struct queue *queue, struct admission admission)
{
	int urgent = first_urgent(queue, admission);

	for (size_t test = first_pending(queue); urgent < 0 && test < queue->count; test++)
		if (available(queue, test, admission))
			return (int)test;
	return urgent;
}

/* An urgent test may follow one that is known not to run, and so lie far into its chain. */
static int start_of_chain(const struct queue *queue, int first, struct admission admission)
{
	for (int test = first; test > 0 && queue->items[test].follows; test--)
		if (needs_equal(queue->items[test - 1].needs, queue->items[first].needs) &&
		    admitted(queue, (size_t)test - 1, admission))
			first = test - 1;
	return first;
}

void queue_take_batch(struct queue *queue, int first, double seconds, double typical, size_t most,
		      struct admission admission, struct intvec *batch)
{
	first = start_of_chain(queue, first, admission);
	for (int test = first; test >= 0; test = queue->next_in_group[test]) {
		const struct queue_item *item = &queue->items[test];

		if (test != first && !item->follows && (seconds <= 0 || batch->len >= most))
			break;
		if (test != first && (!needs_equal(item->needs, queue->items[first].needs) ||
				      !admitted(queue, (size_t)test, admission)))
			continue;
		VEC_PUSH(batch, test);
		seconds -= item->seconds > 0 ? item->seconds : typical;
		queue_set(queue, test, QUEUE_TAKEN);
	}
}

static size_t skip_absent(const struct queue *queue, size_t test)
{
	while (test < queue->count && queue->items[test].state == QUEUE_ABSENT)
		test++;
	return test;
}

/* The start of a stretch that no worker is heading into, or else the middle of the longest. */
static int find_stretch(struct queue *queue, struct admission admission)
{
	size_t test = first_pending(queue), best = 0, longest = 0, before = test;
	bool attended;

	while (before > 0 && queue->items[before - 1].state == QUEUE_ABSENT)
		before--;
	attended = before > 0 && queue->items[before - 1].state == QUEUE_TAKEN;
	while (test < queue->count) {
		size_t start = test, length = 0;

		if (!attended && available(queue, test, admission))
			return (int)test;
		for (; available(queue, test, admission); test = skip_absent(queue, test + 1))
			length++;
		if (length > longest) {
			longest = length;
			best = start;
		}
		attended = test < queue->count && queue->items[test].state == QUEUE_TAKEN;
		test = skip_absent(queue, test + 1);
	}
	for (size_t step = 0; step < longest / 2; step++)
		best = skip_absent(queue, best + 1);
	return longest ? (int)best : -1;
}

int queue_take_next(struct queue *queue, int previous, struct admission admission)
{
	size_t neighbour = previous < 0 ? queue->count : skip_absent(queue, (size_t)previous + 1);
	bool adjoins = admitted(queue, neighbour, admission);
	int test = adjoins && queue->items[neighbour].follows ? -1 : first_urgent(queue, admission);

	if (test < 0 && adjoins &&
	    (queue->items[neighbour].follows || queue->items[previous].urgency <= 0))
		test = (int)neighbour;
	if (test < 0)
		test = find_stretch(queue, admission);
	if (test >= 0)
		queue_set(queue, test, QUEUE_TAKEN);
	return test;
}

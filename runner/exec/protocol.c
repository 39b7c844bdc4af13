#include "exec/protocol.h"

#include <limits.h>

static const struct {
	const char *name;
	enum event_type type;
} event_names[] = {
	{"start", EVENT_START}, {"end", EVENT_END},     {"hello", EVENT_HELLO},
	{"fault", EVENT_FAULT}, {"entry", EVENT_ENTRY}, {"note", EVENT_NOTE},
	{"done", EVENT_DONE},
};

static int small_number(const json_t *json)
{
	json_int_t value = json_integer_value(json);

	return value < 0 || value > INT_MAX ? -1 : (int)value;
}

bool protocol_read_event(const json_t *json, struct event *event)
{
	const json_t *text = json_object_get(json, "text");
	const char *name = json_text_at(json, "name");
	int ending = string_index(ending_names, json_text_at(json, "ending"));
	bool collection = string_equals(json_text_at(json, "scope"), "collection");

	*event = (struct event){
		.rank = small_number(json_object_get(json, "rank")),
		.test = small_number(json_object_get(json, "id")),
		/* An ending that we do not know is no pass. */
		.ending = ending > 0 ? (enum ending)ending : ENDING_FAILED,
		.scope = collection ? SCOPE_COLLECTION : SCOPE_PROCESS,
		.forgiven = json_true_at(json, "forgiven"),
		.gpu_error = small_number(json_object_get(json, "code")),
		.limit = json_number_value(json_object_get(json, "limit")),
		.name = name ? name : "(unnamed)",
		.file = json_text_at(json, "file"),
		.text = {json_string_value(text), json_string_length(text)},
	};
	for (size_t i = 0; i < COUNT_OF(event_names); i++) {
		if (string_equals(json_text_at(json, "event"), event_names[i].name)) {
			event->type = event_names[i].type;
			return true;
		}
	}
	return false;
}

void protocol_read_listed(const json_t *json, struct listing *listing)
{
	const json_t *tests = json_object_get(json, "tests");

	for (size_t i = 0; i < json_array_size(tests); i++) {
		const json_t *row = json_array_get(tests, i);
		const char *name = json_string_value(json_array_get(row, 0));

		listing_add(listing,
			    (struct listed_test){
				    .name = xstrdup(name ? name : "(unnamed)"),
				    .file = xstrdup(json_string_value(json_array_get(row, 1))),
				    .line = MAX(small_number(json_array_get(row, 2)), 0),
				    .skipped = xstrdup(json_string_value(json_array_get(row, 3))),
				    .follows = json_is_true(json_array_get(row, 4))});
	}
}

static void put_text(struct buf *out, const char *key, const char *value)
{
	json_put_key(out, key);
	json_put_string(out, span_of(value));
}

void protocol_command(struct buf *out, const char *command)
{
	buf_printf(out, "{\"command\":\"%s\"}\n", command);
}

void protocol_serve(struct buf *out, bool first_pass, bool exit_counts, int slot, int slots)
{
	buf_printf(out,
		   "{\"command\":\"serve\",\"first_pass\":%s,\"exit_counts\":%s,"
		   "\"slot\":%d,\"slots\":%d}\n",
		   first_pass ? "true" : "false", exit_counts ? "true" : "false", slot, slots);
}

void protocol_run(struct buf *out, int position, const char *name, int occurrence)
{
	buf_printf(out, "{\"command\":\"run\",\"id\":%d,\"position\":%d,\"occurrence\":%d",
		   position, position, occurrence);
	put_text(out, "name", name);
	buf_puts(out, "}\n");
}

void protocol_preload(struct buf *out, const char *recipe)
{
	buf_puts(out, "{\"command\":\"preload\"");
	put_text(out, "recipe", recipe);
	buf_puts(out, "}\n");
}

void protocol_fork(struct buf *out, const struct process *fork, const struct strvec *env)
{
	buf_printf(out, "{\"command\":\"fork\",\"id\":%d", fork->fork_id);
	put_text(out, "channel", fork->channel_path);
	put_text(out, "stamp", fork->deframer.stamp);
	put_text(out, "control", fork->control_path);
	buf_puts(out, ",\"env\":[");
	for (size_t i = 0; i < env->len; i++) {
		buf_puts(out, i ? "," : "");
		json_put_string(out, span_of(env->items[i]));
	}
	buf_puts(out, "]}\n");
}

#include "frameworks/xml_suite/xml_suite.h"

#include "base/files.h"

void xml_suite_add(struct xml_suite *suite, struct xml_case item)
{
	if (!item.name)
		item.name = xstrdup("");
	VEC_PUSH(&suite->cases, item);
}

void xml_suite_make_listing(struct xml_suite *suite, struct listing *listing)
{
	for (size_t i = suite->cases.len; i-- > 0;) {
		struct xml_case *item = &suite->cases.items[i];

		item->next_twin = strmap_get(&suite->by_name, item->name);
		if (item->next_twin >= 0)
			item->has_twin = suite->cases.items[item->next_twin].has_twin = true;
		strmap_set(&suite->by_name, item->name, (int)i);
	}
	VEC_EACH (item, &suite->cases)
		VEC_PUSH(&listing->tests,
			 (struct listed_test){
				 .name = xstrdup(item->name),
				 .file = xstrdup(item->file),
				 .line = item->line,
				 .skipped = xstrdup(item->skipped ? "marked skip()" : NULL)});
}

void xml_suite_command(const struct xml_suite *suite, struct command *command)
{
	strvec_release(&command->argv);
	strvec_push_array(&command->argv, suite->argv.items);
}

size_t xml_suite_program_at(const struct command *command)
{
	size_t found = 0;

	for (size_t i = 1; i < command->argv.len && !found && !command_links(command); i++) {
		char *path = path_join(command->cwd, command->argv.items[i]);

		found = file_links(path) == LINKS_NOTHING ? 0 : i;
		free(path);
	}
	return found;
}

void xml_suite_close(void *data)
{
	struct xml_suite *suite = data;

	VEC_EACH (item, &suite->cases) {
		free(item->name);
		free(item->file);
		free(item->tags);
		free(item->group);
		free(item->element);
		free(item->failures);
	}
	VEC_EACH (file, &suite->result_files) {
		free(file->format);
		free(file->path);
	}
	VEC_RELEASE(&suite->cases);
	VEC_RELEASE(&suite->result_files);
	strmap_release(&suite->by_name);
	strvec_release(&suite->argv);
	strvec_release(&suite->selection);
	free(suite);
}

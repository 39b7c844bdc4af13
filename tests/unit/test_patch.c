/* Giving a copy of trunk some of the change's hunks. */
#include "support/unit.h"

#include "base/files.h"
#include "tree/patch.h"
#include "tree/slot.h"

static void put(const char *folder, const char *name, const char *text)
{
	char *path = path_join(folder, name), *parent = path_parent(path);

	assert_int_equal(dir_create(parent, NULL) || file_write(path, span_of(text), NULL), 0);
	free(parent);
	free(path);
}

/* The folder is both the checkout and the slot. */
static void expect(const char *folder, const struct diff *diff, struct intvec applied,
		   const char *text)
{
	char *path = path_join(folder, SLOT_TREE "/a");
	struct buf found = {0};

	assert_int_equal(patch_apply(&(struct patch){diff, &applied, folder}, folder, NULL), 0);
	file_read(path, 100, &found, NULL);
	assert_string_equal(buf_string(&found), text);
	buf_release(&found);
	free(path);
}

static void later_edits_of_the_checkout_do_not_reach_a_trial(void **state)
{
	struct edit edits[] = {{{"a"}, 0, 1, 0, 1}, {{"a"}, 2, 1, 2, 2}};
	struct diff diff = {{edits, 2}};
	char *folder = temporary_folder();

	put(folder, SLOT_TREE "/a", "1\r\n2\r\n3");
	put(folder, "a", "11\r\n2\r\n3\r\n4");
	expect(folder, &diff, (struct intvec){(int[]){0}, 1}, "11\r\n2\r\n3");
	put(folder, "a", "other\n");
	expect(folder, &diff, (struct intvec){(int[]){1}, 1}, "1\r\n2\r\n3\r\n4");
	tree_remove(folder);
	free(folder);
}

/* The hunk is that of an LFS pointer. */
static void a_filtered_file_is_taken_as_it_is(void **state)
{
	struct diff diff = {{&(struct edit){{"a"}, 1, 2, 1, 2}, 1}};
	char *folder = temporary_folder();

	put(folder, SLOT_TREE "/a", "old data");
	put(folder, "a", "newer data");
	expect(folder, &diff, (struct intvec){(int[]){0}, 1}, "newer data");
	expect(folder, &diff, (struct intvec){0}, "old data");
	tree_remove(folder);
	free(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(later_edits_of_the_checkout_do_not_reach_a_trial),
		cmocka_unit_test(a_filtered_file_is_taken_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

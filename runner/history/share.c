#include "history/share.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"

#define FORMAT_FILE "format"
#define FORMAT_TEXT "culprit history ref 1\n"

enum {
	/* Parts that did not change are not sent again, and none nears a forge's limit on files. */
	PART_BYTES = 256 << 10,
	MOST_PARTS = 2048,
	/* A few parents make a retry's fetch small; dropping them keeps the ref bounded. */
	LONGEST_CHAIN = 8,
	MOST_RACES = 100,
	MOST_FAILURES = 3
};

/* The remote's database, as a file in the transport's folder. */
struct snapshot {
	struct transport transport;
	char *path;
	git_commit *commit; /* NULL when the remote has none */
	struct history *history;
};

static int not_a_history(struct error *err)
{
	return error_set(err, ERR_SYSTEM,
			 HISTORY_REF
			 " is corrupt, or in a newer format than this culprit reads; it was "
			 "left as it is");
}

/* NULL for what is missing, or is not a small file. */
static git_blob *read_part(git_repository *repository, const git_tree *tree, const char *name)
{
	const git_tree_entry *entry = git_tree_entry_byname(tree, name);
	git_blob *blob = NULL;
	git_object_t type;
	git_odb *store;
	size_t size;

	if (!entry || git_repository_odb(&store, repository) != 0)
		return NULL;
	if (git_odb_read_header(&size, &type, store, git_tree_entry_id(entry)) == 0 &&
	    size <= PART_BYTES)
		git_blob_lookup(&blob, repository, git_tree_entry_id(entry));
	git_odb_free(store);
	return blob;
}

static struct span blob_bytes(const git_blob *blob)
{
	return blob ? (struct span){git_blob_rawcontent(blob), (size_t)git_blob_rawsize(blob)}
		    : span_of("");
}

static char *part_name(size_t number)
{
	return xasprintf("part-%04zu", number);
}

static int join_parts(struct snapshot *snapshot, const git_tree *tree, struct error *err)
{
	git_repository *repository = snapshot->transport.repository;
	git_blob *format = read_part(repository, tree, FORMAT_FILE);
	size_t parts = git_tree_entrycount(tree) - 1;
	bool sound = span_equals(blob_bytes(format), FORMAT_TEXT) && parts && parts <= MOST_PARTS;
	struct new_file file;

	git_blob_free(format);
	if (new_file_open(&file, snapshot->path, err) != 0)
		return -1;
	for (size_t i = 0; sound && i < parts; i++) {
		char *name = part_name(i);
		git_blob *part = read_part(repository, tree, name);

		sound = blob_bytes(part).len > 0;
		fwrite(blob_bytes(part).data, 1, blob_bytes(part).len, file.stream);
		git_blob_free(part);
		free(name);
	}
	if (new_file_commit(&file, err) != 0)
		return -1;
	return sound ? 0 : not_a_history(err);
}

static void snapshot_unload(struct snapshot *snapshot)
{
	history_close(snapshot->history);
	git_commit_free(snapshot->commit);
	snapshot->history = NULL;
	snapshot->commit = NULL;
}

static int snapshot_fetch(struct snapshot *snapshot, struct error *err)
{
	struct transport *transport = &snapshot->transport;
	git_tree *tree = NULL;
	int rc = 0;

	snapshot_unload(snapshot);
	tree_remove(snapshot->path);
	if (transport_fetch(transport, err) != 0)
		return -1;
	if (!git_oid_is_zero(&transport->tip)) {
		if (git_commit_lookup(&snapshot->commit, transport->repository, &transport->tip) !=
			    0 ||
		    git_commit_tree(&tree, snapshot->commit) != 0)
			return not_a_history(err);
		rc = join_parts(snapshot, tree, err);
		git_tree_free(tree);
	}
	return rc ? rc
		  : history_open_as(&snapshot->history, snapshot->path, "in " HISTORY_REF, true,
				    err);
}

static int snapshot_open(struct snapshot *snapshot, const struct remote *remote, struct error *err)
{
	*snapshot = (struct snapshot){0};
	if (transport_open(&snapshot->transport, remote, err) != 0)
		return -1;
	snapshot->path = path_join(snapshot->transport.folder, "history.db");
	return snapshot_fetch(snapshot, err);
}

static void snapshot_close(struct snapshot *snapshot)
{
	snapshot_unload(snapshot);
	transport_close(&snapshot->transport);
	free(snapshot->path);
}

static bool add_file(git_repository *repository, git_treebuilder *tree, const char *name,
		     struct span bytes)
{
	git_oid id;

	return git_blob_create_from_buffer(&id, repository, bytes.data, bytes.len) == 0 &&
	       git_treebuilder_insert(NULL, tree, name, &id, GIT_FILEMODE_BLOB) == 0;
}

static bool write_tree(const struct snapshot *snapshot, git_oid *id)
{
	git_repository *repository = snapshot->transport.repository;
	FILE *file = fopen(snapshot->path, "rbe");
	char *part = xcalloc(1, PART_BYTES);
	git_treebuilder *tree = NULL;
	bool ok = file && git_treebuilder_new(&tree, repository, NULL) == 0 &&
		  add_file(repository, tree, FORMAT_FILE, span_of(FORMAT_TEXT));

	for (size_t i = 0; ok && !feof(file); i++) {
		size_t size = fread(part, 1, PART_BYTES, file);
		char *name = part_name(i);

		ok = !ferror(file) &&
		     (!size || add_file(repository, tree, name, (struct span){part, size}));
		free(name);
	}
	ok = ok && git_treebuilder_write(id, tree) == 0;
	git_treebuilder_free(tree);
	if (file)
		fclose(file);
	free(part);
	return ok;
}

static bool chain_has_room(const git_commit *tip)
{
	git_commit *oldest = NULL;
	bool room = tip && git_commit_nth_gen_ancestor(&oldest, tip, LONGEST_CHAIN - 1) != 0;

	git_commit_free(oldest);
	return room;
}

static int commit_snapshot(const struct snapshot *snapshot, git_oid *id, struct error *err)
{
	git_repository *repository = snapshot->transport.repository;
	git_signature *author = NULL;
	git_tree *tree = NULL;
	git_oid tree_id;
	int rc = 0;

	if (!write_tree(snapshot, &tree_id) || git_tree_lookup(&tree, repository, &tree_id) != 0 ||
	    git_signature_now(&author, "culprit", "culprit@localhost") != 0 ||
	    git_commit_create_v(id, repository, NULL, author, author, NULL,
				"Record trunk results\n", tree, chain_has_room(snapshot->commit),
				snapshot->commit) != 0)
		rc = libgit2_error(err, "cannot commit the history");
	git_signature_free(author);
	git_tree_free(tree);
	return rc;
}

int history_pull(struct history *history, const struct remote *remote, size_t *added,
		 struct error *err)
{
	struct snapshot snapshot;
	int rc = snapshot_open(&snapshot, remote, err);

	if (rc == 0)
		rc = history_merge(history, snapshot.history, added, err);
	snapshot_close(&snapshot);
	return rc;
}

/* A failed push was a lost race, and is no failure, if the ref has moved by the next fetch. */
static int push_until_it_lands(struct snapshot *snapshot, struct history *history, size_t *added,
			       struct error *err)
{
	int failures = 0;

	for (int round = 1; round <= MOST_RACES; round++) {
		git_oid before = snapshot->transport.tip, commit;

		if (history_merge(snapshot->history, history, added, err) != 0)
			return -1;
		if (!*added)
			return 0;
		if (commit_snapshot(snapshot, &commit, err) != 0)
			return -1;
		if (transport_push(&snapshot->transport, &commit, err) == 0)
			return 0;
		clock_sleep((double)(random_bits() % 200) / 1000 * MIN(round, 20));
		if (interrupt_signal() || snapshot_fetch(snapshot, err) != 0)
			return -1;
		if (git_oid_equal(&before, &snapshot->transport.tip) && ++failures == MOST_FAILURES)
			return -1;
	}
	return error_set(err, ERR_SYSTEM, "other jobs pushed first %d times", MOST_RACES);
}

int history_push(struct history *history, const struct remote *remote, size_t *added,
		 struct error *err)
{
	struct snapshot snapshot;
	int rc = snapshot_open(&snapshot, remote, err);

	if (rc == 0)
		rc = push_until_it_lands(&snapshot, history, added, err);
	snapshot_close(&snapshot);
	return rc;
}

#include "tree/packages.h"

#include "base/command.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/text.h"

#include <fcntl.h>
#include <glob.h>

enum {
	RECORD_LIMIT = 256 << 20,
	QUICK_TO_HASH = 8 << 20,
	HEX_HASH = 64,
	SECOND = 1000000000,
	RPM_SECONDS = 30
};
#define DPKG_INFO "/var/lib/dpkg/info"

static struct package *add_package(struct packages *packages, struct package package)
{
	struct package *stored = xcalloc(1, sizeof(*stored));

	*stored = package;
	if (stored->record)
		stored->record_state = file_state_at(AT_FDCWD, stored->record);
	stored->installed_at = stored->record_state.modified;
	VEC_PUSH(&packages->all, stored);
	return stored;
}

/* Where pip has installed over conda, or the reverse, the later one owns the file. */
static void add_file(struct packages *packages, struct owned_file file)
{
	int earlier = strmap_get(&packages->positions, file.path);

	VEC_PUSH(&packages->files, file);
	if (earlier < 0 ||
	    packages->files.items[earlier].package->installed_at < file.package->installed_at)
		strmap_set(&packages->positions, file.path, (int)packages->files.len - 1);
}

/* `folder` has no links in it, so .. can be taken by its text. */
static char *path_from(const char *folder, struct span relative)
{
	size_t len = strlen(folder);

	if (span_starts(relative, "/"))
		return span_dup(relative);
	while (span_take(&relative, "../"))
		while (len && folder[--len] != '/')
			;
	return xasprintf("%.*s/%.*s", (int)len, folder, SPAN_ARGS(relative));
}

/* NAME-VERSION.dist-info, NAME-VERSION-PYTHON.egg-info or, from conda, NAME-VERSION-BUILD.json. */
static bool name_package(const char *file, struct package *package)
{
	const char *end = strrchr(file, '.'), *dash = strchr(file, '-');

	if (string_ends(file, ".json") && (end = strrchr(file, '-')))
		dash = memrchr(file, '-', (size_t)(end - file));
	else if (!string_ends(file, ".dist-info") && !string_ends(file, ".egg-info"))
		return false;
	if (!dash || !end || dash > end)
		return false;
	package->name = xstrndup(file, (size_t)(dash - file));
	package->version =
		xstrndup(dash + 1, MIN((size_t)(end - dash - 1), strcspn(dash + 1, "-")));
	return true;
}

static char *read_origin(const char *info)
{
	char *path = path_join(info, "direct_url.json");
	json_t *json = json_load_file(path, 0, NULL);
	const char *url = string_after(json_text_at(json, "url"), "file://");
	struct buf origin = {0};
	unsigned byte;

	for (; url && *url; url++) {
		bool escaped =
			*url == '%' && url[1] && url[2] && sscanf(url + 1, "%2x", &byte) == 1;

		buf_putc(&origin, (char)(escaped ? (int)byte : *url));
		url += escaped ? 2 : 0;
	}
	json_decref(json);
	free(path);
	return origin.data;
}

/* A line of RECORD is PATH,HASH,SIZE; only the path can hold a comma, and is then quoted. */
static void add_record_line(struct packages *packages, const struct package *package,
			    const char *folder, struct span line)
{
	const char *size = memrchr(line.data, ',', line.len);
	const char *hash = size ? memrchr(line.data, ',', (size_t)(size - line.data)) : NULL;
	struct span path = {line.data, hash ? (size_t)(hash - line.data) : line.len};
	struct span sum = hash ? (struct span){hash + 1, (size_t)(size - hash - 1)} : span_of("");

	if (path.len > 2 && span_take(&path, "\""))
		path.len--;
	if (path.len)
		add_file(packages,
			 (struct owned_file){path_from(folder, path), package,
					     span_take(&sum, "sha256=") ? span_dup(sum) : NULL,
					     hash ? strtoll(size + 1, NULL, 10) : 0});
}

static void read_python_package(struct packages *packages, const char *folder, const char *name)
{
	bool is_egg = string_ends(name, ".egg-info");
	char *info = path_join(folder, name);
	struct package package = {0};
	struct buf text = {0};
	struct span rest, line;

	if (name_package(name, &package)) {
		const struct package *stored;

		package.record = path_join(info, is_egg ? "installed-files.txt" : "RECORD");
		package.origin = read_origin(info);
		stored = add_package(packages, package);
		file_read(stored->record, RECORD_LIMIT, &text, NULL);
		for (rest = buf_span(&text); span_split(&rest, '\n', &line);)
			add_record_line(packages, stored, is_egg ? info : folder,
					span_trim_end(line));
	}
	buf_release(&text);
	free(info);
}

static void add_conda_hashes(struct packages *packages, const struct package *package,
			     const char *prefix, json_t *record)
{
	json_t *entry;
	size_t each;

	json_array_foreach (json_object_get(json_object_get(record, "paths_data"), "paths"), each,
			    entry) {
		const char *name = json_text_at(entry, "_path"),
			   *hash = json_text_at(entry, "sha256_in_prefix");
		char *path = path_join(prefix, name ? name : "");
		int at = strmap_get(&packages->positions, path);
		struct owned_file *owned = at < 0 ? NULL : &packages->files.items[at];

		if (owned && owned->package == package && hash && *hash) {
			string_replace(&owned->hash, xstrdup(hash));
			owned->size = json_integer_value(json_object_get(entry, "size_in_bytes"));
		}
		free(path);
	}
}

static void read_conda(struct packages *packages, const char *prefix)
{
	struct strvec records = {0};

	files_matching(prefix, "conda-meta/*.json", &records);
	VEC_EACH (record, &records) {
		struct package package = {0};
		const struct package *stored;
		json_t *json, *file;
		size_t at;

		if (!name_package(path_name(*record), &package))
			continue;
		package.record = xstrdup(*record);
		stored = add_package(packages, package);
		json = json_load_file(*record, 0, NULL);
		json_array_foreach (json_object_get(json, "files"), at, file) {
			if (json_is_string(file))
				add_file(packages,
					 (struct owned_file){
						 path_join(prefix, json_string_value(file)),
						 stored});
		}
		add_conda_hashes(packages, stored, prefix, json);
		json_decref(json);
	}
	strvec_release(&records);
}

static void read_folder(struct packages *packages, const char *folder)
{
	struct strvec names = {0};

	if (strmap_get(&packages->folder_positions, folder) >= 0)
		return;
	strvec_push(&packages->folders, folder);
	strmap_set(&packages->folder_positions, *VEC_LAST(&packages->folders), 0);
	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		if (string_ends(*name, "-info"))
			read_python_package(packages, folder, *name);
		else if (string_equals(*name, "conda-meta"))
			read_conda(packages, folder);
	}
	strvec_release(&names);
}

/* Programs and data lie beside the folder that has their package's records. */
static void read_sites_of_prefix(struct packages *packages, const char *prefix)
{
	char *pattern = path_join(prefix, "lib/python3*/*-packages");
	glob_t found = {0};

	if (glob(pattern, GLOB_ONLYDIR, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			read_folder(packages, found.gl_pathv[i]);
	globfree(&found);
	free(pattern);
}

static void read_dpkg(struct packages *packages)
{
	struct strvec names = {0};

	dir_list(DPKG_INFO, &names);
	VEC_EACH (name, &names) {
		const struct package *package;
		struct buf text = {0};
		struct span rest, line;

		if (!string_ends(*name, ".list"))
			continue;
		package = add_package(packages,
				      (struct package){xstrndup(*name, MIN(strcspn(*name, ":"),
									   strlen(*name) - 5)),
						       .record = path_join(DPKG_INFO, *name)});
		file_read(package->record, RECORD_LIMIT, &text, NULL);
		for (rest = buf_span(&text); span_split(&rest, '\n', &line);)
			add_file(packages, (struct owned_file){span_dup(line), package});
		buf_release(&text);
	}
	strvec_release(&names);
}

/* One file has the records of all its packages. Debian's rpm keeps it in the home. */
static struct file_state state_of_rpm_database(void)
{
	char *in_home = path_join(env_lookup("HOME"), ".rpmdb/rpmdb.sqlite");
	const char *const paths[] = {"/usr/lib/sysimage/rpm/rpmdb.sqlite",
				     "/usr/lib/sysimage/rpm/Packages.db",
				     "/var/lib/rpm/rpmdb.sqlite", "/var/lib/rpm/Packages", in_home};
	struct file_state state = {0};

	for (size_t i = 0; i < COUNT_OF(paths) && !state.mode; i++)
		state = file_state_at(AT_FDCWD, paths[i]);
	free(in_home);
	return state;
}

/* "SIZE HASH PATH", where only a regular file has a hash. */
static void add_rpm_file(struct packages *packages, struct package *package, struct span line)
{
	struct span size, hash;

	if (!span_split(&line, ' ', &size) || !span_split(&line, ' ', &hash))
		return;
	add_file(packages, (struct owned_file){span_dup(line), package,
					       hash.len == HEX_HASH ? span_dup(hash) : NULL,
					       strtoll(size.data, NULL, 10)});
	/* The database's own time moves with each later install, which would hide an edit. */
	if (hash.len == HEX_HASH)
		package->record_state.changed = package->record_state.modified =
			package->installed_at - SECOND;
}

static void read_rpm(struct packages *packages)
{
	struct file_state database = state_of_rpm_database();
	struct command_options options = {.timeout = RPM_SECONDS, .discard_stderr = true};
	struct package *package = NULL;
	struct command command = {0};
	struct command_result result;
	struct span rest, line, name;
	struct buf text = {0};

	/* Where rpm is only a tool, asking it would make a database. */
	if (!database.mode)
		return;
	strvec_push_each(
		&command.argv, "rpm", "-qa", "--qf",
		"%{NAME} %{INSTALLTIME}\n[ %{LONGFILESIZES} %{FILEDIGESTS} %{FILENAMES}\n]");
	command_run(&command, &options, &text, &result, NULL);
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);) {
		if (package && span_take(&line, " ")) {
			add_rpm_file(packages, package, line);
		} else if (span_split(&line, ' ', &name) && line.len) {
			package = add_package(packages, (struct package){span_dup(name)});
			package->record_state = database;
			package->installed_at = (strtoll(line.data, NULL, 10) + 1) * SECOND;
		}
	}
	buf_release(&text);
	command_release(&command);
}

static const struct owned_file *look_up(const struct packages *packages, const char *path)
{
	int at = path ? strmap_get(&packages->positions, path) : -1;

	return at < 0 ? NULL : &packages->files.items[at];
}

const struct owned_file *packages_find(struct packages *packages, const char *path,
				       bool with_system)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		char *folder = xstrndup(path, (size_t)(slash - path));
		bool is_site = string_ends(folder, "-packages");

		read_folder(packages, folder);
		if (string_starts(slash, "/bin/") || string_starts(slash, "/share/") ||
		    string_starts(slash, "/include/") || string_starts(slash, "/lib/lib"))
			read_sites_of_prefix(packages, folder);
		free(folder);
		if (is_site && look_up(packages, path))
			break;
	}
	if (look_up(packages, path) || !with_system)
		return look_up(packages, path);
	if (!packages->system_read) {
		packages->system_read = true;
		read_dpkg(packages);
		read_rpm(packages);
	}
	/* Packages still name /lib and /bin, where those are links into /usr. */
	return look_up(packages, look_up(packages, path) ? path : string_after(path, "/usr"));
}

/*
 * Anyone can set the time of a file's content, but not that of its inode. That also moves when an
 * installer links the file elsewhere, or when the whole environment is restored from a cache.
 */
static bool may_be_backdated(const struct owned_file *owned, const struct file_state *file,
			     const struct age *age)
{
	const struct file_state *record = &owned->package->record_state;
	bool restored = record->changed - record->modified > SECOND &&
			age_is_recent(age, owned->path, record);

	if (!record->mode || file->changed <= record->changed)
		return false;
	if (owned->hash)
		return file->size <= QUICK_TO_HASH || (owned->size && owned->size != file->size) ||
		       (!restored && file->born > record->changed);
	/* The system's packages put their settings in place after their record. */
	return !restored && !owned->package->version && !path_below(owned->path, "/etc");
}

/* Beside NAME.list lies NAME.md5sums, with a line "HASH  PATH" for each file. */
static bool is_as_dpkg_installed(const struct owned_file *owned)
{
	const char *record = owned->package->record;
	struct buf sums = {0}, bytes = {0};
	bool same = false;
	char *path;

	if (!record || !string_ends(record, ".list"))
		return false;
	path = xasprintf("%.*s.md5sums", (int)(strlen(record) - strlen(".list")), record);
	if (file_read(path, RECORD_LIMIT, &sums, NULL) == 0 &&
	    file_read(owned->path, RECORD_LIMIT, &bytes, NULL) == 0) {
		char *hash = md5_hex(buf_span(&bytes));
		char *line = hash ? xasprintf("%s  %s\n", hash, owned->path + 1) : NULL;

		same = line && strstr(buf_string(&sums), line);
		free(line);
		free(hash);
	}
	buf_release(&bytes);
	buf_release(&sums);
	free(path);
	return same;
}

/* An installer writes its record last. Copying an environment upsets that order, but no hash. */
bool owned_file_is_altered(const struct owned_file *owned, const struct file_state *file,
			   const struct age *age)
{
	struct buf bytes = {0};
	bool altered = file->modified >= owned->package->installed_at + !owned->hash ||
		       may_be_backdated(owned, file, age);

	if (altered && owned->hash && file_read(owned->path, RECORD_LIMIT, &bytes, NULL) == 0) {
		char *hash = strlen(owned->hash) == HEX_HASH ? sha256_hex(buf_span(&bytes))
							     : sha256_base64(buf_span(&bytes));

		altered = !string_equals(hash, owned->hash);
		free(hash);
	}
	buf_release(&bytes);
	return altered && !is_as_dpkg_installed(owned);
}

static void package_release(struct package *package)
{
	free(package->name);
	free(package->version);
	free(package->record);
	free(package->origin);
}

void packages_release(struct packages *packages)
{
	VEC_EACH (package, &packages->all) {
		package_release(*package);
		free(*package);
	}
	VEC_EACH (file, &packages->files) {
		free(file->path);
		free(file->hash);
	}
	VEC_RELEASE(&packages->all);
	VEC_RELEASE(&packages->files);
	strmap_release(&packages->positions);
	strmap_release(&packages->folder_positions);
	strvec_release(&packages->folders);
}

void packages_list(const char *folder, struct strvec *versions)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		struct package package = {0};

		if (string_ends(*name, ".json") == string_ends(folder, "/conda-meta") &&
		    name_package(*name, &package))
			strvec_pushf(versions, "%s %s", package.name, package.version);
		package_release(&package);
	}
	strvec_release(&names);
}

/*
 * What may set one run of a command apart from another: each word in its arguments, in the
 * variables that the driver has set, in its folder and in the name of its input. Nothing here
 * allocates.
 */
#include "agents/common/hash.h"
#include "agents/common/lasting.h"
#include "agents/fence/children.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SHORTEST_ID = 4, /* in digits; fewer belong to a name, as in fp16 */
	SHORTEST_TIME = 10,
	SLOTS = 512,
};

/* Hashes of the driver's own first environment. */
static uint32_t inherited[SLOTS];
static const char *first_folder;

static uint32_t fold(uint64_t hash)
{
	return (uint32_t)(hash ^ hash >> 32) | 1;
}

/* The slot that holds it, or else a free one if there is any. */
static uint32_t *slot_of(uint32_t hash)
{
	uint32_t at = hash / 2 % SLOTS;

	for (int tried = 1; tried < SLOTS && inherited[at] && inherited[at] != hash; tried++)
		at = (at + 1) % SLOTS;
	return &inherited[at];
}

void traits_init(void)
{
	char folder[PATH_MAX];

	first_folder = getcwd(folder, sizeof(folder)) ? lasting_copy(folder) : NULL;
	for (char **entry = environ; entry && *entry; entry++) {
		uint32_t hash = fold(hash_text(HASH_START, *entry));

		*slot_of(hash) = hash;
	}
}

/* The folders, beyond /tmp, that a path shares with the driver's first. Each tree has others. */
static size_t shared_length(const char *path)
{
	size_t shared = 0;

	for (size_t at = 0; first_folder; at++) {
		if (strchr("/: ", path[at]) && strchr("/", first_folder[at]))
			shared = at;
		if (!path[at] || path[at] != first_folder[at])
			break;
	}
	return shared == strlen("/tmp") && strncmp(path, "/tmp", shared) == 0 ? 0 : shared;
}

/* Of an absolute path: its folders, or all of a temporary one. */
static size_t noise_length(const char *path)
{
	size_t len = strcspn(path, " :"), shared = shared_length(path);

	if (shared < len && memmem(path + shared, len - shared, "/tmp", 4))
		return len;
	return (size_t)((char *)memrchr(path, '/', len) - path) + 1;
}

/* The runner takes numbers, folders and temporary names for noise. */
uint64_t traits_step_of(const char *words)
{
	uint64_t hash = HASH_START;

	for (const char *at = words; *at;) {
		char before = (char)(at > words ? at[-1] : ' ');
		size_t digits = strspn(at, "0123456789"), len = digits ? digits : 1;

		if (*at == '/' && strchr(" =:\"", before))
			len = noise_length(at);
		else if (strchr(" =/", before) && strncmp(at, "tmp", 3) == 0)
			len = strcspn(at, " /");
		else if (!digits || (digits < SHORTEST_ID &&
				     (isalpha((unsigned char)before) || before == '_')))
			hash = hash_bytes(hash, at, len);
		at += len;
	}
	return hash;
}

static size_t word_length(const char *text)
{
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || text[len] & 0x80)
		len++;
	return len;
}

/* A word that comes again counts as another, so that 1,1,2 differs from 1,2,2. */
static void add_word(struct traits *traits, uint32_t first, uint64_t hash)
{
	uint32_t trait = fold(hash);

	for (uint32_t at = first; at < traits->count; at++)
		trait += traits->hashes[at] == trait ? 2 : 0;
	traits->hashes[traits->count++] = trait;
}

/* One for each word, so that what all rounds share, such as a process id, drops out. */
static void add_words(struct traits *traits, uint64_t owner, const char *text)
{
	uint32_t first = traits->count;

	for (const char *at = text; *at && traits->count < MOST_TRAITS;) {
		size_t len = word_length(at);

		if (*at == '/' && (at == text || strchr(" =:", at[-1])))
			len = shared_length(at);
		else if (strncmp(at, "tmp", 3) == 0)
			len = strcspn(at, " :");
		else if (len && strspn(at, "0123456789") < SHORTEST_TIME)
			add_word(traits, first, hash_bytes(owner, at, len));
		at += len ? len : 1;
	}
}

/* As in --port or MASTER_PORT=, whose value may be drawn anew for each round. */
static bool names_chance(const char *word)
{
	size_t len = strcspn(word, "=");

	return len >= 4 && (len == 4 || !isalpha((unsigned char)word[len - 5])) &&
	       (strncasecmp(word + len - 4, "port", 4) == 0 ||
		strncasecmp(word + len - 4, "seed", 4) == 0);
}

static bool is_drivers_own(const char *entry)
{
	uint32_t hash = fold(hash_text(HASH_START, entry));

	return *slot_of(hash) != hash && strncmp(entry, "OLDPWD=", 7) != 0 &&
	       strncmp(entry, "CULPRIT_", 8) != 0;
}

static void add_surroundings(struct traits *traits)
{
	char path[PATH_MAX];
	struct stat input;
	ssize_t len;

	if (getcwd(path, sizeof(path)))
		add_words(traits, hash_text(HASH_START, "folder"), path);
	if (fstat(STDIN_FILENO, &input) != 0 || !S_ISREG(input.st_mode) || !input.st_nlink ||
	    (len = readlink("/proc/self/fd/0", path, sizeof(path) - 1)) < 0)
		return;
	path[len] = '\0';
	add_words(traits, hash_text(HASH_START, "input"), path);
}

void traits_fill(struct traits *traits, char *const argv[], char *const env[])
{
	traits->count = 0;
	add_surroundings(traits);
	for (int at = 0; argv[at]; at++)
		if (!names_chance(argv[at]) &&
		    !(at && names_chance(argv[at - 1]) && !strchr(argv[at - 1], '=')))
			add_words(traits, hash_bytes(HASH_START, &at, sizeof(at)), argv[at]);
	for (; env && *env; env++)
		if (is_drivers_own(*env) && !names_chance(*env))
			add_words(traits, hash_bytes(HASH_START, *env, strcspn(*env, "=")),
				  strchrnul(*env, '='));
}

#include "git/transport.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "config/certificates.h"

#include <curl/curl.h>
#include <math.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

#define OUTGOING_REF "refs/culprit/outgoing"
#define SHA256_FOLDER "sha256.git"
#define FETCH_SPEC "+" HISTORY_REF ":" HISTORY_REF
#define PUSH_SPEC OUTGOING_REF ":" HISTORY_REF

/* A whole transfer through the git program, which shows no progress, gets this many timeouts. */
enum {
	TRANSFER_TIMEOUTS = 10
};

bool url_is_http(const char *url)
{
	return string_starts(url, "https://") || string_starts(url, "http://");
}

static char *url_origin(const char *url)
{
	static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
	CURLU *parsed = curl_url();
	struct buf origin = {0};
	bool valid = url && url_is_http(url) && !strchr(url, '\\') &&
		     curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

	for (size_t i = 0; valid && i < COUNT_OF(parts); i++) {
		char *part = NULL;

		curl_url_get(parsed, parts[i], &part, CURLU_DEFAULT_PORT);
		buf_printf(&origin, "%s ", part ? part : "");
		curl_free(part);
	}
	curl_url_cleanup(parsed);
	return origin.data;
}

bool url_same_origin(const char *a, const char *b)
{
	char *first = url_origin(a), *second = url_origin(b);
	bool same = first && second && strcasecmp(first, second) == 0;

	free(first);
	free(second);
	return same;
}

char *url_without_credentials(const char *url)
{
	const char *host = url_is_http(url) ? strstr(url, "//") + 2 : NULL;
	const char *at = host ? memrchr(host, '@', strcspn(host, "/")) : NULL;

	return at ? xasprintf("%.*s%s", (int)(host - url), url, at + 1) : xstrdup(url);
}

static volatile sig_atomic_t stalled;

/* libgit2 1.5 has no timeouts, but gives up when a signal interrupts it. */
static void on_stall(int number)
{
	stalled = 1;
	alarm(1);
}

static void let_interrupt_calls(int number)
{
	struct sigaction action;

	sigaction(number, NULL, &action);
	action.sa_flags &= ~SA_RESTART;
	sigaction(number, &action, NULL);
}

/* One fetch or push through libgit2. */
struct exchange {
	struct transport *transport;
	git_remote *remote;
	int challenges; /* times that the server asked for credentials */
	char *refusal;  /* the server's reason for leaving the ref as it was */
};

static int note_progress(struct exchange *exchange)
{
	alarm((unsigned)ceil(exchange->transport->remote->timeout));
	return interrupt_signal() ? GIT_EUSER : 0;
}

static int on_download(const git_indexer_progress *progress, void *context)
{
	return note_progress(context);
}

static int on_packing(int stage, uint32_t current, uint32_t total, void *context)
{
	return note_progress(context);
}

static int on_upload(unsigned current, unsigned total, size_t bytes, void *context)
{
	return note_progress(context);
}

static int on_challenge(git_credential **out, const char *url, const char *user, unsigned kinds,
			void *context)
{
	struct exchange *exchange = context;
	const struct remote *remote = exchange->transport->remote;

	if (exchange->challenges++ || !remote->token || !url_same_origin(url, remote->url))
		return GIT_EAUTH;
	return git_credential_userpass_plaintext_new(out, remote->user, remote->token);
}

/* The push is forced, to let old commits go, so this is what keeps another job's runs. */
static int on_negotiation(const git_push_update **updates, size_t count, void *context)
{
	struct exchange *exchange = context;

	if (count == 1 && git_oid_equal(&updates[0]->src, &exchange->transport->tip))
		return 0;
	string_replace(&exchange->refusal, xstrdup("another job pushed first"));
	return GIT_ENONFASTFORWARD;
}

static int on_ref_status(const char *ref, const char *status, void *context)
{
	string_replace(&((struct exchange *)context)->refusal, xstrdup(status));
	return 0;
}

static int exchange_ref(struct exchange *exchange, bool pushing)
{
	git_strarray specs = {(char *[]){pushing ? "+" PUSH_SPEC : FETCH_SPEC}, 1};
	git_proxy_options proxy = {.version = GIT_PROXY_OPTIONS_VERSION, .type = GIT_PROXY_AUTO};
	git_remote_callbacks callbacks = {.version = GIT_REMOTE_CALLBACKS_VERSION,
					  .credentials = on_challenge,
					  .transfer_progress = on_download,
					  .pack_progress = on_packing,
					  .push_transfer_progress = on_upload,
					  .push_negotiation = on_negotiation,
					  .push_update_reference = on_ref_status,
					  .payload = exchange};
	git_push_options push = {.version = GIT_PUSH_OPTIONS_VERSION,
				 .pb_parallelism = 1,
				 .callbacks = callbacks,
				 .proxy_opts = proxy,
				 .follow_redirects = GIT_REMOTE_REDIRECT_NONE};
	git_fetch_options fetch = {.version = GIT_FETCH_OPTIONS_VERSION,
				   .callbacks = callbacks,
				   .download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE,
				   .proxy_opts = proxy,
				   .follow_redirects = GIT_REMOTE_REDIRECT_NONE};

	return pushing ? git_remote_push(exchange->remote, &specs, &push)
		       : git_remote_fetch(exchange->remote, &specs, &fetch, NULL);
}

static int explain_exchange(const struct exchange *exchange, int code, struct error *err)
{
	const struct remote *remote = exchange->transport->remote;

	if (exchange->refusal)
		return error_set(err, ERR_SYSTEM, "the update was refused: %s", exchange->refusal);
	if (code == 0)
		return 0;
	if (stalled)
		return error_set(err, ERR_SYSTEM, "no answer for %g s", remote->timeout);
	if (code == GIT_EAUTH)
		return error_set(err, ERR_SYSTEM, "the server did not accept the token");
	return libgit2_error(err, exchange->challenges ? "failed with the token (may it write?)"
						       : "the transfer failed");
}

static int exchange_with_libgit2(struct transport *transport, bool pushing, struct error *err)
{
	struct exchange exchange = {.transport = transport};
	/* No configuration may rewrite the address that the token is for. */
	git_remote_create_options options = {.version = GIT_REMOTE_CREATE_OPTIONS_VERSION,
					     .repository = transport->repository,
					     .flags = GIT_REMOTE_CREATE_SKIP_INSTEADOF};
	int code = git_remote_create_with_opts(&exchange.remote, transport->remote->url, &options);
	int rc;

	stalled = 0;
	let_interrupt_calls(SIGINT);
	let_interrupt_calls(SIGTERM);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_stall}, NULL);
	if (code == 0 && (code = note_progress(&exchange)) == 0)
		code = exchange_ref(&exchange, pushing);
	alarm(0);
	rc = explain_exchange(&exchange, code, err);
	/* Only git itself knows the user's credential helpers, and a checkout's extra headers. */
	transport->through_git_program =
		rc != 0 && exchange.challenges && !transport->remote->token;
	git_remote_free(exchange.remote);
	free(exchange.refusal);
	return rc;
}

/* Through a helper for the one address, so that the token is in no argument and no file. */
static void lend_token(struct git_runner *git, const struct remote *remote)
{
	char *key = xasprintf("credential.%s.helper", remote->url);

	env_set(&git->env, "CULPRIT_USER", remote->user);
	env_set(&git->env, "CULPRIT_TOKEN", remote->token);
	git_runner_configure(git, "http.followRedirects", "false");
	git_runner_configure(git, key, "");
	git_runner_configure(git, key,
			     "!f() { printf 'username=%s\\npassword=%s\\n' \"$CULPRIT_USER\" "
			     "\"$CULPRIT_TOKEN\"; }; f");
	free(key);
}

static void start_git(struct git_runner *git, const struct transport *transport)
{
	const struct remote *remote = transport->remote;

	git_runner_init(git, transport->folder, remote->checkout,
			remote->timeout * TRANSFER_TIMEOUTS);
	env_set(&git->env, "GIT_DIR", transport->sha256 ? SHA256_FOLDER : ".");
	if (remote->token && url_is_http(remote->url))
		lend_token(git, remote);
}

static bool checkout_uses_sha256(const struct checkout *checkout)
{
	char *format = checkout ? checkout_setting(checkout, "extensions.objectformat") : NULL;
	bool uses = string_equals(format, "sha256");

	free(format);
	return uses;
}

/* The length of the first id in the output of ls-remote or show-ref, among any warnings; or 0. */
static size_t first_id(const struct buf *output, struct span *id)
{
	struct span rest = buf_span(output), line;

	while (span_split(&rest, '\n', &line)) {
		*id = (struct span){line.data, strspn(line.data, "0123456789abcdef")};
		if (id->len >= GIT_OID_HEXSZ)
			return id->len;
	}
	*id = span_of("");
	return 0;
}

/* A remote without refs cannot show its hash, and is taken to use the checkout's. */
static int choose_hash(struct transport *transport, struct error *err)
{
	struct git_runner git;
	struct span id;
	int rc;

	start_git(&git, transport);
	rc = GIT_RUN(&git, err, "ls-remote", "--", transport->remote->url, "HEAD", HISTORY_REF);
	transport->sha256 = first_id(&git.output, &id)
				    ? id.len > GIT_OID_HEXSZ
				    : checkout_uses_sha256(transport->remote->checkout);
	env_unset(&git.env, "GIT_DIR");
	if (rc == 0 && transport->sha256)
		rc = GIT_RUN(&git, err, "init", "--quiet", "--bare",
			     "--template=", "--object-format=sha256", SHA256_FOLDER);
	transport->hash_is_known = rc == 0;
	git_runner_release(&git);
	return rc;
}

/* libgit2 knows only SHA-1, so the few commits are copied between two repositories. */
static int translate(struct git_runner *git, const char *ref, const char *from, const char *to,
		     struct error *err)
{
	git_runner_configure(git, "alias.translate",
			     "!f() { git --git-dir=\"$2\" fast-export --use-done-feature \"$1\" | "
			     "git --git-dir=\"$3\" fast-import --quiet --force --done; }; f");
	return GIT_RUN(git, err, "translate", ref, from, to);
}

static int push_with_git(struct transport *transport, struct git_runner *git, struct error *err)
{
	char *lease =
		xasprintf("--force-with-lease=" HISTORY_REF ":%s",
			  transport->sha256_tip              ? transport->sha256_tip
			  : git_oid_is_zero(&transport->tip) ? ""
							     : git_oid_tostr_s(&transport->tip));
	int rc = transport->sha256 ? translate(git, OUTGOING_REF, ".", SHA256_FOLDER, err) : 0;

	if (rc == 0)
		rc = GIT_RUN(git, err, "push", "--quiet", lease, "--", transport->remote->url,
			     (PUSH_SPEC));
	free(lease);
	return rc;
}

static int fetch_with_git(struct transport *transport, struct git_runner *git, struct error *err)
{
	struct span id;

	/* As a pattern, the ref may be absent. */
	if (GIT_RUN(git, err, "fetch", "--quiet", "--no-tags", "--", transport->remote->url,
		    ("+" HISTORY_REF "*:" HISTORY_REF "*")))
		return -1;
	if (!transport->sha256)
		return 0;
	if (GIT_RUN(git, err, "for-each-ref", HISTORY_REF))
		return -1;
	if (!first_id(&git->output, &id))
		return 0;
	string_replace(&transport->sha256_tip, span_dup(id));
	if (!span_find(buf_span(&git->output), " commit\t"))
		return error_set(err, ERR_SYSTEM,
				 HISTORY_REF " is no commit; it was left as it is");
	return translate(git, HISTORY_REF, SHA256_FOLDER, ".", err);
}

static int exchange_with_git(struct transport *transport, bool pushing, struct error *err)
{
	const struct remote *remote = transport->remote;
	int rc = transport->hash_is_known ? 0 : choose_hash(transport, err);
	struct git_runner git;

	start_git(&git, transport);
	if (rc == 0)
		rc = (pushing ? push_with_git : fetch_with_git)(transport, &git, err);
	if (rc != 0 && url_is_http(remote->url) && !remote->token)
		error_format_context(err, "it needs credentials (CULPRIT_TOKEN is sent only to an "
					  "address given with --remote or by the CI system)");
	git_runner_release(&git);
	return rc;
}

static int transfer(struct transport *transport, bool pushing, struct error *err)
{
	int rc = 0;

	if (!transport->through_git_program)
		rc = exchange_with_libgit2(transport, pushing, err);
	return transport->through_git_program ? exchange_with_git(transport, pushing, err) : rc;
}

int transport_fetch(struct transport *transport, struct error *err)
{
	if (transfer(transport, false, err) != 0)
		return -1;
	if (git_reference_name_to_id(&transport->tip, transport->repository, HISTORY_REF) != 0)
		memset(&transport->tip, 0, sizeof(transport->tip));
	return 0;
}

int transport_push(struct transport *transport, const git_oid *commit, struct error *err)
{
	git_reference *outgoing;

	if (git_reference_create(&outgoing, transport->repository, OUTGOING_REF, commit, true,
				 NULL))
		return libgit2_error(err, "cannot prepare the push");
	git_reference_free(outgoing);
	return transfer(transport, true, err);
}

int transport_open(struct transport *transport, const struct remote *remote, struct error *err)
{
	const char *temporary = env_lookup("TMPDIR");
	struct certificates certificates;
	char *folder = path_absolute(temporary ? temporary : "/tmp");

	/* libgit2 knows nothing of ssh's configuration, and loses races for a ref in a folder. */
	*transport =
		(struct transport){.remote = remote,
				   .through_git_program = !url_is_http(remote->url) ||
							  checkout_uses_sha256(remote->checkout)};
	string_replace(&folder, path_join(folder, "culprit-history-XXXXXX"));
	if (!mkdtemp(folder)) {
		error_format_errno(err, "cannot make the folder %s", folder);
		free(folder);
		return -1;
	}
	transport->folder = folder;
	libgit2_start();
	certificates = certificates_find();
	if (certificates.file || certificates.dir)
		git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, certificates.file,
				 certificates.file ? NULL : certificates.dir);
	if (git_repository_init(&transport->repository, folder, true) != 0)
		return libgit2_error(err, "cannot make a temporary repository");
	return 0;
}

void transport_close(struct transport *transport)
{
	git_repository_free(transport->repository);
	if (transport->folder)
		tree_remove(transport->folder);
	free(transport->folder);
	free(transport->sha256_tip);
	*transport = (struct transport){0};
}

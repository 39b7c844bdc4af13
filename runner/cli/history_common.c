#include "cli/history_common.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "git/baseline.h"

enum {
	LINEAGE_LIMIT = 5000
};

int history_context_load(struct history_context *context, const struct history_options *options,
			 struct error *err)
{
	*context = (struct history_context){.options = options};
	env_inherit(&context->env);
	ci_detect(&context->ci, &context->env);
	if (config_load(&context->config, options->config, err) != 0)
		return -1;
	checkout_open(&context->checkout, ".");
	context->path = xstrdup(options->history ? options->history : context->config.history);
	if (!context->path)
		context->path = history_default_path(context->checkout.root);
	return 0;
}

int history_context_open(struct history_context *context, bool creating, struct error *err)
{
	if (!creating && !file_exists(context->path))
		return error_set(err, ERR_USAGE,
				 "there is no history at %s; get one with culprit history pull, or "
				 "culprit run --record",
				 context->path);
	return history_open(&context->history, context->path, creating, err);
}

void history_context_close(struct history_context *context)
{
	history_close(context->history);
	free(context->path);
	checkout_release(&context->checkout);
	ci_release(&context->ci);
	strvec_release(&context->env);
	config_release(&context->config);
}

static void find_lineage(const struct history_context *context, struct strvec *lineage)
{
	const struct checkout *checkout = &context->checkout;
	const char *trunk = context->config.base;
	char *tip = checkout->root ? baseline_trunk_tip(checkout, trunk, &context->ci) : NULL;

	if (tip)
		checkout_lineage(checkout, tip, LINEAGE_LIMIT, lineage);
	free(tip);
}

int history_context_survey(struct history_context *context, const char *test, size_t commits,
			   void (*visit)(void *state, struct survey *survey), void *state,
			   struct error *err)
{
	const struct history_options *options = context->options;
	struct survey_query query = {.filter = {xstrdup(options->suite), xstrdup(options->variant),
						xstrdup(options->platform)},
				     .test = test,
				     .commits =
					     options->commits ? (size_t)options->commits : commits};
	int rc = history_context_open(context, false, err);

	if (rc == 0) {
		find_lineage(context, &query.lineage);
		rc = survey_history(context->history, &query, visit, state, err);
	}
	series_key_release(&query.filter);
	strvec_release(&query.lineage);
	return rc;
}

int history_no_such_test(struct history_context *context, const char *test, struct error *err)
{
	char *guess = survey_suggest_name(context->history, test);

	error_format(err, ERR_USAGE, "%s has no result for %s%s%s%s", context->path, test,
		     guess ? "; did you mean " : "", guess ? guess : "", guess ? "?" : "");
	free(guess);
	return -1;
}

int history_check_operands(const struct operands *operands, const char *wanted, struct error *err)
{
	size_t count = wanted ? 1 : 0;

	if (operands->words.len < count)
		return error_set(err, ERR_USAGE, "name a %s", wanted);
	if (operands->words.len > count)
		return error_set(err, ERR_USAGE, "unexpected argument %s",
				 operands->words.items[count]);
	return 0;
}

void history_print(const struct buf *text)
{
	struct buf clean = {0}, safe = {0};

	text_clean(&clean, buf_span(text));
	secrets_redact(&clean);
	text_disarm_for_ci(&safe, buf_span(&clean));
	fputs(buf_string(&safe), stdout);
	buf_release(&clean);
	buf_release(&safe);
}

void history_put_heading(struct buf *out, const struct survey *survey)
{
	buf_printf(out, "%s%s", out->len ? "\n" : "", survey->test.name);
	if (survey->test.occurrence)
		buf_printf(out, " #%d", survey->test.occurrence + 1);
	buf_puts(out, " in ");
	series_describe(survey->series, out);
	buf_putc(out, '\n');
}

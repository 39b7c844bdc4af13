#include "schedule/news.h"

void news_release(struct news *news)
{
	free(news->text);
	free(news->problem);
	free(news->name);
	free(news->file);
	free(news->selection.test_of);
	free(news->selection.items);
	VEC_RELEASE(&news->suspects);
	if (news->type == NEWS_ORDER_DONE)
		shape_release(&trace_result_shape, &news->traced);
	if (news->type == NEWS_ATTEMPT_ENDED || news->type == NEWS_INNER_TEST ||
	    news->type == NEWS_ENTRY)
		attempt_release(&news->attempt);
}

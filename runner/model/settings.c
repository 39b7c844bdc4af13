#include "model/settings.h"

const struct reproduction *reproduction_in(const struct attempt *attempt)
{
	return attempt->details && !attempt->displaced ? attempt->details->reproduction : NULL;
}

static bool is_always_presumed(const struct test *test, const char *setting)
{
	EACH_ATTEMPT (attempt, test)
		if (reproduction_in(attempt) &&
		    !strvec_contains(&reproduction_in(attempt)->presumed, setting))
			return false;
	return true;
}

bool settings_of_failure(const struct test *test, struct strvec *settings)
{
	bool any = false, any_alone = false;

	EACH_ATTEMPT (attempt, test)
		any_alone |= reproduction_in(attempt) && !reproduction_in(attempt)->shared;
	EACH_ATTEMPT (attempt, test) {
		const struct reproduction *known = reproduction_in(attempt);

		if (!known || (any_alone && known->shared))
			continue;
		any = true;
		VEC_EACH (setting, &known->settings)
			strvec_push_unique(settings, *setting);
		VEC_EACH (setting, &known->presumed)
			if (is_always_presumed(test, *setting))
				strvec_push_unique(settings, *setting);
	}
	strvec_sort(settings);
	return any;
}

// The list of all tests, with its search and filters, and the page of one test.

/** @type {string[]} what a search looks through, by row; built on first use */
let searchTexts = [];

/** @param {Test} test */
function searchText({ name, judgement }) {
  const cause = judgement?.cause;
  const more = cause
    ? [cause.kind, cause.message, cause.kernel, cause.file, judgement.place?.file].join("\n")
    : "";
  return `${name}\n${more}`.toLowerCase();
}

/**
 * @param {Results} results
 * @param {URLSearchParams} place
 * @returns {Test[]} the most urgent first
 */
function matchingTests(results, place) {
  const words = (place.get("q") ?? "").toLowerCase().split(" ").filter(Boolean);
  const [verdict, suite, gpu, cause] = ["verdict", "suite", "gpu", "cause"].map((key) =>
    place.get(key),
  );
  if (words.length && !searchTexts.length) searchTexts = results.tests.map(searchText);
  /** @type {Map<string, Test[]>} */
  const byResult = new Map([...RESULT_TONES.keys()].map((result) => [result, []]));
  for (const test of results.tests) {
    if (
      (!verdict || test.result === verdict) &&
      (!suite || test.suite === suite) &&
      (!gpu || test.platform === gpu) &&
      (!cause || test.judgement?.group === Number(cause) - 1) &&
      words.every((word) => searchTexts[test.row].includes(word))
    ) {
      byResult.get(test.result)?.push(test);
    }
  }
  return [...byResult.values()].flat();
}

/**
 * @param {Results} results
 * @param {Test[]} tests
 * @param {number} step
 */
function testTable(results, tests, step) {
  const withSuite = results.suites.length > 1;
  const withPlatform = results.platforms.length > 1;
  const body = el("tbody", "");
  const more = showInParts(body, tests, step, (test) => {
    const reason = test.judgement?.gist ?? test.detail?.attempts[0]?.note;
    return el(
      "tr",
      "",
      el("td", "fit", resultBadge(results, test.result)),
      el("td", "name", testLink(test), reason && el("div", "muted reason", reason.slice(0, 300))),
      withSuite && el("td", "muted wide", test.suite),
      withPlatform && el("td", "muted wide", test.platform),
      el("td", "number muted", test.result !== "not-run" && formatSeconds(test.seconds)),
    );
  });
  const head = el(
    "tr",
    "",
    el("th", "", "Result"),
    el("th", "", "Test"),
    withSuite && el("th", "wide", "Suite"),
    withPlatform && el("th", "wide", "GPU"),
    el("th", "number", "Time"),
  );
  return el("div", "card stack list", el("table", "", el("thead", "", head), body), more);
}

/**
 * @param {string} name
 * @param {string} everything the label of no filter
 * @param {string[][]} choices values and labels
 */
function filterSelect(name, everything, choices) {
  return el(
    "select",
    { name, "aria-label": `Filter by ${name}` },
    [["", everything], ...choices].map(([value, label]) => new Option(label, value)),
  );
}

/**
 * @param {Results} results
 * @param {URLSearchParams} place
 */
function testsView(results, place) {
  const verdicts = countResults(results.tests).map(([result, count]) => [
    result,
    `${resultWords(results, result)} (${formatCount(count)})`,
  ]);
  const same = (/** @type {string[]} */ values) => values.filter(Boolean).map((v) => [v, v]);
  const hint = "Search names, messages, kernels and files";
  const controls = [
    el("input", {
      class: "grow",
      type: "search",
      name: "q",
      placeholder: hint,
      "aria-label": hint,
    }),
    filterSelect("verdict", "All results", verdicts),
    filterSelect("suite", "All suites", same(results.suites)),
    filterSelect("gpu", "All GPUs", same(results.platforms)),
  ];
  const count = el("p", { class: "muted", role: "status" });
  const list = el("div", "");
  const refresh = () => {
    const tests = matchingTests(results, place);
    count.textContent = `${formatCount(tests.length)} of ${counted(results.tests.length, "test")}`;
    if (place.has("cause")) {
      count.append(", with one cause. ", el("a", { href: "#view=tests" }, "Show all"));
    }
    list.replaceChildren(tests.length ? testTable(results, tests, 100) : "");
  };
  for (const control of controls) {
    control.value = place.get(control.name) ?? "";
    control.addEventListener("input", () => {
      place.set(control.name, control.value);
      history.replaceState(null, "", hashOf({ ...Object.fromEntries(place), view: "tests" }));
      refresh();
    });
  }
  controls[0].addEventListener("keydown", (event) => {
    if (["Enter", "ArrowDown"].includes(/** @type {KeyboardEvent} */ (event).key)) {
      event.preventDefault();
      list.querySelector("a")?.focus();
    }
  });
  refresh();
  return el("div", "stack", el("div", { class: "row", role: "search" }, controls), count, list);
}

/** @param {string} file */
function logLink(file) {
  return el("a", { href: file }, file);
}

/** @param {Attempt} attempt */
function attemptLog({ log, output, cause }) {
  if (!log?.length) return el("p", "muted", "No output.");
  const where = [logLink(log.file), ` at byte ${formatCount(log.offset)}`];
  if (!output) return el("p", "muted", "Output: ", where);
  return el(
    "details",
    { open: cause ? "open" : "" },
    el("summary", "muted", "Output, from ", where),
    el("pre", { class: "log", tabindex: "0" }, output),
  );
}

/**
 * @param {Results} results
 * @param {Attempt} attempt
 * @param {Tone} failing the tone of its test's verdict
 */
function attemptCard(results, attempt, failing) {
  const { after, cause, ending } = attempt;
  const counting = cause ? failing : ending === "passed" ? "good" : "plain";
  const tone = attempt.displaced ? "warn" : counting;
  const memory = attempt.gpu_memory_mib && `${formatCount(attempt.gpu_memory_mib)} MiB at the peak`;
  return el(
    "section",
    `card stack attempt ${tone}`,
    el(
      "div",
      "row",
      el("h3", "", attempt.title, attempt.count > 1 && ` ×${attempt.count}`),
      badge(
        tone,
        attempt.displaced ? "does not count" : ending.replace("-", " ").replace("gpu", "GPU"),
      ),
      attempt.source && badge("plain", "the reported cause"),
      el("span", "muted", formatSeconds(attempt.duration)),
    ),
    factList([
      ["With", attempt.method],
      ["After", after && (after.length > 3 ? counted(after.length, "test") : after.join(", "))],
      ["Note", attempt.note],
      ["GPU", [attempt.gpu, memory].filter(Boolean).join(", ")],
    ]),
    cause && [el("p", "", causeTitle(results, cause)), causeTrace(cause)],
    attemptLog(attempt),
  );
}

/**
 * The attempt that told the most stands beside the first run.
 * @param {Attempt[]} attempts
 */
function attemptsInShowingOrder([first, ...rest]) {
  const rank = (/** @type {Attempt} */ attempt) =>
    attempt.source ? 0 : attempt.side === "trunk" ? 3 : attempt.purpose === "diagnose" ? 1 : 2;
  return [first, ...rest.sort((a, b) => rank(a) - rank(b))];
}

/**
 * @param {Results} results
 * @param {Test} test
 */
function testAttempts(results, test) {
  if (test.detail?.attempts.length) {
    const failing = (test.judgement && RESULT_TONES.get(test.result)) ?? "bad";
    const cards = attemptsInShowingOrder(test.detail.attempts).map((attempt) =>
      attemptCard(results, attempt, failing),
    );
    return el("div", "attempts", cards);
  }
  if (test.result === "not-run") return el("p", "card muted", "It was never run to its end.");
  const output = test.log ? ["Its output is in ", logLink(`logs/${test.log}.log`), "."] : [];
  return el("p", "card muted", `One, which ${test.result}. `, output);
}

/**
 * @param {Results} results
 * @param {URLSearchParams} place
 */
function testView(results, place) {
  const name = place.get("test");
  const namesakes = results.tests.filter((test) => test.name === name);
  const test = namesakes.find(({ row }) => String(row) === place.get("row")) ?? namesakes[0];
  if (!test) return el("p", "card", "This report has no test named ", el("code", "", name), ".");
  const { detail, judgement } = test;
  const where = [test.suite, test.platform, detail?.file && placeText(detail.file, detail.line)];
  const others = namesakes.filter((other) => other !== test);
  return el(
    "div",
    "stack",
    el(
      "section",
      `card stack cause ${RESULT_TONES.get(test.result)}`,
      el("div", "row", resultBadge(results, test.result), el("h2", "mono grow", test.name)),
      el("p", "muted", [...where, formatSeconds(test.seconds)].filter(Boolean).join(" · ")),
      judgement && [
        el("h3", "", causeTitle(results, judgement.cause, judgement)),
        factList(judgementFacts(/** @type {Failure} */ (test))),
      ],
    ),
    el("h2", "", "Attempts"),
    testAttempts(results, test),
    others.length > 0 && [el("h2", "", "The same name elsewhere"), testTable(results, others, 20)],
  );
}

// The trunk view, as `culprit history page` writes it. The address holds the series and the test.

/** @typedef {{id: string, time: number, seconds: number}} HistoryCommit */
/**
 * Name, outcomes and latest cause (positions in `strings`), failures and attempts outside
 * breakages, seconds, MiB of GPU memory, and the last durations as two hex digits each.
 * @typedef {[string, number, number, number, number, number, number, string]} HistoryRow
 */
/**
 * @typedef {object} HistorySeries one suite, variant and platform
 * @property {string} title
 * @property {HistoryCommit[]} commits oldest first
 * @property {HistoryRow[]} tests by name
 * @property {string[]} strings
 */
/**
 * @typedef {object} HistoryTest
 * @property {string} name
 * @property {string} letters one for each commit: p, f, i, s or -
 * @property {string} cause
 * @property {number} failures
 * @property {number} attempts
 * @property {number} rate
 * @property {number} seconds
 * @property {number} memory
 * @property {string} trend
 * @property {"failing" | "flaky" | "mended" | "passing" | "skipped" | "gone"} state
 */

/** @type {{shortest: number, step: number, series: HistorySeries[]}} */
const historyData = pageData();
const historyStates = ["failing", "flaky", "mended", "passing", "skipped", "gone"];
/** @type {Map<string, Tone>} as the verdicts that a change would get */
const historyTones = new Map([
  ["failing", "broken"],
  ["flaky", "flaky"],
]);
const historyView = el("main", "stack");
const historyFilters = { text: "", state: "" };

/**
 * @param {HistorySeries} series
 * @returns {HistoryTest[]} those that need attention first
 */
function historyTests(series) {
  // The newest commits may still lack a shard, so it takes three without a result to be gone.
  const latest = series.strings.map((letters) => letters.slice(-3).replace(/-+$/, "").at(-1));
  /** @type {HistoryTest[][]} */
  const byState = historyStates.map(() => []);
  for (const [name, outcomes, cause, failures, attempts, seconds, memory, trend] of series.tests) {
    const message = series.strings[cause];
    /** @type {HistoryTest["state"]} */
    let state = message ? "mended" : "passing";
    if (latest[outcomes] === "s") state = "skipped";
    if (failures) state = "flaky";
    if (latest[outcomes] === "f") state = "failing";
    if (!latest[outcomes]) state = "gone";
    const letters = series.strings[outcomes];
    const rate = failures / (attempts || 1);
    byState[historyStates.indexOf(state)].push({
      name,
      letters,
      cause: message,
      failures,
      attempts,
      rate,
      seconds,
      memory,
      trend,
      state,
    });
  }
  byState[historyStates.indexOf("flaky")].sort((a, b) => b.rate - a.rate);
  return byState.flat();
}

/** @param {HistoryTest} test */
function historyDurations(test) {
  const steps = test.trend.match(/../g) ?? [];
  return steps.map((step) => historyData.shortest * historyData.step ** Number.parseInt(step, 16));
}

/**
 * @param {HistorySeries} series
 * @param {string} [test]
 */
function historyAddress(series, test) {
  return `#${new URLSearchParams(test ? { series: series.title, test } : { series: series.title })}`;
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest} test
 */
function historyNameCell(series, test) {
  const link = el("a", { class: "mono stop", href: historyAddress(series, test.name) }, test.name);
  const cause = test.cause && el("div", { class: "muted cause", title: test.cause }, test.cause);
  const tone = historyTones.get(test.state);
  return el("td", "name", link, tone && [" ", badge(tone, test.state)], cause);
}

/** @param {HistoryTest} test */
function historyRate(test) {
  return test.failures ? `${(100 * test.rate).toFixed(test.rate < 0.1 ? 1 : 0)}%` : "";
}

/**
 * @param {string} classes
 * @param {string[]} headings a leading space aligns one as a number
 * @param {HTMLElement} body
 */
function historyTable(classes, headings, body) {
  const cells = headings.map((text) => el("th", text[0] === " " ? "number" : "", text.trim()));
  return el("table", classes, el("thead", "", el("tr", "", cells)), body);
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
function historyCard(title, ...content) {
  return el("section", { class: "card stack", "aria-label": title }, el("h2", "", title), content);
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest[]} tests
 */
function historyTiles(series, tests) {
  const count = (/** @type {string} */ state) => tests.filter((t) => t.state === state).length;
  /** @type {[number, string, Tone][]} */
  const tiles = [
    [count("failing"), "failing now", "broken"],
    [tests.filter((test) => test.failures).length, "flaky", "flaky"],
    [tests.length - count("gone"), "tests", "plain"],
    [series.commits.length, "recorded commits", "plain"],
  ];
  const cards = tiles.map(([value, label, tone]) =>
    el("div", `card ${value ? tone : "good"}`, el("strong", "", formatCount(value)), label),
  );
  return el("div", "tiles", cards);
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest[]} tests
 */
function historyFlakiest(series, tests) {
  const flaky = tests.filter((test) => test.failures).sort((a, b) => b.rate - a.rate);
  const body = el("tbody", "");
  const more = showInParts(body, flaky, 6, (test) => {
    const runs = el("td", "number muted", `${test.failures} of ${test.attempts}`);
    return el("tr", "", historyNameCell(series, test), el("td", "number", historyRate(test)), runs);
  });
  const table = historyTable("ranking", ["Test", " Rate", " Failed runs"], body);
  const none = el("p", "muted", "No test has been flaky in these commits.");
  return historyCard("Flakiest tests", flaky.length ? table : none, more);
}

/**
 * Seconds gained between the older and the newer half of a test's last runs, if that is half again.
 * @param {HistoryTest} test
 */
function historySlowdown(test) {
  if (test.seconds < 0.05 || test.trend.length < 8) return 0;
  const step = (/** @type {number} */ at) => Number.parseInt(test.trend.slice(at, at + 2), 16);
  const last = step(test.trend.length - 2);
  // This spares most tests the medians.
  if (last < Math.min(step(0), step(2), step(4)) + 3) return 0;
  const median = (/** @type {number[]} */ part) => part.sort((a, b) => a - b)[part.length >> 1];
  const seconds = historyDurations(test);
  const before = median(seconds.slice(0, seconds.length >> 1));
  const now = median(seconds.slice(-3));
  return now > 1.5 * before ? now - before : 0;
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest[]} tests
 */
function historyTimes(series, tests) {
  const seconds = series.commits.map((commit) => commit.seconds);
  const ends = [series.commits[0], series.commits[series.commits.length - 1]].map((commit) =>
    el("span", "", `${commit.id.slice(0, 10)}: ${formatSeconds(commit.seconds)}`),
  );
  const slower = tests
    .map((test) => ({ test, gain: historySlowdown(test) }))
    .filter(({ gain }) => gain)
    .sort((a, b) => b.gain - a.gain);
  const slowest = () =>
    tests
      .slice()
      .sort((a, b) => b.seconds - a.seconds)
      .slice(0, 100)
      .map((test) => ({ test, gain: 0 }));
  const headings = slower.length
    ? ["Became slower", "Last runs", " Change"]
    : ["Slowest tests", "Last runs", " Duration"];
  const body = el("tbody", "");
  const more = showInParts(body, slower.length ? slower : slowest(), 5, ({ test, gain }) => {
    const cells = [el("td", "", historyLine(historyDurations(test)))];
    cells.push(el("td", "number", gain ? `+${formatSeconds(gain)}` : formatSeconds(test.seconds)));
    return el("tr", "", historyNameCell(series, test), cells);
  });
  return historyCard(
    "Time in tests, by commit",
    el("div", "", historyLine(seconds, "chart tall"), el("div", "ends muted", ends)),
    historyTable("ranking", headings, body),
    more,
  );
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest} test
 */
function historyRow(series, test) {
  return el(
    "tr",
    "",
    historyNameCell(series, test),
    el("td", "", historyStrip(test.letters, series.commits)),
    el("td", "number", historyRate(test)),
    el("td", "number", formatSeconds(test.seconds)),
    el("td", "", historyLine(historyDurations(test))),
  );
}

function historyLegend() {
  return Object.values(historyOutcomes).map(({ tone, word }) => badge(tone, word));
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest[]} tests
 */
function historyMatrix(series, tests) {
  const label = "Search tests and causes";
  const search = el("input", { type: "search", class: "grow", "aria-label": label });
  const choices = ["slowest", ...historyStates].map((name) => el("option", "", name));
  const state = el("select", { "aria-label": "Show" }, new Option("all", ""), choices);
  const status = el("span", { class: "muted", role: "status" });
  const list = el("div", "stack");
  const update = () => {
    Object.assign(historyFilters, { text: search.value, state: state.value });
    const wanted = search.value.trim().toLowerCase();
    const anyState = !historyStates.includes(state.value);
    const shown = tests.filter(
      (test) =>
        (anyState || test.state === state.value) &&
        (!wanted || `${test.name} ${test.cause}`.toLowerCase().includes(wanted)),
    );
    if (state.value === "slowest") shown.sort((a, b) => b.seconds - a.seconds);
    const body = el("tbody", "");
    const more = showInParts(body, shown, 50, (test) => historyRow(series, test));
    const headings = ["Test", "Commits, oldest first", " Flake rate", " Duration", "Last runs"];
    status.textContent = counted(shown.length, "test");
    list.replaceChildren(historyTable("matrix", headings, body), more);
  };
  search.placeholder = `${label} (press /)`;
  search.value = historyFilters.text;
  state.value = historyFilters.state;
  search.addEventListener("input", update);
  state.addEventListener("change", update);
  update();
  const controls = el("div", "row", search, state, status, historyLegend());
  return historyCard("Tests by commits", controls, list);
}

/**
 * @param {HistorySeries} series
 * @param {HistoryTest} test
 */
function historyDetail(series, test) {
  const facts = [
    test.failures > 0 &&
      `Flaky: failed ${test.failures} of ${counted(test.attempts, "run")} (${historyRate(test)}).`,
    `Takes ${formatSeconds(test.seconds)}.`,
    test.memory > 0 && `Needs ${formatCount(test.memory)} MiB of GPU memory.`,
  ];
  // A stretch of one outcome is a row, named by the commit that began it.
  const stretches = [...test.letters.matchAll(/([pfis])(?:-*\1)*/g)].reverse();
  const rows = stretches.map(({ 0: letters, 1: letter, index }) => {
    const { tone, word } = historyOutcomes[letter];
    const since = el("td", "mono", historyCommitLabel(series.commits[index]));
    const length = el("td", "number", letters.replaceAll("-", "").length);
    return el("tr", "", since, el("td", "", badge(tone, word)), length);
  });
  const seconds = historyDurations(test);
  const ends = [seconds[0], seconds.at(-1)].map((end) => el("span", "", formatSeconds(end ?? 0)));
  return [
    el("p", "", el("a", { href: historyAddress(series) }, "← All tests")),
    el(
      "section",
      "card stack",
      el("h2", { class: "mono", tabindex: "-1", id: "test" }, test.name),
      el("p", "", facts.filter(Boolean).join(" ")),
      historyStrip(test.letters, series.commits),
      test.cause && el("div", "", el("h3", "", "Latest failure"), el("pre", "", test.cause)),
    ),
    el(
      "div",
      "panels",
      historyCard(
        "Results",
        historyTable("", ["Since", "Result", " Commits"], el("tbody", "", rows)),
      ),
      historyCard(
        `Duration of its last ${counted(seconds.length, "run")}`,
        el("div", "", historyLine(seconds, "chart tall"), el("div", "ends muted", ends)),
      ),
    ),
  ];
}

function historyStart() {
  const titles = historyData.series.map(({ title }) => new Option(title, title));
  const picker = el("select", { "aria-label": "Suite and platform" }, titles);
  const title = el("h1", "grow", "Trunk history");
  const keys = el("p", "muted keys", "Keys: / search, j and k next and previous test, Esc back.");
  /** @type {Map<HistorySeries, HistoryTest[]>} */
  const prepared = new Map();
  const show = () => {
    const place = new URLSearchParams(location.hash.slice(1));
    const name = place.get("test");
    const series =
      historyData.series.find(({ title }) => title === place.get("series")) ??
      historyData.series.find(({ tests }) => tests.some(([known]) => known === name)) ??
      historyData.series[0];
    const tests = prepared.get(series) ?? historyTests(series);
    const test = tests.find((known) => known.name === name);
    prepared.set(series, tests);
    picker.value = series.title;
    if (test) {
      historyView.replaceChildren(...historyDetail(series, test));
      document.getElementById("test")?.focus();
      return;
    }
    const panels = el("div", "panels", historyFlakiest(series, tests), historyTimes(series, tests));
    historyView.replaceChildren(historyTiles(series, tests), panels, historyMatrix(series, tests));
    if (name) historyView.prepend(el("p", "card", `${name} has no result in ${series.title}.`));
  };
  const header = el("header", "row", title, titles.length > 0 && picker, themeButton());
  document.body.append(el("div", "stack", header, historyView, keys));
  if (!titles.length) {
    historyView.append(
      el("p", "card", "Nothing is recorded yet: run culprit run --record on trunk."),
    );
    return;
  }
  picker.addEventListener("change", () => {
    const place = new URLSearchParams(location.hash.slice(1));
    place.set("series", picker.value);
    location.hash = `${place}`;
  });
  addEventListener("hashchange", show);
  onKeys({
    "/": () => document.querySelector("input")?.focus(),
    j: () => moveFocus("a.stop", 1),
    k: () => moveFocus("a.stop", -1),
    Escape: () => {
      location.hash = historyAddress(historyData.series[picker.selectedIndex]);
    },
  });
  show();
}

historyStart();

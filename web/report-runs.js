// Where the time went, and the facts of each run.

/**
 * @param {string} title
 * @param {string} remark
 * @param {[string, number][]} parts labels and seconds
 */
function barChart(title, remark, parts) {
  const shown = parts.filter(([, seconds]) => seconds > 0);
  const longest = Math.max(...shown.map(([, seconds]) => seconds));
  const rows = shown.flatMap(([label, seconds]) => [
    el("span", "", label),
    el("span", "", el("i", { style: `width: ${(100 * seconds) / longest}%` })),
    el("span", "number muted", formatSeconds(seconds)),
  ]);
  return (
    shown.length > 0 &&
    el(
      "section",
      "card stack",
      el("h3", "", title, el("span", "joint", ` ${remark}`)),
      el("div", "bars", rows),
    )
  );
}

/**
 * A test's file, or its class or fixture, as far as its name shows one.
 * @param {Test} test
 */
function familyOf({ name, suite }) {
  const end = name.includes("::") ? name.indexOf("::") : name.split("[")[0].lastIndexOf(".");
  return end > 0 ? name.slice(0, end) : suite;
}

/** @param {Results} results */
function timeView(results) {
  const { runs, spent } = results.data;
  const total = (/** @type {(run: Run) => number} */ seconds) =>
    runs.reduce((sum, run) => sum + seconds(run), 0);
  /** @type {Map<string, number>} */
  const families = new Map();
  for (const test of results.tests) {
    const family = familyOf(test);
    families.set(family, (families.get(family) ?? 0) + test.seconds);
  }
  const slowest = [...results.tests].sort((a, b) => b.seconds - a.seconds);
  return el(
    "div",
    "stack",
    el(
      "div",
      "attempts",
      barChart("On the clock", runs.length > 1 ? `added over ${runs.length} runs` : "", [
        ["Start-up and first run", total((run) => run.first_pass)],
        ["Building trunk", total((run) => run.trunk_build)],
        ["After the first run", total((run) => run.duration - run.first_pass - run.trunk_build)],
      ]),
      barChart("Inside tests", "added over all workers", [
        ["First run", spent.first],
        ["Reruns", spent.reruns],
        ["Diagnosis", spent.diagnosis],
        ["Runs on trunk", spent.trunk],
      ]),
    ),
    barChart(
      "Slowest files and fixtures",
      "in the first run",
      [...families].sort((a, b) => b[1] - a[1]).slice(0, 10),
    ),
    el("h2", "", "Slowest tests"),
    testTable(results, slowest, 25),
  );
}

/** @param {string | null} commit */
function shortCommit(commit) {
  return commit && el("code", { title: commit }, commit.slice(0, 10));
}

/**
 * @param {Run} run
 * @param {number} index
 */
function runCard(run, index) {
  const { gpu, gpu_count, driver, toolkit } = run.platform;
  const machine = [
    gpu && `${gpu_count > 1 ? `${gpu_count} × ` : ""}${gpu}`,
    driver && `driver ${driver}`,
    toolkit && `toolkit ${toolkit}`,
  ];
  const title = [run.label, run.shard && `shard ${run.shard} of ${run.shards}`].filter(Boolean);
  const suites = run.suites.map(({ name, command }) =>
    el("div", "", name, " ", el("code", "muted", command.join(" "))),
  );
  const workers = run.workers ? ` with ${counted(run.workers, "worker")}` : "";
  return el(
    "section",
    "card stack",
    el("h3", "", title.join(", ") || `Run ${index + 1}`, run.imported && " (from a JUnit file)"),
    factList([
      ["Commit", shortCommit(run.commit)],
      ["Trunk", run.base && [shortCommit(run.base), " ", run.trunk]],
      ["Machine", machine.filter(Boolean).join(", ")],
      ["Variant", run.variant],
      ["Job", (run.job || run.url) && outsideLink(run.url, run.job ?? "CI run")],
      ["Started", run.started_at && new Date(run.started_at * 1000).toLocaleString()],
      ["Took", run.ended ? formatSeconds(run.duration) + workers : "it was killed before its end"],
      ["Seeds", run.seeds.map((seed) => el("div", "mono", seed))],
      ["Suites", suites],
      ["GPU health", run.health.map((event) => el("div", "", event.gpu, " ", event.problem))],
    ]),
  );
}

/** @param {Results} results */
function runsView(results) {
  const { notes, runs } = results.data;
  const lines = [...new Map(notes.map((note) => [note.text, note.level]))].map(([text, level]) =>
    el("p", "", level !== "info" && [badge("warn", "warning"), " "], sentence(text)),
  );
  const again = results.tests.filter((test) => test.detail?.attempts.some((a) => a.displaced));
  return el(
    "div",
    "stack",
    lines.length > 0 && el("section", "card stack", el("h3", "", "Notes"), lines),
    runs.map(runCard),
    again.length > 0 && [
      el("h2", "", "Run again", el("span", "joint", " as their first attempt does not count")),
      testTable(results, again, 25),
    ],
  );
}

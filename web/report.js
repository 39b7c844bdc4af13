// The frame of report.html: the answer, the tabs and the keys. The address holds all of its state.

/** @param {Results} results */
function resultStrip(results) {
  const parts = countResults(results.tests).map(([result, count]) =>
    el("a", {
      class: RESULT_TONES.get(result) ?? "",
      style: `flex-grow: ${count}`,
      title: `${formatCount(count)} ${resultWords(results, result)}`,
      href: hashOf({ view: "tests", verdict: result }),
      tabindex: "-1",
    }),
  );
  return el("div", "strip", parts);
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {string[]} reasons
 */
function reasonsCard(tone, title, reasons) {
  return (
    reasons.length > 0 &&
    el(
      "section",
      `card cause ${tone}`,
      el("h3", "", title),
      reasons.map((reason) => el("p", "", sentence(reason))),
    )
  );
}

/** @param {Results} results */
function reportHeader(results) {
  const { answer, distrust, headline, losses, result, runs } = results.data;
  const tone = { clear: "good", blocked: "bad", untrusted: "warn" }[result];
  const { base, commit, head, url } = runs[0] ?? {};
  const { platforms } = results;
  const context = [
    commit && el("span", "", shortCommit(head ?? commit), base && [" against ", shortCommit(base)]),
    platforms.length > 3 ? counted(platforms.length, "platform") : platforms.join(" · "),
    url && outsideLink(url, "CI run"),
  ];
  return el(
    "header",
    "stack",
    el(
      "div",
      "row",
      el("h1", "grow", el("span", `toned ${tone}`, answer), el("span", "joint", `: ${headline}`)),
      themeButton(),
    ),
    el(
      "p",
      "muted",
      context.filter(Boolean).flatMap((part, i) => [i > 0 && " · ", part]),
    ),
    resultStrip(results),
    reasonsCard("bad", "Too many tests were lost", losses),
    reasonsCard("warn", "Why these results cannot be trusted", distrust),
  );
}

function keyHelp() {
  const keys = { "/": "search", "j k": "next, previous", "1-4": "views", Esc: "back" };
  const hints = Object.entries(keys).map(([key, action]) =>
    el("span", "", el("kbd", "", key), ` ${action}`),
  );
  return el("footer", "row muted", hints);
}

/** @param {Results} results */
function startReport(results) {
  /** @type {[string, string, (results: Results, place: URLSearchParams) => HTMLElement][]} */
  const views = [
    ["causes", `Causes (${formatCount(results.causes.length)})`, causesView],
    ["tests", `Tests (${formatCount(results.tests.length)})`, testsView],
    ["time", "Time", timeView],
    ["runs", results.data.notes.length ? "Runs and notes" : "Runs", runsView],
  ];
  const tabs = views.map(([view, label]) => el("a", { href: hashOf({ view }) }, label));
  const main = el("main", { tabindex: "-1" });
  const usual = results.causes.length || results.data.differences.length ? 0 : 1;
  let shown = "";
  let lastList = "";
  let lastTest = "";

  const show = () => {
    const place = new URLSearchParams(location.hash.slice(1));
    const named = views.findIndex(([view]) => view === place.get("view"));
    const current = place.has("test") ? -1 : named < 0 ? usual : named;
    shown = location.hash;
    for (const [index, tab] of tabs.entries()) tab.ariaCurrent = index === current ? "page" : null;
    main.replaceChildren((views[current]?.[2] ?? testView)(results, place));
    if (current < 0) {
      lastTest = location.hash;
      scrollTo(0, 0);
    }
    const cameFrom = [...main.querySelectorAll("a")].find((a) => lastTest && a.hash === lastTest);
    if (current >= 0 && cameFrom) cameFrom.focus();
    else main.focus({ preventScroll: true });
    if (current >= 0) lastTest = "";
  };
  const go = (/** @type {string} */ hash) => {
    location.hash = hash;
    show();
  };

  addEventListener("hashchange", (event) => {
    const before = new URL(event.oldURL).hash;
    if (!new URLSearchParams(before.slice(1)).has("test")) lastList = before;
    if (location.hash !== shown) show();
  });
  // Filters rewrite the address in place, which raises no event of its own.
  main.addEventListener("input", () => {
    shown = location.hash;
  });
  onKeys({
    ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => go(tab.hash)])),
    "/": () => {
      if (!main.querySelector("input")) go(tabs[1].hash);
      main.querySelector("input")?.focus();
    },
    j: () => moveFocus(".stop", 1),
    k: () => moveFocus(".stop", -1),
    Escape: () => lastTest && go(lastList),
  });
  document.body.append(reportHeader(results), el("nav", "", tabs), main, keyHelp());
  show();
}

startReport(loadResults(pageData()));

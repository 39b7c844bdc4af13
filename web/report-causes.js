// The first view: one card for each root cause.

const TESTS_SHOWN_PER_CAUSE = 5;

/**
 * @param {string | null | undefined} file
 * @param {number | null | undefined} line
 */
function placeText(file, line) {
  return `${file}${line ? `:${line}` : ""}`;
}

/**
 * @param {Results} results
 * @param {Cause} cause
 * @param {Judgement} [judgement] knows the user's own line, which the cause's place may not be
 * @returns {Child[]}
 */
function causeTitle(results, cause, judgement) {
  const { file, line } = judgement?.place ?? cause;
  const place = outsideLink(judgement?.url, el("code", "", placeText(file, line)));
  const at = judgement?.place?.definition ? " in the test at " : " at ";
  return [
    results.data.words[cause.vague && cause.kind === "assertion" ? "none" : cause.kind],
    ...(cause.kernel ? [el("span", "joint", " in kernel "), el("code", "", cause.kernel)] : []),
    ...(file ? [el("span", "joint", at), place] : []),
  ];
}

/**
 * What a sentence quotes in backticks is shown as code.
 * @param {string} text
 */
function sentence(text) {
  const parts = text.split(/(?<=^|[ (])`([^`]+)`(?=[.,;:)]*(?: |$))/);
  return el(
    "span",
    "",
    parts.map((part, i) => (i % 2 ? el("code", "", part) : part)),
  );
}

/** @param {Frame} frame */
function frameLine(frame) {
  return el(
    "div",
    frame.framework ? "frame muted" : "frame",
    frame.file && el("b", "", placeText(frame.own_file ?? frame.file, frame.line), " "),
    frame.function,
    frame.language === "device" && [" ", badge("plain", "GPU")],
    frame.source && el("div", "source", frame.source.trim()),
  );
}

/**
 * The message and the trace, with each run of framework frames folded.
 * @param {Cause} cause
 * @param {string} [gist] stands for the message, which is then folded
 */
function causeTrace(cause, gist) {
  /** @type {Frame[][]} */
  const runs = [];
  for (const frame of cause.frames) {
    const last = runs.at(-1);
    if (frame.framework && last?.[0].framework) last.push(frame);
    else runs.push([frame]);
  }
  const lines = runs.map((frames) =>
    frames[0].framework
      ? el(
          "details",
          "",
          el("summary", "muted", counted(frames.length, "framework frame")),
          frames.map(frameLine),
        )
      : frameLine(frames[0]),
  );
  const others = cause.other_errors ? `\n(and ${counted(cause.other_errors, "more error")})` : "";
  const whole = el("pre", "", cause.message, others);
  const isShorter = gist && !gist.includes(cause.message.trim());
  return el(
    "div",
    "trace",
    gist ? el("pre", cause.detail?.includes("\n") ? "quoted" : "", gist) : whole,
    isShorter && el("details", "whole", el("summary", "muted", "The whole message"), whole),
    lines.length > 0 && el("div", "frames mono", lines),
  );
}

/** @param {[string, Child | Child[]][]} facts those with no value are left out */
function factList(facts) {
  const known = facts.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return el(
    "dl",
    "",
    known.flatMap(([label, value]) => [el("dt", "", label), el("dd", "", value)]),
  );
}

/** @param {string} command */
function commandBox(command) {
  const text = el("pre", "grow", command);
  const copy = button("Copy", async (pressed) => {
    getSelection()?.selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      pressed.textContent = "Copied";
    } catch {
      pressed.textContent = "Selected";
    }
  });
  return el("div", "row command", text, copy);
}

/**
 * @param {Failure} failure
 * @returns {[string, Child | Child[]][]}
 */
function judgementFacts(failure) {
  const { cause, clues, evidence, history, own_command, polluted_by, reproduce } =
    failure.judgement;
  const hit = /** @type {const} */ (["rank", "block", "thread"])
    .filter((part) => cause[part])
    .map((part) => `${part} ${cause[part]}`);
  const polluters = polluted_by.map((name) =>
    el("div", "", el("a", { class: "mono", href: hashOf({ test: name }) }, name)),
  );
  const { blame = [], blame_command, divergence } = failure.judgement;
  const hunks = blame.map(({ file, first_line, last_line }) =>
    el("div", "mono", `${file}:${first_line}${last_line > first_line ? `-${last_line}` : ""}`),
  );
  const past = history?.timeline && [
    timeline(history.timeline),
    el("span", "muted", ` the last ${counted(history.timeline.length, "commit")}, oldest first`),
  ];
  return [
    ["First hit", hit.join(", ")],
    [
      "Other access",
      cause.other_file && el("code", "", placeText(cause.other_file, cause.other_line)),
    ],
    ["Polluted by", polluters],
    [
      divergence?.confirmed ? "First wrong result" : "First difference",
      divergence && [
        divergence.kernel && el("code", "", divergence.kernel),
        divergence.file && el("code", "", ` ${placeText(divergence.file, divergence.line)}`),
        ` (${divergence.kind}), at launch ${divergence.launch} of ${divergence.launches}`,
      ],
    ],
    ["Passes without", hunks],
    ["Evidence", evidence && sentence(evidence)],
    ["On trunk", past],
    [clues.length > 1 ? "Clues" : "Clue", clues.map((clue) => el("div", "", sentence(clue)))],
    ["Reproduce", own_command && commandBox(own_command)],
    [
      own_command ? "If that passes" : "Reproduce",
      reproduce && reproduce !== own_command && commandBox(reproduce),
    ],
    ["Find the hunk", blame_command && commandBox(blame_command)],
  ];
}

/**
 * @param {Results} results
 * @param {Failure[]} failures
 */
function causeTests(results, failures) {
  const [lead] = failures;
  const lines = failures
    .slice(0, TESTS_SHOWN_PER_CAUSE)
    .map((test) =>
      el(
        "div",
        "row",
        testLink(test),
        results.platforms.length > 1 && el("span", "muted", test.platform),
        test.result !== lead.result && resultBadge(results, test.result),
      ),
    );
  const href = hashOf({ view: "tests", cause: String(lead.judgement.group + 1) });
  if (failures.length > lines.length) {
    lines.push(el("div", "", el("a", { href }, `All ${counted(failures.length, "failure")}`)));
  }
  return lines;
}

/**
 * @param {Results} results
 * @param {Failure[]} failures
 */
function causePlatforms(results, failures) {
  if (results.platforms.length < 2) return null;
  const hit = new Set(failures.map((test) => test.platform));
  const spared = results.platforms.filter((platform) => !hit.has(platform));
  const rest = spared.length ? `; not seen on ${spared.join(" · ")}` : " (all)";
  return [[...hit].join(" · "), el("span", "muted", rest)];
}

/** @param {Failure} failure */
function causeSection({ judgement, result }) {
  if (result === "infra") return "The machine's fault";
  return judgement.blocks ? "Blocking" : "Excused";
}

/**
 * Excused causes start folded.
 * @param {Results} results
 * @param {Failure[]} failures
 */
function causeCard(results, failures) {
  const [lead] = failures;
  const { cause, gist } = lead.judgement;
  const tone = RESULT_TONES.get(lead.result);
  return el(
    "details",
    { class: `card cause ${tone}`, open: causeSection(lead) === "Excused" ? "" : "open" },
    el(
      "summary",
      "row stop",
      resultBadge(results, lead.result),
      el("h3", "", causeTitle(results, cause, lead.judgement)),
      el("span", "muted grow gist", el("span", "", `${lead.name}: ${gist}`)),
      el("span", "muted count", counted(failures.length, "failure")),
    ),
    el(
      "div",
      "stack",
      causeTrace(cause, gist),
      factList([
        [failures.length > 1 ? "Tests" : "Test", causeTests(results, failures)],
        ["Platforms", causePlatforms(results, failures)],
        ...judgementFacts(lead),
      ]),
    ),
  );
}

/** @param {Results} results */
function differenceCards(results) {
  const titles = {
    vanished: "Vanished",
    "now-skipped": "Now skipped",
    fixed: "Fixed",
    "became-stable": "Quarantined, but now stable",
  };
  return Object.entries(titles).flatMap(([kind, title]) => {
    const matching = results.data.differences.filter((difference) => difference.kind === kind);
    const names = [...new Set(matching.map((difference) => difference.name))];
    if (!names.length) return [];
    const list = el("div", "");
    const more = showInParts(list, names, 20, (name) => el("div", "mono", name));
    return el("div", "card", el("h3", "", `${title} (${formatCount(names.length)})`), list, more);
  });
}

/** @param {Results} results */
function causesView(results) {
  const sections = ["Blocking", "The machine's fault", "Excused"].flatMap((title) => {
    const causes = results.causes.filter(([lead]) => causeSection(lead) === title);
    if (!causes.length) return [];
    const cards = el("div", "stack");
    const more = showInParts(cards, causes, 25, (failures) => causeCard(results, failures));
    return [
      el("h2", "", title, el("span", "joint", ` ${counted(causes.length, "cause")}`)),
      cards,
      more,
    ];
  });
  const differences = differenceCards(results);
  return el(
    "div",
    "stack",
    sections.length ? sections : el("p", "card muted", "No test failed."),
    differences.length > 0 && [el("h2", "", "Also different from trunk"), ...differences],
  );
}

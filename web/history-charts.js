// The small drawings of the trunk view.

/** @type {Record<string, {tone: Tone, height: number, word: string}>} */
const historyOutcomes = {
  p: { tone: "good", height: 8, word: "passed" },
  f: { tone: "broken", height: 20, word: "failed" },
  i: { tone: "flaky", height: 14, word: "failed and passed" },
  s: { tone: "plain", height: 3, word: "skipped" },
};

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Element[]} children
 */
function historyShape(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} classes
 * @param {string} label
 * @param {number} width of the coordinates; their height is 20
 * @param {Element[]} paths
 */
function historyDrawing(classes, label, width, paths) {
  const frame = { viewBox: `0 0 ${width} 20`, preserveAspectRatio: "none" };
  return historyShape("svg", { ...frame, class: classes, role: "img", "aria-label": label }, paths);
}

/**
 * A test's row of commits, as one path for each outcome so that long rows stay cheap.
 * @param {string} letters
 * @param {HistoryCommit[]} commits
 */
function historyStrip(letters, commits) {
  const paths = Object.entries(historyOutcomes).map(([letter, { tone, height }]) => {
    const cells = [...letters].map((found, at) =>
      found === letter ? `M${at} 20v-${height}h.78v${height}z` : "",
    );
    return historyShape("path", { class: tone, d: cells.join("") });
  });
  const failures = letters.replace(/[^fi]/g, "").length;
  const label = `failed in ${failures} of ${counted(letters.length, "commit")}`;
  const width = Math.max(letters.length, 30);
  const strip = el("div", "", historyDrawing("strip", label, width, paths));
  strip.addEventListener("mousemove", (event) => {
    const box = strip.getBoundingClientRect();
    const at = Math.floor(((event.clientX - box.left) / box.width) * width);
    const word = historyOutcomes[letters[at]]?.word ?? "no result";
    strip.title = commits[at] ? `${historyCommitLabel(commits[at])}: ${word}` : "";
  });
  return strip;
}

/**
 * A line over a scale that starts at zero.
 * @param {number[]} seconds
 * @param {string} classes
 */
function historyLine(seconds, classes = "chart") {
  const top = Math.max(...seconds, 1e-3);
  const values = seconds.length === 1 ? [seconds[0], seconds[0]] : seconds;
  const points = values.map((value, at) => `${at ? "L" : "M"}${at} ${20 - (19 * value) / top}`);
  const label = `from ${formatSeconds(values[0] ?? 0)} to ${formatSeconds(values.at(-1) ?? 0)}`;
  const line = historyShape("path", { d: points.join("") });
  return historyDrawing(classes, label, Math.max(values.length - 1, 1), [line]);
}

/** @param {HistoryCommit} commit */
function historyCommitLabel(commit) {
  const date = new Date(commit.time);
  const day = Number.isNaN(date.getTime()) ? "" : date.toISOString().slice(0, 10);
  return `${commit.id.slice(0, 10)} ${day}`;
}

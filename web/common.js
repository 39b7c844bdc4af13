// What both pages share. A page's scripts are joined into one, so these names are in its scope.
// Data enters the page only as text nodes and attribute values, never as markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {"good" | "bad" | "new-flaky" | "uncompared" | "warn" | "broken" | "flaky" | "unstable" | "plain"} Tone */

/** @returns {any} the page's JSON data */
function pageData() {
  document.getElementById("no-script")?.remove();
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes a string gives the classes
 * @param {(Child | Child[])[]} children empty values and false are left out
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value) element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @param {string} label
 * @param {(pressed: HTMLButtonElement) => void} action
 */
function button(label, action) {
  const element = el("button", { type: "button" }, label);
  element.addEventListener("click", () => action(element));
  return element;
}

/**
 * A link if `url` is http(s), otherwise only its content.
 * @param {string | null | undefined} url
 * @param {Child} content
 */
function outsideLink(url, content) {
  return url && /^https?:\/\//.test(url)
    ? el("a", { href: url, rel: "noreferrer" }, content)
    : el("span", "", content);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
function badge(tone, text) {
  return el("span", `badge ${tone}`, text);
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  const twoDigits = (/** @type {number} */ value) => String(Math.floor(value)).padStart(2, "0");
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${twoDigits(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${twoDigits((seconds / 60) % 60)} min`;
}

/**
 * A mark for each commit, oldest first.
 * @param {string} letters p passed, f failed, i did both, s skipped; any other has no result
 */
function timeline(letters) {
  /** @type {Record<string, [Tone, string]>} */
  const meanings = {
    p: ["good", "passed"],
    f: ["broken", "failed"],
    i: ["flaky", "failed and passed"],
    s: ["plain", "skipped"],
  };
  const marks = [...letters].map((letter) => {
    const [tone, title] = meanings[letter] ?? ["plain", "no result"];
    return el("i", { class: tone, title });
  });
  const failures = letters.replace(/[^fi]/g, "").length;
  const label = `failed in ${failures} of ${counted(letters.length, "commit")}`;
  return el("span", { class: "timeline", role: "img", "aria-label": label }, marks);
}

/**
 * Renders a long list a part at a time, which keeps a page quick however long the list is.
 * @template Item
 * @param {HTMLElement} parent receives the items
 * @param {Item[]} items
 * @param {number} step
 * @param {(item: Item) => HTMLElement} render
 * @returns {HTMLElement} the button for more, hidden once all are shown
 */
function showInParts(parent, items, step, render) {
  let shown = 0;
  const showNext = () => {
    const added = items.slice(shown, shown + step).map(render);
    parent.append(...added);
    shown += added.length;
    more.hidden = shown === items.length;
    more.textContent = `Show more (${formatCount(items.length - shown)} left)`;
    return added;
  };
  const more = button("", () => showNext()[0]?.querySelector("a")?.focus());
  showNext();
  return more;
}

/** Switches between light and dark, starting from the system's choice. */
function themeButton() {
  const root = document.documentElement;
  const isDark = () =>
    root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
  const label = () => (isDark() ? "Light" : "Dark");
  return button(label(), (pressed) => {
    root.dataset.theme = isDark() ? "light" : "dark";
    pressed.textContent = label();
  });
}

/**
 * Runs an action for each single key, unless the reader is typing.
 * @param {Record<string, () => void>} actions by KeyboardEvent.key
 */
function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("input, select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/**
 * Moves the focus through the visible elements that match.
 * @param {string} selector
 * @param {1 | -1} step
 */
function moveFocus(selector, step) {
  const all = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
  const stops = all.filter((element) => element.checkVisibility());
  const at = stops.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  stops[Math.max(0, Math.min(stops.length - 1, at + step))]?.focus();
}

// The data that runner/report/html.c writes: report.json's overview, a short row for every test,
// and report.json's object for those tests that have more to tell.

/**
 * @typedef {object} Frame
 * @property {"native" | "python" | "device"} language
 * @property {string | null} function
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} source
 * @property {string} [own_file]
 * @property {boolean} framework
 *
 * @typedef {{file: string, line: number | null, definition?: boolean}} Place
 *
 * @typedef {object} Cause
 * @property {string} kind
 * @property {string} message
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} kernel
 * @property {string} [detail]
 * @property {string} [other_file]
 * @property {number} [other_line]
 * @property {string} [rank]
 * @property {string} [block]
 * @property {string} [thread]
 * @property {number} [other_errors]
 * @property {boolean} [vague]
 * @property {Frame[]} frames
 *
 * @typedef {object} Attempt stands for `count` that went alike
 * @property {"change" | "trunk"} side
 * @property {string} purpose
 * @property {string} ending
 * @property {string} title
 * @property {string | null} method
 * @property {number} count
 * @property {number} duration
 * @property {boolean} source whether the reported cause comes from it
 * @property {Cause | null} cause
 * @property {{file: string, offset: number, length: number} | null} log
 * @property {string} [output] absent once the page has no more room
 * @property {boolean} [displaced]
 * @property {string} [note]
 * @property {string} [gpu]
 * @property {number} [gpu_memory_mib]
 * @property {string[]} [after]
 *
 * @typedef {object} Detail
 * @property {number} row
 * @property {string} scope
 * @property {string} [file]
 * @property {number} [line]
 * @property {Attempt[]} attempts
 *
 * @typedef {object} Judgement
 * @property {string} verdict
 * @property {boolean} blocks
 * @property {number} group
 * @property {Cause} cause
 * @property {string | null} url
 * @property {string | null} evidence
 * @property {string[]} clues
 * @property {{file: string, first_line: number, last_line: number}[]} [blame]
 * @property {string} [blame_command]
 * @property {Divergence} [divergence]
 * @property {string[]} polluted_by
 * @property {string | null} reproduce
 * @property {string | null} own_command
 * @property {string} gist
 * @property {Place | null} place
 * @property {{timeline: string | null} | null} history
 *
 * @typedef {object} Divergence
 * @property {string} kind
 * @property {string | null} kernel
 * @property {number} launch
 * @property {number} launches
 * @property {string | null} file
 * @property {number | null} line
 * @property {boolean} confirmed
 *
 * @typedef {object} Run
 * @property {string | null} label
 * @property {string | null} commit
 * @property {string | null} head
 * @property {string | null} base
 * @property {string | null} trunk
 * @property {string | null} variant
 * @property {string | null} job
 * @property {string | null} url
 * @property {number | null} started_at
 * @property {number | null} shard
 * @property {number | null} shards
 * @property {{gpu: string | null, gpu_count: number, driver: string | null, toolkit: string | null}} platform
 * @property {string[]} seeds
 * @property {boolean} imported
 * @property {boolean} ended
 * @property {number} duration
 * @property {number} first_pass
 * @property {number} trunk_build
 * @property {number} workers
 * @property {{name: string, framework: string | null, command: string[]}[]} suites
 * @property {{gpu: string | null, problem: string}[]} health
 *
 * @typedef {object} ReportData
 * @property {"clear" | "blocked" | "untrusted"} result
 * @property {string} answer
 * @property {string} headline
 * @property {string[]} distrust
 * @property {string[]} losses
 * @property {Run[]} runs
 * @property {{level: string, text: string}[]} notes
 * @property {{kind: string, suite: string, name: string}[]} differences
 * @property {Record<string, string>} words for kinds and verdicts
 * @property {{first: number, reruns: number, diagnosis: number, trunk: number}} spent
 * @property {[string, number, number, number, number, number][]} rows name, run, suite, status, microseconds, log
 * @property {(Detail & Partial<Judgement>)[]} details each cause's lead before its other tests
 *
 * @typedef {object} Test
 * @property {number} row
 * @property {string} name
 * @property {string} suite
 * @property {string} platform
 * @property {string} result the verdict of a failed test, otherwise its status
 * @property {number} seconds
 * @property {number} log
 * @property {Detail | null} detail
 * @property {Judgement | null} judgement
 *
 * @typedef {Test & {judgement: Judgement, detail: Detail}} Failure
 *
 * @typedef {object} Results
 * @property {ReportData} data
 * @property {Test[]} tests
 * @property {Failure[][]} causes blocking first, and in each the lead first
 * @property {string[]} suites
 * @property {string[]} platforms
 */

/** @type {Map<string, Tone>} every result, the most urgent first */
const RESULT_TONES = new Map([
  ["new", "bad"],
  ["new-flaky", "new-flaky"],
  ["uncompared", "uncompared"],
  ["infra", "warn"],
  ["not-run", "warn"],
  ["broken-on-trunk", "broken"],
  ["flaky", "flaky"],
  ["unstable", "unstable"],
  ["passed", "good"],
  ["skipped", "plain"],
]);

/**
 * @param {ReportData} data
 * @returns {Results}
 */
function loadResults(data) {
  const statuses = ["not-run", "passed", "failed", "skipped"];
  const platforms = data.runs.map((run) => run.label ?? run.platform.gpu ?? "");
  /** @type {Test[]} */
  const tests = data.rows.map(([name, run, suite, status, microseconds, log], row) => ({
    row,
    name,
    suite: data.runs[run].suites[suite].name,
    platform: platforms[run],
    result: statuses[status],
    seconds: microseconds / 1e6,
    log,
    detail: null,
    judgement: null,
  }));
  /** @type {Failure[][]} */
  const causes = [];
  for (const detail of data.details) {
    const test = tests[detail.row];
    test.detail = detail;
    if (detail.verdict) {
      test.judgement = /** @type {Judgement} */ (detail);
      test.result = detail.verdict;
      causes[test.judgement.group] ??= [];
      causes[test.judgement.group].push(/** @type {Failure} */ (test));
    }
  }
  const suites = new Set(data.runs.flatMap((run) => run.suites.map((suite) => suite.name)));
  return { data, tests, causes, suites: [...suites], platforms: [...new Set(platforms)] };
}

/**
 * @param {Results} results
 * @param {string} result
 */
function resultWords(results, result) {
  return results.data.words[result] ?? result.replace("-", " ");
}

/**
 * @param {Results} results
 * @param {string} result
 */
function resultBadge(results, result) {
  return badge(RESULT_TONES.get(result) ?? "plain", resultWords(results, result));
}

/**
 * @param {Test[]} tests
 * @returns {[string, number][]} each result that occurs and how often, the most urgent first
 */
function countResults(tests) {
  const counts = new Map([...RESULT_TONES.keys()].map((result) => [result, 0]));
  for (const test of tests) counts.set(test.result, (counts.get(test.result) ?? 0) + 1);
  return [...counts].filter(([, count]) => count);
}

/** @param {Record<string, string>} place */
function hashOf(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/**
 * The name finds a test in any later report too; the row tells apart tests that share one.
 * @param {Test} test
 */
function testLink(test) {
  const href = hashOf({ test: test.name, row: String(test.row) });
  return el("a", { class: "mono stop", href }, test.name);
}

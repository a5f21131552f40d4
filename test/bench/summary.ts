import { pathToFileURL } from 'node:url';
import { toJson } from '../../src/formats/json.ts';
import { toMarkdown } from '../../src/review/markdown.ts';
import { parsePlan } from '../../src/review/plan.ts';
import { summarise } from '../../src/review/summarise.ts';
import { toTerminal } from '../../src/review/terminal.ts';
import { chainPlan } from '../unit/review/plans.ts';
import { printTable, whole } from './table.ts';

const SIZES = [500, 5000, 20_000];
const WARM_UP = 3;
const ROUNDS = 11;

/** From the plan's JSON text to summary.json, summary.md and the log's lines. */
function measure(text: string) {
  const start = performance.now();
  const summary = summarise(parsePlan(text), { warnings: [], outputsBefore: {}, mask: (text) => text });
  const heading = { envName: 'bench', kind: 'plan' } as const;
  toMarkdown(summary, heading);
  toTerminal(summary, heading);
  const bytes = toJson(summary).length;
  return { ms: performance.now() - start, bytes };
}

export function benchSummary() {
  const plans = SIZES.map((size) => JSON.stringify(chainPlan(size)));
  const rounds = Array.from({ length: WARM_UP + ROUNDS }, () => plans.map(measure)).slice(WARM_UP);
  const medians = SIZES.map(
    (_, index) => rounds.map((round) => round[index]!).sort((a, b) => a.ms - b.ms)[ROUNDS >> 1]!,
  );
  const rows = medians.map(({ ms, bytes }, index) => [
    whole(SIZES[index]!),
    `${ms.toFixed(1)} ms`,
    whole(bytes / 1024, 'KB'),
  ]);
  printTable(`Summarising a plan (${ROUNDS} rounds)`, ['Resources', 'Time', 'summary.json'], rows);
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? '').href) benchSummary();

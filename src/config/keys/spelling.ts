import { distance } from 'fastest-levenshtein';
import type { Json } from '../../formats/json.ts';

const LONGEST_KEY = 64;

/** What other tools call a key. */
const synonyms = new Map([
  ...['plan', 'dryrun', 'dry', 'noop', 'preview', 'whatif', 'checkonly', 'noapply', 'skipapply'].map(
    (name) => [name, 'plan_only'] as const,
  ),
  ...['applyplan', 'planapply', 'useplan', 'savedplan'].map((name) => [name, 'plan_run'] as const),
  ['destroy', 'action'],
  ['preventdestroy', 'protect'],
]);

function squashed(key: string): string {
  return key
    .slice(0, LONGEST_KEY)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');
}

function sorted(letters: string): string {
  return letters.split('').sort().join('');
}

export function isTrue(value: Json | undefined): boolean {
  return value === true || (typeof value === 'string' && value.trim().toLowerCase() === 'true');
}

/** The name that `key` is, but for its case and separators. */
export function respelt(key: string, names: readonly string[]): string | undefined {
  return names.find((name) => squashed(name) === squashed(key));
}

/** The name that `key` is a slip for: other separators, letters or words out of order, or a letter or two wrong. */
export function misspelt(key: string, names: readonly string[]): string | undefined {
  const typed = squashed(key);
  // A word in its own right, one letter from `protect`.
  if (typed === 'project') return undefined;
  const slips = names.flatMap((name) => {
    const meant = squashed(name);
    const edits = distance(typed, meant);
    return edits <= (meant.length < 7 ? 1 : 2) || sorted(typed) === sorted(meant) ? [{ name, edits }] : [];
  });
  return slips.sort((a, b) => a.edits - b.edits)[0]?.name;
}

/** The put key for what an unknown key asks in other words, such as `dry_run: true` or `mode: plan`. */
export function paraphrased(key: string, value: Json): string | undefined {
  const typed = squashed(key);
  if (typed.includes('planrun')) return 'plan_run';
  // The net is wide here, since a miss would apply.
  const asksForPlan =
    typed.includes('planonly') ||
    (isTrue(value) && (typed.includes('plan') || distance(typed, 'planonly') <= 4)) ||
    (['mode', 'command', 'cmd', 'operation'].includes(typed) && value === 'plan') ||
    (['apply', 'autoapprove'].includes(typed) && !isTrue(value));
  return synonyms.get(typed) ?? (asksForPlan ? 'plan_only' : undefined);
}

import { knownActions } from './actions.ts';
import type { Summary } from './summary.ts';
import { counted } from './wording.ts';

const order = ['destroy', 'replace', 'forget', 'change', 'add', 'import', 'move'] as const;

/** The summary in one line, dangerous changes first. It holds numbers and no text from the plan. */
export function headline(summary: Summary): string {
  const { changed, status, errors = [], counts, resources, outputs, drift, invocations = [], warnings } = summary;
  if (status === 'failed') return `Failed with ${counted(errors.length, 'error')}`;
  const unknown = resources.filter(({ action }) => !knownActions.includes(action)).length;
  const changedOutputs = outputs.filter(({ action }) => action !== 'no-op').length;
  const changes = [
    unknown > 0 && counted(unknown, 'unknown action'),
    ...order.map((kind) => counts[kind] > 0 && `${counts[kind]} to ${kind}`),
    changedOutputs > 0 && counted(changedOutputs, 'output change'),
    invocations.length > 0 && `${counted(invocations.length, 'action')} to invoke`,
  ].filter(Boolean);
  return [
    (status ? 'Refused: ' : '') +
      (changes.join(', ') || (changed ? 'Changed, with no details recorded' : 'No changes')),
    drift.length > 0 && `${drift.length} changed outside Terraform`,
    warnings.length > 0 && counted(warnings.length, 'warning'),
  ]
    .filter(Boolean)
    .join('; ');
}

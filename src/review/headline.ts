import { knownActions } from './actions.ts';
import type { Summary } from './summary.ts';
import { counted } from './wording.ts';

const order = ['destroy', 'replace', 'forget', 'change', 'add', 'import', 'move'] as const;

/** The summary in one line, dangerous changes first. It holds numbers and no text from the plan. */
export function headline({ changed, counts, resources, outputs, drift, warnings }: Summary): string {
  const unknown = resources.filter(({ action }) => !knownActions.includes(action)).length;
  const changedOutputs = outputs.filter(({ action }) => action !== 'no-op').length;
  const changes = [
    unknown > 0 && counted(unknown, 'unknown action'),
    ...order.map((kind) => counts[kind] > 0 && `${counts[kind]} to ${kind}`),
    changedOutputs > 0 && counted(changedOutputs, 'output change'),
  ].filter(Boolean);
  return [
    changes.join(', ') || (changed ? 'Changed, with no details recorded' : 'No changes'),
    drift.length > 0 && `${drift.length} changed outside Terraform`,
    warnings.length > 0 && counted(warnings.length, 'warning'),
  ]
    .filter(Boolean)
    .join('; ');
}

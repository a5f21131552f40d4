import { toJson } from '../formats/json.ts';
import { isDangerous, safety } from './actions.ts';
import type { Summary } from './summary.ts';

export interface Heading {
  envName: string;
  kind: 'plan' | 'apply' | 'destroy';
}

export const titles = { plan: 'Plan for', apply: 'Apply of', destroy: 'Destroy of' } as const;

/** All three members hold text from the plan, which a renderer must make harmless. */
export interface Entry {
  action?: string;
  text: string;
  because: string[];
}

export interface Section {
  title: string;
  entries: Entry[];
}

/** What every rendering shows, in order. The first section is that of the dangerous changes. */
export function sections(summary: Summary): [Section, ...Section[]] {
  const changes = summary.resources
    .map(({ address, action, because }) => ({ action, text: address, because }))
    .sort((a, b) => safety(a.action) - safety(b.action));
  const outputs = summary.outputs
    .map((output) => ({ action: output.action, text: outputText(output), because: [] }))
    .sort((a, b) => safety(a.action) - safety(b.action));
  return [
    { title: 'Dangerous changes', entries: withoutRepeats(changes.filter(({ action }) => isDangerous(action))) },
    {
      title: 'Read only at apply time',
      entries: summary.deferred_reads.map(({ address, because }) => ({ text: address, because })),
    },
    { title: 'Warnings', entries: summary.warnings.map((text) => ({ text, because: [] })) },
    { title: 'Changes', entries: changes.filter(({ action }) => !isDangerous(action)) },
    { title: 'Outputs', entries: outputs },
    {
      title: 'Changed outside Terraform',
      entries: summary.drift.map(({ address, action }) => ({ action, text: address, because: [] })),
    },
  ];
}

/** The instances of a resource mostly share their causes, which are then worth reading once. */
function withoutRepeats(entries: Entry[]): Entry[] {
  const causes = entries.map(({ text, because }) => because.join('\n').replaceAll(text, ''));
  return entries.map((entry, position) => {
    const repeats = entry.because.length > 1 && causes[position] === causes[position - 1];
    return repeats ? { ...entry, because: ['For the same reasons as the one above.'] } : entry;
  });
}

function outputText({ name, action, known, value }: Summary['outputs'][number]): string {
  if (action === 'delete') return name;
  if (value !== undefined) return `${name} = ${toJson(value)}`;
  return `${name} = ${known ? '(sensitive)' : '(known after apply)'}`;
}

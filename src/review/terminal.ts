import type { Colour } from '../log/log.ts';
import { isDangerous, knownActions } from './actions.ts';
import { fit } from './fit.ts';
import { headline } from './headline.ts';
import { sections, titles, type Entry, type Heading } from './sections.ts';
import type { Summary } from './summary.ts';
import { oneLine } from './wording.ts';

export interface Line {
  text: string;
  colour?: Colour;
}

// Lines for entries; the headings and the notes on what was left out come on top.
const ROOM = 25;
// However many changes are dangerous, there is room to say why.
const RESERVE = 55;
const LONGEST_TEXT = 400;

/** The summary for the end of a build's log. */
export function toTerminal(summary: Summary, { envName, kind }: Heading): Line[] {
  const outputs = summary.outputs.filter(({ action }) => action !== 'no-op');
  const shown = fit(sections({ ...summary, outputs }), ROOM, ({ because }) => 1 + because.length, RESERVE);
  return [
    { text: `${titles[kind]} ${oneLine(envName, LONGEST_TEXT)}: ${headline(summary)}`, colour: 'bold' },
    ...shown.flatMap(({ title, entries, leftOut }): Line[] => [
      { text: `${title}:`, colour: 'bold' },
      ...entries.flatMap(lines),
      ...(leftOut ? [{ text: `  ${leftOut}` }] : []),
    ]),
  ];
}

function lines({ action, text, because }: Entry): Line[] {
  return [
    { text: `  ${oneLine(label(action) + text, LONGEST_TEXT)}`, colour: colourOf(action) },
    ...because.map((sentence) => ({ text: `      ${oneLine(sentence, LONGEST_TEXT)}` })),
  ];
}

function label(action: string | undefined): string {
  if (action === undefined) return '';
  return knownActions.includes(action) ? action.padEnd(8) : `unknown action (${action}) `;
}

function colourOf(action: string | undefined): Colour {
  if (action === undefined || action === 'update' || action === 'forget') return 'yellow';
  if (isDangerous(action)) return 'red';
  return action === 'create' ? 'green' : 'cyan';
}

import { knownActions } from './actions.ts';
import { fit } from './fit.ts';
import { headline } from './headline.ts';
import { sections, titles, type Entry, type Heading } from './sections.ts';
import type { Summary } from './summary.ts';
import { oneLine } from './wording.ts';

// Of 60,000 characters, the rest is for the headings and the notes on what was left out.
const ROOM = 57_000;
const LONGEST_TEXT = 1000;

/** The summary as a pull-request comment. */
export function toMarkdown(summary: Summary, { envName, kind }: Heading): string {
  const blocks = fit(sections(summary), ROOM, (entry) => item(entry).length).flatMap(({ title, entries, leftOut }) => [
    `### ${title}\n`,
    entries.map(item).join(''),
    leftOut && `_${leftOut}_\n`,
  ]);
  return [`## ${titles[kind]} ${code(envName, 200)}\n`, `**${headline(summary)}**\n`, ...blocks]
    .filter(Boolean)
    .join('\n');
}

function item({ action, text, because }: Entry): string {
  const lines = [`- ${label(action)}${code(text)}`, ...because.map((sentence) => `  - ${code(sentence)}`)];
  return `${lines.join('\n')}\n`;
}

function label(action: string | undefined): string {
  if (action === undefined) return '';
  return knownActions.includes(action) ? `**${action}** ` : `**unknown action** ${code(action)} `;
}

/**
 * Only a code span stops mentions and bare links as well as markup. Backticks are spelled as in JSON, since
 * renderers differ in how long a fence may be.
 */
function code(text: string, length = LONGEST_TEXT): string {
  return `\`${oneLine(text, length).replaceAll('`', '\\u0060') || ' '}\``;
}

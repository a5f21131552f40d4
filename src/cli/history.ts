import { openBackend } from '../steps/open-backend.ts';
import { checkSettings } from '../config/check.ts';
import { Failure } from '../failure.ts';
import { isObject, type JsonObject } from '../formats/json.ts';
import type { Entry } from '../history/history-index.ts';
import { pendingPlan } from '../history/links.ts';
import { printable } from '../log/log.ts';

/** An environment's revisions, the oldest first, and then the runs that are marked. */
export async function historyTable(request: JsonObject, name: string | undefined): Promise<string> {
  const source = name && isObject(request.source) ? { ...request.source, env_name: name } : (request.source ?? null);
  const settings = checkSettings({ source, version: request.version ?? null });
  const envName = settings?.envName ?? settings?.version?.env_name;
  if (!settings || !envName) throw new Failure('history needs an environment: name it, or set source.env_name.');

  const { history } = (await openBackend(settings.source)).environment(envName);
  const index = await history.index();
  if (index.entries.length + index.marks.length === 0) return `${envName} has no history at ${history.location}.\n`;

  const pending = pendingPlan(index);
  const kind = (entry: Entry): string => {
    const notes = [
      entry.destroy && 'destroy',
      entry.speculative && 'speculative',
      entry === pending && 'pending',
    ].filter(Boolean);
    return notes.length > 0 ? `${entry.kind} (${notes.join(', ')})` : entry.kind;
  };
  const time = (at: string): string => at.replace(/\.\d+Z$/, 'Z');
  return table([
    ['REVISION', 'KIND', 'TIME', 'BUILD', 'CHANGES'],
    ...index.entries.map((entry) => [
      entry.revision,
      kind(entry),
      time(entry.at),
      entry.buildName ?? '-',
      entry.headline,
    ]),
    ...index.marks.map(({ seen, buildName }) => ['-', 'running', time(seen), buildName ?? '-', '-']),
  ]);
}

function table(cells: string[][]): string {
  const rows = cells.map((row) => row.map((cell) => printable(cell).replace(/\s/g, ' ')));
  const widths = rows.reduce((most, row) => row.map((cell, column) => Math.max(cell.length, most[column] ?? 0)), [0]);
  return rows
    .map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join('  ')
          .trimEnd()}\n`,
    )
    .join('');
}

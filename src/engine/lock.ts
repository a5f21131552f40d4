import { stripVTControlCharacters } from 'node:util';
import { Failure } from '../failure.ts';

/** The state is locked by someone else. */
export class Locked extends Failure {
  readonly id: string;

  constructor(id: string, message: string) {
    super(message);
    this.id = id;
  }
}

/** Terraform describes a lock that it could not take in prose alone, also with `-json`. */
export function lockFailure(output: string, now = new Date()): Locked | undefined {
  const text = stripVTControlCharacters(output);
  const info = text.slice(text.lastIndexOf('Lock Info:'));
  const field = (name: string): string | undefined => new RegExp(`\\b${name}: +(\\S.*)`).exec(info)?.[1]?.trim();
  const id = field('ID');
  if (!id || /releasing the state lock/i.test(text)) return undefined;

  const created = Date.parse(field('Created')?.replace(/^(\S+) ([\d:]+)\S* ([+-]\d{4}).*/, '$1T$2$3') ?? '');
  const age = Number.isNaN(created) ? 'an unknown time' : duration(now.getTime() - created);
  return new Locked(
    id,
    `The state is locked by ${field('Who') ?? 'an unknown holder'}, and has been for ${age} (lock ID ${id}). ` +
      "If that run is still going, wait, or set lock_timeout. If it is dead, add this to the put's params:\n" +
      `  force_unlock: "${id}"`,
  );
}

function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

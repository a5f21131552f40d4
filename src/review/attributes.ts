import { isDeepStrictEqual } from 'node:util';
import { isObject, type Json } from '../formats/json.ts';
import type { Change } from './plan.ts';

export function child(value: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(value)) return value[Number(key)];
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function keysOf(value: Json | undefined): string[] {
  return Array.isArray(value) || isObject(value) ? Object.keys(value) : [];
}

/** Whether a tree of marks, such as `after_unknown`, marks any part. */
export function hasMark(marks: Json | undefined): boolean {
  return marks === true || keysOf(marks).some((key) => hasMark(child(marks, key)));
}

/** The part of a change at a path. A mark on a value holds for all that is in it. */
export function narrow(change: Change, path: string[]): Change {
  const marksAt = (marks: Json | undefined, key: string): Json | undefined => marks === true || child(marks, key);
  return path.reduce<Change>(
    (outer, key) => ({
      actions: outer.actions,
      before: child(outer.before, key),
      after: child(outer.after, key),
      after_unknown: marksAt(outer.after_unknown, key),
      before_sensitive: marksAt(outer.before_sensitive, key),
      after_sensitive: marksAt(outer.after_sensitive, key),
    }),
    change,
  );
}

export function attributesOf({ before, after, after_unknown }: Change): string[] {
  return [...new Set([before, after, after_unknown].flatMap(keysOf))];
}

export function isUnknown(change: Change): boolean {
  return hasMark(change.after_unknown);
}

/** Whether a part that is known already differs from what it was. */
export function differs(change: Change): boolean {
  if (change.after_unknown === true) return false;
  if (!isUnknown(change)) return !isDeepStrictEqual(change.before ?? null, change.after ?? null);
  return attributesOf(change).some((key) => differs(narrow(change, [key])));
}

/** One of `replace_paths`, cut at a set's element and at a sensitive value, whose keys are secret too. */
export function showablePath(change: Change, steps: Json[]): string[] {
  const path: string[] = [];
  for (const step of steps) {
    if (typeof step !== 'string' && typeof step !== 'number') break;
    const { before_sensitive, after_sensitive } = narrow(change, path);
    if (path.length > 0 && (before_sensitive === true || after_sensitive === true)) break;
    path.push(String(step));
  }
  return path;
}

import { isDeepStrictEqual } from 'node:util';
import { isObject, type Json, type JsonObject } from '../formats/json.ts';
import type { Change } from './plan.ts';

/** Keys into a value. Besides real keys, it may hold `ANY`, and may end with `EXISTS` or `IS_NULL`. */
export type Path = readonly string[];

/** Stands for every key, where it is not known which is used. */
export const ANY = '\0any';
/** Only whether there is something at the path matters, not what: `length(a)` uses `a` at `[ANY, EXISTS]`. */
export const EXISTS = '\0exists';
/** Only whether the value at the path is null matters, as in `a != null`. */
export const IS_NULL = '\0null';

export function isContainer(value: Json | undefined): value is Json[] | JsonObject {
  return Array.isArray(value) || isObject(value);
}

export function child(value: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(value)) return value[Number(key)];
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function keysOf(value: Json | undefined): string[] {
  return isContainer(value) ? Object.keys(value) : [];
}

/** The state file wraps an attribute that may be of any type, and the plan does not. */
export function untyped(value: Json | undefined): Json | undefined {
  return keysOf(value).sort().join() === 'type,value' ? child(value, 'value') : value;
}

/** Whether a tree of marks, such as `after_unknown`, marks any part. */
export function hasMark(marks: Json | undefined): boolean {
  return marks === true || keysOf(marks).some((key) => hasMark(child(marks, key)));
}

/** The part of a change at a path. A mark on a value holds for all that is in it. */
export function narrow(change: Change, path: Path): Change {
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

/** Whether the part at a path differs or is unknown. */
export function changesAt(change: Change, [key, ...rest]: Path): boolean {
  const { before, after } = change;
  if (key === EXISTS) return (before === undefined) !== (after === undefined && !change.after_unknown);
  if (key === IS_NULL) {
    return change.after_unknown === true || ((before ?? null) === null) !== ((after ?? null) === null);
  }
  if (key === undefined || change.after_unknown === true || ![before, after].some(isContainer)) {
    return isUnknown(change) || differs(change);
  }
  // JSON writes a set as a list, and a set's keys are its values.
  const mayBeSet = [before, after].every((side) => Array.isArray(side) && !side.some(isContainer));
  if (mayBeSet && key === ANY) return changesAt(change, []);
  if (mayBeSet && !/^\d+$/.test(key)) return (before as Json[]).includes(key) !== (after as Json[]).includes(key);
  return (key === ANY ? attributesOf(change) : [key]).some((name) => changesAt(narrow(change, [name]), rest));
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

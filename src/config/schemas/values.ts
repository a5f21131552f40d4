import {
  array,
  boolean,
  globalRegistry,
  int,
  minimum,
  optional,
  record,
  regex,
  string,
  union,
  number,
  unknown,
} from 'zod/mini';
import type * as z from 'zod/mini';

const NOT_TEXT = 'must be text. Check its indentation, or put it in quotes.';

/** An optional key. Its description goes into the manual and the JSON Schemas. */
export function key<T extends z.ZodMiniType>(value: T, description: string): z.ZodMiniOptional<T> {
  const schema = optional(value);
  globalRegistry.add(schema, { description });
  return schema;
}

/** A key whose absence is refused. */
export function requiredText(description: string): z.ZodMiniString<string> {
  const schema = string(NOT_TEXT);
  globalRegistry.add(schema, { description });
  return schema;
}

export function count(least: number): z.ZodMiniNumberFormat {
  const problem = `must be a whole number, ${least} or more.`;
  return int(problem).check(minimum(least, problem));
}

export function matching(pattern: RegExp, problem: string): z.ZodMiniString<string> {
  return string(problem).check(regex(pattern, problem));
}

export const flag = boolean('must be `true` or `false`.');
export const text = string(NOT_TEXT);
export const texts = array(text);
export const anyMap = record(string(), unknown());
export const scalarMap = record(
  string(),
  union([string(), number(), boolean()], 'must be text, a number or a boolean. Put JSON in quotes.'),
);

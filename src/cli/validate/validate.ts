import { Failure } from '../../failure.ts';
import { FileFailure, readText } from '../../formats/text.ts';
import { parseYaml } from '../../formats/yaml.ts';
import { printable } from '../../log/log.ts';
import { counted } from '../../review/wording.ts';
import { cachedGets } from './cached-gets.ts';
import { resourceProblems, useProblems, type Problem } from './key-problems.ts';
import { findResources, findUses } from './pipeline.ts';

export interface Validation {
  lines: string[];
  /** Warnings alone leave this true. */
  ok: boolean;
}

/** Checks each use of this resource type in a pipeline. `typeNames` are further names that the type has there. */
export function validate(path: string, typeNames: string[]): Validation {
  try {
    const { lines, ok } = validateText(readText(path, path), path, typeNames);
    return { lines: lines.map(printable), ok };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const line = error instanceof FileFailure ? `${path}:${error.line}: ${error.problem}` : error.message;
    return { lines: [line], ok: false };
  }
}

function validateText(text: string, path: string, typeNames: string[]): Validation {
  const problems: Problem[] = [];
  // Old `{{vars}}` are not valid YAML values, and mean the same as `((vars))`.
  const pipeline = parseYaml(text.replace(/\{\{([-\w\p{L}]+)\}\}/gu, '(($1))'), path, (line, message) =>
    problems.push({ line, message, refused: false }),
  );
  const resources = findResources(pipeline, typeNames);
  if (resources.length === 0) {
    const advice = 'If the type has another name in this pipeline, give it with --type.';
    return { lines: [`${path}: found no resource of this type. ${advice}`], ok: typeNames.length === 0 };
  }

  const uses = findUses(pipeline, resources);
  const all = [...problems, ...resources.flatMap(resourceProblems), ...uses.flatMap(useProblems), ...cachedGets(uses)];
  const lines = all
    .sort((a, b) => a.line - b.line)
    .map(({ line, message, refused }) => `${path}:${line}: ${refused ? '' : 'warning: '}${message}`);
  const ok = !all.some(({ refused }) => refused);
  const checked = `${path}: no errors in ${counted(resources.length, 'resource')} and ${counted(uses.length, 'step')}.`;
  // An anchor that many steps use is reported once.
  return { lines: [...new Set(lines), ...(ok ? [checked] : [])], ok };
}

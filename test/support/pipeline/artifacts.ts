import { cpSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { parse } from 'yaml';
import { scratchDir } from '../scratch.ts';
import type { LoadVar, Put } from './config.ts';
import { StepFailed } from './resource-type.ts';

/** The folders that a build's steps have produced, by name. */
export class Artifacts extends Map<string, string> {
  /** A container's working directory. It holds copies, so no step changes what another one sees. */
  mount(names: string[]): string {
    const dir = scratchDir('build');
    for (const name of names) cpSync(this.folder(name), join(dir, name), { recursive: true });
    return dir;
  }

  /** Without `inputs:`, those that start a path in the params, as written: a var hides its path. */
  inputsOf({ inputs, params }: Put): string[] {
    if (Array.isArray(inputs)) return inputs;
    const named = strings(params).map((path) => path.split('/').find((part) => part !== '.' && part !== '..'));
    return [...this.keys()].filter((name) => inputs === 'all' || named.includes(name));
  }

  read(path: string): string {
    const [name = '', ...rest] = path.split('/');
    return readFileSync(join(this.folder(name), ...rest), 'utf8');
  }

  load({ file, format }: LoadVar): unknown {
    const text = this.read(file);
    const chosen = format ?? extname(file).slice(1);
    if (chosen === 'json') return JSON.parse(text);
    if (chosen === 'yaml' || chosen === 'yml') return parse(text);
    return format === 'raw' ? text : text.trim();
  }

  private folder(name: string): string {
    const folder = this.get(name);
    if (!folder) throw new StepFailed(`missing input: ${name}`);
    return folder;
  }
}

function strings(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(strings) : [];
}

import { cpSync, existsSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { parse } from 'yaml';
import { scratchDir } from '../scratch.ts';
import type { LoadVar, Put } from './config.ts';
import { StepErrored } from './resource-type.ts';

/** The folders that a build's steps have produced, by name. */
export class Artifacts extends Map<string, string> {
  /** A container's working directory. It holds copies, so no step changes what another one sees. */
  mount(names: string[]): string {
    const dir = scratchDir('build');
    for (const name of names) this.copy(name, join(dir, name));
    return dir;
  }

  copy(name: string, to: string): void {
    cpSync(this.folder(name), to, { recursive: true, verbatimSymlinks: true });
  }

  /** Without `inputs:`, those that start a path in the params, as written: a var hides its path. */
  inputsOf({ inputs, params }: Put): string[] {
    if (Array.isArray(inputs)) return inputs;
    const named = strings(params).map((path) => path.split('/').find((part) => part !== '.' && part !== '..'));
    return [...this.keys()].filter((name) => inputs === 'all' || named.includes(name));
  }

  read(path: string): string {
    return readFileSync(this.path(path), 'utf8');
  }

  load({ file, format }: LoadVar): unknown {
    if (!existsSync(this.path(file))) throw new StepErrored(`file not found: ${file}`);
    const text = this.read(file);
    const chosen = format ?? extname(file).slice(1);
    if (chosen === 'json') return JSON.parse(text);
    if (chosen === 'yaml' || chosen === 'yml') return parse(text);
    return format === 'raw' ? text : text.trim();
  }

  private path(path: string): string {
    const [name = '', ...rest] = path.split('/');
    return join(this.folder(name), ...rest);
  }

  private folder(name: string): string {
    const folder = this.get(name);
    if (!folder) throw new StepErrored(`missing input: ${name}`);
    return folder;
  }
}

/** Every string in a value, however deep. */
export function strings(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(strings) : [];
}

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../formats/text.ts';
import { parseHclModule, parseJsonModule, type VariableBlock } from './module-file.ts';
import { readLayer, type VariableLayer } from './variable-layer.ts';

export interface Declaration extends VariableBlock {
  sensitive: boolean;
  ephemeral: boolean;
  type: string | undefined;
}

export interface Declarations {
  variables: Map<string, Declaration>;
  /** The module has a `terraform { encryption { } }` block. */
  encrypted: boolean;
  /** The var files that Terraform loads by itself. */
  autoLayers?: VariableLayer[];
}

const MODULE_FILE = /^[^.].*\.(tf|tofu)(\.json)?$/;
const OVERRIDE_FILE = /(^|_)override\.(tf|tofu)(\.json)?$/;
const AUTO_VAR_FILE = /(^terraform|\.auto)\.tfvars(\.json)?$/;

export function isConfiguration(name: string): boolean {
  return MODULE_FILE.test(name);
}

/** What the root module declares. A file that cannot be read is passed over: Terraform reports it better. */
export function readDeclarations(dir: string): Declarations {
  const names = readdirSync(dir).sort();
  const moduleFiles = names.filter(isConfiguration);
  const overrides = moduleFiles.filter((name) => OVERRIDE_FILE.test(name));
  const variables = new Map<string, Declaration>();
  let encrypted = false;
  for (const file of [...moduleFiles.filter((name) => !overrides.includes(name)), ...overrides]) {
    const parse = file.endsWith('.json') ? parseJsonModule : parseHclModule;
    const module = ifReadable(() => parse(readText(join(dir, file), file)));
    encrypted ||= module?.encrypted ?? false;
    for (const [name, block] of module?.variables ?? []) {
      const earlier = variables.get(name) ?? { sensitive: false, ephemeral: false, type: undefined };
      variables.set(name, { ...earlier, ...block });
    }
  }
  const autoLayers = names
    .filter((name) => AUTO_VAR_FILE.test(name))
    .flatMap((name) => ifReadable(() => readLayer({ path: join(dir, name), label: name })) ?? []);
  return { variables, encrypted, autoLayers };
}

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

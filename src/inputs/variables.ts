import { mkdtempSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { literals } from '../formats/hcl-literals.ts';
import { parseType, type HclType } from '../formats/hcl-type.ts';
import { toJson, type JsonObject } from '../formats/json.ts';
import type { Declarations } from './declarations.ts';
import type { InputFile } from './map-file.ts';
import { readLayer, type VariableLayer } from './variable-layer.ts';
import { fromJson, fromYaml, leavesIn } from './variable-values.ts';

export interface WrittenVariables {
  /** For `-var-file`, lowest precedence first. */
  files: string[];
  /** The ephemeral variables alone: a saved plan does not hold them, so its apply needs them again. */
  ephemeralFiles: string[];
  /** The strings and numbers in every value of a sensitive or ephemeral variable. */
  secrets: string[];
}

export function jsonLayer(values: JsonObject): VariableLayer {
  return { format: 'json', values };
}

/** Reads and checks `vars` and `var_files`, lowest precedence first. Nothing is written. */
export function readVariables(vars: JsonObject, files: InputFile[]): VariableLayer[] {
  return [jsonLayer(vars), ...files.map(readLayer)];
}

export function writeVariables(
  layers: VariableLayer[],
  declarations: Declarations,
  privateDir: string,
  env: Readonly<Record<string, string>>,
): WrittenVariables {
  const dir = mkdtempSync(join(privateDir, 'vars-'));
  const write = (prefix: string, chosen?: (name: string) => boolean): string[] =>
    layers.flatMap((layer, index) => {
      const content = render(layer, declarations, chosen);
      if (!content) return [];
      // Terraform's messages name the copy, so it keeps the name of an HCL original.
      const name = layer.format === 'hcl' ? basename(layer.path).slice(-100) : 'vars.tfvars.json';
      const path = join(dir, `${prefix}${index}-${name}`);
      writeFileSync(path, content, { mode: 0o600 });
      return [path];
    });
  return {
    files: write(''),
    ephemeralFiles: write('ephemeral-', (name) => declarations.variables.get(name)?.ephemeral ?? false),
    secrets: secretsOf(layers, declarations, env),
  };
}

/** A layer, or its chosen variables, as the content of a var file. Empty if there are none. */
function render(layer: VariableLayer, { variables }: Declarations, chosen?: (name: string) => boolean): string {
  if (layer.format === 'hcl') {
    if (!chosen) return `${layer.text}\n`;
    return layer.attributes.map(({ name, raw }) => (chosen(name) ? `${name} = ${raw}\n` : '')).join('');
  }
  const typeOf = (name: string): HclType | undefined => {
    const declared = variables.get(name);
    return parseType(declared?.type ?? (declared?.defaultsToBool ? 'bool' : ''));
  };
  const isChosen = ([name]: [string, unknown]): boolean => chosen?.(name) ?? true;
  const values =
    layer.format === 'json'
      ? Object.entries(layer.values)
          .filter(isChosen)
          .map(([name, value]) => [name, fromJson(value, typeOf(name))])
      : [...layer.entries].filter(isChosen).map(([name, { value }]) => [name, fromYaml(value, typeOf(name))]);
  // One value a line, since Terraform quotes the whole line of a value that it refuses.
  return values.length > 0 ? toJson(Object.fromEntries(values), 1) : '';
}

function secretsOf(
  layers: VariableLayer[],
  declarations: Declarations,
  env: Readonly<Record<string, string>>,
): string[] {
  const hidden = new Map([...declarations.variables].filter(([, { sensitive, ephemeral }]) => sensitive || ephemeral));
  const inLayers = [...layers, ...(declarations.autoLayers ?? [])].flatMap((layer) =>
    leavesIn(layer, (name) => hidden.has(name)),
  );
  const elsewhere = [...hidden].flatMap(([name, { defaultLeaves = [] }]) => {
    const text = env[`TF_VAR_${name}`] ?? '';
    return [...defaultLeaves, text, ...(/^\s*[[{]/.test(text) ? literals(text) : [])];
  });
  return [...new Set([...inLayers, ...elsewhere])].filter(Boolean);
}

import { outline } from '../formats/hcl.ts';
import { isObject, parseJson, type Json, type JsonObject } from '../formats/json.ts';
import { FileFailure, readText } from '../formats/text.ts';
import type { YamlEntries } from '../formats/yaml.ts';
import { limits } from '../limits.ts';
import { parseMapFile, type InputFile } from './map-file.ts';

/** The values from one origin, as written. What they mean depends on the variables' declared types. */
export type VariableLayer =
  | { format: 'json'; values: JsonObject }
  | { format: 'yaml'; entries: YamlEntries }
  | { format: 'hcl'; path: string; text: string; attributes: { name: string; raw: string }[] };

export function readLayer({ path, label }: InputFile): VariableLayer {
  const text = readText(path, label);
  if (/\.tfvars$/i.test(path)) return hclLayer(text, { path, label });
  const values = strictJson(text);
  if (values) return { format: 'json', values };
  const expected = 'names to values, written `name: value`. For `name = value`, end its name with `.tfvars`.';
  return { format: 'yaml', entries: parseMapFile(text, label, expected) };
}

/** In JSON, unlike YAML, `1.10` is a number beyond doubt. Any fault is left to the YAML reader, which names the line. */
function strictJson(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isObject(value) && fits(value, limits.nesting) ? value : undefined;
  } catch {
    return undefined;
  }
}

function fits(value: Json, levels: number): boolean {
  if (!isObject(value) && !Array.isArray(value)) return true;
  return levels > 0 && Object.values(value).every((item) => fits(item, levels - 1));
}

// Terraform would report these faults too, but against a temporary copy, and it quotes the line.
function hclLayer(text: string, { path, label }: InputFile): VariableLayer {
  const { attributes, blocks, fault } = outline(text);
  const failure = (offset: number, problem: string): FileFailure =>
    new FileFailure(label, text.slice(0, offset).split('\n').length, problem);
  const stray = fault ?? blocks[0]?.start;
  if (stray !== undefined) {
    const problem =
      'a `.tfvars` file holds only `name = value`. Close each quote and bracket, and end the line after `<<EOT`.';
    throw failure(stray, problem);
  }
  const names = new Set<string>();
  for (const { name, start } of attributes) {
    if (names.has(name)) throw failure(start, 'this variable is set a second time. Remove one.');
    names.add(name);
  }
  return { format: 'hcl', path, text, attributes };
}

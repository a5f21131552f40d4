import { literals } from '../formats/hcl-literals.ts';
import { outline, type HclBody } from '../formats/hcl.ts';
import { isObject, leaves, parseJson, type Json } from '../formats/json.ts';

/** What one `variable` block says. An argument that it lacks is absent, so that an override changes only its own. */
export interface VariableBlock {
  sensitive?: boolean;
  ephemeral?: boolean;
  type?: string;
  /** The strings and numbers in the default. */
  defaultLeaves?: string[];
  /** Without a type, this is the sign that `yes` means `true`. */
  defaultsToBool?: boolean;
}

export interface ModuleFile {
  variables: [name: string, block: VariableBlock][];
  encrypted: boolean;
}

export function parseHclModule(text: string): ModuleFile {
  const { blocks } = outline(text);
  return {
    variables: blocks.flatMap(({ type, labels: [name], body }) =>
      type === 'variable' && name !== undefined ? [[name, hclVariable(body)]] : [],
    ),
    encrypted: blocks.some(
      ({ type, body }) => type === 'terraform' && body.blocks.some((inner) => inner.type === 'encryption'),
    ),
  };
}

function hclVariable({ attributes }: HclBody): VariableBlock {
  const block: VariableBlock = {};
  for (const { name, raw } of attributes) {
    if (name === 'sensitive' || name === 'ephemeral') block[name] = !/^"?false"?$/.test(raw);
    if (name === 'type') block.type = raw;
    if (name === 'default') {
      block.defaultLeaves = literals(raw);
      block.defaultsToBool = raw === 'true' || raw === 'false';
    }
  }
  return block;
}

export function parseJsonModule(text: string): ModuleFile {
  const within = (value: Json, key: string): [string, Json][] =>
    members(value).flatMap(([name, inner]) => (name === key ? members(inner) : []));
  const root = parseJson(text);
  return {
    variables: within(root, 'variable').map(([name, body]) => [name, jsonVariable(body)]),
    encrypted: within(root, 'terraform').some(([name]) => name === 'encryption'),
  };
}

/** In Terraform's JSON, a list of objects may stand wherever one object does. */
function members(value: Json): [string, Json][] {
  return [value].flat().flatMap((item) => (isObject(item) ? Object.entries(item) : []));
}

function jsonVariable(body: Json): VariableBlock {
  const block: VariableBlock = {};
  for (const [name, value] of members(body)) {
    if (name === 'sensitive' || name === 'ephemeral') block[name] = value !== false && value !== 'false';
    if (name === 'type' && typeof value === 'string') block.type = value;
    if (name === 'default') {
      block.defaultLeaves = leaves(value);
      block.defaultsToBool = typeof value === 'boolean';
    }
  }
  return block;
}

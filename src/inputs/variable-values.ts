import { LosslessNumber } from 'lossless-json';
import { literals } from '../formats/hcl-literals.ts';
import { typeWithin, type HclType } from '../formats/hcl-type.ts';
import { isObject, leaves, parseJson, type Json } from '../formats/json.ts';
import { booleanOf, isNull, type YamlNode } from '../formats/yaml.ts';
import type { VariableLayer } from './variable-layer.ts';

// The numbers that Terraform, with its 512 bits, spells the same way again.
const CANONICAL_NUMBER = /^(0|-?[1-9]\d{0,69}|-?(0|[1-9]\d{0,69})\.\d{0,69}[1-9])$/;

export function fromYaml(node: YamlNode, type: HclType | undefined): Json {
  if (node.kind === 'list') return node.items.map((item, index) => fromYaml(item, typeWithin(type, index)));
  if (node.kind === 'map') {
    return Object.fromEntries(
      [...node.entries].map(([key, { value }]) => [key, fromYaml(value, typeWithin(type, key))]),
    );
  }
  if (isNull(node)) return null;
  return node.plain ? fromPlain(node.text, type?.name) : node.text;
}

/** Unquoted text stays text, unless nothing is lost by that or the declared type asks for more. */
function fromPlain(text: string, type: string | undefined): Json {
  if (type === 'string') return text;
  if (type === 'bool' || /^(true|false)$/i.test(text)) return booleanOf(text) ?? text;
  if (CANONICAL_NUMBER.test(text)) return parseJson(text);
  if (type !== 'number') return text;
  // Terraform converts decimal text itself, but not YAML's `1_000` and `0x1F`.
  const digits = text.replaceAll('_', '');
  return /^(0x[\da-f]+|0o[0-7]+|0b[01]+)$/i.test(digits) ? BigInt(digits).toString() : digits;
}

/** Terraform would respell the number `1.10` on its way into a string. */
export function fromJson(value: Json, type: HclType | undefined): Json {
  if (!type) return value;
  if (Array.isArray(value)) return value.map((item, index) => fromJson(item, typeWithin(type, index)));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fromJson(item, typeWithin(type, key))]));
  }
  return value instanceof LosslessNumber && type.name === 'string' ? value.toString() : value;
}

/** The strings and numbers that a layer gives for the chosen variables. */
export function leavesIn(layer: VariableLayer, chosen: (name: string) => boolean): string[] {
  switch (layer.format) {
    case 'hcl':
      return layer.attributes.flatMap(({ name, raw }) => (chosen(name) ? literals(raw) : []));
    case 'json':
      return Object.entries(layer.values).flatMap(([name, value]) => (chosen(name) ? leaves(value) : []));
    case 'yaml':
      return [...layer.entries].flatMap(([name, { value }]) =>
        chosen(name) ? leaves(fromYaml(value, undefined)) : [],
      );
  }
}

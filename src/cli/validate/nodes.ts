import type { Path } from '../../config/findings.ts';
import type { Json } from '../../formats/json.ts';
import { booleanOf, isNull, type YamlNode } from '../../formats/yaml.ts';

export function child(node: YamlNode | undefined, key: string): YamlNode | undefined {
  return node?.kind === 'map' ? node.entries.get(key)?.value : undefined;
}

export function items(node: YamlNode | undefined): YamlNode[] {
  return node?.kind === 'list' ? node.items : [];
}

export function textOf(node: YamlNode | undefined): string | undefined {
  return node?.kind === 'scalar' ? node.text : undefined;
}

/** The value that Concourse, which reads YAML 1.1, would send. */
export function valueOf(node: YamlNode | undefined): Json {
  if (!node || isNull(node)) return null;
  if (node.kind === 'list') return node.items.map(valueOf);
  if (node.kind === 'map') {
    return Object.fromEntries([...node.entries].map(([key, { value }]) => [key, valueOf(value)]));
  }
  if (!node.plain) return node.text;
  return booleanOf(node.text) ?? (/^[+-]?\d+(\.\d+)?$/.test(node.text) ? Number(node.text) : node.text);
}

export function isPlaceholder(value: Json | undefined): boolean {
  return typeof value === 'string' && /\(\([^()]+\)\)/.test(value);
}

/** The line of the key at `path`, or else of the nearest key above it that exists. */
export function lineOf(node: YamlNode, path: Path, line = node.line): number {
  const [key, ...rest] = path;
  if (key === undefined) return line;
  if (typeof key === 'number') {
    const item = node.kind === 'list' ? node.items[key] : node;
    return item ? lineOf(item, rest) : line;
  }
  const entries = node.kind === 'map' ? [...node.entries] : [];
  const [, entry] =
    entries.find(([name]) => name === key) ?? entries.find(([name]) => name.toLowerCase() === key) ?? [];
  return entry ? lineOf(entry.value, rest, entry.line) : line;
}

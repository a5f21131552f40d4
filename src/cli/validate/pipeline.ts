import type { YamlNode } from '../../formats/yaml.ts';
import { child, items, textOf } from './nodes.ts';

export interface Resource {
  name: string;
  /** The entry under `resources`, with its type's `defaults` merged into `source`. */
  node: YamlNode;
}

/** A get or a put of one of our resources. */
export interface Use {
  job: string;
  verb: 'get' | 'put';
  resource: Resource;
  node: YamlNode;
}

export const HOOKS = ['on_success', 'on_failure', 'on_error', 'on_abort', 'ensure'];

export function findResources(pipeline: YamlNode | undefined, typeNames: string[]): Resource[] {
  const types = items(child(pipeline, 'resource_types'));
  const ours = types.filter((type) =>
    textOf(child(child(type, 'source'), 'repository'))?.includes('terraform-resource'),
  );
  const names = ['terraform', ...typeNames, ...ours.flatMap((type) => textOf(child(type, 'name')) ?? [])];
  return items(child(pipeline, 'resources')).flatMap((node) => {
    const typeName = textOf(child(node, 'type')) ?? '';
    if (!names.includes(typeName)) return [];
    const type = types.find((entry) => textOf(child(entry, 'name')) === typeName);
    return [{ name: textOf(child(node, 'name')) ?? '', node: withDefaults(node, child(type, 'defaults')) }];
  });
}

function withDefaults(resource: YamlNode, defaults: YamlNode | undefined): YamlNode {
  if (resource.kind !== 'map' || defaults?.kind !== 'map') return resource;
  const { line, value } = resource.entries.get('source') ?? { line: resource.line, value: defaults };
  if (value.kind !== 'map') return resource;
  const source = { ...value, entries: new Map([...defaults.entries, ...value.entries]) };
  return { ...resource, entries: new Map(resource.entries).set('source', { line, value: source }) };
}

/** Every use of the resources, in the order of the steps. */
export function findUses(pipeline: YamlNode | undefined, resources: Resource[]): Use[] {
  return items(child(pipeline, 'jobs')).flatMap((job) =>
    stepsIn(job).flatMap((node) =>
      (['get', 'put'] as const).flatMap((verb) => {
        const name = child(node, verb) && textOf(child(node, 'resource') ?? child(node, verb));
        const resource = resources.find((candidate) => candidate.name === name);
        return resource ? [{ job: textOf(child(job, 'name')) ?? '', verb, resource, node }] : [];
      }),
    ),
  );
}

function stepsIn(node: YamlNode | undefined): YamlNode[] {
  if (node?.kind === 'list') return node.items.flatMap(stepsIn);
  if (node?.kind !== 'map') return [];
  const nested = ['plan', 'do', 'try', 'in_parallel', 'steps', 'aggregate', ...HOOKS];
  return [node, ...nested.flatMap((key) => stepsIn(child(node, key)))];
}

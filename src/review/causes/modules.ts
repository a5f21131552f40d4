import type { Json } from '../../formats/json.ts';
import { within } from '../address.ts';
import type { BlockConfig } from '../plan.ts';
import { listed } from '../wording.ts';
import { referencesIn, type Reference } from './references.ts';
import type { Scope } from './scope.ts';
import { evidence, type Step, type Suspect } from './trail.ts';

/** What is looked for behind a reference. */
export interface Search {
  /** A value that is unknown, a known value that changes, or a resource with any pending change. */
  wanted: 'unknown' | 'changed' | 'pending';
  atResource: (scope: Scope, reference: Reference) => Step | undefined;
}

/** Follows a block's references through variables and modules' outputs, up to the resources that they name. */
export function follow(search: Search, scope: Scope, block: BlockConfig, references: Reference[]): Suspect[] {
  return references
    .flatMap((reference) => (reference.kind === 'each' ? referencesIn(block.for_each_expression) : [reference]))
    .map((reference) => {
      const name = nameOf(scope, reference);
      return { key: `${search.wanted} ${name}`, name, step: () => stepAt(search, scope, reference) };
    });
}

function nameOf({ path }: Scope, { kind, text }: Reference): string {
  return path && (kind === 'var' || kind === 'local') ? `${text} of ${path}` : within(path, text);
}

function stepAt(search: Search, scope: Scope, reference: Reference): Step | undefined {
  if (reference.kind === 'var') return variable(search, scope, reference);
  if (reference.kind === 'module') return moduleOutputs(search, scope, reference);
  if (reference.kind !== 'local') return search.atResource(scope, reference);
  return {
    evidence: evidence.hidden,
    gap: search.wanted !== 'changed',
    say: () => `The plan does not show what ${nameOf(scope, reference)} refers to, so the trail ends here.`,
  };
}

function variable(search: Search, scope: Scope, reference: Reference): Step | undefined {
  const name = nameOf(scope, reference);
  if (scope.caller) {
    const { scope: outer, call } = scope.caller;
    return passedOn(search, name, outer, call, call.expressions?.[reference.name.slice('var.'.length)]);
  }
  if (search.wanted !== 'changed') return undefined;
  return {
    evidence: evidence.possible,
    say: () => `The plan does not show whether ${name} or the configuration has changed.`,
  };
}

function moduleOutputs(search: Search, scope: Scope, reference: Reference): Step {
  const [wanted] = reference.path;
  const causes = scope.modulesAt(reference).flatMap((inner) =>
    (wanted === undefined ? Object.keys(inner.config.outputs ?? {}) : [wanted]).map((output) => {
      const name = `${inner.path}.${output}`;
      const step = (): Step => passedOn(search, name, inner, {}, inner.config.outputs?.[output]?.expression);
      return { key: `${search.wanted} output ${name}`, name, step };
    }),
  );
  return causes.length > 1 ? oneOf(`output of ${nameOf(scope, reference)}`, causes) : { causes };
}

function passedOn(search: Search, name: string, scope: Scope, block: BlockConfig, expression?: Json): Step {
  return {
    causes: follow(search, scope, block, referencesIn(expression)),
    say: (names) => `${name} refers to ${listed(names)}.`,
  };
}

/** An index that is not a constant, and what follows it, is missing from the plan's references. */
export function oneOf(what: string, causes: Suspect[]): Step {
  return {
    causes,
    alternatives: true,
    say: (names) => {
      const example = names.length > 1 ? ' What follows is about the first.' : '';
      return `The plan does not show which ${what} is used; it may be ${listed(names, 'or')}.${example}`;
    },
  };
}

import { actionOf } from '../actions.ts';
import { within } from '../address.ts';
import { child, differs, isUnknown, narrow } from '../attributes.ts';
import { listed } from '../wording.ts';
import { changeOf } from './changes.ts';
import { follow, oneOf, type Search } from './modules.ts';
import { referencesIn, type Reference } from './references.ts';
import type { Instance, Scope } from './scope.ts';
import { evidence, type Step, type Suspect } from './trail.ts';

type Wanted = 'unknown' | 'changed';

/** Why an argument of a resource changes or is unknown. */
export function argumentOf(instance: Instance, path: string[]): Suspect {
  const name = path.join('.');
  return { key: `argument ${instance.resource.address} ${name}`, name, step: () => argument(instance, path) };
}

function argument({ resource, scope, config, drift }: Instance, path: string[]): Step {
  const [attribute = '', ...inner] = path;
  const wanted = isUnknown(narrow(resource.change, path)) ? 'unknown' : 'changed';
  const subject = `${attribute} of ${resource.address}`;
  if (wanted === 'changed' && drift && differs(narrow(drift.change, path))) {
    return { evidence: evidence.shown, say: () => `${subject} was changed outside Terraform.` };
  }
  const expression = child(config.expressions, attribute);
  const search: Search = { wanted, atResource: (...place) => atResource(wanted, ...place) };
  const fact = `${subject} ${wanted === 'unknown' ? 'is known only after apply' : 'changes'}`;
  return {
    evidence: evidence.shown,
    gap: wanted === 'unknown' && expression === undefined,
    causes: follow(search, scope, config, referencesIn(expression, inner)),
    say: (names) => {
      if (names.length > 0) return `${fact}; it refers to ${listed(names)}.`;
      if (expression === undefined) return `${fact}; the plan shows no expression for it (unset, or a dynamic block).`;
      if (wanted === 'unknown') return `${fact}; the plan shows no reference that explains it.`;
      return `${fact}: the configuration gives another value than the state has.`;
    },
  };
}

function atResource(wanted: Wanted, scope: Scope, reference: Reference): Step | undefined {
  const whole = within(scope.path, reference.name);
  const instances = scope.resourcesAt(reference);
  if (reference.kind === 'data' && wanted === 'changed') {
    return { evidence: evidence.possible, say: () => `The plan does not show what ${whole} gave before.` };
  }
  const causes = instances
    .filter(({ resource }) => (wanted === 'unknown' ? isUnknown : differs)(narrow(resource.change, reference.path)))
    .map((instance) => ({ ...origin(instance, reference.path), name: instance.resource.address }));
  const indexed = !reference.key && instances.some(({ resource }) => resource.address !== whole);
  return indexed ? oneOf(`instance of ${whole}`, causes) : { causes };
}

/** An argument has its value from its expression; any other attribute has it from the change as a whole. */
function origin(instance: Instance, path: string[]): Suspect {
  const { resource, config } = instance;
  const isArgument = path[0] !== undefined && child(config.expressions, path[0]) !== undefined;
  return isArgument && ['update', 'replace'].includes(actionOf(resource))
    ? argumentOf(instance, path)
    : changeOf(instance);
}

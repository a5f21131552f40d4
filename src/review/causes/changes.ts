import { actionOf } from '../actions.ts';
import { attributesOf, child, differs, isUnknown, narrow, showablePath } from '../attributes.ts';
import { listed } from '../wording.ts';
import { deferredRead } from './reads.ts';
import type { Instance } from './scope.ts';
import { evidence, type Step, type Suspect } from './trail.ts';
import { argumentOf } from './values.ts';

const replaceReasons: Record<string, string> = {
  replace_because_tainted: 'it is tainted',
  replace_by_request: "the put's replace param asks for it",
  replace_by_triggers: 'something in its replace_triggered_by changes; the plan does not show what',
};

const deleteReasons: Record<string, string> = {
  delete_because_no_resource_config: 'it is no longer in the configuration',
  delete_because_no_module: 'its module instance is no longer in the configuration',
  delete_because_wrong_repetition: 'count or for_each was added, removed or swapped; a moved block would keep it',
  delete_because_count_index: 'its index is beyond count',
  delete_because_each_key: 'its key is no longer in for_each',
  delete_because_no_move_target: 'it was moved to an address that is not in the configuration',
};

/** Why a resource changes, or a data source is read late. */
export function changeOf(instance: Instance): Suspect {
  const { address, deposed = '' } = instance.resource;
  return {
    key: `change ${address} ${deposed}`,
    name: address,
    step: () => ({ ...change(instance), evidence: evidence.shown }),
  };
}

function change(instance: Instance): Step {
  const { address, deposed, action_reason: reason } = instance.resource;
  const action = actionOf(instance.resource);
  if (deposed) return { say: () => `This is deposed object ${deposed} of ${address}, left by an earlier replacement.` };
  if (action === 'replace') return replacement(instance);
  if (action === 'update') return update(instance);
  if (action === 'read') return deferredRead(instance);
  if (action === 'create') {
    const gone = instance.drift?.change.actions.includes('delete');
    return { say: () => `${address} is created${gone ? ' again: it was deleted outside Terraform' : ''}.` };
  }
  if (action === 'forget') return { say: () => `${address} leaves the state, and is not destroyed.` };
  if (action !== 'delete') return { say: () => `${address} has the pending action ${action}.` };
  return { say: () => `${address} is destroyed${reason ? `: ${deleteReasons[reason] ?? reason}` : ''}.` };
}

function replacement(instance: Instance): Step {
  const { address, change, action_reason: reason = 'replace_because_cannot_update' } = instance.resource;
  const order = change.actions[0] === 'create' ? 'created, then destroyed' : 'destroyed, then created';
  const paths = (change.replace_paths ?? []).map((steps) => showablePath(change, steps));
  const stated = reason === 'replace_because_cannot_update' ? undefined : (replaceReasons[reason] ?? reason);
  return {
    gap: reason === 'replace_by_triggers' || (!stated && paths.length === 0),
    causes: paths.filter((path) => path.length > 0).map((path) => argumentOf(instance, path)),
    say: (names) => {
      const forced = names.length > 0 && `${listed(names)} ${names.length > 1 ? 'force' : 'forces'} it`;
      const why = [stated, forced].filter(Boolean).join(', and ') || 'the plan does not show what forces it';
      return `${address} is replaced (${order}): ${why}.`;
    },
  };
}

function update(instance: Instance): Step {
  const { address, change } = instance.resource;
  // An unknown attribute that the configuration does not set is a result of the update, not its cause.
  const changed = attributesOf(change).filter((name) => {
    const part = narrow(change, [name]);
    return differs(part) || (isUnknown(part) && child(instance.config.expressions, name) !== undefined);
  });
  return {
    causes: changed.map((name) => argumentOf(instance, [name])),
    say: (names) => `${address} is updated in place${names.length > 0 ? `, for ${listed(names)}` : ''}.`,
  };
}

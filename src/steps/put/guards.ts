import type { PutSettings } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import { actionOf, isDangerous, objectChanges } from '../../review/actions.ts';
import { headline } from '../../review/headline.ts';
import type { Plan } from '../../review/plan.ts';
import { protectedChanges } from '../../review/protect.ts';
import type { Summary } from '../../review/summary.ts';

const LISTED = 20;
const STOPPED = 'so it was neither saved nor applied';

/** A plan as a person sees it. */
export interface Review {
  summary: Summary;
  planText: string;
}

/** A guard has stopped a plan. */
export class Refusal extends Failure {
  constructor(
    message: string,
    readonly plan: Review,
  ) {
    super(message);
  }
}

export interface Guard {
  /** The key that asks for it. */
  key: string;
  /** Why the plan may not go on, if it may not. */
  objection(plan: Plan, summary: Summary): string | undefined;
}

/** Every plan passes these before it is saved, and again before it is applied. */
export function guardsOf({ protect, maxDestroy, operation }: PutSettings): Guard[] {
  return [
    ...(protect.length > 0 ? [protectGuard(protect)] : []),
    ...(maxDestroy === undefined ? [] : [maxDestroyGuard(maxDestroy)]),
    ...(operation.kind === 'plan' && operation.failOnChanges ? [noChangesGuard] : []),
  ];
}

/** `plan` is absent if the engine could not print it as JSON. A guard that cannot look must not let it through. */
export function passGuards(guards: Guard[], plan: Plan | undefined, review: Review): void {
  const objections = guards.flatMap((guard) => {
    const objection = plan
      ? guard.objection(plan, review.summary)
      : `the engine could not print the plan as JSON, which this needs, ${STOPPED}. Mend the error above, or remove the key.`;
    return objection === undefined ? [] : [`${guard.key}: ${objection}`];
  });
  if (objections.length > 0) throw new Refusal(objections.join('\n'), review);
}

function protectGuard(patterns: string[]): Guard {
  return {
    key: 'protect',
    objection(plan) {
      const lines = protectedChanges(plan, patterns).map(
        ({ address, action, pattern }) => `${address}: ${action} (${pattern})`,
      );
      if (lines.length === 0) return undefined;
      return (
        `the plan would delete or replace what is protected, ${STOPPED}:\n${listed(lines)}\n` +
        'Change the configuration, or remove the pattern from protect if this is meant.'
      );
    },
  };
}

function maxDestroyGuard(most: number): Guard {
  return {
    key: 'max_destroy',
    objection(plan) {
      const lines = objectChanges(plan)
        .filter((resource) => isDangerous(actionOf(resource)))
        .map((resource) => `${resource.address}: ${actionOf(resource)}`);
      if (lines.length <= most) return undefined;
      return (
        `the plan would delete or replace ${lines.length} ${lines.length === 1 ? 'resource' : 'resources'}, ` +
        `more than the ${most} allowed, ${STOPPED}:\n${listed(lines)}\n` +
        'Change the configuration, or raise max_destroy for this put if this is meant.'
      );
    },
  };
}

const noChangesGuard: Guard = {
  key: 'fail_on_changes',
  objection: (_, summary) => (summary.changed ? `the plan has changes (${headline(summary)}). See above.` : undefined),
};

function listed(lines: string[]): string {
  const rest = lines.length > LISTED ? [`and ${lines.length - LISTED} more`] : [];
  return [...lines.slice(0, LISTED), ...rest].map((line) => `  ${line}`).join('\n');
}

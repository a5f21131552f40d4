import type { Plan } from './plan.ts';

/** The engine's warnings, each "summary: detail", and what the plan shows that they miss. */
export function allWarnings(plan: Plan, diagnostics: string[], mask: (text: string) => string): string[] {
  const reported = diagnostics.map(mask);
  // A failed check's diagnostic has the check's message for its detail, at times with more lines after it.
  const details = new Set(reported.map((warning) => firstLine(warning.slice(warning.indexOf(': ') + 2))));
  const failedChecks = (plan.checks ?? [])
    .flatMap((check) => check.instances ?? [])
    .filter(({ status }) => status === 'fail')
    .flatMap(({ address, problems = [] }) =>
      problems
        .filter(({ message }) => !details.has(firstLine(mask(message))))
        .map(({ message }) => `${address.to_display} failed: ${message}`),
    );
  const invocations = (plan.action_invocations ?? []).map(
    ({ address }) => `The apply invokes ${address}: the plan does not show what that changes.`,
  );
  return [...new Set([...reported, ...failedChecks.map(mask), ...invocations.map(mask)])];
}

function firstLine(text: string): string {
  return text.trim().split('\n', 1).join().trim();
}

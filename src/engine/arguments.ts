import type { PutSettings, Variables } from '../config/settings.ts';
import { atLeast, type Release } from './engine.ts';

export interface PlanMode {
  destroy: boolean;
  /** The clean-up of `delete_on_failure`, which takes in everything. */
  whole?: boolean;
}

const flag = (name: string, ...values: (string | number | undefined)[]): string[] =>
  values.filter((value) => value !== undefined).map((value) => `-${name}=${value}`);

function common({ lockTimeoutMs, parallelism }: PutSettings): string[] {
  return ['-input=false', `-lock-timeout=${lockTimeoutMs}ms`, ...flag('parallelism', parallelism)];
}

/** Warnings are not in a plan's JSON; only this output has them. */
export function hasJsonLog(release: Release): boolean {
  return atLeast(release, 0, 15, 4);
}

export function initArguments({ pluginDir }: PutSettings, backend: string, varFiles: string[]): string[] {
  return ['init', '-input=false', backend, ...flag('plugin-dir', pluginDir), ...flag('var-file', ...varFiles)];
}

export function planArguments(settings: PutSettings, mode: PlanMode, varFiles: string[], planFile: string): string[] {
  const { operation, targets, replace, refreshOnly } = settings;
  const scope = [
    ...flag('target', ...targets),
    ...flag('replace', ...replace),
    ...(refreshOnly ? ['-refresh-only'] : []),
  ];
  return [
    ...common(settings),
    `-out=${planFile}`,
    ...flag('var-file', ...varFiles),
    ...(operation.kind === 'plan' && operation.speculative ? ['-lock=false'] : []),
    ...(mode.destroy ? ['-destroy'] : []),
    ...(mode.whole ? [] : scope),
  ];
}

export function applyArguments(settings: PutSettings, varFiles: string[], planFile: string): string[] {
  return [...common(settings), ...flag('var-file', ...varFiles), planFile];
}

export function importArguments(settings: PutSettings, varFiles: string[], address: string, id: string): string[] {
  return ['import', ...common(settings), ...flag('var-file', ...varFiles), address, id];
}

/**
 * A direct apply runs as a plan and its apply. Flags that a pipeline gives `apply` or `destroy` through the
 * environment, such as `-target`, must reach that plan, or more would be applied than was asked for.
 */
export function redirectedFlags({ operation, source }: PutSettings): Variables {
  if (operation.kind !== 'apply') return {};
  const flags = source.env[operation.destroy ? 'TF_CLI_ARGS_destroy' : 'TF_CLI_ARGS_apply'] ?? '';
  return {
    TF_CLI_ARGS_plan: flags.replace(/(^|\s)--?(auto-approve|backup)(=\S*)?(?=\s|$)/g, ''),
    TF_CLI_ARGS_apply: (flags.match(/(?<=^|\s)--?(lock|lock-timeout|parallelism)=\S+/g) ?? []).join(' '),
  };
}

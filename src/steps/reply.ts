import type { Reply, Version } from '../concourse/version.ts';
import { leaves, toJson } from '../formats/json.ts';
import type { Outputs } from '../formats/outputs.ts';
import type { Entry } from '../history/history-index.ts';
import { buildUrl } from '../history/versions.ts';
import { MASK, type Secrets } from '../log/secrets.ts';
import type { Audit } from '../review/summary.ts';

export const PENDING = 'This plan has not been applied: the outputs are those before the apply.';

/** What Concourse shows beside a version. It never redacts this. */
export interface Shown {
  outputs: Outputs;
  masked: string[];
  engine: string;
  headline: string;
  note?: string;
  audit?: Audit;
}

export function auditOf(entry: Partial<Entry>): Audit {
  return { startedBy: entry.createdBy, buildUrl: buildUrl(entry), commit: entry.commit, plan: entry.plan };
}

export function reply(version: Version, { outputs, masked, engine, headline, note, audit = {} }: Shown): Reply {
  const metadata = Object.entries(outputs).map(([name, { sensitive, value }]) => {
    if (sensitive || masked.includes(name)) return { name, value: MASK };
    return { name, value: typeof value === 'string' ? value : toJson(value) };
  });
  metadata.push({ name: 'terraform_version', value: engine }, { name: 'plan_summary', value: headline });
  const facts = { created_by: audit.startedBy, build_url: audit.buildUrl, commit: audit.commit, plan: audit.plan };
  // Later steps read these fields by name, so none may hide an output.
  for (const [name, value] of Object.entries(facts)) {
    if (value) metadata.push({ name: name in outputs ? `revision_${name}` : name, value });
  }
  return { version, metadata: note ? [...metadata, { name: 'note', value: note }] : metadata };
}

/**
 * The outputs that hold one of these secrets, or a sensitive output's string, without being marked. The parts of a
 * sensitive object do not count: a host beside a password is often an output of its own, which later steps read.
 */
export function leakingOutputs(outputs: Outputs, secrets: Secrets): string[] {
  const strings = Object.values(outputs).flatMap(({ sensitive, value }) =>
    sensitive && typeof value === 'string' ? [value] : [],
  );
  secrets.add(strings);
  const leaks = (text: string): boolean => secrets.mask(text) !== text;
  return Object.entries(outputs)
    .filter(([, { sensitive, value }]) => !sensitive && (leaks(toJson(value)) || leaves(value).some(leaks)))
    .map(([name]) => name);
}

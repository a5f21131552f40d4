import { currentBuild } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { toJson } from '../../formats/json.ts';
import type { Outputs } from '../../formats/outputs.ts';
import type { Entry } from '../../history/history-index.ts';
import type { RunRecord } from '../../history/record.ts';
import { versionOf } from '../../history/versions.ts';
import { toMarkdown } from '../../review/markdown.ts';
import { leakingOutputs, PENDING, reply } from '../reply.ts';
import type { Job } from './job.ts';
import type { Review } from './review.ts';

export function makeRecord(
  { environment, release, unshown }: Job,
  kind: 'plan' | 'apply' | 'destroy',
  { summary, planText }: Omit<Review, 'planJson'>,
  outputs: Outputs,
): RunRecord {
  return {
    engine: release.label,
    build: currentBuild()?.key,
    outputs,
    masked: leakingOutputs(outputs, unshown),
    summary: toJson(summary, 2),
    markdown: toMarkdown(summary, { envName: environment.name, kind }),
    planText,
  };
}

export function replyFor({ environment }: Job, entry: Entry, record: RunRecord, headline = entry.headline): Reply {
  return reply(versionOf(environment.name, entry), {
    ...record,
    headline,
    note: entry.kind === 'plan' ? PENDING : undefined,
  });
}

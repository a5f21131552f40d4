import { beforeAll, describe, expect, test } from 'vitest';
import type { Summary } from '../../../src/review/summary.ts';
import { chainPlan, resourceChange, summaryOf } from './plans.ts';
import { currentEngines, workspace } from './workspace.ts';

const sentences = (...parts: string[]) => parts.map((part) => expect.stringContaining(part));

describe.each(currentEngines)('causes on %s', (engine) => {
  let summary: Summary;
  const because = (address: string) =>
    [...summary.resources, ...summary.deferred_reads].find((entry) => entry.address === address)!.because;

  beforeAll(async () => {
    const terraform = await workspace(engine, 'causes');
    await terraform.apply('-var=release=1');
    await terraform.run('taint', 'terraform_data.tainted');
    ({ summary } = await terraform.plan('-var=release=2', '-replace=terraform_data.requested'));
  });

  test('a replacement in a module leads through a deferred read to the root', () => {
    expect(because('module.app["blue"].terraform_data.server')).toEqual(
      sentences(
        'triggers_replace forces it',
        'is known only after apply; it refers to var.settings of module.app["blue"]',
        'refers to data.local_file.settings.content',
        'data.local_file.settings is read only at apply time: it depends on terraform_data.config',
        'terraform_data.config is updated in place, for input',
        'it refers to var.release',
        'var.release has changed',
      ),
    );
  });

  test('a deferred read says what it waits for, what follows and the remedy', () => {
    expect(summary.deferred_reads[0]!.address).toBe('data.local_file.settings');
    const said = because('data.local_file.settings');
    expect(said[0]).toContain('depends on terraform_data.config');
    expect(said.slice(-2)).toEqual(sentences('5 replacements follow', 'Remedy: remove the depends_on'));
  });

  test('a data source that follows the remedy is not deferred', () => {
    const deferred = summary.deferred_reads.map(({ address }) => address);
    expect(deferred).toContain('data.local_file.direct');
    expect(deferred).not.toContain('data.local_file.remedied');
  });

  test.each([
    ['data.local_file.direct', 0, 'depends on terraform_data.path'],
    ['data.local_file.unknown_name', 1, 'refers to terraform_data.path.output'],
    ['data.local_file.after_module', 1, 'module.late.null_resource.job is replaced'],
    ['module.late.data.local_file.settings', 0, "terraform_data.unchanged (by module.late's depends_on)"],
    ['module.late.data.local_file.settings', 1, 'terraform_data.unchanged depends on terraform_data.config'],
    ['terraform_data.dns', 3, 'var.value of module.relay refers to module.app["blue"].server_id'],
    ['terraform_data.per_key["first"]', 2, 'refers to terraform_data.pool[1].id'],
    ['archive_file.bundle', 1, 'source of archive_file.bundle is known only after apply; it refers to terraform_data'],
    ['terraform_data.through_local', 2, 'local.settings refers to data.local_file.settings.content'],
    ['terraform_data.member[1]', 1, 'refers to terraform_data.pool[1].id'],
    ['terraform_data.any_app["blue"]', 1, 'refers to module.app["blue"].server_id'],
    ['terraform_data.tainted', 0, 'it is tainted'],
    ['terraform_data.requested', 0, 'replace param'],
    ['terraform_data.triggered', 0, 'replace_triggered_by'],
  ])('%s, sentence %i: %s', (address, index, text) => {
    expect(because(address)[index]).toContain(text);
  });

  test.each([
    ['terraform_data.always', 'calls timestamp()'],
    ['terraform_data.bystander', 'var.release'],
  ])('%s blames nothing that does not lead to it', (address, last) => {
    expect(because(address).at(-1)).toContain(last);
    expect(because(address).join()).not.toMatch(/local_file|terraform_data\.config/);
  });
});

describe('causes in generated plans', () => {
  test('a chain of 10,000 keeps its nearest cause, its deferred read and its root', () => {
    const { resources, deferred_reads } = summaryOf(chainPlan(20_000));
    const { because } = resources[0]!;
    expect(because[1]).toContain('refers to terraform_data.link_9999.id');
    expect(because.join('\n')).toContain('Left out here: 19993 steps.');
    expect(because.join('\n')).toContain('data.local_file.settings is read only at apply time');
    expect(because.at(-1)).toContain('Cause not known');
    expect(Math.max(...resources.map((resource) => resource.because.length))).toBe(11);
    expect(deferred_reads[0]!.because.at(-2)).toMatch(/ 20000 replacements follow\.$/);
  });

  const unknown = { after_unknown: { id: true, v: true }, replace_paths: [['v']] };
  const replaced = (address: string) => resourceChange(address, ['delete', 'create'], unknown);
  const read = (address: string) => resourceChange(address, ['read'], { after_unknown: { id: true } });
  const uses = (address: string, ...references: string[]) => ({ address, expressions: { v: { references } } });
  const summaryWith = (resource_changes: object[], resources: object[], more = {}) =>
    summaryOf({ resource_changes, configuration: { root_module: { resources } }, ...more });

  test('a replacement counts for each read that it follows from, and instances count together', () => {
    const { deferred_reads } = summaryWith(
      [replaced('a.x'), read('data.a.one'), read('data.a.many[0]'), read('data.a.many[1]'), read('data.a.unused')],
      [uses('a.x', 'data.a.one.id', 'data.a.one', 'data.a.many')],
    );
    expect(deferred_reads.map(({ because }) => because[1])).toEqual(
      sentences('1 replacement follows.', 'follows from its 2 instances.', 'its 2 instances.', '0 replacements'),
    );
  });

  test('references in a circle end', () => {
    const { resources } = summaryWith(
      [replaced('a.x'), replaced('a.y')],
      [uses('a.x', 'a.y.id'), uses('a.y', 'a.x.id')],
    );
    expect(resources[0]!.because).toHaveLength(4);
  });

  test('drift is named where it forces the replacement', () => {
    const change = { before: { v: 2 }, after: { v: 1 }, replace_paths: [['v']] };
    const { resources } = summaryWith([resourceChange('a.x', ['delete', 'create'], change)], [uses('a.x', 'var.v')], {
      resource_drift: [resourceChange('a.x', ['update'], { before: { v: 1 }, after: { v: 2 } })],
    });
    expect(resources[0]!.because.at(-1)).toBe('v of a.x was changed outside Terraform.');
  });
});

import { expect, onTestFinished } from 'vitest';
import type { S3Server } from './backend-config.ts';
import { startProxy, type Rule, type Seen } from './proxy.ts';
import type { Resource } from './resource.ts';

export const files = {
  'src/main.tf': 'variable "word" { default = "hello" }\noutput "word" { value = var.word }\n',
};
export const withoutKeys = { access_key: undefined, secret_key: undefined };

/** A recording proxy that lasts for the current test. */
export async function record(server?: S3Server, rule?: Rule) {
  const proxy = await startProxy(server, rule);
  onTestFinished(proxy.stop);
  return proxy;
}

/** After a put, check and get read the history, and the very state that the engine wrote. */
export async function roundTrip(r: Resource) {
  const { version } = (await r.put()).reply;
  const check = await r.check();
  expect(check.reply).toEqual([version]);
  expect(check.log).toBe('');
  expect((await r.get(version)).json('metadata')).toEqual({ word: 'hello' });

  // With no history to go by, they have only the state.
  const source = { history: { prefix: 'unused' } };
  const { env_name, serial, lineage } = version;
  const { reply } = await r.check(undefined, { source });
  expect(reply).toEqual([{ env_name, serial, lineage }]);
  expect((await r.get(reply[0]!, {}, { source })).json('metadata')).toEqual({ word: 'hello' });
}

export const signerOf = ({ headers }: Seen) => /Credential=([^/]+)/.exec(headers.authorization ?? '')?.[1];

/** The distinct values of something, in the engine's requests and in the resource's own. */
export function bySender(requests: Seen[], pick: (request: Seen) => unknown) {
  const of = (fromEngine: boolean) => {
    const values = requests.filter((request) => request.fromEngine === fromEngine).map(pick);
    return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
  };
  return { engine: of(true), resource: of(false) };
}

export const both = (value: unknown) => ({ engine: [value], resource: [value] });

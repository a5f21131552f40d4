import { onTestFinished } from 'vitest';
import { app } from './configurations.ts';
import { startProxy, type Seen } from './proxy.ts';
import { resource, type ResourceOptions } from './resource.ts';

/** A resource whose requests pass a proxy, which lasts for this test. */
export async function behindProxy(options: ResourceOptions = {}) {
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  return { proxy, r: await resource({ files: app, proxy, ...options }) };
}

export const writes = (suffix: string) => (request: Seen) => request.method === 'PUT' && request.path.endsWith(suffix);
